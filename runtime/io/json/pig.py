"""Pig's `JsonLoader`: lines in, rows out. Keys are ignored, and no line is a bad record."""

import re
from contextlib import suppress
from typing import Any

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Tuple, Type
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import pick
from mrflow.runtime.functions.series import only_where
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import Rows
from mrflow.runtime.io.json.columns import ColumnBuilder
from mrflow.runtime.io.json.values import DECODER, Invalid, checked, record

_BEFORE_VALUE = re.compile(r'\s*[{,]\s*"(?:[^"\\]|\\.)*"\s*:\s*')


@frozen
class ByPosition(LineReader):
    """A row is null from its first fault onward."""

    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        lines, numbers = block.lines(bad)
        rows, spoiled = [], set[int]()
        for n, line in enumerate(lines):
            try:
                rows.append(list(record(line).values()))
            except Invalid:
                rows.append(_leading_values(line))
                spoiled.add(n)
        columns, sound = [], pl.repeat(True, len(rows), eager=True)
        last = max(map(self.schema.names.index, request.columns), default=-1)
        for position, field in enumerate(self.schema.fields[: last + 1]):
            values = [row[position] if position < len(row) else None for row in rows]
            if isinstance(field.type, Tuple | Bag):
                values = [_rekeyed(value, field.type) for value in values]
            column, misfits = ColumnBuilder(inferred=False).build(values, field.type, (field.name,))
            if misfits:
                sound = sound.scatter(sorted(misfits), False)
                spoiled.update(misfits)
            columns.append(only_where(column, sound).alias(field.name))
        warn("JsonLoader met a bad line, and its row is null from the fault on", len(spoiled))
        return block.rows(
            pick(pl.DataFrame(columns or None, height=len(rows)), request.columns), numbers
        )


def _leading_values(line: str) -> list[Any]:
    values, at = [], 0
    with suppress(ValueError, RecursionError, Invalid):
        while before := _BEFORE_VALUE.match(line, at):
            value, at = DECODER.raw_decode(line, before.end())
            values.append(checked({"": value}, line)[""])
    return values


def _rekeyed(value: Any, type_: Type) -> Any:
    """With the type's names in place of the keys."""
    if isinstance(type_, Tuple) and type(value) is dict:
        pairs = zip(type_, value.values(), strict=False)
        return {field.name: _rekeyed(member, field.type) for field, member in pairs}
    if isinstance(type_, Bag) and type(value) is list:
        return [_rekeyed(item, type_.row) for item in value]
    return value
