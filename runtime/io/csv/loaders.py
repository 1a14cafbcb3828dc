"""`csv()` and `tsv()`: a LOAD's options and a sample of its files in, a reader out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import wraps
from heapq import nlargest
from operator import contains
from typing import Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import STRING, Schema
from mrflow.runtime.fs.listing import File
from mrflow.runtime.functions.codecs import Spelling
from mrflow.runtime.io.csv import inference
from mrflow.runtime.io.csv.header import (
    DELIMITERS,
    Head,
    Style,
    column_names,
    first_chunk,
    fold,
)
from mrflow.runtime.io.csv.reader import Csv
from mrflow.runtime.io.csv.syntax import syntax_of
from mrflow.runtime.io.files.chunks import Chunk, Coding
from mrflow.runtime.io.files.reader import Piece, Reader
from mrflow.runtime.io.load import Declared, Load, one_character
from mrflow.runtime.io.values import Column, check_date_format

_SAMPLED_FILES = 16
_SAMPLED_TOP = 128 << 10  # Bytes, shared among those files.
_WINDOWS, _WINDOW = 8, 8 << 10  # From the rest of them.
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
) -> Reader:
    """Fields parted by commas or, if the top of the file shows it, by `;`, tabs or `|`."""
    delimiters = DELIMITERS if delimiter is None else one_character("delimiter", delimiter)
    if quote and one_character("quote", quote) == delimiter:
        raise BindError("`quote` and `delimiter` are the same character")
    if skip < 0:
        raise BindError("`skip` is a number of lines, and cannot be negative")
    style = Style(delimiters, quote, header is not False, skip)
    coding = Coding.of(encoding, newline)
    declared = load.declared or _listed(load, style, coding)
    text = Column("", STRING, _spelling(decimal, thousands, date_format), null)
    columns = [replace(text, name=name, type=type_ or STRING) for name, type_ in declared]
    warnings = [] if load.declared else _other_delimiter(columns, delimiters)
    unknown = [n for n, (_, type_) in enumerate(declared) if type_ is None]
    reader = Csv(_schema(columns), (*columns,), style, not load.declared, skip_empty, coding=coding)
    if unknown and load.pending is not None:
        types = {fold(field.name): field.type for field in load.pending}
        by_place = dict(enumerate(field.type for field in load.pending))
        for n in unknown:
            stored = types.get(fold(columns[n].name)) if style.header else by_place.get(n)
            columns[n] = replace(columns[n], type=stored or STRING)
    elif unknown:
        cells, found = _sample(reader, load.files())
        marks_given = decimal is not None or thousands is not None
        inferred = inference.infer_types(
            [columns[n] for n in unknown], [cells[n] for n in unknown], marks_given, found
        )
        for n, column in zip(unknown, inferred, strict=True):
            columns[n] = column
        if not marks_given and any(column.spelling.decimal == "," for column in inferred):
            reader = replace(reader, comma_style=found)
        if header is None and inference.looks_like_data(columns):
            warnings.append(_NO_HEADER)
        elif style.header and len(cells) > 1 and all(map(contains, cells, reader.schema.names)):
            warnings.append(_HEADER_AGAIN)
    return replace(
        reader, schema=_schema(columns), columns=tuple(columns), warnings=tuple(warnings)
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


def _listed(load: Load, style: Style, coding: Coding) -> Declared:
    """The columns of the first file that has any."""
    if load.pending is not None:
        names = load.pending.names if style.header else [""] * len(load.pending.fields)
        return tuple((name, None) for name in column_names(names))
    for file in load.files():
        top = first_chunk(file, coding)
        if line := top and inference.first_line(top, style):
            cells = line.cells if style.header else [""] * len(line.cells)
            return tuple((name, None) for name in column_names(cells))
    raise BindError(f"'{load.path}' is empty, so its columns are not known", "list them with AS")


def _sample(reader: Csv, files: Sequence[File]) -> tuple[list[set[str]], str]:
    """The distinct cells of each column, from some files, and the delimiter of the last."""
    filled = [file for file in files if file.size]
    spread = range(_SAMPLED_FILES if filled else 0)
    picked = [filled[(len(filled) - 1) * n // (_SAMPLED_FILES - 1)] for n in spread]
    picked = list(dict.fromkeys(picked + nlargest(1, filled, key=lambda file: file.size)))
    cells: list[set[str]] = [set() for _ in reader.columns]
    delimiter = ","
    for file in picked:
        top = first_chunk(file, reader.coding)
        if top is None or (head := reader.head(top, None)) is None:
            continue
        layout, syntax = head.layout, syntax_of(head.layout.dialect)
        delimiter = layout.dialect.delimiter
        rows = [
            syntax.fields(chunk.data, record)
            for chunk, size in _parts(reader, top, head, len(picked))
            for record in syntax.records(chunk.data, 1, size)
            if not record.fault
        ]
        if table := list(zip(*(row for row in rows if len(row) == layout.width), strict=True)):
            for seen, position in zip(cells, layout.positions, strict=True):
                seen.update(table[position])
    return cells, delimiter


def _parts(reader: Csv, top: Chunk, head: Head, files: int) -> Iterator[tuple[Chunk, int]]:
    """Chunks from the top, the middle and the end of a file, each with how much of it to read."""
    file, size = top.file, _SAMPLED_TOP // files
    yield top.since(head.end), size
    if reader.coding.can_seek(file) and file.size > head.end + size:
        count = max(_WINDOWS // files, 1)
        for n in range(1, count + 1):
            end = size + (file.size - size) * n // count
            for chunk in reader.window(Piece(file, max(end - _WINDOW, size), end), head):
                yield chunk, 2 * _WINDOW
