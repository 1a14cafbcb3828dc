"""Parquet as other programs write it: read whole, pruned by statistics, sampled and cut."""

import datetime as dt
import math
import random
import uuid
from decimal import Decimal as D
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mrflow.runtime.core import types as t
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column, IsNull, Literal
from mrflow.runtime.fs import storage
from mrflow.runtime.functions import Env, compare, is_in
from mrflow.runtime.io.base import Request
from tests.support.inputs import load, read, read_splits
from tests.support.scripts import rows

pytestmark = pytest.mark.usefixtures("folder")
NOON = dt.datetime(2020, 1, 2, 12, tzinfo=dt.UTC)


def save(path, group=None, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=group)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_dictionary": False, "data_page_version": "2.0", "compression": "zstd"},
        {"write_page_index": True, "data_page_size": 16, "write_statistics": False},
    ],
)
def test_every_row_comes_once_at_every_split_size(options, monkeypatch):
    monkeypatch.setattr(thresholds, "parquet_batch_bytes", 300)
    data = {
        "n": range(30),
        "s": [f"s{n % 4}" for n in range(30)],
        "l": [[n] * (n % 3) for n in range(30)],
    }
    pq.write_table(pa.table(data), "in.parquet", row_group_size=7, **options)
    for size in (1, 100, 1000, 1 << 20):
        reading = read(load("in.parquet"), size, columns=["l", "n"], places=True)
        assert reading.rows == list(zip(data["l"], data["n"], strict=True))
        assert reading.places == [("in.parquet", n + 1) for n in range(30)]
        assert len(read(load("in.parquet"), size, columns=[]).rows) == 30


@pytest.mark.parametrize(
    ("kind", "value", "type_", "expected"),
    [
        (pa.int8(), -1, t.LONG, -1),
        (pa.uint64(), 2**64 - 1, t.BIGINTEGER, 2**64 - 1),
        (pa.float32(), 0.5, t.DOUBLE, 0.5),
        (pa.timestamp("ns"), NOON, t.DATETIME, NOON),
        (pa.timestamp("ms", "Asia/Tokyo"), NOON, t.DATETIME, NOON),
        (pa.time64("us"), dt.time(1, 2, 3, 500), t.STRING, "01:02:03.000500"),
        (pa.dictionary(pa.int8(), pa.string()), "a", t.STRING, "a"),
        (pa.binary(2), b"ab", t.BYTES, b"ab"),
        (pa.list_(pa.int16(), 2), [1, 2], t.Bag(t.LONG), [1, 2]),
        (
            pa.struct({"a": pa.timestamp("s")}),
            {"a": NOON},
            t.Tuple.of([("a", t.DATETIME)]),
            {"a": NOON},
        ),
        (pa.map_(pa.string(), pa.int8()), {"k": 1}, t.Map(t.LONG), {"k": 1}),
        (
            pa.map_(pa.int8(), pa.string()),
            {1: "a"},
            t.Bag(t.Tuple.of([("key", t.LONG), ("value", t.STRING)])),
            [{"key": 1, "value": "a"}],
        ),
        (pa.null(), None, t.NULL, None),
    ],
    ids=str,
)
def test_the_types_of_other_programs(kind, value, type_, expected):
    save("in.parquet", x=pa.array([value, None], kind))
    source = load("in.parquet")
    assert (source.schema["x"], read(source).rows) == (type_, [(expected,), (None,)])


def test_files_of_duckdb_polars_and_old_spark():
    key = uuid.UUID(int=7)
    duckdb.sql(
        f"""COPY (SELECT '{{"a":1}}'::JSON j, 1.5::DECIMAL(4,1) d, '{key}'::UUID u)
        TO 'duck.parquet'"""
    )
    assert load("duck.parquet").schema["j"] == t.JSON
    assert read(load("duck.parquet")).rows == [('{"a":1}', D("1.5"), key.bytes)]
    pl.DataFrame({"c": pl.Series(["a"], dtype=pl.Categorical), "*": 1, "": 2}).write_parquet(
        "polars.parquet"
    )
    assert load("polars.parquet").schema.names == ("c", "*", "$2")
    assert read(load("polars.parquet")).rows == [("a", 1, 2)]
    pq.write_table(pa.table({"t": [NOON]}), "spark.parquet", use_deprecated_int96_timestamps=True)
    assert read(load("spark.parquet")).rows == [(NOON,)]


