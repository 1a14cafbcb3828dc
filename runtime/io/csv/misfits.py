"""A block and its structure in, the records that are no rows out: blank lines and bad records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.bad_records import BadRecord
from mrflow.runtime.io.csv.structure import Structure
from mrflow.runtime.io.csv.syntax import UNCLOSED, Dialect
from mrflow.runtime.io.files.blocks import NOT_TEXT, Block
from mrflow.runtime.io.files.chunks import ENCODING_HINT
from mrflow.runtime.io.files.vectors import all_but, counting, indexes, positions

_FEW_FIELDS, _MANY_FIELDS = "it has too few fields", "it has too many fields"
_QUOTING = "a quote inside a quoted field is written twice; if nothing is quoted, say quote=''"
_HINTS = {
    NOT_TEXT: ENCODING_HINT,
    UNCLOSED: f"a record may take up to {thresholds.max_record >> 20} MB; {_QUOTING}",
    _FEW_FIELDS: "if the header is further down, skip= passes over the lines above it",
    _MANY_FIELDS: "a field that holds the delimiter needs quotes; for a title, say skip=1",
}
_BLANK = " \t\r\x1a\ufeff"  # With the mark that ends a file in DOS.


@dataclass
class Misfits:
    rows: pl.Series  # Their positions among the records, in any order.
    records: Iterator[BadRecord] = field(default_factory=lambda: iter(()))
    valid_text: bool = True


def find_misfits(block: Block, structure: Structure, width: int | None) -> Misfits:
    """Without a `width`, a record may have any, and any bytes."""
    wrong = counting(0) if width is None else positions(structure.widths != width)
    invalid = [] if width is None else block.invalid_lines()
    if not (len(wrong) or invalid or structure.malformed):
        return Misfits(wrong)
    edges = structure.edges
    faults = {line: (length, cause) for line, length, cause in structure.malformed}
    blanked = {first + n for first, length, _ in structure.malformed for n in range(length)}
    unreadable = [line for line in invalid if line not in blanked and line < edges[-1]]
    for row in structure.records_of(unreadable):
        faults[edges[row]] = (edges[row + 1] - edges[row], NOT_TEXT)
    rows = indexes(structure.records_of([*blanked, *unreadable]))
    details = {}
    for row in _not_empty(block, edges, wrong):
        line, found = edges[row], structure.widths[row]
        if line not in faults and line not in blanked and width is not None:
            cause = _FEW_FIELDS if found < width else _MANY_FIELDS
            faults[line] = (edges[row + 1] - line, cause)
            details[line] = f"{found}, not {width}"

    def records() -> Iterator[BadRecord]:
        for line, (length, cause) in sorted(faults.items()):
            place = block.place(line, length)
            if (place.text or "").strip(_BLANK + structure.dialect.delimiter):
                hint = _hint(cause, place.text or "", structure.dialect)
                yield BadRecord(cause, place, details.get(line), hint=hint)

    return Misfits(pl.concat([wrong, rows]).unique(), records(), not invalid)


def _hint(cause: str, text: str, dialect: Dialect) -> str:
    if cause == _MANY_FIELDS and dialect.quote and f"{dialect.delimiter} {dialect.quote}" in text:
        return "a quote opens a field only straight after the delimiter, with no space between"
    if cause == _MANY_FIELDS and text.endswith(dialect.delimiter):
        return "if every row ends in a delimiter, say header=false and skip=1, and list AS in order"
    return _HINTS.get(cause, _QUOTING)


def empty_rows(
    block: Block, structure: Structure, frame: pl.DataFrame, misfits: Misfits, all_quoted: bool
) -> pl.Series:
    """The records that fit and hold nothing in any field. The frame has a row for each record."""
    if not all(column.null_count() > column[misfits.rows].null_count() for column in frame):
        return counting(0)
    empty = all_but(frame.height, misfits.rows)
    for column in frame:
        empty &= column.alias("").is_null()
    rows = positions(empty)
    sizes, widths = _sizes(block, structure.edges, rows), structure.widths[rows]
    bare = rows.filter(sizes == widths - 1)
    if not all_quoted:
        return bare
    pair = f"{structure.dialect.quote * 2}{structure.dialect.delimiter}".encode()
    quoted = [
        row
        for row in rows.filter(sizes == 3 * widths - 1)
        if block.data.startswith(
            (pair * structure.widths[row])[:-1], block.breaks[structure.edges[row]] + 1
        )
    ]
    return pl.concat([bare, indexes(quoted)])


def _not_empty(block: Block, edges: pl.Series, rows: pl.Series) -> pl.Series:
    """A file may have a blank line after each record, so those are set aside all at once."""
    return rows.filter(_sizes(block, edges, rows) > 0) if len(rows) else rows


def _sizes(block: Block, edges: pl.Series, rows: pl.Series) -> pl.Series:
    """Of records, in bytes and without the line ending."""
    before, end = block.breaks.at(edges[rows]), block.breaks.at(edges[rows + 1])
    return end - before - 1 - (block.values[end - 1] == ord("\r")).cast(pl.UInt32)
