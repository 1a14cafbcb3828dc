"""Keeps only the first rows of a sort in each mapper, so that few are shuffled."""

from __future__ import annotations

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.data.buffer import Buffer
from mrflow.runtime.data.keys import SortKey, encoded
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step


@frozen
class TopN(Step):
    """The first `count` rows by some keys, in any order, and perhaps more if they are many."""

    keys: tuple[SortKey, ...]
    count: int

    @property
    def regroups(self) -> bool:
        return True

    def open(self, context: Context, then: Operator) -> Operator:
        return _TopRows(self, context, then)

    def __str__(self) -> str:
        return f"TopN({self.count} by {', '.join(map(str, self.keys))})"


class _TopRows(Relay):
    def __init__(self, step: TopN, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._step = step
        self._limit = context.settings.operator_memory
        self._rows = Buffer()

    def push(self, batch: Batch) -> None:
        self._rows.add(batch.frame)
        if self._rows.bytes >= self._limit:
            self.then.push(Batch(self._best()))
        elif self._rows.bytes >= thresholds.batch_bytes and self._rows.rows >= 2 * self._step.count:
            self._rows.add(self._best())

    def finish(self) -> None:
        if self._rows.rows:
            self.then.push(Batch(self._best()))
        super().finish()

    def _best(self) -> pl.DataFrame:
        rows = self._rows.take()
        if rows.height <= self._step.count:
            return rows
        ranked = encoded(rows, self._step.keys).alias("key").to_frame().with_row_index("row")
        return rows[ranked.bottom_k(self._step.count, by="key")["row"]]
