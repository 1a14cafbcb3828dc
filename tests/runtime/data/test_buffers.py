"""The kernels that work on raw buffers, against Python and against their plain twins."""

import gc
import weakref
from datetime import date
from itertools import accumulate
from operator import xor

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mrflow.runtime.data.kernels import bits, texts
from mrflow.runtime.functions.scalar.words import words
from mrflow.runtime.io.csv.fields import split_fields
from mrflow.runtime.io.csv.grid import Grid
from mrflow.runtime.io.csv.structure import Structure
from mrflow.runtime.io.csv.syntax import Dialect
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Chunk
from mrflow.runtime.io.files.vectors import counting
from tests.support.scripts import rows

cases = settings(max_examples=150, deadline=None, derandomize=True)


def cut(data, starts, lengths):
    return texts.strings(data, texts.views_of(data, starts, lengths))


@cases
@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_bits_move_and_add_up_across_words(marks):
    def listed(words):
        return bits.mask_of(words, len(marks)).to_list()

    words = bits.bits_of(pl.Series(marks))
    assert listed(bits.after(words)) == [False, *marks[:-1]]
    assert listed(bits.before(words)) == [*marks[1:], False]
    assert listed(bits.parity(words)) == list(accumulate(marks, xor))
    many = pl.Series(marks * 1000)
    assert bits.positions(bits.bits_of(many), len(many)).tolist() == many.arg_true().to_list()


@cases
@given(st.text("abcdef", min_size=1, max_size=40), st.data())
def test_pieces_are_equal_to_strings_that_polars_makes(text, data):
    spans = data.draw(st.lists(st.lists(st.integers(0, len(text)), min_size=2, max_size=2)))
    starts, ends = np.array([sorted(span) for span in spans], np.intp).reshape(-1, 2).T
    pieces = cut(np.frombuffer(text.encode(), np.uint8), starts, ends - starts)
    expected = pl.Series([text[min(span) : max(span)] for span in spans], dtype=pl.String)
    assert pieces.to_list() == expected.to_list()
    # These read the prefix and the padding of a view.
    assert (pieces == expected).all() and pieces.sort().equals(expected.sort())
    assert pieces.hash().equals(expected.hash())


def test_a_series_keeps_its_bytes_for_as_long_as_it_lives():
    data = np.frombuffer(b"a text that is too long for a view", np.uint8).copy()
    alive = weakref.ref(data)
    derived = cut(data, np.array([2]), np.array([21])).to_frame().select(pl.all().reverse())
    del data
    gc.collect()
    assert alive() is not None and derived.item() == "text that is too long"
    del derived
    pl.Series([0]).sum()  # Polars drops its references to Python's objects in its next call.
    assert alive() is None


def test_every_date_is_read_and_nothing_else_is():
    days = pl.date_range(date(1000, 1, 1), date(9999, 12, 31), "1d", eager=True).gather_every(11)
    assert texts.iso_dates(days.cast(pl.String)).slice(3).equals(days.slice(3))
    assert texts.iso_dates(days.cast(pl.String).slice(3)).equals(days.slice(3))
    good = "2000-02-29"
    wrong = [good[:n] + c + good[n + 1 :] for n in range(10) for c in ("", "/", ":", "é", "00")]
    wrong += ["1900-02-29", "2001-04-31", "2001-00-10", "2001-13-01", "2001-01-00", "0999-12-31"]
    wrong += ["9999-12-32", "2001-99-99", "2000002029", f"{good} 00:00:00", "", None]
    found = texts.iso_dates(pl.Series([*wrong, good]))
    assert found.to_list() == [None] * len(wrong) + [date(2000, 2, 29)]


@cases
@given(st.lists(st.none() | st.text(["a", "é", "\0", " ", " ", "\t", "\u2003"], max_size=20)))
def test_words_are_those_of_python(lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mrflow.runtime.data.kernels.pays", lambda size: True)
        found = words(pl.Series("line", lines, pl.String)).to_list()
    assert found == [None if line is None else line.split() for line in lines]


@pytest.mark.usefixtures("either_kernels")
def test_words_are_a_bag_like_any_other():
    script = """lines = VALUES ('b  a-word-of-some-length b'), (''), (null) AS (line: string);
        found = FOREACH lines GENERATE SIZE(WORDS(line)), TOKENIZE(line, '-');"""
    assert rows(script) == [
        (3, ["b  a", "word", "of", "some", "length b"]),
        (0, []),
        (None, None),
    ]


PARTS = ["x", "é" * 7, " ", ",", ",", '"', '""', ',"', '",', "\n", "\n", "\r\n", "\r", "\ufeff"]


@settings(cases, max_examples=400)
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join), st.sampled_from(['"', ""]))
@example('a,"b ""c"" d",""\r\n"\n",x\r,"y"\r\n' * 9, '"')
def test_a_grid_has_the_structure_and_fields_that_the_parser_finds(text, quote):
    data, dialect = f"\n{text}\n".encode(), Dialect(",", quote)
    quoted = bool(quote) and quote in text
    grid, plain = Grid(data, dialect, quoted), Structure(data, dialect, quoted)
    if quoted:
        block = Block([Chunk(None, data, 0, 1)])
        assert grid.pairs_up(block) == plain.pairs_up(block)
        if not grid.pairs_up(block):
            return
    assert grid.widths.equals(plain.widths) and grid.edges.equals(plain.edges)
    parsed = split_fields(data, dialect, {str(n): (n, pl.String()) for n in range(3)})
    cut = grid.texts(range(3), counting(0))
    assert [column.to_list() for column in cut] == [column.to_list() for column in parsed]
