"""Finds the values of given ranks among more values than memory holds, in three passes."""

from collections.abc import Callable, Iterable

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.kernels import sorting
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.totals import Counts
from mrflow.runtime.data.keys import has_whole_prefixes, hashed, prefixes

# Frames of `value` and `weight`, afresh on each call. A value of weight 3 takes three ranks.
Passes = Callable[[], Iterable[pl.DataFrame]]


def select(passes: Passes, ranks_among: Callable[[int], pl.Series]) -> pl.Series | None:
    """The values whose ranks, from 1, a function picks given their number. None if that is 0.

    A sample of pivots cuts the values into stretches. Their weights say which stretches hold the
    ranks, and only those are then loaded.
    """
    if (pivots := _pivots(passes)) is None:
        return None
    counts = Counts()
    for rows in passes():
        own = Column(_stretches(rows["value"], pivots))
        counts.merge(own, len(pivots) + 1, Column(rows["weight"].cast(pl.Int64)))
    weights = counts.result()
    ends = weights.cum_sum()
    ranks = ranks_among(ends[-1])
    stretches = ends.search_sorted(ranks, "left")
    wanted = stretches.unique().sort()
    rows = pl.concat(_totals(_within(rows, pivots, wanted)) for rows in passes()).sort("value")
    # Counted back from the end of its stretch, a rank is the same among the loaded values.
    loaded_ends = weights.gather(wanted).cum_sum().gather(wanted.search_sorted(stretches))
    return at_ranks(rows, loaded_ends - (ends.gather(stretches) - ranks))


def at_ranks(rows: pl.DataFrame, ranks: pl.Series) -> pl.Series:
    """The values of these ranks, from 1, in rows that are in order."""
    return rows["value"].gather(rows["weight"].cum_sum().search_sorted(ranks, "left"))


def _pivots(passes: Passes) -> pl.Series | None:
    """An even sample of the distinct values, in order."""
    sample: pl.Series | None = None
    bar: pl.Series | None = None  # A value whose hash is greater is not in the sample.
    for rows in passes():
        values = (
            rows["value"] if bar is None else rows["value"].filter(hashed([rows["value"]]) <= bar)
        )
        sample = (values if sample is None else pl.concat([sample, values])).unique()
        if sample.len() > thresholds.pivots:
            draws = hashed([sample])
            bar = draws.bottom_k(thresholds.pivots // 2).sort()[-1:]
            sample = sample.filter(draws <= bar)
    return None if sample is None or sample.is_empty() else sample.sort()


def _stretches(values: pl.Series, pivots: pl.Series) -> pl.Series:
    if not has_whole_prefixes(values.dtype):
        return pivots.search_sorted(values, "left")
    return sorting.stretches(*(Column(prefixes(each, False)) for each in (pivots, values)))


def _within(rows: pl.DataFrame, pivots: pl.Series, wanted: pl.Series) -> pl.DataFrame:
    """The rows in some stretches, whose numbers ascend. Most lie outside them all."""
    numbers, edges = prefixes(rows["value"], False), prefixes(pivots, False)
    low = edges[wanted[0] - 1] if wanted[0] else 0
    high = edges[wanted[-1]] if wanted[-1] < len(pivots) else 2**64 - 1
    rows = rows.filter((numbers >= low) & (numbers <= high))
    return rows.filter(_stretches(rows["value"], pivots).is_in(wanted.implode()))


def _totals(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("value").agg(pl.col("weight").sum())
