"""What a format does for `FileInput`: it divides one file into pieces, and reads pieces."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from typing import ClassVar

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Dictionaries, Locate, counting
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import NO_GAPS, Extent, Gaps, Key, Request

BLOCK_SIZE = 4 << 20  # Bytes in a batch: smaller ones parse slower, and larger ones cost memory.


@frozen
class Piece:
    """The records of a file that begin in a range. Its unit is the format's: bytes, say."""

    file: File
    start: int = 0
    end: int | None = None  # None is the end of the file.
    size: int | None = None  # In bytes, where it is not the whole file.
    known_start: bool = False  # No record runs across `start`, so there is nothing to guess.
    # Of a log that may grow: a digest of the bytes that it had when this piece was cut.
    content: str = field(default="", kw_only=True)

    @property
    def identity(self) -> tuple[object, ...]:
        """Changes when its rows might."""
        file, span = self.file, (self.start, self.end, self.known_start)
        return file.path, file.name, file.root, self.content or file.identity, span

    @property
    def whole(self) -> bool:
        return self.start == 0 and self.end is None

    @property
    def stored(self) -> int:
        return self.file.size if self.size is None else self.size


Runs = Sequence[tuple[File, int]]  # Files in order, each with its number of rows.


@frozen
class Rows:
    """A batch that knows its file or, if it holds several, can work them out when asked."""

    frame: pl.DataFrame
    locate: Locate
    file: File | Callable[[], Runs]
    sparse: bool = False  # A filter has left few of the rows that were read for it.
    dictionaries: Dictionaries | None = None

    def runs(self) -> Runs:
        return [(self.file, self.frame.height)] if isinstance(self.file, File) else self.file()

    def spread(self, describe: Callable[[Sequence[File]], list[pl.Series]]) -> list[pl.Series]:
        """Turns columns with a value for each file into columns with one for each row."""
        files, counts = zip(*self.runs(), strict=True)
        if len(files) == 1:
            return [column.new_from_index(0, counts[0]) for column in describe(files)]
        ends = pl.Series(counts, dtype=pl.UInt32).cum_sum()
        owners = ends.search_sorted(counting(self.frame.height), "right")
        return [column[owners] for column in describe(files)]


@frozen
class Reader(ABC):
    """An immutable, picklable value whose `repr` holds all that decides the rows."""

    schema: Schema
    gaps: Gaps = field(default=NO_GAPS, kw_only=True)
    names_files: ClassVar[bool] = False  # It has a `path` column of its own.
    columnar: ClassVar[bool] = False
    filters: ClassVar[bool] = False  # It gives only rows for which a request's predicate holds.

    def divide(self, file: File, size: int, request: Request) -> list[Piece]:
        """In the driver: pieces of about `size` bytes that hold each row once."""
        return [Piece(file)]

    def may_grow(self, file: File) -> bool:
        """Whether any range of bytes is a piece, whose rows stay the same if bytes are appended."""
        return False

    @abstractmethod
    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        """The requested columns, in order. Small batches are joined afterwards."""

    def read_samples(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords
    ) -> Iterator[Rows]:
        """Reads many short pieces in few blocks, each as if it were all there is of its file."""
        return self.read(pieces, request, bad, Extent())

    def weigh(self, file: File) -> int:
        """About how many bytes the file's rows take as text or in memory."""
        return file.weight

    def can_reject(self, request: Request) -> bool:
        """Whether a record could be bad. If so, no file is skipped for a filter's sake."""
        return True

    def can_cut(self, files: Sequence[File]) -> bool:
        return False

    def samples(self, files: Sequence[File], count: int, size: int) -> list[Piece]:
        """As `Input.samples`."""
        raise NotImplementedError

    def cut(
        self, files: Sequence[File], columns: tuple[str, ...], bounds: Sequence[Key]
    ) -> list[list[Piece]]:
        """As `Input.cut`."""
        raise NotImplementedError
