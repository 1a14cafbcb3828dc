"""Folders by key, manifests of sorted outputs, and the files of Pig's storers."""

import json
import os
from pathlib import Path

import duckdb
import pyarrow.dataset
import pytest

from mrflow.runtime.core import types as t
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.io.files.folders import NULL_FOLDER
from tests.support.inputs import load, read
from tests.support.outputs import SAMPLES, numbers, store, table
from tests.support.scripts import rows, run, run_cli, write

KEYS = [
    "a/b",
    "..",
    ".",
    "",
    " ",
    None,
    NULL_FOLDER,
    "100%",
    "%41",
    "k=v",
    "é😀",
    "a\nb\0",
    "*[x]",
    "_a",
]


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_any_text_is_a_key(folder, format):
    data = table(n=(t.LONG, list(range(len(KEYS)))), key=(t.STRING, KEYS))
    store("out", data, format, partitioned_by=["key"], rows=5)
    assert os.listdir() == ["out"]
    assert sorted(read(load("out")).rows) == data[1].rows()


def test_other_programs_read_the_keys(folder):
    keys = ["a/b", "é x", "100%", None]
    store("out", table(n=(t.LONG, [0, 1, 2, 3]), key=(t.STRING, keys)), partitioned_by=["key"])
    found = pyarrow.dataset.dataset("out", partitioning="hive").to_table().sort_by("n")
    assert found["key"].to_pylist() == keys
    query = "SELECT key FROM read_parquet('out/*/*.parquet', hive_partitioning=true) ORDER BY n"
    assert duckdb.sql(query).fetchall() == [(key,) for key in keys]


def test_keys_keep_their_types(folder):
    keys = {name: SAMPLES[name] for name in ("boolean", "date", "money", "time")}
    schema, frame = data = table(n=(t.LONG, [0, 1, 2, 3]), code=(t.STRING, list("1212")), **keys)
    store("out", data, partitioned_by=schema.names[1:])
    assert load("out").schema == schema
    assert sorted(read(load("out")).rows) == frame.rows()


def test_a_partitioned_output_without_rows_keeps_its_columns(folder):
    store("out", table(n=(t.LONG, []), key=(t.STRING, [])), partitioned_by=["key"])
    assert load("out").schema.names == ("n", "key")


def test_a_key_that_is_too_long_for_a_folder_is_named(folder):
    with pytest.raises(RunError, match="a value of `key` is too long"):
        store("out", table(n=(t.LONG, [1]), key=(t.STRING, ["x" * 300])), partitioned_by=["key"])
    assert not os.listdir()


@pytest.mark.parametrize("target", ["out.csv", "out.parquet", "out", "memory://sorted/out"])
def test_a_manifest_gives_the_order_back(folder, target):
    store(target, numbers(range(5)), sorted_by=("n",), overwrite=True)
    assert load(target).sorted_by == ("n",)
    assert load(target, None, {"n": t.STRING}).sorted_by == ()
    store(target, numbers([2, 1]), overwrite=True)
    assert load(target).sorted_by == ()


@pytest.mark.parametrize(
    "change",
    [
        lambda: (
            write({"out/part-00000.csv": "n\n9\n1\n"}) or os.utime("out/part-00000.csv", (1, 1))
        ),
        lambda: write({"out/part-00009.csv": "n\n0\n"}),
        lambda: os.remove("out/part-00001.csv"),
        lambda: write({"out/.mrflow.json": "{"}),
        lambda: write(
            {
                "out/.mrflow.json": Path("out/.mrflow.json")
                .read_text()
                .replace('"version": 1', '"version": 2')
            }
        ),
    ],
    ids=["edited", "added", "removed", "damaged", "later version"],
)
def test_a_manifest_that_no_longer_matches_is_not_trusted(folder, change):
    store("out", numbers(range(5)), "csv", sorted_by=("n",))
    change()
    assert load("out").sorted_by == ()


