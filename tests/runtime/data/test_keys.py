"""Equal keys meet, whichever file, process or type they come from."""

import math

import polars as pl
import pytest

from tests.support.scripts import rejection, rows, write

SHUFFLED = {"without": ["broadcast_joins", "adapt_joins"]}


def test_keys_meet_across_processes(folder):
    write({f"in/{n}.csv": "k,v\nk,1\n,1\n" for n in range(4)})
    script = "a = LOAD 'in'; n = FOREACH (GROUP a BY k) GENERATE group, COUNT(a);"
    assert set(rows(script, workers=2, split_size=1)) == {("k", 4), (None, 4)}


@pytest.mark.parametrize("parallel", ["", "PARALLEL 5"])
def test_equal_numbers_of_two_types_join(parallel):
    inputs = {
        "a": pl.DataFrame({"i": range(-3, 4)}),
        "b": pl.DataFrame({"d": [float(n) for n in range(-3, 4)]}),
    }
    joined = rows(f"j = JOIN a BY i, b BY d {parallel};", inputs=inputs)
    assert sorted(joined) == [(n, float(n)) for n in range(-3, 4)]


@pytest.mark.parametrize("partitions", [128, 129, 257])
def test_partition_numbers_past_a_byte(partitions):
    inputs = {name: pl.DataFrame({"k": range(10_000)}) for name in "ab"}
    joined = rows(f"j = JOIN a BY k, b BY k PARALLEL {partitions};", inputs=inputs)
    assert sorted(joined) == [(n, n) for n in range(10_000)]


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("key", ["x", "(x, 1)", "TOTUPLE(x, 1)"])
def test_zeros_and_nans_make_two_groups(folder, key, optimize):
    for n, value in enumerate([0.0, -0.0, math.nan, -math.nan]):
        pl.DataFrame({"x": [value]}).write_parquet(f"{n}.parquet")
    script = f"a = LOAD '*.parquet'; n = FOREACH (GROUP a BY {key} PARALLEL 7) GENERATE COUNT(a);"
    assert rows(script, split_size=1, optimize=optimize) == [(2,), (2,)]


@pytest.mark.parametrize("options", [{}, SHUFFLED, {"memory": 1}])
def test_null_keys_match_nothing_in_a_join(options):
    inputs = {"a": [{"k": None, "x": 1}, {"k": 1, "x": 1}], "b": [{"k": None, "y": 1}] * 2}
    inputs["b"].append({"k": 1, "y": 1})
    assert rows("j = JOIN a BY (k, x), b BY (k, y);", inputs=inputs, **options) == [(1, 1, 1, 1)]
    assert rows("j = JOIN a BY k ANTI, b BY k;", inputs=inputs, **options) == [(None, 1)]
    assert len(rows("j = JOIN a BY k FULL, b BY k;", inputs=inputs, **options)) == 4


def test_a_random_choice_of_reducer_would_split_a_key():
    script = "g = GROUP a BY k PARTITION BY (long) (RANDOM() * 9);"
    assert rejection(script, inputs={"a": [{"k": 1}]}).code == "bad-partition"


@pytest.mark.parametrize(
    "script",
    [
        "r = FOREACH (GROUP a BY $0 PARALLEL 2) GENERATE group, SUM(a.$0);",
        "r = FOREACH (GROUP a ALL) GENERATE FLATTEN(a);",
        "r = FOREACH (GROUP a ALL) { o = ORDER a BY $0; GENERATE FLATTEN(LAG(o.$0)); }",
        "r = RANK a BY $0;",
    ],
)
def test_a_name_that_polars_would_take_for_a_pattern(script):
    plain, *odd = (
        sorted(rows(script, inputs={"a": pl.DataFrame({name: [1, 2], "ab": [7, 8]})}))
        for name in ("plain", "*", "^a.*$")
    )
    assert odd == [plain, plain]


def test_a_field_with_an_empty_name():
    given = {"a": pl.DataFrame({"b": [[{"": 5, "n": 6}]]})}
    assert rows("r = FOREACH a GENERATE FLATTEN(ENUMERATE(b));", inputs=given) == [(5, 6, 0)]
