"""Sorts rows of flat columns by radix, and encodes them as bytes that compare as they sort.

Null is the smallest value, and NaN the greatest number. A value is a sequence of 64-bit digits, and
only the rows that tie on one digit are asked for the next.
"""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    Column,
    Memory,
    Views,
    float_at,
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
    bits_of,
    leading_zeros,
    load64,
    prefetch,
    store64,
    swap_bytes,
    u32,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series, strings

_Entry = cython.struct(digit=u64, row=u64)
_SIGN = cython.declare(u64, 1 << 63)
_ONES = cython.declare(u64, 0xFFFFFFFFFFFFFFFF)
_AHEAD = cython.declare(Size, 24)
_FEW = cython.declare(Size, 24)  # Rows that insertion sorts faster.
_TEXT_DIGIT = cython.declare(Size, 7)  # Bytes. The digit's lowest says how many it has, or 8.
_MOST_SKIPPED = cython.declare(Size, 128)  # Bytes at once, which bounds a look that finds nothing.


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _digit(column: Column, row: Size, depth: Size) -> u64:
    if column.is_text:
        view: Views = cython.cast(Views, column.values) + row
        left: Size = view.length - depth * _TEXT_DIGIT
        text: Bytes = cython.cast(Bytes, text_of(view, column.text_buffers)) + depth * _TEXT_DIGIT
        if left > _TEXT_DIGIT:
            return swap_bytes(load64(text)) >> 8 << 8 | 8
        # The eight bytes that end with the text are readable: a view has its length before it.
        if left and (depth or left >= 4):
            return swap_bytes(load64(text + left - 8) >> 8 * (8 - left)) | left
        return swap_bytes(cython.cast(u64, view.prefix)) | left if left else 0
    if column.is_float:
        bits: u64 = bits_of(float_at(column, row))
        return ~bits if bits & _SIGN else bits | _SIGN
    if column.width == 16:
        return load64(column.values + 16 * row + 8 - 8 * depth) ^ (0 if depth else _SIGN)
    return integer_at(column, row) ^ (0 if column.is_unsigned else _SIGN)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _goes_on(column: Column, digit: u64, depth: Size) -> cython.bint:
    return digit & 8 != 0 if column.is_text else column.width == 16 and depth == 0


@cython.cfunc
@cython.exceptval(check=False)
def _sort_digits(
    entries: cython.pointer[_Entry], spare: cython.pointer[_Entry], count: Size
) -> cython.void:
    """Stable. Each pass spreads the entries over the range that their digits really span."""
    at: Size
    if count <= _FEW:
        for at in range(1, count):
            entry = entries[at]
            place: Size = at
            while place and entries[place - 1].digit > entry.digit:
                entries[place] = entries[place - 1]
                place -= 1
            entries[place] = entry
        return
    least: u64 = entries[0].digit
    greatest: u64 = least
    ascends: cython.bint = True
    for at in range(1, count):
        ascends &= entries[at].digit >= greatest
        least, greatest = min(least, entries[at].digit), max(greatest, entries[at].digit)
    if ascends:
        return
    bits: Size = min(11, 63 - leading_zeros(count))
    shift: Size = max(0, 64 - leading_zeros(greatest - least) - bits)
    buckets: Size = ((greatest - least) >> shift) + 1
    ends = cython.declare(u32[2049])
    memset(ends, 0, 4 * (buckets + 1))
    for at in range(count):
        ends[((entries[at].digit - least) >> shift) + 1] += 1
    for at in range(buckets):
        ends[at + 1] += ends[at]
    for at in range(count):
        bucket: Size = (entries[at].digit - least) >> shift
        spare[ends[bucket]] = entries[at]
        ends[bucket] += 1
    memcpy(entries, spare, count * cython.sizeof(_Entry))
    start: Size = 0
    for at in range(buckets if shift else 0):
        if ends[at] - start > 1:
            _sort_digits(entries + start, spare, ends[at] - start)
        start = ends[at]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _fetch(column: Column, entries: cython.pointer[_Entry]) -> cython.void:
    """The value of a later entry, and the text of one whose view has had time to arrive."""
    prefetch(column.values + column.width * entries[2 * _AHEAD].row)
    if column.is_text and is_valid(column, entries[_AHEAD].row):
        view: Views = cython.cast(Views, column.values) + entries[_AHEAD].row
        prefetch(cython.cast(Bytes, text_of(view, column.text_buffers)))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _nears_run(entries: cython.pointer[_Entry]) -> cython.bint:
    """Whether a new run of ties lies ahead. Its first rows have no time to be fetched later."""
    digit: u64 = entries[_AHEAD].digit
    return (digit != entries[0].digit) & (digit == entries[_AHEAD + 1].digit)


