"""CSV as people save it: the layout of a file, and records that do not fit it."""

import codecs
import gzip

import pytest

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import DOUBLE, LONG, STRING
from mrflow.runtime.io.csv import cursor
from mrflow.runtime.io.csv.syntax import TRAILING, UNCLOSED
from mrflow.runtime.io.files import chunks
from tests.support.inputs import load, read
from tests.support.scripts import write

pytestmark = pytest.mark.usefixtures("folder")
FIELDS = {"city": STRING, "amount": DOUBLE}
CLEAN = "city,amount\nOslo,1.5\nSão Paulo,2\n"
ROWS = [("Oslo", 1.5), ("São Paulo", 2.0)]
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "a BOM": "\ufeff" + CLEAN,
    "a BOM before a quote": '\ufeff"city","amount"' + CLEAN[11:],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN[:-1],
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \r\n\x1a",
    "a title": "Sales in May\n\n" + CLEAN,
    "a padded title": "Sales in May,\n,\n" + CLEAN,
    "Excel's note": "sep=:\n" + CLEAN.replace(",", ":"),
    "spaces": CLEAN.replace(",", ", "),
    "quotes": '"city","amount"\r\n"Oslo","1.5"\r\n"São Paulo","2"',
}


def csv_of(text, fields=FIELDS, **options):
    write({"t.csv": text})
    return load("t.csv", "csv", fields, **options)


@pytest.mark.parametrize("fields", [FIELDS, None], ids=["stated", "inferred"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_clean_rows_however_it_was_saved(way, fields):
    source = csv_of(SAVED[way], fields)
    assert source.schema.names == ("city", "amount")
    for size in (7, 1000):
        reading = read(source, size)
        assert (reading.rows, reading.bad) == (ROWS, [])


def test_as_picks_columns_by_name_in_each_file():
    write({"d/1.csv": "id, City ,AMOUNT\n1,Oslo,1.5\n", "d/2.csv": "amount;city\n2;São Paulo\n"})
    write({"d/3.csv": "", "d/4.csv": "city,amount", "d/5.csv": codecs.BOM_UTF8})
    assert read(load("d", "csv", FIELDS)).rows == ROWS
    assert read(csv_of("Order Date\nx\n", {"order_date": STRING})).rows == [("x",)]


def test_an_exact_name_wins_and_a_doubled_one_is_refused():
    assert read(csv_of("A,a\n1,2\n", {"a": LONG})).rows == [(2,)]
    with pytest.raises(RunError, match="2 columns called `a`"):
        read(csv_of("a,a\n1,2\n", {"a": LONG}))


def test_blank_and_doubled_names_are_made_distinct():
    source = csv_of(",a,a,a_2,*,^x$\n0,1,2,3,4,5\n", None)
    assert source.schema.names == ("$0", "a", "a_3", "a_2", "*", "^x$")
    assert read(source).rows == [(0, 1, 2, 3, 4, 5)]


def test_without_as_a_later_file_may_not_lose_a_column():
    write({"less/1.csv": "a,b\n1,2\n", "less/2.csv": "a\n1\n"})
    with pytest.raises(BindError, match=r"less/2\.csv has no column `b`"):
        load("less")


@pytest.mark.parametrize(
    ("text", "fields", "message"),
    [
        ("Oslo,1.5\n", FIELDS, "header=false"),
        ("city,amounts\n", FIELDS, "did you mean `amounts`"),
        ("city:amount\n", FIELDS, "delimiter="),
        ("Cities\ncity,land\nOslo,Norway\nRome,Italy\n", None, "skip=1"),
        ("Rome,1\n" + CLEAN, FIELDS, "skip=1"),
        ("", None, "is empty"),
        pytest.param("\n" * 300_000 + CLEAN, FIELDS, "first 256 KB", id="a late header"),
        (CLEAN.encode("utf-16"), FIELDS, "encoding='utf-16'"),
        (CLEAN.encode("utf-16-le"), FIELDS, "encoding="),
        ("città,amount\n".encode("cp1252"), None, "encoding="),
        (gzip.compress(CLEAN.encode(), mtime=0), None, "extension"),
        ('city,amount\r"a\nb",1\r', FIELDS, r"newline='\\r'"),
    ],
)
def test_a_file_that_needs_an_option_names_it(text, fields, message):
    with pytest.raises((RunError, BindError), match=message):
        read(csv_of(text, fields))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.replace(",", "^"), {"delimiter": "^"}),
        (CLEAN.replace("Oslo", "'Oslo'"), {"quote": "'"}),
        ('a "title\ncity,amount\nx,0\n' + CLEAN, {"skip": 3}),
        (CLEAN, {"header": False, "skip": 1}),
        ("\ufeff" + CLEAN[12:], {"header": False}),
        (CLEAN[12:].replace("\n", ",unread\n"), {"header": False}),
    ],
)
def test_options(text, options):
    assert read(csv_of(text, **options), 9).rows == ROWS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delimeter": ";"}, "did you mean `delimiter`"),
        ({"delimiter": "||"}, "one ASCII character"),
        ({"header": "no"}, "true or false"),
        ({"skip": -1}, "negative"),
        ({"decimal": ",", "thousands": ","}, "not the decimal one"),
        ({"date_format": "dd/MM/yyyy"}, "no date format"),
        ({"encoding": "klingon"}, "no encoding"),
    ],
)
def test_an_option_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(BindError, match=message):
        csv_of(CLEAN, **options)


