"""Finds the values of given ranks among more values than memory holds, in three passes."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.keys import hashed

# Frames of `value` and `weight`, afresh on each call. A value of weight 3 takes three ranks.
Passes = Callable[[], Iterable[pl.DataFrame]]


def select(passes: Passes, ranks_among: Callable[[int], pl.Series]) -> pl.Series | None:
    """The values whose ranks, from 1, a function picks given their number. None if that is 0.

    A sample of pivots cuts the values into stretches. Their weights say which stretches hold the
    ranks, and only those are then loaded.
    """
    if (pivots := _pivots(passes)) is None:
        return None
    weights = pl.zeros(pivots.len() + 1, pl.Int64, eager=True)
    for rows in _in_stretches(passes, pivots):
        sums = rows.group_by("stretch").agg(pl.col("weight").sum())
        weights.scatter(sums["stretch"], weights.gather(sums["stretch"]) + sums["weight"])
    ends = weights.cum_sum()
    ranks = ranks_among(ends[-1])
    stretches = ends.search_sorted(ranks, "left")
    wanted = stretches.unique().sort()
    rows = pl.concat(
        _totals(rows.filter(rows["stretch"].is_in(wanted.implode())))
        for rows in _in_stretches(passes, pivots)
    ).sort("value")
    # Counted back from the end of its stretch, a rank is the same among the loaded values.
    loaded_ends = weights.gather(wanted).cum_sum().gather(wanted.search_sorted(stretches))
    return at_ranks(rows, loaded_ends - (ends.gather(stretches) - ranks))


def at_ranks(rows: pl.DataFrame, ranks: pl.Series) -> pl.Series:
    """The values of these ranks, from 1, in rows that are in order."""
    return rows["value"].gather(rows["weight"].cum_sum().search_sorted(ranks, "left"))


def _pivots(passes: Passes) -> pl.Series | None:
    """An even sample of the distinct values, in order."""
    sample: pl.Series | None = None
    for rows in passes():
        sample = (rows["value"] if sample is None else pl.concat([sample, rows["value"]])).unique()
        if sample.len() > thresholds.pivots:
            draws = hashed([sample])
            sample = sample.filter(draws <= draws.bottom_k(thresholds.pivots).sort()[-1:])
    return None if sample is None or sample.is_empty() else sample.sort()


def _in_stretches(passes: Passes, pivots: pl.Series) -> Iterator[pl.DataFrame]:
    for rows in passes():
        yield rows.hstack([pivots.search_sorted(rows["value"], "left").alias("stretch")])


def _totals(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("value").agg(pl.col("weight").sum())
