"""Cuts a block of delimited text into records and fields, and words what is wrong with the rest."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.bad_records import BadRecord
from mrflow.runtime.data.kernels.delimited import FAULTS, Scanner
from mrflow.runtime.io.csv.syntax import TRAILING, UNCLOSED, Dialect
from mrflow.runtime.io.files.blocks import NOT_TEXT, Block
from mrflow.runtime.io.files.chunks import ENCODING_HINT
from mrflow.runtime.io.files.reader import Rows

_CAUSES = dict(zip(FAULTS, (UNCLOSED, TRAILING, NOT_TEXT), strict=True))
_FEW_FIELDS, _MANY_FIELDS = "it has too few fields", "it has too many fields"
_QUOTING = "a quote inside a quoted field is written twice; if nothing is quoted, say quote=''"
_HINTS = {
    NOT_TEXT: ENCODING_HINT,
    UNCLOSED: f"a record may take up to {thresholds.max_record >> 20} MB; {_QUOTING}",
    _FEW_FIELDS: "if the header is further down, skip= passes over the lines above it",
    _MANY_FIELDS: "a field that holds the delimiter needs quotes; for a title, say skip=1",
}
_BLANK = " \t\r\x1a\ufeff"  # With the mark that ends a file in DOS.


class Records:
    """No record runs from a chunk into the next. If `open_ended`, one may run on from the last.

    `places` are the fields that are wanted, or None for a list of all. With a `width`, a record of
    another is bad, and so is one that is not UTF-8. Without, the text must be UTF-8.
    """

    def __init__(
        self,
        block: Block,
        dialect: Dialect,
        places: Sequence[int] | None,
        width: int = 0,
        *,
        open_ended: bool = False,
        skips_empty: bool = False,
        quotes_empty: bool = False,
    ) -> None:
        self._block, self._dialect, self._width = block, dialect, width
        distinct = None if places is None else list(dict.fromkeys(places))
        text, invalid = block.copy()
        scanner = Scanner(text, dialect.delimiter, dialect.quote, width, distinct)
        scanner.skips_empty, scanner.quotes_empty = skips_empty, quotes_empty
        stops = [edge + 1 for edge in block.edges[1:]]
        scanner.scan(stops, invalid if width else (), open_ended)
        self._scanner = scanner
        self.height: int = scanner.rows
        self.empty_rows: int = scanner.empty_rows
        self.unfinished: int | None = scanner.unfinished or None  # Where that record begins.
        found = dict(zip([0] if distinct is None else distinct, scanner.columns(), strict=True))
        self.fields = [found[place] for place in ([0] if places is None else places)]

    def rows(self, frame: pl.DataFrame, kept: pl.Series | None = None) -> Rows:
        """The frame has a row for each record, or for each that is `kept`."""

        def lines() -> pl.Series:
            return self._lines[0] if kept is None else self._lines[0].filter(kept)

        def length(line: int) -> int:
            firsts, ends = self._lines
            return int(ends[bisect_left(firsts, line)] - line)  # Polars would plan a query for it.

        return self._block.rows(frame, lines, length)

    def misfits(self) -> Iterator[BadRecord]:
        for line, length, width in self._scanner.misfits:
            place = self._block.place(line, length)
            if (place.text or "").strip(_BLANK + self._dialect.delimiter):
                cause = _CAUSES.get(width) or (_FEW_FIELDS if width < self._width else _MANY_FIELDS)
                detail = None if width in _CAUSES else f"{width}, not {self._width}"
                yield BadRecord(cause, place, detail, hint=self._hint(cause, place.text or ""))

    @cached_property
    def _lines(self) -> tuple[pl.Series, pl.Series]:
        both = self._scanner.lines()
        return both.gather_every(2), both.gather_every(2, 1)

    def _hint(self, cause: str, text: str) -> str:
        delimiter, quote = self._dialect.delimiter, self._dialect.quote
        if cause == _MANY_FIELDS and quote and f"{delimiter} {quote}" in text:
            return "a quote opens a field only straight after the delimiter, with no space between"
        if cause == _MANY_FIELDS and text.endswith(delimiter):
            return "if every row ends in a delimiter, say header=false and skip=1, and list AS"
        return _HINTS.get(cause, _QUOTING)
