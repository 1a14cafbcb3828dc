"""Declares `access_log()`, for the common and combined formats of Apache and nginx."""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import DATETIME, LONG, STRING, Schema
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import counting
from mrflow.runtime.data.kernels import access_log as kernel
from mrflow.runtime.data.kernels.lines import Text
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Coding, repaired
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.options import suggest

_TYPES = {"at": DATETIME, "status": LONG, "bytes": LONG}
_SCHEMA = Schema.of((name, _TYPES.get(name, STRING)) for name in kernel.FIELDS)
_CAUSE = "the line is not in the common or the combined log format"
_HINT = "for another format, say USING regex('..') with a named group for each field"


def access_log(load: Load, *, encoding: str = "utf-8", errors: str = "strict") -> Reader:
    """Each request, with the fields that AS picks by name, or else all."""
    for name, type_ in load.declared or ():
        if name not in _SCHEMA.names:
            raise BindError(f"access_log() has no field `{name}`", suggest(name, _SCHEMA.names))
        if type_ not in (None, _SCHEMA[name]):
            raise BindError(f"`{name}` of access_log() is a {_SCHEMA[name]}", "cast in a FOREACH")
    schema = _SCHEMA.select(name for name, _ in load.declared) if load.declared else _SCHEMA
    return AccessLog(schema, coding=Coding.of(encoding, errors=errors, by_line=True))


@frozen
class AccessLog(LineReader):
    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        data = repaired(block.data)
        text = Text(data)
        columns, sound = kernel.scan(text.memory, text.line_feeds - 1, request.columns)
        escapes = b"\\" in data
        named = {n: _finished(n, c, escapes) for n, c in zip(request.columns, columns, strict=True)}
        frame = pl.DataFrame(named or None, height=len(sound))
        if data is block.data and sound.all():
            return block.rows(frame)
        lines, numbers = block.lines(bad)
        numbers = counting(len(lines)) if numbers is None else numbers
        faulty = numbers.filter(~sound[numbers] & (lines.str.strip_chars() != ""))
        bad.add(BadRecord(_CAUSE, block.place(line), hint=_HINT) for line in faulty)
        kept = numbers.filter(sound[numbers])
        return block.rows(frame[kept] if named else pl.DataFrame(height=len(kept)), kept)


def _finished(name: str, values: pl.Series, escapes: bool) -> pl.Series:
    if escapes and name in ("url", "referrer", "agent"):
        return values.str.replace_many(['\\"', "\\\\"], ['"', "\\"])
    return values.cast(DATETIME.dtype) if name == "at" else values
