"""What there is to run: stages that hand rows to each other through exchanges on disk.

A stage is a source, which cuts its rows into one piece per task, and a fused pipeline that ends in
shuffles and outputs. A MapReduce job is the stages on the two sides of a shuffle. The stage that
reduces for one job also maps for the next, so no rows are written between jobs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, Site
from mrflow.runtime.io.base import Input, Output

if TYPE_CHECKING:
    from mrflow.runtime.shuffle.context import Context, Settings
    from mrflow.runtime.shuffle.files import Summary

TaskSplit = object  # One task's share of a source. Small, picklable and comparable.


class Source(ABC):
    """Where the rows of a stage come from. It prints as a line of `explain`."""

    @property
    def reads(self) -> tuple[str, ...]:
        """The exchanges that it needs."""
        return ()

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ()

    @property
    def place(self) -> Site | None:
        """The statement whose keys it reduces."""
        return None

    @property
    def reads_all(self) -> bool:
        """Whether its tasks together take each record of those exchanges once."""
        return True

    @abstractmethod
    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        """In the driver, once all that the stage reads is complete. There is at least one."""

    @abstractmethod
    def batches(self, piece: Any, context: Context) -> Iterator[Batch]:
        """In a task. It may leave notes in `context.boundary` for `review`."""

    def weight(self, piece: Any) -> int:
        """How much work a piece is beside the others. By default they were cut alike."""
        return 1

    @property
    def guesses(self) -> bool:
        """Whether a task's result or failure counts only after `review`."""
        return False

    def review(self, pieces: Sequence[Any], boundaries: Sequence[Any]) -> Mapping[int, TaskSplit]:
        """In the driver: checks the last boundary against those before it, which have passed.

        Returns the tasks that must run again, with their corrected pieces, or raises a `RunError`.
        """
        return {}


class Operator(ABC):
    """A step at work in one task. It pushes what it makes to the next."""

    @abstractmethod
    def push(self, batch: Batch) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    @property
    def satisfied(self) -> bool:
        """Whether more rows would change nothing."""
        return False


@frozen
class Step(ABC):
    """An immutable description of an operator. It prints as a line of `explain`."""

    site: Site | None = field(default=None, kw_only=True, compare=False)

    @property
    def reads(self) -> tuple[str, ...]:
        """The exchanges that it needs beside the rows pushed to it."""
        return ()

    @property
    def writes(self) -> tuple[str, ...]:
        return ()

    @property
    def can_fail(self) -> bool:
        """Whether it may reject a row, and so needs the `ORIGIN` column."""
        return False

    @property
    def regroups(self) -> bool:
        """Whether the rows that it makes are new ones, with places of their own."""
        return False

    @property
    def ends_early(self) -> bool:
        """Whether its task may stop before the source does."""
        return False

    def coded_keys(self, later: Mapping[str, str]) -> Mapping[str, str]:
        """The columns that it can take as a dictionary's codes, with the key that each becomes.

        `later` has those of the next step.
        """
        return {}

    def growth(self, before: int) -> int:
        """A guess at how many times larger than the source its rows are."""
        return before

    @abstractmethod
    def open(self, context: Context, then: Operator) -> Operator: ...


@frozen
class Pipeline:
    """Steps in a row, after which every branch gets the same rows."""

    steps: tuple[Step, ...]
    branches: tuple[Pipeline, ...] = ()

    def walk(self) -> Iterator[Step]:
        yield from self.steps
        for branch in self.branches:
            yield from branch.walk()

    def coded_keys(self) -> Mapping[str, str]:
        """As a step's."""
        found: Mapping[str, str] = {}
        for step in reversed(self.steps):
            found = step.coded_keys(found)
        return found

    def growth(self, before: int = 1) -> int:
        for step in self.steps:
            before = step.growth(before)
        return max((branch.growth(before) for branch in self.branches), default=before)


@frozen
class Stage:
    name: str  # Unique in the run, and fit for a file name.
    job: int  # From 1.
    phase: str  # "map", "merge", "reduce" or "sample".
    source: Source
    pipeline: Pipeline
    # Whether a task that runs again puts the same rows in each partition. If not, all that read
    # from the first attempt must run again too.
    repeatable: bool = True
    # The stage is complete once its first tasks, in order, have written this many rows.
    enough: int | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        steps = (name for step in self.pipeline.walk() for name in step.reads)
        return tuple(dict.fromkeys((*self.source.reads, *steps)))

    @property
    def ends_early(self) -> bool:
        return any(step.ends_early for step in self.pipeline.walk())

    @property
    def writes(self) -> tuple[str, ...]:
        """Each exchange has one stage that writes it."""
        return tuple(name for step in self.pipeline.walk() for name in step.writes)


@frozen
class Carry:
    """In a loop, the exchange `name` is `initial` at first, and then the last round's `next`."""

    name: str
    initial: str
    next: str


@frozen
class Loop:
    """Stages that run round after round. Afterwards, their exchanges are the last round's."""

    name: str
    body: tuple[Stage | Loop, ...]
    carries: tuple[Carry, ...]
    limit: int
    until: str | None  # An exchange that has a row once the loop is done.
    site: Site


@frozen
class Publication:
    """An output, and the sinks whose parts make it up: by sink, then by task."""

    output: Output
    sinks: tuple[str, ...]


@frozen
class Program:
    """Stages that may run side by side, as far as their exchanges allow."""

    parts: tuple[Stage | Loop, ...]  # Each after those that it reads from.
    publications: tuple[Publication, ...]  # Published once every stage has succeeded.
    kept: tuple[str, ...]  # Exchanges that the caller reads afterwards.

    @property
    def inputs(self) -> list[Input]:
        found, waiting = dict[int, Input](), list(self.parts)
        for part in waiting:
            if isinstance(part, Loop):
                waiting += part.body
            else:
                found |= {id(each): each for each in part.source.inputs}
        return list(found.values())
