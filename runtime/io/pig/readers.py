"""Reads Pig's rows: a short row is padded, a long one is cut, and a bad value is null."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import polars as pl

from mrflow.runtime.core import counters
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import DATETIME, STRING, UNTYPED, ZONED, Field, Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.file import File
from mrflow.runtime.functions.codecs import parse_pig
from mrflow.runtime.functions.codecs.raw_bytes import as_characters, escaped, needs_escaping
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.csv.delimited import Delimited, Parse
from mrflow.runtime.io.csv.fields import split_fields, without
from mrflow.runtime.io.csv.header import Head, Layout
from mrflow.runtime.io.csv.misfits import find_misfits
from mrflow.runtime.io.csv.structure import Structure, structure_of
from mrflow.runtime.io.csv.syntax import Dialect, syntax_of
from mrflow.runtime.io.files.blocks import Block, split_lines
from mrflow.runtime.io.files.chunks import Chunk
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import Reader, Rows
from mrflow.runtime.io.files.vectors import counting, is_utf8, positions, to_bytes
from mrflow.runtime.io.load import OPEN_ROW

Tag = Literal["file", "path"]
_BREAK, _RETURN = b"\n\r"
_NOT_TEXT = "bytes that are not UTF-8 were read as U+FFFD; the loader takes encoding='cp1252'"


@frozen
class _Lenient(Reader):
    zone: str

    def __post_init__(self) -> None:
        kept = ((f.name, ZONED if f.type == DATETIME else f.type) for f in self.schema)
        object.__setattr__(self, "schema", Schema.of(kept))

    def typed(self, frame: pl.DataFrame, request: Request) -> pl.DataFrame:
        fields = self.schema.select(request.columns)
        columns = [self._convert(frame[field.name], field) for field in fields]
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)

    def _convert(self, text: pl.Series, field: Field) -> pl.Series:
        if field.type == UNTYPED or field.name == OPEN_ROW:
            return text
        if field.type == STRING:
            values = as_characters(text)
            if values is not text:
                counters.warn(_NOT_TEXT, int((values != text).sum()))
            return values
        values = parse_pig(text.alias(""), field.type, self.zone).alias(field.name)
        junk = values.null_count() - text.null_count()
        counters.warn(f"a field `{field.name}` that is not a {field.type} was read as null", junk)
        return values


@frozen
class _Unquoted(_Lenient, LineReader):
    def can_reject(self, request: Request) -> bool:
        return False


@frozen
class Fields(_Unquoted):
    """PigStorage."""

    delimiter: str
    tag: Tag | None = None  # What the first field holds of the file's name.

    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        data, lines = _hadoop_lines(block)
        names = self.schema.names
        stored = names[bool(self.tag) :]
        if OPEN_ROW in request.columns:
            frame = _split(split_lines(data), self.delimiter).alias(OPEN_ROW).to_frame()
        elif self.delimiter == "\n":
            frame = _as_first_field(split_lines(data).replace("", None), stored)
        else:
            frame = _by_position(data, Dialect(self.delimiter, ""), stored, request)
        rows = block.rows(frame, lines)
        if self.tag and names[0] in request.columns:
            (tags,) = rows.spread(self._tags)
            if OPEN_ROW in request.columns:
                tags = pl.select(pl.concat_list(tags, frame[OPEN_ROW])).to_series()
            frame = frame.with_columns(tags.alias(names[0]))
        return replace(rows, frame=self.typed(frame, request))

    def _tags(self, files: Sequence[File]) -> list[pl.Series]:
        if self.tag == "file":
            return [pl.Series([storage.name(file.name) for file in files])]
        paths = (storage.absolute(file.name) for file in files)
        return [pl.Series([path if storage.is_url(path) else f"file:{path}" for path in paths])]


@frozen
class Lines(_Unquoted):
    """TextLoader."""

    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        data, lines = _hadoop_lines(block)
        frame = _as_first_field(split_lines(data), self.schema.names)
        return block.rows(self.typed(frame, request), lines)


@frozen
class Quoted(_Lenient, Delimited):
    """CSVLoader and CSVExcelStorage. Only wrong quotes make a record bad."""

    dialect: Dialect
    skips_header: bool

    def head(self, top: Chunk, before: Head | None) -> Head | None:
        end = syntax_of(self.dialect).scan(top.data, 1, len(top.data)).end if top.data[1:2] else 1
        return Head(Layout(self.dialect), top.seek_offset(end if self.skips_header else 1))

    def parser(self, request: Request, bad: BadRecords) -> Parse:
        return partial(self._parse, request, bad)

    def _parse(
        self, request: Request, bad: BadRecords, block: Block, structure: Structure, layout: Layout
    ) -> Rows:
        misfits = find_misfits(block, structure, None)
        bad.add(misfits.records)
        if OPEN_ROW in request.columns:
            frame = _open_rows(structure)
        else:
            frame = _by_position(_valid(structure.data), self.dialect, self.schema.names, request)
            frame = frame if frame.width else pl.DataFrame(height=len(structure.widths))
        frame, lines = without(frame, structure.edges, misfits.rows)
        return block.rows(self.typed(frame, request), lines, structure.length_at)


def _hadoop_lines(block: Block) -> tuple[bytes, pl.Series | None]:
    """Valid text in which a lone carriage return ends a line, and the block's line for each."""
    if b"\r" not in block.data:
        return _valid(block.data), None
    values = block.values
    returns = positions(values == _RETURN)
    lone = returns.filter(values[returns + 1] != _BREAK)
    if not len(lone):
        return _valid(block.data), None
    values = values.clone().scatter(lone, _BREAK)
    lines = block.breaks.all.search_sorted(positions(values == _BREAK), "right") - 1
    return _valid(to_bytes(values)), lines