def test_small_files_are_decoded_together_and_keep_their_paths():
    for n in range(3):
        save(f"in/k={n}/p.parquet", n=[n] * n or pa.array([], pa.int64()))
    reading = read(load("in", with_path=True), places=True)
    assert reading.rows == [(n, n, f"in/k={n}/p.parquet") for n in (1, 2, 2)]
    assert [number for _, number in reading.places] == [1, 1, 2]


def test_a_url_is_read_by_ranges():
    save("in.parquet", 2, a=[1, 2, 3], b=["x", "y", "z"], c=[4, 5, 6])
    storage.copy("in.parquet", "memory://parquet/in.parquet")
    assert read(load("memory://parquet/in.parquet"), 1, ["c", "a"]).rows == [(4, 1), (5, 2), (6, 3)]
    storage.remove("memory://parquet")


def test_as_picks_by_name_and_casts():
    save("in.parquet", Id=["1", "x", "3"], other=[0, 0, 0], n=[1, 2, 3])
    reading = read(load("in.parquet", None, {"n": t.DOUBLE, "id": t.LONG}), places=True)
    assert (reading.rows, [number for _, number in reading.places]) == (
        [(1.0, 1), (3.0, 3)],
        [1, 3],
    )
    assert [record.place.number for record in reading.bad] == [2]
    with pytest.raises(BindError, match="did you mean `other`"):
        load("in.parquet", None, {"otehr": None})


def test_as_does_not_round_a_number_in_silence():
    save("in.parquet", x=[1.0, 3.9])
    reading = read(load("in.parquet", None, {"x": t.LONG}))
    assert (reading.rows, len(reading.bad)) == ([(1,)], 1)


def test_files_that_differ_are_never_misread():
    save("in/a.parquet", x=[1.5], y=["a"])
    save("in/b.parquet", y=["b"], x=pa.array([2], pa.int32()))
    assert read(load("in")).rows == [(1.5, "a"), (2.0, "b")]
    for columns, message in [
        ({"x": ["3"], "y": ["c"]}, "has `x` as string, and not double"),
        ({"x": [3.0]}, "has no column `y`"),
    ]:
        save("in/c.parquet", **columns)
        with pytest.raises(RunError, match=f"in/c.parquet {message}"):
            read(load("in"))
    assert read(load("in", ragged=True)).rows[-1] == (3.0, None)


