"""The `Reader` of formats whose records may hold quoted line breaks.

A piece that starts in the middle of a file guesses where its first record begins and says so, reads
on past its end to finish its last record, and says where that was.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.csv.cursor import Cursor, guess_start
from mrflow.runtime.io.csv.header import Head, Layout, first_chunk
from mrflow.runtime.io.files.blocks import FULL_BLOCK, Block, blocks
from mrflow.runtime.io.files.chunks import Chunk, chunks
from mrflow.runtime.io.files.lines import TextReader
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Rows

# Takes a block and whether its last record may be unfinished, and if it is says where that begins.
Parse = Callable[[Block, Layout, bool], tuple[Rows, int | None]]

_GLANCE_REACH = 4 << 10  # How far around a glance looks for quotes. A bisection takes thousands.


@frozen
class Delimited(TextReader):
    @abstractmethod
    def head(self, top: Chunk, before: Head | None) -> Head | None:
        """From the first chunk of a file and the head of the file before. None if it is empty."""

    @abstractmethod
    def parser(self, request: Request, bad: BadRecords) -> Parse:
        """What turns the blocks of one split into rows."""

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        parse = self.parser(request, bad)
        held: list[Chunk] = []  # Small files, and the record that the last block broke off in.
        size, head = 0, None
        for piece in pieces:
            before = head
            cursor, found = self._open(piece, before, extent, request.scale * BLOCK_SIZE)
            if found is None:
                continue
            head, layout = found, found.layout
            if held and before is not None and before.layout != layout:
                yield from _closed(held, before.layout, parse)
                held, size = [], 0
            while chunk := cursor.take():
                held.append(chunk)
                size += len(chunk.data)
                goes_on = self._goes_on(chunk, cursor)
                if goes_on or size >= FULL_BLOCK:
                    block, held, size = Block(held), [], 0
                    rows, unfinished = parse(block, layout, goes_on)
                    yield rows
                    if unfinished is not None:
                        tail = chunk.after(unfinished - 1 - block.edges[-2])
                        held.append(cursor.finish(tail, layout.dialect))
            extent.end = min(cursor.position, piece.file.size)
        if head is not None:
            yield from _closed(held, head.layout, parse)

    def read_samples(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords
    ) -> Iterator[Rows]:
        parse = self.parser(request, bad)
        for file, own in groupby(pieces, lambda piece: piece.file):
            if head := self.head_of(file):
                found = (chunk for piece in own for chunk in self.window(piece, head))
                yield from _closed(list(found), head.layout, parse)

    def head_of(self, file: File, before: Head | None = None) -> Head | None:
        top = first_chunk(file, self.coding)
        return self.head(top, before) if top else None

    def window(self, piece: Piece, head: Head) -> Iterator[Chunk]:
        """The records that begin in a piece, if both its ends are guessed right."""
        file, dialect = piece.file, head.layout.dialect
        start, end = (
            guess_start(file, offset, head.end, dialect, _GLANCE_REACH)
            for offset in (piece.start, file.size if piece.end is None else piece.end)
        )
        return chunks(Piece(file, start, end), self.coding)

    def _open(
        self, piece: Piece, before: Head | None, extent: Extent, size: int
    ) -> tuple[Cursor, Head | None]:
        if piece.whole:
            cursor = Cursor(piece, self.coding, size)
            top = cursor.peek()
            if head := self.head(top, before) if top else None:
                cursor.skip_to(head.end)
            return cursor, head
        if (head := self.head_of(piece.file, before)) and not piece.known_start:
            start = guess_start(piece.file, piece.start, head.end, head.layout.dialect)
            extent.guessed_start = min(start, piece.file.size) if piece.start else None
            piece = replace(piece, start=start)
        return Cursor(piece, self.coding, size), head

    def _goes_on(self, chunk: Chunk, cursor: Cursor) -> bool:
        """Whether the file has more after this chunk."""
        if self.coding.can_seek(chunk.file):
            return chunk.end < chunk.file.size
        return cursor.peek() is not None


def _closed(held: list[Chunk], layout: Layout, parse: Parse) -> Iterator[Rows]:
    for block in blocks(held):
        yield parse(block, layout, False)[0]
