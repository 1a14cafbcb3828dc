"""Scatters flat columns into blocks of bytes in one pass, and joins blocks into columns again.

A block has a section for each column: its number of rows, with the bytes of each value in the top
byte; its bytes of text, doubled, plus one if it has nulls; then a byte for each row's validity, if
it has nulls; then the values. A boolean is a byte. Integers that lie close together are their
distances from one of them, in as few bytes as will do, and then that one. Text is the lengths, then
the bytes, then room for a short one to overrun.
"""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    INLINE_BYTES,
    Column,
    Memory,
    Views,
    integer_at,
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
    i64,
    leading_zeros,
    load32,
    load64,
    store64,
    store128,
    u32,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series, strings

_Section = cython.struct(rows=Size, text=Size, stored=Size)
_HEAD = cython.declare(Size, 16)
_ROW_BITS = cython.declare(Size, 56)


def cut(partitions: Column, count: Size, most: Size) -> tuple[pl.Series, list[tuple[int, int]]]:
    """The block of each row, and the partition and rows of each block, which has up to `most`."""
    own: Ids = cython.cast(Ids, partitions.values)
    memory: Memory = Memory(16 * count, True)
    left: Longs = cython.cast(Longs, memory.data)
    current: Longs = left + count
    ids: Memory = Memory(4 * partitions.length)
    blocks: list[tuple[int, int]] = []
    at: Size
    for at in range(partitions.length):
        left[own[at]] += 1
    for at in range(count):
        current[at] = len(blocks)
        while left[at] > 0:
            blocks.append((at, min(most, left[at])))
            left[at] -= most
        left[at] = most
    for at in range(partitions.length):
        partition: Size = own[at]
        cython.cast(Ids, ids.data)[at] = current[partition]
        left[partition] -= 1
        if not left[partition]:
            left[partition], current[partition] = most, current[partition] + 1
    return series("I", partitions.length, (None, ids)), blocks


def repeated(ids: Column, lengths: Column, total: Size) -> pl.Series:
    """Each id as many times as its length says."""
    result: Memory = Memory(4 * total)
    out: Ids = cython.cast(Ids, result.data)
    row: Size
    at: Size
    for row in range(ids.length):
        length: Size = cython.cast(Ids, lengths.values)[row] if is_valid(lengths, row) else 0
        for at in range(length):
            out[at] = cython.cast(Ids, ids.values)[row]
        out += length
    return series("I", total, (None, result))


def pack(
    columns: Sequence[tuple[Column, Column]], blocks: Size
) -> tuple[Memory, list[tuple[int, int]]]:
    """Each column comes with the block of each of its rows.

    Gives the bytes and, for each block, how many are its own and about how many it unpacks to.
    """
    memory: Memory = Memory(cython.sizeof(_Section) * blocks * len(columns), True)
    sections: cython.pointer[_Section] = cython.cast(cython.pointer[_Section], memory.data)
    places: Memory = Memory(8 * 4 * blocks, True)
    sizes: Longs = cython.cast(Longs, places.data)
    weights: Longs = sizes + 3 * blocks
    column: Column
    ids: Column
    last: Column = None
    block: Size
    total: Size = 0
    for column, ids in columns:
        if ids is last:
            for block in range(blocks):
                sections[block].rows = sections[block - blocks].rows
        _measure(column, ids, sections, ids is not last)
        stored: Size = _stored_width(column)
        for block in range(blocks):
            rows: Size = sections[block].rows
            flags: Size = rows if column.validity else 0
            sections[block].stored = stored
            sizes[block] += flags + _size(column, rows, sections[block].text, stored)
            weights[block] += flags + _size(column, rows, sections[block].text, _full_width(column))
        sections, last = sections + blocks, ids
    found = [(sizes[block], weights[block]) for block in range(blocks)]
    for block in range(blocks):
        total += sizes[block]
    result: Memory = Memory(total)
    cursors: cython.pointer[Bytes] = cython.cast(cython.pointer[Bytes], sizes + blocks)
    cursors[0] = result.data
    for block in range(1, blocks):
        cursors[block] = cursors[block - 1] + sizes[block - 1]
    sections = cython.cast(cython.pointer[_Section], memory.data)
    for column, ids in columns:
        _scatter(column, cython.cast(Ids, ids.values), sections, cursors, blocks)
        sections += blocks
    return result, found


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _size(column: Column, rows: Size, text: Size, stored: Size) -> Size:
    """But for its validity."""
    if column.is_text:
        return _HEAD + stored * rows + text + INLINE_BYTES
    return _HEAD + stored * rows + (8 if stored < column.width else 0)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _full_width(column: Column) -> Size:
    return 4 if column.is_text else max(1, column.width)


