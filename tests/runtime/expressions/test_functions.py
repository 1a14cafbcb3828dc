"""The edges of the aggregates and bag functions, through scripts."""

from decimal import Decimal

import polars as pl
import pytest

import mrflow
from tests.support.scripts import rejection, rows, write

BAGS = pl.DataFrame({"a": [[1, 2, 2, None], [], None, [5]], "b": [[2, 3], [1], [1], None]})
LARGEST = 2**63 - 1


def column(expression, frame=BAGS, **options):
    script = f"r = FOREACH t GENERATE {expression};"
    return [row[0] for row in rows(script, inputs={"t": frame}, **options)]


def tuples(bags):
    return [bag and [tuple(row.values()) for row in bag] for bag in bags]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("COUNT(a)", [4, 0, None, 1]),
        ("COUNT(a.$0)", [3, 0, None, 1]),
        ("COUNT_DISTINCT(a)", [2, 0, None, 1]),
        ("APPROX_COUNT_DISTINCT(a)", [2, 0, None, 1]),
        ("SUM(a)", [5, None, None, 5]),
        ("MEDIAN(a)", [2.0, None, None, 5.0]),
        ("SUM(null)", [None] * 4),
        ("SUM({})", [None] * 4),
        ("IsEmpty(a)", [False, True, None, False]),
        ("IsEmpty(['k'#1])", [False] * 4),
        ("DIFF(a, b)", [[1, None, 3], [1], None, None]),
        ("SUBTRACT(a, b)", [[1, None], [], [], [5]]),
        ("SUBTRACT(b, null)", [[2, 3], [1], [1], []]),
        ("TOP(2, 0, a)", [[2, 2], [], None, [5]]),
        ("BagToString(a, '+')", ["1+2+2+null", "", None, "5"]),
        ("BagToString({('', ''), ('x', '')})", ["x_"] * 4),
        ("BagToTuple(a)", [[1, 2, 2, None], [], None, [5]]),
        ("RANGE(SIZE(a))", [[0, 1, 2, 3], [], None, [0]]),
        ("RANGE(3, SIZE(a), -2)", [[], [3, 1], None, [3]]),
        ("TRY(RANGE(0, 2, SIZE(a)))", [[0], None, None, [0, 1]]),
        (f"RANGE(-{LARGEST}, {LARGEST}, {LARGEST})", [[-LARGEST, 0]] * 4),
    ],
)
def test_empty_and_null_bags(expression, expected):
    assert column(expression) == expected


def test_appended_fields_stay_within_their_bag():
    assert tuples(column("ENUMERATE(b)")) == [[(2, 0), (3, 1)], [(1, 0)], [(1, 0)], None]
    assert tuples(column("LAG(b)")) == [[(2, None), (3, 2)], [(1, None)], [(1, None)], None]
    assert tuples(column("CUMSUM(a)")) == [[(1, 1), (2, 3), (2, 5), (None, 5)], [], None, [(5, 5)]]
    assert column("CUMSUM(a)", BAGS[1:3]) == [[], None]


def total(values, dtype, **options):
    script = "s = FOREACH (GROUP t ALL) GENERATE SUM(t.v);"
    return rows(script, inputs={"t": pl.DataFrame({"v": values}, {"v": dtype})}, **options)[0][0]


def test_only_the_final_sum_must_fit():
    assert total([LARGEST, LARGEST, -LARGEST], pl.Int64) == LARGEST
    big = 9 * 10**37
    assert total([Decimal(n) for n in (big, big, -big)], pl.Decimal(38, 0)) == big


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([LARGEST, 1], pl.Int64),
        ([Decimal(6 * 10**37)] * 2, pl.Decimal(38, 0)),
        ([Decimal(9 * 10**37)] * 4, pl.Decimal(38, 0)),  # Wraps around into range.
    ],
)
def test_a_sum_that_overflows_is_an_error(values, dtype):
    with pytest.raises(mrflow.Error, match="overflows"):
        total(values, dtype)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (f"CUMSUM({{({LARGEST}), (1)}})", "overflows"),
        ("RANGE(10000001)", "more than 10,000,000"),
        ("RANGE(1, 2, 0)", "step of 0"),
    ],
)
def test_failures(expression, cause):
    with pytest.raises(mrflow.Error, match=cause):
        column(expression)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("SUM(1)", "SUM needs a bag, not long"),
        ("SUM({('a')})", "SUM needs numbers, not string"),
        ("MAX({(1, 2)})", "MAX needs a bag of one field"),
        ("QUANTILE(a, 95)", "from 0 to 1"),
        ("QUANTILE(a, SIZE(b))", "must be a constant"),
        ("TOP(1, 3, a)", "no field at position 3"),
        ("LAG({(1, 2)})", "LAG needs one of the fields"),
        ("ENUMERATE(ENUMERATE(a))", "already has a field"),
    ],
)
def test_rejections(expression, message):
    script = f"r = FOREACH t GENERATE {expression};"
    assert message in rejection(script, inputs={"t": BAGS}).message


@pytest.fixture
def untyped(tmp_path):
    def run(text, expressions):
        write({tmp_path / "in": text})
        script = f"r = LOAD '{tmp_path}/in'; s = FOREACH (GROUP r ALL) GENERATE {expressions};"
        return rows(script, pig=True)[0]

    return run


def test_pig_reads_untyped_fields_as_doubles(untyped):
    calls = "COUNT(r), COUNT_STAR(r), SUM(r.$0), MAX(r.$0), MIN(r), BagToString(TOP(1, 1, r))"
    assert untyped("9\ta\n10\tc\n\tb\n", calls) == (2, 3, 19.0, 10.0, 9.0, "10_c")


def test_pig_fails_on_text_in_a_sum_and_skips_it_in_a_mean(untyped):
    with pytest.warns(mrflow.ScriptWarning):
        assert untyped("1\nx\n3\n", "AVG(r.$0)") == (2.0,)
    with pytest.raises(mrflow.Error, match="not a number"):
        untyped("1\nx\n3\n", "SUM(r.$0)")


def test_pig_keeps_big_numbers_exact():
    assert column("AVG({(1.5BD), (2.0BD)})", BAGS[:1], pig=True) == [Decimal("1.75")]


@pytest.mark.parametrize("function", ["COUNT_STAR", "IsEmpty"])
def test_pig_fails_on_a_null_bag(function):
    with pytest.raises(mrflow.Error, match="given a null"):
        column(f"{function}(a)", pig=True)
