"""Three ways for a combiner to fold batch after batch of rows into states, in bounded memory.

Hashing takes any rows. The other two add into arrays, and leave to it the rows that do not suit.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.buffer import Buffer, sliced
from mrflow.runtime.data.keys import integer_span
from mrflow.runtime.expressions.aggregates.fold import Fold

if TYPE_CHECKING:
    from mrflow.runtime.expressions.aggregates.dense import DenseSums
    from mrflow.runtime.operators.aggregate.dictionary import TextSums


Emit = Callable[[pl.DataFrame], None]


class Accumulator(ABC):
    """It emits the states that it has no room for, so a key may have several."""

    def __init__(self, fold: Fold, memory: int, emit: Emit) -> None:
        self._fold = fold
        self._memory = memory
        self._emit = emit

    @abstractmethod
    def add(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        """Gives back the rows that it does not take, if there are any."""

    @abstractmethod
    def flush(self) -> None:
        """Emits all that it holds."""


class ByHash(Accumulator):
    def __init__(self, fold: Fold, memory: int, emit: Emit) -> None:
        super().__init__(fold, memory, emit)
        self._states = Buffer()
        self.keys = 0  # In the last batch.

    def add(self, rows: pl.DataFrame) -> None:
        states = self._fold.partial(rows)
        self.keys = states.height
        self._states.add(states)
        if self._states.bytes >= self._memory:
            self._states.add(self._merged())
            if 2 * self._states.bytes >= self._memory:
                self.flush()

    def flush(self) -> None:
        if self._states.rows:
            self._emit(self._merged())

    def _merged(self) -> pl.DataFrame:
        several = len(self._states.frames) > 1
        states = self._states.take(contiguous=False)
        return self._fold.merge(states) if several else states


class ByInteger(Accumulator):
    """For an additive fold with one key. It takes the batches whose keys are dense integers."""

    _sums: DenseSums | None = None

    def add(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        keys = rows[self._fold.keys[0]]
        if keys.has_nulls() or (span := integer_span(keys)) is None:
            return rows
        low, high = span
        if self._sums is None and min(rows.height, high - low) < thresholds.many_keys:
            return rows
        if high - low > self._memory // 10 or (states := self._fold.lift(rows)) is None:
            return rows
        if self._sums is not None and self._sums.add(states, low, high):
            return None
        from mrflow.runtime.expressions.aggregates.dense import DenseSums

        self.flush()
        sums = DenseSums(states, self._memory)
        if not sums.add(states, low, high):
            return rows
        self._sums = sums
        return None

    def flush(self) -> None:
        if self._sums is not None:
            for states in sliced(self._sums.states()):
                self._emit(states)
        self._sums = None


class ByText(Accumulator):
    """For an additive fold with one text key. Once it has missed most of a batch, it takes no more.

    The keys keep their numbers in `memo`, since the next task likely has the same ones.
    """

    def __init__(self, fold: Fold, memory: int, emit: Emit, memo: dict[Any, Any]) -> None:
        from mrflow.runtime.operators.aggregate.dictionary import TextSums

        super().__init__(fold, memory, emit)
        self._memo = memo
        self._sums: TextSums | None = memo.pop(id(fold), None) or TextSums(fold, memory)

    @staticmethod
    def is_kept(fold: Fold, memo: dict[Any, Any]) -> bool:
        return id(fold) in memo  # Equal folds in one stage each have their own.

    def add(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        if self._sums is None:
            return rows
        left = self._sums.add(rows)
        if 2 * left.height > rows.height:
            self.flush()
            self._sums = None
            del self._memo[id(self._fold)]
        return left if left.height else None

    def flush(self) -> None:
        if self._sums is not None:
            if (states := self._sums.take()) is not None:
                self._emit(states)
            self._memo[id(self._fold)] = self._sums
