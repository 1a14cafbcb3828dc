"""Looks up the keys of a join's held side by indexing an array with an integer key.

Polars builds its hash table anew for every batch. These are built once, and are faster to probe.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import polars as pl

from mrflow.runtime.data.keys import integer_span
from mrflow.runtime.functions.series import only_where

_BITS_PER_ROW = 24 * 32  # Clearing this many takes about as long as hashing one row.
_MOST_SLOTS = 1 << 30
_NO_ROW = 2**32 - 1  # An array with nulls takes twice as long to fill and to read.


class _ByKey(ABC):
    """An array with a slot for each integer from the least key to the greatest."""

    _SLOT_BITS: ClassVar[int]

    def __init__(self, keys: pl.Series, memory: int) -> None:
        self._keys = keys
        span, most = integer_span(keys), min(8 * memory // self._SLOT_BITS, _MOST_SLOTS)
        self._span = span if span and span[1] - span[0] <= most else None
        self._rows = keys.len()
        self._array: pl.Series | None = None

    @property
    def built(self) -> bool:
        return self._array is not None

    def find(self, keys: pl.Series) -> pl.Series | None:
        """What the slot of each key holds. None for as long as the array would not pay."""
        if self._span is None:
            return None
        # The slots at the two ends stay empty, for the keys that lie outside.
        before, after = self._span[0] - 1, self._span[1] + 1
        if self._array is None:
            self._rows += keys.len()
            if (after - before) * self._SLOT_BITS > _BITS_PER_ROW * self._rows:
                return None
            taken = self._keys.drop_nulls().cast(pl.Int64) - before
            self._array = self._build(taken, after - before + 1)
        span, slots = integer_span(keys), keys.cast(pl.Int64)
        if span is None or span[0] < before or span[1] > after:
            slots = slots.clip(before, after)
        return self._array[(slots - before).cast(pl.UInt32, wrap_numerical=True)]

    @abstractmethod
    def _build(self, taken: pl.Series, size: int) -> pl.Series: ...


class Lookup(_ByKey):
    """For each key, a row that has it, or null."""

    _SLOT_BITS = 32
    unique = False

    def find(self, keys: pl.Series) -> pl.Series | None:
        rows = super().find(keys)
        return (
            only_where(rows, rows != _NO_ROW)
            if rows is not None and rows.max() == _NO_ROW
            else rows
        )

    def _build(self, taken: pl.Series, size: int) -> pl.Series:
        rows = self._keys.is_not_null().arg_true()
        array = pl.Series([_NO_ROW], dtype=pl.UInt32).new_from_index(0, size).scatter(taken, rows)
        self.unique = (array[taken] == rows).all()
        return array


class Members(_ByKey):
    """For each key, whether a row has it. It is small enough to build at once and stay in cache."""

    _SLOT_BITS = 1

    def _build(self, taken: pl.Series, size: int) -> pl.Series:
        return pl.Series([False]).new_from_index(0, size).scatter(taken, True)