@cython.cfunc
@cython.exceptval(check=False)
def _first_difference(
    texts: Column, entries: cython.pointer[_Entry], count: Size, depth: Size
) -> Size:
    """Passes over digits that all these texts share, as repeated ones and URLs do."""
    views: Views = cython.cast(Views, texts.values)
    start: Size = depth * _TEXT_DIGIT
    lead: Bytes = cython.cast(Bytes, text_of(views + entries[0].row, texts.text_buffers)) + start
    shared: Size = _MOST_SKIPPED
    at: Size
    for at in range(count):
        view: Views = views + entries[at].row
        text: Bytes = cython.cast(Bytes, text_of(view, texts.text_buffers)) + start
        shared = min(shared, view.length - start)
        same: Size = 0
        while same + 8 <= shared and load64(text + same) == load64(lead + same):
            same += 8
        while same < shared and text[same] == lead[same]:
            same += 1
        shared = same
        if shared < _TEXT_DIGIT:
            break
    return depth + shared // _TEXT_DIGIT


@cython.final
@cython.cclass
class _Sorter:
    columns: list  # type: ignore[type-arg]
    descending: list  # type: ignore[type-arg]
    spare: cython.pointer[_Entry]

    @cython.cfunc
    @cython.exceptval(check=False)
    def sort(
        self, entries: cython.pointer[_Entry], count: Size, number: Size, depth: Size
    ) -> cython.void:
        """Of rows that tie before this digit of this column. Depth -1 sorts by being null."""
        at: Size
        while number < len(self.columns) and count > 1:
            column: Column = self.columns[number]
            flip: u64 = _ONES if self.descending[number] is True else 0
            depth = 0 if depth < 0 and not column.validity else depth
            if depth > 0 and column.is_text:
                depth = _first_difference(column, entries, count, depth)
            for at in range(count):
                row: Size = entries[at].row
                if at + 2 * _AHEAD < count:
                    _fetch(column, entries + at)
                if depth < 0:
                    entries[at].digit = flip ^ is_valid(column, row)
                else:
                    entries[at].digit = flip ^ _digit(column, row, depth)
            _sort_digits(entries, self.spare, count)
            # The loop takes a run of ties that is more than half, so recursion stays shallow.
            start: Size = 0
            rest: Size = 0
            rest_count: Size = 0
            following: Column = self.columns[min(number + 1, len(self.columns) - 1)]
            for at in range(1, count + 1):
                if at + 2 * _AHEAD < count and _nears_run(entries + at):
                    _fetch(column, entries + at)
                    _fetch(following, entries + at)
                if at < count and entries[at].digit == entries[start].digit:
                    continue
                if 2 * (at - start) > count:
                    rest, rest_count = start, at - start
                elif at - start > 1 and self._has_more(column, entries[start].digit ^ flip, depth):
                    self.sort(entries + start, at - start, number, depth + 1)
                elif at - start > 1:
                    self.sort(entries + start, at - start, number + 1, -1)
                start = at
            entries, count = entries + rest, rest_count
            if self._has_more(column, entries[0].digit ^ flip, depth):
                depth += 1
            else:
                number, depth = number + 1, -1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _has_more(self, column: Column, digit: u64, depth: Size) -> cython.bint:
        return digit != 0 if depth < 0 else _goes_on(column, digit, depth)


def order(columns: Sequence[pl.Series], descending: Sequence[bool]) -> pl.Series:
    """The numbers of the rows as they sort. Ties keep their order."""
    count: Size = len(columns[0])
    memory: Memory = Memory(2 * count * cython.sizeof(_Entry))
    entries: cython.pointer[_Entry] = cython.cast(cython.pointer[_Entry], memory.data)
    sorter: _Sorter = _Sorter()
    sorter.columns, sorter.descending = list(map(Column, columns)), list(map(bool, descending))
    sorter.spare = entries + count
    at: Size
    for at in range(count):
        entries[at].row = at
    sorter.sort(entries, count, 0, -1)
    rows: Memory = Memory(4 * count)
    for at in range(count):
        cython.cast(Ids, rows.data)[at] = entries[at].row
    return series("I", count, (None, rows))


def extreme_rows(ids: Column, groups: Size, texts: Column, greatest: cython.bint) -> pl.Series:
    """The row of the least or greatest text of each group that has any."""
    memory: Memory = Memory(4 * groups, True)
    best: Ids = cython.cast(Ids, memory.data)  # From 1.
    views: Views = cython.cast(Views, texts.values)
    row: Size
    for row in range(texts.length):
        if is_valid(texts, row):
            own: Ids = best + cython.cast(Ids, ids.values)[row]
            if not own[0] or _precedes(texts, views + own[0] - 1, views + row) == greatest:
                own[0] = row + 1
    count: Size = 0
    for row in range(groups):
        found: u32 = best[row]
        best[count] = found - 1
        count += found != 0
    return series("I", count, (None, memory))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _precedes(texts: Column, one: Views, other: Views) -> cython.bint:
    shared: Size = min(one.length, other.length)
    order: cython.int = memcmp(
        text_of(one, texts.text_buffers), text_of(other, texts.text_buffers), shared
    )
    return order < 0 if order else one.length < other.length


