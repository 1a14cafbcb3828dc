"""Remembers which columns of the latest batch were decoded from a dictionary, and by what codes.

Work on such columns can be done once for each distinct value. A column is known by the address of
its values, which survives renaming and slicing. It is held here, so no other can get that address.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from threading import local
from typing import NamedTuple

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.grouping import Repeats

ROWS_PER_CODE = 4  # With fewer, working on the rows costs no more.


class _Coded(NamedTuple):
    values: pl.Series
    codes: Callable[[], pl.Series]
    starts: Sequence[int]  # The rows at which another dictionary takes over.
    size: int  # Every code is below it.


class _Latest(local):
    def __init__(self) -> None:
        self.columns: list[_Coded] = []


_latest = _Latest()


def note(
    values: pl.Series, codes: Callable[[], pl.Series], starts: Sequence[int], size: int
) -> None:
    """From one start to the next, rows with equal codes have equal values."""
    _latest.columns.append(_Coded(values, codes, starts, size))


def spread(results: pl.DataFrame, repeated: Repeats) -> pl.DataFrame:
    """For each row, what was computed from the one that stands for it."""
    places = repeated.spread()
    frame, codes = results[places], places.clone
    for values in frame:
        if not (values.dtype.is_nested() or values.dtype in (pl.Boolean, pl.Null)):
            note(values, codes, (), results.height)
    return frame


def forget() -> None:
    _latest.columns.clear()


def repeats(columns: Sequence[pl.Series]) -> Repeats | None:
    """None unless the columns are known to have few distinct values."""
    rows = len(columns[0]) if columns and _latest.columns else 0
    if rows < thresholds.coded_rows:
        return None
    found: list[tuple[_Coded, int]] = []
    for values in columns:
        if (each := _find(values)) is None:
            return None
        if not any(each[0].codes is other.codes and each[1] == at for other, at in found):
            found.append(each)
    sizes = [coded.size for coded, _ in found]
    inside = {start - at for coded, at in found for start in coded.starts if 0 < start - at < rows}
    if ROWS_PER_CODE * prod(sizes) * (len(inside) + 1) > rows:
        return None
    codes = [coded.codes().slice(at, rows) for coded, at in found]
    return Repeats(codes, sizes, [0, *sorted(inside), rows])


def _find(values: pl.Series) -> tuple[_Coded, int] | None:
    """The column that it is a slice of, and the row at which it starts."""
    alike = [coded for coded in _latest.columns if coded.values.dtype == values.dtype]
    if not alike or values.n_chunks() > 1:
        return None
    own = Column(values)
    for coded in alike:
        start = (own.address - Column(coded.values).address) // own.width
        if 0 <= start <= len(coded.values) - len(values):
            # An expression may have kept the values, and made some of them null.
            same = values.null_count() == coded.values.slice(start, len(values)).null_count()
            return (coded, start) if same else None
    return None
