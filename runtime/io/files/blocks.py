"""Joins chunks of files into one buffer to parse, and knows where each line came from."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, chain, pairwise

import polars as pl

from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import Place
from mrflow.runtime.data.kernels import lines as kernels
from mrflow.runtime.io.files.chunks import ENCODING_HINT, Chunk, is_utf8
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Rows, Runs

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
    def breaks(self) -> pl.Series:
        """The position of the line break before each line, and of the last one."""
        return kernels.positions_of(kernels.Text(self.data).memory, ord("\n"))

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
        number = None if chunk.line is None else chunk.line + line - self.first_lines[index]
        text = self.data[at + 1 : min(end, at + 1 + _KEPT_TEXT)].removesuffix(b"\r")
        return Place(
            chunk.file.name,
            number,
            offset=chunk.offset + at - self.edges[index],
            text=text.decode(errors="backslashreplace"),
        )

    @cached_property
    def first_lines(self) -> list[int]:
        """The number of each chunk's first line."""
        if len(self.chunks) == 1:
            return [0]
        return self.breaks.search_sorted(pl.Series(self.edges, dtype=pl.UInt32)).to_list()

    def copy(self) -> tuple[kernels.Text, list[int]]:
        """For a kernel, with the places where the lines that are not UTF-8 begin."""
        text = kernels.Text(self.data)
        valid = text.is_ascii or is_utf8(self.data)
        return text, [] if valid else [at for at, _ in self._invalid()]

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
        text = kernels.Text(self.data)
        if text.is_ascii or is_utf8(self.data):
            return kernels.split_lines(text.memory), None
        del text
        # A mark in place of each shows their numbers, which saves finding every line break.
        spans, view, mark = list(self._invalid()), memoryview(self.data), os.urandom(16).hex()
        edges = [0, *chain.from_iterable(spans), len(view)]
        kept = (view[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        lines = split_lines(mark.encode().join(kept))
        valid = lines != mark
        bad.add(
            BadRecord(NOT_TEXT, self._place(line, start - 1, end), hint=ENCODING_HINT)
            for line, (start, end) in zip((~valid).arg_true(), spans, strict=True)
        )
        return lines.filter(valid), valid.arg_true()

    def rows(
        self,
        frame: pl.DataFrame,
        lines: pl.Series | Callable[[], pl.Series] | None = None,
        lengths: Callable[[int], int] = lambda line: 1,
    ) -> Rows:
        """`lines` has the line on which each row begins, unless each line is a row.

        `lengths` gives the number of lines in the record that begins on a line.
        """

        @cache
        def firsts() -> pl.Series | None:
            return lines() if callable(lines) else lines

        def locate(row: int) -> Place:
            line = row if (own := firsts()) is None else own[row]
            return self.place(line, lengths(line))

        def runs() -> Runs:
            edges = self.first_lines
            if (own := firsts()) is not None:
                edges = own.search_sorted(pl.Series(edges, dtype=own.dtype)).to_list()
            pairs = zip(self.chunks, pairwise(edges), strict=True)
            return [(chunk.file, end - start) for chunk, (start, end) in pairs]

        file = self.chunks[0].file
        return Rows(frame, locate, file if all(c.file is file for c in self.chunks) else runs)


def split_lines(data: bytes) -> pl.Series:
    """Of UTF-8 that begins with a line break."""
    return kernels.split_lines(kernels.Text(data).memory)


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
