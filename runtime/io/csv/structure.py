"""A block in, its records out: where each begins, how many fields it has, and which are malformed.

Polars' parser trusts the quotes that it is given, and can lose a row over two stray ones. So every
block is checked first, with comparisons and filters that take a few dozen bytes at a time:

1. Quotes are taken in pairs. The first of a pair must begin a field or follow a quote, and the
   second must end one or come before a quote. Where that fails, `syntax` reads the one record and
   it is escaped or blanked, after which the pairing goes on.
2. The delimiters and line breaks that are not inside a pair give the width of each record.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from mrflow.runtime.data import kernels
from mrflow.runtime.io.csv.syntax import Dialect, syntax_of
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.vectors import (
    Positions,
    all_but,
    alternating,
    byte_values,
    counting,
    indexes,
    positions,
    steps,
)

_BREAK, _RETURN, _PLUS, _COMMA, _ZERO, _NINE = b"\n\r+,09"
_ROUNDS = 8


@dataclass
class Structure:
    """`data` has the lines of the block, with quotes that pair up."""

    data: bytes
    dialect: Dialect
    quoted: bool = False
    # The first line, number of lines and fault of each record that was blanked.
    malformed: list[tuple[int, int, str]] = field(default_factory=list)
    unfinished: int | None = None  # In the block, the start of a record that `data` stops before.

    @cached_property
    def values(self) -> pl.Series:
        return byte_values(self.data)

    def pairs_up(self, block: Block) -> bool:
        """Whether each quote of the block opens or closes a field, within its chunk."""
        return _Quotes(block, self.dialect).trouble(1) is None

    @cached_property
    def _separators(self) -> tuple[pl.Series, pl.Series]:
        """Each delimiter and line break, and the positions among them of those inside quotes."""
        delimiter, values = ord(self.dialect.delimiter), self.values
        quote = ord(self.dialect.quote) if self.quoted else _BREAK
        highest = max(delimiter, quote, _BREAK)
        if highest < _ZERO:  # One pass leaves a few bytes in ten.
            low = self._may_precede_field if highest == _COMMA else values <= highest
            values = values.filter(low)
        marks = (values == delimiter) | (values == _BREAK)
        if not self.quoted:
            return values.filter(marks), counting(0)
        is_quote = values == quote
        quotes = positions(is_quote.filter(marks | is_quote))
        before = quotes - counting(len(quotes))
        first = alternating(len(before))
        opens, closes = before.filter(first), before.filter(~first)
        return values.filter(marks), _between(opens, closes)

    @cached_property
    def is_outside(self) -> pl.Series:
        """For each delimiter and line break, whether it ends a field."""
        separators, inside = self._separators
        return all_but(len(separators), inside)

    @cached_property
    def widths(self) -> pl.Series:
        """The number of fields in each record. A blank line has one."""
        separators, inside = self._separators
        if len(inside):
            separators = separators.filter(self.is_outside)
        return steps(positions(separators == _BREAK))

    @cached_property
    def edges(self) -> pl.Series:
        """The line on which each record begins, and then the number of lines."""
        separators, inside = self._separators
        if not (separators[inside] == _BREAK).any():
            return counting(len(self.widths) + 1)
        return positions(self.is_outside.filter(separators == _BREAK))

    def texts(self, places: Iterable[int], skipped: pl.Series) -> list[pl.Series] | None:
        """The fields at some positions, as `split_fields` gives them, if that is quicker.

        They are null in the `skipped` records, and the others must be UTF-8.
        """
        return None

    def may_hold_code(self) -> bool:
        """Whether a field may begin like `007` or `+49`, which a parser of numbers would hide."""
        length = len(self.values) - 2
        before, first, second = (self.values.slice(n, length) for n in range(3))
        marked = first == _ZERO
        if b"+" in self.data:
            marked |= first == _PLUS
        marked &= self._may_precede_field.slice(0, length)
        seconds = second.filter(marked)
        if not (digits := (seconds >= _ZERO) & (seconds <= _NINE)).any():
            return False
        # A blank, a quote or a sign counts only after another such byte: `10 09:30` is no code.
        at = positions(marked).filter(digits)
        found = before[at]
        if ((found == ord(self.dialect.delimiter)) | (found == _BREAK)).any():
            return True
        return self._may_precede_field[at - 1].any()

    @cached_property
    def _may_precede_field(self) -> pl.Series:
        """One comparison covers line breaks, blanks, and the usual delimiters and quotes."""
        found = self.values <= _COMMA
        for mark in map(ord, self.dialect.delimiter + self.dialect.quote):
            if mark > _COMMA:
                found |= self.values == mark
        return found

    def length_at(self, line: int) -> int:
        """The number of lines in the record that begins on a line."""
        edges = self.edges
        if edges[-1] == len(edges) - 1:
            return 1
        return int(edges[bisect_left(edges, line) + 1] - line)

    def records_of(self, lines: Sequence[int]) -> list[int]:
        """The record that each line is part of."""
        edges = self.edges
        if edges[-1] == len(edges) - 1:
            return list(lines)
        return (edges.search_sorted(indexes(lines), "right") - 1).to_list()


def _between(starts: pl.Series, ends: pl.Series) -> pl.Series:
    """The numbers in some ranges, in no order. Most are empty or short, so those go in rounds."""
    found = [counting(0)]
    while (holds := starts < ends).any():
        starts, ends = starts.filter(holds), ends.filter(holds)
        if len(found) == _ROUNDS:
            found.append(pl.int_ranges(starts, ends, dtype=pl.UInt32, eager=True).explode())
            break
        found.append(starts)
        starts = starts + 1
    return pl.concat(found, rechunk=True)


def structure_of(data: bytes, dialect: Dialect) -> Structure:
    """Takes it on trust that the quotes pair up."""
    kind = Structure
    if kernels.pays(len(data)):
        from mrflow.runtime.io.csv.grid import Grid

        kind = Grid
    return kind(data, dialect, bool(dialect.quote) and dialect.quote.encode() in data)


def examine(block: Block, dialect: Dialect, open_ended: bool = False) -> Structure:
    """No record runs from a chunk into the next. If `open_ended`, one may run on from the last."""
    structure = structure_of(block.data, dialect)
    if not structure.quoted or structure.pairs_up(block):
        return structure
    return _mend(block, dialect, _Quotes(block, dialect), open_ended)


class _Quotes:
    """For each quote of a block, whether its neighbours let it open a pair, or close one."""

    def __init__(self, block: Block, dialect: Dialect) -> None:
        self._block = block
        values, delimiter, quote = block.values, ord(dialect.delimiter), ord(dialect.quote)
        mask = values == quote

        def neighbours(distance: int) -> pl.Series:
            length = len(values) - abs(distance)
            shifted = values.slice(max(distance, 0), length)
            return shifted.filter(mask.slice(max(-distance, 0), length))

        before, after = neighbours(-1), neighbours(1)
        self._can_open = (before == delimiter) | (before == _BREAK) | (before == quote)
        self._can_close = (after == delimiter) | (after == _BREAK) | (after == quote)
        if (returns := after == _RETURN).any():
            second = neighbours(2) == _BREAK
            self._can_close |= returns & second.extend_constant(False, len(after) - len(second))

        self.positions = Positions(mask)
        ends = block.edges[1:]
        self._before_ends = (  # How many quotes come before the end of each chunk.
            self.positions.all.search_sorted(indexes(ends)).to_list()
            if len(ends) > 2
            else [self.positions.before(end) for end in ends]
        )
        self._unfit: dict[int, tuple[Positions, list[int]]] = {}

    def trouble(self, start: int) -> int | None:
        """Where pairing first fails from the start of a record on: at a quote, or a chunk's end."""
        first = self.positions.before(start)
        if (parity := first % 2) not in self._unfit:
            opening = alternating(len(self._can_open) + 1).slice(parity, len(self._can_open))
            fits = (opening & self._can_open) | (~opening & self._can_close)
            ends = zip(self._block.edges[1:], self._before_ends, strict=True)
            self._unfit[parity] = Positions(~fits), [end for end, n in ends if n % 2 != parity]
        quotes, open_ends = self._unfit[parity]
        found = open_ends[(index := bisect_left(open_ends, start)) : index + 1]
        if (quote := quotes.next(first)) is not None:
            found.append(self.positions[quote])
        return min(found, default=None)


