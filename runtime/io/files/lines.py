"""The `Reader` of formats made of lines: it cuts files by byte offset into blocks to parse."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import pairwise

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Key, Request
from mrflow.runtime.io.files.bisection import Span, bisect
from mrflow.runtime.io.files.blocks import Block, blocks
from mrflow.runtime.io.files.chunks import Coding, chunks, is_divisible
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader, Rows


@frozen
class TextReader(Reader):
    """Records begin at the start of a line."""

    coding: Coding = field(default=Coding(), kw_only=True)

    def divide(self, file: File, size: int, request: Request) -> list[Piece]:
        if file.size <= size or not is_divisible(file, self.coding):
            return [Piece(file)]
        count = -(-file.size // size)
        edges = [file.size * n // count for n in range(count + 1)]
        return [Piece(file, start, end, end - start) for start, end in pairwise(edges)]

    def may_grow(self, file: File) -> bool:
        return file.size > 0 and self.can_cut([file])

    def can_cut(self, files: Sequence[File]) -> bool:
        return all(is_divisible(file, self.coding) for file in files)

    def samples(self, files: Sequence[File], count: int, size: int) -> list[Piece]:
        span = Span(files)
        edges = sorted({span.size * n // count for n in range(count + 1)})
        ranges = ((start, min(start + size, end)) for start, end in pairwise(edges))
        return [piece for each in ranges for piece in span.pieces(*each)]

    def cut(
        self, files: Sequence[File], columns: tuple[str, ...], bounds: Sequence[Key]
    ) -> list[list[Piece]]:
        def probe(pieces: Sequence[Piece]) -> list[Rows]:
            # What is wrong with a record is reported by the task that reads it.
            with tallying(Tally()):
                return list(self.read_samples(pieces, Request(columns), BadRecords.ignored()))

        span = Span(files)
        edges = [0, *bisect(span, bounds, probe), span.size]
        return [span.pieces(start, end) for start, end in pairwise(edges)]


@frozen
class LineReader(TextReader):
    """No record is longer than a line."""

    @abstractmethod
    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        """Returns `block.rows(..)`."""

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        size = request.scale * BLOCK_SIZE
        for block in blocks(c for piece in pieces for c in chunks(piece, self.coding, size)):
            yield self.parse(block, request, bad)
