"""Counts, sums, extremes and moments of groups, in arrays that are indexed by a group's id.

Each `add` takes the id of each row, the number of groups so far, and a value for each row.
"""

import cython
import polars as pl
from cython.cimports.libc.math import NAN, isfinite, isnan
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import Column, Memory, integer_at, is_valid
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Doubles,
    Ids,
    Longs,
    Size,
    Words,
    i64,
    i128,
    load128,
    prefetch,
    set_bit,
    store128,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series

_CACHED_BYTES = cython.declare(Size, 1 << 20)
_STRETCH = cython.declare(Size, 512)
_LOW_HALF = cython.declare(u64, 0xFFFFFFFF)
_SIGN = cython.declare(u64, 1 << 63)


@cython.cclass
class _Cells:
    """Some bytes for each group, which start as zeros."""

    cells: Memory
    cell_size: Size
    groups: Size
    filled: Memory  # A byte for each group: whether it has had a value. None while all have.

    def __init__(self, cell_size: Size) -> None:
        self.cells, self.cell_size = Memory(), cell_size

    @property
    def bytes(self) -> int:
        return int(self.cells.size)

    @cython.cfunc
    def cover(self, groups: Size) -> None:
        added: Size = groups - self.groups
        self.cells.reserve(groups * self.cell_size)
        memset(self.cells.data + self.groups * self.cell_size, 0, added * self.cell_size)
        if self.filled is not None:
            self.filled.reserve(groups)
            memset(self.filled.data + self.groups, 0, added)
        self.groups = groups

    @cython.cfunc
    @cython.exceptval(check=False)
    def stretch(self, ids: Column, start: Size) -> Size:
        """Where the next stretch of rows ends. Their cells are fetched, if those are many."""
        if self.groups * self.cell_size <= _CACHED_BYTES:
            return ids.length
        own: Ids = cython.cast(Ids, ids.values)
        end: Size = min(start + _STRETCH, ids.length)
        row: Size
        for row in range(start, end):
            prefetch(self.cells.data + own[row] * self.cell_size)
        return end

    @cython.cfunc
    def track_filling(self) -> None:
        if self.filled is None:
            self.filled = Memory(self.groups)
            memset(self.filled.data, 1, self.groups)

    @cython.cfunc
    def column(self, layout: str, width: Size, offset: Size = 0) -> pl.Series:
        """These bytes of each cell, or null for a group without a value."""
        values: Memory = Memory(width * self.groups)
        validity: Memory = None if self.filled is None else Memory(self.groups // 8 + 1, True)
        group: Size
        for group in range(self.groups):  # The padding takes what is copied past the last value.
            memcpy(
                values.data + width * group, self.cells.data + group * self.cell_size + offset, 16
            )
        for group in range(0 if validity is None else self.groups):
            if self.filled.data[group]:
                set_bit(validity.data, group)
        return series(layout, self.groups, (validity, values))


@cython.final
@cython.cclass
class Counts(_Cells):
    def __init__(self) -> None:
        super().__init__(8)

    def add(self, ids: Column, groups: Size, values: pl.Series | None = None) -> None:
        """Counts the values that are not null, or else the rows."""
        self.cover(groups)
        counts: Longs = cython.cast(Longs, self.cells.data)
        own: Ids = cython.cast(Ids, ids.values)
        row: Size
        start: Size
        if values is None or not values.has_nulls():
            end: Size = ids.length if groups == 1 else 0
            while end < ids.length:
                start, end = end, self.stretch(ids, end)
                for row in range(start, end):
                    counts[own[row]] += 1
            counts[0] += ids.length if groups == 1 else 0
            return
        present: Column = Column(values.is_not_null())
        for row in range(ids.length):
            counts[own[row]] += integer_at(present, row)

    def merge(self, ids: Column, groups: Size, counts: Column) -> None:
        self.cover(groups)
        cells: Longs = cython.cast(Longs, self.cells.data)
        row: Size
        for row in range(ids.length):
            cells[cython.cast(Ids, ids.values)[row]] += cython.cast(Longs, counts.values)[row]

    def result(self) -> pl.Series:
        return self.column("l", 8)


@cython.cclass
class _Sums(_Cells):
    def __init__(self) -> None:
        super().__init__(16)

    def add(self, ids: Column, groups: Size, values: Column, gaps: cython.bint) -> None:
        """With `gaps`, some new group may have no row."""
        if gaps or values.validity:
            self.track_filling()
        self.cover(groups)
        end: Size = 0
        while end < ids.length:
            start: Size = end
            end = self.stretch(ids, start)
            self._add(cython.cast(Ids, ids.values), values, start, end)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add(self, own: Ids, values: Column, start: Size, end: Size) -> cython.void:
        """Each kind of sum adds these rows in its own way."""


@cython.final
@cython.cclass
class IntegerSums(_Sums):
    """Of integers or the digits of decimals, in 128 bits, wrapping around."""

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add(self, own: Ids, values: Column, start: Size, end: Size) -> cython.void:
        sums: Words = cython.cast(Words, self.cells.data)
        row: Size
        if self.filled is None and values.width == 8 and self.groups == 1:
            _add(sums, _total(cython.cast(Words, values.values) + start, end - start))
        elif self.filled is None and values.width == 8:
            longs: Longs = cython.cast(Longs, values.values)
            for row in range(start, end):
                _add(sums + 2 * cython.cast(Size, own[row]), longs[row])
        elif self.filled is None and values.width == 16:
            wides: Bytes = cython.cast(Bytes, values.values)
            for row in range(start, end):
                _add(sums + 2 * cython.cast(Size, own[row]), load128(wides + 16 * row))
        elif self.filled is None:
            for row in range(start, end):
                _add(sums + 2 * cython.cast(Size, own[row]), integer_at(values, row))
        else:
            for row in range(start, end):
                if is_valid(values, row):
                    _add(sums + 2 * cython.cast(Size, own[row]), _wide_at(values, row))
                    self.filled.data[own[row]] = 1

    def result(self, layout: str, width: Size) -> pl.Series:
        return self.column(layout, width)


@cython.cfunc
@cython.exceptval(check=False)
def _total(longs: Words, count: Size) -> i128:
    """By halves, which need no carry and so are added several at a time."""
    low: u64 = 0
    high: u64 = 0
    row: Size
    for row in range(count):
        low += longs[row] & _LOW_HALF
        high += (longs[row] ^ _SIGN) >> 32
    return (cython.cast(i128, high) << 32) + low - (cython.cast(i128, count) << 63)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add(cell: Words, value: i128) -> cython.void:
    store128(cell, load128(cell) + value)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _wide_at(values: Column, row: Size) -> i128:
    return load128(values.values + 16 * row) if values.width == 16 else integer_at(values, row)


def magnitude_bits(values: Column) -> int:
    """Of integers of 128 bits: no size is above two to this power."""
    halves: Longs = cython.cast(Longs, values.values)
    checked: cython.bint = values.validity != cython.NULL
    low: u64 = 0
    high: u64 = 0
    row: Size
    for row in range(values.length):
        if not checked or is_valid(values, row):
            sign: i64 = halves[2 * row + 1] >> 63
            low |= halves[2 * row] ^ sign
            high |= halves[2 * row + 1] ^ sign
    return 64 + int(high).bit_length() if high else int(low).bit_length()


@cython.final
@cython.cclass
class FloatSums(_Sums):
    """Of doubles or integers. Beside each sum is what rounding has lost of it."""

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add(self, own: Ids, values: Column, start: Size, end: Size) -> cython.void:
        cells: Doubles = cython.cast(Doubles, self.cells.data)
        row: Size
        if self.filled is None and values.is_float:
            doubles: Doubles = cython.cast(Doubles, values.values)
            for row in range(start, end):
                _add_exactly(cells + 2 * cython.cast(Size, own[row]), doubles[row])
            return
        for row in range(start, end):
            if is_valid(values, row):
                _add_exactly(cells + 2 * cython.cast(Size, own[row]), _double_at(values, row))
                if self.filled is not None:
                    self.filled.data[own[row]] = 1

    def result(self) -> pl.Series:
        cells: Doubles = cython.cast(Doubles, self.cells.data)
        group: Size
        for group in range(self.groups):
            cells[2 * group] += cells[2 * group + 1] if isfinite(cells[2 * group + 1]) else 0
            cells[2 * group + 1] = 0
        return self.column("g", 8)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add_exactly(cell: Doubles, value: cython.double) -> cython.void:
    """Knuth's two-sum."""
    before: cython.double = cell[0]
    total: cython.double = before + value
    taken: cython.double = total - before
    cell[0] = total
    cell[1] += (before - (total - taken)) + (value - taken)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _double_at(values: Column, row: Size) -> cython.double:
    if values.is_float:
        return cython.cast(Doubles, values.values)[row]
    wide: i128 = _wide_at(values, row)
    if wide == cython.cast(i64, wide):  # Converting all 128 bits is a call into the library.
        return cython.cast(cython.double, cython.cast(i64, wide))
    return cython.cast(cython.double, wide)


@cython.final
@cython.cclass
class Extremes(_Cells):
    """The least or the greatest of integers or doubles. NaN either beats any number, or none."""

    _greatest: cython.bint
    _nan_wins: cython.bint

    def __init__(self, width: Size, greatest: cython.bint, nan_wins: cython.bint) -> None:
        super().__init__(max(8, width))
        self._greatest, self._nan_wins = greatest, nan_wins
        self.track_filling()

    def add(self, ids: Column, groups: Size, values: Column) -> None:
        self.cover(groups)
        own: Ids = cython.cast(Ids, ids.values)
        row: Size
        if values.width == 8 and not (values.is_float or values.validity):
            cells: Longs = cython.cast(Longs, self.cells.data)
            longs: Longs = cython.cast(Longs, values.values)
            filled: Bytes = self.filled.data
            flip: i64 = 0 if self._greatest else -1
            for row in range(ids.length):
                kept: i64 = cells[own[row]]
                loses: i64 = -(filled[own[row]] & ((longs[row] ^ flip) < (kept ^ flip)))
                cells[own[row]], filled[own[row]] = kept & loses | longs[row] & ~loses, 1
            return
        for row in range(ids.length):
            if is_valid(values, row):
                cell: Words = cython.cast(Words, self.cells.data + own[row] * self.cell_size)
                self._offer(cell, not self.filled.data[own[row]], values, row)
                self.filled.data[own[row]] = 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _offer(self, cell: Words, first: cython.bint, values: Column, row: Size) -> cython.void:
        if values.is_float:
            new: cython.double = cython.cast(Doubles, values.values)[row]
            old: cython.double = cython.cast(Doubles, cell)[0]
            by_nan: cython.bint = isnan(new) if self._nan_wins else isnan(old)
            if first or by_nan or (new > old if self._greatest else new < old):
                cython.cast(Doubles, cell)[0] = new
        elif values.width == 16:
            wide: i128 = _wide_at(values, row)
            if first or (wide > load128(cell)) == self._greatest:
                store128(cell, wide)
        else:
            value: i64 = integer_at(values, row)
            kept: i64 = cell[0]
            cell[0] = value if first | ((value > kept) == self._greatest) else kept

    def result(self, layout: str, width: Size) -> pl.Series:
        return self.column(layout, width)


@cython.final
@cython.cclass
class Moments(_Cells):
    """The count, the mean and the sum of squared distances from it, by Chan's update."""

    def __init__(self) -> None:
        super().__init__(24)

    def add(
        self,
        ids: Column,
        groups: Size,
        means: Column,
        counts: Column = None,
        squares: Column = None,
    ) -> None:
        """Without `counts` and `squares`, each of the means is one value."""
        self.cover(groups)
        row: Size
        for row in range(ids.length):
            more: i64 = 1 if counts is None else cython.cast(Longs, counts.values)[row]
            if not more or not is_valid(means, row):
                continue
            group: Size = cython.cast(Ids, ids.values)[row]
            count: Longs = cython.cast(Longs, self.cells.data) + 3 * group
            cell: Doubles = cython.cast(Doubles, count)
            distance: cython.double = cython.cast(Doubles, means.values)[row] - cell[1]
            share: cython.double = more / cython.cast(cython.double, count[0] + more)
            cell[1] += distance * share
            cell[2] += distance * share * count[0] * distance if isfinite(distance) else NAN
            cell[2] += 0 if squares is None else cython.cast(Doubles, squares.values)[row]
            count[0] += more

    def result(self) -> list[pl.Series]:
        return [self.column(layout, 8, 8 * n) for n, layout in enumerate("lgg")]


@cython.final
@cython.cclass
class CoMoments(_Cells):
    """The same for pairs: the count, two means, and the sums of xx, yy and xy about them."""

    def __init__(self) -> None:
        super().__init__(48)

    def add(self, ids: Column, groups: Size, xs: Column, ys: Column, *rest: Column) -> None:
        """`rest` has the counts and the three sums, unless each pair of means is one value."""
        self.cover(groups)
        counts: Column
        xx: Column
        yy: Column
        xy: Column
        counts, xx, yy, xy = rest or (None,) * 4
        row: Size
        for row in range(ids.length):
            more: cython.double = 1 if counts is None else cython.cast(Doubles, counts.values)[row]
            if not more or not is_valid(xs, row) or not is_valid(ys, row):
                continue
            group: Size = cython.cast(Ids, ids.values)[row]
            cell: Doubles = cython.cast(Doubles, self.cells.data) + 6 * group
            dx: cython.double = cython.cast(Doubles, xs.values)[row] - cell[1]
            dy: cython.double = cython.cast(Doubles, ys.values)[row] - cell[2]
            share: cython.double = more / (cell[0] + more)
            cell[1] += dx * share
            cell[2] += dy * share
            cell[3] += dx * share * cell[0] * dx
            cell[4] += dy * share * cell[0] * dy
            cell[5] += dx * share * cell[0] * dy
            cell[0] += more
            if counts is not None:
                cell[3] += cython.cast(Doubles, xx.values)[row]
                cell[4] += cython.cast(Doubles, yy.values)[row]
                cell[5] += cython.cast(Doubles, xy.values)[row]

    def result(self) -> list[pl.Series]:
        return [self.column("g", 8, 8 * n) for n in range(6)]


@cython.final
@cython.cclass
class Bars(_Cells):
    """The few least numbers of each group so far. A row with a greater one has lost."""

    _count: Size

    def __init__(self, count: Size) -> None:
        super().__init__(8 * count)
        self._count = count

    def add(self, ids: Column, groups: Size, numbers: Column) -> None:
        """The cells hold the numbers inverted, least first, so that zero stands for none."""
        self.cover(groups)
        row: Size
        for row in range(ids.length):
            cell: Words = self._cell(ids, row)
            inverted: u64 = ~cython.cast(Words, numbers.values)[row]
            if inverted > cell[0]:
                at: Size = 1
                while at < self._count and cell[at] < inverted:
                    cell[at - 1] = cell[at]
                    at += 1
                cell[at - 1] = inverted

    def contenders(self, ids: Column, numbers: Column) -> pl.Series:
        """Whether each row could be among the first of its group."""
        mask: Memory = Memory(ids.length // 8 + 1, True)
        row: Size
        for row in range(ids.length):
            holds: cython.bint = ~cython.cast(Words, numbers.values)[row] >= self._cell(ids, row)[0]
            mask.data[row >> 3] |= holds << (row & 7)
        return series("b", ids.length, (None, mask))

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _cell(self, ids: Column, row: Size) -> Words:
        return cython.cast(Words, self.cells.data) + cython.cast(Ids, ids.values)[row] * self._count


@cython.final
@cython.cclass
class Registers(_Cells):
    """The registers of a HyperLogLog, a byte each, for just the first few groups."""

    _most: Size

    def __init__(self, registers: Size, most: Size) -> None:
        super().__init__(registers)
        self._most = most

    def raising(self, ids: Column, groups: Size, items: Column) -> pl.Series:
        """Whether each item, a register with six bits of rank below it, may raise its register."""
        self.cover(min(groups, self._most))
        mask: Memory = Memory(ids.length // 8 + 1, True)
        row: Size
        for row in range(ids.length):
            group: Size = cython.cast(Ids, ids.values)[row]
            item: Size = cython.cast(Ids, items.values)[row]
            if is_valid(items, row) and group < self.groups:
                register: Bytes = self.cells.data + group * self.cell_size + (item >> 6)
                if item & 63 <= register[0]:
                    continue
                register[0] = item & 63
            set_bit(mask.data, row)
        return series("b", ids.length, (None, mask))
