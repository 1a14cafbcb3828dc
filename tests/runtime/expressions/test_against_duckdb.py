"""The aggregates and the ordered-bag functions, with DuckDB as the oracle."""

import random
from datetime import date, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pytest

from tests.support.scripts import rows

AGGREGATES = {
    "COUNT({r})": "count(*)",
    "COUNT({r}.n)": "count(n)",
    "COUNT_DISTINCT({r}.s)": "count(DISTINCT s)",
    "SUM({r}.n)": "sum(n)",
    "SUM({r}.x)": "sum(x)",
    "SUM({r}.money)": "sum(money)",
    "SUM({r}.wide)": "sum(wide)",
    "AVG({r}.n)": "avg(n)",
    "AVG({r}.x)": "avg(x)",
    "AVG({r}.money)": "avg(money)",
    "AVG({r}.wide)": "avg(wide)",
    **{f"{f}({{r}}.{c})": f"{f}({c})" for f in ("MIN", "MAX") for c in ("n", "x", "s", "day")},
    "MIN({r}.money)": "min(money)",
    "VAR({r}.x)": "var_samp(x)",
    "VAR_POP({r}.n)": "var_pop(n)",
    "STDDEV({r}.n)": "stddev_samp(n)",
    "STDDEV_POP({r}.x)": "stddev_pop(x)",
}
HOLISTIC = {
    "MEDIAN({r}.n)": "median(n)",
    "QUANTILE({r}.x, 0.95)": "quantile_cont(x, 0.95)",
    "QUANTILE({r}.day, 0)": "min(day)",
    "QUANTILE({r}.s, 1)": "max(s)",
    "SUM({r}.n)": "sum(n)",
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Rows with nulls everywhere, a key with one row, and a key that has only nulls."""
    rng = random.Random(7)

    def column(make):
        return [None if rng.random() < 0.2 else make() for _ in range(400)] + [make(), None]

    frame = pl.DataFrame(
        {
            "k": [rng.choice([0, 1, 2, None]) for _ in range(400)] + [8, 9],
            "id": range(402),
            "n": column(lambda: rng.randrange(-(10**15), 10**15)),
            "x": column(lambda: 1e6 + rng.random()),
            "s": column(lambda: rng.choice("abcdefgé") * rng.randrange(3)),
            "day": column(lambda: date(2020, 1, 1) + timedelta(rng.randrange(900))),
            "money": column(lambda: Decimal(rng.randrange(10**6)) / 100),
            "wide": column(lambda: Decimal(rng.randrange(10**25)) / 1000),
        }
    ).cast({"money": pl.Decimal(12, 2), "wide": pl.Decimal(38, 3)})
    path = tmp_path_factory.mktemp("oracle") / "r.parquet"
    frame.write_parquet(path, row_group_size=100)
    return path


def agree(found, sql):
    expected = duckdb.sql(sql).fetchall()
    assert len(found) == len(expected)
    for row, wanted in zip(found, expected, strict=True):
        assert row == tuple(pytest.approx(v, rel=1e-7) if type(v) is float else v for v in wanted)


@pytest.mark.parametrize("calls", [AGGREGATES, HOLISTIC], ids=["algebraic", "holistic"])
@pytest.mark.parametrize("options", [{}, {"split_size": "4KB"}, {"optimize": False}], ids=str)
def test_after_a_group(data, calls, options):
    script = f"""
        r = LOAD '{data}';
        s = FOREACH (GROUP r BY k) GENERATE group AS k, {", ".join(calls).format(r="r")};
        o = ORDER s BY k;
    """
    sql = f"SELECT k, {', '.join(calls.values())} FROM '{data}' GROUP BY k ORDER BY k NULLS FIRST"
    agree(rows(script, **options), sql)


def test_over_bags_that_are_stored(data):
    calls = AGGREGATES | HOLISTIC
    frame = pl.read_parquet(data).group_by("k").agg(r=pl.struct(pl.exclude("k"))).sort("k")
    script = f"s = FOREACH t GENERATE k, {', '.join(calls).format(r='r')};"
    sql = f"SELECT k, {', '.join(calls.values())} FROM '{data}' GROUP BY k ORDER BY k NULLS FIRST"
    agree(rows(script, inputs={"t": frame}), sql)


def test_over_no_rows(data):
    calls = AGGREGATES | HOLISTIC
    script = f"""
        r = FILTER (LOAD '{data}') BY id < 0;
        s = FOREACH (GROUP r ALL) GENERATE {", ".join(calls).format(r="r")};
    """
    agree(rows(script), f"SELECT {', '.join(calls.values())} FROM '{data}' WHERE id < 0")


def test_windows(data):
    script = f"""
        r = FOREACH (LOAD '{data}') GENERATE k, id, n, x, wide;
        w = FOREACH (GROUP r BY k) {{
            s = ORDER r BY id DESC;
            GENERATE FLATTEN(ENUMERATE(CUMSUM(LEAD(LAG(s, 'n'), 'x', 2), 'wide'))),
                     CUMSUM(s.n) AS ns;
        }}
        o = ORDER (FOREACH w GENERATE id, previous, next, total, position, MAX(ns.total)) BY id;
    """
    sql = f"""
        SELECT id, previous, next, total, position, max(running) OVER (PARTITION BY k) FROM (
            SELECT k, id, lag(n) OVER w AS previous, lead(x, 2) OVER w AS next,
                   sum(wide) OVER w AS total, row_number() OVER w - 1 AS position,
                   sum(n) OVER w AS running
            FROM '{data}' WINDOW w AS (PARTITION BY k ORDER BY id DESC)
        ) ORDER BY id
    """
    agree(rows(script), sql)
