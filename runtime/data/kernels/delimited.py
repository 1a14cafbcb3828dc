"""Scans delimited text in one pass: it checks quotes and widths, and cuts out the wanted fields.

It follows the rules of `io/csv/syntax.py`. The fields stay where they lie, and one with doubled
quotes is shortened in place.
"""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import Memory, View, Views, set_view
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Ids,
    Longs,
    Size,
    clear_bit,
    count_ones,
    equal_mask,
    set_bit,
    trailing_zeros,
    u8,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series, strings
from mrflow.runtime.data.kernels.lines import Text, count_of

# In place of the width of a record that is left out.
_UNCLOSED = cython.declare(Size, -1)
_TRAILING = cython.declare(Size, -2)
_NOT_TEXT = cython.declare(Size, -3)
_STILL_OPEN = cython.declare(Size, -4)
FAULTS = (_UNCLOSED, _TRAILING, _NOT_TEXT)

_Output = cython.struct(views=Views, validity=Bytes)
_LINE_FEED = cython.declare(u8, 10)
_RETURN = cython.declare(u8, 13)


@cython.final
@cython.cclass
class Scanner:
    """Of text that begins with a line feed, whose lines are numbered from 0.

    With a `width`, records of another are left out. Without `places`, a row is a list of all its
    fields. A field that is empty and not quoted is null, as is one that a record lacks.
    """

    # For each record that is left out, unless it is blank: its line, number of lines, and width.
    misfits = cython.declare(list, visibility="readonly")
    empty_rows = cython.declare(Size, visibility="readonly")  # They have only delimiters.
    unfinished = cython.declare(Size, visibility="readonly")  # Where the last record begins, or 0.
    rows = cython.declare(Size, visibility="readonly")
    skips_empty = cython.declare(cython.bint, visibility="public")
    quotes_empty = cython.declare(cython.bint, visibility="public")  # So `"",""` is an empty row.
    _text: Memory
    _delimiter: u8
    _quote: cython.int
    _width: Size
    _listing: cython.bint
    _columns: list  # type: ignore[type-arg]  # The views and the validity of each.
    _outputs: Memory  # For each place up to the last that is wanted. Those of the others are null.
    _places: Size
    _lines: Memory  # For each row, the line that it begins on, and the one after its last.
    _offsets: Memory
    _line: Size
    _fields: Size  # Of all rows, if they are lists.

    def __init__(
        self, copy: Text, delimiter: str, quote: str, width: Size, places: Sequence[int] | None
    ) -> None:
        text: Memory = copy.memory
        self._text, self._width, self._listing = text, width, places is None
        self._delimiter, self._quote = ord(delimiter), ord(quote) if quote else -1
        self.misfits, self._columns = [], []
        most: Size = min(copy.line_feeds, text.size // max(1, width) + 1)
        self._lines, self._offsets = Memory(8 * most), Memory(8 * (most + 1) * self._listing, True)
        if places is None:
            most, places = copy.line_feeds + count_of(text, self._delimiter), [0]
        self._places = max(places, default=-1) + 1
        self._outputs = Memory(self._places * cython.sizeof(_Output), True)
        for place in places:
            views: Memory = Memory(most * cython.sizeof(View))
            validity: Memory = Memory(most // 8 + 1)
            memset(validity.data, 0xFF, validity.size)
            cython.cast(cython.pointer[_Output], self._outputs.data)[place] = _Output(
                cython.cast(Views, views.data), validity.data
            )
            self._columns.append((views, validity))

    def scan(self, stops: Sequence[int], invalid: Sequence[int], open_ended: cython.bint) -> None:
        """No record runs past a stop, but if `open_ended` one may be unfinished at the last.

        A record that holds one of the ascending positions in `invalid` is left out.
        """
        spoiled = iter(invalid)
        next_invalid: Size = next(spoiled, self._text.size)
        start: Size = 1
        stop: Size
        for stop in stops:
            while start < stop:
                line: Size = self._line
                fields: Size = self._fields
                width: Size = 0
                end: Size = self._record(start, stop, cython.address(width))
                if end < 0 and open_ended and stop == self._text.size:
                    self.unfinished = start
                    return
                end = -end if end < 0 else end
                while next_invalid < end:
                    width = _NOT_TEXT if width > 0 else width
                    next_invalid = next(spoiled, self._text.size)
                if not self._accept(start, end, line, width):
                    self._drop(start, end, line, width, fields)
                start = end

    def columns(self) -> list[pl.Series]:
        count = self._fields if self._listing else self.rows
        found = [strings(count, validity, views, [self._text]) for views, validity in self._columns]
        return [series("+L", self.rows, (None, self._offsets), found)] if self._listing else found

    def lines(self) -> pl.Series:
        """For each row in turn, the line that it begins on, and then the one after its last."""
        return series("I", 2 * self.rows, (None, self._lines))

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _record(self, start: Size, stop: Size, width: cython.pointer[Size]) -> Size:
        """Returns where it ends, which is negative if a quote is still open at the stop."""
        data: Bytes = self._text.data
        outputs: cython.pointer[_Output] = cython.cast(cython.pointer[_Output], self._outputs.data)
        delimiter: u8 = self._delimiter
        quote: cython.int = self._quote
        places: Size = self._places
        listing: cython.bint = self._listing
        base: Size = start
        mask: u64 = equal_mask(data + base, delimiter) | equal_mask(data + base, _LINE_FEED)
        field: Size = 0
        end: Size
        while True:
            place: Size = 0 if listing else field
            wanted: cython.bint = place < places and outputs[place].views != cython.NULL
            if data[start] == quote:
                end = self._quoted(start, stop, outputs + place if wanted else cython.NULL)
                if end < 0:
                    width[0] = _TRAILING if end == _TRAILING else _UNCLOSED
                    while data[start] != _LINE_FEED:
                        start += 1
                    self._line += 1
                    return -start - 1 if end == _STILL_OPEN else start + 1
                base = end + 1
                if data[end] != _LINE_FEED:
                    mask = equal_mask(data + base, delimiter) | equal_mask(data + base, _LINE_FEED)
            else:
                while not mask:
                    base += 64
                    mask = equal_mask(data + base, delimiter) | equal_mask(data + base, _LINE_FEED)
                end = base + trailing_zeros(mask)
                mask &= mask - 1
                if wanted:
                    returns: Size = (
                        data[end] == _LINE_FEED and data[end - 1] == _RETURN and end > start
                    )
                    self._put(outputs + place, start, end - start - returns, False)
            field += 1
            if data[end] == _LINE_FEED:
                self._line += 1
                width[0] = field
                return end + 1
            start = end + 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _quoted(self, start: Size, stop: Size, output: cython.pointer[_Output]) -> Size:
        """Returns the position of the separator after the field, or else a fault."""
        data: Bytes = self._text.data
        at: Size = start + 1
        lines: Size = 0
        doubled: cython.bint = False
        while at < stop:
            quotes: u64 = equal_mask(data + at, self._quote)
            lines += count_ones(equal_mask(data + at, _LINE_FEED) & (quotes - 1) & ~quotes)
            at += trailing_zeros(quotes) if quotes else 64
            if quotes and at < stop:
                if data[at + 1] != self._quote:
                    break
                at, doubled = at + 2, True
        if at >= stop:
            return _STILL_OPEN
        end: Size = at + 1 + (data[at + 1] == _RETURN and data[at + 2] == _LINE_FEED)
        if data[end] != self._delimiter and data[end] != _LINE_FEED:
            return _UNCLOSED if lines else _TRAILING
        self._line += lines
        if output:
            length: Size = self._undoubled(start + 1, at) if doubled else at - start - 1
            self._put(output, start + 1, length, True)
        return end

    @cython.cfunc
    @cython.exceptval(check=False)
    def _undoubled(self, start: Size, end: Size) -> Size:
        data: Bytes = self._text.data
        out: Size = start
        at: Size = start
        while at < end:
            data[out] = data[at]
            at += 2 if data[at] == self._quote else 1
            out += 1
        return out - start

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _put(
        self, output: cython.pointer[_Output], start: Size, length: Size, quoted: cython.bint
    ) -> cython.void:
        row: Size = self._fields if self._listing else self.rows
        self._fields += self._listing
        set_view(output.views + row, self._text.data + start, length, 0, start)
        if not (length or quoted):
            clear_bit(output.validity, row)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _accept(self, start: Size, end: Size, line: Size, width: Size) -> cython.bint:
        if width < 0 or (self._width and width != self._width):
            return False
        if end - start <= 3 * width + 1 and self._is_empty(start, end, width):
            self.empty_rows += 1
            if self.skips_empty:
                return False
        place: Size
        for place in range(width, self._places):
            output: cython.pointer[_Output] = cython.cast(
                cython.pointer[_Output], self._outputs.data
            )
            if output[place].views:
                self._put(output + place, 0, 0, False)
        cython.cast(Ids, self._lines.data)[2 * self.rows] = line
        cython.cast(Ids, self._lines.data)[2 * self.rows + 1] = self._line
        self.rows += 1
        if self._listing:
            cython.cast(Longs, self._offsets.data)[self.rows] = self._fields
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_empty(self, start: Size, end: Size, width: Size) -> cython.bint:
        data: Bytes = self._text.data
        size: Size = end - 1 - start - (end - start > 1 and data[end - 2] == _RETURN)
        if size == width - 1:
            return True
        at: Size
        for at in range(start, start + size, 3):
            if data[at] != self._quote or data[at + 1] != self._quote:
                return False
        return self.quotes_empty and size == 3 * width - 1

    @cython.cfunc
    def _drop(self, start: Size, end: Size, line: Size, width: Size, fields: Size) -> None:
        """Makes the row ready for the next record, and notes this one unless it is only empty."""
        outputs: cython.pointer[_Output] = cython.cast(cython.pointer[_Output], self._outputs.data)
        at: Size
        for at in range(0 if self._listing else self._places):
            if outputs[at].views:
                set_bit(outputs[at].validity, self.rows)
        for at in range(fields, self._fields):
            set_bit(outputs.validity, at)
        self._fields = fields
        if width < 0 or (width != self._width and not self._is_empty(start, end, width)):
            self.misfits.append((line, self._line - line, width))
