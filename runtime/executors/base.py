"""What the driver asks of a place that runs attempts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from mrflow.runtime.events.types import AttemptProgress

if TYPE_CHECKING:
    from mrflow.runtime.shuffle.context import Attempt, Outcome, Settings
    from mrflow.runtime.shuffle.job import Stage


class Started(NamedTuple):
    attempt: str
    worker: str


class Stalled(NamedTuple):
    """The attempt has stopped using its processor. An executor need not notice."""

    attempt: str


class Ended(NamedTuple):
    attempt: str
    outcome: Outcome


class Died(NamedTuple):
    attempt: str
    reason: str  # It follows the word "because".
    hint: str | None = None


Report = Started | AttemptProgress | Stalled | Ended | Died


class Executor(ABC):
    """Answers for each attempt exactly once, with `Ended` or `Died`, even if it was cancelled.

    It never retries, since that is for the scheduler to decide.
    """

    name: str
    slots: int  # How many attempts can run at once.

    @abstractmethod
    def has_room(self) -> bool:
        """Whether it would take another attempt now. It may take more than it has slots."""

    @abstractmethod
    def submit(self, stage: Stage, attempt: Attempt, settings: Settings) -> None:
        """A stage is known by its name, so it need be sent to each worker only once."""

    @abstractmethod
    def wait(self, seconds: float) -> list[Report]:
        """Returns as soon as there are reports or more room, or else after this long."""

    @abstractmethod
    def cancel(self, attempt: str) -> None:
        """Ends it as soon as it can. It may have ended already."""

    def stack(self, attempt: str) -> str | None:
        """Where a running attempt is, if that can be seen."""
        return None

    def run_remotely(self, action: Callable[[], None]) -> None:
        """Moves bytes within an object store, on a worker if those are elsewhere.

        The action must pickle, and be safe to repeat, even side by side.
        """
        action()

    def rest(self) -> None:
        """The run is over. None of its attempts is running afterwards, and none is reported."""
        self.close()

    @abstractmethod
    def close(self) -> None:
        """Afterwards, none of its attempts is running."""