@pytest.mark.parametrize("header", [True, False])
def test_too_many_columns_are_refused(header):
    with pytest.raises(BindError, match="more than 20,000 columns"):
        csv_of("a," * 20_000 + "a\n", None, header=header)


def test_a_stated_schema_opens_no_file():
    assert load("absent.csv", None, FIELDS).schema.names == ("city", "amount")


def test_tsv_is_parted_by_tabs_alone():
    write({"t.tsv": 'a,b\tc\n1,2\t"x\n'})
    assert read(load("t.tsv", quote="")).rows == [("1,2", '"x')]


def test_pruning_does_not_shift_columns():
    source = csv_of("1,2,3\n", dict.fromkeys("abc", LONG), header=False, with_path=True)
    assert read(source, columns=["path", "c"]).rows == [("t.csv", 3)]


def test_a_split_inside_a_quoted_line_break():
    source = csv_of('id,t\n1,"a\n2,b"\n3,c\n', None)
    for size in range(1, 20):
        reading = read(source, size)
        assert (reading.rows, reading.restarts) == ([(1, "a\n2,b"), (3, "c")], 0)


def test_a_wrong_guess_is_put_right():
    reading = read(csv_of('id,t\n1,"\n2,b\n"\n3,c\n', None), 4)
    assert reading.rows == [(1, "\n2,b\n"), (3, "c")]
    assert reading.restarts


def test_inch_marks_stay_in_their_fields():
    source = csv_of('n,size,note\n1,5" nail,a\n2,x,"b ""c"""\n3,7",c\n', None)
    assert read(source).rows == [(1, '5" nail', "a"), (2, "x", 'b "c"'), (3, '7"', "c")]
    assert read(source, columns=["n"]).rows == [(1,), (2,), (3,)]


def test_structure_is_checked_in_columns_that_are_not_read():
    lines = [b"n,t", b"1,a", b"2", b"3,a,b", b'4,"a"b', b"5,\xff", b"x,a", b'7,"open', b"8,a"]
    reading = read(csv_of(b"\n".join(lines), {"n": LONG, "t": STRING}), columns=["n"], places=True)
    assert (reading.rows, reading.places) == ([(1,), (8,)], [("t.csv", 2), ("t.csv", 9)])
    assert reading.bad_lines == [
        (3, "it has too few fields"),
        (4, "it has too many fields"),
        (5, TRAILING),
        (6, "the text is not valid in its encoding"),
        (7, "`n` is not a long"),
        (8, UNCLOSED),
    ]


def test_bad_lines_among_many_good_ones():
    odd = {500: '500,"a', 30_000: "oops", 59_999: '59999,"a"b'}
    lines = [odd.get(n, f'{n},"x, {"y," * (n % 12)}"') for n in range(60_000)]
    reading = read(csv_of("\n".join(["n,t", *lines]), {"n": LONG}))
    assert reading.rows == [(n,) for n in range(60_000) if n not in odd]
    assert [line for line, _ in reading.bad_lines] == [n + 2 for n in odd]


def test_an_unclosed_quote_is_given_up_at_the_limit(monkeypatch):
    taken = []

    def small(piece, coding, size=0):
        for chunk in chunks.chunks(piece, coding, 1000):
            taken.append(chunk)
            yield chunk

    monkeypatch.setattr(thresholds, "max_record", 5000)
    monkeypatch.setattr(cursor, "chunks", small)
    source = csv_of('city,amount\n"Oslo,1\n' + "Rome,2\n" * 100_000)
    with pytest.raises(RunError, match=f"line 2: {UNCLOSED}"):
        read(source, strict=True)
    assert len(taken) < 10


def test_a_row_of_empty_fields_is_kept_with_a_warning_or_skipped():
    reading = read(csv_of(CLEAN + ",\r\n"))
    assert reading.rows == [*ROWS, (None, None)]
    assert ["skip_empty=true" in warning for warning in reading.tally.warnings] == [True]
    skipping = csv_of(CLEAN + ",\r\nRome,\n", skip_empty=True)
    assert read(skipping, columns=["amount"]).rows == [(1.5,), (2.0,), (None,)]
    assert len(read(skipping, columns=[]).rows) == 3


def test_a_blank_line_is_null_where_there_is_one_column():
    reading = read(csv_of('a\nx\n\n""\n"y"z\n', {"a": STRING}))
    assert (reading.rows, reading.bad_lines) == ([("x",), (None,), ("",)], [(5, TRAILING)])


def test_a_first_row_that_looks_compressed_is_text():
    assert read(csv_of("x^2,1\n", header=False)).rows == [("x^2", 1.0)]
