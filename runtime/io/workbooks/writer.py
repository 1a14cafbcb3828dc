"""Declares the storer `xlsx()`. Text is always written as text, even if it looks like a formula."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, BinaryIO, ClassVar

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError, need
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BOOLEAN, DATE, DATETIME, is_number
from mrflow.runtime.functions.codecs import render
from mrflow.runtime.io.outputs.staged_rows import StagedRows, staged_frames
from mrflow.runtime.io.outputs.storer import Encoder, Span, Stored, Storer

# The limits of the format.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _DIGITS = 1_048_575, 16_384, 32_767, 15
_FIRST_DAY = date(1900, 3, 1)


def xlsx(stored: Stored, sheet: str = "Sheet1") -> Storer:
    """One sheet with a header row. A value that no cell could hold exactly is written as text."""
    need("xlsxwriter", "xlsx", "writing a workbook")
    if not re.fullmatch(r"(?!')[^\[\]:*?/\\]{1,31}(?<!')", sheet):
        raise BindError("the name of a sheet has 1 to 31 characters, and none of \\ / [ ] : * ?")
    if len(stored.schema.fields) > _MOST_COLUMNS:
        raise BindError(f"a sheet has at most {_MOST_COLUMNS:,} columns")
    return Workbook(stored.schema, sheet)


@frozen
class Workbook(Storer):
    sheet: str
    joinable: ClassVar[bool] = True
    has_parts: ClassVar[bool] = False
    extension: ClassVar[str] = ".xlsx"

    def open(self, file: BinaryIO) -> Encoder:
        return StagedRows(file)

    def join(self, parts: Sequence[Span]) -> Iterator[Span | bytes]:
        buffer, library = io.BytesIO(), need("xlsxwriter", "xlsx", "writing a workbook")
        with library.Workbook(buffer, {"constant_memory": True, "use_zip64": True}) as workbook:
            sheet = workbook.add_worksheet(self.sheet)
            layouts: dict[type, str] = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
            styles = {kind: workbook.add_format({"num_format": f}) for kind, f in layouts.items()}
            sheet.set_column(0, len(self.schema.fields) - 1, 19)
            for column, name in enumerate(self.schema.names):
                sheet.write_string(0, column, name, workbook.add_format({"bold": True}))
            rows = (
                row for part in parts for f in staged_frames(part.path) for row in self._cells(f)
            )
            for number, row in enumerate(rows, 1):
                if number > _MOST_ROWS:
                    raise RunError(f"a sheet holds {_MOST_ROWS:,} rows", "store these as .csv")
                for column, value in enumerate(row):
                    _write(sheet, number, column, value, styles)
        yield buffer.getvalue()

    def _cells(self, frame: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
        def cells(values: pl.Series) -> pl.Series:
            type_ = self.schema[values.name]
            if type_ == DATETIME:
                return values.dt.replace_time_zone(None)
            native = is_number(type_) or type_ in (DATE, BOOLEAN)
            return values if native else render(values, type_).alias(values.name)

        return pl.DataFrame(list(map(cells, frame))).iter_rows()


def _write(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, date) and value.toordinal() >= _FIRST_DAY.toordinal():
        sheet.write_datetime(row, column, value, styles[type(value)])
    elif _is_exact_number(value):
        sheet.write_number(row, column, float(value))
    elif value is not None:
        if len(text := str(value)) > _LONGEST_TEXT:
            raise RunError(f"a cell holds {_LONGEST_TEXT:,} characters, and row {row} has more")
        # The library would take text of this shape for its own markup.
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text)


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, int | Decimal):
        return len(str(abs(value)).replace(".", "").strip("0")) <= _DIGITS
    return isinstance(value, float) and math.isfinite(value)
