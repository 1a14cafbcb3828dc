"""The reader of `csv()` and `tsv()`, which turns checked blocks into typed rows and bad records."""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import polars as pl

from mrflow.runtime.core import counters
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import STRING, Schema
from mrflow.runtime.data.bad_records import BadRecord, BadRecords, Finding
from mrflow.runtime.data.batches import Locate
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.csv import inference
from mrflow.runtime.io.csv.delimited import Delimited, Parse
from mrflow.runtime.io.csv.header import (
    Head,
    Layout,
    Style,
    locate_header,
    locate_records,
    quotes_everything,
)
from mrflow.runtime.io.csv.records import Records
from mrflow.runtime.io.csv.sampling import sample, sampled_files
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Chunk
from mrflow.runtime.io.files.reader import Rows
from mrflow.runtime.io.guesses import NEW_COLUMN, new_column
from mrflow.runtime.io.values import Column, convert, convert_frame

_EMPTY_ROWS = "a CSV row of empty fields was read as nulls; skip_empty=true leaves such rows out"
_TEXT = Column("", STRING)


@frozen
class Csv(Delimited):
    columns: tuple[Column, ...]
    style: Style
    exact: bool  # The columns were not picked by AS.
    skip_empty: bool | None = None
    warnings: tuple[str, ...] = ()
    comma_style: str | None = None  # The delimiter of the files that showed decimal commas.
    text: Column = _TEXT  # A column before inference, with the script's spelling.
    marks_given: bool = False  # The script says how numbers are written.
    added: int = 0  # So many of the last columns are not in the first file, and may be missing.
    may_lack_columns: bool = False  # Some headers were not looked at.

    def with_columns(self, columns: Sequence[Column]) -> Csv:
        schema = Schema.of((column.name, column.type) for column in columns)
        return replace(self, schema=schema, columns=tuple(columns))

    def with_columns_of(self, files: Sequence[File]) -> Csv:
        """Adds, as text, the columns that these files have and it lacks."""
        reader, head = replace(self, may_lack_columns=False), None
        for file in files:
            if (head := reader.head_of(file, head)) and head.others:
                new = [replace(self.text, name=name) for name in head.others]
                reader = reader.with_columns([*reader.columns, *new])
                reader, head = replace(reader, added=reader.added + len(new)), None
        return reader

    def inferred(self, cells: Sequence[set[str]], delimiter: str, stated: Container[str]) -> Csv:
        """With the types that the sampled cells have. A `stated` column takes only a spelling."""
        samples = [
            () if column.name in stated and column.type == STRING else own
            for column, own in zip(self.columns, cells, strict=True)
        ]
        texts = [replace(self.text, name=column.name) for column in self.columns]
        found = inference.infer_types(texts, samples, self.marks_given, delimiter)
        if any(cells) and not any(samples):
            found = texts
        columns = [
            inference.respelled(old, new) if old.name in stated else new
            for old, new in zip(self.columns, found, strict=True)
        ]
        commas = not self.marks_given and any(c.spelling.decimal == "," for c in columns)
        return replace(self.with_columns(columns), comma_style=delimiter if commas else None)

    def corrected(self, findings: Sequence[Finding], files: Sequence[File]) -> Csv:
        """A finding is `NEW_COLUMN`, or names a column that is too narrow."""
        narrow = {finding[1] for finding in findings if finding != NEW_COLUMN}
        wider = [(c.name in narrow and inference.widened(c)) or c for c in self.columns]
        reader = self.with_columns(wider)
        if NEW_COLUMN not in findings:
            return reader
        having = [file for file in files if reader._has_others(file)]
        grown = reader.with_columns_of(having)
        new = grown.inferred(*sample(grown, sampled_files(having)), ()).columns[len(wider) :]
        new = tuple((c.name in narrow and inference.widened(c)) or c for c in new)
        return grown.with_columns([*wider, *new])

    def ignoring_new_columns(self) -> Csv:
        return replace(self, may_lack_columns=False)

    def _has_others(self, file: File) -> bool:
        head = self.ignoring_new_columns().head_of(file)
        return head is not None and bool(head.others)

    def head(self, top: Chunk, before: Head | None) -> Head | None:
        if (head := self._located(top, before)) is None:
            return None
        if head.others and self.may_lack_columns:
            raise new_column(self, top.file, head.others[0])
        if self.comma_style not in (None, delimiter := head.layout.dialect.delimiter):
            raise RunError(
                f"decimal commas were found, but {top.file.name} is parted by {delimiter!r} and"
                f" another file by {self.comma_style!r}, so they may write numbers differently",
                "if all of them have decimal commas, say decimal=','; if not, load them apart",
            )
        # A file with a word for null has no other use for `""` than the empty string.
        quoted = not self.columns[0].null and quotes_everything(top, head)
        if quoted == head.layout.all_quoted:
            return head
        return head._replace(layout=replace(head.layout, all_quoted=quoted))

    def _located(self, top: Chunk, before: Head | None) -> Head | None:
        if not self.style.header:
            return locate_records(top, self.style, len(self.columns), self.exact)
        if before is not None and top.data.startswith(before.text):
            return Head(before.layout, top.offset + len(before.text) - 1, before.text)
        required = len(self.columns) - self.added
        return locate_header(top, self.style, self.schema.names, self.exact, required)

    def parser(self, request: Request, bad: BadRecords) -> Parse:
        doubts = (c for c in self.columns if c.doubt and c.name in request.columns)
        for column in doubts:
            counters.warn(f"the CSV column `{column.name}` {column.doubt}")
        for warning in self.warnings:
            counters.warn(warning)
        return _Parser(self, request, bad).parse


