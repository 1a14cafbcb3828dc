"""Generated joins with ON and ASOF agree with DuckDB, in and out of memory."""

import random
from contextlib import nullcontext

import polars as pl
import pytest

from tests.support.oracle import WAYS, agree, lowered
from tests.support.scripts import rejection, rows, run

CONDITIONS = [
    "x BETWEEN lo AND hi",
    "x > lo AND x < hi",
    "x < hi AND y >= lo",
    "lo > x",
    "x + 1 >= lo * 2 AND hi > 3",
    "x BETWEEN lo AND hi AND y != hi AND y > 1",
    "x == lo AND y <= hi",
    "x == lo OR y == hi",
    "s >= u AND x < hi",
    "x >= lo AND x >= hi AND y < lo + 4",
]
KINDS = ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"]
TEXTS = ["2024-01-01 10:00", "2024-01-01 10:05", "2024-01-01 11:00", ""]


def tables(draw):
    def table(*names):
        count = draw.choice([0, 3, 12, 30, 30])
        choices = [["p", "p", "p", "q"], range(8), range(8), TEXTS]
        columns = {
            name: pl.Series([draw.choice([None, *own]) for _ in range(count)], dtype=type(own[0]))
            for name, own in zip(names, choices, strict=True)
        }
        return pl.DataFrame(columns)

    return {"a": table("k", "x", "y", "s"), "b": table("j", "lo", "hi", "u")}


def share(way, turn=0):
    """The plain way takes every condition, and the slow ones share them out."""
    if way == "plain":
        return CONDITIONS
    slow = len(WAYS) - 1
    return CONDITIONS[(list(WAYS).index(way) + turn) % slow :: slow]


def within(way):
    return lowered() if way != "plain" else nullcontext()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", KINDS)
def test_generated_conditions(kind, way):
    draw = random.Random(f"{kind} {way}")
    for condition in share(way, KINDS.index(kind)):
        keyed = draw.random() < 0.5
        sides = f"a BY k {kind}, b BY j" if keyed else f"a {kind}, b"
        sql = f"FROM a {kind} JOIN b ON ({condition}) AND {'k = j' if keyed else 'true'}"
        with within(way):
            agree(f"c = JOIN {sides} ON {condition};", sql, tables(draw), WAYS[way])


@pytest.mark.parametrize("way", WAYS)
def test_a_filter_after_a_cross(way):
    draw = random.Random(way)
    for condition in share(way):
        with within(way):
            script = f"c = FILTER (CROSS a, b) BY {condition};"
            agree(script, f"FROM a, b WHERE {condition}", tables(draw), WAYS[way])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["INNER", "LEFT"])
def test_generated_as_of_joins(kind, way):
    draw = random.Random(f"{kind} {way}")
    for condition in ["x >= lo", "x > lo", "lo >= x", "x < lo", "s >= u", "x + 2 > lo"]:
        keyed, nearest = draw.random() < 0.5, "u" if "u" in condition else "lo"
        sides = f"a BY k {kind}, b BY j" if keyed else f"a {kind}, b"
        script = f"c = FOREACH (JOIN {sides} ASOF {condition}) GENERATE k, x, s, {nearest};"
        best = "min" if condition in ("lo >= x", "x < lo") else "max"
        matching = f"{condition} AND {'k = j' if keyed else 'true'}"
        sql = f"SELECT k, x, s, (SELECT {best}({nearest}) FROM b WHERE {matching}) AS m FROM a"
        sql = sql if kind == "LEFT" else f"FROM ({sql}) WHERE m IS NOT NULL"
        with within(way):
            agree(script, sql, tables(draw), WAYS[way])


@pytest.mark.parametrize(
    "script",
    ["c = JOIN a, b ON x BETWEEN lo AND hi;", "c = FILTER (CROSS a, b) BY x >= lo AND x <= hi;"],
)
@pytest.mark.parametrize("points", [100_000, 300_000])
def test_ranges_are_searched_even_if_one_covers_all(script, points):
    """All the pairs would be ten billion."""
    lows = pl.int_range(100_000, eager=True) * 10
    b = pl.DataFrame({"lo": lows, "hi": (lows + 4).scatter(0, 10**7)})
    a = pl.DataFrame({"x": range(points)})
    count = "n = FOREACH (GROUP c ALL) GENERATE COUNT(c);"
    assert rows(script + count, inputs={"a": a, "b": b}) == [(points + points // 2 - 5,)]


def test_a_pair_that_fails_is_a_bad_record():
    inputs = {"a": [{"x": "1"}, {"x": "no"}], "b": [{"y": "2"}]}
    script = "c = JOIN a LEFT, b ON (long) CONCAT(x, y) > 3;"
    done = run(script, inputs=inputs, outputs=["c"], max_bad_records=1)
    assert (sorted(done["c"].rows()), done.bad_records) == ([("1", "2"), ("no", None)], 1)


@pytest.mark.parametrize(
    ("join", "message"),
    [
        ("a, b", "has no BY"),
        ("a BY x, b ON x < y", "has no BY"),
        ("a, b ASOF x == y", "one comparison"),
        ("a FULL, b ASOF x > y", "cannot be FULL"),
        ("a, b ON z > 1", "no field `z`"),
    ],
)
def test_rejections(join, message):
    inputs = {"a": [{"x": 1}], "b": [{"y": 2}]}
    assert message in rejection(f"c = JOIN {join};", inputs=inputs).message
