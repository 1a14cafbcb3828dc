"""What a storer writes, its loader gives back, and other programs read."""

import bz2
import csv
import gzip
import json
import lzma
import math

import duckdb
import fastavro
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from mrflow.runtime.core import types as t
from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.fs.compression import zstd
from tests.support.inputs import load, read
from tests.support.outputs import SAMPLES, numbers, store, table

FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "avro"]
FLAT = {name: SAMPLES[name] for name in ("boolean", "long", "double", "string", "date", "time")}


@pytest.mark.parametrize("target", ["out.{}", "out"])
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("columns", [SAMPLES, FLAT], ids=["every type", "flat"])
def test_a_format_gives_back_every_value(folder, target, format, columns):
    schema, frame = data = table(**columns)
    store(target := target.format(format), data, format)
    declared = {field.name: field.type for field in schema}
    for size in (200, 1 << 20):
        reading = read(load(target, None, declared), size)
        assert (reading.rows, reading.bad) == (frame.rows(), [])


@pytest.mark.parametrize("format", ["parquet", "avro"])
def test_a_typed_format_gives_back_the_types(folder, format):
    schema, _ = data = table(**SAMPLES)
    store(f"out.{format}", data)
    expected = {f.name: f.type for f in schema} | {"huge": t.Decimal(38, 0)}
    assert {f.name: f.type for f in load(f"out.{format}").schema} == expected


@pytest.mark.parametrize("format", ["csv", "parquet", "avro"])
def test_floats_that_are_not_finite_survive(folder, format):
    store(f"out.{format}", table(x=(t.DOUBLE, [math.inf, -math.inf, math.nan, -0.0])))
    found = read(load(f"out.{format}", None, {"x": t.DOUBLE})).rows
    assert [str(x) for (x,) in found] == ["inf", "-inf", "nan", "-0.0"]


def test_json_warns_that_it_has_no_nan(folder):
    with tallying(tally := Tally()):
        store("out.jsonl", table(x=(t.DOUBLE, [math.nan]), y=(t.Bag(t.DOUBLE), [[1.0, math.inf]])))
    assert (folder / "out.jsonl").read_text() == '{"x":null,"y":[1.0,null]}\n'
    assert tally.warnings.total() == 2


def test_a_null_in_the_only_column_of_a_csv_is_still_a_row(folder):
    store("out.csv", table(s=(t.STRING, ["a", None, "", None])))
    assert read(load("out.csv")).rows == [("a",), (None,), ("",), (None,)]


@pytest.mark.parametrize("target", ["out.{}", "out"])
@pytest.mark.parametrize("format", FORMATS)
def test_no_rows_make_an_output_that_loads(folder, target, format):
    store(target := target.format(format), numbers([]), format)
    assert read(load(target, None, {"n": t.LONG})).rows == []


def test_pyarrow_and_duckdb_read_our_parquet(folder):
    _, frame = data = table(**SAMPLES)
    store("out.parquet", data, row_group_size=1)
    assert pq.ParquetFile("out.parquet").num_row_groups == 4
    found = pq.read_table("out.parquet").to_pylist(maps_as_pydicts="strict")
    assert found == frame.to_dicts()
    names = [name for name in SAMPLES if name != "time"]
    rows = duckdb.sql("SELECT * EXCLUDE (time) FROM 'out.parquet'").fetchall()
    assert rows == frame.select(names).rows()
    query = "SELECT typeof(json), epoch_us(time) FROM 'out.parquet' WHERE long > 0"
    assert duckdb.sql(query).fetchall() == [("JSON", 1709209801123456)]


@pytest.mark.parametrize(
    "name", ["out.csv", "out.tsv", "out.jsonl", "out.json", "out.csv.gz", "out.jsonl.zst"]
)
def test_duckdb_reads_our_text(folder, name):
    days = SAMPLES["date"][1][1:2] * 4
    store(
        name,
        table(n=SAMPLES["long"], s=(t.STRING, ['a,"b"\tc', "x\ny", None, "é"]), d=(t.DATE, days)),
    )
    assert (
        duckdb.sql(f"FROM '{name}'").fetchall()
        == read(load(name, None, {"n": t.LONG, "s": t.STRING, "d": t.DATE})).rows
    )


