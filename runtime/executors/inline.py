"""Runs attempts one by one in the calling process, where a debugger works."""

import time
from collections.abc import Callable

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.executors.base import Ended, Executor, Report, Started
from mrflow.runtime.executors.task import Memo, run_attempt
from mrflow.runtime.shuffle.context import Attempt, Settings
from mrflow.runtime.shuffle.job import Stage


class InlineExecutor(Executor):
    name = "inline"
    slots = 1

    def __init__(self) -> None:
        self._next: tuple[Stage, Attempt, Settings] | None = None
        self._announced = False
        self._memo = Memo()

    def has_room(self) -> bool:
        return self._next is None

    def submit(self, stage: Stage, attempt: Attempt, settings: Settings) -> None:
        self._next, self._announced = (stage, attempt, settings), False

    def wait(self, seconds: float) -> list[Report]:
        if self._next is None:
            time.sleep(seconds)
            return []
        name = self._next[1].name
        if not self._announced:
            self._announced = True
            return [Started(name, "driver")]
        work, self._next = self._next, None
        return [Ended(name, run_attempt(*work, self._memo))]

    def cancel(self, attempt: str) -> None:
        """The only attempt has ended by the time that anything could make it useless."""

    def close(self) -> None:
        self._next = None


class Escalating(Executor):
    """Runs attempts inline until they have taken longer than workers take to start."""

    name = "inline"

    def __init__(self, inline: Executor, slots: int, start: Callable[[], Executor]) -> None:
        self.slots = slots
        self._inline = self._current = inline
        self._start = start
        self._seconds = 0.0

    def has_room(self) -> bool:
        here = self._current is self._inline
        if here and self._seconds > thresholds.inline_seconds and self._inline.has_room():
            self._current = self._start()
        return self._current.has_room()

    def submit(self, stage: Stage, attempt: Attempt, settings: Settings) -> None:
        self._current.submit(stage, attempt, settings)

    def wait(self, seconds: float) -> list[Report]:
        reports = self._current.wait(seconds)
        for report in reports:
            if isinstance(report, Ended):
                self._seconds += report.outcome.tally.python_waited
        return reports

    def cancel(self, attempt: str) -> None:
        self._current.cancel(attempt)

    def close(self) -> None:
        """Its executors belong to the caller."""
