"""Declares `regex()`, and piggybank's loaders that take lines apart by a pattern."""

from __future__ import annotations

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import DATE, DATETIME, STRING, UNTYPED, Schema
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import counting
from mrflow.runtime.expressions import tree
from mrflow.runtime.expressions.prepared import Prepared
from mrflow.runtime.functions import Env
from mrflow.runtime.functions.codecs import Spelling
from mrflow.runtime.functions.regex.searches import Groups, search
from mrflow.runtime.functions.regex.syntax import Regex, translate
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.multiline import RecordReader, start_pattern
from mrflow.runtime.io.files.reader import Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.options import suggest
from mrflow.runtime.io.pig.readers import Lenient, hadoop_lines
from mrflow.runtime.io.values import Column, check_date_format, convert_frame

_CLIENT = r"^(\S+)\s+(\S+)\s+(\S+)\s+\[(\S+\s+\S+)\]\s+"
_OUTCOME = r"\s+(\S+)\s+(\S+)"


def regex(
    load: Load,
    pattern: str,
    *,
    record_start: str | None = None,
    null: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
    newline: str = "\n",
    errors: str = "strict",
) -> Reader:
    """A field for each named group. AS picks some by name, or else names the groups in order."""
    groups = translate(pattern).groups
    numbers = {name: n for n, name in enumerate(groups, 1) if name}
    if not numbers and load.declared and len(load.declared) == len(groups):
        numbers = {name: n for n, (name, _) in enumerate(load.declared, 1)}
    if not numbers:
        raise BindError("the pattern names no field", r"name a group, as in (?<status>\\d+)")
    if date_format is not None:
        check_date_format(date_format)
    columns = []
    for name, type_ in load.declared or dict.fromkeys(numbers).items():
        if name not in numbers:
            raise BindError(f"the pattern has no group `{name}`", suggest(name, list(numbers)))
        spelling = Spelling(date_format=date_format if type_ in (DATE, DATETIME) else None)
        columns.append(Column(name, type_ or STRING, spelling, null))
    return Pattern(
        Schema.of((column.name, column.type) for column in columns),
        translate(pattern if record_start is None else f"(?s){pattern}"),
        tuple((column, numbers[column.name]) for column in columns),
        coding=Coding.of(encoding, newline, errors, by_line=True),
        record_start=start_pattern(record_start),
    )


def _captured(
    texts: pl.Series, pattern: Regex, groups: dict[str, int]
) -> tuple[pl.DataFrame, pl.Series]:
    """The groups of each text under their names, and whether it matches."""
    match = search(Groups(pattern), tree.Column("text", STRING), Env(), "{}")
    wanted = {str(number): tree.GetField(match, str(number)) for number in (0, *groups.values())}
    found = Prepared(wanted).evaluate(texts.to_frame("text")).frame
    columns = [found[str(number)].alias(name) for name, number in groups.items()]
    return pl.DataFrame(columns or None, height=len(texts)), found["0"].is_not_null()


def _only(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return frame.filter(rows) if frame.width else pl.DataFrame(height=int(rows.sum()))


@frozen
class Pattern(RecordReader):
    pattern: Regex
    fields: tuple[tuple[Column, int], ...]  # Each with the number of its group.

    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        texts, numbers = self.records(block, bad)
        fields = {column.name: (column, group) for column, group in self.fields}
        frame, matched = _captured(texts, self.pattern, {n: fields[n][1] for n in request.columns})
        numbers = counting(len(texts)) if numbers is None else numbers
        if not matched.all():
            faulty = numbers.filter(~matched & (texts.str.strip_chars() != ""))
            bad.add(BadRecord("the pattern does not match", block.place(line)) for line in faulty)
            frame, numbers = _only(frame, matched), numbers.filter(matched)
        columns = [fields[name][0] for name in request.columns]
        frame, failed, rejected = convert_frame(frame, columns, block.rows(frame, numbers).locate)
        if failed is not None:
            bad.add(rejected)
            frame, numbers = frame.filter(~failed), numbers.filter(~failed)
        return block.rows(frame, numbers)


def myregexloader(load: Load, pattern: str) -> Reader:
    """A field for each group. As in Pig, a line that does not match is skipped."""
    translated = translate(pattern)
    declared = load.declared or tuple((f"${n}", None) for n in range(len(translated.groups)))
    schema = Schema.of(
        (name, type_ or (UNTYPED if load.pig else STRING)) for name, type_ in declared
    )
    return PigPattern(schema, load.zone, translated)


def commonlogloader(load: Load) -> Reader:
    return myregexloader(load, rf'{_CLIENT}"(\S+)\s+(\S+)\s+(\S+)"{_OUTCOME}$')


def combinedlogloader(load: Load) -> Reader:
    request = r'"(\S+)\s+(.+?)\s+(HTTP[^"]+)"'
    return myregexloader(load, rf'{_CLIENT}{request}{_OUTCOME}\s+"([^"]*)"\s+"(.*)"$')


@frozen
class PigPattern(Lenient, LineReader):
    pattern: Regex

    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        text, numbers = hadoop_lines(block)
        lines, places = text.lines(bad)[0], {n: at for at, n in enumerate(self.schema.names, 1)}
        groups = {n: places[n] for n in request.columns if places[n] <= len(self.pattern.groups)}
        frame, matched = _captured(lines, self.pattern, groups)
        frame = frame.hstack(
            [lines.clear(len(lines)).alias(n) for n in request.columns if n not in groups]
        )
        warn("a line that does not match the loader's pattern was skipped", int((~matched).sum()))
        kept = matched.arg_true() if numbers is None else numbers[matched.arg_true()]
        return block.rows(self.typed(_only(frame, matched), request), kept)
