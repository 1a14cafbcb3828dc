"""The step that ends a map: it writes rows to an exchange, each to its partition."""

from __future__ import annotations

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import shown
from mrflow.runtime.data.keys import SortKey, encoded, partition_of, prefixes, sort
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.work_folder import shuffle_folder
from mrflow.runtime.operators.wiring import Sink
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step
from mrflow.runtime.shuffle.partitioned import Choose, PartitionedWriter
from mrflow.runtime.shuffle.record_sizes import RecordSizeMeter
from mrflow.runtime.shuffle.rows import Rows, blocks_in


@frozen
class Write(Step):
    """One partition, in order. Subclasses spread the rows."""

    exchange: str

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.exchange,)

    def partitioning(self, context: Context) -> tuple[int, Choose | None]:
        return 1, None

    def open(self, context: Context, then: Operator) -> Operator:
        path = storage.join(shuffle_folder(context.settings.work), context.file_name())
        writer = PartitionedWriter(context, path, *self.partitioning(context))

        def close() -> None:
            # A source may have handed on whole files in place of rows.
            context.written.setdefault(self.exchange, writer.close())

        return Sink(
            RecordSizeMeter(context.measurements.largest, self.exchange).before(writer.write), close
        )

    def __str__(self) -> str:
        return f"Write({self.exchange})"


@frozen
class WriteByHash(Write):
    keys: tuple[str, ...]
    partitions: int | None = None

    def partitioning(self, context: Context) -> tuple[int, Choose | None]:
        count = self.partitions or context.settings.partitions
        return count, lambda frame: partition_of(frame, self.keys, count)

    def __str__(self) -> str:
        return f"Shuffle({self.exchange} by {', '.join(map(shown, self.keys))})"


@frozen
class WriteByChoice(Write):
    """By a column of longs that the script computed. Null chooses the first partition."""

    column: str
    partitions: int | None = None

    def partitioning(self, context: Context) -> tuple[int, Choose | None]:
        count = self.partitions or context.settings.partitions
        return count, lambda frame: (frame[self.column] % count).fill_null(0)

    def __str__(self) -> str:
        return f"Shuffle({self.exchange} by choice)"


@frozen
class WriteByRange(Write):
    """By ranges of keys, which every task cuts alike from one sample."""

    keys: tuple[SortKey, ...]
    samples: tuple[str, ...]
    partitions: int | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        return self.samples

    def partitioning(self, context: Context) -> tuple[int, Choose | None]:
        count = self.partitions or context.settings.partitions
        sample = Rows(context, list(blocks_in(context, self.samples)))
        if not sample.count or count == 1:
            return count, None
        rows = sort(sample.load(), self.keys)
        rows = rows[[n * rows.height // count for n in range(1, count)]]
        bounds, (leading, *_) = encoded(rows, self.keys), self.keys
        has_hot_key = bounds.n_unique() < bounds.len()

        def numbers(frame: pl.DataFrame) -> pl.Series:
            return prefixes(frame[leading.name], leading.descending)

        if (starts := numbers(rows)).n_unique() == bounds.len():  # Integers compare faster.
            return count, lambda frame: starts.search_sorted(numbers(frame), "left")

        def choose(frame: pl.DataFrame) -> pl.Series:
            values = encoded(frame, self.keys)
            first = bounds.search_sorted(values, "left")
            if not has_hot_key:
                return first
            # A key that is several bounds may go to any partition between them.
            choices = bounds.search_sorted(values, "right") - first + 1
            return first + pl.int_range(frame.height, dtype=pl.UInt32, eager=True) % choices

        return count, choose

    def __str__(self) -> str:
        return f"Shuffle({self.exchange} by range of {', '.join(map(str, self.keys))})"