def prefixes(column: Column, descending: cython.bint) -> pl.Series:
    """A number for each value, which never descends as the values sort."""
    result: Memory = Memory(8 * column.length)
    row: Size
    for row in range(column.length):
        digit: u64 = _digit(column, row, 0) if is_valid(column, row) else 0
        if column.width == 16 and not column.is_text and is_valid(column, row):
            # Most decimals fit in their lower half, and the others are as far out as can be.
            low: u64 = _digit(column, row, 1)
            fits: cython.bint = digit == (_SIGN - 1 if low & _SIGN else _SIGN)
            digit = low ^ _SIGN if fits else _ONES if digit & _SIGN else 0
        cython.cast(Words, result.data)[row] = ~digit if descending else digit
    return series("L", column.length, (None, result))


def codes(columns: Sequence[pl.Series], descending: Sequence[bool]) -> pl.Series:
    """Bytes for each row that compare as the rows sort. None is the start of another."""
    count: Size = len(columns[0])
    opened = list(map(Column, columns))
    places: Memory = Memory(8 * (count + 1), True)
    ends: Longs = cython.cast(Longs, places.data)
    column: Column
    row: Size
    for column in opened:
        for row in range(count):
            ends[row + 1] += 1 + 8 * _digit_count(column, row)
    for row in range(count):
        ends[row + 1] += ends[row]
    data: Memory = Memory(ends[count])
    for column, down in zip(opened, descending, strict=True):
        flip: u64 = _ONES if down else 0
        for row in range(count):
            out: Bytes = data.data + ends[row]
            digits: Size = _digit_count(column, row)
            out[0] = (digits > 0) ^ flip
            depth: Size
            for depth in range(digits):
                store64(out + 1 + 8 * depth, swap_bytes(_digit(column, row, depth) ^ flip))
            ends[row] += 1 + 8 * digits
    return _cut(data, ends, count)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _digit_count(column: Column, row: Size) -> Size:
    if not is_valid(column, row):
        return 0
    if not column.is_text:
        return 2 if column.width == 16 else 1
    length: Size = cython.cast(Views, column.values)[row].length
    return max(1, (length + _TEXT_DIGIT - 1) // _TEXT_DIGIT)


def joined_codes(items: Column, lengths: Column) -> pl.Series:
    """The code of each list, from those of all their items and the number that each list has."""
    views: Views = cython.cast(Views, items.values)
    size: Size = lengths.length
    at: Size
    for at in range(items.length):
        size += 1 + views[at].length
    data: Memory = Memory(size)
    places: Memory = Memory(8 * lengths.length)
    used: Size = 0
    for at in range(lengths.length):
        for _ in range(integer_at(lengths, at)):
            data.data[used] = 1
            memcpy(data.data + used + 1, text_of(views, items.text_buffers), views.length)
            used += 1 + views.length
            views += 1
        data.data[used] = 0
        used += 1
        cython.cast(Longs, places.data)[at] = used
    return _cut(data, cython.cast(Longs, places.data), lengths.length)


@cython.cfunc
def _cut(data: Memory, ends: Longs, count: Size) -> pl.Series:
    if data.size >= 1 << 31:
        raise MemoryError
    views: Memory = Memory(16 * count)
    start: Size = 0
    row: Size
    for row in range(count):
        view: Views = cython.cast(Views, views.data) + row
        set_view(view, data.data + start, ends[row] - start, 0, start)
        start = ends[row]
    return strings(count, None, views, [data], True)


def stretches(pivots: Column, numbers: Column) -> pl.Series:
    """For each number, how many of the ascending pivots are below it. There is at least one."""
    result: Memory = Memory(4 * numbers.length, True)
    edges: Words = cython.cast(Words, pivots.values)
    start: Size
    row: Size
    # Many searches take each step together, so that none waits for its last comparison.
    for start in range(0, numbers.length, 256):
        places: Ids = cython.cast(Ids, result.data) + start
        own: Words = cython.cast(Words, numbers.values) + start
        count: Size = min(256, numbers.length - start)
        left: Size = pivots.length
        while left:
            half: u32 = max(1, left // 2)
            for row in range(count):
                places[row] += half * (edges[places[row] + half - 1] < own[row])
            left -= half
    return series("I", numbers.length, (None, result))