def _valid(data: bytes) -> bytes:
    return data if is_utf8(data) and not needs_escaping(data) else escaped(data)


def _as_first_field(lines: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    nulls = lines.clear(len(lines))
    columns = [(nulls if n else lines).alias(name) for n, name in enumerate(names)]
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(lines))


def _by_position(
    data: bytes, dialect: Dialect, names: Sequence[str], request: Request
) -> pl.DataFrame:
    wanted = {name: (n, pl.String()) for n, name in enumerate(names) if name in request.columns}
    if not wanted:
        return pl.DataFrame(height=data.count(b"\n") - 1)
    places = [place for place, _ in wanted.values()]
    if texts := structure_of(data, dialect).texts(places, counting(0)):
        frame = pl.DataFrame(dict(zip(wanted, texts, strict=True)))
    else:
        frame = split_fields(data, dialect, wanted)
    return frame.with_columns(pl.all().replace("", None)) if dialect.quote else frame


def _split(lines: pl.Series, delimiter: str) -> pl.Series:
    """An empty field is null."""
    rows = lines.str.split(delimiter)
    if rows.explode().str.len_bytes().min() == 0:
        return rows.list.eval(pl.when(pl.element() != "").then(pl.element()))
    return rows


def _open_rows(structure: Structure) -> pl.DataFrame:
    """Parses a field to a line, as a column for each position could take any amount of memory."""
    values, dialect = structure.values, structure.dialect
    separators = positions((values == ord(dialect.delimiter)) | (values == _BREAK))
    ends = separators.filter(structure.is_outside)
    data = _valid(to_bytes(values.clone().scatter(ends, _BREAK)))
    fields = split_fields(data, dialect, {OPEN_ROW: (0, pl.String())})
    rows = structure.widths.cum_sum().search_sorted(counting(fields.height), "right")
    grouped = fields.group_by(rows.alias("row"), maintain_order=True)
    return grouped.agg(pl.first().replace("", None)).drop("row")
