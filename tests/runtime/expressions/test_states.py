"""Every way to an aggregate's result gives the same one: whole, merged, lifted or streamed."""

import math
import random
import statistics
from collections import Counter
from decimal import Decimal as D

import polars as pl
import pytest

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import BIGINTEGER, BOOLEAN, DOUBLE, LONG, STRING, Bag, Decimal
from mrflow.runtime.expressions.aggregates.distinct import DistinctSample, DistinctValues
from mrflow.runtime.expressions.aggregates.fold import Fold, Measure
from mrflow.runtime.expressions.aggregates.frequent import Frequent
from mrflow.runtime.expressions.aggregates.numbers import Max, Mean, Min, Sum, Variance, WideSum
from mrflow.runtime.expressions.aggregates.quantiles import Points, Quantile, SketchedPoints
from mrflow.runtime.expressions.aggregates.ranking import FirstN

NAN, INF = math.nan, math.inf


def results(aggregate, values):
    """The result of each way, beside a key that has only a null."""
    rows = pl.DataFrame({"k": [0] * len(values) + [1], "v": values.extend_constant(None, 1)})
    fold = Fold(("k",), (Measure("r", aggregate, "v"),))
    ways = [fold.partial(rows)]
    if aggregate.combines:
        pieces = [fold.partial(piece) for piece in rows.iter_slices(max(2, len(values) // 5))]
        lifted = fold.lift(rows)
        ways += [fold.merge(pl.concat(pieces)), fold.merge(lifted)]
        ways.append(fold.merge(pl.concat([fold.merge(pl.concat(pieces[:1])), *pieces[1:]])))
        assert {tuple(state.dtypes) for state in (*ways, lifted)} == {tuple(lifted.dtypes)}
    found = [fold.finish(states).sort("k")["r"] for states in ways]
    if aggregate.streams:
        pieces = [f["v"].drop_nulls() for f in rows.iter_slices(max(2, len(values) // 5))]
        found.append(pl.concat([aggregate.stream(pieces), aggregate.stream([values.clear()])]))
    assert {result.dtype for result in found} == {aggregate.type.dtype}
    assert all(result.to_list()[1] in (None, []) for result in found)
    return [result.to_list()[0] for result in found]


def tuples(**fields):
    return pl.DataFrame(fields).to_struct()


def wide(*values):
    return pl.Series(values, dtype=pl.Int128)


BIG = 9 * 10**37
WEIGHTED = tuples(value=[5, 1, 9, 7], weight=[1, 2, 1, 4])


@pytest.mark.parametrize(
    ("aggregate", "values", "expected"),
    [
        (Sum(BIGINTEGER), [2**63 - 1, 2**63 - 1, None, 2], 2**64),
        (Sum(LONG), [2**63 - 1, 1], -(2**63)),
        (Sum(Decimal(38, 2)), pl.Series([D("9.99")] * 3, dtype=pl.Decimal(3, 2)), D("29.97")),
        (WideSum(), wide(BIG, BIG, -BIG, 1), BIG + 1),
        (WideSum(), wide(BIG, BIG, BIG, BIG), WideSum.OVERFLOW),
        (Mean(BIGINTEGER), [2**63 - 1] * 3, 2.0**63),
        (Mean(DOUBLE), [1.0, None, 2.0], 1.5),
        (Min(DOUBLE), [NAN, NAN, 2.0, None], 2.0),
        (Min(DOUBLE), [NAN, None], NAN),
        (Min(DOUBLE, nan_wins=True), [1.0, 2.0, NAN], NAN),
        (Max(DOUBLE), [INF, 2.0, NAN], NAN),
        (Max(STRING), ["b", None, "é", "a"], "é"),
        (Min(BOOLEAN), [True, None, False], False),
        (Variance(sample=True), [1e9 + 1, 1e9 + 2, None, 1e9 + 3, 1e9 + 4, 1e9 + 5], 2.5),
        (Variance(sample=True), [0.1] * 7, 0.0),
        (Variance(sample=True), [3.0], None),
        (Variance(sample=False), [3.0], 0.0),
        (Variance(sample=True), [1.0, 2.0, INF], NAN),
        (Quantile(DOUBLE, 0.5), [4.0, None, 1.0, 2.0, 3.0], 2.5),
        (Quantile(DOUBLE, 1.0), [4.0, 1.0, 2.0], 4.0),
        (Quantile(STRING, 0.5), ["d", "a", None, "c", "b"], "b"),
        (FirstN(Bag(LONG), 2, ()), tuples(e=[4, None, 6]), [4, None]),
        (FirstN(Bag(LONG), 0, (True,)), tuples(e=[1] * 200, a=range(200)), []),
        (FirstN(Bag(LONG), 2, (False,)), tuples(e=[1, 2, 3], a=[5, None, 4]), [2, 3]),
        (
            FirstN(Bag(LONG), 3, (True, False)),
            tuples(e=[1, 2, 3, 4], a=[None, 7, 7, 1], b=["a", "z", None, "a"]),
            [3, 2, 4],
        ),
        (DistinctValues(Bag(STRING), most=9), ["a", "b", None, "a"], ["a", "b"]),
        (DistinctValues(Bag(LONG), most=2), [1, 1, 2, 3, 4], [1, 2]),
        (
            DistinctSample(STRING, LONG, 1),
            tuples(draw=[1, 2, 3, 1], value=["a", "b", "c", "a"], weight=[1, 1, 1, 5]),
            [{"value": "a", "weight": 6}],
        ),
        (
            Frequent(STRING, LONG, 1),
            tuples(value=["b", "a", "c", "a"], weight=[2, 1, 1, 1], credit=[2, 1, 1, 1]),
            [{"value": "a", "weight": 2}],
        ),
        (Points(LONG, 3), WEIGHTED, [{"point": n, "value": v} for n, v in enumerate([1, 7, 9])]),
        (
            SketchedPoints(Points(LONG, 2)),
            WEIGHTED,
            [{"point": 0, "value": 1}, {"point": 1, "value": 9}],
        ),
    ],
    ids=lambda value: getattr(value, "name", "") or "",
)
def test_every_way_agrees(aggregate, values, expected):
    assert {repr(result) for result in results(aggregate, pl.Series(values))} == {repr(expected)}


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("pool", [[None, NAN, -INF, *map(float, range(300))], [None] * 900 + [1.0]])
def test_first_n_of_many_equals_a_sort(descending, pool):
    keys = random.Random(1).choices(pool, k=2000)

    def order(n):
        return (0, 0) if keys[n] is None else (2, 0) if math.isnan(keys[n]) else (1, keys[n])

    expected = sorted(range(len(keys)), key=order, reverse=descending)[:25]
    found = results(FirstN(Bag(LONG), 25, (descending,)), tuples(e=range(len(keys)), key=keys))
    assert found == [expected] * len(found)


def test_selection_with_few_pivots_and_many_ties(monkeypatch):
    monkeypatch.setattr(thresholds, "pivots", 16)
    rng = random.Random(2)
    values = [rng.choice([500, rng.randrange(1000)]) for _ in range(3000)]
    counts, ordered = Counter(values), sorted(values)
    expected = [
        {"point": i, "value": ordered[max(1, -(-i * len(values) // 6)) - 1]} for i in range(7)
    ]
    weighted = tuples(value=list(counts), weight=list(counts.values()))
    assert results(Points(LONG, 7), weighted) == [expected] * 2
    doubles = pl.Series([rng.random() for _ in range(1000)])
    assert (
        results(Quantile(DOUBLE, 0.5), doubles) == [pytest.approx(statistics.median(doubles))] * 2
    )
