"""Cuts pieces out of texts: between separators, or by the groups of a simple regular expression."""

from collections.abc import Sequence
from typing import Any

import cython
import polars as pl
from cython.cimports.libc.string import memcmp
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    Column,
    Memory,
    Views,
    is_valid,
    set_view,
)
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Longs,
    Size,
    equal_mask,
    set_bit,
    trailing_zeros,
    u8,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series, strings
from mrflow.runtime.data.kernels.lines import joined

_AFTER_TEXT = 0xFF  # UTF-8 never has this byte.


@cython.final
@cython.cclass
class _Separator:
    text: bytes
    size: Size
    ends: Memory

    def __init__(self, text: bytes) -> None:
        self.text, self.size, self.ends = text, len(text), Memory()

    @cython.cfunc
    @cython.exceptval(-1)
    def find(self, data: Bytes, start: Size, end: Size, most: Size) -> Size:
        """Puts in `ends` where the first pieces of a text end, and returns how many those are."""
        self.ends.reserve(8 * min(most, end - start + 1))
        ends: Longs = cython.cast(Longs, self.ends.data)
        wanted: Bytes = self.text
        count: Size = 0
        free: Size = start  # Separators do not overlap.
        base: Size
        for base in range(start, end, 64):
            mask: u64 = equal_mask(data + base, wanted[0])
            while mask:
                at: Size = base + trailing_zeros(mask)
                mask &= mask - 1
                if at + self.size > end:
                    break
                if self.size == 1 or (at >= free and not memcmp(data + at, wanted, self.size)):
                    ends[count], free = at, at + self.size
                    count += 1
                    if count == most:
                        return count
        ends[count] = end
        return count + 1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _length(texts: Column, row: Size) -> Size:
    return cython.cast(Views, texts.values)[row].length if is_valid(texts, row) else 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _put(views: Memory, place: Size, text: Memory, start: Size, end: Size) -> cython.void:
    set_view(cython.cast(Views, views.data) + place, text.data + start, end - start, 0, start)


