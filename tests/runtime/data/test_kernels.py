"""Groups, joins and sorts of many rows, against DuckDB and Python."""

import random
from decimal import Decimal

import duckdb
import polars as pl
import pytest

import mrflow
from mrflow.runtime.data.keys import SortKey, sort
from tests.support.scripts import rows


def numbers(count, below, seed):
    return (pl.int_range(count, eager=True).hash(seed) % below).cast(pl.Int64)


@pytest.mark.parametrize(
    "keys",
    [
        numbers(300_000, 50_000, 1) - 25_000,
        pl.int_range(300_000, eager=True) * 9 + 2**61,
        300_000 - pl.int_range(300_000, eager=True),
        numbers(300_000, 50_000, 1).scatter(200_000, None),
    ],
    ids=["scattered", "outgrowing", "descending", "a null"],
)
@pytest.mark.parametrize("scale", [1, 2**55])
def test_sums_by_dense_keys(keys, scale):
    values = numbers(300_000, 7, 2).replace(0, None) - 3
    a = pl.DataFrame({"k": keys, "n": values * scale, "x": values / 4})
    a = a.with_columns(d=pl.col("x").cast(pl.Decimal(9, 2)))
    script = "b = FOREACH (GROUP a BY k) GENERATE group, SUM(a.n), AVG(a.x), SUM(a.d), COUNT(a.x);"
    found = mrflow_frame(script, a=a)
    expected = duckdb.sql(
        "SELECT k, sum(n)::BIGINT, avg(x), sum(d), count(x) FROM a GROUP BY k"
    ).pl()
    expected.columns = found.columns
    assert found.sort(pl.first()).equals(expected.sort(pl.first()))
    assert isinstance(found.to_series(3).drop_nulls()[0], Decimal)


@pytest.mark.parametrize("options", [{"memory": "30MB"}, {"split_size": "4MB"}, {}], ids=str)
@pytest.mark.parametrize("scale", [1, 2**50])
def test_sums_by_many_text_keys(options, scale):
    keys = numbers(600_000, 40_000, 1).cast(str).replace({"1": None, "2": "", "3": "é" * 40})
    a = pl.DataFrame({"k": keys, "n": (numbers(600_000, 7, 2).replace(0, None) - 3) * scale})
    script = "b = FOREACH (GROUP a BY k) GENERATE group, SUM(a.n), COUNT(a);"
    found = rows(script, inputs={"a": a}, **options)
    expected = duckdb.sql("SELECT k, sum(n), count(*) FROM a GROUP BY k").fetchall()
    assert len(found) == 40_000 and set(found) == set(expected)


def mrflow_frame(script, **inputs):
    return mrflow.query(script, inputs=inputs, workers=0).to_polars()


@pytest.mark.parametrize("parallel", ["", "PARALLEL 1"])
@pytest.mark.parametrize("how", ["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
@pytest.mark.parametrize("small", [[5, None, -2, 7], [5, 5, None, 6]], ids=["unique", "repeated"])
@pytest.mark.parametrize("flipped", [False, True])
def test_joins_by_dense_keys(flipped, small, how, parallel):
    large = [-(2**63), -3, -2, 5, 5, 8, None, 2**63 - 1, 0, 1, 6]
    a, b = (pl.DataFrame({"k": keys}).with_row_index() for keys in (large, small))
    a, b = (b, a) if flipped else (a, b)
    found = rows(f"j = JOIN a BY k {how}, b BY k {parallel};", inputs={"a": a, "b": b})
    expected = duckdb.sql(f"FROM a {how} JOIN b ON a.k = b.k").fetchall()
    assert sorted(found, key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize("how", ["", "LEFT", "SEMI", "ANTI"])
def test_a_broadcast_with_few_matches_by_two_sparse_keys(how):
    a = pl.DataFrame({"k": (numbers(20_000, 3000, 1) - 9) * 500, "j": numbers(20_000, 3, 2)})
    a = a.with_columns(pl.col("k").replace(0, None))
    b = pl.concat([a.gather_every(200), a.head(3)])
    script = f"j = JOIN a BY (k, j) {how}, b BY (k, j);"
    found = rows(script, inputs={"a": a, "b": b}, split_size="64KB")
    expected = duckdb.sql(f"FROM a {how} JOIN b ON a.k = b.k AND a.j = b.j").fetchall()
    assert sorted(found, key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("start", ["", "http://é"])
@pytest.mark.parametrize("parallel", [1, 3])
def test_sorting_text_by_its_first_bytes(direction, start, parallel):
    rng = random.Random(start)
    texts = [start + "".join(rng.choices("\0ab€", k=rng.randrange(14))) for _ in range(9000)]
    a = pl.DataFrame({"s": texts}).with_row_index("n")
    found = rows(f"b = ORDER a BY s {direction}, n PARALLEL {parallel};", inputs={"a": a})
    assert found == sorted(a.rows(), key=lambda row: row[1], reverse=direction == "DESC")


@pytest.mark.parametrize("down", [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("step", [1, 1 << 55])
def test_texts_in_runs_sort_as_any_others_do(down, step):
    names = [f"a long name, number {n * 7 % 40}" for n in range(300) for _ in range(9)]
    frame = pl.DataFrame({"name": names, "n": [(n * 13 % 101 - 50) * step for n in range(2700)]})
    keys = [SortKey("name", down[0]), SortKey("n", down[1])]
    assert sort(frame, keys).equals(frame.sort("name", "n", descending=down))


@pytest.mark.parametrize("run", [1, 9])
def test_sorting_text_in_a_column_named_like_a_pattern(run):
    texts = [f"{n // run % 2} a long name, number {n // run * 7 % 40}" for n in range(2700)]
    assert sort(pl.DataFrame({"^x$": texts}), [SortKey("^x$")])["^x$"].to_list() == sorted(texts)
