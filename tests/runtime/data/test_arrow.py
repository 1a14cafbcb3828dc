"""Series made of a kernel's memory have the right rows, and keep that memory alive."""

import gc
import struct

import polars as pl
import pytest

from mrflow.runtime.data.kernels.arrow import Column, Memory, series, strings


def memory(content):
    made = Memory(len(content))
    memoryview(made)[:] = content
    return made


def longs(*values):
    return memory(struct.pack(f"{len(values)}q", *values))


def test_nulls_are_counted_from_the_validity():
    made = series("l", 67, [memory(b"\xfe" + b"\xff" * 7 + b"\x03"), longs(*range(67))])
    assert made.to_list() == [None, *range(1, 66), None] and made.null_count() == 2


def test_nested_series_outlive_their_parts():
    text = b"longer than twelve bytes"
    views = struct.pack("I12s", 2, b"hi") + struct.pack("I4sII", len(text), text, 0, 0)
    words = strings(2, None, memory(views), [memory(text)])
    rows = series("+s", 2, [None], [words.alias("word"), pl.Series("n", [1, 2])])
    made = series("+L", 2, [None, longs(0, 0, 2)], [rows])
    del words, rows
    gc.collect()
    assert made.to_list() == [[], [{"word": "hi", "n": 1}, {"word": text.decode(), "n": 2}]]


def test_memory_does_not_move_while_a_series_holds_it():
    values = longs(7)
    made = series("l", 1, [None, values])
    with pytest.raises(BufferError):
        values.reserve(1 << 20)
    del made
    values.reserve(1 << 20)
    assert not values.shared and values.size >= 1 << 20 and bytes(values)[0] == 7


@pytest.mark.parametrize(
    ("dtype", "width"),
    [
        *[(pl.Boolean, 0), (pl.UInt8, 1), (pl.Int32, 4), (pl.Date, 4), (pl.Float64, 8)],
        *[(pl.Datetime("us", "UTC"), 8), (pl.Int128, 16), (pl.Decimal(9, 2), 16), (pl.String, 16)],
    ],
)
def test_a_column_knows_its_width(dtype, width):
    for length in (0, 3):
        column = Column(pl.Series([None] * length, dtype=dtype))
        assert (column.length, column.width) == (length, width)
