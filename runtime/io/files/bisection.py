"""Sorted text files and ascending keys in, the byte offsets at which those keys begin out."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Key
from mrflow.runtime.io.files.reader import Piece, Rows

Probe = Callable[[Sequence[Piece]], Sequence[Rows]]
Mark = tuple[int, Any]  # The offset of a row, and its key.

_WINDOW = 1024
_GUESSES = 3  # Then a step halves the range, in case the keys are far from even.


class Span:
    """Files laid end to end."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files = [file for file in files if file.size]
        self.starts = [0, *accumulate(file.size for file in self.files)]
        self.size = self.starts[-1]

    def pieces(self, start: int, end: int) -> list[Piece]:
        """The lines that begin in a range."""
        found = []
        for index in range(bisect_right(self.starts, start) - 1, bisect_left(self.starts, end)):
            file, base = self.files[index], self.starts[index]
            low, high = max(start - base, 0), min(end - base, file.size)
            if high - low == file.size:
                found.append(Piece(file))
            elif low < high:
                found.append(Piece(file, low, high, high - low))
        return found


def bisect(span: Span, bounds: Sequence[Key], probe: Probe) -> list[int]:
    """For each bound, an offset with only smaller keys before it and none after.

    All the searches take each step together, so that a step is one call to the parser. The offsets
    ascend even if the files do not.
    """
    ends = [(0, min(_WINDOW, span.size)), (max(0, span.size - _WINDOW), span.size)]
    outermost = _read(span, ends, probe) if span.size > 2 * _WINDOW else []
    searches = [_Search(_rank(bound), span.size, outermost) for bound in bounds]
    while active := [search for search in searches if search.low < search.high]:
        windows = [search.window() for search in active]
        rows = _read(span, sorted(set(windows)), probe)
        for search, (start, end) in zip(active, windows, strict=True):
            search.learn(start, end, rows[bisect_left(rows, (start,)) : bisect_left(rows, (end,))])
    return list(accumulate((search.low for search in searches), max))


class _Search:
    """Rows that begin before `low` are below the bound, and those from `high` on are not."""

    def __init__(self, bound: Any, size: int, outermost: Sequence[Mark]) -> None:
        self.bound, self.low, self.high = bound, 0, size
        self._width = _WINDOW
        self._steps = 0
        self._around = [*outermost[:1], *outermost[-1:]]  # The nearest rows seen so far.

    def window(self) -> tuple[int, int]:
        self._steps += 1
        guess = self._guess() if self._steps % (_GUESSES + 1) else None
        middle = (self.low + self.high) // 2 if guess is None else guess
        start = max(self.low, min(middle - self._width // 2, self.high - self._width))
        return start, min(start + self._width, self.high)

    def _guess(self) -> int | None:
        """Where the bound would be among evenly spaced keys, if they can be subtracted."""
        with suppress(TypeError, LookupError, ArithmeticError, ValueError):
            (start, least), (end, greatest) = self._around
            first, wanted, last = (rank[1][1] for rank in (least, self.bound, greatest))
            return start + int((wanted - first) / (last - first) * (end - start))
        return None

    def learn(self, start: int, end: int, rows: Sequence[Mark]) -> None:
        if not rows:  # The lines are long here, or bad.
            if end == self.high:
                self.high = start
            self._width *= 4
        elif rows[0][1] >= self.bound:
            self.high = start
            self._around = self._around and [self._around[0], rows[0]]
        elif rows[-1][1] < self.bound:
            self.low = end
            self._around = self._around and [rows[-1], self._around[1]]
        else:
            self.low = self.high = next(offset for offset, key in rows if key >= self.bound)


def _read(span: Span, windows: list[tuple[int, int]], probe: Probe) -> list[Mark]:
    """The offset and key of each row that begins in a window."""
    pieces = [piece for window in windows for piece in span.pieces(*window)]
    bases = {file.name: start for file, start in zip(span.files, span.starts, strict=False)}
    found = {}
    for rows in probe(pieces):
        for index, key in enumerate(rows.frame.iter_rows()):
            place = rows.locate(index)
            assert place.path is not None and place.offset is not None
            found[bases[place.path] + place.offset] = _rank(key)
    return sorted(found.items())


def _rank(value: Any) -> tuple[Any, ...]:
    """Orders as a sort does: nulls first, and NaN last."""
    if value is None:
        return (0,)
    if isinstance(value, tuple | list | dict):
        return (1, *map(_rank, value.values() if isinstance(value, dict) else value))
    return (1, value) if value == value else (2,)
