"""Files whose columns, types or spellings differ from what a sample of them showed."""

import datetime as dt
import io
from decimal import Decimal
from pathlib import Path

import duckdb
import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrflow
from mrflow.runtime.data.kernels import thrift
from mrflow.runtime.data.kernels.thrift import I64, LIST, STRUCT, key
from tests.support.scripts import rejection, rows, write

pytestmark = pytest.mark.usefixtures("folder")
ALL = "a = LOAD 'a.csv';"


def with_odd_one(usual, odd):
    """The sample misses the line a fifth of the way into a large file."""
    line = f"{usual},padding of some length\n"
    write({"a.csv": "x,y\n" + line * 7000 + f"{odd},\n" + line * 30000})


@pytest.mark.parametrize(
    ("usual", "odd", "largest"),
    [
        ("0", "0.334", 0.334),
        ("2024-05-01", "2024-05-01 10:00", dt.datetime(2024, 5, 1, 10, 0, 0, 0, dt.UTC)),
    ],
)
def test_a_late_value_widens_the_type(usual, odd, largest):
    with_odd_one(usual, odd)
    assert rows(f"{ALL} m = FOREACH (GROUP a ALL) GENERATE MAX(a.x);") == [(largest,)]


@pytest.mark.parametrize(
    ("usual", "odd"), [("5", "007"), ("5", "-007"), ("0.5", "-07.5"), ("14/05/2024", "14/05/24")]
)
def test_a_late_value_is_never_misread(usual, odd):
    with_odd_one(usual, odd)
    with pytest.raises(mrflow.RunError, match="bad record"):
        rows(ALL)


@pytest.mark.parametrize(
    "text", ["1,1,5\n2,7,6\n3,8,9\n", "ann,30\nbob,41\n", "2024-01-01\n2024-01-02"]
)
def test_a_first_row_that_reads_as_data_is_refused(text):
    write({"a.csv": text})
    assert "header=false" in rejection(ALL).hint
    assert len(rows("a = LOAD 'a.csv' USING csv(header=false);")) == len(text.split())
    assert len(rows("a = LOAD 'a.csv' USING csv(header=true);")) == len(text.split()) - 1


def test_amounts():
    write({"a.csv": 'x\n"$1,250.50"\n$20.25\n-$9.00\n($3.00)\n'})
    with pytest.warns(mrflow.ScriptWarning, match="currency signs"):
        rows(ALL)
    assert rows("a = LOAD 'a.csv' AS (x: double);") == [(1250.5,), (20.25,), (-9.0,), (-3.0,)]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("City;Amount\nZürich;1,5\n", "City: string, Amount: double"),
        ('day,amount\n13.05.2024,"1,250.50"\n', "day: date, amount: double"),
    ],
)
def test_stating_the_inferred_types_changes_nothing(text, fields):
    write({"a.csv": text})
    assert rows(f"a = LOAD 'a.csv' AS ({fields});") == rows(ALL)


def test_lines_that_end_in_returns_but_for_the_last():
    write({"a.csv": "x,y\r1,a\r2,b\n"})
    assert rows(ALL) == rows(ALL, split_size=4) == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("cells", "type_", "hint"),
    [
        ("12/15/00", "date", "'%m/%d/%y'"),
        ('"1,250.50"\n1e3x', "double", "decimal='.' and thousands=','"),
        ("1\nTotal", "long", "holds totals"),
    ],
)
def test_a_hint_offers_what_would_be_right(cells, type_, hint):
    write({"a.csv": f"x\n{cells}\n"})
    with pytest.raises(mrflow.RunError) as caught:
        rows(f"a = LOAD 'a.csv' AS (x: {type_});")
    assert hint in caught.value.hint


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_later_file_adds_a_column(format, count):
    Path("d").mkdir()
    for n in range(count):
        frame = pl.DataFrame({"x": [n]} | ({"y": [0.5]} if n == 1 else {}))
        getattr(frame, f"write_{format}")(f"d/{n:02}.{format}")
    expected = [(n, 0.5 if n == 1 else None) for n in range(count)]
    assert rows("a = LOAD 'd';") == expected
    assert rows("a = FOREACH (LOAD 'd') GENERATE x, y;") == expected
    assert rows("a = FOREACH (LOAD 'd') GENERATE x;") == [(n,) for n in range(count)]
    if format == "parquet":
        assert rows("a = LOAD 'd' USING parquet(ragged=true) AS (x, y);") == expected


