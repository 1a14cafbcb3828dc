"""The reader of `csv()` and `tsv()`, which turns checked blocks into typed rows and bad records."""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import polars as pl

from mrflow.runtime.core import counters
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import DOUBLE, LONG, STRING, Schema
from mrflow.runtime.data.bad_records import BadRecord, BadRecords, Finding
from mrflow.runtime.data.batches import Locate
from mrflow.runtime.fs.file import File
from mrflow.runtime.functions.codecs import Spelling
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.csv import inference
from mrflow.runtime.io.csv.delimited import Delimited, Parse
from mrflow.runtime.io.csv.fields import split_fields, without
from mrflow.runtime.io.csv.header import (
    Head,
    Layout,
    Style,
    locate_header,
    locate_records,
    quotes_everything,
)
from mrflow.runtime.io.csv.misfits import Misfits, empty_rows, find_misfits
from mrflow.runtime.io.csv.sampling import sample, sampled_files
from mrflow.runtime.io.csv.structure import Structure
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Chunk
from mrflow.runtime.io.files.reader import Rows
from mrflow.runtime.io.files.vectors import positions
from mrflow.runtime.io.guesses import NEW_COLUMN, new_column
from mrflow.runtime.io.values import Column, convert, convert_frame, is_huge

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
        # Polars' parser makes numbers faster than a cast does, but gives up the whole block
        # at the first that it cannot read. It is used until that happens.
        self._native = {column.name for column in self._columns if _is_plain_number(column)}

    def parse(self, block: Block, structure: Structure, layout: Layout) -> Rows:
        misfits = find_misfits(block, structure, layout.width)
        frame, dropped = self._fields(structure, layout, misfits), misfits.rows
        if self._reader.skip_empty is not False:
            empty = empty_rows(block, structure, frame, misfits, layout.all_quoted)
            if self._reader.skip_empty:
                dropped = pl.concat([dropped, empty])
            else:
                counters.warn(_EMPTY_ROWS, len(empty))
        frame, lines = without(frame, structure.edges, dropped)
        locate = block.rows(frame, lines, structure.length_at).locate
        texts, (frame, failed, rejected) = frame, convert_frame(frame, self._columns, locate)
        if failed is not None:
            self._report_narrow_types(texts.filter(failed), lambda n: locate(positions(failed)[n]))
        self._bad.add(_in_order(misfits.records, rejected))
        if failed is not None:
            frame, lines = without(frame, lines, positions(failed))
        return block.rows(frame, lines, structure.length_at)

    def _report_narrow_types(self, texts: pl.DataFrame, locate: Locate) -> None:
        """Among rows that failed, finds the values for which inference would widen a type."""
        found = []
        for column in self._columns:
            if (wider := inference.widened(column)) and texts[column.name].dtype == pl.String:
                text = texts[column.name]
                rows = positions(
                    convert(text, column)[0].is_null() & convert(text, wider)[0].is_not_null()
                )
                if (
                    row := next((n for n in rows if inference.needs_wider(column, text[n])), -1)
                ) >= 0:
                    found.append((row, column, text[row]))
        if found:
            row, column, value = min(found, key=lambda each: each[0])
            record = BadRecord(f"`{column.name}` is not a {column.type}", locate(row), repr(value))
            self._bad.wrong_guess(self._reader, [("wider", c.name) for _, c, _ in found], record)

    def _fields(self, structure: Structure, layout: Layout, misfits: Misfits) -> pl.DataFrame:
        """The requested columns of every record, as numbers or as text."""
        height = len(structure.widths)
        if not self._columns or not height:
            return pl.DataFrame(schema={c.name: pl.String for c in self._columns}, height=height)
        # A column that the file lacks is read from past the end of each record, and so is null.
        found = (layout.positions[index] for index in self._indexes)
        places = [layout.width if place is None else place for place in found]
        if texts := structure.texts(places, misfits.rows):
            pairs = zip(texts, self._columns, strict=True)
            frame = pl.DataFrame([text.alias(column.name) for text, column in pairs])
        else:
            frame = self._parsed(structure, places, misfits)
        assert frame.height == height, "the parser and the check of structure disagree"
        if layout.all_quoted:
            frame = pl.DataFrame([_empty_as_null(each) for each in frame])
        if layout.spaced:
            frame = frame.with_columns(pl.col(pl.String).str.strip_prefix(" ").replace("", None))
        return frame

    def _parsed(self, structure: Structure, places: list[int], misfits: Misfits) -> pl.DataFrame:
        dialect = structure.dialect if structure.quoted else replace(structure.dialect, quote="")
        native = self._native if len(set(places)) == len(places) else set()
        if any(c.inferred for c in self._columns if c.name in native) and structure.may_hold_code():
            native = native - {column.name for column in self._columns if column.inferred}
            self._native = native  # Another column may have a code in every block.
        wanted = {
            column.name: (place, column.type.dtype if column.name in native else pl.String())
            for column, place in zip(self._columns, places, strict=True)
        }
        try:
            frame = split_fields(structure.data, dialect, wanted, misfits.valid_text)
        except pl.exceptions.ComputeError:
            if not native:
                raise
            frame = None
        # It also takes `1e999` for infinity, and rounds a long id.
        if frame is None or any(is_huge(each) for each in frame if each.dtype == pl.Float64):
            self._native = set()
            return self._parsed(structure, places, misfits)
        return frame


def _empty_as_null(values: pl.Series) -> pl.Series:
    if values.dtype != pl.String or not (empty := values == "").any():
        return values
    return values.zip_with(~empty, values.clear(1))


def _is_plain_number(column: Column) -> bool:
    """An inferred whole number is read as text, which shows a leading zero."""
    plain = column.null is None and column.spelling == Spelling(
        date_format=column.spelling.date_format
    )
    return plain and (column.type == DOUBLE or (column.type == LONG and not column.inferred))


def _in_order(*records: Iterator[BadRecord]) -> Iterator[BadRecord]:
    return heapq.merge(*records, key=lambda record: (record.place.path, record.place.offset))
