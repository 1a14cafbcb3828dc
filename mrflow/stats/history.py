"""Events in; out, the ledger of winning tasks together with who tried what, and when."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from mrflow.runtime.events.ledger import Ledger
from mrflow.runtime.events.types import (
    AttemptEnded,
    AttemptStarted,
    Event,
    Notice,
    ProgramStarted,
    Published,
    RunEnded,
    RunStarted,
    StagePlanned,
)


@dataclass(slots=True)
class Try:
    """One attempt. Times are Unix times; `end` is `start` until it has ended."""

    started: AttemptStarted
    start: float
    end: float
    ended: AttemptEnded | None = None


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
