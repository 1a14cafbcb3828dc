"""Numbers the common values of a text key, so that their states add up in arrays.

Polars builds a new hash table for every batch, and the states of all batches must then be merged.
This table lasts for a whole stage. It has one key to a slot: a key that finds its slot taken by
another is left to the ordinary combiner.
"""

import numpy as np
import polars as pl

from mrflow.runtime.data.buffer import serialized, size_of
from mrflow.runtime.expressions.aggregates.dense import DenseSums
from mrflow.runtime.expressions.aggregates.fold import Fold

_SLOTS = 1 << 20
_NO_KEY = 0  # The number of an empty slot, and of the rows that are left over.


class TextSums:
    """For a fold with one text key, whose aggregates are all additive."""

    def __init__(self, fold: Fold, memory: int) -> None:
        self._fold = fold
        self._room = memory // 2  # For the keys. The states take the other half.
        self._memory = memory // 2
        self._table = np.zeros(_SLOTS, np.uint32)
        self._keys = pl.Series(fold.keys[0], [None], dtype=pl.String)
        self._sums: DenseSums | None = None

    def add(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Gives back the rows that it could not take."""
        states = self._fold.lift(rows)
        assert states is not None
        keys = states.to_series()
        numbers = self._numbers(keys)
        found = self._keys[numbers].eq_missing(keys) & (numbers != _NO_KEY)
        numbered = pl.DataFrame([numbers * found.cast(pl.UInt32), *states.get_columns()[1:]])
        self._sums = self._sums or DenseSums(numbered, self._memory)
        taken = self._sums.add(numbered, _NO_KEY, self._keys.len() - 1)
        return rows.filter(~found) if taken else rows

    def take(self) -> pl.DataFrame | None:
        """The states so far. The keys keep their numbers."""
        if self._sums is None:
            return None
        states, self._sums = self._sums.states(), None
        numbers, *sums = states.filter(states.to_series() != _NO_KEY)
        return pl.DataFrame([self._keys[numbers], *sums])

    def _numbers(self, keys: pl.Series) -> pl.Series:
        """The number in each key's slot, after giving the empty slots to keys."""
        slots = keys.hash().to_numpy().view(np.int64) & (_SLOTS - 1)
        numbers = self._table.take(slots)
        rows = np.flatnonzero(numbers == _NO_KEY)
        if len(rows) and self._room > 0:
            empty = slots[rows]
            self._table[empty] = rows  # Of the rows that want one slot, one gets it.
            winners = rows[self._table[empty] == rows]
            self._table[slots[winners]] = self._keys.len() + np.arange(len(winners))
            numbers[rows] = self._table[empty]
            # The copy keeps the new keys from holding on to their whole batch.
            new = pl.read_ipc_stream(serialized(keys[pl.Series(winners)].to_frame()))
            self._room -= size_of(new)
            self._keys = self._keys.append(new.to_series()).rechunk()
        return pl.Series("number", numbers)
