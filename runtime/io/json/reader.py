"""JSON records in, rows out. Polars parses the lines that pass a gate, and Python the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecord, BadRecords, Finding
from mrflow.runtime.data.batches import Place
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Rows
from mrflow.runtime.io.files.vectors import counting
from mrflow.runtime.io.json import gate
from mrflow.runtime.io.json.columns import ColumnBuilder, Misfit, describe, unknown_keys
from mrflow.runtime.io.json.documents import Document, documents, has_lines
from mrflow.runtime.io.json.guess import STATED, Guess
from mrflow.runtime.io.json.values import Invalid, record, records
from mrflow.runtime.io.values import Column, convert

_SAMPLES, _MOST_GATES, _MOST_NEW_GATES = 64, 6, 3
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
            numbers, frame = self.decode(lines, wanted, block.place, bad, block.data)
            return block.rows(frame, numbers)
        numbers, frame = self.decode(lines, wanted, lambda n: block.place(valid[n]), bad)
        return block.rows(frame, valid[numbers])

    def decode(
        self,
        lines: pl.Series,
        wanted: Schema,
        place: Callable[[int], Place],
        bad: BadRecords,
        data: bytes | None = None,
    ) -> Part:
        """The rows of the lines that are neither blank nor bad. `data` is the lines, joined."""
        parts: list[Part] = []
        numbers, passes = counting(len(lines)), self._passes(lines, wanted)
        if passes.any():
            whole = data if passes.all() else None
            parts, refused = _parse(lines.filter(passes), numbers.filter(passes), wanted, whole)
            passes = passes.scatter(refused, False) if refused else passes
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

    def _passes(self, lines: pl.Series, wanted: Schema) -> pl.Series:
        """Tries the gates that have served so far, then learns new ones while that pays."""
        gates, passes = _gates(self, wanted), lines.is_null().clear(len(lines)).fill_null(False)
        for tried in range(len(gates) + _MOST_NEW_GATES):
            rest = lines.filter(~passes)
            if len(rest) < thresholds.few_json_lines:
                break
            pattern = gates[tried] if tried < len(gates) else self._learn(rest, wanted)
            try:
                more = rest.str.contains(pattern)
            except pl.exceptions.ComputeError:  # It has too many keys to compile.
                break
            passes = passes.scatter((~passes).arg_true().filter(more), True) if tried else more
            if tried == len(gates):
                if more.sum() < thresholds.few_json_lines // 2:
                    break
                gates.append(pattern)
        del gates[:-_MOST_GATES]
        return passes

    def _learn(self, lines: pl.Series, wanted: Schema) -> str:
        texts = lines.gather_every(max(1, len(lines) // _SAMPLES))
        samples = list(records(texts))
        return gate.learn(
            samples, wanted, self.inferred, self.schema.names if self.closed else None
        )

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


@lru_cache(maxsize=16)
def _gates(reader: JsonLines, wanted: Schema) -> list[str]:
    """Kept from block to block. They decide only which parser gets a line, and never its row."""
    return []


def _batched(items: Iterable[Any], size: Callable[[Any], int], most: int) -> Iterator[list[Any]]:
    held, total = [], 0
    for item in items:
        held.append(item)
        if (total := total + size(item) + _OVERHEAD) >= most:
            yield held
            held, total = [], 0
    if held:
        yield held


def _parse(
    lines: pl.Series, numbers: pl.Series, wanted: Schema, data: bytes | None = None
) -> tuple[list[Part], list[int]]:
    """What Polars makes of lines, and the numbers of those that it refuses or cannot convert."""
    dtypes = {f.name: pl.String() if gate.is_read_as_text(f.type) else f.type.dtype for f in wanted}
    data = data or b"\n" + lines.str.join("\n").cast(pl.Binary).item()
    try:
        frame = pl.scan_ndjson(data, schema=dtypes or {"\0": pl.String}).collect()
    except pl.exceptions.PolarsError:
        frame = pl.DataFrame()
    if frame.height != len(lines):
        if len(lines) <= thresholds.few_json_lines // 4 + 1:
            return [], numbers.to_list()
        half = len(lines) // 2
        one = _parse(lines[:half], numbers[:half], wanted)
        other = _parse(lines[half:], numbers[half:], wanted)
        return one[0] + other[0], one[1] + other[1]
    columns, failed = [], None
    for field in wanted:
        values, wrong = frame[field.name], None
        if gate.is_read_as_text(field.type):
            values, wrong = convert(values, Column(field.name, field.type))
        columns.append(values)
        failed = failed if wrong is None else wrong if failed is None else failed | wrong
    frame = pl.DataFrame(columns or None, height=len(lines))
    if failed is None:
        return [(numbers, frame)], []
    return [(numbers.filter(~failed), frame.filter(~failed))], numbers.filter(failed).to_list()


def _merged(parts: list[Part], wanted: Schema) -> Part:
    """In the order of their numbers."""
    if len(parts) <= 1:
        return parts[0] if parts else (counting(0), wanted.empty())
    numbers = pl.concat([numbers for numbers, _ in parts])
    if not wanted.fields:
        return numbers.sort(), pl.DataFrame(height=len(numbers))
    order = numbers.arg_sort()
    return numbers.gather(order), pl.concat([frame for _, frame in parts])[order]
