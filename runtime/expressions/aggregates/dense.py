"""Adds up states in arrays indexed by an integer key, which is ten times as fast as hashing it.

Ids are often dense. Polars cannot add into an array, so this one kernel uses NumPy.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from mrflow.runtime.data.keys import integer_span

_LARGEST_SUM = 2**63 - 1
_SLOTS_PER_STATE = 4  # With more, the arrays would be larger than a hash table.


def added_up(states: pl.DataFrame) -> pl.DataFrame | None:
    """One state for each key, or None if these do not suit arrays."""
    keys = states.to_series()
    if keys.has_nulls() or (span := integer_span(keys)) is None:
        return None
    sums = DenseSums(states, _SLOTS_PER_STATE * states.height * _slot_bytes(states))
    return sums.states() if sums.add(states, *span) else None


class DenseSums:
    """Takes frames of one integer key and then states that merge by adding."""

    def __init__(self, like: pl.DataFrame, memory: int) -> None:
        self._like = like.clear()
        self._capacity = memory // _slot_bytes(like)
        self._low = 0
        self._seen = np.zeros(0, np.bool_)
        self._totals = [_Total(column.dtype) for column in like.get_columns()[1:]]

    def add(self, states: pl.DataFrame, low: int, high: int) -> bool:
        """Its keys run from `low` to `high`. False if it cannot take them; nothing then changes."""
        keys, *columns = (column.to_physical() for column in states)
        pairs = list(zip(self._totals, columns, strict=True))
        if not all(total.admits(column) for total, column in pairs) or not self._cover(low, high):
            return False
        slots = keys.cast(pl.Int64).to_numpy() - self._low
        for total, column in pairs:
            total.add(slots, column, self._seen)
        self._seen[slots] = True
        return True

    def states(self) -> pl.DataFrame:
        slots = np.flatnonzero(self._seen)
        columns = [pl.Series(slots + self._low), *(total.at(slots) for total in self._totals)]
        return pl.DataFrame([_typed(c, like) for c, like in zip(columns, self._like, strict=True)])

    def _cover(self, low: int, high: int) -> bool:
        """Grows the arrays by half at least, so that ascending keys cause few copies."""
        size = len(self._seen)
        first = min(low, self._low) if size else low
        end = max(high + 1, self._low + size) if size else high + 1
        if end - first > self._capacity:
            return False
        if end - first > size:
            grown, shift = min(self._capacity, max(end - first, size * 3 // 2)), self._low - first
            self._seen = _moved(self._seen, grown, shift)
            for total in self._totals:
                total.move(grown, shift)
            self._low = first
        return True


class _Total:
    """One column of the states. It is null for a key that had only nulls."""

    def __init__(self, dtype: pl.DataType) -> None:
        self._exact = not dtype.is_float()
        self._sums: Any = np.zeros(0, np.int64 if self._exact else np.float64)
        self._filled: Any = None  # Until the first null, every key that was seen has a value.
        self._bound = 0  # On the size of any sum.

    def admits(self, values: pl.Series) -> bool:
        if self._exact:
            ends: Any = (values.min() or 0, values.max() or 0)
            self._bound += max(map(abs, ends)) * values.len()
        return self._bound <= _LARGEST_SUM

    def add(self, slots: Any, values: pl.Series, seen: Any) -> None:
        if values.has_nulls():
            self._filled = seen.copy() if self._filled is None else self._filled
            slots, values = slots[values.is_not_null().to_numpy()], values.drop_nulls()
        if self._filled is not None:
            self._filled[slots] = True
        with np.errstate(all="ignore"):  # Infinities add up as they do anywhere.
            np.add.at(
                self._sums, slots, (values.cast(pl.Int64) if self._exact else values).to_numpy()
            )

    def move(self, size: int, shift: int) -> None:
        self._sums = _moved(self._sums, size, shift)
        self._filled = None if self._filled is None else _moved(self._filled, size, shift)

    def at(self, slots: Any) -> pl.Series:
        sums = pl.Series(self._sums[slots])
        return sums if self._filled is None else sums.set(pl.Series(~self._filled[slots]), None)


def _slot_bytes(states: pl.DataFrame) -> int:
    return 1 + 9 * (states.width - 1)


def _moved(values: Any, size: int, shift: int) -> Any:
    moved = np.zeros(size, values.dtype)
    if len(values):
        moved[shift : shift + len(values)] = values
    return moved


def _typed(values: pl.Series, like: pl.Series) -> pl.Series:
    if isinstance(like.dtype, pl.Decimal):
        unit = pl.Series([f"1e-{like.dtype.scale}"]).cast(like.dtype)
        values = values.cast(pl.Decimal(38, 0)) * unit
    return values.cast(like.dtype).alias(like.name)
