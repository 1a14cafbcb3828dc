"""Expressions in aggregates, pivots, seeds and the other short ways to say everyday things."""

import random
from datetime import UTC, datetime

import polars as pl
import pytest

import mrflow
from tests.support.oracle import WAYS, agree, lowered
from tests.support.scripts import rejection, rows, run, run_cli, write

HITS = pl.DataFrame(
    {
        "url": ["/a", "/a", "/a", "/b", "/b", None],
        "user": ["ann", "bob", "ann", "cy", None, "cy"],
        "ms": [100, 500, 900, None, 450, 20],
        "status": [200, 500, 200, 404, 200, 200],
        "actor": [{"id": n} for n in (1, 2, 1, 3, 3, None)],
    }
)
H = {"h": HITS}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("SUM(h.ms / 1000)", "sum(ms / 1000)"),
        ("SUM(h.status >= 500 ? 1 : 0)", "count_if(status >= 500)"),
        ("COUNT_DISTINCT(h.actor.id)", "count(DISTINCT actor.id)"),
        ("COUNT(DISTINCT h.user)", "count(DISTINCT user)"),
        ("COUNT(FILTER h BY ms > 400)", "count(*) FILTER (ms > 400)"),
        ("AVG((FILTER h BY status == 200).ms)", "avg(ms) FILTER (status = 200)"),
        ("SUM(COALESCE(h.ms, h.status))", "sum(coalesce(ms, status))"),
        ("ARG_MAX(h.user, h.ms)", "arg_max(user, ms)"),
        ("ARG_MIN(UPPER(h.user), h.ms - h.status)", "arg_min(upper(user), ms - status)"),
        ("ANY_VALUE(LENGTH(h.url))", "any_value(length(url))"),
        ("MODE(h.status DIV 300 + SIZE(h.url) * 0)", "min(status // 300 + length(url) * 0)"),
        ("CORR(h.ms, h.ms * h.status)", "nullif(corr(ms, ms * status), 'nan')"),
        ("BOOL_AND(h.ms > 99), BOOL_OR(h.ms > 800)", "bool_and(ms > 99), bool_or(ms > 800)"),
        ("COUNT_IF(h.ms > 400)", "count_if(ms > 400)"),
    ],
)
def test_aggregates_of_expressions_keep_their_combiner(ours, theirs):
    script = f"g = FOREACH (GROUP h BY url) GENERATE group, {ours};"
    for way in WAYS.values():
        agree(script, f"SELECT url, {theirs} FROM h GROUP BY url", H, way)
    assert run(script, inputs=H, outputs=["g"]).stats["jobs"][0]["combiner"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("SUM(ABS(h.ms - AVG(h.ms)))", 800),
        ("SUM(TOP(2, 0, h.ms))", 1400),
        ("SUM(COUNT(SPLIT(h.user, 'n')))", 7),
        ("STRING_AGG(late.user, ' > ')", "ann > bob > ann"),
        ("late[0].ms", 900),
        ("late.ms[-1]", 100),
        ("late[3]", None),
    ],
)
def test_one_group(expression, expected):
    script = f"""
    g = FOREACH (GROUP (FILTER h BY url == '/a') ALL) {{
        late = ORDER h BY ms DESC;
        GENERATE {expression};
    }}"""
    assert rows(script, inputs=H) == [(expected,)]


def test_a_mistake_in_an_aggregate_is_told_of_the_row():
    found = rejection("g = FOREACH (GROUP h ALL) GENERATE SUM(h.mss * 2);", inputs=H)
    assert (found.message, found.hint) == ("`h` has no field `mss`", "did you mean `ms`?")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("script", "sql"),
    [
        (
            "b = FOREACH (DISTINCT h BY url ORDER BY ms DESC) GENERATE * EXCEPT (actor, status);",
            "SELECT DISTINCT ON (url) url, user, ms FROM h ORDER BY ms DESC",
        ),
        (
            "b = FOREACH (DISTINCT h BY (url, user)) GENERATE url, user;",
            "SELECT DISTINCT url, user FROM h",
        ),
        (
            "b = PIVOT h ON status IN (200, 404) USING SUM(h.ms), COUNT(h) GROUP BY url;",
            "PIVOT h ON status IN (200, 404) USING sum(ms), count(*) GROUP BY url",
        ),
        (
            "b = UNPIVOT (FOREACH h GENERATE url, ms, status) ON ms, status;",
            "UNPIVOT (SELECT url, ms, status FROM h) ON ms, status",
        ),
    ],
)
def test_reshaping(script, sql, way):
    with lowered():
        agree(script, sql, H, WAYS[way])


