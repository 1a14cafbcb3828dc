"""Cuts text into lines and words, comparing 64 bytes at a time. The pieces stay where they lie."""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    PADDING,
    Column,
    Memory,
    View,
    Views,
    is_valid,
    set_view,
    text_of,
)
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Ids,
    Longs,
    Size,
    Words,
    at_most_mask,
    count_ones,
    equal_mask,
    set_bit,
    trailing_zeros,
    u8,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series, strings

_NO_TEXT = cython.declare(u8, 0xFF)  # UTF-8 never has this byte.


@cython.final
@cython.cclass
class Text:
    """A copy of some bytes, followed by padding that matches no character, made in one pass."""

    memory = cython.declare(Memory, visibility="readonly")
    is_ascii = cython.declare(cython.bint, visibility="readonly")
    line_feeds = cython.declare(Size, visibility="readonly")

    def __init__(self, data: bytes) -> None:
        self.memory = _padded(len(data))
        source: Bytes = data
        out: Bytes = self.memory.data
        whole: Size = len(data) - len(data) % 64
        plain: u64 = ~cython.cast(u64, 0)
        count: Size = 0
        at: Size
        for at in range(0, whole, 64):
            memcpy(out + at, source + at, 64)
            plain &= at_most_mask(source + at, 127)
            count += count_ones(equal_mask(source + at, 10))
        memcpy(out + whole, source + whole, len(data) - whole)
        self.is_ascii = ~plain == 0 and data[whole:].isascii()
        self.line_feeds = count + data.count(b"\n", whole)


def joined(texts: Column, ending: u8) -> Memory:
    """Each text and then the ending. A null counts as empty."""
    views: Views = cython.cast(Views, texts.values)
    size: Size = texts.length
    row: Size
    for row in range(texts.length):
        size += views[row].length if is_valid(texts, row) else 0
    text: Memory = _padded(size)
    out: Bytes = text.data
    for row in range(texts.length):
        if is_valid(texts, row):
            memcpy(out, text_of(views + row, texts.text_buffers), views[row].length)
            out += views[row].length
        out[0] = ending
        out += 1
    return text


@cython.cfunc
def _padded(size: Size) -> Memory:
    if size >= 1 << 31:  # A view has 32 bits for an offset.
        raise MemoryError
    text: Memory = Memory(size)
    memset(text.data + size, _NO_TEXT, PADDING)
    return text


def count_of(text: Memory, byte: u8) -> int:
    count: Size = 0
    at: Size
    for at in range(0, text.size, 64):
        count += count_ones(equal_mask(text.data + at, byte))
    return count


def positions_of(text: Memory, byte: u8) -> pl.Series:
    count: Size = count_of(text, byte)
    result: Memory = Memory(4 * count)
    out: Ids = cython.cast(Ids, result.data)
    at: Size
    for at in range(0, text.size, 64):
        mask: u64 = equal_mask(text.data + at, byte)
        while mask:
            out[0] = at + trailing_zeros(mask)
            out += 1
            mask &= mask - 1
    return series("I", count, (None, result))


def split_lines(text: Memory) -> pl.Series:
    """Of UTF-8 that begins and ends with a line feed. A carriage return before one is dropped."""
    breaks: Column = Column(positions_of(text, 10))
    count: Size = max(0, breaks.length - 1)
    views: Memory = Memory(cython.sizeof(View) * count)
    line: Size
    for line in range(count):
        start: Size = cython.cast(Ids, breaks.values)[line] + 1
        end: Size = cython.cast(Ids, breaks.values)[line + 1]
        end -= text.data[end - 1] == 13
        set_view(cython.cast(Views, views.data) + line, text.data + start, end - start, 0, start)
    return strings(count, None, views, [text])


def split_words(texts: Column, separators: Sequence[bytes]) -> pl.Series:
    """For each text, a list of the pieces between any of these characters, without empty ones."""
    text: Memory = joined(texts, _NO_TEXT)
    for wide in () if _is_ascii(text) else separators:
        if len(wide) > 1:
            _blank_out(text, wide)
    singles: bytes = b"".join(each for each in separators if len(each) == 1)
    edges: Memory = Memory(text.size // 8 + 16)  # A bit where a word begins, and after its end.
    count: Size = _mark_edges(text, singles, len(singles), cython.cast(Words, edges.data))
    views: Memory = Memory(cython.sizeof(View) * count)
    offsets: Memory = Memory(8 * (texts.length + 1))
    validity: Memory = Memory(texts.length // 8 + 1, True)
    base: Size = 0
    mask: u64 = cython.cast(Words, edges.data)[0]
    word: Size = 0
    row_end: Size = 0
    row: Size
    for row in range(texts.length):
        cython.cast(Longs, offsets.data)[row] = word
        if is_valid(texts, row):
            set_bit(validity.data, row)
            row_end += cython.cast(Views, texts.values)[row].length
        row_end += 1
        while word < count:
            while not mask:
                base += 64
                mask = cython.cast(Words, edges.data)[base >> 6]
            start: Size = base + trailing_zeros(mask)
            if start >= row_end:
                break
            mask &= mask - 1
            while not mask:
                base += 64
                mask = cython.cast(Words, edges.data)[base >> 6]
            length: Size = base + trailing_zeros(mask) - start
            mask &= mask - 1
            set_view(cython.cast(Views, views.data) + word, text.data + start, length, 0, start)
            word += 1
    cython.cast(Longs, offsets.data)[texts.length] = word
    return series("+L", texts.length, (validity, offsets), [strings(count, None, views, [text])])


@cython.cfunc
@cython.exceptval(check=False)
def _mark_edges(text: Memory, separators: Bytes, count: Size, edges: Words) -> Size:
    """Returns the number of words."""
    total: Size = 0
    carry: u64 = 0
    at: Size
    for at in range(0, text.size, 64):
        gaps: u64 = equal_mask(text.data + at, _NO_TEXT)
        number: Size
        for number in range(count):
            gaps |= equal_mask(text.data + at, separators[number])
        edges[at >> 6] = ~gaps ^ (~gaps << 1 | carry)
        carry = ~gaps >> 63
        total += count_ones(edges[at >> 6])
    return total // 2


@cython.cfunc
@cython.exceptval(check=False)
def _is_ascii(text: Memory) -> cython.bint:
    """But for the byte that is no text."""
    at: Size
    for at in range(0, text.size, 64):
        if ~(at_most_mask(text.data + at, 0x7F) | equal_mask(text.data + at, _NO_TEXT)):
            return False
    return True


@cython.cfunc
def _blank_out(text: Memory, character: bytes) -> None:
    wanted: Bytes = character
    at: Size
    for at in range(0, text.size, 64):
        mask: u64 = equal_mask(text.data + at, wanted[0])
        while mask:
            found: Bytes = text.data + at + trailing_zeros(mask)
            if not memcmp(found, wanted, len(character)):
                memset(found, _NO_TEXT, len(character))
            mask &= mask - 1


def longest(texts: Column) -> int:
    """The most bytes that a text has."""
    views: Views = cython.cast(Views, texts.values)
    most: Size = 0
    row: Size
    for row in range(texts.length):
        if views[row].length > most and is_valid(texts, row):
            most = views[row].length
    return most


def line_feeds(data: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    text: Bytes = data
    size: Size = len(data)
    count: Size = 0
    at: Size
    for at in range(0, size - 63, 64):
        count += count_ones(equal_mask(text + at, 10))
    return count + data.count(b"\n", size - size % 64)
