"""Avro, protocol buffers, whole files, fixed records and frames in memory."""

import datetime as dt
import gzip
import pickle
import uuid
from decimal import Decimal as D
from pathlib import Path

import fastavro
import polars as pl
import pytest

from mrflow.runtime.core import types as t
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.dtypes import conform
from mrflow.runtime.io.frames import FrameInput
from mrflow.runtime.io.protobuf.messages import Definition
from mrflow.runtime.io.varints import varint
from tests.support.inputs import load, read, read_splits
from tests.support.outputs import store, table
from tests.support.scripts import rows, run, write

pytestmark = pytest.mark.usefixtures("folder")
NOON = dt.datetime(2020, 1, 2, 12, tzinfo=dt.UTC)


def save_avro(path, fields, records, **options):
    schema = {"type": "record", "name": "Row", "namespace": "a.b"}
    schema["fields"] = [{"name": name, "type": type_} for name, type_ in fields.items()]
    with open(path, "wb") as file:
        fastavro.writer(file, schema, records, **options)


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2"])
def test_avro_at_every_split_size_even_with_its_marker_in_the_data(codec):
    marker = b"0123456789abcdef"
    records = [{"n": n, "b": marker * (n % 2)} for n in range(12)]
    fields = {"n": "int", "b": ["bytes", "null"]}
    save_avro("in.avro", fields, records, codec=codec, sync_interval=30, sync_marker=marker)
    for size in (40, 300, 1 << 20):
        assert rows("a = LOAD 'in.avro';", split_size=size) == [tuple(r.values()) for r in records]


def test_avro_types():
    cases = {
        "enum": ({"type": "enum", "name": "E", "symbols": ["A"]}, "A", "string", "A"),
        "again": (["null", "E"], None, "string", None),
        "fixed": ({"type": "fixed", "name": "F", "size": 1}, b"x", "bytes", b"x"),
        "uuid": (
            {"type": "string", "logicalType": "uuid"},
            str(uuid.UUID(int=1)),
            "string",
            str(uuid.UUID(int=1)),
        ),
        "time": ({"type": "long", "logicalType": "timestamp-millis"}, NOON, "datetime", NOON),
        "money": (
            {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1},
            D("1.5"),
            "decimal(4,1)",
            D("1.5"),
        ),
        "mixed": (["int", "string"], "1", "json", '"1"'),
        "next": (["null", "a.b.Row"], None, "json", None),
    }
    save_avro("in.avro", {n: c[0] for n, c in cases.items()}, [{n: c[1] for n, c in cases.items()}])
    source = load("in.avro")
    assert [str(field.type) for field in source.schema] == [case[2] for case in cases.values()]
    assert read(source).rows == [tuple(case[3] for case in cases.values())]


def test_avro_that_is_cut_short_is_an_error():
    save_avro("in.avro", {"n": "long"}, [{"n": 1}])
    for data in (Path("in.avro").read_bytes()[:-4], b"n\n1\n", b""):
        write({"bad.avro": data})
        with pytest.raises(RunError, match=r"bad\.avro cannot be read as Avro"):
            read(load("bad.avro", None, {"n": t.LONG}))


PROTO = """
syntax = "proto2";
package maps;
import "google/protobuf/timestamp.proto";
message Tile {
  enum Kind { LAND = 1; SEA = 2; }
  required int32 x = 1;
  optional uint64 zoom = 2 [default = 7];
  optional Kind kind = 3;
  repeated string tags = 4;
  repeated group Layer = 5 { optional bytes pixels = 6; optional float alpha = 7; }
  map<string, int32> counts = 8;
  map<int32, bool> flags = 9;
  optional google.protobuf.Timestamp taken = 10;
  oneof source { string url = 11; int64 id = 12; }
  optional Tile parent = 13;
}
"""


@pytest.fixture(scope="module")
def tile(tmp_path_factory):
    """The definition and its file, compiled once."""
    path = tmp_path_factory.mktemp("proto") / "tile.proto"
    path.write_text(PROTO)
    return Definition.compile(str(path), "Tile").message, str(path)


def delimited(*messages):
    return b"".join(varint(len(data)) + data for data in messages)


def test_protobuf_in_and_out(tile):
    Tile, proto = tile
    full = Tile(
        x=1, zoom=2**64 - 1, kind="SEA", tags=["a", "é"], layer=[{"pixels": b"\xff", "alpha": 0.5}],
        counts={"k": 1}, flags={2: True}, taken=NOON, id=0, parent=Tile(x=5),
    )  # fmt: skip
    write({"in.pb": delimited(full.SerializeToString(), Tile(x=2).SerializeToString())})
    assert read(load("in.pb", "protobuf", None, proto, "maps.Tile")).rows == [
        (
            *(1, 2**64 - 1, "SEA", ["a", "é"], [{"pixels": b"\xff", "alpha": 0.5}], {"k": 1}),
            *([{"key": 2, "value": True}], NOON, None, 0, b"\x08\x05"),
        ),
        (2, 7, "LAND", [], [], {}, [], None, None, None, None),
    ]
    using = f"USING protobuf('{proto}', 'Tile'"
    run(f"a = LOAD 'in.pb' {using}, defaults=false); STORE a INTO 'out.pb' {using});")
    assert Path("out.pb").read_bytes() == Path("in.pb").read_bytes()


