"""Declares `csv()` and `tsv()`, which make a reader of their options and a sample of the files."""

from __future__ import annotations

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from operator import contains
from typing import Any

from mrflow.runtime.core.errors import BindError, Error
from mrflow.runtime.core.types import DATE, DATETIME, STRING, Schema, is_number
from mrflow.runtime.fs.file import File
from mrflow.runtime.fs.listing import is_pipe
from mrflow.runtime.functions.codecs import Spelling
from mrflow.runtime.io.csv import inference
from mrflow.runtime.io.csv.header import (
    DELIMITERS,
    Style,
    column_names,
    fold,
)
from mrflow.runtime.io.csv.reader import Csv
from mrflow.runtime.io.csv.sampling import header_of, sample, sampled_files
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.files.reader import Reader
from mrflow.runtime.io.load import Load, one_character
from mrflow.runtime.io.values import Column, check_date_format

_NO_HEADER = "the header of a CSV file looks like a row of data; if it is, say header=false"
_HEADER_AGAIN = "a CSV file seems to repeat its header, which was read as a row; FILTER it out"


def csv(
    load: Load,
    delimiter: str | None = None,
    *,
    header: bool | None = None,
    skip: int = 0,
    quote: str = '"',
    null: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    skip_empty: bool | None = None,
    encoding: str = "utf-8",
    newline: str = "\n",
    errors: str = "strict",
) -> Reader:
    """Fields parted by commas or, if the top of the file shows it, by `;`, tabs or `|`."""
    delimiters = DELIMITERS if delimiter is None else one_character("delimiter", delimiter)
    if quote and one_character("quote", quote) == delimiter:
        raise BindError("`quote` and `delimiter` are the same character")
    if skip < 0:
        raise BindError("`skip` is a number of lines, and cannot be negative")
    style = Style(delimiters, quote, header is not False, skip)
    coding = load.coding or Coding.of(encoding, newline, errors)
    text = Column("", STRING, _spelling(decimal, thousands, date_format), null)
    marks_given = decimal is not None or thousands is not None
    names = [name for name, _ in load.declared or ()] or _names(load, style, coding)
    stated = {name: type_ for name, type_ in load.declared or () if type_ is not None}
    columns = [replace(text, name=name, type=stated.get(name, STRING)) for name in names]
    reader = Csv(_schema(columns), (*columns,), style, not load.declared, skip_empty, coding=coding)
    reader = replace(reader, text=text, marks_given=marks_given)
    if load.pending is not None:
        return _as_pending(reader, load.pending, stated)
    if len(stated) == len(names):
        return _with_found_spellings(reader, load)
    files = sampled_files(load.files())
    if style.header and not load.declared:
        is_partial = len(files) < sum(1 for file in load.files() if file.size)
        reader = replace(reader.with_columns_of(files), may_lack_columns=is_partial)
    cells, delimiter = sample(reader, files)
    reader = reader.inferred(cells, delimiter, stated)
    warnings = [] if load.declared else _other_delimiter(reader.columns, delimiters)
    if header is None and not load.declared:
        warnings += _check_is_header(reader, files, cells)
    if style.header and len(cells) > 1 and all(map(contains, cells, reader.schema.names)):
        warnings.append(_HEADER_AGAIN)
    return replace(reader, warnings=tuple(warnings))


def _as_pending(reader: Csv, pending: Schema, stated: Container[str]) -> Csv:
    """With the types that an earlier STORE is yet to write."""
    by_name = {fold(field.name): field.type for field in pending}
    by_place = dict(enumerate(field.type for field in pending))
    columns = list(reader.columns)
    for place, column in enumerate(columns):
        if column.name not in stated:
            stored = by_name.get(fold(column.name)) if reader.style.header else by_place.get(place)
            columns[place] = replace(column, type=stored or STRING)
    return reader.with_columns(columns)


def _with_found_spellings(reader: Csv, load: Load) -> Csv:
    """Stating the types that would be inferred must not change how numbers and dates are read.

    The input need not exist yet, and what is wrong with it is for the run to report.
    """
    spelled = any(is_number(c.type) or c.type in (DATE, DATETIME) for c in reader.columns)
    if spelled and not is_pipe(load.path):
        with suppress(Error, OSError):
            cells, delimiter = sample(reader, sampled_files(load.files()))
            return reader.inferred(cells, delimiter, reader.schema.names)
    return reader


def _check_is_header(reader: Csv, files: Sequence[File], cells: Sequence[set[str]]) -> list[str]:
    """Refuses a first row that may be data, since taking it for the header would lose it."""
    file, header = next(
        (f, row) for f in files if (row := header_of(f, reader.style, reader.coding))
    )
    columns, cells = reader.columns[: len(header)], cells[: len(header)]
    if not inference.looks_like_data(columns, header):
        return []
    if inference.are_years(header, cells):
        return [_NO_HEADER]
    raise BindError(
        f"the first row of {file.name} could be data or a header: {', '.join(header)[:80]}",
        "if it is data, say USING csv(header=false); if it names the columns, header=true",
    )


@wraps(csv, assigned=("__annotations__",))  # It has the same options.
def tsv(load: Load, delimiter: str | None = "\t", **options: Any) -> Reader:
    """Fields parted by tabs."""
    return csv(load, delimiter, **options)


def _other_delimiter(columns: Sequence[Column], tried: str) -> list[str]:
    """A warning, if the only column is named as a header of several would be."""
    name = columns[0].name if len(columns) == 1 else ""
    others = [each for each in DELIMITERS if each in name and each not in tried][:1]
    return [f"a file was read as one column; for several, say delimiter={d!r}" for d in others]


def _schema(columns: Sequence[Column]) -> Schema:
    return Schema.of((column.name, column.type) for column in columns)


def _spelling(decimal: str | None, thousands: str | None, date_format: str | None) -> Spelling:
    decimal = decimal or ("," if thousands == "." else ".")
    if decimal not in (".", ","):
        raise BindError("`decimal` is '.' or ','")
    if thousands and (len(thousands) > 1 or thousands.isalnum() or thousands in f"+-{decimal}"):
        raise BindError("`thousands` is one mark, and not the decimal one")
    if date_format is not None:
        check_date_format(date_format)
    return Spelling(decimal=decimal, thousands=thousands or None, date_format=date_format)


def _names(load: Load, style: Style, coding: Coding) -> list[str]:
    """The columns of the first file that has any."""
    if load.pending is not None:
        return column_names(load.pending.names if style.header else [""] * len(load.pending.fields))
    for file in load.files():
        if cells := header_of(file, style, coding):
            return column_names(cells if style.header else [""] * len(cells))
    raise BindError(f"'{load.path}' is empty, so its columns are not known", "list them with AS")
