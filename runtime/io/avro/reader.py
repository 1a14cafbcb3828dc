"""Declares `avro()`, for container files. Polars decodes flat records, and fastavro others."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from mrflow.runtime.core.errors import Error, RunError, need
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema, Tuple
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Locate, Place
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.avro.container import Block, Header, read_blocks, seek_block
from mrflow.runtime.io.avro.schemas import Translator, is_flat
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.dtypes import converted
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.typed import TypedReader, convert, from_objects

_EXPANSION = 4  # About how many times larger the rows are than their file.
_POLARS_CODECS = ("null", "deflate", "snappy")


def avro(load: Load, *, ragged: bool = False) -> Reader:
    """The fields of the files, or those that AS picks by name and casts."""
    return Avro.of(load, ragged)


def avrostorage(load: Load, schema: str = "", options: str = "") -> Reader:
    """Each file is read with its own schema, so the arguments have nothing to say."""
    return avro(load)


class _Layout(NamedTuple):
    schema: Schema
    decoded: Schema
    avro: str  # The schema for a decoder.
    flat: bool
    bare: bool  # Its values are not records, and each is a row of one column.


@lru_cache(maxsize=16)
def _layout(text: str, pig: bool) -> _Layout:
    parsed = json.loads(text)
    type_, decoded = Translator(pig).translate(parsed)
    if isinstance(type_, Tuple) and isinstance(decoded, Tuple):
        return _Layout(type_, decoded, json.dumps(parsed), is_flat(parsed), False)
    row, decoded_row = (Schema.of([("value", each)]) for each in (type_, decoded))
    return _Layout(row, decoded_row, json.dumps(parsed), False, True)


@contextmanager
def _blaming(file: File) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # Each codec has its own.
        if isinstance(error, OSError) and error.filename:
            raise
        cause = str(error).partition("\n")[0] or "it is damaged"
        raise RunError(f"{file.name} cannot be read as Avro: {cause}") from error


@frozen
class Avro(TypedReader):
    """A piece is a range of bytes, and has the blocks that begin in it."""

    def schema_of(self, file: File) -> Schema:
        with _blaming(file), file.open() as stream:
            return _layout(Header.read(stream).schema, self.pig).schema

    def weigh(self, file: File) -> int:
        return file.weight * _EXPANSION

    def can_reject(self, request: Request) -> bool:
        nested = any(self.schema[name].dtype.is_nested() for name in request.columns)
        return nested or super().can_reject(request)

    def divide(self, file: File, size: int, request: Request) -> list[Piece]:
        count = min(-(-self.weigh(file) // size), file.size)
        if count <= 1 or file.compressed:
            return [Piece(file)]
        edges = [file.size * n // count for n in range(count + 1)]
        return [Piece(file, start, end, end - start) for start, end in pairwise(edges)]

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        for piece in pieces:
            with _blaming(piece.file):
                yield from self._read(piece, request, bad, extent)

    def _read(
        self, piece: Piece, request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        with piece.file.open() as stream:
            header = Header.read(stream)
            layout = _layout(header.schema, self.pig)
            conversions = self.conversions(piece.file, layout.schema, request.columns)
            needed = {name for value in conversions.values() for name in value.columns}
            names = [name for name in layout.schema.names if name in needed]
            first, offset = 0, None
            if piece.known_start:
                offset = stream.seek(piece.start)
            elif piece.start:  # The marker could also occur inside a value.
                start = max(piece.start, stream.tell())
                offset = extent.guessed_start = seek_block(stream, header.marker, start)
            for blocks in _batches(read_blocks(stream, header.marker, piece.end)):
                locate = partial(_place, piece.file, offset, first)
                rows = _decode(header, layout, blocks, names, piece.file, locate, bad)
                yield convert(rows, conversions, bad)
                first += sum(block.rows for block in blocks)
            if not piece.whole:
                extent.end = stream.tell()


def _place(file: File, offset: int | None, first: int, row: int) -> Place:
    """Counting the records of earlier pieces would take a pass over the file."""
    name = file.name if offset is None else f"{file.name} from byte {offset}"
    return Place(name, first + row + 1, "record")


def _batches(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    held: list[Block] = []
    size = 0
    for block in blocks:
        held += [block] if block.rows else []
        if (size := size + len(block.data) + block.rows) >= BLOCK_SIZE // _EXPANSION:
            yield held
            held, size = [], 0
    if held:
        yield held


def _decode(
    header: Header,
    layout: _Layout,
    blocks: list[Block],
    names: list[str],
    file: File,
    locate: Locate,
    bad: BadRecords,
) -> Rows:
    if not names:
        return Rows(pl.DataFrame(height=sum(block.rows for block in blocks)), locate, file)
    opening = replace(header, schema=layout.avro).encoded()
    data = io.BytesIO(b"".join([opening, *(block.encoded(header.marker) for block in blocks)]))
    if layout.flat and header.codec in _POLARS_CODECS:
        frame = pl.read_avro(data, columns=names)
        columns = [converted(frame[name], layout.schema[name]) for name in names]
        return Rows(pl.DataFrame(columns), locate, file)
    records = list(need("fastavro", "avro", "this Avro file").reader(data))
    values = {n: records if layout.bare else [each and each[n] for each in records] for n in names}
    return from_objects(values, len(records), layout.decoded, file, locate, bad)
