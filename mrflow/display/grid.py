"""Frames in, the lines of a table for people out. The rows stream through, however many."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import polars as pl

from mrflow.display.text import ESCAPES, counted
from mrflow.runtime.core.types import Schema, is_number
from mrflow.runtime.io.outputs.dump import cells

_MEASURED_ROWS = 1000  # The first rows settle the widths.
_WIDEST = 80  # A longer value is shown whole, and pushes only its own row aside.
_TWO_CELLS = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Emoji_Presentation}"
    r"\x{3000}-\x{303f}\x{30fc}\x{ff01}-\x{ff60}--\x{ff61}-\x{ffdc}]"
)
_NO_CELL = r"[\p{Mn}\p{Me}\p{Cf}]"


def grid(frames: Iterable[pl.DataFrame], schema: Schema, total: int | None = None) -> Iterator[str]:
    """Pieces of whole lines. `total` is the number of rows, if the frames are only the first."""
    heading = _harmless(pl.DataFrame([pl.Series(name, [name]) for name in schema.names]))
    rest = (_harmless(cells(frame, schema)) for frame in frames if frame.height)
    first, rows = [], 0
    for frame in rest:
        first.append(frame)
        if (rows := rows + frame.height) >= _MEASURED_ROWS:
            break
    widths = pl.concat([heading, *first]).select(_width(pl.all()).max()).row(0)
    widths = tuple(min(width, _WIDEST) for width in widths)
    numeric = [is_number(field.type) for field in schema]
    yield _lines(heading, widths, numeric)
    yield "  ".join("-" * width for width in widths) + "\n"
    rows = 0
    for frame in chain(first, rest):
        rows += frame.height
        yield _lines(frame, widths, numeric)
    yield f"({extent(rows, total)})\n"


def extent(rows: int, total: int | None) -> str:
    return counted(rows, "row") if total in (None, rows) else f"the first {rows} of {total:,} rows"


def _harmless(text: pl.DataFrame) -> pl.DataFrame:
    numbered = pl.DataFrame([column.alias(str(n)) for n, column in enumerate(text)])
    return numbered.select(pl.all().fill_null("null").str.replace_many(ESCAPES))


def _width(text: pl.Expr) -> pl.Expr:
    """In cells of a terminal."""
    cells = text.str.len_chars() + text.str.count_matches(_TWO_CELLS)
    return cells.cast(pl.Int64) - text.str.count_matches(_NO_CELL)


def _lines(text: pl.DataFrame, widths: Sequence[int], numeric: Sequence[bool]) -> str:
    padded = []
    for index, (width, to_the_right) in enumerate(zip(widths, numeric, strict=True)):
        cell = pl.nth(index)
        length = (width - _width(cell)).clip(0) + cell.str.len_chars()
        if to_the_right:
            padded.append(cell.str.pad_start(length))
        else:
            padded.append(cell if index == len(widths) - 1 else cell.str.pad_end(length))
    return str(text.select(pl.concat_str(padded, separator="  ").str.join("\n")).item()) + "\n"
