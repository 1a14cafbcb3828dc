"""`files()` and `records(n)`: bytes in, the same bytes out, a row for each file or record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import ClassVar

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import BYTES, STRING, Schema, Type
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import Place, pick
from mrflow.runtime.expressions.scope import collect
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Key, Request
from mrflow.runtime.io.files.bisection import Span, bisect
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader, Rows
from mrflow.runtime.io.load import Load

MAX_FILE = 1 << 30


def files(load: Load) -> Reader:
    """Each file as `path` and `content`, decompressed if its extension says so."""
    return Files(_renamed(load, "files()", path=STRING, content=BYTES))


def records(load: Load, size: int) -> Reader:
    """Each `size` bytes as `record`."""
    if not 0 < size <= thresholds.max_record:
        raise BindError(
            f"a record has from 1 byte to {thresholds.max_record >> 20} MB, and not {size} bytes"
        )
    return Records(_renamed(load, "records()", record=BYTES), size)


def _renamed(load: Load, format: str, **fields: Type) -> Schema:
    own = Schema.of(fields.items())
    declared = load.declared or tuple(fields.items())
    if len(declared) != len(fields) or any(
        type_ not in (None, field.type) for (_, type_), field in zip(declared, own, strict=True)
    ):
        raise BindError(f"{format} gives {own}, which AS can only rename", "cast in a FOREACH")
    return Schema.of((name, field.type) for (name, _), field in zip(declared, own, strict=True))


@frozen
class Files(Reader):
    names_files: ClassVar[bool] = True

    def can_reject(self, request: Request) -> bool:
        return self.schema.names[1] in request.columns

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        held: list[tuple[File, bytes]] = []
        size = 0
        for file in (piece.file for piece in pieces):
            content = _content(file) if self.can_reject(request) else b""
            if content is None:
                bad.add(
                    [BadRecord(f"the file is larger than {MAX_FILE >> 30} GB", Place(file.name))]
                )
                continue
            held.append((file, content))
            if (size := size + len(content)) >= BLOCK_SIZE:
                yield self._rows(held, request)
                held, size = [], 0
        if held:
            yield self._rows(held, request)

    def _rows(self, held: list[tuple[File, bytes]], request: Request) -> Rows:
        files = [file for file, _ in held]
        rows = [(file.name, content) for file, content in held]
        frame = pick(pl.DataFrame(rows, self.schema.dtypes, orient="row"), request.columns)
        return Rows(frame, lambda row: Place(files[row].name), lambda: [(f, 1) for f in files])


def _content(file: File) -> bytes | None:
    """None if there is too much of it."""
    if not file.compressed:
        return file.read_range(0, file.size) if file.size <= MAX_FILE else None
    steps = []
    with file.open() as stream:
        while step := stream.read(BLOCK_SIZE):
            steps.append(step)
            if len(steps) * BLOCK_SIZE > MAX_FILE:
                return None
    return b"".join(steps)


@frozen
class Records(Reader):
    """A piece is a range of bytes, and has the records that begin in it."""

    size: int

    def divide(self, file: File, size: int, request: Request) -> list[Piece]:
        if file.size <= size or file.compressed:
            return [Piece(file)]
        count = -(-file.size // max(size, self.size))
        edges = [file.size * n // count for n in range(count + 1)]
        return [Piece(file, start, end, end - start) for start, end in pairwise(edges)]

    def can_cut(self, files: Sequence[File]) -> bool:
        return not any(file.compressed for file in files)

    def samples(self, files: Sequence[File], count: int, size: int) -> list[Piece]:
        span, size = Span(files), max(size, self.size)
        edges = pairwise(sorted({span.size * n // count for n in range(count + 1)}))
        return [p for start, end in edges for p in span.pieces(start, min(start + size, end))]

    def cut(
        self, files: Sequence[File], columns: tuple[str, ...], bounds: Sequence[Key]
    ) -> list[list[Piece]]:
        def probe(pieces: Sequence[Piece]) -> list[Rows]:
            return list(
                self.read(pieces, Request(columns), BadRecords(len(pieces), None), Extent())
            )

        span = Span(files)
        edges = [0, *bisect(span, bounds, probe), span.size]
        return [span.pieces(start, end) for start, end in pairwise(edges)]

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        for piece in pieces:
            for offset, data in self._blocks(piece):
                count, rest = divmod(len(data), self.size)
                locate = partial(self._place, piece.file, offset)
                yield Rows(pick(self._split(data, count), request.columns), locate, piece.file)
                if rest:
                    cause = f"the file ends in the middle of a record of {self.size} bytes"
                    bad.add([BadRecord(cause, locate(count), f"{rest} bytes are left")])

    def _blocks(self, piece: Piece) -> Iterator[tuple[int, bytes]]:
        file, step = piece.file, max(1, BLOCK_SIZE // self.size) * self.size
        if file.compressed:
            with file.open() as stream:
                for n, data in enumerate(iter(lambda: stream.read(step), b"")):
                    yield n * step, data
            return
        edges = (piece.start, file.size if piece.end is None else piece.end)
        start, end = (min(-(-edge // self.size) * self.size, file.size) for edge in edges)
        for offset in range(start, end, step):
            yield offset, file.read_range(offset, min(step, end - offset))

    def _split(self, data: bytes, count: int) -> pl.DataFrame:
        starts = pl.int_range(0, count * self.size, self.size, eager=True).to_frame("start")
        whole = pl.lit(pl.Series([data], dtype=pl.Binary)).first()
        record = whole.bin.slice(pl.col("start"), self.size).alias(self.schema.names[0])
        return collect(starts.lazy().select(record)) if count else self.schema.empty()

    def _place(self, file: File, offset: int, row: int) -> Place:
        offset += row * self.size
        return Place(file.name, offset // self.size + 1, "record", offset)
