"""Vectors against NumPy, and on their way through files and Python functions."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrflow
from tests.support.oracle import WAYS
from tests.support.scripts import rejection, rows, run, write

pytestmark = pytest.mark.usefixtures("folder")
MATRIX = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
POINTS = {"a": pl.DataFrame({"k": np.arange(40) % 4, "v": MATRIX})}


def test_measures():
    script = """r = FOREACH a GENERATE DOT(v, {1, 2, 2}), DISTANCE({1, 2, 2}, v),
        COSINE_SIMILARITY(v, k == 0 ? null : CAST({1, 2, 2} AS vector(3)));"""
    dots, distances, cosines = zip(*rows(script, inputs=POINTS), strict=True)
    other, exact = np.array([1.0, 2, 2]), MATRIX.astype(float)
    assert dots == pytest.approx(exact @ other)
    assert distances == pytest.approx(np.linalg.norm(exact - other, axis=1))
    assert cosines[0] is None
    assert cosines[1] == pytest.approx(dots[1] / 3 / np.linalg.norm(exact[1]))
    script = "r = FOREACH a GENERATE DOT(v, CAST({1} AS vector(1)));"
    assert "of one length" in rejection(script, inputs=POINTS).message


@pytest.mark.parametrize("way", WAYS)
def test_sums_and_means(way):
    script = """b = FOREACH a GENERATE k, k == 2 ? null : v AS v;
        r = ORDER (FOREACH (GROUP b BY k) GENERATE group, SUM(b.v), AVG(b.v)) BY group;"""
    for k, total, mean in rows(script, inputs=POINTS, **WAYS[way]):
        own = MATRIX[k::4].astype(float)
        assert total == (None if k == 2 else pytest.approx(own.sum(0)))
        assert mean == (None if k == 2 else pytest.approx(own.mean(0)))
    nothing = "b = FILTER a BY k > 9; r = FOREACH (GROUP b ALL) GENERATE AVG(b.v);"
    assert rows(nothing, inputs=POINTS, **WAYS[way]) == [(None,)]


@pytest.mark.parametrize("target", ["o.parquet", "o"])
def test_parquet_keeps_them(target):
    run(f"STORE a INTO '{target}';", inputs=POINTS, split_size=100)
    assert pq.read_table(target).schema.field("v").type.list_size == 3
    table = mrflow.query(f"a = LOAD '{target}';")
    assert table.schema["v"] == "vector(3)" and table.to_polars().equals(POINTS["a"])
    assert pa.table(table).schema.field("v").type.value_type == pa.float32()


def test_nulls_and_nesting_survive_parquet():
    script = "b = FOREACH a GENERATE k, k == 2 ? null : v AS v; g = ORDER (GROUP b BY k) BY group;"
    before = mrflow.query(f"{script} STORE g INTO 'g.parquet'; r = g;", inputs=POINTS)
    after = mrflow.query("r = LOAD 'g.parquet';")
    assert (after.schema, after.rows()) == (before.schema, before.rows())


def test_a_file_with_vectors_of_another_length_is_noticed():
    POINTS["a"].write_parquet("1.parquet")
    pl.DataFrame({"k": [0], "v": MATRIX[:1, :2]}).write_parquet("2.parquet")
    with pytest.raises(mrflow.RunError, match=r"2\.parquet, row 1.*vector\(3\)"):
        rows("a = LOAD '*.parquet';")


@pytest.mark.parametrize("odd", ["[1]", "[1, null]", "[1, 1e300]", "[]"])
@pytest.mark.parametrize(("name", "form"), [("a.jsonl", '{"v": %s}\n'), ("a.csv", '"%s"\n')])
def test_a_load_checks_the_length(name, form, odd):
    write({name: "v\n" * name.endswith("csv") + form % "[1, 2.5]" + form % odd})
    script = f"a = LOAD '{name}' AS (v: vector(2));"
    assert rows(script, max_bad_records=1) == [([1.0, 2.5],)]
    with pytest.raises(mrflow.RunError, match=rf"{name}, line \d"):
        rows(script)


def test_what_changes_the_length_gives_a_plain_bag():
    script = """r = FOREACH a { big = FILTER v BY value > 0; first = LIMIT v 1;
        GENERATE big, first, TOP(1, 0, v), v[0] + 1; }"""
    assert "vector" not in str(mrflow.query(script, inputs=POINTS).schema)


def test_numpy_gets_them_without_a_copy():
    @mrflow.udf(batch=True, returns="vector(3)")
    def doubled(vectors):
        return vectors.to_numpy(allow_copy=False) * 2

    @mrflow.udf(returns="vector(2)")
    def shortened(vector: np.ndarray):
        return vector[: 2 if vector[0] > 0 else 1]

    functions = {"doubled": doubled, "shortened": shortened}
    script = "r = FOREACH a GENERATE shortened(doubled(v)) AS v;"
    table = mrflow.query(script, inputs=POINTS, functions=functions, max_bad_records=40)
    assert (table.to_polars()["v"].to_numpy() == 2 * MATRIX[MATRIX[:, 0] > 0, :2]).all()


@pytest.mark.parametrize("optimize", [True, False])
def test_a_scalar_is_converted_once(optimize):
    given = []

    def rank(k: int, keys: list[int], absent: list[int] | None) -> int:
        given.append(keys)
        return sum(each < k for each in keys) + (absent is not None)

    script = """all = FOREACH (GROUP a ALL) GENERATE a.k AS keys; none = LIMIT all 0;
        r = FOREACH a GENERATE rank(k, all.keys, none.keys);"""
    found = rows(script, inputs=POINTS, functions={"rank": rank}, optimize=optimize, workers=0)
    assert found == [(n % 4 * 10,) for n in range(40)]
    assert len(given) == 40 and len(set(map(id, given))) == 1
