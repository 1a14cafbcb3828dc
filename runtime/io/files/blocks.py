"""Chunks of one file or many in, one buffer to parse out, with the way back to each line."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain, pairwise

import polars as pl

from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import Place
from mrflow.runtime.io.files.chunks import ENCODING_HINT, Chunk
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Rows, Runs
from mrflow.runtime.io.files.vectors import Positions, byte_values, indexes, is_utf8, positions

NOT_TEXT = "the text is not valid in its encoding"
FULL_BLOCK = BLOCK_SIZE * 3 // 4
_DECODED = 32 << 10
_KEPT_TEXT = 1 << 20  # Bytes of a bad record that are kept.


class Block:
    """`data` is a line break and then whole lines, which are numbered from 0."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        first, *others = (chunk.data for chunk in chunks)
        self.data = b"".join([first, *(memoryview(data)[1:] for data in others)])

    @cached_property
    def values(self) -> pl.Series:
        return byte_values(self.data)

    @cached_property
    def breaks(self) -> Positions:
        """The position of the line break before each line, and of the last one."""
        return Positions(self.values == ord("\n"))

    @cached_property
    def edges(self) -> list[int]:
        """The same for each chunk."""
        return [0, *accumulate(len(chunk.data) - 1 for chunk in self.chunks)]

    def place(self, line: int, lines: int = 1) -> Place:
        """Of a record of this many lines."""
        return self._place(line, self.breaks[line], self.breaks[line + lines])

    def _place(self, line: int, at: int, end: int) -> Place:
        index = bisect_right(self.edges, at) - 1
        chunk = self.chunks[index]
        number = None if chunk.line is None else chunk.line + line - self._first_lines[index]
        text = self.data[at + 1 : min(end, at + 1 + _KEPT_TEXT)].removesuffix(b"\r")
        return Place(
            chunk.file.name,
            number,
            offset=chunk.offset + at - self.edges[index],
            text=text.decode(errors="backslashreplace"),
        )

    @cached_property
    def _first_lines(self) -> list[int]:
        if len(self.chunks) == 1:
            return [0]
        return self.breaks.all.search_sorted(indexes(self.edges)).to_list()

    def line_at(self, position: int) -> int:
        return self.breaks.before(position) - 1

    def invalid_lines(self) -> list[int]:
        """The lines that are not UTF-8."""
        return [] if is_utf8(self.data) else [self.line_at(start) for start, _ in self._invalid()]

    def _invalid(self) -> Iterator[tuple[int, int]]:
        """Where each begins, and its line break."""
        data, at = self.data, 1
        while at < len(data):
            # An error holds a copy of what was decoded, so that is kept short.
            stop = data.find(b"\n", min(at + _DECODED, len(data) - 1)) + 1
            try:
                if not (part := data[at:stop]).isascii():
                    part.decode()
            except UnicodeDecodeError as error:
                stop = data.index(b"\n", at + error.start) + 1
                yield data.rfind(b"\n", 0, stop - 1) + 1, stop - 1
            at = stop

    def lines(self, bad: BadRecords) -> tuple[pl.Series, pl.Series | None]:
        """Each line without its ending. If some are not UTF-8, the others and their numbers."""
        with suppress(pl.exceptions.ComputeError):
            return split_lines(self.data), None
        # A mark in place of each shows their numbers, which saves finding every line break.
        spans, view, mark = list(self._invalid()), memoryview(self.data), os.urandom(16).hex()
        edges = [0, *chain.from_iterable(spans), len(view)]
        kept = (view[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        lines = split_lines(mark.encode().join(kept))
        valid = lines != mark
        bad.add(
            BadRecord(NOT_TEXT, self._place(line, start - 1, end), hint=ENCODING_HINT)
            for line, (start, end) in zip(positions(~valid), spans, strict=True)
        )
        return lines.filter(valid), positions(valid)

    def rows(
        self,
        frame: pl.DataFrame,
        lines: pl.Series | None = None,
        lengths: Callable[[int], int] = lambda line: 1,
    ) -> Rows:
        """`lines` has the line on which each row begins, unless each line is a row.

        `lengths` gives the number of lines in the record that begins on a line.
        """

        def locate(row: int) -> Place:
            line = row if lines is None else lines[row]
            return self.place(line, lengths(line))

        def runs() -> Runs:
            edges = self._first_lines
            if lines is not None:
                edges = lines.search_sorted(pl.Series(edges, dtype=lines.dtype)).to_list()
            pairs = zip(self.chunks, pairwise(edges), strict=True)
            return [(chunk.file, end - start) for chunk, (start, end) in pairs]

        return Rows(frame, locate, self.chunks[0].file if len(self.chunks) == 1 else runs)


def split_lines(data: bytes) -> pl.Series:
    """Of UTF-8 that begins with a line break."""
    return pl.scan_lines(data).collect(engine="in-memory").to_series().slice(1)


def blocks(chunks: Iterable[Chunk]) -> Iterator[Block]:
    """Joins small chunks, since a call to a parser has a fixed cost."""
    held: list[Chunk] = []
    size = 0
    for chunk in chunks:
        if len(chunk.data) > 1:
            held.append(chunk)
            size += len(chunk.data)
        if size >= FULL_BLOCK:
            yield Block(held)
            held, size = [], 0
    if held:
        yield Block(held)
