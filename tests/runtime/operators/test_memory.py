"""Operators give the same answer when their rows do not fit, and when one key has most of them."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import duckdb
import polars as pl
import pytest

import mrflow
from mrflow.runtime.core.thresholds import thresholds
from tests.support.scripts import run

TIGHT = {"memory": 60_000, "split_size": 20_000}


def table(rows, hot, seed):
    numbers = pl.int_range(rows, eager=True)
    keys = (numbers.hash(seed) % rows).cast(pl.Int64)
    keys = keys * (numbers.hash(seed + 1) % 100 >= hot).cast(pl.Int64)
    return pl.DataFrame({"k": keys, "v": numbers}).with_columns(s=pl.format("text {}", "k"))


def spilling(script, **inputs):
    done = run(script, inputs=inputs, outputs=["out"], **TIGHT)
    assert sum(job["spilled_bytes"] for job in done.stats["jobs"])
    return done["out"].rows()


@pytest.fixture(params=[0, 90], ids=["even", "skewed"])
def a(request):
    return table(3000, request.param, seed=1)


def test_sort(a):
    found = spilling("out = ORDER a BY s DESC, v PARALLEL 2;", a=a)
    assert found == a.sort("s", "v", descending=[True, False]).rows()


def test_group(a):
    script = "out = FOREACH (GROUP a BY s PARALLEL 2) GENERATE group, SUM(a.v), MEDIAN(a.v);"
    expected = duckdb.sql("SELECT s, sum(v), median(v) FROM a GROUP BY s").fetchall()
    assert sorted(spilling(script, a=a)) == sorted(expected)


def test_distinct():
    a = table(3000, 0, seed=1).drop("v")
    assert sorted(spilling("out = DISTINCT a PARALLEL 2;", a=a)) == sorted(set(a.rows()))


@pytest.mark.parametrize("how", ["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
def test_join(a, how):
    b = pl.concat([table(2000, 0, seed=5), table(2, 100, seed=5)])
    found = spilling(f"out = JOIN a BY k {how}, b BY k PARALLEL 2;", a=a, b=b)
    expected = duckdb.sql(f"FROM a {how} JOIN b ON a.k = b.k").fetchall()
    assert sorted(found, key=repr) == sorted(expected, key=repr)


def test_a_flattened_bag_keeps_its_order(a):
    script = (
        "out = FOREACH (GROUP a BY k PARALLEL 2) { s = ORDER a BY v DESC; GENERATE FLATTEN(s); }"
    )
    found = sorted(spilling(script, a=a), key=lambda row: row[0])
    assert found == a.sort("k", "v", descending=[False, True]).rows()


def test_a_bag_that_cannot_fit_names_its_key():
    a = pl.DataFrame({"k": "whale", "s": ["x" * 1000] * 20_000})
    with pytest.raises(mrflow.RunError, match="the bag of key 'whale' does not fit in memory"):
        run("out = GROUP a BY k;", inputs={"a": a}, outputs=["out"], memory=10_000_000)


@pytest.mark.parametrize("split_size", [1, 50, 10_000])
def test_a_hot_key_is_shared_out_in_an_outer_join(folder, split_size):
    pl.DataFrame({"k": ["h"] * 100}).write_csv("a.csv")
    pl.DataFrame({"k": ["h", "z"]}).write_csv("b.csv")
    script = "a = LOAD 'a.csv'; b = LOAD 'b.csv'; j = JOIN a BY k FULL, b BY k;"
    done = run(script, outputs=["j"], split_size=split_size)
    assert sorted(done["j"].rows(), key=repr) == [("h", "h")] * 100 + [(None, "z")]
    reducers = [t for t in done.stats["jobs"][0]["tasks"] if t["phase"] == "reduce"]
    assert (max(task["records_out"] for task in reducers) < 100) == (split_size < 10_000)


def test_a_hot_key_of_a_sort_is_spread():
    a = table(20_000, 90, seed=3)
    done = run("out = ORDER a BY k PARALLEL 8;", inputs={"a": a}, outputs=["out"])
    assert done["out"].to_polars()["k"].equals(a["k"].sort())
    reducers = [t for t in done.stats["jobs"][0]["tasks"] if t["phase"] == "reduce"]
    assert max(task["records_in"] for task in reducers) < 5000


def test_a_combiner_that_removes_nothing_steps_aside():
    a = pl.DataFrame({"k": range(0, 400_000_000, 1000), "v": 1})
    script = "out = FOREACH (GROUP a BY k) GENERATE group, SUM(a.v);"
    done = run(script, inputs={"a": a}, outputs=["out"])
    assert done["out"].to_polars().sort(pl.first()).rows() == a.rows()
    assert done.stats["jobs"][0]["combiner_stepped_aside"]


def test_a_backup_reducer_takes_over_what_was_already_sorted(folder, monkeypatch):
    monkeypatch.setattr(thresholds, "lone_straggler_seconds", 0)

    def last(values: Iterator[int]) -> int:
        *_, value = islice(values, 19_000)
        with suppress(FileExistsError):
            os.mkdir("stalled")
            time.sleep(100)
        return [value, *values][-1]

    script = "out = FOREACH (GROUP a ALL) { s = ORDER a BY v DESC; GENERATE last(s.v); }"
    options = {"inputs": {"a": table(20_000, 0, seed=1)}, "functions": {"last": last}}
    done = run(script, outputs=["out"], workers=2, memory=1_000_000, **options)
    assert (done["out"].rows(), done.stats["tasks"]["backup"]) == ([(0,)], 1)
    assert not done.stats["jobs"][0]["spilled_bytes"]
    assert run(script, outputs=["out"], memory=500_000, **options).stats["jobs"][0]["spilled_bytes"]
