"""Arranges rows by their dense ids: for partitions, bags, and the matches of a join."""

from math import prod

import cython
import polars as pl
from cython.cimports.mrflow.runtime.data.kernels.arrow import Column, Memory, integer_at, is_valid
from cython.cimports.mrflow.runtime.data.kernels.primitives import Ids, Longs, Size, set_bit, u32

from mrflow.runtime.data.kernels.arrow import series


@cython.cfunc
def _starts(ids: Column, groups: Size) -> Memory:
    """Where the rows of each group would begin if they were in order, and then their number."""
    starts: Memory = Memory(8 * (groups + 2), True)
    edges: Longs = cython.cast(Longs, starts.data)
    at: Size
    for at in range(ids.length):
        edges[cython.cast(Ids, ids.values)[at] + 1] += 1
    for at in range(groups):
        edges[at + 1] += edges[at]
    return starts


def by_id(ids: Column, groups: Size) -> tuple[pl.Series, pl.Series]:
    """The rows in the order of their ids, ties in order; and where each id's begin, and the end."""
    starts: Memory = _starts(ids, groups)
    free: Memory = Memory(4 * groups)
    order: Memory = Memory(4 * ids.length)
    places: Ids = cython.cast(Ids, free.data)
    own: Ids = cython.cast(Ids, ids.values)
    at: Size
    for at in range(groups):
        places[at] = cython.cast(Longs, starts.data)[at]
    for at in range(ids.length):
        cython.cast(Ids, order.data)[places[own[at]]] = at
        places[own[at]] += 1
    return series("I", ids.length, (None, order)), series("l", groups + 1, (None, starts))


def lists(ids: Column, groups: Size, items: pl.Series, present: Column = None) -> pl.Series:
    """A list for each id, of items whose ids ascend. It is null where `present` is false."""
    validity: Memory = None if present is None else Memory(groups // 8 + 1, True)
    group: Size
    for group in range(0 if present is None else groups):
        if integer_at(present, group):
            set_bit(validity.data, group)
    return series("+L", groups, (validity, _starts(ids, groups)), [items.alias("item")])


def first_rows(ids: Column, known: Size) -> pl.Series:
    """The row at which each new id first occurs. New ids come in order, from `known`."""
    rows: Memory = Memory(4 * ids.length + 4)
    count: Size = 0
    row: Size
    for row in range(ids.length):
        cython.cast(Ids, rows.data)[count] = row
        count += cython.cast(Ids, ids.values)[row] == known + count
    return series("I", count, (None, rows))


def places_in_runs(ids: Column) -> pl.Series:
    """The place of each row, from 0, among its neighbours with the same id."""
    result: Memory = Memory(4 * ids.length)
    places: Ids = cython.cast(Ids, result.data)
    own: Ids = cython.cast(Ids, ids.values)
    row: Size
    for row in range(ids.length):
        places[row] = places[row - 1] + 1 if row and own[row] == own[row - 1] else 0
    return series("I", ids.length, (None, result))


@cython.final
@cython.cclass
class Pairs:
    """Pairs each row with a range of positions, a bounded number of pairs at a time.

    A row whose range is null or empty gives one pair with a null if `outer`, and else none.
    """

    _starts: Column
    _ends: Column
    _outer: cython.bint
    _row: Size
    _done: Size  # Of that row's pairs.

    def __init__(self, starts: pl.Series, ends: pl.Series, outer: cython.bint) -> None:
        self._starts, self._ends, self._outer = Column(starts), Column(ends), outer

    def take(self, most: Size) -> tuple[pl.Series, pl.Series] | None:
        """The rows and the positions of the next pairs. None if there are no more."""
        rows: Memory = Memory(4 * most)
        positions: Memory = Memory(4 * most)
        matched: Memory = Memory(most // 8 + 1, True)
        count: Size = 0
        at: Size
        while self._row < self._starts.length and count < most:
            start: Size = integer_at(self._starts, self._row) + self._done
            left: Size = integer_at(self._ends, self._row) - start
            if not (is_valid(self._starts, self._row) and is_valid(self._ends, self._row)):
                left = 0
            taken: Size = max(0, min(left, most - count))
            cython.cast(Ids, rows.data)[count] = self._row
            cython.cast(Ids, positions.data)[count] = 0
            for at in range(taken):
                cython.cast(Ids, rows.data)[count + at] = self._row
                cython.cast(Ids, positions.data)[count + at] = start + at
                set_bit(matched.data, count + at)
            count += taken + (self._outer and not taken)
            self._done = self._done + taken if taken < left else 0
            self._row += taken >= left
        if not count:
            return None
        return series("I", count, (None, rows)), series("I", count, (matched, positions))


@cython.final
@cython.cclass
class Repeats:
    """Finds the rows that have the same codes in some columns, each of which are below its size."""

    firsts = cython.declare(object, visibility="readonly")  # The rows that stand for all.
    _codes: Column
    _size: Size
    _numbers: Memory  # For each code, the place of its row among `firsts`, from 1.

    def __init__(self, codes: list[pl.Series], sizes: list[int]) -> None:
        self._codes, self._size = Column(_combined(codes, sizes)), prod(sizes)
        self._numbers = Memory(4 * self._size, True)
        firsts: Memory = Memory(4 * self._size)
        own: Ids = cython.cast(Ids, self._codes.values)
        known: Ids = cython.cast(Ids, self._numbers.data)
        count: u32 = 0
        row: Size
        for row in range(self._codes.length):
            if not known[own[row]]:
                cython.cast(Ids, firsts.data)[count] = row
                count += 1
                known[own[row]] = count
                if count == self._size:
                    break
        self.firsts = series("I", count, (None, firsts))

    def spread(self, ids: Column = None) -> pl.Series:
        """For each row, the id of the one that stands for it, or else its place among them."""
        result: Memory = Memory(4 * self._codes.length)
        table: Memory = Memory(4 * self._size)
        by_code: Ids = cython.cast(Ids, table.data)
        own: Ids = cython.cast(Ids, self._codes.values)
        known: Ids = cython.cast(Ids, self._numbers.data)
        out: Ids = cython.cast(Ids, result.data)
        at: Size
        for at in range(self._size):
            place: u32 = known[at] - (known[at] != 0)
            by_code[at] = place if ids is None else cython.cast(Ids, ids.values)[place]
        for at in range(self._codes.length):
            out[at] = by_code[own[at]]
        return series("I", self._codes.length, (None, result))


@cython.cfunc
def _combined(codes: list[pl.Series], sizes: list[int]) -> pl.Series:
    """One code for each row, below the product of the sizes."""
    if len(codes) == 1:
        return codes[0]
    first: Column = Column(codes[0])
    result: Memory = Memory(4 * first.length)
    out: Ids = cython.cast(Ids, result.data)
    combined: Ids = cython.cast(Ids, first.values)
    column: Column
    size: u32
    row: Size
    for column, size in zip(map(Column, codes[1:]), sizes[1:], strict=True):
        own: Ids = cython.cast(Ids, column.values)
        for row in range(first.length):
            out[row] = combined[row] * size + own[row]
        combined = out
    return series("I", first.length, (None, result))
