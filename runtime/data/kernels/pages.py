"""Decodes the pages of Parquet's flat columns, once they are decompressed.

A page is a table of values and, unless its rows are just those values, a code for each row. So rows
can be tested by their codes, and only those that pass are ever looked up. Damage raises ValueError.
"""

from __future__ import annotations

from typing import Any

import cython
import polars as pl
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    INLINE_BYTES,
    Column,
    Memory,
    Views,
    is_valid,
    set_view,
)
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Doubles,
    Ids,
    Longs,
    Size,
    at_most_mask,
    bit_at,
    i64,
    i128,
    load32,
    load64,
    store128,
    trailing_zeros,
    u8,
    u32,
    u64,
    unpack_bits,
)

from mrflow.runtime.data.kernels.arrow import series, strings

_DAMAGED = "a page is damaged"
_SLACK = cython.declare(Size, 8)  # Codes are unpacked eight at a time.


@cython.final
@cython.cclass
class Table:
    """The values of a dictionary or of a plain page. The code after the last stands for null."""

    memory: Memory
    values: Bytes
    count = cython.declare(Size, visibility="readonly")
    width: Size
    text: Memory  # What the values point into, if they are views.
    buffer: u32  # The number by which they do.
    is_ascii = cython.declare(cython.bint, visibility="readonly")


def numbers(page: Memory, start: Size, count: Size, width: Size) -> Table:
    """Values of a fixed width, where they lie."""
    if count < 0 or count * width > page.size - start:
        raise ValueError(_DAMAGED)
    table: Table = Table()
    table.memory, table.values, table.count, table.width = page, page.data + start, count, width
    return table


def big_endian(page: Memory, start: Size, count: Size, width: Size) -> Table:
    """Signed integers of up to 16 bytes, with the highest byte first."""
    stored: Table = numbers(page, start, count, width)
    table: Table = numbers(Memory(16 * count), 0, count, 16)
    row: Size
    at: Size
    for row in range(count):
        digits: Bytes = stored.values + row * width
        number: i128 = cython.cast(cython.schar, digits[0])
        for at in range(1, width):
            number = number * 256 + digits[at]
        store128(table.values + 16 * row, number)
    return table


def texts(page: Memory, start: Size, count: Size) -> Table:
    """Values that each follow their length. Long lengths are wiped, to check all text at once."""
    numbers(page, start, count, 4)
    table: Table = numbers(Memory(16 * count + 16), 0, count, 16)
    views: Views = cython.cast(Views, table.values)
    data: Bytes = page.data
    size: Size = page.size
    at: Size = start
    row: Size
    for row in range(count):
        length: Size = load32(data + at)
        if length > size - at - 4:
            raise ValueError(_DAMAGED)
        set_view(views + row, data + at + 4, length, 0, at + 4)
        if length > 127:
            memset(data + at, 0, 4)
        at += 4 + length
    memset(views + count, 0, 16)
    plain: u64 = ~cython.cast(u64, 0)
    for row in range(start, at - 63, 64):
        plain &= at_most_mask(data + row, 127)
    for row in range(max(start, at - 64), at):
        plain = 0 if data[row] > 127 else plain
    table.text, table.is_ascii = page, ~plain == 0
    return table


