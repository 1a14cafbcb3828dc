"""Runs a window: in the reducers of its partitions, or in tasks that share one sorted partition."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import Batch, counting, shown, take
from mrflow.runtime.data.groups import GroupIds, ids_of
from mrflow.runtime.data.keys import SortKey, keyed, order_of
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.aggregates.fold import Fold, Measure
from mrflow.runtime.operators.aggregate.reducer import GroupReducer
from mrflow.runtime.operators.hot_keys import note_hot_keys
from mrflow.runtime.operators.reducer import HOT_KEYS, Reducer, commonest_key, split_apart
from mrflow.runtime.operators.scan.exchanges import count_read, task_bytes
from mrflow.runtime.operators.sort.reducer import in_order
from mrflow.runtime.operators.window.calls import Frame, WindowCall
from mrflow.runtime.operators.window.evaluation import evaluate
from mrflow.runtime.operators.window.partitions import Partitions
from mrflow.runtime.shuffle.context import Context, Settings
from mrflow.runtime.shuffle.files import Summary
from mrflow.runtime.shuffle.job import Source, TaskSplit
from mrflow.runtime.shuffle.rows import Rows, Spool, blocks_in


@frozen
class WindowReducer(Reducer):
    rows: Schema
    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    calls: tuple[WindowCall, ...]
    limit: int | None = None  # The later rows of a partition are not needed, even by the calls.

    def reduce(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        for frame in self._reduce(sides[0], context, depth=0):
            yield keyed(frame, self.keys)

    def _reduce(self, rows: Rows, context: Context, depth: int) -> Iterator[pl.DataFrame]:
        if rows.fits:
            yield from self._in_memory(rows, context) if rows.count else ()
            return
        hot, count = commonest_key(rows, self.keys), 1 + rows.parts_to_fit()
        with split_apart(rows, self.keys, hot, count, depth, context) as (one, *others):
            note_hot_keys(context, [(*hot.row(0), one.count)], one.bytes / one.count)
            ordered = in_order(one, self.order, context) if self.order else one.batches()
            partition = Spool(context, _first(ordered, self.limit or one.count)).close()
            yield from self.of_sorted(partition, 0, 1, {}, context)
            for part in others:
                yield from self._reduce(part, context, depth + 1)

    def _in_memory(self, rows: Rows, context: Context) -> Iterator[pl.DataFrame]:
        frame = rows.load()
        groups = ids_of([frame[key] for key in self.keys])
        order, edges = groups.arranged()
        if self.order:
            columns = [groups.ids, *(frame[key.name] for key in self.order)]
            order = order_of(columns, [False, *(key.descending for key in self.order)])
        sizes = edges.diff()[1:]
        for group in sizes.arg_sort(descending=True)[:HOT_KEYS] if _is_hot(sizes, context) else ():
            key = [frame[name][order[edges[group]]] for name in self.keys]
            note_hot_keys(context, [(*key, sizes[group])], rows.bytes / rows.count)
        if self.limit is not None:
            order = order.filter(
                flat.places_within(groups.ids[order]) < min(self.limit, rows.count)
            )
        chunk = Rows(context, frames=[take(frame, order)])
        partitions = Partitions([chunk], self.order, GroupIds(groups.ids[order], groups.groups))
        found = (evaluate(call, partitions, 0).alias(call.name) for call in self.calls)
        yield partitions.frame(0).hstack(list(found))

    def of_sorted(
        self, rows: Rows, share: int, shares: int, memo: dict[object, object], context: Context
    ) -> Iterator[pl.DataFrame]:
        """A share of the rows of one partition, which may be of any size."""
        partition = Partitions(rows.chunks(), self.order, summaries=memo)

        def of_all(call: WindowCall, aggregate: Aggregate) -> pl.Series:
            group = GroupReducer(Fold((), (Measure(call.name, aggregate, call.column),)), self.rows)
            return next(group.reduce([rows], context)).frame.to_series()

        def values(call: WindowCall, chunk: int) -> pl.Series:
            if call.frame != Frame() or not isinstance(call.function, Aggregate):
                return evaluate(call, partition, chunk).alias(call.name)
            result = partition.summary(call.name, partial(of_all, call, call.function))
            return result[counting(partition.frame(chunk).height) * 0]

        for chunk in range(
            len(partition) * share // shares, len(partition) * (share + 1) // shares
        ):
            yield partition.frame(chunk).hstack([values(call, chunk) for call in self.calls])

    def __str__(self) -> str:
        parts = (
            ", ".join(map(shown, self.keys)) or "ALL",
            f" in order of {', '.join(map(str, self.order))}" if self.order else "",
            f", first {self.limit}" if self.limit is not None else "",
        )
        return f"Window({''.join(parts)}: {', '.join(str(call.function) for call in self.calls)})"


def _is_hot(sizes: pl.Series, context: Context) -> bool:
    known = context.measurements.hot_keys
    return len(known) < HOT_KEYS or (sizes > known[-1][1]).any()


def _first(frames: Iterable[pl.DataFrame], count: int) -> Iterator[pl.DataFrame]:
    for frame in frames:
        if count > 0:
            yield frame.head(min(count, frame.height))
        count -= frame.height


@frozen
class OnePartition(Source):
    """A window without keys. Each task gives a stretch of the rows, and reads others as needed."""

    exchanges: tuple[str, ...]  # They hold the rows in the window's order.
    window: WindowReducer

    @property
    def reads(self) -> tuple[str, ...]:
        return self.exchanges

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        total = sum(exchanges[name].bytes for name in self.exchanges)
        shares = max(1, -(-total // task_bytes(total, settings)))
        return [(share, shares) for share in range(shares)]

    def batches(self, piece: tuple[int, int], context: Context) -> Iterator[Batch]:
        blocks = list(blocks_in(context, self.exchanges))
        count_read(blocks[piece[0] :: piece[1]], context)
        memo = context.memo.setdefault(self, {})
        return map(Batch, self.window.of_sorted(Rows(context, blocks), *piece, memo, context))

    def __str__(self) -> str:
        return f"Read({', '.join(self.exchanges)}) -> {self.window}"
