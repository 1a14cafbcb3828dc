"""Aggregates over ranges of one column in memory. Neither their starts nor their ends descend."""

from collections.abc import Iterator

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import counting
from mrflow.runtime.data.buffer import cut_by_weight
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.data.kernels import ranges
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.grouping import Pairs
from mrflow.runtime.data.keys import Ranks
from mrflow.runtime.expressions.aggregates.base import Aggregate, Count
from mrflow.runtime.expressions.aggregates.numbers import Max, Mean, Min, Sum, WideSum

State = list[pl.Series]

_SHORT = 4  # Frames that together hold each row up to this often are simply folded one by one.


def results(
    aggregate: Aggregate, values: pl.Series, starts: pl.Series, ends: pl.Series
) -> pl.Series:
    if _has_kernel(aggregate):
        return aggregate.finish(states(aggregate, values, starts, ends))
    new = starts.ne_missing(starts.shift()) | ends.ne_missing(ends.shift())
    starts, ends = starts.filter(new), ends.filter(new)
    found = [aggregate.finish(state) for state in _in_batches(aggregate, values, starts, ends)]
    return pl.concat(found)[new.cum_sum() - 1]


def states(aggregate: Aggregate, values: pl.Series, starts: pl.Series, ends: pl.Series) -> State:
    """For an aggregate that combines."""
    if not _has_kernel(aggregate):
        return _from_tree(aggregate, values, starts, ends)
    if isinstance(aggregate, Min | Max):
        ranks = Ranks(values).of(values, descending=isinstance(aggregate, Min))
        columns = map(Column, (ranks.set(values.is_null(), None), starts, ends))
        return [values[ranges.sliding_greatest(*columns)]]
    lifted = aggregate.lift(pl.col("value")) or ()
    parts = values.to_frame("value").select(part.alias(str(n)) for n, part in enumerate(lifted))
    counts = (
        _sums(values.is_not_null().cast(pl.Int64), starts, ends) if values.has_nulls() else None
    )
    empty = starts == ends if counts is None else counts == 0
    found = [_sums(part, starts, ends) for part in parts]
    if not isinstance(aggregate, Count) and empty.any():
        found[0] = found[0].set(empty, None)
    return found


def _has_kernel(aggregate: Aggregate) -> bool:
    extreme = isinstance(aggregate, Max) or (isinstance(aggregate, Min) and not aggregate.nan_wins)
    return extreme or isinstance(aggregate, Count | Sum | WideSum | Mean)


def _sums(values: pl.Series, starts: pl.Series, ends: pl.Series) -> pl.Series:
    numbers = values.to_physical().fill_null(0)
    if values.dtype.is_float():
        return ranges.sliding_sums(Column(numbers), Column(starts), Column(ends))
    # Integers may wrap around on the way, which the subtraction undoes.
    totals = pl.Series([0], dtype=numbers.dtype).append(numbers).cum_sum()
    sums = totals.gather(ends) - totals.gather(starts)
    return sums.reinterpret(dtype=values.dtype) if values.dtype.is_decimal() else sums


def _in_batches(
    aggregate: Aggregate, values: pl.Series, starts: pl.Series, ends: pl.Series
) -> Iterator[State]:
    sizes = ends - starts
    if aggregate.combines and sizes.sum() > _SHORT * len(values):
        yield _from_tree(aggregate, values, starts, ends)
        return
    frames = pl.DataFrame({"start": starts, "end": ends})
    for some in cut_by_weight(frames, sizes, thresholds.batch_cells):
        accumulator, pairs = aggregate.accumulator(), Pairs(some["start"], some["end"], False)
        accumulator.add(GroupIds(counting(0), some.height), values.clear())
        while taken := pairs.take(thresholds.batch_cells):
            accumulator.add(GroupIds(taken[0], some.height), values[taken[1]])
        yield accumulator.state()


def _from_tree(
    aggregate: Aggregate, values: pl.Series, starts: pl.Series, ends: pl.Series
) -> State:
    """Merges the states of a segment tree, level by level: two at most for a range at each."""
    rows, result, leaves = counting(len(starts)), aggregate.accumulator(), aggregate.accumulator()
    leaves.add(GroupIds(counting(len(values)), len(values)), values)
    level = leaves.state()
    while True:
        odd_start, odd_end = ((starts < ends) & (edge % 2 == 1) for edge in (starts, ends))
        for odd, nodes in ((odd_start, starts), (odd_end, ends - 1)):
            owners = GroupIds(rows.filter(odd), len(rows))
            result.merge(owners, [part[nodes.filter(odd)] for part in level])
        starts, ends = (starts + 1) // 2, ends // 2
        if not (starts < ends).any():
            return result.state()
        parents, width = aggregate.accumulator(), len(level[0])
        parents.merge(GroupIds(counting(width) // 2, (width + 1) // 2), level)
        level = parents.state()
