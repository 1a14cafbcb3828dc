"""Reads JSON records. The scanner takes those that the schema expects, and Python the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecord, BadRecords, Finding
from mrflow.runtime.data.batches import Place, counting
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Rows
from mrflow.runtime.io.json import scanning
from mrflow.runtime.io.json.columns import ColumnBuilder, Misfit, describe, unknown_keys
from mrflow.runtime.io.json.documents import Document, documents, has_lines
from mrflow.runtime.io.json.guess import STATED, Guess
from mrflow.runtime.io.json.values import Invalid, record

_DECODED_AT_ONCE = BLOCK_SIZE // 4  # As Python's objects, text takes ten times the room.
_OVERHEAD = 100  # Bytes that Python takes for a record, however short.
_CAN_JUDGE = 1 << 16  # Bytes at the top of a file, in which a key that is never met is suspect.
_NOT_LINES = "if the file is an array, or its objects span lines, say USING json()"

Part = tuple[pl.Series, pl.DataFrame]  # Rows, and the number of the line or record of each.


@frozen
class JsonLines(LineReader):
    guess: Guess = STATED

    @property
    def inferred(self) -> tuple[str, ...]:
        return self.guess.current.names

    @property
    def closed(self) -> bool:
        return self.guess.takes_new_keys

    @property
    def may_lack_columns(self) -> bool:
        return self.guess.takes_new_keys and self.guess.is_partial

    def ignoring_new_columns(self) -> JsonLines:
        return replace(self, guess=replace(self.guess, takes_new_keys=False))

    def corrected(self, findings: Sequence[Finding], files: Sequence[File]) -> JsonLines:
        guess, gaps = self.guess.corrected(findings)
        schema = guess.applied_to(self.schema)
        return replace(self, schema=schema, guess=guess, gaps=self.gaps | gaps)

    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        wanted = self.schema.select(request.columns)
        self._warn_of_absent_keys(block, wanted)
        lines, valid = block.lines(bad)
        if valid is None:
            numbers, frame = self.decode(lines, wanted, block.place, bad)
            return block.rows(frame, numbers)
        numbers, frame = self.decode(lines, wanted, lambda n: block.place(valid[n]), bad)
        return block.rows(frame, valid[numbers])

    def decode(
        self,
        lines: pl.Series,
        wanted: Schema,
        place: Callable[[int], Place],
        bad: BadRecords,
    ) -> Part:
        """The rows of the lines that are neither blank nor bad."""
        known = self.schema.names if self.closed else None
        passes, frame = scanning.scan(lines, wanted, self.inferred, known)
        numbers = counting(len(lines))
        if frame.height == len(lines):
            return numbers, frame
        parts = [(numbers.filter(passes), frame)]
        rest = zip(numbers.filter(~passes), lines.filter(~passes), strict=True)
        filled = ((n, text) for n, text in rest if text.strip())
        for texts in _batched(filled, lambda each: len(each[1]), _DECODED_AT_ONCE):
            parts.append(self._build(texts, wanted, place, bad))
        return _merged(parts, wanted)

    def _build(
        self,
        texts: list[tuple[int, str]],
        wanted: Schema,
        place: Callable[[int], Place],
        bad: BadRecords,
    ) -> Part:
        numbers, objects, faults = [], [], {}
        for n, text in texts:
            try:
                objects.append(record(text))
                numbers.append(n)
            except Invalid as fault:
                whole = text.lstrip().startswith("[") or text.strip() == "{"
                hint = _NOT_LINES if whole and not isinstance(self, Json) else None
                faults[n] = BadRecord(fault.cause, place(n), fault.detail, hint=hint)
        columns, misfits = [], unknown_keys(objects, self.schema) if self.closed else {}
        for field in wanted:
            values = [each.get(field.name) for each in objects]
            column, wrong = ColumnBuilder(field.name in self.inferred).build(
                values, field.type, (field.name,)
            )
            columns.append(column.alias(field.name))
            misfits = wrong | misfits
        if misfits and (
            found := self.guess.review({n: objects[n] for n in sorted(misfits)}, wanted)
        ):
            first, finding = found
            bad.wrong_guess(self, [finding], self._fault(misfits[first], place(numbers[first])))
        faults |= {numbers[n]: self._fault(misfits[n], place(numbers[n])) for n in sorted(misfits)}
        bad.add(faults[n] for n in sorted(faults))
        kept = pl.Series([n not in misfits for n in range(len(objects))], dtype=pl.Boolean)
        frame = (
            pl.DataFrame(columns).filter(kept) if columns else pl.DataFrame(height=int(kept.sum()))
        )
        return pl.Series(numbers, dtype=pl.UInt32).filter(kept), frame

    def _fault(self, misfit: Misfit, place: Place) -> BadRecord:
        name, column = ".".join(misfit.path), misfit.path[0]
        advice = f"state the columns to read, as in AS ({column}: json, ..)"
        if misfit.type is None:
            return BadRecord(f"the key `{name}` is new", place)
        hint = f"its type was inferred from a sample; {advice}" if column in self.inferred else None
        return BadRecord(f"`{name}` is not a {misfit.type}", place, describe(misfit), hint=hint)

    def _warn_of_absent_keys(self, block: Block, wanted: Schema) -> None:
        """A misspelt name in AS would otherwise be a column of nulls."""
        first = block.chunks[0]
        if (
            self.inferred == self.schema.names
            or first.line != 1
            or first.end < min(first.file.size, _CAN_JUDGE)
        ):
            return
        for name in wanted.names:
            if name.isascii() and name.isidentifier() and f'"{name}"'.encode() not in block.data:
                warn(f"no record at the top of a JSON file has the key `{name}`")


@frozen
class Json(JsonLines):
    """A file may also be an array of records, or have records that span lines."""

    def divide(self, file: File, size: int, request: Request) -> list[Piece]:
        if file.size > size and has_lines(file, self.coding):
            return super().divide(file, size, request)
        return [Piece(file)]

    def can_cut(self, files: Sequence[File]) -> bool:
        return super().can_cut(files) and all(has_lines(file, self.coding) for file in files)

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        wanted = self.schema.select(request.columns)
        for lines, run in groupby(pieces, lambda p: not p.whole or has_lines(p.file, self.coding)):
            if lines:
                yield from super().read(list(run), request, bad, extent)
                continue
            found = ((p.file, each) for p in run for each in documents(p.file, self.coding))
            for batch in _batched(found, lambda each: len(each[1].text), BLOCK_SIZE):
                yield self._rows(batch, wanted, bad)

    def _rows(self, batch: list[tuple[File, Document]], wanted: Schema, bad: BadRecords) -> Rows:
        def place(n: int) -> Place:
            file, (text, line) = batch[n]
            return Place(file.name, line, text=text)

        def runs() -> list[tuple[File, int]]:
            return [(file, len(list(run))) for file, run in groupby(batch[n][0] for n in numbers)]

        # Valid JSON has line breaks only between its tokens.
        lines = pl.Series([each.text.replace("\n", " ") for _, each in batch], dtype=pl.String)
        numbers, frame = self.decode(lines, wanted, place, bad)
        return Rows(frame, lambda row: place(numbers[row]), runs)


def _batched(items: Iterable[Any], size: Callable[[Any], int], most: int) -> Iterator[list[Any]]:
    held, total = [], 0
    for item in items:
        held.append(item)
        if (total := total + size(item) + _OVERHEAD) >= most:
            yield held
            held, total = [], 0
    if held:
        yield held


def _merged(parts: list[Part], wanted: Schema) -> Part:
    """In the order of their numbers."""
    if len(parts) <= 1:
        return parts[0] if parts else (counting(0), wanted.empty())
    numbers = pl.concat([numbers for numbers, _ in parts])
    if not wanted.fields:
        return numbers.sort(), pl.DataFrame(height=len(numbers))
    order = numbers.arg_sort()
    return numbers.gather(order), pl.concat([frame for _, frame in parts])[order]
