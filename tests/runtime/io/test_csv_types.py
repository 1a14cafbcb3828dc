"""The types of CSV columns: what is inferred, and that no value is ever read as another."""

from datetime import UTC, date, datetime
from decimal import Decimal as Exact

import polars as pl
import pytest

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.types import BOOLEAN, BYTES, DATE, DATETIME, DOUBLE, LONG, STRING, Decimal
from mrflow.runtime.functions.codecs import Spelling
from mrflow.runtime.io.values import Column, convert
from tests.support.inputs import load, read
from tests.support.scripts import rows, write

pytestmark = pytest.mark.usefixtures("folder")
MAY = [date(2024, 5, 1), date(2024, 5, 13)]


def column(cells, type_=None, **options):
    write({"t.csv": "".join(f"{cell};k\n" for cell in ["x", *cells])})
    return load("t.csv", "csv", {"x": type_}, **options)


def values(source):
    reading = read(source, strict=True)
    return [value for (value,) in reading.rows]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " \u22122 ", "", "NA", "n/a", r"\N"], [1, -2, None, None, None, None]),
        (["1", "2.5", "1e3", ".5"], [1.0, 2.5, 1000.0, 0.5]),
        (["1,5", "2"], [1.5, 2.0]),
        (["1.234,5", "7"], [1234.5, 7.0]),
        (["1,234.5", "7"], [1234.5, 7.0]),
        (["1,234,567", "7"], [1234567, 7]),
        (["1\xa0234,5"], [1234.5]),
        (["TRUE", "false"], [True, False]),
        (["2024-05-01", "2024/5/13"], MAY),
        (["01/05/2024", "13/05/2024"], MAY),
        (["5/1/2024", "5/13/2024"], MAY),
        (["01.05.2024"], MAY[:1]),
        (["1 May 2024", "13 May 2024"], MAY),
        (["2024-05-01 12:00:00+02:00"], [datetime(2024, 5, 1, 10, tzinfo=UTC)]),
        (["5/13/2024 3:04 PM"], [datetime(2024, 5, 13, 15, 4, tzinfo=UTC)]),
        (["13/05/2024 10:30"], [datetime(2024, 5, 13, 10, 30, tzinfo=UTC)]),
    ],
)
def test_inferred_values(cells, expected):
    found = values(column(cells))
    assert [(value, type(value)) for value in found] == [(each, type(each)) for each in expected]


@pytest.mark.parametrize(
    "cells",
    [
        ["10115", "01067"],
        ["1", "12345678901234567890123"],
        ["1.5", "9007199254740993"],
        ["+4930123456"],
        ["NA", "NO"],
        ["yes", "no"],
        ["2024-02-30"],
        ["1.2.3"],
        ["192.168.100.200"],
        ["555 123 456"],
        ["12E4", "1e999"],
        ["nan"],
    ],
)
def test_what_only_looks_like_a_value_stays_text(cells):
    assert values(column(cells)) == cells


@pytest.mark.parametrize(
    ("cell", "option"),
    [("01/02/2024", "date_format="), ("13-May-24", "date_format="), ("1,234", "decimal=")],
)
def test_what_can_be_read_in_two_ways_stays_text_with_a_warning(cell, option):
    reading = read(column([cell]))
    assert reading.rows == [(cell,)]
    assert [option in warning for warning in reading.tally.warnings] == [True]


def test_one_word_among_numbers_is_named():
    (warning,) = read(column(["1", "2.5", "Total"])).tally.warnings
    assert "`x` was read as a string because of 'Total'" in warning


def test_one_column_settles_the_marks_of_the_others():
    write({"t.csv": "a;b;c\n1,5;1.234;2,500\n"})
    assert read(load("t.csv")).rows == [(1.5, 1234, 2.5)]


@pytest.mark.parametrize(
    ("cells", "type_", "options", "expected"),
    [
        (["1.234,5"], DOUBLE, {"decimal": ",", "thousands": "."}, [1234.5]),
        (["1,234"], None, {"decimal": ","}, [1.234]),
        (["1,234"], None, {"thousands": ","}, [1234]),
        (["01/05/2024"], None, {"date_format": "%d/%m/%Y"}, MAY[:1]),
        (["-999", "1", ""], LONG, {"null": "-999"}, [None, 1, None]),
        (["NA", "x", '""'], STRING, {"null": "NA"}, [None, "x", ""]),
        (["007", " ", "N/A", '"8"'], LONG, {}, [7, None, None, 8]),
        (["Yes", "n", "1"], BOOLEAN, {}, [True, False, True]),
        (["1.50"], Decimal(5, 2), {}, [Exact("1.50")]),
    ],
)
def test_stated_types_and_spellings(cells, type_, options, expected):
    assert values(column(cells, type_, **options)) == expected