def split(texts: Column, separator: bytes) -> pl.Series:
    """For each text, a list of the pieces between a separator that is not empty."""
    text: Memory = joined(texts, _AFTER_TEXT)
    by: _Separator = _Separator(separator)
    views: Memory = Memory()
    offsets: Memory = Memory(8 * (texts.length + 1), True)
    validity: Memory = Memory(texts.length // 8 + 1, True)
    count: Size = 0
    start: Size = 0
    row: Size
    at: Size
    for row in range(texts.length):
        end: Size = start + _length(texts, row)
        if is_valid(texts, row):
            set_bit(validity.data, row)
            found: Size = by.find(text.data, start, end, text.size + 1)
            views.reserve(16 * (count + found))
            for at in range(found):
                _put(views, count + at, text, start, cython.cast(Longs, by.ends.data)[at])
                start = cython.cast(Longs, by.ends.data)[at] + by.size
            count += found
        cython.cast(Longs, offsets.data)[row + 1], start = count, end + 1
    return series("+L", texts.length, (validity, offsets), [strings(count, None, views, [text])])


def piece(texts: Column, separator: bytes, number: Size) -> pl.Series:
    """One of those, counted from 1, or from the end if negative. Null if there is none."""
    text: Memory = joined(texts, _AFTER_TEXT)
    by: _Separator = _Separator(separator)
    views: Memory = Memory(16 * texts.length, True)
    validity: Memory = Memory(texts.length // 8 + 1, True)
    start: Size = 0
    row: Size
    for row in range(texts.length):
        end: Size = start + _length(texts, row)
        found: Size = by.find(text.data, start, end, number if number > 0 else text.size + 1)
        at: Size = number - 1 if number >= 0 else found + number
        if 0 <= at < found and is_valid(texts, row):
            ends: Longs = cython.cast(Longs, by.ends.data)
            _put(views, row, text, ends[at - 1] + by.size if at else start, ends[at])
            set_bit(validity.data, row)
        start = end + 1
    return strings(texts.length, validity, views, [text])


# What a run's table says of a byte, and what is known of a match.
NO, YES, UNKNOWN = range(3)
_NO = cython.declare(u8, NO)
_YES = cython.declare(u8, YES)
_UNKNOWN = cython.declare(u8, UNKNOWN)


@cython.final
@cython.cclass
class Runs:
    """A pattern that is a row of runs, each of the bytes of one class.

    It follows the one path that a backtracking matcher would try first, looking a byte ahead. If
    that matches, it is the match. If not, another engine has to decide.
    """

    tables: bytes  # Of 256 verdicts for each run.
    limits: Memory  # For each run: its least and greatest length, and whether it is lazy.
    edges: Memory  # Of the latest match: where each run starts, and where the last ends.
    count: Size
    anchored: cython.bint
    to_end: cython.bint

    def __init__(self, runs: Sequence[Any], anchored: bool, to_end: bool) -> None:
        """A run is a table, the two lengths, and whether it is lazy."""
        self.count, self.anchored, self.to_end = len(runs), anchored, to_end
        self.tables = b"".join([run[0] for run in runs])
        self.limits, self.edges = Memory(24 * len(runs)), Memory(8 * len(runs) + 8)
        for at, limit in enumerate([limit for run in runs for limit in run[1:]]):
            cython.cast(Longs, self.limits.data)[at] = limit

    def groups(self, texts: Column, spans: Sequence[Any]) -> tuple[list[pl.Series], pl.Series]:
        """The text from one run up to another, for each span; and which rows are undecided."""
        text: Memory = joined(texts, _AFTER_TEXT)
        width: Size = len(spans)
        views: list = [Memory(16 * texts.length, True) for _ in spans]  # type: ignore[type-arg]
        validity: Memory = Memory(texts.length // 8 + 1, True)
        undecided: Memory = Memory(texts.length // 8 + 1, True)
        ends: Memory = Memory(16 * width)
        runs: Longs = cython.cast(Longs, ends.data)
        edges: Longs = cython.cast(Longs, self.edges.data)
        at: Size
        for at in range(width):
            runs[2 * at], runs[2 * at + 1] = spans[at]
        start: Size = 0
        row: Size
        for row in range(texts.length):
            end: Size = start + _length(texts, row)
            verdict: u8 = self._search(text.data, start, end) if is_valid(texts, row) else _NO
            if verdict == _YES:
                set_bit(validity.data, row)
                for at in range(width):
                    _put(views[at], row, text, edges[runs[2 * at]], edges[runs[2 * at + 1]])
            elif verdict == _UNKNOWN:
                set_bit(undecided.data, row)
            start = end + 1
        found = [strings(texts.length, validity, each, [text]) for each in views]
        return found, series("b", texts.length, (None, undecided))

    @cython.cfunc
    @cython.exceptval(check=False)
    def _search(self, data: Bytes, start: Size, end: Size) -> u8:
        first: Bytes = self.tables
        needed: cython.bint = cython.cast(Longs, self.limits.data)[0] > 0
        at: Size
        for at in range(start, start + 1 if self.anchored else end + 1):
            if first[data[at]] != _NO or not needed:
                verdict: u8 = self._match(data, at, end)
                if verdict != _NO:
                    return verdict
        return _NO

    @cython.cfunc
    @cython.exceptval(check=False)
    def _match(self, data: Bytes, at: Size, end: Size) -> u8:
        """No table has the byte that follows a text, so no run passes its end."""
        edges: Longs = cython.cast(Longs, self.edges.data)
        failure: u8 = _NO  # Until there has been a choice that could be undone.
        run: Size
        for run in range(self.count):
            table: Bytes = cython.cast(Bytes, self.tables) + 256 * run
            limits: Longs = cython.cast(Longs, self.limits.data) + 3 * run
            least: Size = at + limits[0]
            most: Size = at + limits[1]
            peeks: cython.bint = run + 1 < self.count and limits[3] > 0
            edges[run] = at
            if limits[2] and peeks:
                while at < most and table[data[at]] == _YES:
                    if at >= least and table[256 + data[at]] != _NO:
                        break
                    at += 1
            else:
                while at < most and table[data[at]] == _YES:
                    at += 1
            if at < most and table[data[at]] == _UNKNOWN:
                return _UNKNOWN
            if at < least:
                return failure
            if least < most:
                failure = _UNKNOWN
                while peeks and at > least and table[256 + data[at]] == _NO:
                    at -= 1
                if data[at] >> 6 == 2:  # It lies inside a character.
                    return _UNKNOWN
        edges[self.count] = at
        return failure if self.to_end and at < end else _YES
