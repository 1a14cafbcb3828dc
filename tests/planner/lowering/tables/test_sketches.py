"""Each sketch's measured error against the bound in docs/tables.md, and the random tables.

The limits on random results are six or more standard errors wide.
"""

import math
import statistics
from collections import Counter

import polars as pl
import pytest

from mrflow.runtime.core.types import LONG
from mrflow.runtime.expressions.aggregates.fold import Fold, Measure
from mrflow.runtime.expressions.aggregates.quantiles import Points, SketchedPoints
from tests.support.scripts import rows, run


def numbers(count):
    return pl.int_range(count, eager=True).alias("v").to_frame()


def table(kind, emit, frame, **options):
    script = f"TABLE t: {kind}; FOREACH r {{ {emit}; }}"
    return rows(script, inputs={"r": frame}, **options)


@pytest.mark.parametrize("size", [1_000, 30_000])
@pytest.mark.parametrize("value", ["v", "(string) v"])
def test_approx_unique(size, value):
    found = table("APPROX unique[k]", f"EMIT t[v DIV {size}] <- {value}", numbers(25 * size))
    errors = [estimate / size - 1 for _, estimate in found]
    assert len(errors) == 25
    assert math.sqrt(statistics.fmean(e * e for e in errors)) < 0.0082 * 1.25
    assert max(map(abs, errors)) < 0.0082 * 4


def test_approx_unique_is_small_and_does_not_depend_on_splits():
    script = "TABLE t: APPROX unique; FOREACH r { EMIT t <- v; EMIT t <- v DIV 2; }"
    whole = run(script, inputs={"r": numbers(1_000_000)}, outputs=["t"])
    assert whole["t"].rows() == [(pytest.approx(1_000_000, rel=0.0082 * 3),)]
    assert whole.stats["jobs"][0]["shuffle_bytes"] < 500_000
    assert rows(script, inputs={"r": numbers(1_000_000)}, split_size="1MB") == whole["t"].rows()


def test_approx_top():
    """The values 0 to 19 are frequent, and come among 300,000 that are seen once."""
    v = pl.col("v")
    frame = numbers(400_000).select(
        v=pl.when(v % 4 == 0).then((v // 4 % 400).sqrt().floor().cast(int)).otherwise(v + 20)
    )
    counts = dict(frame["v"].value_counts().rows())
    found = table("APPROX top(10)", "EMIT t <- v", frame, split_size="300KB")
    assert [value for value, _ in found] == list(range(19, 9, -1))
    assert all(0 <= counts[value] - weight <= 400_000 / 10_000 for value, weight in found)


def test_approx_top_finds_a_value_that_every_split_forgets_at_first():
    frame = numbers(120_000).select(v=pl.when(pl.col("v") % 2000 == 1999).then(-1).otherwise("v"))
    ((value, weight),) = table("APPROX top(1)", "EMIT t <- v", frame, split_size="100KB")
    assert value == -1
    assert 60 - 120_000 / 10_000 <= weight <= 60


def rank_error(points, count):
    """The values are 0 to count - 1, so each is its rank less one."""
    steps = len(points) - 1
    assert (points[0][1], points[-1][1]) == (0, count - 1)
    return max(abs(value + 1 - max(1, math.ceil(i * count / steps))) for i, value in points) / count


@pytest.mark.parametrize("shuffled", [False, True])
def test_approx_quantile(shuffled):
    count = 500_000
    frame = numbers(count).sample(fraction=1, shuffle=shuffled, seed=1)
    points = table("APPROX quantile(101)", "EMIT t <- v", frame, split_size="500KB")
    assert 0 < rank_error(points, count) <= (math.log2(count / 4096) + 1) / 4096


def test_the_quantile_sketch_stays_small_and_close_through_many_merges():
    count, fold = 300_000, Fold((), (Measure("q", SketchedPoints(Points(LONG, 21)), "v"),))
    frame = numbers(count).select(v=pl.struct(value=pl.col("v").shuffle(2), weight=pl.lit(1, int)))
    state = fold.of_nothing(frame)
    for piece in frame.iter_slices(5000):
        state = fold.merge(pl.concat([state, fold.partial(piece)]))
    levels = math.log2(count / 4096) + 1
    assert state.to_series().list.len().item() <= 4097 * (levels + 1)
    points = [tuple(point.values()) for point in fold.finish(state).item()]
    assert rank_error(points, count) <= levels / 4096


def test_sample_is_even_and_without_replacement():
    found = table("sample(2)[k]", "EMIT t[v DIV 4] <- v % 4", numbers(16_000), split_size="30KB")
    assert len(set(found)) == 8000
    assert Counter(value for _, value in found) == pytest.approx(dict.fromkeys(range(4), 2000), 0.1)


def test_weighted_sample_follows_the_weights():
    found = table("weightedsample(1)[k]", "EMIT t[v DIV 4] <- v % 4 WEIGHT v % 4", numbers(48_000))
    wins = Counter(value for _, value in found)
    assert wins == pytest.approx({1: 2000, 2: 4000, 3: 6000}, abs=350)


def test_distinct_sample_ignores_frequency_and_has_exact_totals():
    emit = "EMIT t[v DIV 10] <- LEAST(v % 10, 3) WEIGHT 2"
    found = table("distinctsample(1)[k]", emit, numbers(40_000).reverse(), split_size="50KB")
    assert sorted(found) == sorted(table("distinctsample(1)[k]", emit, numbers(40_000)))
    expected = {(0, 2): 1000, (1, 2): 1000, (2, 2): 1000, (3, 14): 1000}
    assert Counter(row[1:] for row in found) == pytest.approx(expected, abs=170)


def test_inverse_histogram_estimates_the_shares():
    emit = "EMIT t <- v; IF (v % 4 == 0) { EMIT t <- v; } n = 0"
    found = table("inversehistogram(2000)", emit, numbers(20_000), split_size="50KB")
    assert dict(found) == pytest.approx({1: 0.75, 2: 0.25}, abs=0.06)


@pytest.mark.parametrize("size", [300, 1500])
def test_bootstrap_totals_have_the_mean_and_spread_of_a_resample(size):
    emit = "EMIT t <- (1, v, v * 0.5)"
    found = table("bootstrapsum(1000)", emit, numbers(size), split_size="9KB")
    assert [replicate for replicate, _ in found] == list(range(1000))
    counts, totals, halves = zip(*(value.values() for _, value in found), strict=True)
    assert {type(count) for count in counts} == {int}
    assert list(halves) == [total / 2 for total in totals]
    spread = math.sqrt(sum(v * v for v in range(size)))
    assert statistics.fmean(totals) == pytest.approx(sum(range(size)), abs=0.2 * spread)
    assert statistics.stdev(totals) == pytest.approx(spread, rel=0.15)
