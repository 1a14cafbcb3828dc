"""Events in, a bar for each stage out, on a terminal's standard error or in a notebook's cell.

The bars appear only once a run has taken a moment, so a small one never imports rich. They are gone
before anything else is printed.
"""

from __future__ import annotations

import sys
import threading
from dataclasses import field
from typing import TYPE_CHECKING, Any

from mrflow.display.text import counted, say, size
from mrflow.runtime.core.frozen import record
from mrflow.runtime.events import types as events

if TYPE_CHECKING:
    from rich.console import RenderableType

_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.15
_MOST_BARS = 12


@record
class _Bar:
    label: str
    tasks: int
    done: set[int]
    finished: bool = False
    setbacks: int = 0
    rows: int = 0  # That the finished tasks took, and then their bytes and calls of Python.
    bytes: int = 0
    calls: int = 0
    running: dict[str, events.AttemptProgress] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.tasks if self.finished else len(self.done)

    def __str__(self) -> str:
        running = list(self.running.values())
        rows = self.rows + sum(each.records for each in running)
        read = self.bytes + sum(each.input_bytes for each in running)
        calls = self.calls + sum(each.calls for each in running)
        figures = (
            f"{self.count:,}/{self.tasks:,} tasks",
            rows and counted(rows, "row"),
            read and size(read),
            calls and counted(calls, "call"),
            self.setbacks and f"{self.setbacks:,} run again",
        )
        return ", ".join(map(str, filter(None, figures)))


def can_draw() -> bool:
    return _notebook() is not None or (sys.stderr is not None and sys.stderr.isatty())


def _notebook() -> Any:
    """IPython's module for displays, if this is the kernel of a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return sys.modules["IPython.display"] if hasattr(shell, "kernel") else None


class Progress:
    """A listener. With `drawn` false, it only passes the run's notices on."""

    def __init__(self, *, drawn: bool, notices: bool = True) -> None:
        self._notices = notices
        self._by_attempt: dict[str, _Bar] = {}
        self._drawn = drawn
        self._bars: dict[str, _Bar] = {}  # By stage name, so a loop's rounds take turns in a bar.
        self._by_stage: dict[str, _Bar] = {}
        self._stages = self._earlier_jobs = self._jobs = 0
        self._painter: threading.Thread | None = None
        self._hidden = threading.Event()

    def __call__(self, time: float, event: events.Event) -> None:
        if isinstance(event, events.Notice) and self._notices:
            self.hide()
            say(f"note: {event.text}")
        elif self._drawn:
            self._follow(event)

    def hide(self) -> None:
        self._hidden.set()
        if self._painter is not None:
            self._painter.join()
        self._painter = None

    def _follow(self, event: events.Event) -> None:
        match event:
            case events.ProgramStarted():
                self._bars, self._by_stage, self._stages = {}, {}, len(event.stages)
                self._earlier_jobs += self._jobs
                self._jobs = len(event.about["jobs"])
            case events.StagePlanned():
                label = f"job {self._earlier_jobs + event.job} {event.phase}"
                rounds = f", round {'.'.join(map(str, event.rounds))}" if event.rounds else ""
                bar = _Bar(label + rounds, event.tasks, set())
                self._by_stage[event.stage] = self._bars[event.name] = bar
            case events.AttemptStarted() if event.stage in self._by_stage:
                self._by_stage[event.stage].setbacks += event.retry or event.backup
                self._by_attempt[event.attempt] = self._by_stage[event.stage]
                self._show()
            case events.AttemptProgress() if event.attempt in self._by_attempt:
                self._by_attempt[event.attempt].running[event.attempt] = event
            case events.AttemptEnded() if event.attempt in self._by_attempt:
                self._by_attempt.pop(event.attempt).running.pop(event.attempt, None)
            case events.TaskDone() if event.stage in self._by_stage:
                bar = self._by_stage[event.stage]
                bar.done.add(event.task)
                bar.rows += event.measurements["source_records"]
                bar.bytes += event.measurements["input_bytes"]
                bar.calls += int(sum(calls for calls, _ in event.python.values()))
            case events.TasksUndone() if event.stage in self._by_stage:
                self._by_stage[event.stage].done -= set(event.tasks)
                self._by_stage[event.stage].finished = False
            case events.StageDone() if event.stage in self._by_stage:
                self._by_stage[event.stage].finished = True
                # Outputs are published next, and one of them may be this terminal.
                if sum(bar.finished for bar in self._bars.values()) == self._stages:
                    self.hide()
            case events.ProgramDone() | events.RunEnded():
                self.hide()

    def _show(self) -> None:
        if self._painter is None:
            self._hidden.clear()
            self._painter = threading.Thread(target=self._paint, name="progress", daemon=True)
            self._painter.start()

    def _paint(self) -> None:
        if self._hidden.wait(_DELAY_SECONDS):
            return
        if (notebook := _notebook()) is not None:
            cell = notebook.display(notebook.HTML(self._html()), display_id=True)
            while not self._hidden.wait(2 * _REDRAW_SECONDS):
                cell.update(notebook.HTML(self._html()))
            cell.update(notebook.HTML(""))
            return
        from rich.console import Console
        from rich.live import Live

        with Live(
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as live:
            live.console.show_cursor()  # A run that is killed could not bring it back.
            live.update(self._table(), refresh=True)
            while not self._hidden.wait(_REDRAW_SECONDS):
                live.update(self._table(), refresh=True)

    def _table(self) -> RenderableType:
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        table = Table.grid(padding=(0, 2))
        for bar in self._shown():
            drawing = ProgressBar(total=bar.tasks, completed=bar.count, width=30)
            table.add_row(bar.label, drawing, str(bar))
        return table

    def _html(self) -> str:
        return "<br>".join(
            f'{bar.label} <progress max="{bar.tasks}" value="{bar.count}"></progress> {bar}'
            for bar in self._shown()
        )

    def _shown(self) -> list[_Bar]:
        bars = list(self._bars.values())
        return [b for b in bars if not b.finished or len(bars) <= _MOST_BARS][:_MOST_BARS]
