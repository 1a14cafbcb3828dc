"""The batches that pass one point of a task in, the size of their largest record out.

A record's size is that of its values: the UTF-8 bytes of a string, the width of a number, and the
sum over a tuple, bag or map. Sizing every record would cost up to 5% of a run. So it is done where
it is nearly free, and for a task's first megabyte; after that, only some batches are looked at.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import polars as pl

from mrflow.runtime.data.batches import Dictionaries, field_of
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.lines import longest
from mrflow.runtime.shuffle.context import Largest

Write = Callable[[pl.DataFrame], None]

_BYTES_IN_FULL = 1 << 20
_EVERY = 16  # Of the batches that look no different from those before them.
_WIDER = 1.05  # A huge record shows in the mean of its batch.
_GUESSED_ELEMENT = 16
_WIDTHS: dict[object, int] = {
    pl.Null: 0,
    pl.Boolean: 1,
    pl.Int32: 4,
    pl.UInt32: 4,
    pl.Float32: 4,
    pl.Date: 4,
    pl.Int128: 16,
    pl.Decimal: 16,
}
_TEXTS = (pl.String, pl.Binary)


class RecordSizeMeter:
    def __init__(self, found: dict[str, Largest], point: str) -> None:
        """Keeps `found[point]` up to date."""
        self._found = found
        self._point = point
        self._sizes: _Sizes | None = None
        self._batches = 0
        self._widest_mean = 0.0

    def see(self, frame: pl.DataFrame, dictionaries: Dictionaries | None = None) -> None:
        if not frame.height:
            return
        if self._sizes is None or self._sizes.dtypes != frame.dtypes:
            self._sizes = _Sizes(frame.dtypes)
        largest, total, exact = self._found.get(self._point, (0, 0, True))
        most, usual = _beyond_codes(dictionaries) if dictionaries else (0, 0)
        size = int(frame.estimated_size()) + usual * frame.height
        mean, exact = size / frame.height, exact and not dictionaries
        if self._sizes.cheap or total + size <= _BYTES_IN_FULL:
            largest = max(largest, most + self._sizes.largest(frame))
        elif mean > _WIDER * self._widest_mean or self._batches % _EVERY == 0:
            largest = max(largest, most + self._sizes.likely_largest(frame))
            exact = exact and not self._sizes.has_bags
            self._widest_mean = max(self._widest_mean, mean)
        else:
            exact = False
        self._batches += 1
        self._found[self._point] = (largest, total + size, exact)

    def before(self, write: Write) -> Write:
        def gauged(frame: pl.DataFrame) -> None:
            self.see(frame)
            write(frame)

        return gauged


def _beyond_codes(dictionaries: Dictionaries) -> tuple[int, int]:
    """By how much the longest entries of all columns, and the usual ones, outweigh their codes."""
    most = usual = -_WIDTHS[pl.UInt32] * len(dictionaries)
    for entries in dictionaries.values():
        mean = int(entries.estimated_size()) // len(entries)
        most += longest(Column(entries)) if entries.dtype in _TEXTS else mean
        usual += mean
    return most, usual


class _Sizes:
    """Sizes the records of frames that have these types."""

    def __init__(self, dtypes: list[pl.DataType]) -> None:
        self.dtypes = dtypes
        varying = [dtype for dtype in dtypes if dtype in _TEXTS or dtype.is_nested()]
        self.has_bags = any(map(_has_bags, varying))
        self.cheap = len(varying) <= 1 and not any(dtype.is_nested() for dtype in varying)
        self._size = self._of_record(deep=True)
        self._text = dtypes.index(varying[0]) if varying and self.cheap else None
        self._fixed = sum(_WIDTHS.get(d.base_type(), 8) for d in dtypes if d not in varying)

    def largest(self, frame: pl.DataFrame) -> int:
        if isinstance(self._size, int):
            return self._size
        if self._text is not None:
            return self._fixed + longest(Column(frame.to_series(self._text)))
        return int(frame.select(self._size.max()).item())

    def likely_largest(self, frame: pl.DataFrame) -> int:
        """Looks into the bags of only one record, chosen by their lengths."""
        if self.has_bags:
            row = frame.select(self._of_record(deep=False).arg_max()).item()
            frame = frame.slice(row, 1)
        return self.largest(frame)

    def _of_record(self, deep: bool) -> Any:
        return _total([_size(pl.nth(n), dtype, deep) for n, dtype in enumerate(self.dtypes)])


def _size(value: pl.Expr, dtype: Any, deep: bool) -> pl.Expr | int:
    """A number if all values have the same. Unless `deep`, the elements of a bag are guessed."""
    if dtype in _TEXTS:
        lengths = value.str.len_bytes() if dtype == pl.String else value.bin.size()
        return lengths.fill_null(0)
    if isinstance(dtype, pl.Struct):
        names = [field.name for field in dtype.fields]
        return _total([_size(field_of(value, names, f.name), f.dtype, deep) for f in dtype.fields])
    if isinstance(dtype, pl.Map):
        entry = pl.Struct({"key": dtype.key, "value": dtype.value})
        return _size(value.map.entries(), pl.List(entry), deep)
    if isinstance(dtype, pl.List):
        each = _size(pl.element(), dtype.inner, deep) if deep else _GUESSED_ELEMENT
        if isinstance(each, int):
            return value.list.len().cast(pl.Int64).fill_null(0) * each
        return value.list.eval(each.cast(pl.Int64)).list.sum().fill_null(0)
    return _WIDTHS.get(dtype.base_type(), 8)


def _total(sizes: list[pl.Expr | int]) -> pl.Expr | int:
    fixed = sum(size for size in sizes if isinstance(size, int))
    varying = [size for size in sizes if not isinstance(size, int)]
    if not varying:
        return fixed
    total = varying[0] if len(varying) == 1 else pl.sum_horizontal(varying)
    return total + fixed if fixed else total


def _has_bags(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_has_bags(field.dtype) for field in dtype.fields)
    return isinstance(dtype, pl.List | pl.Map)