def test_protobuf_faults(tile):
    _, proto = tile
    write({"in.pb": delimited(b"\x08\x01", b"\xff", b"\x10\x01"), "short.pb": b"\x05\x08"})
    reading = read(load("in.pb", "protobuf", {"x": None}, proto, "Tile"))
    assert (reading.rows, [record.place.number for record in reading.bad]) == ([(1,)], [2, 3])
    with pytest.raises(RunError, match=r"short\.pb, message 1: it ends too soon"):
        read(load("short.pb", "protobuf", None, proto, "Tile"))
    with pytest.raises(BindError, match="did you mean `Tile`"):
        load("in.pb", "protobuf", None, proto, "Tiles")
    write({"broken.proto": "message {"})
    with pytest.raises(BindError, match=r"broken\.proto:1"):
        load("in.pb", "protobuf", None, "broken.proto", "Tile")


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({"x": (t.LONG, [1]), "zom": (t.LONG, [1])}, BindError, "did you mean `zoom`"),
        ({"zoom": (t.LONG, [1])}, BindError, "requires `x`"),
        ({"x": (t.DOUBLE, [1.5])}, BindError, "cannot hold a double"),
        ({"x": (t.LONG, [2**31])}, RunError, "out of range"),
        ({"x": (t.LONG, [None])}, RunError, "missing required"),
        ({"x": (t.LONG, [1]), "url": (t.STRING, ["a"]), "id": (t.LONG, [1])}, RunError, "only one"),
    ],
)
def test_rows_that_do_not_fit_a_message(tile, columns, error, message):
    with pytest.raises(error, match=message):
        store("out.pb", table(**columns), "protobuf", tile[1], "Tile")


def test_files_gives_a_row_for_each_file():
    write({"in/a": b"\xff\n", "in/b.gz": gzip.compress(b"packed"), "in/empty": b""})
    for size in (1, 1 << 20):
        found = read(load("in", "files"), size).rows
        assert found == [("in/a", b"\xff\n"), ("in/b.gz", b"packed"), ("in/empty", b"")]
    with pytest.raises(BindError, match="AS can only rename"):
        load("in", "files", {"content": t.STRING})


def test_records_at_every_split_size_and_a_short_last_one():
    records = [bytes([n, 10, 255]) for n in range(7)]
    write({"in": b"".join(records) + b"x", "in.gz": gzip.compress(b"".join(records) + b"x")})
    for name in ("in", "in.gz"):
        for size in range(1, 25):
            reading = read(load(name, "records", None, 3), size)
            assert reading.rows == [(record,) for record in records]
            assert [str(record.place) for record in reading.bad] == [f"{name}, record 8"]
    source, request = load("in", "records", None, 3), Request(("record",))
    ranges = source.cut(("record",), [(records[2],), (b"\x05",)])
    assert [len(read_splits(source, each, request).rows) for each in ranges] == [2, 3, 2]


def test_a_frame_takes_our_types():
    frame, schema = conform(
        pl.DataFrame(
            {"n": pl.Series([1], dtype=pl.UInt8), "c": pl.Series(["a"], dtype=pl.Enum(["a"]))}
        )
        .with_columns(t=pl.lit(NOON).dt.convert_time_zone("Asia/Tokyo"))
        .with_columns(s=pl.struct(d=pl.duration(seconds=2, time_unit="ms"), c="c"))
    )
    assert str(schema) == "(n: long, c: string, t: datetime, s: (d: long, c: string))"
    assert frame.rows() == [(1, "a", NOON, {"d": 2_000_000, "c": "a"})]
    with pytest.raises(BindError, match="column `o`"):
        conform(pl.DataFrame({"o": pl.Series([object()], dtype=pl.Object)}))


@pytest.mark.parametrize("height", [0, 5, 700_000])
def test_a_frame_reaches_other_processes_without_riding_in_the_pickle(height):
    source = FrameInput("numbers", pl.select(n=pl.int_range(height)))
    request, pickled = Request(("n",)), pickle.dumps(source)
    assert len(pickled) < 5000
    copy, splits = pickle.loads(pickled), source.splits(3 << 20 if height > 5 else 16, request)
    frames = [batch.frame for split in splits for batch in copy.read(split, request, None, None)]
    assert pl.concat([source.schema.empty(), *frames])["n"].equals(pl.int_range(height, eager=True))
    assert source.fingerprint() != FrameInput("numbers", pl.DataFrame({"n": [9]})).fingerprint()
