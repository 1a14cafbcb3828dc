"""Web-server logs, logs taken apart by a pattern, records of several lines, and stray bytes."""

import gzip
import random
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import pytest

import mrflow
from tests.support.scripts import rejection, rows, run, write

LINE = (
    '192.0.2.1 - ann [29/Feb/2024:23:59:01 -0130] "GET /a?b=\\"c\\" HTTP/1.1" 200 - "-" "X/1 (y)"'
)
AT = datetime(2024, 3, 1, 1, 29, 1, tzinfo=UTC)
TRACE = "2024-01-01 INFO up\n2024-01-02 ERROR down\n  at a\n\n  at b\n2024-01-03 INFO up\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (LINE, ("GET", '/a?b="c"', "HTTP/1.1", 200, 0, None, "X/1 (y)", None)),
        (LINE + " 0.25 hit", ("GET", '/a?b="c"', "HTTP/1.1", 200, 0, None, "X/1 (y)", "0.25 hit")),
        (LINE[:45] + '"GET /a b" 404 7', ("GET", "/a b", None, 404, 7, None, None, None)),
        (LINE[:45] + '"-" 408 0 "-" "-"', (None, None, None, 408, 0, None, None, None)),
        (LINE[:45] + '"\\x16\\x03" 400 9', (None, "\\x16\\x03", None, 400, 9, None, None, None)),
    ],
)
def test_the_fields_of_a_request(folder, line, expected, ending):
    write({"a.log": line + ending})
    found = rows("a = LOAD 'a.log' USING access_log();")
    assert found == [("192.0.2.1", None, "ann", AT, *expected)]


def test_times_are_those_of_python(folder):
    draw = random.Random(1)
    zones = [timezone(timedelta(minutes=draw.randrange(-720, 840, 15))) for _ in range(500)]
    times = [datetime.fromtimestamp(draw.randrange(-(2**32), 2**33), zone) for zone in zones]
    write({"a.log": "".join(f'h - - [{t:%d/%b/%Y:%H:%M:%S %z}] "GET /" 200 1\n' for t in times)})
    assert rows("a = LOAD 'a.log' USING access_log() AS (at);") == [(time,) for time in times]


def test_any_damage_to_a_line_costs_only_that_line(folder):
    draw, lines = random.Random(2), []
    for _ in range(3000):
        line = bytearray(LINE.encode())
        at = draw.randrange(len(line))
        line[at : at + draw.choice([0, 1, 9, 99])] = draw.choice([b"", b" ", b'"', b"\\", b"\xff"])
        lines.append(b"x" + bytes(line) + b"\n" + LINE.encode())
    write({"a.log": b"\n".join(lines)})
    done = run("a = LOAD 'a.log' USING access_log();", outputs=["a"], max_bad_records=9999)
    assert len(done["a"]) + done.bad_records == 6000
    assert done["a"].to_polars()["ip"].to_list().count("192.0.2.1") >= 3000 > done.bad_records > 999


def test_a_line_of_another_format_is_named(folder):
    write({"a.log": f"{LINE}\n\n{LINE.replace('29/Feb', '30/Feb')}\n"})
    with pytest.raises(mrflow.RunError, match=r"(?s)a\.log, line 3.*combined log format"):
        rows("a = LOAD 'a.log' USING access_log();")


def test_named_groups_become_fields(folder):
    write({"a.log": "db 5432 01/02/2024\nweb - 03/02/2024\nnothing\n"})
    script = r"""a = LOAD 'a.log' USING regex('(?<host>\\w+) (?<port>\\S+) (?<day>.*)',
        null='-', date_format='%d/%m/%Y') AS (port: long, day: date, host);"""
    done = run(script, outputs=["a"], max_bad_records=1)
    assert [(p, d.day, h) for p, d, h in done["a"].rows()] == [(5432, 1, "db"), (None, 3, "web")]
    assert "no group `hots`" in rejection(script.replace("host);", "hots);")).message


@pytest.mark.parametrize("size", [1, 7, 20, 45, 1000])
def test_a_record_of_several_lines_survives_any_split(folder, size):
    write(
        {
            "a/1.log": "a title\n" + TRACE * 3,
            "a/2.log": "  at c\n",
            "a/3.log.gz": gzip.compress(TRACE.encode()),
        }
    )
    records = [
        "2024-01-01 INFO up",
        "2024-01-02 ERROR down\n  at a\n\n  at b",
        "2024-01-03 INFO up",
    ]
    found = rows(r"a = LOAD 'a' USING text(record_start='\\d{4}-');", split_size=size)
    assert [line for (line,) in found] == ["a title", *records * 3, "  at c", *records]


def test_records_that_span_chunks(folder):
    long = "2024-01-02 ERROR down\n" + "  at a frame of the stack\n" * 400_000
    write({"a.log.gz": gzip.compress((TRACE + long + TRACE).encode(), 1)})
    script = r"""a = LOAD 'a.log.gz'
        USING regex('\\S+ (?<level>\\w+) (?<text>.*)', record_start='2024');
        b = FOREACH a GENERATE LENGTH(text);"""
    assert [n for (n,) in rows(script)] == [2, 19, 2, len(long) - 18, 2, 19, 2]


def test_a_record_with_a_stray_byte_is_bad_as_a_whole(folder):
    write({"a.log": TRACE.encode().replace(b"ERROR", b"ERR\xff")})
    found = rows("a = LOAD 'a.log' USING text(record_start='2024');", max_bad_records=1)
    assert found == [("2024-01-01 INFO up",), ("2024-01-03 INFO up",)]


@pytest.mark.parametrize("size", [3, 1000])
@pytest.mark.parametrize(
    ("loader", "text"),
    [
        ("text", b"a\xffb\nc\n"),
        ("csv", b"s\na\xffb\nc\n"),
        ("jsonl", b'{"s":"a\xffb"}\n{"s":"c"}\n'),
    ],
)
def test_a_stray_byte_can_be_replaced(folder, loader, text, size):
    write({"a": text})
    found = rows(f"a = LOAD 'a' USING {loader}(errors='replace');", split_size=size)
    assert found == [("a\ufffdb",), ("c",)]


def test_the_members_of_a_zip(folder):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in/b.csv", "n\n2\n")
        archive.writestr("in/a.csv.gz", gzip.compress(b"n\n1\n"))
        archive.writestr("__MACOSX/in/._b.csv", b"\0\5")
    assert rows("a = LOAD 'a.zip';") == rows("a = LOAD '*.zip/in';") == [(1,), (2,)]
    assert rows("a = LOAD 'a.zip/*b.csv' USING csv(with_path=true);") == [(2, "a.zip/in/b.csv")]
    assert rows("a = FOREACH (LOAD 'a.zip' USING files()) GENERATE path;") == [("a.zip",)]
    assert "no file matches" in rejection("a = LOAD 'a.zip/*.tsv';").message
    write({"cut.zip": (folder / "a.zip").read_bytes()[:90]})
    assert "cannot be read as a zip" in rejection("a = LOAD 'cut.zip';").message
