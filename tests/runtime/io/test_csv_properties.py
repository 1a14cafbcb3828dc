"""The CSV reader against Python's `csv`, and against itself, at every split and block size."""

import csv
import gzip
import io
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from mrflow.runtime.core.types import STRING
from mrflow.runtime.io.csv import cursor
from mrflow.runtime.io.files.chunks import chunks
from tests.support.inputs import load, read

pytestmark = pytest.mark.usefixtures("folder")
FIELDS = {"a": STRING, "b": STRING}


def cases(count):
    checks = list(HealthCheck)
    return settings(
        max_examples=count, deadline=None, derandomize=True, suppress_health_check=checks
    )


def save(data, name="t.csv"):
    with open(name, "wb") as file:
        file.write(data)
    return name


def texts(rows):
    return [[cell or "" for cell in row] for row in rows]


def tiny_blocks(size):
    return patch.object(cursor, "chunks", lambda piece, coding, _=0: chunks(piece, coding, size))


def by_python(text):
    """The rows and bad lines. A record with wrong quotes ends on the faulty field's line."""
    lines, at, rows, bad = io.StringIO(text, newline="\n").readlines(), 1, [], []
    while at < len(lines):
        reader = csv.reader(lines[at:], strict=True)
        try:
            row = next(reader)
        except csv.Error:
            bad.append(at + 1)
            at += 1 + lines_before_fault("".join(lines[at:]))
            continue
        if len(row) == 2:
            rows.append((at + 1, row))
        elif "".join(lines[at : at + reader.line_num]).strip(" ,\r\n"):
            bad.append(at + 1)
        at += reader.line_num
    return rows, bad


def lines_before_fault(text):
    """That field follows the longest beginning that ends in a delimiter and is one record."""
    longest = 0
    for end in (n + 1 for n, character in enumerate(text) if character == ","):
        try:
            if len(list(csv.reader(io.StringIO(text[:end], newline="\n"), strict=True))) == 1:
                longest = end
        except csv.Error:
            continue
    return text.count("\n", 0, longest)


cells = st.lists(st.sampled_from(["x", "é", " ", ",", '"', "\n", "\r\n"]), max_size=3).map("".join)
soup = st.lists(
    st.sampled_from(["x", "x", ",", ",", '"', '"', "\n", "\n", "\r\n", ',"']), max_size=24
)


@cases(20)
@given(
    st.lists(st.lists(cells, min_size=2, max_size=2), max_size=4),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
)
@example([["1", "a\n2,b"], ["3", "c"]], csv.QUOTE_MINIMAL, "\n")
def test_what_python_writes_is_read_at_every_split_size(rows, quoting, ending):
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator=ending).writerows([["a", "b"], *rows])
    data = text.getvalue().encode()
    source = load(save(data), "csv", FIELDS)
    # Other sizes cut the file at the same places as one of these.
    for size in {-(-len(data) // count) for count in range(1, len(data) + 1)}:
        reading = read(source, size)
        assert (texts(reading.rows), reading.bad) == (rows, [])


@cases(200)
@given(soup.map("".join), st.integers(3, 30), st.integers(1, 12))
@example('1,"a\n2,b\n3,"c\n4,d\n', 5, 1)
def test_any_text_gives_the_rows_and_bad_lines_that_python_finds(body, split, block):
    text = "a,b\n" + body
    rows, bad = by_python(text)
    plain = load(save(text.encode()), "csv", FIELDS)
    packed = load(save(gzip.compress(text.encode()), "t.csv.gz"), "csv", FIELDS)
    readings = [read(plain, places=True), read(plain, split, places=True)]
    with tiny_blocks(max(block, 4)):
        readings += [read(plain, places=True), read(packed, places=True)]
    for reading in readings:
        assert texts(reading.rows) == [row for _, row in rows]
        assert [line for _, line in reading.places] == [line for line, _ in rows]
        assert reading.bad_lines == readings[0].bad_lines
        assert [line for line, _ in reading.bad_lines] == bad
    for names in ("", "a", "b"):
        expected = [[row["ab".index(name)] for name in names] for _, row in rows]
        assert texts(read(plain, columns=names).rows) == expected


@cases(60)
@given(st.lists(soup.map("".join), min_size=3, max_size=3))
def test_a_quote_never_reaches_from_one_small_file_into_the_next(bodies):
    rows, bad = [], []
    for n, body in enumerate(bodies):
        name = save(f"a,b\n{body}".encode(), f"part{n}.csv")
        own_rows, own_bad = by_python(f"a,b\n{body}")
        rows += [[*row, name] for _, row in own_rows]
        bad += [(name, line) for line in own_bad]
    reading = read(load("part*.csv", "csv", FIELDS, with_path=True))
    assert texts(reading.rows) == rows
    assert [(record.place.path, record.place.number) for record in reading.bad] == bad
