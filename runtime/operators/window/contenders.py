"""Drops, before a shuffle, the rows that cannot be among the first few of their partition."""

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Batch, shown
from mrflow.runtime.data.groups import Groups
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.totals import Bars
from mrflow.runtime.data.keys import SortKey, prefixes
from mrflow.runtime.operators.wiring import Each
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step

MOST_CONTENDERS = 32  # Each takes eight bytes of every key.
_USELESS = 0.9  # With this share of rows kept, the step stands aside.


@frozen
class Contenders(Step):
    """Holds no rows: only the best values of the first sort key that each key has had so far."""

    keys: tuple[str, ...]
    first: SortKey | None
    count: int

    def open(self, context: Context, then: Operator) -> Operator:
        groups, bars = Groups(), Bars(self.count)
        seen = kept = 0

        def thin(batch: Batch) -> list[pl.DataFrame]:
            nonlocal groups, bars, seen, kept
            frame = batch.frame
            if seen > thresholds.combiner_trial_rows and kept > _USELESS * seen:
                return [frame]
            if groups.bytes + bars.bytes > context.settings.table_memory:
                groups, bars = Groups(), Bars(self.count)
            ids = groups.add([frame[key] for key in self.keys])
            if self.first is None:
                ranks = pl.int_range(seen, seen + frame.height, dtype=pl.UInt64, eager=True)
            else:
                ranks = prefixes(frame[self.first.name], self.first.descending)
            bars.add(ids.column, ids.groups, Column(ranks))
            left = frame.filter(bars.contenders(ids.column, Column(ranks)))
            seen, kept = seen + frame.height, kept + left.height
            return [left]

        return Each(thin, then)

    def __str__(self) -> str:
        return f"Contenders(first {self.count} of {', '.join(map(shown, self.keys))})"
