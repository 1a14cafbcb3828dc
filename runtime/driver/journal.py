"""The one way in for a run's events: to the log, then the ledger, then the listeners."""

import time
from collections.abc import Callable, Sequence

from mrflow.runtime.events.ledger import Ledger
from mrflow.runtime.events.log import LogWriter
from mrflow.runtime.events.masking import Mask, masked
from mrflow.runtime.events.types import Event, Listener, Milestone


class Journal:
    def __init__(self, log: LogWriter, listeners: Sequence[Listener]) -> None:
        self.ledger = Ledger.of(log.recover())
        self.position = 0  # How many milestones this try has passed.
        self.mask: Mask | None = None
        self._log = log
        self._listeners = listeners

    def emit(self, *events: Event) -> None:
        self.emit_all(events)

    def emit_all(self, events: Sequence[Event]) -> None:
        if not events:
            return
        now = time.time()
        if (mask := self.mask) is not None:
            events = [masked(event, mask) for event in events]
        self._log.append(now, events)
        for event in events:
            self.ledger.apply(event)
            for listener in self._listeners:
                listener(now, event)

    def ahead(self) -> list[str]:
        """The milestones that an earlier try passed from here on."""
        return self.ledger.milestones[self.position :]

    def forget_from(self, position: int) -> None:
        """This try parts from the earlier ones, so their later steps must be taken again."""
        self.position = position
        if self.ahead():
            self.emit(Milestone(position, None))

    def once(self, label: str, action: Callable[[], object]) -> None:
        if self.ahead()[:1] != [label]:
            self.forget_from(self.position)
            action()
            self.emit(Milestone(self.position, label))
        self.position += 1

    def close(self) -> None:
        self._log.close()
