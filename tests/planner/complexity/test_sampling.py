"""`explain --sample` against the true figures."""

import gzip
from pathlib import Path

import polars as pl
import pytest

import mrflow
from tests.support.scripts import run_cli, write

ROWS = 400_000
HOTTEST = "the most rows of `a` with one `k`"
ROWS_OF = {
    "GROUP a BY id": ROWS / 100,
    "GROUP a BY k": ROWS * 3 / 4,
    "GROUP a BY even": ROWS / 10,
    "GROUP a BY even % 7": 7,
    "FOREACH (GROUP a BY even) GENERATE FLATTEN(a.even)": ROWS,
    "JOIN a BY u, b BY u": ROWS,
    "JOIN a BY id, b BY id": ROWS * 100,
    "JOIN a BY even, b BY even": ROWS * 11,
    "JOIN a BY even, odd BY key": ROWS / 2,
    "JOIN a BY even ANTI, odd BY key": ROWS / 2,
    "JOIN a BY even LEFT, odd BY key": ROWS,
    "JOIN a BY even % 10, (VALUES (1), (1), (2) AS (n)) BY n": ROWS * 0.3,
}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Sorted by `id`, each 100 times; a quarter of the rows have one `k`, and no `u` repeats.

    `even` has ten rows for each value on average, in no order, and `uneven` favours small values.
    """
    row = pl.int_range(ROWS)
    k = pl.when(row.hash() % 4 == 0).then(pl.lit("hot")).otherwise(row.cast(pl.String))
    frame = pl.select(id=row // 100 + 10_000, k=k, u=row + 10**9, even=row.hash(1) % 40_000)
    uneven = ((row.hash(2) / 2.0**64) ** 6 * 100_000).cast(pl.Int64)
    frame = frame.with_columns(uneven=uneven)
    frame.write_csv(path := tmp_path_factory.mktemp("large") / "a.csv")
    return f"a = LOAD '{path}';", frame


def estimates(script, **options):
    symbols = mrflow.explain(script, sample=True, **options).to_dict()["bounds"]["symbols"]
    return {each["meaning"]: each["estimate"] for each in symbols.values()}


@pytest.fixture(scope="module")
def found(large):
    """All in one script, so that the samples are read once."""
    script = f"""{large[0]} b = a;
        keys = FOREACH (GROUP a BY even) GENERATE group AS key, COUNT(a) AS n;
        odd = FILTER keys BY key % 2 == 1;
        j = JOIN a BY even, keys BY key;
        STORE (GROUP j BY k) INTO 'j.jsonl'; STORE (GROUP keys BY n) INTO 'n.jsonl';"""
    relations = {f"x{n}": text for n, text in enumerate(ROWS_OF)}
    relations |= {"uneven": "GROUP a BY uneven", "frequent": "FILTER keys BY n > 10"}
    relations["cut"] = "FOREACH (GROUP a BY even) { t = LIMIT a 9; GENERATE FLATTEN(t.even); }"
    for name, text in relations.items():
        script += f"{name} = {text};"
        script += f"STORE (FOREACH (GROUP {name} ALL) GENERATE COUNT({name})) INTO '{name}.csv';"
    return estimates(script, without=["share_equal_work"])


def test_a_hot_key_is_named_and_its_rows_are_about_right(found):
    assert found["the rows of `a`"]["high"] == pytest.approx(ROWS, rel=0.05)
    hot = found[HOTTEST]
    assert (hot["key"], hot["exact"], hot["low"]) == ("'hot'", False, hot["high"])
    assert hot["high"] == pytest.approx(ROWS / 4, rel=0.05)


@pytest.mark.parametrize(("key", "true"), [("id", 100), ("u", 1)])
def test_where_a_sample_cannot_tell_it_gives_a_range_and_blames_no_key(found, key, true):
    hot = found[HOTTEST.replace("`k`", f"`{key}`")]
    assert hot["low"] <= true <= hot["high"] < ROWS / 50
    assert hot["key"] is None


def test_a_join_that_would_explode_is_estimated_without_being_made(large):
    found = estimates(f"{large[0]} b = a; j = JOIN a BY k, b BY k; g = GROUP j BY a::u;")
    assert found["the rows of `j`"]["high"] == pytest.approx((ROWS / 4) ** 2, rel=0.1)
    assert found["the most rows of `j` with one `a::u`"] is None


@pytest.mark.parametrize(("number", "text"), list(enumerate(ROWS_OF)))
def test_the_rows_of_a_group_or_a_join_are_about_right(found, number, text):
    rows = found[f"the rows of `x{number}`"]
    assert (rows["low"], rows["high"]) == pytest.approx((ROWS_OF[text],) * 2, rel=0.15)


def test_uneven_keys_give_a_range_that_holds_the_truth(large, found):
    rows = found["the rows of `uneven`"]
    assert rows["high"] / 2 < rows["low"] <= large[1]["uneven"].n_unique() <= rows["high"]


def test_a_limit_that_no_bag_of_the_sample_reaches_still_counts(large, found):
    rows = found["the rows of `cut`"]
    assert rows["low"] <= large[1]["even"].unique_counts().clip(0, 9).sum() <= rows["high"]


def test_a_hot_key_is_still_about_right_after_a_group_and_a_join(found):
    hot = found["the most rows of `j` with one `a::k`"]
    assert (hot["key"], hot["high"]) == ("'hot'", pytest.approx(ROWS / 4, rel=0.15))


def test_no_figure_rests_on_the_aggregates_of_a_sample(found):
    assert found["the most rows of `keys` with one `n`"] is None
    rows = found["the rows of `frequent`"]
    assert (rows["low"], rows["high"]) == (0, pytest.approx(ROWS / 10, rel=0.15))


@pytest.mark.parametrize(
    ("how", "rows"), [("", 4), ("LEFT", 6), ("RIGHT", 7), ("FULL", 9), ("SEMI", 2), ("ANTI", 2)]
)
def test_a_join_of_small_inputs_is_exact(how, rows):
    inputs = {"a": {"k": [1, 1, 2, None]}, "b": {"k": [1, 1, 3, None, None]}}
    inputs = {name: pl.DataFrame(columns) for name, columns in inputs.items()}
    script = f"x = JOIN a BY k {how}, b BY k; n = FOREACH (GROUP x ALL) GENERATE COUNT(x);"
    found = estimates(script, inputs=inputs)
    assert found["the rows of `x`"] == {"low": rows, "high": rows, "exact": True, "key": None}


def test_compressed_files_are_sampled_whole(large, folder):
    for number, part in enumerate(large[1].iter_slices(ROWS // 8)):
        write({f"{number}.csv.gz": gzip.compress(part.write_csv().encode(), 1)})
    hot = estimates("a = LOAD '*.csv.gz'; g = GROUP a BY k;")[HOTTEST]
    assert hot["high"] == pytest.approx(ROWS / 4, rel=0.15)


def test_a_sample_leaves_no_trace_and_runs_no_command(folder, state):
    write({"a.csv": "k,v\nx,1\nx,2\ny,bad\n", "f.py": "def f(k: str) -> str: print(k); return k"})
    script = """REGISTER 'f.py'; a = LOAD 'a.csv' AS (k: string, v: int);
        STORE (GROUP a BY f(k)) INTO 'g.jsonl';
        s = STREAM a THROUGH `touch ran` AS (k: string); DUMP (GROUP s BY k);
        DUMP (DISTINCT (LOAD 'missing.csv' AS (n: int)));"""
    result = run_cli("explain", "--sample", "-c", script)
    assert result.out.startswith("Plan as written")
    assert "with one `f(k)`: 2, for 'x'" in result.out
    assert "the rows of `s`: not estimated: it comes out of a command" in result.out
    assert "not estimated: `missing.csv` is a pipe, or is not there yet" in result.out
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "f.py"]
    assert not [*state.glob("mrflow-2*"), *state.rglob("*.jsonl")]