def test_the_fields_of_a_struct_meet_by_name():
    pl.DataFrame({"pos": [{"lat": 1.0, "lon": 2.0}]}).write_parquet("a.parquet")
    pl.DataFrame({"pos": [{"lon": 4.0, "lat": 3.0}]}).write_parquet("b.parquet")
    assert rows("a = FOREACH (LOAD '*.parquet') GENERATE pos.lat;") == [(1.0,), (3.0,)]


def edit_footer(change, path="a.parquet"):
    data = Path(path).read_bytes()
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer, _ = thrift.read_struct(data, start)
    change(footer)
    new = thrift.encode(footer)
    Path(path).write_bytes(data[:start] + new + len(new).to_bytes(4, "little") + b"PAR1")


def test_a_page_that_does_not_match_its_checksum():
    options = {"compression": None, "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"n": range(1000)}), "a.parquet", **options)
    assert len(rows("a = LOAD 'a.parquet';")) == 1000
    data = bytearray(Path("a.parquet").read_bytes())
    data[4000] ^= 1
    write({"a.parquet": bytes(data)})
    with pytest.raises(mrflow.RunError, match=r"a\.parquet .* checksum"):
        rows("a = LOAD 'a.parquet';")


@pytest.mark.parametrize("split_size", [1, 10**6])
def test_a_footer_that_counts_no_rows(split_size):
    pq.write_table(pa.table({"n": range(6)}), "a.parquet", row_group_size=2)
    edit_footer(lambda footer: footer.update({key(3, I64): 0}))
    assert rows("a = LOAD 'a.parquet';", split_size=split_size) == [(n,) for n in range(6)]


def test_statistics_without_a_stated_order_are_not_trusted():
    pq.write_table(pa.table({"n": [5]}), "a.parquet")

    def change(footer):
        del footer[key(7, LIST)]
        metadata = footer[key(4, LIST)][1][0][key(1, LIST)][1][0][key(3, STRUCT)]
        metadata[key(12, STRUCT)] |= dict.fromkeys([key(5, 8), key(6, 8)], bytes(8))

    edit_footer(change)
    assert rows("a = FILTER (LOAD 'a.parquet') BY n == 5;") == [(5,)]


def test_an_int96_time_past_the_calendar_is_a_bad_record():
    table = pa.table({"t": pa.array([0, 9089380393200000000], pa.timestamp("us"))})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert rows("a = LOAD 'a.parquet';", max_bad_records=1) == [
        (dt.datetime(1970, 1, 1, tzinfo=dt.UTC),)
    ]


@pytest.mark.parametrize("logical", [17, 2555])
def test_a_logical_type_that_we_lack_is_read_as_stored(logical):
    pq.write_table(pa.table({"n": [1], "shape": [b"\x01"]}), "a.parquet", store_schema=False)
    annotation = {key(10, STRUCT): {key(logical, STRUCT): {}}}
    edit_footer(lambda footer: footer[key(2, LIST)][1][2].update(annotation))
    assert rows("a = LOAD 'a.parquet';") == [(1, b"\x01")]


def test_an_interval_is_read_as_stored():
    duckdb.sql("COPY (SELECT 1 AS n, INTERVAL 2 DAY AS i) TO 'a.parquet'")
    assert rows("a = LOAD 'a.parquet';") == [(1, bytes(4) + b"\x02" + bytes(7))]


def test_nested_avro_with_snappy_and_a_decimal_of_40_digits():
    huge = {"type": "bytes", "logicalType": "decimal", "precision": 40}
    fields = [
        {"name": "xs", "type": {"type": "array", "items": "long"}},
        {"name": "d", "type": huge},
    ]
    schema, file = {"type": "record", "name": "R", "fields": fields}, io.BytesIO()
    fastavro.writer(file, schema, [{"xs": [1], "d": Decimal(7)}], codec="snappy")
    write({"a.avro": file.getvalue()})
    assert rows("a = LOAD 'a.avro';") == [([1], b"\x07")]


def test_json_past_the_depth_limit_says_so():
    write({"a.jsonl": '{"a":' * 2000 + "1" + "}" * 2000})
    assert "nest" in rejection("a = LOAD 'a.jsonl';").message
