"""What the rest of the runtime knows of formats: an input to read and an output to write."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

import polars as pl

from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.expressions.tree import Expr

if TYPE_CHECKING:
    from mrflow.runtime.io.statistics import Statistics

Key = tuple[Any, ...]
KeyPath = tuple[str, ...]  # A column, and then the fields of the tuples in it.


@frozen
class Gaps:
    """How documents say that a key has no value. A row has null for both ways."""

    absent: tuple[KeyPath, ...] = ()
    null: tuple[KeyPath, ...] = ()

    def __or__(self, other: Gaps) -> Gaps:
        return Gaps(self.absent + other.absent, self.null + other.null)


NO_GAPS = Gaps()


class Split(Protocol):
    """One task's share of an input: part of a file, or many small ones. Small and picklable."""

    @property
    def size(self) -> int:
        """In bytes, as stored."""


@record
class Extent:
    """Where the reading of a split began and ended, filled in as it goes.

    A reader that has to guess where its first record starts says where it did, before it reports
    any row. The split counts only if the one before it ended there.
    """

    guessed_start: int | None = None
    end: int | None = None
    filtered: int = 0  # The rows that it read and left out, for the request's predicate.


class RuntimeFilter(ABC):
    """What a later step knows, as it runs, of the rows that it has no use for."""

    columns: tuple[str, ...]  # That it looks at.
    keeps_nulls = False
    seeks: Literal["low", "high"] | None = None  # Seeing such rows early would narrow it.

    @abstractmethod
    def bounds(self) -> tuple[Any, Any]:
        """The least and the greatest wanted value of its first column, or None for either."""

    @abstractmethod
    def passes(self, columns: list[pl.Series]) -> pl.Series | None:
        """Whether each row may be wanted. None if it cannot tell yet."""

    def preview(self, values: pl.Series) -> None:
        """Takes some values of its column that are yet to come, from the end that it `seeks`."""
        raise NotImplementedError


@frozen
class Request:
    """What a scan wants of an input."""

    # Converted and delivered, in this order. The structure of a record is always checked.
    columns: tuple[str, ...]
    # A hint: rows for which it is not true may be left out, if none of them could be bad.
    predicate: Expr | None = None
    slots: int = 1  # A hint: so many tasks can run at once.
    filters: tuple[RuntimeFilter, ...] = ()  # Hints, on the same terms as the predicate.
    coded: tuple[str, ...] = ()  # A hint: these may come as codes, with their dictionaries.
    scale: int = 1  # A hint: there is memory for batches of so many times the usual size.


class Input(ABC):
    """What a LOAD reads. An immutable, picklable value that prints as its path.

    Files are listed when splits are asked for, since an earlier statement may write them. Only the
    driver asks, and a pickled input carries no listing.
    """

    # It ignores AS, whose fields are then picked and cast from its own.
    has_own_schema: ClassVar[bool] = False

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @abstractmethod
    def size(self) -> int | None:
        """About how many bytes its rows take as text or in memory; None if that is not known."""

    @abstractmethod
    def splits(self, size: int, request: Request) -> list[Split]:
        """Splits of about `size` bytes that together hold each row once, in order."""

    @abstractmethod
    def read(
        self, split: Any, request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Batch]:
        """The rows of a split in order, in batches of a few megabytes."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the data or the way of reading it does."""

    def statistics(self, columns: Sequence[str]) -> Statistics | None:
        """Estimates its rows and these columns, from metadata and a sample of bounded size.

        None if that cannot be done cheaply and without effect, as for a pipe or a file that the
        script is yet to write. It never fails.
        """
        return None

    def paths(self) -> Sequence[str]:
        """The files that it reads."""
        return ()

    def restart(self, split: Any, start: int) -> Split:
        """The split again, from the right start in place of its wrong guess."""
        raise NotImplementedError

    @property
    def sorted_by(self) -> tuple[str, ...]:
        """The columns by which a trusted manifest says that it ascends, nulls first."""
        return ()

    @property
    def gaps(self) -> Gaps:
        """So that documents can be stored as they came."""
        return NO_GAPS

    @property
    def columnar(self) -> bool:
        """Whether reading some columns again costs less than keeping a copy of them."""
        return False

    def applied(self, predicate: Expr) -> tuple[Expr, ...]:
        """The parts of a request's predicate that hold for every row that it gives."""
        return ()

    def can_cut(self) -> bool:
        """Whether `samples` and `cut` work; they do not on a compressed stream, say."""
        return False

    def samples(self, count: int, size: int) -> list[Split]:
        """About `count` small splits of `size` bytes, spread evenly and in order."""
        raise NotImplementedError

    def read_samples(
        self, samples: Sequence[Split], request: Request, bad: BadRecords
    ) -> Iterator[Batch]:
        """The rows of many samples, in order, and in few batches if that is quicker."""
        for split in samples:
            yield from self.read(split, request, bad, Extent())

    def cut(self, columns: tuple[str, ...], bounds: Sequence[Key]) -> list[list[Split]]:
        """Cuts a sorted input before the first row at or past each of the ascending bounds.

        The `len(bounds) + 1` ranges hold each row once and in order, even if the input is not
        sorted after all: the caller verifies that as it reads.
        """
        raise NotImplementedError


@frozen
class Part:
    """What one attempt wrote for an output."""

    files: tuple[str, ...]
    rows: int
    sizes: tuple[int, ...] = ()  # Of the files, so that one cut short by a crash is noticed.
    folders: tuple[str, ...] = ()  # In the target, for each file: `city=Oslo`, or empty.


class PartWriter(Protocol):
    def write(self, frame: pl.DataFrame) -> None: ...

    def close(self) -> Part: ...


class Output(ABC):
    """What a STORE writes. An immutable, picklable value that prints as its target.

    Attempts write parts under their own names in a staging place of the run, and the target
    changes only in `publish`, whole.
    """

    def planned(self, sorted_by: tuple[str, ...]) -> Output:
        """The same output, told by which columns its rows ascend."""
        return self

    def with_mode(self, mode: str) -> Output:
        """The same output, told what to do if it exists."""
        raise NotImplementedError

    @abstractmethod
    def claim(self, run: str, work: str, overwrite: bool) -> None:
        """Before any work: refuses a target that exists or that another live run is writing."""

    @abstractmethod
    def staged(self, run: str, work: str, name: str) -> str:
        """Where a file of a part lies until it is published."""

    @abstractmethod
    def writer(self, run: str, work: str, attempt: str) -> PartWriter:
        """In a task. `attempt` is a file name that no other writer of this run uses."""

    def replaces(self, path: str) -> bool:
        """Whether publishing may remove this file."""
        return False

    def check(self, parts: Sequence[Part]) -> None:  # noqa: B027
        """Before any output of the program is published: refuses to lose what the target holds."""

    @abstractmethod
    def publish(self, run: str, work: str, parts: Sequence[Part]) -> None:
        """Makes the winners' parts, in this order, the target. It can be repeated after a crash."""

    @abstractmethod
    def release(self, run: str, work: str, keep_parts: bool) -> None:
        """Gives up the claim and, unless the run may be resumed, removes what is staged."""
