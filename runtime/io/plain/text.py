"""Declares `text()`, which gives a row for each line."""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import STRING, Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.files.multiline import RecordReader, start_pattern
from mrflow.runtime.io.files.reader import Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.values import Column, convert_frame


def text(
    load: Load,
    *,
    record_start: str | None = None,
    encoding: str = "utf-8",
    newline: str = "\n",
    errors: str = "strict",
) -> Reader:
    """Each line or record, without its ending, as the column `line`."""
    (name, type_), *others = load.declared or (("line", None),)
    if others:
        hint = "to split lines into fields, say USING csv(header=false, delimiter=' ')"
        raise BindError(f"text() gives one field, and AS lists {1 + len(others)}", hint)
    schema = Schema.of([(name, type_ or STRING)])
    coding = Coding.of(encoding, newline, errors, by_line=True)
    return Text(schema, coding=coding, record_start=start_pattern(record_start))


@frozen
class Text(RecordReader):
    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        lines, numbers = self.records(block, bad)
        if not request.columns:
            return block.rows(pl.DataFrame(height=len(lines)), numbers)
        (field,) = self.schema
        rows = block.rows(lines.alias(field.name).to_frame(), numbers)
        if field.type == STRING:
            return rows
        column = Column(field.name, field.type)
        frame, failed, rejected = convert_frame(rows.frame, [column], rows.locate)
        if failed is not None:
            bad.add(rejected)
            numbers = (~failed).arg_true() if numbers is None else numbers.filter(~failed)
            frame = frame.filter(~failed)
        return block.rows(frame, numbers)