class _Parser:
    def __init__(self, reader: Csv, request: Request, bad: BadRecords) -> None:
        self._reader, self._bad = reader, bad
        indexes = {name: index for index, name in enumerate(reader.schema.names)}
        self._indexes = [indexes[name] for name in request.columns]
        self._columns = [reader.columns[index] for index in self._indexes]

    def parse(self, block: Block, layout: Layout, open_ended: bool) -> tuple[Rows, int | None]:
        # A column that the file lacks is read from past the end of each record, and so is null.
        found = (layout.positions[index] for index in self._indexes)
        places, skip_empty = (
            [layout.width if at is None else at for at in found],
            self._reader.skip_empty,
        )
        records = Records(
            block,
            layout.dialect,
            places,
            layout.width,
            open_ended=open_ended,
            skips_empty=bool(skip_empty),
            quotes_empty=layout.all_quoted,
        )
        counters.warn(_EMPTY_ROWS, records.empty_rows if skip_empty is None else 0)
        texts = self._texts(records, layout)
        locate = records.rows(texts).locate
        frame, failed, rejected = convert_frame(texts, self._columns, locate)
        if failed is not None:
            self._report_narrow_types(texts.filter(failed), lambda n: locate(failed.arg_true()[n]))
        self._bad.add(_in_order(records.misfits(), rejected))
        rows = (
            records.rows(frame) if failed is None else records.rows(frame.filter(~failed), ~failed)
        )
        return rows, records.unfinished

    def _report_narrow_types(self, texts: pl.DataFrame, locate: Locate) -> None:
        """Among rows that failed, finds the values for which inference would widen a type."""
        found = []
        for column in self._columns:
            if wider := inference.widened(column):
                text = texts[column.name]
                rows = (
                    convert(text, column)[0].is_null() & convert(text, wider)[0].is_not_null()
                ).arg_true()
                if (
                    row := next((n for n in rows if inference.needs_wider(column, text[n])), -1)
                ) >= 0:
                    found.append((row, column, text[row]))
        if found:
            row, column, value = min(found, key=lambda each: each[0])
            record = BadRecord(f"`{column.name}` is not a {column.type}", locate(row), repr(value))
            self._bad.wrong_guess(self._reader, [("wider", c.name) for _, c, _ in found], record)

    def _texts(self, records: Records, layout: Layout) -> pl.DataFrame:
        texts = records.fields
        if layout.spaced:
            texts = [text.str.strip_prefix(" ") for text in texts]
        if layout.spaced or layout.all_quoted:
            texts = list(map(_empty_as_null, texts))
        named = [text.alias(column.name) for text, column in zip(texts, self._columns, strict=True)]
        return pl.DataFrame(named or None, height=records.height)


def _empty_as_null(values: pl.Series) -> pl.Series:
    if not (empty := values == "").any():
        return values
    return values.zip_with(~empty, values.clear(1))


def _in_order(*records: Iterator[BadRecord]) -> Iterator[BadRecord]:
    return heapq.merge(*records, key=lambda record: (record.place.path, record.place.offset))
