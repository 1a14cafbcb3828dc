"""Runs attempts one by one in the calling process, where a debugger works."""

import time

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