def test_the_names_of_pivoted_fields():
    script = "b = PIVOT h ON user IN ('ann', 'bob' AS b, null) USING COUNT(h) GROUP BY url;"
    assert mrflow.query(script, inputs=H).columns == ["url", "ann", "b", "null"]
    script = "b = UNPIVOT h ON ms .. status AS (what, n);"
    assert mrflow.query(script, inputs=H).columns == ["url", "user", "actor", "what", "n"]


def test_an_interval_moves_a_time():
    script = """a = VALUES (DATETIME '2024-01-31T10:00:00Z'
        + INTERVAL '1 month 2 hours' - INTERVAL '1 day');"""
    assert rows(script) == [(datetime(2024, 2, 28, 12, tzinfo=UTC),)]


def test_the_new_words_are_not_reserved():
    words = (
        "over asof on seed except interval pivot unpivot rows range nulls ignore filter distinct"
    )
    for word in words.split():
        script = f"{word} = FOREACH a GENERATE ({word} + 1) * ABS({word}) AS {word}; b = {word};"
        assert rows(script, inputs={"a": [{word: 2}]}) == [(6,)]


def test_windows_that_can_share_a_sort_do():
    script = """b = FOREACH h GENERATE COUNT(*) OVER (PARTITION BY url),
        LAG(ms) OVER (PARTITION BY url ORDER BY ms, user),
        RANK() OVER (PARTITION BY url ORDER BY ms),
        RANK() OVER (PARTITION BY url ORDER BY status);"""
    plan = mrflow.explain(script, inputs=H).to_dict()
    windows = [node for node in plan["steps"][0]["optimized"] if node["operator"] == "Window"]
    assert (len(windows), len(plan["jobs"])) == (2, 1)


def test_a_window_over_a_window():
    script = """b = FOREACH (FILTER h BY ms IS NOT NULL) {
        gap = ms - LAG(ms) OVER (ORDER BY ms);
        GENERATE ms, SUM(gap > 100 ? 1 : 0) OVER (ORDER BY ms) AS session;
    }"""
    assert rows(script, inputs=H) == [(20, 0), (100, 0), (450, 1), (500, 1), (900, 2)]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("UPPER(url) OVER ()", "cannot run over a window"),
        ("ROW_NUMBER()", "no function"),
        ("NTILE(0) OVER ()", "1 or more"),
        ("SUM(ms) OVER (ORDER BY url RANGE 1 PRECEDING)", "no distance"),
        ("SUM(ms) OVER (ORDER BY ms, status RANGE 1 PRECEDING)", "exactly one key"),
        ("SUM(ms) OVER (ROWS BETWEEN CURRENT ROW AND 1 PRECEDING)", "ends before it starts"),
        ("ms OVER ()", "follows a call"),
    ],
)
def test_windows_that_make_no_sense(expression, message):
    assert message in rejection(f"b = FOREACH h GENERATE {expression};", inputs=H).message