def test_pyarrow_reads_our_csv_and_fastavro_our_avro(folder):
    _, frame = data = table(**{name: SAMPLES[name] for name in ("long", "double", "time")})
    store("out.csv.gz", data)
    assert pyarrow.csv.read_csv("out.csv.gz").to_pylist() == frame.to_dicts()
    for columns in (FLAT, SAMPLES):
        _, frame = data = table(**columns)
        store("out.avro", data, overwrite=True)
        with open("out.avro", "rb") as file:
            assert list(fastavro.reader(file)) == frame.to_dicts()


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zst"])
def test_compressed_parts_join_into_one_file(folder, extension):
    unpack = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd()}[extension].decompress
    store(f"out.csv.{extension}", numbers(range(5)))
    store(f"out.json.{extension}", numbers(range(5)))
    assert unpack((folder / f"out.csv.{extension}").read_bytes()) == b"n\n0\n1\n2\n3\n4\n"
    document = json.loads(unpack((folder / f"out.json.{extension}").read_bytes()))
    assert document == [{"n": n} for n in range(5)]


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "zstandard"])
def test_avro_codecs(folder, codec):
    store("out.avro", numbers(range(5)), compression=codec)
    assert read(load("out.avro")).rows == [(n,) for n in range(5)]


def test_a_folder_is_compressed_by_an_option(folder):
    store("out", numbers(range(3)), "csv", compression="gzip")
    names = sorted(path.name for path in (folder / "out").iterdir())
    assert names == ["_SUCCESS", "part-00000.csv.gz", "part-00001.csv.gz"]
    assert read(load("out")).rows == [(0,), (1,), (2,)]


def test_csv_options(folder):
    data = table(a=(t.DOUBLE, [1.5, None, 2.0]), b=(t.STRING, ["é;", "x", "y"]))
    store("out.csv", data, "csv", ";", decimal=",", null="NA", newline="\r\n", encoding="utf-16")
    assert (folder / "out.csv").read_bytes() == 'a;b\r\n1,5;"é;"\r\nNA;x\r\n2,0;y\r\n'.encode(
        "utf-16"
    )
    with pytest.raises(RunError, match="ascii has no 'é'"):
        store("other.csv", data, encoding="ascii")


def test_text_for_a_spreadsheet_stays_text(folder):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "plain"]
    data = table(**{"=name": (t.STRING, texts), "n": (t.LONG, [-1] * len(texts))})
    store("exact.csv", data)
    store("excel.csv", data, excel=True)
    with open("exact.csv", newline="") as exact, open("excel.csv", encoding="utf-8-sig") as excel:
        assert [row[0] for row in csv.reader(exact)] == ["=name", *texts]
        header, *rows = csv.reader(excel)
    assert header == ["'=name", "n"]
    assert rows == [[f"'{text}", "-1"] for text in texts[:6]] + [["a;=1", "-1"], ["plain", "-1"]]
    assert '"a;=1"' in (folder / "excel.csv").read_text()


def test_text_and_records_write_values_as_they_are(folder):
    store("out.txt", table(line=(t.STRING, ['"a", b', None, ""])))
    assert (folder / "out.txt").read_text() == '"a", b\n\n\n'
    data = table(key=(t.BYTES, [b"\n", b"\xff", b"c"]), rest=(t.STRING, ["é", "ab", "cd"]))
    store("raw", data, "records", 3)
    assert read(load("raw", "records", None, 3)).rows == [(b"\n\xc3\xa9",), (b"\xffab",), (b"ccd",)]
    with pytest.raises(RunError, match=r"a row has 3 bytes, and records\(4\) needs 4"):
        store("other", data, "records", 4)


@pytest.mark.parametrize(
    ("target", "format", "options", "message"),
    [
        ("o.txt", None, {}, "writes one column, and there are 2"),
        ("o", "parquett", {}, "did you mean `parquet`"),
        ("o", "csv", {"hedaer": False}, "did you mean `header`"),
        ("o", "tsv", {"header": "no"}, "is true or false"),
        ("o.csv", None, {"compression": "gzip"}, "call it 'o.csv.gz'"),
        ("o.csv.gz", None, {"compression": "xz"}, "says gzip, and not xz"),
        ("o.parquet.gz", None, {}, "cannot write a gzip stream"),
        ("o.csv", None, {"partitioned_by": ["a"]}, "is one file"),
        ("o", None, {"partitioned_by": ["a", "b c"]}, "no columns for the files"),
        ("o.avro", None, {}, "cannot name a field `b c`"),
        ("", None, {}, "does not name a file"),
    ],
)
def test_what_cannot_be_written_is_refused(folder, target, format, options, message):
    with pytest.raises(BindError, match=message):
        store(target, table(**{"a": (t.LONG, [1]), "b c": (t.LONG, [2])}), format, **options)
    assert not list(folder.iterdir())
