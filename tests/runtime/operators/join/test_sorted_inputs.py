"""Merge joins and groups of sorted inputs, at every split size and with false claims of order."""

import gzip
import random

import duckdb
import polars as pl
import pytest

import mrflow
from tests.support.scripts import rows, run, write

LOADS = """
a = LOAD 'a.csv' AS (k: long, x: string) SORTED BY k;
b = LOAD 'b.csv' AS (k: long, y: string) SORTED BY k;
"""


def keyed(column, keys):
    return f"k,{column}\n" + "".join(f"{'' if k is None else k},r{n}\n" for n, k in enumerate(keys))


def jobs(script, **options):
    done = run(script, outputs=["j"], **options)
    return done["j"].rows(), done.stats["jobs"]


@pytest.mark.parametrize("split_size", [*range(1, 24, 2), 1000])
@pytest.mark.parametrize("broken", ["a", "b"])
def test_a_false_claim_names_its_place(folder, broken, split_size):
    write({"a.csv": keyed("x", [1, 2, 3]), "b.csv": keyed("y", [1, 2, 3])})
    write({f"{broken}.csv": keyed("x" if broken == "a" else "y", [1, 3, 2])})
    with pytest.raises(mrflow.RunError, match=rf"not sorted by k: at {broken}.csv, line 4"):
        rows(LOADS + "j = JOIN a BY k, b BY k;", split_size=split_size)


@pytest.mark.parametrize("options", [{}, {"split_size": 8}, {"optimize": False, "split_size": 5}])
def test_a_break_in_an_unmatched_tail_is_found(folder, options):
    write({"a.csv": keyed("x", [1]), "b.csv": keyed("y", [1, 5, 6, 9, 7])})
    with pytest.raises(mrflow.RunError, match=r"b.csv, line 6, 7 comes after 9"):
        rows(LOADS + "j = JOIN a BY k, b BY k;", **options)


@pytest.mark.parametrize("split_size", [1, 6, 1000])
def test_order_does_not_survive_a_union(folder, split_size):
    write({"a.csv": "k\na\nb\n", "b.csv": "k\na\nb\n"})
    script = """
    a = LOAD 'a.csv' SORTED BY k;
    b = LOAD 'b.csv' SORTED BY k;
    u = UNION a, b;
    n = FOREACH (GROUP u BY k) GENERATE group, COUNT(u);
    """
    assert sorted(rows(script, split_size=split_size)) == [("a", 2), ("b", 2)]


@pytest.mark.parametrize("split_size", [1, 3, 5, 10, 1000])
def test_a_run_of_equal_keys_crosses_splits(folder, split_size):
    write({"a.csv": keyed("x", [1, 2, 2]), "b.csv": keyed("y", [1, 2, 2])})
    script = "m = JOIN a BY k, b BY k; j = FOREACH (GROUP m BY a::k) GENERATE group, COUNT(m);"
    found, [job] = jobs(LOADS + script, split_size=split_size)
    assert sorted(found) == [(1, 1), (2, 4)]
    assert (job["joins"], job["shuffle_records"]) == (["merge"], 0)


@pytest.mark.parametrize("split_size", [40, 10_000])
@pytest.mark.parametrize("how", ["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
def test_each_kind_of_merge_join(folder, how, split_size):
    rng = random.Random(how)
    for name, column, low in (("a", "x", 0), ("b", "y", 8)):
        keys = sorted(rng.randrange(low, low + 25) for _ in range(30))
        write({f"{name}.csv": keyed(column, [None, None, *keys])})
    found, [job] = jobs(LOADS + f"j = JOIN a BY k {how}, b BY k;", split_size=split_size)
    expected = duckdb.sql(f"FROM 'a.csv' a {how} JOIN 'b.csv' b ON a.k = b.k").fetchall()
    assert sorted(found, key=repr) == sorted(expected, key=repr)
    assert job["joins"] == ["merge"]


def test_three_sorted_inputs_merge_in_one_job(folder):
    write({"a.csv": keyed("x", range(40)), "b.csv": keyed("y", range(0, 40, 2))})
    pl.DataFrame({"k": range(0, 40, 3)}).write_parquet("c.parquet", row_group_size=4)
    script = "c = LOAD 'c.parquet' SORTED BY k; j = JOIN a BY k, b BY k, c BY k;"
    found, [job] = jobs(LOADS + script, split_size=100)
    assert sorted(row[0] for row in found) == list(range(0, 40, 6))
    assert job["joins"] == ["merge", "merge"]


@pytest.mark.parametrize("split_size", range(4, 40, 5))
def test_a_cut_inside_a_quoted_field(folder, split_size):
    write({"a.csv": 'k,x\n1,"a\n9,b\n0,c"\n2,d\n3,"\n1,e"\n', "b.csv": keyed("y", [1, 2, 3])})
    found = rows(LOADS + "j = JOIN a BY k, b BY k;", split_size=split_size)
    assert sorted(row[:2] for row in found) == [(1, "a\n9,b\n0,c"), (2, "d"), (3, "\n1,e")]


@pytest.mark.parametrize("first", ["{}", "k{}"])
def test_inputs_sorted_by_more_than_the_key(folder, first):
    keys = sorted(first.format(n // 3) if "k" in first else n // 3 for n in range(60))
    lines = "".join(f"{key},{n}\n" for n, key in enumerate(keys))
    write({"a.csv": "k,x\n" + lines, "b.csv": "k,y\n" + lines})
    script = (
        "a = LOAD 'a.csv' SORTED BY k, x; b = LOAD 'b.csv' SORTED BY k; j = JOIN a BY k, b BY k;"
    )
    found, [job] = jobs(script, split_size=150)
    assert (len(found), job["joins"]) == (180, ["merge"])
    assert sum(task["records_in"] > 0 for task in job["tasks"]) > 3


def test_a_compressed_input_is_not_merged(folder):
    write({"a.csv.gz": gzip.compress(keyed("x", [1, 2]).encode()), "b.csv": keyed("y", [2, 3])})
    found, [job] = jobs(LOADS.replace("a.csv", "a.csv.gz") + "j = JOIN a BY k, b BY k;")
    assert found == [(2, "r1", 2, "r0")]
    assert job["joins"] == ["broadcast"]