def _mend(block: Block, dialect: Dialect, quotes: _Quotes, open_ended: bool) -> Structure:
    data, view, syntax = block.data, memoryview(block.data), syntax_of(dialect)
    parts: list[bytes | memoryview] = [b"\n"]
    malformed, at, unfinished = [], 1, None
    while unfinished is None:
        if (trouble := quotes.trouble(at)) is None:
            parts.append(view[at:])
            break
        start, parity = data.rfind(b"\n", 0, trouble) + 1, quotes.positions.before(at) % 2
        while (before := quotes.positions.before(start)) % 2 != parity:  # It began in a field.
            start = data.rfind(b"\n", 0, quotes.positions[before - 1]) + 1
        stop = block.edges[bisect_left(block.edges, start)] + 1
        record = syntax.scan(data, start, stop)
        parts.append(view[at:start])
        if record.undecided and open_ended and stop == len(data):
            unfinished = start
        elif record.fault:
            parts.append(b"\n" * data.count(b"\n", start, record.end))
            malformed.append((block.line_at(start), len(parts[-1]), record.fault))
        else:
            parts.append(syntax.requoted(data[start : record.end]))
        at = record.end
    mended = structure_of(b"".join(parts), dialect)
    mended.malformed, mended.unfinished = malformed, unfinished
    return mended