def test_a_stored_order_gives_a_later_script_a_merge_join(folder):
    write({"a.csv": "k,v\n3,c\n1,a\n2,b\n"})
    run("a = ORDER (LOAD 'a.csv') BY k; STORE a INTO 'left'; STORE a INTO 'right.csv';")
    script = "a = LOAD 'left'; b = LOAD 'right.csv'; j = JOIN a BY k, b BY k;"
    jobs = json.loads(run_cli("explain", "-c", script + "DUMP j;", "--format", "json").out)["jobs"]
    assert [job["joins"] for job in jobs] == [["merge"]]
    assert rows(script, split_size=8) == [(1, "a", 1, "a"), (2, "b", 2, "b"), (3, "c", 3, "c")]


PIG = "a = LOAD 'in' AS (k:chararray, x:double, b:{(n:int)}, m:map[int]);"
PIG_INPUT = 'a,"b\t1e7\t{(1),(2)}\t[k#1]\nc\t\t{}\t\n'


@pytest.mark.parametrize(
    ("storer", "text"),
    [
        ("PigStorage()", 'a,"b\t1.0E7\t{(1),(2)}\t[k#1]\nc\t\t{}\t\n'),
        (r"PigStorage('\\u0001')", 'a,"b\x011.0E7\x01{(1),(2)}\x01[k#1]\nc\x01\x01{}\x01\n'),
        (
            "org.apache.pig.piggybank.storage.CSVExcelStorage"
            "(',', 'NO_MULTILINE', 'WINDOWS', 'WRITE_OUTPUT_HEADER')",
            'k,x,b,m\r\n"a,""b",1.0E7,"{(1),(2)}",[k#1]\r\nc,,{},\r\n',
        ),
        (
            "JsonStorage()",
            '{"k":"a,\\"b","x":10000000.0,"b":[{"n":1},{"n":2}],"m":{"k":"1"}}\n'
            '{"k":"c","x":null,"b":[],"m":null}\n',
        ),
    ],
)
def test_pig_storers_write_what_pig_does(folder, storer, text):
    write({"in": PIG_INPUT})
    run(f"{PIG} STORE a INTO 'out.csv' USING {storer};", pig=True)
    assert Path("out.csv/part-m-00000").read_bytes().decode() == text
    assert Path("out.csv/_SUCCESS").read_bytes() == b""


@pytest.mark.parametrize(
    ("storer", "loader"),
    [
        (r"PigStorage('\t', '-schema')", "PigStorage()"),
        ("JsonStorage()", "JsonLoader()"),
        ("AvroStorage()", "AvroStorage()"),
        ("parquet.pig.ParquetStorer()", "parquet.pig.ParquetLoader()"),
    ],
)
def test_pig_storers_keep_the_schema(folder, storer, loader):
    write({"in": PIG_INPUT})
    run(f"{PIG} STORE a INTO 'out' USING {storer};", pig=True)
    later = f"a = LOAD 'out' USING {loader}; b = FOREACH a GENERATE k, x + 1, SUM(b.n), m#'k';"
    assert rows(later, pig=True) == [('a,"b', 1e7 + 1, 3, 1), ("c", None, None, None)]


def test_pig_names_reduced_parts_and_can_overwrite(folder):
    write({"in": "b\t1\na\n"})
    script = r"a = ORDER (LOAD 'in') BY $0;"
    script += "STORE a INTO 'out.gz' USING PigStorage(',', '-overwrite true');"
    for _ in range(2):
        run(script, pig=True)
    assert sorted(name for name in os.listdir("out.gz") if name[0] != ".") == [
        "_SUCCESS",
        "part-r-00000.gz",
    ]
    assert read(load("out.gz", "text")).rows == [("a",), ("b,1",)]


def test_dump_styles(folder):
    write({"in": PIG_INPUT, "in.csv": 'k,n\n"a,b",1\n,2\n'})
    dumped = run_cli("run", "--pig", "-c", f"{PIG} DUMP a;").out
    assert dumped == '(a,"b,1.0E7,{(1),(2)},[k#1])\n(c,,{},)\n'
    script = "a = LOAD 'in.csv'; DUMP a;"
    assert run_cli("run", "-c", script).out == 'k,n\n"a,b",1\n,2\n'
    assert (
        run_cli("run", "-c", script, "--format", "jsonl").out
        == '{"k":"a,b","n":1}\n{"k":null,"n":2}\n'
    )