@cython.cfunc
def _unpacked(page: Memory, start: Size, end: Size, width: Size, count: Size) -> Memory:
    """So many numbers of so many bits each, from runs that repeat one or pack several."""
    if width > 32:
        raise ValueError(_DAMAGED)
    memory: Memory = Memory(4 * (count + _SLACK))
    out: Ids = cython.cast(Ids, memory.data)
    data: Bytes = page.data
    at: Size = start
    done: Size = 0
    row: Size
    while done < count:
        head: u64 = 0
        shift: Size = 0
        while shift < 35 and at < end and data[at] > 127:
            head |= cython.cast(u64, data[at] & 127) << shift
            at, shift = at + 1, shift + 7
        if at >= end:
            raise ValueError(_DAMAGED)
        head |= cython.cast(u64, data[at]) << shift
        at += 1
        run: Size = min(cython.cast(Size, head >> 1) * (8 if head & 1 else 1), count - done)
        if ((run * width if head & 1 else width) + 7) // 8 > end - at:
            raise ValueError(_DAMAGED)
        if head & 1:
            unpack_bits(data + at, out + done, (run + 7) // 8, width)
            at += (run + 7) // 8 * width
        else:
            value: u32 = load64(data + at) & ((cython.cast(u64, 1) << width) - 1)
            for row in range(done, done + run):
                out[row] = value
            at += (width + 7) // 8
        done += run
    return memory


def presence(page: Memory, start: Size, end: Size, rows: Size) -> tuple[Memory | None, int]:
    """From a page's definition levels: 1 for each row that is not null, and how many those are.

    The first is None if all are.
    """
    if not 0 <= start <= end <= page.size:
        raise ValueError(_DAMAGED)
    at: Size = start
    head: u64 = 2 * rows  # As one run of ones begins.
    while at < end and head > 127 and page.data[at] == (head & 127 | 128):
        at, head = at + 1, head >> 7
    if head < 128 and at + 1 < end and page.data[at] == head and page.data[at + 1] == 1:
        return None, rows
    levels: Memory = _unpacked(page, start, end, 1, rows)
    count: Size = 0
    for at in range(rows):
        count += cython.cast(Ids, levels.data)[at]
    return (levels if count < rows else None), count


@cython.final
@cython.cclass
class Page:
    table: Table
    memory: Memory
    codes: Ids  # NULL if the rows are the table's values.
    has_nulls: cython.bint

    def __init__(self, table: Table, rows: Size, present: Any, codes: Any = None) -> None:
        """`present` is from `presence`. `codes` has one for each row that is, or is None."""
        self.table, self.has_nulls = table, present is not None
        self.memory = codes if present is None else present
        if self.memory is not None:
            self.codes = cython.cast(Ids, self.memory.data)
        if present is None:
            return
        dense: Ids = cython.NULL
        if codes is not None:
            dense = cython.cast(Ids, cython.cast(Memory, codes).data)
        out: Ids = self.codes
        null: u32 = table.count
        seen: u32 = 0
        row: Size
        for row in range(rows):
            there: u32 = out[row]
            code: u32 = dense[seen] if dense else seen
            out[row] = null ^ ((null ^ code) & -there)
            seen += there


def codes_of(page: Memory, start: Size, count: Size, dictionary: Table) -> Memory:
    """They follow the byte that gives their width."""
    if not count:
        return Memory(4)
    if not 0 <= start < page.size:
        raise ValueError(_DAMAGED)
    codes: Memory = _unpacked(page, start + 1, page.size, page.data[start], count)
    each: Ids = cython.cast(Ids, codes.data)
    last: u32 = dictionary.count - 1
    signs: u32 = 0
    row: Size
    for row in range(count):
        signs |= each[row] | (last - each[row])
    if signs >> 31:
        raise ValueError("a page refers to a value that its dictionary lacks")
    return codes


@cython.final
@cython.cclass
class Selection:
    """Some of the rows of a batch, by their ascending numbers. It starts with all of them."""

    memory: Memory
    rows: Ids  # NULL while it has all.
    count = cython.declare(Size, visibility="readonly")

    def __init__(self, count: Size) -> None:
        self.count = count

    def row(self, place: Size) -> int:
        if not 0 <= place < self.count:
            raise IndexError
        return self.rows[place] if self.rows else place

    @cython.ccall
    def below(self, row: Size) -> Size:
        """How many of its rows lie before this one."""
        if not self.rows:
            return min(row, self.count)
        low: Size = 0
        high: Size = self.count
        while low < high:
            if self.rows[(low + high) // 2] < row:
                low = (low + high) // 2 + 1
            else:
                high = (low + high) // 2
        return low

    def series(self) -> pl.Series | None:
        return series("I", self.count, (None, self.memory)) if self.rows else None

    def where(self, holds: Column) -> Selection:
        """Those of its rows for which a column of booleans, with one for each, is true."""
        kept: Selection = _room(self.count)
        count: Size = 0
        place: Size
        length: Size = min(self.count, holds.length)
        start: Size
        for start in range(0, length, 32):
            mask: u64 = _bits(holds.values, holds.offset + start, min(32, length - start))
            if holds.validity:
                mask &= _bits(holds.validity, holds.offset + start, min(32, length - start))
            while mask:
                kept.rows[count] = start + trailing_zeros(mask)
                count, mask = count + 1, mask & mask - 1
        for place in range(count if self.rows else 0):
            kept.rows[place] = self.rows[kept.rows[place]]
        kept.count = count
        return self if count == self.count else kept

    def coded(self, codes: Codes, holds: Column) -> Selection:
        """The same, from a boolean for each entry of the dictionaries."""
        verdicts: Memory = Memory(holds.length)
        passes: Bytes = verdicts.data
        place: Size
        for place in range(holds.length):
            passes[place] = bit_at(holds.values, holds.offset + place) & is_valid(holds, place)
        kept: Selection = _room(self.count)
        out: Ids = kept.rows
        rows: Ids = self.rows
        page: Page
        shift: Size
        base: Size
        for (page, shift, first, last), base in zip(codes.stretches, codes.bases, strict=True):
            own: Ids = page.codes + shift
            passes = verdicts.data + base
            for place in range(cython.cast(Size, first), cython.cast(Size, last)):
                row: u32 = rows[place] if rows else place
                out[0] = row
                out += passes[own[row]]
        kept.count = out - kept.rows
        return self if kept.count == self.count else kept


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _bits(bits: cython.p_const_uchar, start: Size, count: Size) -> u64:
    """Up to 32 of them. It reads no byte beyond the last."""
    word: u64 = 0
    at: Size
    for at in range(((start & 7) + count + 7) >> 3):
        word |= cython.cast(u64, bits[(start >> 3) + at]) << 8 * at
    return word >> (start & 7) & (cython.cast(u64, 1) << count) - 1


@cython.cfunc
def _room(count: Size) -> Selection:
    empty: Selection = Selection(0)
    empty.memory = Memory(4 * count + 4)
    empty.rows = cython.cast(Ids, empty.memory.data)
    return empty


def gathered(stretches: list[Any], selection: Selection, layout: str, width: Size) -> pl.Series:
    """The values of the selected rows, in Arrow's layout of so many bytes each.

    A stretch is a page, what to add to a row's number to get that in the page, and the first and
    last place in the selection of the rows that the page has, the last one excluded.
    """
    values: Memory = Memory(selection.count * width)
    validity: Any = None
    buffers: list[Any] = []
    page: Page
    shift: Size
    first: Size
    last: Size
    for page, shift, first, last in stretches:
        table: Table = page.table
        if table.text is not None:
            if not buffers or buffers[len(buffers) - 1] is not table.text:
                buffers.append(table.text)
            _renumber(table, len(buffers) - 1)
        kind: Size = 0 if layout == "g" and table.width == 4 else width
        out: Bytes = values.data
        stored: Bytes = table.values + (0 if page.codes else shift * table.width)
        codes: Ids = page.codes + shift if page.codes else page.codes
        if codes or selection.rows or kind != table.width:
            _gather(stored, table.width, kind, codes, selection.rows, first, last, out)
        else:
            memcpy(out + first * width, stored + first * width, (last - first) * width)
        if page.has_nulls:
            if validity is None:
                validity = Memory(selection.count // 8 + 8)
                memset(cython.cast(Memory, validity).data, 255, validity.size)
            _mark_nulls(codes, table.count, selection.rows, first, last, validity)
    if layout in ("vu", "vz"):
        return strings(selection.count, validity, values, buffers, layout == "vz")
    return series(layout, selection.count, (validity, values))


@cython.final
@cython.cclass
class Codes:
    """Numbers the entries of some pages' dictionaries, one dictionary after another.

    If some row is null, each dictionary has a last entry for that.
    """

    stretches: list  # type: ignore[type-arg]
    bases: list  # type: ignore[type-arg]  # For each stretch, the number of its first entry.
    size = cython.declare(Size, visibility="readonly")
    _tables: list  # type: ignore[type-arg]
    _nulls: cython.bint

    def __init__(self, stretches: list[Any]) -> None:
        """They are as for `gathered`, and all have codes."""
        self.stretches, self.bases, self._tables = stretches, [], []
        page: Page
        for page, _, _, _ in stretches:
            self._nulls |= page.has_nulls
        for page, _, _, _ in stretches:
            if not self._tables or page.table is not self._tables[len(self._tables) - 1]:
                self._tables.append(page.table)
                self.size += page.table.count + self._nulls
            self.bases.append(self.size - page.table.count - self._nulls)

    @property
    def dictionaries(self) -> int:
        return len(self._tables)

    def entries(self, layout: str, width: Size) -> pl.Series:
        whole = []
        start: Size = 0
        table: Table
        row: Size
        for table in self._tables:
            rows: Size = table.count + self._nulls
            present: Any = Memory(4 * rows) if self._nulls else None
            for row in range(rows if self._nulls else 0):
                cython.cast(Ids, cython.cast(Memory, present).data)[row] = row < table.count
            whole.append((Page(table, rows, present), -start, start, start + rows))
            start += rows
        return gathered(whole, Selection(self.size), layout, width)

    def of(self, selection: Selection, renumbered: Column = None) -> pl.Series:
        """The number of each selected row's entry, or what `renumbered` has for that."""
        result: Memory = Memory(4 * selection.count)
        out: Ids = cython.cast(Ids, result.data)
        page: Page
        shift: Size
        first: Size
        last: Size
        base: u32
        at: Size
        for (page, shift, first, last), base in zip(self.stretches, self.bases, strict=True):
            own: Ids = page.codes + shift
            if renumbered is None:
                for at in range(first, last):
                    out[at] = base + own[_index(cython.NULL, selection.rows, at)]
            else:
                numbers: Bytes = cython.cast(Bytes, renumbered.values) + 4 * base
                _gather(numbers, 4, 4, own, selection.rows, first, last, result.data)
        return series("I", selection.count, (None, result))


@cython.cfunc
@cython.exceptval(check=False)
def _renumber(table: Table, buffer: u32) -> cython.void:
    views: Views = cython.cast(Views, table.values)
    row: Size
    for row in range(table.count if table.buffer != buffer else 0):
        views[row].buffer = buffer if views[row].length > INLINE_BYTES else views[row].buffer
    table.buffer = buffer


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _index(codes: Ids, rows: Ids, place: Size) -> Size:
    row: Size = rows[place] if rows else place
    return codes[row] if codes else row


@cython.cfunc
@cython.exceptval(check=False)
def _gather(
    table: Bytes,
    stored: Size,
    width: Size,
    codes: Ids,
    rows: Ids,
    first: Size,
    last: Size,
    out: Bytes,
) -> cython.void:
    """Widens signed integers to `width`. A width of 0 makes doubles of floats."""
    at: Size
    if width == 0:
        for at in range(first, last):
            single: cython.float = 0
            memcpy(cython.address(single), table + 4 * _index(codes, rows, at), 4)
            cython.cast(Doubles, out)[at] = single
    elif stored == 16:
        for at in range(first, last):
            memcpy(out + 16 * at, table + 16 * _index(codes, rows, at), 16)
    elif stored == 8 and width == 8:
        for at in range(first, last):
            cython.cast(Longs, out)[at] = load64(table + 8 * _index(codes, rows, at))
    elif stored == 8:
        for at in range(first, last):
            store128(out + 16 * at, cython.cast(i64, load64(table + 8 * _index(codes, rows, at))))
    elif width == 4:
        for at in range(first, last):
            cython.cast(Ids, out)[at] = load32(table + 4 * _index(codes, rows, at))
    elif width == 8:
        for at in range(first, last):
            cython.cast(Longs, out)[at] = _signed(table + 4 * _index(codes, rows, at))
    else:
        for at in range(first, last):
            store128(out + 16 * at, _signed(table + 4 * _index(codes, rows, at)))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _signed(value: Bytes) -> i64:
    return cython.cast(cython.int, load32(value))


@cython.cfunc
@cython.exceptval(check=False)
def _mark_nulls(
    codes: Ids, null: u32, rows: Ids, first: Size, last: Size, validity: Memory
) -> cython.void:
    bits: Bytes = validity.data
    nulls: u8 = 0
    at: Size
    for at in range(first, last):
        nulls |= (_index(codes, rows, at) == null) << (at & 7)
        if at & 7 == 7 or at == last - 1:
            bits[at >> 3] &= ~nulls
            nulls = 0
