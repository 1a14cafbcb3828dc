"""Events in; out, the ledger of winning tasks together with who tried what, and when."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mrflow.runtime.events.ledger import Ledger
from mrflow.runtime.events.types import (
    ActionStarted,
    AttemptEnded,
    AttemptProgress,
    AttemptStarted,
    Event,
    Notice,
    ProgramStarted,
    Published,
    RunEnded,
    RunStarted,
    ScriptPlanned,
    StagePlanned,
)

_MOST_PROGRESS = 16  # Reports that are kept of one attempt.


@dataclass(slots=True)
class Try:
    """One attempt. Times are Unix times; `end` is `start` until it has ended."""

    started: AttemptStarted
    start: float
    end: float
    ended: AttemptEnded | None = None
    progress: list[tuple[float, AttemptProgress]] = field(default_factory=list)


class History:
    """A listener. Its times, programs and ending are those since the last resume."""

    def __init__(self, events: Iterable[tuple[float, Event]] = ()) -> None:
        self.replay(events)

    def replay(self, events: Iterable[tuple[float, Event]]) -> None:
        """Starts afresh, from the events of a log."""
        self.ledger = Ledger()
        self.programs: list[ProgramStarted] = []
        self.tries: dict[str, Try] = {}  # By the attempt's name.
        self.published: dict[str, int] = {}  # Rows by target.
        self.planned: dict[str, float] = {}  # When, by stage id.
        self.notices: list[str] = []
        self.actions: list[dict[str, Any]] = []
        self.reached: list[float] = []  # When each of them began.
        self.start = self.latest = 0.0
        self.ended: RunEnded | None = None
        for time, event in events:
            self(time, event)

    def __call__(self, time: float, event: Event) -> None:
        self.ledger.apply(event)
        self.latest = time
        match event:
            case AttemptStarted():
                self.tries[event.attempt] = Try(event, time, time)
            case AttemptEnded() if event.attempt in self.tries:
                self.tries[event.attempt].end = time
                self.tries[event.attempt].ended = event
            case AttemptProgress() if event.attempt in self.tries:
                progress = self.tries[event.attempt].progress
                progress[:] = progress[::2] if len(progress) == _MOST_PROGRESS else progress
                progress.append((time, event))
            case ScriptPlanned():
                self.actions, self.reached = event.actions, []
            case ActionStarted():
                self.reached.append(time)
            case Published():
                self.published[event.target] = event.rows
            case StagePlanned():
                self.planned[event.stage] = time
            case Notice():
                self.notices.append(event.text)
            case RunStarted():
                self.start, self.programs, self.notices, self.ended = time, [], [], None
            case ProgramStarted():
                # A program that was planned again, with a wider schema, replaces its first plan.
                self.programs = [p for p in self.programs if p.program != event.program] + [event]
            case RunEnded():
                self.ended = event

    @property
    def bad_causes(self) -> Counter[str]:
        """With those of the attempt that ended the run, which never became a winner."""
        ended = (each.ended for each in self.tries.values() if each.start >= self.start)
        fatal = [e for e in ended if e and self.ended and e.error == self.ended.error]
        return self.ledger.bad_causes + Counter(fatal[-1].bad if fatal else None)
