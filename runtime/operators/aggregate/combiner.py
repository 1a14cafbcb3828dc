"""The combiner, which folds a mapper's rows into one state for each key."""

from __future__ import annotations

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Batch, shown
from mrflow.runtime.data.buffer import Buffer
from mrflow.runtime.expressions.aggregates.fold import Fold
from mrflow.runtime.operators.aggregate.accumulators import (
    Accumulator,
    ByHash,
    ByInteger,
    ByText,
    Emit,
)
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step

_WORTHWHILE = 0.6  # States per row.


@frozen
class Combine(Step):
    """Rows in, states out. It steps aside when it finds that it removes few rows."""

    fold: Fold

    @property
    def regroups(self) -> bool:
        return True

    def growth(self, before: int) -> int:
        return 1

    def open(self, context: Context, then: Operator) -> Operator:
        return _Combiner(self.fold, context, then)

    def __str__(self) -> str:
        return f"Combine({', '.join(map(shown, self.fold.keys)) or 'ALL'})"


class _Combiner(Relay):
    def __init__(self, fold: Fold, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._fold = fold
        self._context = context
        self._memory = context.settings.operator_memory // 2
        self._rows = Buffer()
        self._enough = min(self._memory, thresholds.batch_bytes)
        self._aside = False
        # Not a method: that cycle would hold the task's buffers until the collector next runs.
        self._emit: Emit = lambda states: then.push(Batch(states))
        self._hashed = ByHash(fold, self._memory, self._emit)
        self._arrays: Accumulator | None = None  # It has the first pick of the rows.
        if ByText.is_kept(fold, context.memo):
            self._arrays = ByText(fold, self._memory, self._emit, context.memo)
        elif fold.adds_by_one_key:
            self._arrays = ByInteger(fold, self._memory, self._emit)

    def push(self, batch: Batch) -> None:
        if self._aside and (lifted := self._fold.lift(batch.frame)) is not None:
            self._emit(lifted)
            return
        self._rows.add(batch.frame)
        if self._rows.bytes >= self._enough:
            self._combine()

    def finish(self) -> None:
        if self._rows.rows:
            self._combine()
        self._hashed.flush()
        if self._arrays is not None:
            self._arrays.flush()
        super().finish()

    def _combine(self) -> None:
        rows = self._rows.take(contiguous=False)
        left = rows if self._arrays is None else self._arrays.add(rows)
        if left is not None:
            self._hashed.add(left)
        if left is rows:
            self._adapt(rows, self._hashed.keys)

    def _adapt(self, rows: pl.DataFrame, keys: int) -> None:
        """Chooses how to go on, from the number of keys that a whole batch had."""
        if rows.height >= thresholds.combiner_trial_rows and keys > _WORTHWHILE * rows.height:
            self._aside = self._context.measurements.stepped_aside = True
            self._hashed.flush()
        elif keys > thresholds.many_keys:
            # Each batch would repeat many of its keys, so keep those at hand or take fewer batches.
            if isinstance(self._arrays, ByInteger) and rows[self._fold.keys[0]].dtype == pl.String:
                self._arrays = ByText(self._fold, self._memory, self._emit, self._context.memo)
            else:
                self._enough = self._memory
