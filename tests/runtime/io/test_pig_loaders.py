"""Pig's text loaders: nothing is quoted or trimmed, and a bad value nulls only its field."""

import json

import pytest

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DOUBLE, INT32, STRING, UNTYPED, Bag, Map, Tuple
from tests.support.inputs import load, read
from tests.support.scripts import write

pytestmark = pytest.mark.usefixtures("folder")
FIELDS = {"n": INT32, "t": None}


def rows(text, format, fields, *arguments):
    write({"t": text})
    source = load("t", format, fields, *arguments, pig=True)
    whole = read(source, strict=True).rows
    assert read(source, 3).rows == whole
    assert len(read(source, columns=[]).rows) == len(whole)
    return whole


def test_rows_are_padded_and_cut():
    text = '1\n\n2\t"a\textra\r\n 3 \t007\r3.9\t\n'
    expected = [(1, None), (None, None), (2, '"a'), (3, "007"), (3, None)]
    assert rows(text, None, FIELDS) == expected


def test_a_bad_value_is_null_and_counted():
    write({"t": b"n,t\nnan,caf\xe9\n1.5f,b\n"})
    reading = read(load("t", "PigStorage", {"n": DOUBLE, "t": STRING}, ",", pig=True))
    assert reading.rows == [(None, "t"), (None, "caf\ufffd"), (1.5, "b")]
    assert sorted(reading.tally.warnings.values()) == [1, 2]


def test_without_a_schema_rows_keep_their_width():
    assert rows("a\tb\t\n\nc\n", None, None) == [(["a", "b", None],), ([None],), (["c"],)]


@pytest.mark.parametrize("delimiter", ["\x01", r"\u0001", r"\x01"])
def test_a_delimiter_may_be_spelled_out(delimiter):
    assert rows("1\x01a\n", "org.apache.pig.builtin.PigStorage", FIELDS, delimiter) == [(1, "a")]


@pytest.mark.parametrize(
    "call", [("PigStorage", "::"), ("PigStorage", ",", "-x"), ("CSVExcelStorage", ",", "MAYBE")]
)
def test_wrong_arguments_are_refused(call):
    with pytest.raises(BindError):
        load("t", call[0], FIELDS, *call[1:], pig=True)


def test_nested_values():
    pair = Tuple.of([("n", INT32), ("s", STRING)])
    fields = {"t": pair, "b": Bag(pair), "m": Map(UNTYPED)}
    expected = [({"n": 1, "s": "a"}, [{"n": 2, "s": "b"}], {"k": "v"})]
    assert rows("(1,a)\t{(2,b)}\t[k#v]\n", None, fields) == expected


def test_tags(folder):
    assert rows("1\n", None, {"f": STRING, "n": INT32}, ",", "-tagFile") == [("t", 1)]
    assert rows("1\n", None, None, ",", "-tagPath") == [([f"file:{folder}/t", "1"],)]


def test_a_stored_schema_is_used_unless_refused():
    inner = {"fields": [{"name": "t", "type": 110, "schema": {"fields": [{"type": 15}]}}]}
    fields = [{"name": "n", "type": 10}, {"name": "b", "type": 120, "schema": inner}]
    write({"d/part-m-00000": "1\t{(2)}\n", "d/.pig_schema": json.dumps({"fields": fields})})
    for path in ("d", "d/part*"):
        assert read(load(path, pig=True)).rows == [(1, [{"$0": 2}])]
    assert read(load("d", None, None, "\t", "-noschema", pig=True)).rows == [(["1", "{(2)}"],)]
    write({"d/.pig_schema": "[]"})
    with pytest.raises(BindError, match="not a Pig schema"):
        load("d", pig=True)


def test_text_loader_keeps_a_blank_line_as_text():
    assert rows("a\tb\n\n", "TextLoader", {"line": STRING}) == [("a\tb",), ("",)]


def test_quoted_loaders():
    text = 'n,t\n1,"a,\n""b""",extra\n2\n3,""\n'
    expected = [(1, 'a,\n"b"'), (2, None), (3, None)]
    options = (",", "YES_MULTILINE", "UNIX", "SKIP_INPUT_HEADER")
    assert rows(text, "CSVExcelStorage", FIELDS, *options) == expected
    assert rows(text, "CSVLoader", FIELDS) == [(None, "t"), *expected]
    open_rows = [(["1", 'a,\n"b"', "extra"],), (["2"],), (["3", None],)]
    assert rows(text, "CSVExcelStorage", None, *options) == open_rows


@pytest.mark.parametrize("format", ["PigStorage", "CSVExcelStorage"])
def test_a_bom_is_no_part_of_the_first_row(format):
    assert rows("\ufeff1,a\n2,b\n", format, FIELDS, ",") == [(1, "a"), (2, "b")]


def test_wrong_quotes_are_bad_records():
    write({"t": '1,"a\n2,b\n'})
    reading = read(load("t", "CSVLoader", FIELDS, pig=True))
    assert reading.rows == [(2, "b")]
    assert reading.bad_lines == [(1, "a quoted field is not closed")]