@cython.cfunc
@cython.exceptval(check=False)
def _stored_width(column: Column) -> Size:
    """The bytes that each value needs, or each length of a text."""
    words: Words = cython.cast(Words, column.values)
    spread: u64 = 1  # Its highest bit is that of the sign of the greatest distance.
    row: Size
    if column.is_text:
        for row in range(column.length):
            spread |= cython.cast(u32, words[2 * row])
        return 1 if spread < 256 else 4
    if column.width < 8 or column.is_float or column.length < 4:
        return _full_width(column)
    wide: u64 = 0
    if column.width == 8:
        for row in range(column.length):
            spread |= (words[row] - words[0]) ^ (words[row] - words[0]) << 1
    for row in range(column.length if column.width == 16 else 0):
        spread |= (words[2 * row] - words[0]) ^ (words[2 * row] - words[0]) << 1
        wide |= words[2 * row + 1] + (words[2 * row] >> 63)
    return column.width if wide else (71 - leading_zeros(spread)) // 8


@cython.cfunc
def _measure(
    column: Column, ids: Column, sections: cython.pointer[_Section], counts: cython.bint
) -> None:
    own: Ids = cython.cast(Ids, ids.values)
    views: Views = cython.cast(Views, column.values)
    row: Size
    if column.length != ids.length:
        raise ValueError("each row needs a block")
    for row in range(column.length if counts else 0):
        sections[own[row]].rows += 1
    for row in range(column.length if column.is_text else 0):
        sections[own[row]].text += views[row].length if is_valid(column, row) else 0


@cython.cfunc
@cython.exceptval(check=False)
def _scatter(
    column: Column,
    ids: Ids,
    sections: cython.pointer[_Section],
    cursors: cython.pointer[Bytes],
    blocks: Size,
) -> cython.void:
    at: Size
    for at in range(blocks):
        store64(cursors[at], sections[at].rows | sections[at].stored << _ROW_BITS)
        store64(cursors[at] + 8, 2 * sections[at].text + (column.validity != cython.NULL))
        cursors[at] += _HEAD
    for at in range(column.length if column.validity else 0):
        cursors[ids[at]][0] = is_valid(column, at)
        cursors[ids[at]] += 1
    if column.is_text:
        _scatter_text(column, ids, sections, cursors, blocks)
    elif not column.width:
        for at in range(column.length):
            cursors[ids[at]][0] = integer_at(column, at)
            cursors[ids[at]] += 1
    elif sections.stored < column.width:
        _scatter_distances(column, ids, cursors, blocks, sections.stored)
    elif blocks == 1:
        memcpy(cursors[0], column.values, column.length * column.width)
        cursors[0] += column.length * column.width
    elif column.width == 8:  # With a constant width, each copy is one instruction.
        _scatter_values(column, ids, cursors, 8)
    elif column.width == 16:
        _scatter_values(column, ids, cursors, 16)
    elif column.width == 4:
        _scatter_values(column, ids, cursors, 4)
    else:
        _scatter_values(column, ids, cursors, column.width)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _scatter_values(
    column: Column, ids: Ids, cursors: cython.pointer[Bytes], width: Size
) -> cython.void:
    values: Bytes = cython.cast(Bytes, column.values)
    row: Size
    for row in range(column.length):
        out: Bytes = cursors[ids[row]]
        cursors[ids[row]] = out + width
        memcpy(out, values + row * width, width)


@cython.cfunc
@cython.exceptval(check=False)
def _scatter_distances(
    column: Column, ids: Ids, cursors: cython.pointer[Bytes], blocks: Size, stored: Size
) -> cython.void:
    """Each is written as a whole word, of which what follows overwrites the rest."""
    words: Words = cython.cast(Words, column.values)
    step: Size = column.width // 8
    base: u64 = words[0]
    at: Size
    for at in range(column.length):
        out: Bytes = cursors[ids[at]]
        cursors[ids[at]] = out + stored
        store64(out, words[step * at] - base)
    for at in range(blocks):
        store64(cursors[at], base)
        cursors[at] += 8


@cython.cfunc
@cython.exceptval(check=False)
def _scatter_text(
    column: Column,
    ids: Ids,
    sections: cython.pointer[_Section],
    cursors: cython.pointer[Bytes],
    blocks: Size,
) -> cython.void:
    texts: cython.pointer[Bytes] = cursors + blocks
    views: Views = cython.cast(Views, column.values)
    at: Size
    for at in range(blocks):
        texts[at] = cursors[at] + sections.stored * sections[at].rows
    short: cython.bint = sections.stored == 1
    for at in range(column.length):
        block: Size = ids[at]
        length: u32 = views[at].length if is_valid(column, at) else 0
        out: Bytes = texts[block]
        if short:
            cursors[block][0] = length
        else:
            memcpy(cursors[block], cython.address(length), 4)
        cursors[block] += 1 if short else 4
        texts[block] = out + length
        if length <= INLINE_BYTES:
            memcpy(out, cython.address(views[at].prefix), INLINE_BYTES)
        else:
            memcpy(out, text_of(views + at, column.text_buffers), length)
    for at in range(blocks):
        memset(texts[at], 0, INLINE_BYTES)
        cursors[at] = texts[at] + INLINE_BYTES


