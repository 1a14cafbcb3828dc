"""Reduces the rows or the combined states of each key to one row of results."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import Batch, pick, shown
from mrflow.runtime.data.buffer import Buffer, concat, size_of, sliced
from mrflow.runtime.data.keys import SortKey, key_text, keyed, sort
from mrflow.runtime.expressions.aggregates.accumulators import Counter
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.aggregates.fold import Fold, GroupTable, Measure
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import MakeTuple
from mrflow.runtime.operators.hot_keys import note_hot_keys
from mrflow.runtime.operators.reducer import (
    HOT_KEYS,
    RECORDS,
    Reducer,
    commonest_key,
    hottest,
    split_apart,
)
from mrflow.runtime.operators.sort.reducer import in_order
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.rows import Rows

Frames = Callable[[], Iterator[pl.DataFrame]]  # Each call is another pass over the same rows.

_ALWAYS_FITS = 16 << 20  # No budget is too small for a key of this size.


@frozen
class GroupReducer(Reducer):
    fold: Fold
    rows: Schema  # Of the input before any combiner.
    combined: bool = False  # It is given states.
    order: tuple[SortKey, ...] = ()
    always_a_row: bool = False
    # Arguments that are tuples of the input's columns, which are cheaper to shuffle and sort apart.
    tuples: tuple[tuple[str, MakeTuple], ...] = ()

    def reduce(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        if sides[0].count:
            for results in self._reduce(sides[0], context, depth=0):
                for frame in sliced(results):
                    yield keyed(frame, self.fold.keys)
        elif self.always_a_row:
            yield Batch(self.fold.finish(self.fold.of_nothing(self._packed(self.rows.empty()))))

    def _reduce(self, rows: Rows, context: Context, depth: int) -> Iterator[pl.DataFrame]:
        keys = self.fold.keys
        if rows.fits:
            yield from self._in_memory(rows, context)
        elif not keys:
            yield from self._one_key(rows, pl.DataFrame(height=1), context)
        else:
            hot, count = commonest_key(rows, keys), 1 + rows.parts_to_fit()
            with split_apart(rows, keys, hot, count, depth, context) as parts:
                yield from self._one_key(parts[0], hot, context)
                for part in parts[1:]:
                    if part.count:
                        yield from self._reduce(part, context, depth + 1)

    def _in_memory(self, rows: Rows, context: Context) -> Iterator[pl.DataFrame]:
        table, records = GroupTable(self.fold), Counter()
        for frame in [sort(rows.load(), self.order)] if self.order else rows.batches():
            groups = table.merge(frame) if self.combined else table.add(self._packed(frame))
            records.add(groups, None)
        states, (counts,), known = table.states(), records.state(), context.measurements.hot_keys
        if len(known) < HOT_KEYS or (counts > known[-1][1]).any():
            hot = hottest(pick(states, self.fold.keys).hstack([counts.alias(RECORDS)]))
            note_hot_keys(context, hot.iter_rows(), rows.bytes / rows.count)
        breadth = max((measure.aggregate.breadth for measure in self.fold.measures), default=1)
        for some in states.iter_slices(max(1, thresholds.result_elements // breadth)):
            yield self.fold.finish(some)

    def _packed(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.hstack(evaluate(frame, dict(self.tuples)).frame) if self.tuples else frame

    def _one_key(self, rows: Rows, key: pl.DataFrame, context: Context) -> Iterator[pl.DataFrame]:
        """Takes each measure in the way that needs the least memory, a pass for each."""
        if rows.fits:
            yield from self._in_memory(rows, context)
            return
        values = key.row(0) if key.width else ()
        note_hot_keys(context, [(*values, rows.count)], rows.bytes / rows.count)
        limit = _Limit(key_text(values) if values else "all", context)
        if self.combined:
            yield self.fold.finish(_merged(self.fold, rows.batches(), limit))
            return

        def frames(ordered: bool) -> Iterator[pl.DataFrame]:
            sorts = ordered and self.order
            return map(
                self._packed, in_order(rows, self.order, context) if sorts else rows.batches()
            )

        names = [*self.fold.keys, *(measure.name for measure in self.fold.measures)]
        sliceable = [m for m in self.fold.measures if _is_sliced(m)]
        for measure in self.fold.measures:
            if measure not in sliceable:
                key = key.hstack(
                    [_result(measure, partial(frames, measure.aggregate.ordered), limit)]
                )
        if not sliceable:
            yield key
            return
        bags = Fold((), tuple(sliceable))
        for frame in frames(ordered=True):
            yield pick(key.hstack(bags.finish(bags.partial(frame))), names)

    def __str__(self) -> str:
        measures = ", ".join(str(measure.aggregate) for measure in self.fold.measures)
        keys = ", ".join(map(shown, self.fold.keys)) or "ALL"
        order = f" in order of {', '.join(map(str, self.order))}" if self.order else ""
        return f"Group({keys}: {measures}{order})" if measures else f"Distinct({keys})"


@frozen
class _Limit:
    """On what one key may hold in memory."""

    key: str
    context: Context

    def check(self, size: int, what: str) -> None:
        settings = self.context.settings
        if size > max(_ALWAYS_FITS, (settings.memory + settings.reserve) // 3):
            raise RunError(
                f"the {what} of key {self.key} does not fit in memory",
                "raise --memory, or use an aggregate, FLATTEN, ORDER with LIMIT, or a Python"
                " function that takes an Iterator: those stream a key of any size",
            )


@frozen
class _Values:
    frames: Frames
    column: str

    def __iter__(self) -> Iterator[pl.Series]:
        return (frame[self.column].drop_nulls() for frame in self.frames())


def _is_sliced(measure: Measure) -> bool:
    return isinstance(measure.aggregate, Collect) and measure.aggregate.sliced


def _result(measure: Measure, frames: Frames, limit: _Limit) -> pl.Series:
    aggregate, fold = measure.aggregate, Fold((), (measure,))
    if aggregate.combines:
        states = _merged(fold, map(fold.partial, frames()), limit)
        return fold.finish(states).to_series()
    assert measure.column is not None
    columns = _Values(frames, measure.column)
    if aggregate.streams:
        return aggregate.stream(columns).alias(measure.name)
    held = Buffer()
    for column in columns:
        held.add(column.to_frame())
        limit.check(held.bytes, "bag" if isinstance(aggregate, Collect) else f"{aggregate} input")
    frame = held.take() if held.rows else pick(next(frames()), [measure.column])
    return fold.finish(fold.partial(frame)).to_series()


def _merged(fold: Fold, states: Iterator[pl.DataFrame], limit: _Limit) -> pl.DataFrame:
    """One state of many. Merging waits until the new ones outweigh the old, to stay linear."""
    held: list[pl.DataFrame] = []
    merged = waiting = 0
    for state in states:
        held.append(state)
        waiting += size_of(state)
        if waiting > merged:
            held = [fold.merge(concat(held))]
            merged, waiting = size_of(held[0]), 0
            limit.check(merged, "aggregate")
    return fold.merge(concat(held))
