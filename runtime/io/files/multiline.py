"""Records of one line or of several, such as a message with its stack trace.

A record begins at each line that a pattern matches. Where records begin does not depend on what
came before, so a task moves both ends of its piece to the next such line, and no record is cut.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import counting
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.expressions.flat import lists_of
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.files.blocks import Block, blocks, split_lines
from mrflow.runtime.io.files.chunks import Chunk, chunks, line_start, repaired
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import Piece, Rows

if TYPE_CHECKING:
    from mrflow.runtime.functions.regex.syntax import Regex

_LOOKED_AT = 1 << 14  # Bytes at a time, in the search for the start of a record.


def start_pattern(pattern: str | None) -> Regex | None:
    """From a loader's `record_start`, which has to match at the start of a line."""
    if pattern is None:
        return None
    from mrflow.runtime.functions.regex.syntax import translate

    translate(pattern)  # So that a mistake is told of the pattern as it was written.
    return translate(f"^(?:{pattern})")


@frozen
class RecordReader(LineReader):
    record_start: Regex | None = field(default=None, kw_only=True)

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        if self.record_start is None:
            return super().read(pieces, request, bad, extent)
        found = blocks(chunk for piece in pieces for chunk in self._whole_records(piece))
        return (self.parse(block, request, bad) for block in found)

    def may_grow(self, file: File) -> bool:
        return self.record_start is None and super().may_grow(file)

    def records(self, block: Block, bad: BadRecords) -> tuple[pl.Series, pl.Series | None]:
        """Each record, and the line on which it begins unless each line is one."""
        lines, valid = block.lines(bad)
        if self.record_start is None:
            return lines, valid
        lines = lines if valid is None else split_lines(repaired(block.data))
        starts = self._starts(lines).scatter(block.first_lines[: len(block.chunks)], True)
        ids, firsts = starts.cum_sum() - 1, starts.arg_true()
        records = lists_of(GroupIds(ids, len(firsts)), lines).list.join("\n")
        if valid is None:
            return records, firsts
        spoiled = ids.filter(~counting(len(lines)).is_in(valid.implode()))
        kept = ~counting(len(firsts)).is_in(spoiled.implode())
        return records.filter(kept), firsts.filter(kept)

    def _starts(self, lines: pl.Series) -> pl.Series:
        assert self.record_start is not None
        if self.record_start.native:
            return lines.str.contains(self.record_start.pattern)
        compiled: Any = self.record_start.compiled()
        return pl.Series([compiled.search(line) is not None for line in lines], dtype=pl.Boolean)

    def _start_positions(self, chunk: Chunk) -> pl.Series:
        """Of the line break before each line that starts a record."""
        return Block([chunk]).breaks[self._starts(split_lines(repaired(chunk.data))).arg_true()]

    def _boundary(self, file: File, offset: int) -> int:
        """Where the first record that begins at or after an offset does."""
        if not offset:
            return 0
        exact = replace(self.coding, errors="strict")
        for chunk in chunks(Piece(file, line_start(file, offset)), exact, _LOOKED_AT):
            if len(found := self._start_positions(chunk)):
                return chunk.offset + int(found[0])
            if chunk.end - offset > thresholds.max_record:
                raise _too_long(file, f"around byte {offset}")
        return file.size

    def _whole_records(self, piece: Piece) -> Iterable[Chunk]:
        if not piece.whole:
            end = piece.file.size if piece.end is None else piece.end
            start, end = (self._boundary(piece.file, edge) for edge in (piece.start, end))
            piece = replace(piece, start=start, end=end)
        held: Chunk | None = None
        for chunk in chunks(piece, self.coding):
            # The lines before its first record end the one that the chunk before it left open.
            rest = self._first_start(chunk) if held else 0
            if held is not None:
                ending = chunk.data[1:] if rest is None else chunk.data[1 : rest + 1]
                held = replace(held, data=held.data + ending)
                if len(held.data) > thresholds.max_record:
                    raise _too_long(piece.file, f"after byte {held.offset}")
            if rest is not None:
                yield from [held] if held else ()
                held = chunk.after(rest)
        yield from [held] if held else ()

    def _first_start(self, chunk: Chunk) -> int | None:
        top = replace(chunk, data=chunk.data[: chunk.data.rfind(b"\n", 0, _LOOKED_AT) + 1])
        for part in (top, chunk):
            if len(part.data) > 1 and len(found := self._start_positions(part)):
                return int(found[0])
        return None


def _too_long(file: File, where: str) -> RunError:
    return RunError(
        f"{file.name} has a record longer than {thresholds.max_record >> 20} MB, {where}",
        "does `record_start` match the first line of each record?",
    )
