"""Declares `xlsx()`. A sheet is read as the CSV that it would be saved as, with exact numbers."""

from __future__ import annotations

import csv
import datetime
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from mrflow.runtime.core.errors import RunError, need
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.csv import loaders
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.files.reader import Reader
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.options import suggest


def xlsx(
    load: Load,
    sheet: str | None = None,
    *,
    header: bool | None = None,
    skip: int = 0,
    null: str | None = None,
    date_format: str | None = None,
) -> Reader:
    """The rows of a sheet: by default the only one that has any and is not hidden."""
    need("python_calamine", "xlsx", "reading a workbook")
    return loaders.csv(
        replace(load, coding=Sheet(sheet=sheet)),
        ",",
        header=header,
        skip=skip,
        null=null,
        decimal=".",
        date_format=date_format,
        skip_empty=True,
    )


@frozen
class Sheet(Coding):
    sheet: str | None = None

    def can_seek(self, file: File) -> bool:
        return False

    def decoded(self, file: File, size: int) -> Iterator[bytes]:
        text = _as_csv(file, self.sheet)
        return (text[start : start + size] for start in range(0, len(text), size))


@lru_cache(maxsize=1)
def _as_csv(file: File, name: str | None) -> bytes:
    calamine = need("python_calamine", "xlsx", "reading a workbook")
    try:
        with file.open() as stream:
            workbook = calamine.load_workbook(io.BytesIO(stream.read()))
        names, shown = workbook.sheet_names, calamine.SheetVisibleEnum.Visible
        visible = [each.name for each in workbook.sheets_metadata if each.visible == shown]
        alike = [each for each in names if each.casefold() == (name or "").casefold()]
        if not (chosen := visible if name is None else alike):
            raise RunError(f"{file.name} has no sheet '{name or ''}'", suggest(name or "", names))
        sheets = [workbook.get_sheet_by_name(each, load_merged_cells=False) for each in chosen]
        sheet, *others = [each for each in sheets if each.start] or sheets[:1]
        if others:
            listed = ", ".join(f"'{each.name}'" for each in (sheet, *others))
            hint = f"name one, as in USING xlsx('{sheet.name}')"
            raise RunError(f"{file.name} has data in the sheets {listed}", hint)
        rows = sheet.to_python() if sheet.start else []
    except calamine.CalamineError as error:
        raise RunError(f"{file.name} cannot be read as a workbook: {error}") from None
    text = io.StringIO()
    text.write("\n" * sheet.start[0] if rows else "")  # So that a line's number is its row's.
    filled = [any(cell != "" for cell in column) for column in zip(*rows, strict=True)]
    cells = ([_text(cell) for cell, kept in zip(row, filled, strict=True) if kept] for row in rows)
    csv.writer(text).writerows(cells)
    return text.getvalue().encode()


def _text(cell: Any) -> Any:
    """A sheet has only one kind of number, and a whole one is shown without a fraction."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return int(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else cell
