"""Remembers which columns of the latest batch were decoded from a dictionary, and by what codes.

Work on such columns can be done once for each distinct value. A column is known by the address of
its values, which survives renaming and slicing. It is held here, so no other can get that address.

A column that only serves as a key may not be decoded at all. It then holds the codes, and its batch
has the dictionary.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from threading import local
from typing import NamedTuple, Protocol

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import NO_DICTIONARIES, Dictionaries
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.grouping import Repeats

ROWS_PER_CODE = 4  # With fewer, working on the rows costs no more.


class Coding(Protocol):
    """A column has, on each row, the dictionary's entry of that row's code."""

    @property
    def dictionary(self) -> pl.Series: ...

    @property
    def codes(self) -> pl.Series: ...


class _Given(NamedTuple):
    dictionary: pl.Series
    codes: pl.Series


class _Latest(local):
    def __init__(self) -> None:
        self.columns: list[tuple[pl.Series, Coding]] = []


_latest = _Latest()


def note(values: pl.Series, coding: Coding) -> None:
    _latest.columns.append((values, coding))


def spread(results: pl.DataFrame, repeated: Repeats) -> pl.DataFrame:
    """For each row, what was computed from the one that stands for it."""
    places = repeated.spread()
    frame = results[places]
    for values, entries in zip(frame, results, strict=True):
        if not (values.dtype.is_nested() or values.dtype in (pl.Boolean, pl.Null)):
            note(values, _Given(entries, places))
    return frame


def forget() -> None:
    _latest.columns.clear()


def decoded(column: pl.Series, dictionaries: Dictionaries) -> pl.Series:
    entries = dictionaries.get(column.name)
    return column if entries is None else entries[column].alias(column.name)


def repeats(
    columns: Sequence[pl.Series], dictionaries: Dictionaries = NO_DICTIONARIES
) -> Repeats | None:
    """None unless the columns are known to have few distinct values."""
    rows = len(columns[0]) if columns and (dictionaries or _latest.columns) else 0
    if rows < thresholds.coded_rows:
        return None
    found: list[tuple[Coding, int]] = []
    for values in columns:
        entries = dictionaries.get(values.name)
        if (each := _find(values) if entries is None else (_Given(entries, values), 0)) is None:
            return None
        if not any(at == each[1] and _shares_codes(other, each[0]) for other, at in found):
            found.append(each)
    sizes = [len(coding.dictionary) for coding, _ in found]
    if ROWS_PER_CODE * prod(sizes) > rows:
        return None
    return Repeats([coding.codes.slice(at, rows) for coding, at in found], sizes)


def _shares_codes(one: Coding, other: Coding) -> bool:
    given = isinstance(one, _Given) and isinstance(other, _Given)
    return one is other or (given and one.codes is other.codes)


def _find(values: pl.Series) -> tuple[Coding, int] | None:
    """The codes of the column that it is a slice of, and the row at which it starts."""
    dtype = values.dtype
    alike = [each for each in _latest.columns if each[0].dtype == dtype]
    if not alike or values.n_chunks() > 1:
        return None
    own = Column(values)
    for whole, coding in alike:
        start = (own.address - Column(whole).address) // own.width
        if 0 <= start <= len(whole) - len(values):
            # An expression may have kept the values, and made some of them null.
            same = values.null_count() == whole.slice(start, len(values)).null_count()
            return (coding, start) if same else None
    return None