@pytest.mark.parametrize("function", ["LAG(o, 'n')", "CUMSUM(o, 'n')", "ENUMERATE(o)"])
def test_an_ordered_bag_of_any_size_streams(function):
    count = 1_200_000
    a = pl.select(k=pl.lit("key"), n=pl.int_range(count).reverse())
    script = f"""b = FOREACH (GROUP a BY k) {{ o = ORDER a BY n; GENERATE FLATTEN({function}); }}
    c = FOREACH (GROUP b ALL) GENERATE MAX(b.$2);"""
    most = {"L": count - 2, "C": count * (count - 1) // 2, "E": count - 1}[function[0]]
    assert rows(script, inputs={"a": a}, memory="40MB") == [(most,)]


SEEDED = [
    "b = SAMPLE a 0.3;",
    "b = FOREACH a GENERATE v, RANDOM(), RANDOM();",
    "b = SAMPLE (JOIN a BY v, d BY v) 0.3;",
    "b = LIMIT (ORDER a BY RANDOM()) 20;",
    "TABLE b: sample(20); FOREACH a { EMIT b <- n; }",
    "TABLE b: bootstrapsum(5); FOREACH a { EMIT b <- v; }",
    "b = a; REPEAT 2 { b = SAMPLE b 0.6; }",
]


@pytest.mark.parametrize("script", SEEDED)
def test_a_seed_gives_the_same_rows_however_they_run(folder, script):
    write({"a.csv": "n,v\n" + "".join(f"{n},{n % 3}\n" for n in range(300))})
    script = f"a = LOAD 'a.csv'; d = DISTINCT (FOREACH a GENERATE v); {script}"
    first, *others = (sorted(rows(script, seed=7, **way)) for way in WAYS.values())
    assert others == [first] * len(others)
    assert first != sorted(rows(script, seed=8)) != sorted(rows(script))


@pytest.mark.parametrize("shuffled", ["a", "(ORDER a BY v)"])
def test_equal_rows_are_sampled_apart(shuffled):
    a = {"a": pl.DataFrame({"v": [2, 1] * 1000})}
    found = rows(f"b = SAMPLE {shuffled} 0.5 SEED 7;", inputs=a)
    assert 400 < found.count((1,)) < 600 and 400 < found.count((2,)) < 600
    assert (found == sorted(found)) == (shuffled != "a")


def test_each_round_draws_anew():
    script = """b = FOREACH a GENERATE 0.0 AS x, 0.0 AS y;
    REPEAT 2 { b = FOREACH b GENERATE y AS x, RANDOM() AS y; }"""
    [(x, y)] = rows(script, inputs={"a": [{"n": 1}]}, seed=1)
    assert x != y


def test_check_warns_of_a_true_cross_product(folder):
    write({"a.csv": "x\n" + "1234567\n" * 200_000, "b.csv": "y\n" + "1234567\n" * 200_000})
    script = "a = LOAD 'a.csv'; b = LOAD 'b.csv'; c = CROSS a, b; d = FILTER c BY {};"
    assert "cross-product" in run_cli("check", "-c", script.format("x != y")).err
    assert "cross-product" not in run_cli("check", "-c", script.format("x < y")).err


def test_count_distinct_skips_null_but_a_named_distinct_bag_has_a_row_for_it():
    script = """a = VALUES (1), (1), (null) AS (n);
        r = FOREACH (GROUP a ALL) { d = DISTINCT a.n; GENERATE COUNT(DISTINCT a.n), COUNT(d); }"""
    assert rows(script) == [(1, 2)]


def test_zero_less_zero_has_no_sign():
    found = rows("r = FOREACH a GENERATE 0 - x;", inputs={"a": [{"x": 0.0}, {"x": 2.0}]})
    assert repr(found) == "[(0.0,), (-2.0,)]"


def test_branches_that_part_and_meet_again_do_not_multiply():
    step = "a = UNION (FILTER a BY n < {0}), (FOREACH (FILTER a BY n >= {0}) GENERATE n + 1 AS n);"
    script, inputs = "".join(map(step.format, range(30))), {"a": [{"n": -1}, {"n": 0}]}
    assert sorted(rows(script, inputs=inputs)) == [(-1,), (30,)]


@pytest.mark.parametrize("result", ["{0}", "{0} % n"], ids=["plain", "failing"])
def test_a_case_of_many_branches_takes_the_first(result):
    branches = " ".join(f"WHEN n <= {n} THEN {result.format(n)}" for n in range(1, 100))
    script = f"r = FOREACH a GENERATE CASE {branches} ELSE -1 END;"
    found = rows(script, inputs={"a": [{"n": n} for n in (1, 32, 33, 99, 100)]})
    assert [n for (n,) in found] == ([1, 32, 33, 99, -1] if result == "{0}" else [0, 0, 0, 0, -1])


@pytest.mark.parametrize("options", [{}, {"split_size": 200}, {"memory": 1}], ids=str)
def test_quantiles_from_counted_values(options):
    draw = random.Random(1)
    values = [(draw.choice("abc"), draw.choice([None, *range(9)])) for _ in range(200)]
    table = pl.DataFrame([*values, ("none", None), (None, 4)], ["k", "n"], orient="row")
    calls = "MEDIAN(a.n), QUANTILE(a.n, 0.95), QUANTILE(a.n, 0.0), COUNT(a.n), MIN(a.n)"
    sql = f"SELECT k, {calls.replace('QUANTILE', 'quantile_cont')} FROM a GROUP BY k"
    with lowered():
        script = f"r = FOREACH (GROUP a BY k) GENERATE group, {calls};"
        assert "counted first" in str(mrflow.explain(script, inputs={"a": table}))
        agree(script, sql, {"a": table}, options)
