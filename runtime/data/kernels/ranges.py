"""Searches and sums over ranges of sorted rows: for range joins, as-of joins and windows.

A range is a start and an end, of which the end is not included. Ranks are unsigned numbers that
sort as some values do.
"""

import cython
import polars as pl
from cython.cimports.libc.string import memcmp
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    Column,
    Memory,
    Views,
    integer_at,
    is_valid,
    text_of,
)
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Doubles,
    Ids,
    Longs,
    Size,
    Words,
    set_bit,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series


def search(
    ranks: Column, starts: Column, ends: Column, targets: Column, after: cython.bint
) -> pl.Series:
    """In each range, the first place whose rank reaches the target, or with `after` passes it."""
    result: Memory = Memory(8 * targets.length)
    sorted_: Words = cython.cast(Words, ranks.values)
    places: Longs = cython.cast(Longs, result.data)
    scratch: Memory = Memory(8 * 32)
    lefts: Longs = cython.cast(Longs, scratch.data)
    first: Size
    row: Size
    for first in range(0, targets.length, 32):  # The rows take turns, so that their loads overlap.
        end: Size = min(first + 32, targets.length)
        longest: Size = 0
        for row in range(first, end):
            places[row] = integer_at(starts, row)
            lefts[row - first] = max(integer_at(ends, row) - places[row], 0)
            longest = max(longest, lefts[row - first])
        while longest > 0:
            longest >>= 1
            for row in range(first, end):
                left: Size = lefts[row - first]
                if left > 0:
                    target: u64 = cython.cast(Words, targets.values)[row]
                    rank: u64 = sorted_[places[row] + (left >> 1)]
                    below: Size = (rank < target) | (after & (rank == target))
                    places[row] += (left - (left >> 1)) & -below
                    lefts[row - first] = left >> 1
    return series("l", targets.length, (None, result))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _compare(codes: Column, at: Size, targets: Column, row: Size) -> cython.int:
    code: Views = cython.cast(Views, codes.values) + at
    target: Views = cython.cast(Views, targets.values) + row
    return memcmp(
        text_of(code, codes.text_buffers),
        text_of(target, targets.text_buffers),
        min(code.length, target.length),
    )


def merged_places(codes: Column, targets: Column, after: cython.bint) -> pl.Series:
    """The same as `search` over all of `codes`. Both are sort codes, and both ascend."""
    result: Memory = Memory(8 * targets.length)
    at: Size = 0
    row: Size
    for row in range(targets.length):
        while at < codes.length and _compare(codes, at, targets, row) < after:
            at += 1
        cython.cast(Longs, result.data)[row] = at
    return series("l", targets.length, (None, result))


def sliding_sums(values: Column, starts: Column, ends: Column) -> pl.Series:
    """The sum of doubles in each range. Neither the starts nor the ends may descend.

    Nothing is subtracted, so a huge or infinite value leaves no trace once it is out of the range.
    A range is summed in two parts that meet at a pivot: backward from it, and forward.
    """
    result: Memory = Memory(8 * starts.length)
    scratch: Memory = Memory(8 * values.length)
    numbers: Doubles = cython.cast(Doubles, values.values)
    backward: Doubles = cython.cast(Doubles, scratch.data)
    forward: cython.double = 0
    pivot: Size = 0
    reached: Size = 0
    row: Size
    at: Size
    for row in range(starts.length):
        start: Size = integer_at(starts, row)
        end: Size = integer_at(ends, row)
        if start >= pivot:
            forward, pivot, reached = 0, end, end
            for at in range(end - 1, start - 1, -1):
                backward[at] = numbers[at] + (backward[at + 1] if at + 1 < end else 0)
        for at in range(reached, end):
            forward += numbers[at]
        reached = end
        cython.cast(Doubles, result.data)[row] = forward + (backward[start] if start < pivot else 0)
    return series("g", starts.length, (None, result))


def sliding_greatest(ranks: Column, starts: Column, ends: Column) -> pl.Series:
    """The place of the greatest rank in each range, or null. The ranges are as for the sums."""
    result: Memory = Memory(4 * starts.length, True)
    found: Memory = Memory(starts.length // 8 + 1, True)
    scratch: Memory = Memory(4 * ranks.length)
    values: Words = cython.cast(Words, ranks.values)
    queue: Ids = cython.cast(Ids, scratch.data)  # The places that no later rank has beaten.
    head: Size = 0
    tail: Size = 0
    reached: Size = 0
    row: Size
    at: Size
    for row in range(starts.length):
        start: Size = integer_at(starts, row)
        for at in range(max(start, reached), integer_at(ends, row)):
            if is_valid(ranks, at):
                while tail > head and values[queue[tail - 1]] <= values[at]:
                    tail -= 1
                queue[tail] = at
                tail += 1
        reached = integer_at(ends, row)
        while tail > head and queue[head] < start:
            head += 1
        if tail > head:
            cython.cast(Ids, result.data)[row] = queue[head]
            set_bit(found.data, row)
    return series("I", starts.length, (found, result))


def previous_greater(ranks: Column) -> pl.Series:
    """For each place, the nearest one before it with a greater rank, or -1."""
    result: Memory = Memory(8 * ranks.length)
    places: Longs = cython.cast(Longs, result.data)
    values: Words = cython.cast(Words, ranks.values)
    row: Size
    for row in range(ranks.length):
        at: Size = row - 1
        while at >= 0 and values[at] <= values[row]:
            at = places[at]
        places[row] = at
    return series("l", ranks.length, (None, result))


@cython.final
@cython.cclass
class Reaching:
    """Pairs each row with the places in its range whose rank is at least its target.

    It walks back from the end, and from a rank that is too small jumps to the previous greater one.
    """

    _ranks: Column
    _jumps: Column
    _starts: Column
    _ends: Column
    _targets: Column
    _row: Size
    _done: Size  # The places of that row's range, from its end, that have been passed.

    def __init__(
        self, ranks: Column, jumps: Column, starts: Column, ends: Column, targets: Column
    ) -> None:
        self._ranks, self._jumps = ranks, jumps
        self._starts, self._ends, self._targets = starts, ends, targets

    def take(self, most: Size) -> tuple[pl.Series, pl.Series] | None:
        """The rows and the places of the next pairs. None if there are no more."""
        rows: Memory = Memory(4 * most)
        places: Memory = Memory(4 * most)
        count: Size = 0
        while self._row < self._targets.length and count < most:
            target: u64 = cython.cast(Words, self._targets.values)[self._row]
            start: Size = integer_at(self._starts, self._row)
            last: Size = integer_at(self._ends, self._row) - 1
            at: Size = last - self._done
            while at >= start and count < most:
                if cython.cast(Words, self._ranks.values)[at] >= target:
                    cython.cast(Ids, rows.data)[count] = self._row
                    cython.cast(Ids, places.data)[count] = at
                    count += 1
                    at -= 1
                else:
                    at = cython.cast(Longs, self._jumps.values)[at]
            self._done = last - at if at >= start else 0
            self._row += at < start
        if not count:
            return None
        return series("I", count, (None, rows)), series("I", count, (None, places))
