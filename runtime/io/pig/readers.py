"""Reads Pig's rows: a short row is padded, a long one is cut, and a bad value is null."""

from __future__ import annotations

import re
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
from mrflow.runtime.functions.codecs.raw_bytes import (
    as_characters,
    escaped,
    needs_escaping,
    unescaped,
)
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.csv.delimited import Delimited, Parse
from mrflow.runtime.io.csv.header import Head, Layout
from mrflow.runtime.io.csv.records import Records
from mrflow.runtime.io.csv.syntax import Dialect, syntax_of
from mrflow.runtime.io.files.blocks import Block, split_lines
from mrflow.runtime.io.files.chunks import Chunk, is_utf8
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import Reader, Rows
from mrflow.runtime.io.load import OPEN_ROW

Tag = Literal["file", "path"]
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_NOT_TEXT = "bytes that are not UTF-8 were read as U+FFFD; the loader takes encoding='cp1252'"


@frozen
class Lenient(Reader):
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
class _Unquoted(Lenient, LineReader):
    def can_reject(self, request: Request) -> bool:
        return False


@frozen
class Fields(_Unquoted):
    """PigStorage."""

    delimiter: str
    tag: Tag | None = None  # What the first field holds of the file's name.

    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        text, lines = hadoop_lines(block)
        names = self.schema.names
        stored = names[bool(self.tag) :]
        if self.delimiter == "\n":
            fields = split_lines(text.data).replace("", None)
            if OPEN_ROW in request.columns:
                frame = fields.to_frame().select(pl.list(pl.first()).alias(OPEN_ROW))
            else:
                frame = _as_first_field(fields, stored)
        else:
            frame, _ = _fields(text, Dialect(self.delimiter, ""), stored, request)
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
        text, lines = hadoop_lines(block)
        frame = _as_first_field(split_lines(text.data), self.schema.names)
        return block.rows(self.typed(frame, request), lines)


@frozen
class Quoted(Lenient, Delimited):
    """CSVLoader and CSVExcelStorage. Only wrong quotes make a record bad."""

    dialect: Dialect
    skips_header: bool

    def head(self, top: Chunk, before: Head | None) -> Head | None:
        end = syntax_of(self.dialect).scan(top.data, 1, len(top.data)).end if top.data[1:2] else 1
        return Head(Layout(self.dialect), top.seek_offset(end if self.skips_header else 1))

    def parser(self, request: Request, bad: BadRecords) -> Parse:
        return partial(self._parse, request, bad)

    def _parse(
        self, request: Request, bad: BadRecords, block: Block, layout: Layout, open_ended: bool
    ) -> tuple[Rows, int | None]:
        text = _as_text(block)
        frame, records = _fields(text, self.dialect, self.schema.names, request, open_ended)
        bad.add(records.misfits())
        unfinished = records.unfinished
        if unfinished is not None and text is not block:
            unfinished = len(unescaped(text.data[:unfinished]))
        return records.rows(self.typed(frame, request)), unfinished


def hadoop_lines(block: Block) -> tuple[Block, pl.Series | None]:
    """Valid text in which a lone carriage return ends a line, and the block's line for each."""
    if b"\r" not in block.data or not _LONE_RETURN.search(block.data):
        return _as_text(block), None
    text = Block([replace(c, data=_LONE_RETURN.sub(b"\n", c.data)) for c in block.chunks])
    return _as_text(text), block.breaks.search_sorted(text.breaks, "right") - 1


def _as_text(block: Block) -> Block:
    if is_utf8(block.data) and not needs_escaping(block.data):
        return block
    return Block([replace(chunk, data=escaped(chunk.data)) for chunk in block.chunks])


def _as_first_field(lines: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    nulls = lines.clear(len(lines))
    columns = [(nulls if n else lines).alias(name) for n, name in enumerate(names)]
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(lines))


def _fields(
    text: Block, dialect: Dialect, names: Sequence[str], request: Request, open_ended: bool = False
) -> tuple[pl.DataFrame, Records]:
    """An empty field is null, even in quotes."""
    if OPEN_ROW in request.columns:
        records = Records(text, dialect, None, open_ended=open_ended)
        (rows,) = records.fields
        rows = rows.list.eval(pl.element().replace("", None)) if dialect.quote else rows
        return rows.alias(OPEN_ROW).to_frame(), records
    wanted = {name: place for place, name in enumerate(names) if name in request.columns}
    records = Records(text, dialect, list(wanted.values()), open_ended=open_ended)
    fields = (field.replace("", None) if dialect.quote else field for field in records.fields)
    columns = [field.alias(name) for field, name in zip(fields, wanted, strict=True)]
    return pl.DataFrame(columns or None, height=records.height), records
