"""Local names, IF, FOR and EMIT, and what is wrong with them."""

import polars as pl
import pytest

import mrflow
from tests.support.scripts import rejection, rows, run

R = pl.DataFrame({"n": [1, 2, 0, None], "s": ["7", "x", "9", None], "b": [[1, 2], [], None, [3]]})


def emitted(block, **options):
    script = f"TABLE t: collection; FOREACH r {{ {block} }}"
    return sorted(value for (value,) in rows(script, inputs={"r": R}, **options))


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("m = n + 1; m = m * 10; EMIT t <- m;", [10, 20, 30]),
        ("m = 5; IF (n == 1) { m = 6; EMIT t <- m; } IF (n == 1) { EMIT t <- m; }", [5, 6]),
        ("IF (n > 0) { EMIT t <- 'yes'; } ELSE { EMIT t <- 'no'; }", ["no", "no", "yes", "yes"]),
        (
            "IF (n == 2) { EMIT t <- 0; } ELSE IF ((int) s > 7) { EMIT t <- 1; }"
            " ELSE { m = (int) s; EMIT t <- m; }",
            [0, 1, 7],
        ),
        ("IF (n != 2) { IF ((int) s > 7) { EMIT t <- n; } ELSE { EMIT t <- -n; } }", [-1, 0]),
        ("IF (false) { EMIT t <- (int) s; } IF (null) { EMIT t <- 1; }", []),
        ("FOR (x IN b) { EMIT t <- 1; }", [1, 1, 1]),
        ("FOR (x IN b) { y = x * 10; EMIT t <- y + SUM(b); }", [13, 23, 33]),
        ("FOR (x IN b) { FOR (y IN b) { IF (x < y) { EMIT t <- x + y + COUNT(b); } } }", [5]),
        ("IF (n == 1) { FOR (w IN ENUMERATE(b)) { EMIT t <- w.position; } }", [0, 1]),
        ("IF (n == 1) { FOR (x IN {(4), (5)}) { EMIT t <- x; } }", [4, 5]),
        ("IF (n == 1) { EMIT t <- n; EMIT t <- 2.5; EMIT t <- null; }", [1.0, 2.5]),
    ],
)
@pytest.mark.parametrize("optimize", [True, False])
def test_blocks(block, expected, optimize):
    assert emitted(block, optimize=optimize) == expected


def test_a_local_is_evaluated_once_per_row():
    def noted(n: int) -> int:
        mrflow.counter("calls").add(1)
        return n

    script = """
        TABLE a: sum; TABLE b: sum[m];
        FOREACH r {
            m = noted(n); u = RANDOM();
            EMIT a <- m; EMIT b[m] <- u; FOR (x IN {(1), (2)}) { EMIT b[m] <- -u / 2; }
        }
    """
    result = run(script, inputs={"r": R}, functions={"noted": noted}, outputs=["a", "b"])
    assert result.counters["calls"] == 3
    assert result["a"].rows() == [(3,)]
    assert [value for _, value in result["b"].rows()] == [0.0] * 4


def test_a_bad_record_reaches_no_table_and_counts_once():
    script = """
        TABLE a: sum; TABLE c: sum;
        FOREACH r { EMIT a <- n; EMIT c <- (int) s; EMIT c <- (int) s * 2; }
    """
    result = run(script, inputs={"r": R}, outputs=["a", "c"], max_bad_records=1)
    assert (result["a"].rows(), result["c"].rows()) == ([(1,)], [(48,)])
    assert result.stats["bad_records"] == 1


def test_a_bad_record_names_the_line_of_its_emit():
    script = "TABLE t: weightedsample(1);\nFOREACH r {\n  EMIT t <- s WEIGHT n - 1;\n}"
    with pytest.raises(mrflow.Error, match=r"(?s):3\b.*negative|negative.*:3\b"):
        rows(script, inputs={"r": R})


def test_a_table_is_a_relation_that_later_blocks_add_to():
    script = """
        TABLE total: sum; TABLE shares: collection;
        FOREACH r { EMIT total <- n; }
        before = FOREACH total GENERATE value;
        FOREACH r { IF (n > 0) { FOR (x IN b) { EMIT shares <- x / total.value; } } }
        FOREACH shares { EMIT total <- value; }
    """
    result = run(script, inputs={"r": R}, outputs=["before", "total"])
    assert (result["before"].rows(), result["total"].rows()) == ([(3,)], [(4.0,)])


def test_a_function_of_the_bag_does_not_copy_it_for_each_element():
    frame = pl.DataFrame({"b": pl.int_range(200_000, eager=True).implode()})
    script = "TABLE t: sum; FOREACH r { FOR (x IN b) { IF (x > AVG(b)) { EMIT t <- 1; } } }"
    assert rows(script, inputs={"r": frame}) == [(100_000,)]


def test_a_sum_that_overflows_is_an_error():
    with pytest.raises(mrflow.Error, match="overflows"):
        rows("TABLE t: sum; FOREACH r { EMIT t <- 9223372036854775807; }", inputs={"r": R})


@pytest.mark.parametrize(
    ("table", "block", "words"),
    [
        ("summ", "", "did you mean `sum`?"),
        ("APPROX sum", "", "cannot be APPROX"),
        ("sum(3)", "", "takes no size"),
        ("top", "", "needs a size"),
        ("top(0)", "", "size of a `top` table"),
        ("quantile(1)", "", "size of a `quantile` table"),
        ("bootstrapsum(100001)", "", "at most 100,000"),
        ("sum[value]", "", "two columns named `value`"),
        ("sum[a, a]", "", "two columns named `a`"),
        ("sum; TABLE tab: sum", "", "already declared"),
        ("sum; DUMP tab", "", "nothing has been emitted"),
        ("sum", "EMIT tabb <- 1;", "did you mean `tab`?"),
        ("sum[a]", "EMIT tab <- 1;", "is indexed by [a]"),
        ("sum", "EMIT tab[n] <- 1;", "has no index"),
        ("sum", "EMIT tab <- s;", "needs numbers, not string"),
        ("sum", "EMIT tab <- 1 WEIGHT 2;", "takes no WEIGHT"),
        ("maximum(1)", "EMIT tab <- 1;", "needs a WEIGHT"),
        ("top(1)", "EMIT tab <- 1 WEIGHT s;", "needs numbers"),
        ("unique", "EMIT tab <- n; EMIT tab <- s;", "this is string, but `tab` was given long"),
        ("sum", "FOR (x IN n) { EMIT tab <- x; }", "FOR needs a bag"),
        ("sum", "IF (n > 0) { m = 1; } EMIT tab <- m;", "no field `m`"),
        ("sum", "d = DISTINCT b; EMIT tab <- 1;", "can stand only in a block that"),
    ],
)
def test_rejections(table, block, words):
    script = f"TABLE tab: {table}; FOREACH r {{ {block or 'EMIT tab <- 1;'} }}"
    assert words in str(rejection(script, inputs={"r": R}))


@pytest.mark.parametrize("inner", ["FOR (x IN b) { m = m + x; }", "IF (n > 0) { m = 1; }"])
def test_a_local_that_seems_to_change_an_outer_one_is_doubted(inner):
    with pytest.warns(mrflow.ScriptWarning, match="the outer one keeps its value"):
        assert emitted(f"m = 0; {inner} EMIT t <- m;") == [0, 0, 0, 0]