@cython.final
@cython.cclass
class Unpacker:
    """Gives one column after another, with the rows of all the blocks. It trusts their bytes."""

    _held: object
    _cursors: Memory
    _blocks: Size

    def __init__(self, blocks: Sequence[tuple[bytes, int]]) -> None:
        """Each block is some bytes, and its position in them."""
        self._held, self._blocks, self._cursors = blocks, len(blocks), Memory(8 * len(blocks))
        cursors: cython.pointer[Bytes] = cython.cast(cython.pointer[Bytes], self._cursors.data)
        data: bytes
        start: Size
        for data, start in blocks:
            cursors[0] = cython.cast(Bytes, data) + start
            cursors += 1

    def column(self, like: Column) -> pl.Series:
        cursors: cython.pointer[Bytes] = cython.cast(cython.pointer[Bytes], self._cursors.data)
        count: Size = 0
        text_bytes: Size = 0
        has_nulls: cython.bint = False
        block: Size
        for block in range(self._blocks):
            count += load64(cursors[block]) << 8 >> 8
            text_bytes += load64(cursors[block] + 8) >> 1
            has_nulls |= load64(cursors[block] + 8) & 1
        if text_bytes >> 31:  # A view has 32 bits for an offset.
            raise MemoryError
        validity: Memory = Memory(count // 8 + 1, True) if has_nulls else None
        values: Memory = Memory(count * like.width) if like.width else Memory(count // 8 + 1, True)
        text: Memory = Memory(text_bytes)
        first: Size = 0
        offset: Size = 0
        for block in range(self._blocks):
            at: Bytes = cursors[block]
            rows: Size = load64(at) << 8 >> 8
            stored: Size = load64(at) >> _ROW_BITS
            letters: Size = load64(at + 8) >> 1
            flags: Size = rows * (load64(at + 8) & 1)
            cursors[block] = at + flags + _size(like, rows, letters, stored)
            if has_nulls:
                _set_bits(validity.data, first, at + _HEAD if flags else cython.NULL, rows)
            at += _HEAD + flags
            if like.is_text:
                memcpy(text.data + offset, at + stored * rows, letters)
                _set_views(cython.cast(Views, values.data) + first, at, stored, rows, offset)
            elif stored < like.width:
                _add_distances(values.data + first * like.width, like.width, at, stored, rows)
            elif like.width:
                memcpy(values.data + first * like.width, at, rows * like.width)
            else:
                _set_bits(values.data, first, at, rows)
            first, offset = first + rows, offset + letters
        if like.is_text:
            return strings(count, validity, values, [text], like.layout == "vz")
        return series(like.layout, count, (validity, values))


@cython.cfunc
@cython.exceptval(check=False)
def _set_bits(bits: Bytes, first: Size, flags: Bytes, count: Size) -> cython.void:
    """Without flags, all of them."""
    at: Size
    for at in range(first, first + count):
        bits[at >> 3] |= (flags[at - first] if flags else 1) << (at & 7)


@cython.cfunc
@cython.exceptval(check=False)
def _add_distances(
    out: Bytes, width: Size, values: Bytes, stored: Size, count: Size
) -> cython.void:
    base: u64 = load64(values + stored * count)
    unused: cython.int = 64 - 8 * stored
    row: Size
    for row in range(count):
        value: i64 = base + (cython.cast(i64, load64(values + stored * row) << unused) >> unused)
        if width == 8:
            store64(out + 8 * row, value)
        else:
            store128(out + 16 * row, value)


@cython.cfunc
@cython.exceptval(check=False)
def _set_views(
    views: Views, lengths: Bytes, stored: Size, count: Size, offset: Size
) -> cython.void:
    text: Bytes = lengths + stored * count
    row: Size
    for row in range(count):
        length: u32 = lengths[row] if stored == 1 else load32(lengths + 4 * row)
        set_view(views + row, text, length, 0, offset)
        text, offset = text + length, offset + length


def lists(lengths: Column, items: pl.Series) -> pl.Series:
    """Null where the length is."""
    offsets: Memory = Memory(8 * (lengths.length + 1))
    ends: Longs = cython.cast(Longs, offsets.data)
    row: Size
    ends[0] = 0
    for row in range(lengths.length):
        length: Size = cython.cast(Ids, lengths.values)[row] if is_valid(lengths, row) else 0
        ends[row + 1] = ends[row] + length
    return series("+L", lengths.length, (_validity(lengths), offsets), [items])


def structs(present: Column, fields: Sequence[pl.Series]) -> pl.Series:
    """Null where `present` is."""
    return series("+s", present.length, (_validity(present),), fields)


@cython.cfunc
def _validity(column: Column) -> Memory:
    """Of a column that was just unpacked, and so has no offset."""
    if not column.validity:
        return None
    validity: Memory = Memory(column.length // 8 + 1)
    memcpy(validity.data, column.validity, (column.length + 7) // 8)
    return validity
