"""Rows in flight: a bounded frame, the way back to where each row came from, and column names."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from types import MappingProxyType
from typing import TypeVar

import polars as pl

from mrflow.runtime.core.frozen import frozen

_HIDDEN = "\x1f"
_spellings: ContextVar[Mapping[str, str]] = ContextVar("spellings")
_Values = TypeVar("_Values", pl.Expr, pl.Series)


def hidden(name: str) -> str:
    """A column name of our own, which no script or header spells."""
    return _HIDDEN + name


def is_hidden(name: str) -> bool:
    return _HIDDEN in name


def shown(name: str) -> str:
    """A column name as a plan prints it."""
    return _spellings.get({}).get(name) or name.replace(_HIDDEN, "#")


@contextmanager
def spelling(words: Mapping[str, str]) -> Iterator[None]:
    """Has hidden columns shown by other words."""
    token = _spellings.set(words)
    try:
        yield
    finally:
        _spellings.reset(token)


ORIGIN = hidden("origin")  # The number that `Batch.locate` takes, for steps that may reject a row.


def _is_pattern(name: str) -> bool:
    """Whether Polars would take it to stand for several columns or fields."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def col(name: str) -> pl.Expr:
    """Just the column of this name, whatever it is."""
    return pl.selectors.by_name(name).as_expr() if _is_pattern(name) else pl.col(name)


def field_of(tuples: _Values, names: Sequence[str], name: str) -> _Values:
    """Just the field of this name, of tuples whose fields are `names`."""
    if _is_pattern(name):
        tuples = tuples.struct.rename_fields([str(n) for n in range(len(names))])
    return tuples.struct[names.index(name)]


def pick(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """These columns of a frame, without the cost of a query, and with its height even if none."""
    if (names := list(names)) == frame.columns:
        return frame
    columns = [frame.get_column(name) for name in names]
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)


def take(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """These rows of a frame, even if it has no columns. A null number gives a row of nulls."""
    return frame[rows] if frame.width else pl.DataFrame(height=len(rows))


def spread(values: pl.Series, present: pl.Series) -> pl.Series:
    """The values in order on the rows where `present` holds, and null on the others."""
    return values.gather(places(present))


def places(present: pl.Series) -> pl.Series:
    """For each row where `present` holds, its number among those; null for the others."""
    return (present.cum_sum() - 1).set(~present, None)


@frozen
class Site:
    """A line of the script."""

    script: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.script}:{self.line}"


@frozen
class Place:
    """Where a row came from: a spot in an input or, after a shuffle, a key."""

    path: str | None = None
    number: int | None = None  # Of the line or row, from 1.
    unit: str = "line"
    offset: int | None = None  # Stands in for a line number, which is counted only to report it.
    key: str | None = None
    text: str | None = None  # The record itself.

    def __str__(self) -> str:
        if self.path is None:
            return "an intermediate row" if self.key is None else f"key {self.key}"
        if self.number is not None:
            return f"{self.path}, {self.unit} {self.number}"
        return self.path if self.offset is None else f"{self.path}, byte {self.offset}"


Locate = Callable[[int], Place]
# By the name of a column that holds codes: the value of each code.
Dictionaries = Mapping[str, pl.Series]
NO_DICTIONARIES: Dictionaries = MappingProxyType({})


def nowhere(row: int) -> Place:
    return Place()


@frozen
class Batch:
    """A few megabytes of rows.

    `locate` takes a row number of the frame that the source made. Steps keep that number in the
    `ORIGIN` column for as long as a later step may need it.
    """

    frame: pl.DataFrame
    locate: Locate = nowhere
    # Only between a scan and a combiner that has asked for codes. The names are the scan's.
    dictionaries: Dictionaries | None = None

    def of(self, frame: pl.DataFrame) -> "Batch":
        """Rows that were made of these."""
        return Batch(frame, self.locate, self.dictionaries)


def zeros(length: int) -> pl.Series:
    """The ids of rows that are all in one group."""
    return _zeros(1 << length.bit_length()).slice(0, length)


@lru_cache(maxsize=2)
def _zeros(length: int) -> pl.Series:
    return pl.Series([0], dtype=pl.UInt32).new_from_index(0, length)


def counting(length: int) -> pl.Series:
    """0, 1, 2 and so on."""
    return pl.int_range(length, dtype=pl.UInt32, eager=True)
