"""How a bad record is reported and kept."""

import io
import json
import pickle

import pytest

from mrflow.runtime.data.bad_records import BadRecord, BadRecordError, BadRecords, write_kept
from mrflow.runtime.data.batches import Place, Site
from tests.support.scripts import run_cli, write

pytestmark = pytest.mark.usefixtures("folder")
SITE = Site("job.mrf", 3, "a = LOAD 't';")


def test_the_message_names_script_line_file_line_and_cause():
    write({"t": "a\nb\nc\n"})
    record = BadRecord("it is odd", Place("t", offset=4, text="c\x1b[2J" + "x" * 999), "'c'")
    with pytest.raises(BadRecordError) as caught:
        BadRecords(0, None).at(SITE).add([record])
    first, script, text = caught.value.message.split("\n")
    assert first == "job.mrf:3: bad record at t, line 3: it is odd: 'c'"
    assert script == "  script: a = LOAD 't';"
    assert text == r"  record: c\x1b[2J" + "x" * 195 + "..."
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_an_offset_stands_if_its_file_is_gone():
    assert "t, byte 4" in str(BadRecordError(BadRecord("it is odd", Place("t", offset=4))))


def test_the_limit_is_inclusive():
    bad = BadRecords(2, None)
    bad.add([BadRecord("odd", Place()), BadRecord("even", Place())])
    with pytest.raises(BadRecordError, match="allows 2"):
        bad.add([BadRecord("odd", Place(key="k"))])
    assert bad.causes == {"odd": 2, "even": 1}


def test_kept_records_are_json_lines_with_line_numbers():
    write({"t": "a\nb\nc\n"})
    places = [Place("t", offset=4, text="é"), Place("t", offset=2), Place("p", 7, "row")]
    bad = BadRecords(9, "work/bad/1")
    bad.at(SITE).add(BadRecord("odd", place) for place in [*places, Place(key="k")])
    bad.close()
    write_kept([pickle.loads(pickle.dumps(bad)).keep_in], out := io.BytesIO())
    common = {"cause": "odd", "script": "job.mrf:3"}
    assert [json.loads(line) for line in out.getvalue().splitlines()] == [
        common | {"path": "t", "line": 3, "record": "é"},
        common | {"path": "t", "line": 2},
        common | {"path": "p", "number": 7, "unit": "row"},
        common | {"key": "k"},
    ]


@pytest.mark.parametrize("flags", [(), ("--split-size", "3B"), ("--no-optimize",)])
def test_a_run_stops_at_the_first_or_keeps_them_all(flags, folder):
    script = "t = LOAD '-' USING csv() AS (a: long, b: long);\nDUMP t;"
    command, text = ("run", "-c", script, "--workers", 0, *flags), 'a,b\n1,2\nx,3\n4\n"5",6\n'
    stopped = run_cli(*command, stdin=text)
    assert stopped.code == 1
    assert ":1: bad record at standard input, line 3: `a` is not a long: 'x'" in stopped.err
    done = run_cli(*command, "--max-bad-records", 2, "--bad-records", "bad.jsonl", stdin=text)
    assert (done.code, done.out) == (0, "a,b\n1,2\n5,6\n")
    kept = map(json.loads, (folder / "bad.jsonl").read_text().splitlines())
    assert [(each["line"], each["record"]) for each in kept] == [(3, "x,3"), (4, "4")]
