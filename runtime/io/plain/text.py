"""`text()`: a file in, a row for each line out."""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import STRING, Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.values import Column, convert_frame


def text(load: Load, *, encoding: str = "utf-8", newline: str = "\n") -> Reader:
    """Each line, without its ending, as the column `line`."""
    (name, type_), *others = load.declared or (("line", None),)
    if others:
        hint = "to split lines into fields, say USING csv(header=false, delimiter=' ')"
        raise BindError(f"text() gives one field, and AS lists {1 + len(others)}", hint)
    schema = Schema.of([(name, type_ or STRING)])
    return Text(schema, coding=Coding.of(encoding, newline))


@frozen
class Text(LineReader):
    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        lines, numbers = block.lines(bad)
        if not request.columns:
            return block.rows(pl.DataFrame(height=len(lines)), numbers)
        (field,) = self.schema
        rows = block.rows(lines.alias(field.name).to_frame(), numbers)
        column = Column(field.name, field.type)
        frame, failed, rejected = convert_frame(rows.frame, [column], rows.locate)
        if failed is not None:
            bad.add(rejected)
            numbers = (~failed).arg_true() if numbers is None else numbers.filter(~failed)
            frame = frame.filter(~failed)
        return block.rows(frame, numbers)
