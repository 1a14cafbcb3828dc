"""Generated windows agree with DuckDB: with ties, nulls and empty frames, in and out of memory."""

import random
from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from tests.support.oracle import WAYS, agree, lowered

AGGREGATES = [
    *("COUNT(*)", "COUNT(v)", "SUM(v)", "SUM(x)", "SUM(d)", "AVG(v)", "AVG(x)", "MIN(v)", "MAX(x)"),
    *("MAX(s)", "MIN(t)", "STDDEV_POP(v)", "MEDIAN(v)", "COUNT(DISTINCT s)", "BOOL_OR(v > 2)"),
    *("ARG_MAX(s, id)", "SUM(v * 2 + id)"),
]
BY_POSITION = [
    *("ROW_NUMBER()", "NTILE(3)", "LAG(v)", "LEAD(s, 2)", "LAG(v, 1, -1)", "FIRST_VALUE(v)"),
    *("LAST_VALUE(s)", "NTH_VALUE(v, 2)", "LAST_VALUE(v) IGNORE NULLS", "LAG(v) IGNORE NULLS"),
]
BY_PEERS = ["RANK()", "DENSE_RANK()", "PERCENT_RANK()", "CUME_DIST()"]
DISTANCES = {"v": ["0", "1", "3"], "x": ["0.5", "2"], "d": ["0.25", "1"]}
DISTANCES["t"] = ["INTERVAL '1 minute'", "INTERVAL '3 minutes'"]
DISTANCES["born"] = ["INTERVAL '1 day'", "INTERVAL '36 hours'"]


def table(draw):
    def column(choices):
        return [draw.choice([None, *choices]) for _ in range(count)]

    count, start = draw.choice([1, 7, 40]), datetime(2024, 1, 1, tzinfo=UTC)
    return pl.DataFrame(
        {
            "id": draw.sample(range(count), count),
            "k": pl.Series(column(["a", "a", "a", "b"]), dtype=pl.String),
            "v": pl.Series(column(range(-2, 6)), dtype=pl.Int64),
            "x": pl.Series(column([0.5, 1.0, 2.25, -3.0]), dtype=pl.Float64),
            "d": pl.Series(
                column([Decimal("0.25"), Decimal("1.50"), Decimal(1)]), dtype=pl.Decimal(6, 2)
            ),
            "s": pl.Series(
                column(["", "p", "a long text, one", "a long text, two"]), dtype=pl.String
            ),
            "born": pl.Series(column([date(2024, 1, n) for n in (1, 2, 4)]), dtype=pl.Date),
            "t": pl.Series(
                column([start + timedelta(minutes=n) for n in range(6)]),
                dtype=pl.Datetime("us", "UTC"),
            ),
        }
    )


def frame(draw, unit, distances):
    before = [f"{each} PRECEDING" for each in distances]
    after = [f"{each} FOLLOWING" for each in distances]
    sides = [before, ["CURRENT ROW"], after]
    first = draw.randrange(3)
    start = draw.choice(["UNBOUNDED PRECEDING", *sides[first] * 2])
    end = draw.choice(["UNBOUNDED FOLLOWING", *draw.choice(sides[first:]) * 2])
    return f"{unit} BETWEEN {start} AND {end}"


def call(draw):
    partition = draw.choice(["", "PARTITION BY k", "PARTITION BY k, v"])
    key = draw.choice(list(DISTANCES))
    order = f"ORDER BY {key} {draw.choice(['ASC', 'DESC'])} NULLS {draw.choice(['FIRST', 'LAST'])}"
    match draw.randrange(5):
        case 0:
            return f"{draw.choice(AGGREGATES)} OVER ({partition})"
        case 1:
            return f"{draw.choice(AGGREGATES + BY_PEERS * 3)} OVER ({partition} {order})"
        case 2:
            range_ = frame(draw, "RANGE", DISTANCES[key])
            return f"{draw.choice(AGGREGATES)} OVER ({partition} {order} {range_})"
    function = draw.choice(AGGREGATES + BY_POSITION * 2)
    framed = function in AGGREGATES or "VALUE" in function
    rows = frame(draw, "ROWS", ["0", "1", "9"]) if framed else ""
    return f"{function} OVER ({partition} {order}, id {rows})"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", range(7))
def test_generated_windows(seed, way):
    draw = random.Random(f"{seed} {way}")
    calls = ", ".join(f"{call(draw)} AS c{n}" for n in range(5))
    sql = f"SELECT id, {calls.replace(') IGNORE NULLS', ' IGNORE NULLS)')} FROM a"
    with lowered() if way != "plain" else nullcontext():
        agree(f"b = FOREACH a GENERATE id, {calls};", sql, {"a": table(draw)}, WAYS[way])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("test", ["<= 2", "== 1", "< 40", "> 2"])
def test_the_first_rows_of_each_key(test, way):
    number = "ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC NULLS LAST, id)"
    script, sql = f"b = FILTER a BY {number} {test};", f"FROM a QUALIFY {number} {test}"
    with lowered():
        agree(script, sql, {"a": table(random.Random(5))}, WAYS[way])
