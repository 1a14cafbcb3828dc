"""Bag expressions, built by hand and evaluated over a frame."""

import polars as pl
import pytest

from mrflow.runtime.core import counters
from mrflow.runtime.core.types import BOOLEAN, LONG, STRING, Bag, Tuple
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.aggregates.numbers import Max, Sum
from mrflow.runtime.expressions.bags import (
    BagConcat,
    BagDistinct,
    BagFilter,
    BagLimit,
    BagMap,
    BagSort,
    Reduce,
)
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import (
    Call,
    Case,
    Checked,
    Column,
    Function,
    GetField,
    Literal,
    MakeTuple,
    Try,
)

BAG, K, X, Y = Column("bag", Bag(LONG)), Column("k", LONG), Column("x", LONG), Column("y", LONG)
FRAME = pl.DataFrame({"bag": [[3, 1, None, 3], [], None, [0, 2]], "k": [2, 0, 0, 1]})
PAIR = Tuple.of([("n", LONG), ("s", STRING)])


def operator(kernel, *arguments, type=LONG, **traits):
    return Call(Function("f", kernel, **traits), arguments, type)


def divide(a, b, warning=False):
    def kernel(a, b):
        return Checked(a // b, b == 0, "division by zero", a, warning=warning)

    return operator(kernel, a, b, can_fail=not warning)


def greater(a, b):
    return operator(lambda a, b: a > b, a, b, type=BOOLEAN)


def values(expr, frame=FRAME):
    result = evaluate(frame, {"v": expr})
    assert result.failed is None
    assert result.frame["v"].dtype == expr.type.dtype
    return result.frame["v"].to_list()


def failures(expr):
    return [(r.row, r.cause, r.detail) for r in evaluate(FRAME, {"v": expr}).rejections]


CASES = [
    (BagMap(BAG, "x", operator(lambda a, b: a + b, X, K)), [[5, 3, None, 5], [], None, [1, 3]]),
    (BagMap(BAG, "x", K), [[2, 2, 2, 2], [], None, [1, 1]]),
    (BagMap(BAG, "x", Literal("a", STRING)), [["a"] * 4, [], None, ["a"] * 2]),
    (BagFilter(BAG, "x", greater(X, K)), [[3, 3], [], None, [2]]),
    (BagFilter(BAG, "x", Literal(None, BOOLEAN)), [[], [], None, []]),
    (BagSort(BAG, "x", (X,), (False,)), [[None, 1, 3, 3], [], None, [0, 2]]),
    (BagSort(BAG, "x", (X,), (True,)), [[3, 3, 1, None], [], None, [2, 0]]),
    (BagSort(BAG, "x", (K,), (True,)), [[3, 1, None, 3], [], None, [0, 2]]),
    (BagDistinct(BAG), [[3, 1, None], [], None, [0, 2]]),
    (BagLimit(BAG, K), [[3, 1], [], None, [0]]),
    (BagLimit(BAG, Literal(-1, LONG)), [[], [], None, []]),
    (BagLimit(BAG, Literal(2**62, LONG)), FRAME["bag"].to_list()),
    (BagLimit(Literal([7, 8], Bag(LONG)), K), [[7, 8], [], [], [7]]),
    (BagConcat(BagMap(BAG, "x", BagLimit(BAG, Literal(1, LONG)))), [[3] * 4, [], None, [0] * 2]),
    (BagConcat(Literal([[1], None, [], [2]], Bag(Bag(LONG)))), [[1, None, 2]] * 4),
    (Reduce(BAG, "x", Count(), Literal(1, LONG)), [4, 0, None, 2]),
    (Reduce(BAG, "x", Count(), X), [3, 0, None, 2]),
    (Reduce(BAG, "x", Sum(LONG), X), [7, None, None, 2]),
    (Reduce(Literal(None, Bag(LONG)), "x", Sum(LONG), X), [None] * 4),
    (
        BagMap(BAG, "x", Reduce(BagFilter(BAG, "y", greater(X, Y)), "y", Count(), Y)),
        [[1, 0, 0, 1], [], None, [0, 1]],
    ),
]


@pytest.mark.parametrize(("expr", "expected"), CASES, ids=[str(expr) for expr, _ in CASES])
def test_values(expr, expected):
    assert values(expr) == expected
    assert values(expr, FRAME.clear()) == []
    assert values(expr, pl.concat([FRAME[2:], FRAME[1:2]], rechunk=False)) == [
        expected[n] for n in (2, 3, 1)
    ]


def test_picking_fields():
    frame = pl.DataFrame({"b": [[{"n": 1, "s": "a"}, None], [], None]})
    bag, element = Column("b", Bag(PAIR)), Column("e", PAIR)
    assert values(BagMap(bag, "e", GetField(element, "s")), frame) == [["a", None], [], None]
    renamed = MakeTuple(("m",), (GetField(element, "n"),))
    assert values(BagMap(bag, "e", renamed), frame) == [[{"m": 1}, {"m": None}], [], None]


def test_an_element_fails_its_row():
    assert failures(BagMap(BAG, "x", divide(K, X))) == [(3, "division by zero", "1")]


def test_a_failure_crosses_two_levels():
    inner = Reduce(BAG, "y", Sum(LONG), divide(X, Y))
    assert failures(BagMap(BAG, "x", inner)) == [(3, "division by zero", "0")]


def test_a_branch_that_is_not_taken_does_not_fail():
    safe = Case((greater(X, Literal(0, LONG)),), (divide(K, X),), Literal(-1, LONG))
    assert values(BagMap(BAG, "x", safe)) == [[0, 2, -1, 0], [], None, [-1, 0]]
    outside = Case(
        (greater(K, Literal(1, LONG)),), (BagMap(BAG, "x", divide(K, X)),), Literal(None, BAG.type)
    )
    assert values(outside) == [[0, 2, None, 0], None, None, None]


def test_what_reads_only_the_outer_row_fails_only_where_an_element_reaches_it():
    assert values(BagMap(BAG, "x", divide(K, K))) == [[1] * 4, [], None, [1] * 2]
    by_zero = divide(K, Literal(0, LONG))
    large_only = Case((greater(X, Literal(2, LONG)),), (by_zero,), X)
    assert failures(BagMap(BAG, "x", large_only)) == [(0, "division by zero", "2")]
    assert values(BagMap(BAG, "x", Try(by_zero))) == [[None] * 4, [], None, [None] * 2]


def test_try_inside_nulls_the_element_and_outside_the_bag():
    assert values(BagMap(BAG, "x", Try(divide(K, X))))[3] == [None, 0]
    assert values(Try(BagMap(BAG, "x", divide(K, X)))) == [[0, 2, None, 0], [], None, None]


def test_warnings_count_elements():
    with counters.tallying(tally := counters.Tally()):
        values(BagMap(BAG, "x", divide(X, Literal(0, LONG), warning=True)))
    assert tally.warnings == {"division by zero": 6}


def test_an_eager_kernel_sees_only_the_elements_that_reach_it():
    seen = []

    def kernel(series):
        seen.extend(series)
        return series

    mapped = BagMap(BAG, "x", operator(kernel, X, eager=True, volatile=True))
    values(Case((greater(K, Literal(1, LONG)),), (BAG,), mapped))
    assert seen == [0, 2]


def test_an_aggregate_of_the_outer_bag_is_not_repeated_for_each_element():
    frame = pl.DataFrame({"bag": pl.int_range(300_000, eager=True).implode()})
    largest = Reduce(BAG, "y", Max(LONG), Y)
    (kept,) = values(BagFilter(BAG, "x", greater(largest, X)), frame)
    assert len(kept) == 299_999