def test_sparks_timestamps_keep_years_that_nanoseconds_cannot_hold():
    times = [NOON.replace(year=year) for year in (1500, 2020, 9999)]
    table = pa.table({"at": times, "inner": [[{"at": each}] for each in times]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(load("in.parquet")).rows == [(each, [{"at": each}]) for each in times]


def test_a_damaged_file_is_named():
    save("good.parquet", n=[1, 2, 3], s=["a", "b", "c"])
    good = Path("good.parquet").read_bytes()
    for data in (b"", b"n\n1\n", good[:-5], good[200:]):
        Path("bad.parquet").write_bytes(data)
        with pytest.raises(RunError, match=r"bad\.parquet cannot be read as Parquet"):
            read(load("bad.parquet", None, {"n": t.LONG, "s": t.STRING}))


ASCENDING = {
    "long": (t.LONG, pa.int32(), [-5, -1, 0, 7]),
    "unsigned": (t.LONG, pa.uint32(), [0, 1, 2**31, 2**32 - 1]),
    "double": (t.DOUBLE, pa.float64(), [-math.inf, -0.0, 0.1, math.nan]),
    "decimal": (
        t.Decimal(20, 2),
        pa.decimal128(20, 2),
        [D("-3.10"), D("-0.01"), D("2.50"), D("300.00")],
    ),
    "string": (t.STRING, pa.string(), ["", "a" * 5000, "z", "é"]),
    "date": (t.DATE, pa.date32(), [dt.date(year, 1, 1) for year in (1900, 1970, 2000, 2100)]),
    "time": (t.DATETIME, pa.timestamp("ms"), [NOON + dt.timedelta(days) for days in range(4)]),
}


@pytest.mark.parametrize("name", ASCENDING)
def test_statistics_skip_row_groups_but_no_matching_row(name):
    type_, kind, values = ASCENDING[name]
    stored = [values[0]] * 2 + [None] * 2 + values[1:3] + [values[2], values[3], values[3], None]
    save("in.parquet", 2, x=pa.array(stored, kind), row=range(len(stored)))
    source, column, literals = (
        load("in.parquet"),
        Column("x", type_),
        [Literal(v, type_) for v in values],
    )
    frame = pl.DataFrame({"x": stored}, {"x": type_.dtype})
    predicates = [IsNull(column), is_in(column, literals[1:2] * 4, Env())]
    for operator in ("<", "<=", "==", ">", ">=", "!="):
        predicates += [compare(operator, column, literal, Env()) for literal in literals]
        predicates.append(compare(operator, literals[2], column, Env()))
    skipped = 0
    for predicate in predicates:
        request = Request(("x", "row"), predicate)
        found = [
            row for _, row in read_splits(source, source.splits(1 << 20, request), request).rows
        ]
        assert set(evaluate(frame, {"p": predicate}).frame["p"].arg_true()) <= set(found), predicate
        skipped += len(stored) - len(found)
    assert skipped > 2 * len(predicates)


@pytest.mark.parametrize("statistics", [True, False])
def test_cuts_fall_before_the_first_row_at_each_bound(statistics):
    keys = [None] * 3 + sorted(random.Random(1).choices(range(20), k=60))
    Path("in").mkdir()
    for n, part in enumerate([keys[:25], [], keys[25:]]):
        data = pa.table({"k": pa.array(part, pa.int64())})
        pq.write_table(data, f"in/{n}.parquet", row_group_size=6, write_statistics=statistics)
    source, request, bounds = load("in"), Request(("k",)), [0, 5, 6, 13, 19, 50]
    ranges = [
        read_splits(source, each, request).rows
        for each in source.cut(("k",), [(b,) for b in bounds])
    ]
    edges = zip([-2, *bounds], [*bounds, 99], strict=True)
    assert ranges == [
        [(k,) for k in keys if low <= (-1 if k is None else k) < high] for low, high in edges
    ]
    sampled = [
        k for (k,) in read_splits(source, source.samples(8, 20), request).rows if k is not None
    ]
    assert 4 <= len(sampled) < 40 and sampled == sorted(sampled)


def test_a_merge_join_of_parquet_files_and_a_false_claim():
    save("a.parquet", 3, k=[n // 2 for n in range(20)])
    save("b.parquet", 4, k=list(range(0, 12, 3)))
    script = "a = LOAD 'a.parquet' SORTED BY k; b = LOAD 'b.parquet' SORTED BY k;"
    script += "j = JOIN a BY k, b BY k;"
    assert rows(script, split_size=300) == [(k, k) for k in (0, 0, 3, 3, 6, 6, 9, 9)]
    save("b.parquet", 2, k=[0, 6, 3, 9])
    with pytest.raises(RunError, match=r"b\.parquet, row 3"):
        rows(script, split_size=300)


@pytest.mark.parametrize(("slots", "count"), [(1, 1), (2, 2), (3, 3), (64, 3)])
def test_a_file_is_shared_among_the_slots_but_not_too_finely(slots, count):
    save("a.parquet", group=75_000, n=pl.int_range(900_000, eager=True).to_arrow())
    source, request = load("a.parquet"), Request(("n",), slots=slots)
    splits = source.splits(32 << 20, request)
    assert len(splits) == count
    edges = [(piece.start, piece.end or 900_000) for split in splits for piece in split.pieces]
    assert [0, *(end for _, end in edges)] == [*(start for start, _ in edges), 900_000]