@pytest.mark.parametrize(
    ("cell", "type_", "hint"),
    [
        ("3.9", LONG, "--max-bad-records"),
        ("9223372036854775808", LONG, "--max-bad-records"),
        ("1e999", DOUBLE, "--max-bad-records"),
        ("1,250", DOUBLE, "thousands=',' or decimal=','"),
        ("plain text", BYTES, "base64"),
        ("n/a", DOUBLE, "null='n/a'"),
        ("01/02/2024", DATE, "date_format="),
    ],
)
def test_text_that_is_no_value_is_a_bad_record(cell, type_, hint):
    with pytest.raises(RunError, match=f"line 2: `x` is not a {type_}") as caught:
        values(column([cell], type_))
    assert hint in caught.value.hint


@pytest.mark.parametrize("type_", [None, DATETIME])
@pytest.mark.parametrize(("mark", "fractions"), [(".", ["25", "250"]), (":", ["250", "250000"])])
def test_a_date_format_keeps_the_fraction_of_a_second(mark, fractions, type_):
    cells = [f"01/05/2024 10:00:00{mark}{each}" for each in fractions]
    source = column(cells, type_, date_format=f"%d/%m/%Y %H:%M:%S{mark}%f")
    assert values(source) == [datetime(2024, 5, 1, 10, 0, 0, 250_000, UTC)] * 2


def test_a_type_that_changes_on_the_last_line_is_seen():
    assert sum(values(column(["1"] * 100_000 + ["1.5"]))) == 100_001.5


@pytest.mark.parametrize(
    ("usual", "late", "wider"),
    [
        ("1", "007", "string"),
        ("1", " 007", "string"),
        ("1", "+4930123456", "string"),
        ("1.5", "9007199254740993", "string"),
        ("0.5", "007", "string"),
        ("0.5", '" 01.5"', "string"),
        ("0.5", "+4930123456", "string"),
        ("true", "1", "string"),
    ],
)
def test_a_type_that_changes_outside_the_sample_names_the_as_to_write(usual, late, wider):
    cells = [usual] * (2**20 // (len(usual) + 3))
    at = len(cells) * 55 // 100
    source = column([*cells[:at], late, *cells[at:]])
    with pytest.raises(RunError, match=rf"(?s)line {at + 2}: .*AS \(x: {wider}\)"):
        values(source)


@pytest.mark.parametrize(("decimal", "thousands"), [".,", ",."])
def test_a_fraction_does_not_pass_for_an_inferred_long_with_thousands(decimal, thousands):
    longs = Column("x", LONG, Spelling(decimal=decimal, thousands=thousands), inferred=True)
    _, failed = convert(pl.Series([f"1{thousands}234", "0", f"0{thousands}123"]), longs)
    assert failed.to_list() == [False, False, True]


def test_an_empty_field_is_null_where_the_quote_is_a_zero_byte():
    assert values(column(["\0a;b\0", "", "\0\0"], STRING, quote="\0")) == ["a;b", None, ""]


def test_codes_in_another_column_leave_fractions_alone():
    write({"t.csv": "x,zip\n0.5,01067\n0,01067\n+1.5,01067\n 0.25,01067\n,01067\n"})
    assert [x for x, _ in read(load("t.csv"), strict=True).rows] == [0.5, 0, 1.5, 0.25, None]


def test_a_header_of_years_is_warned_of():
    write({"t.csv": "2023,2024\n2,5\n"})
    assert ["header=false" in each for each in read(load("t.csv")).tally.warnings] == [True]
    assert not read(load("t.csv", header=True)).tally.warnings
    assert load("t.csv", header=False).schema.names == ("$0", "$1")


def test_a_file_with_only_a_header_fits_any_script():
    write({"t.csv": "a,b\n"})
    script = """
        t = FILTER (LOAD 't.csv') BY a > 1 AND UPPER(b) == 'X';
        total = FOREACH (GROUP t ALL) GENERATE COUNT(t), SUM(t.a);
    """
    assert rows(script) == [(0, None)]
