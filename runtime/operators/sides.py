"""Side inputs: rows that a step fetches for itself, such as a broadcast relation or a scalar."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, shown
from mrflow.runtime.operators.reducer import Reducer
from mrflow.runtime.operators.wiring import Each, run_steps
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step
from mrflow.runtime.shuffle.rows import Rows, blocks_in


class Side(ABC):
    """Rows that a step fetches, beside those that are pushed to it."""

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def rows(self, context: Context) -> Rows: ...


@frozen
class BroadcastInput(Side):
    """All the rows of some exchanges, in every task."""

    exchanges: tuple[str, ...]

    @property
    def reads(self) -> tuple[str, ...]:
        return self.exchanges

    def rows(self, context: Context) -> Rows:
        blocks = list(blocks_in(context, self.exchanges))
        for block in blocks:  # Every task reads them, so as records they would count many times.
            context.measurements.read_bytes[block.exchange] += block.size
        return Rows(context, blocks)

    def __str__(self) -> str:
        return f"all of {', '.join(self.exchanges)}"


@frozen
class FinalAggregateInput(BroadcastInput):
    """A grand total, which each task finishes for itself from the mappers' states."""

    reducer: Reducer
    steps: tuple[Step, ...]

    def rows(self, context: Context) -> Rows:
        hot_keys = context.measurements.hot_keys
        total = list(self.reducer.reduce([super().rows(context)], context))
        context.measurements.hot_keys = hot_keys
        if context.attempt.task:  # What fails here is reported by the first task alone.
            context = replace(context, bad=BadRecords.ignored())
        return run_steps(self.steps, total, context)

    def __str__(self) -> str:
        return f"{self.reducer} of {', '.join(self.exchanges)}"


@frozen
class AppendScalar(Step):
    """Appends the only row of a side to every row."""

    side: Side
    schema: Schema
    alias: str | None

    @property
    def reads(self) -> tuple[str, ...]:
        return self.side.reads

    def open(self, context: Context, then: Operator) -> Operator:
        rows = self.side.rows(context)
        row = rows.load() if rows.count == 1 else self.schema.empty().clear(1)
        # Rows share a value of bytes. They each get a copy of a bag, or may make one of a text.
        copied = sum(int(c.estimated_size()) for c in row if c.dtype != pl.Binary)
        most = max(1, 4 * thresholds.batch_bytes // max(1, copied))

        def append(batch: Batch) -> Iterator[pl.DataFrame]:
            if rows.count > 1:
                raise RunError(
                    f"{self.site}: Scalar has more than one row in the output:"
                    f" `{self.alias or 'the relation'}` has {rows.count}",
                    "`a.x` reads the only row of `a`; after a JOIN, the field is `a::x`",
                )
            for part in batch.frame.iter_slices(most):
                yield part.hstack([c.new_from_index(0, part.height) for c in row])

        return Each(append, then)

    def __str__(self) -> str:
        return f"Scalar({', '.join(map(shown, self.schema.names))} from {self.side})"
