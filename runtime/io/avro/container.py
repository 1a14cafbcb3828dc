"""Avro's container file: a header, then blocks of records, each followed by the header's marker."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.io.varints import read_varint, unzigzag, varint, zigzag

MARKER_SIZE = 16
_MAGIC = b"Obj\x01"
_LARGEST_BLOCK = 4 * thresholds.max_record
_STEP = 1 << 16


@frozen
class Header:
    schema: str  # As JSON.
    codec: str
    marker: bytes

    @staticmethod
    def read(stream: BinaryIO) -> Header:
        """Raises `ValueError` for anything else."""
        if stream.read(len(_MAGIC)) != _MAGIC:
            raise ValueError("it does not begin as one does")
        found = {}
        while count := _long(stream):
            if count < 0:
                _long(stream)  # The size of these entries.
            for _ in range(abs(count)):
                name = _bytes(stream)
                found[name] = _bytes(stream)
        if b"avro.schema" not in found:
            raise ValueError("it has no schema")
        codec = found.get(b"avro.codec", b"null").decode()
        return Header(found[b"avro.schema"].decode(), codec, _exactly(stream, MARKER_SIZE))

    @property
    def parsed(self) -> Any:
        return json.loads(self.schema)

    def encoded(self) -> bytes:
        texts = ("avro.schema", self.schema, "avro.codec", self.codec)
        entries = b"".join(_sized(text.encode()) for text in texts)
        return _MAGIC + varint(zigzag(2)) + entries + varint(0) + self.marker


class Block(NamedTuple):
    rows: int
    data: bytes  # As the codec left it.

    def encoded(self, marker: bytes) -> bytes:
        return varint(zigzag(self.rows)) + _sized(self.data) + marker


def read_blocks(stream: BinaryIO, marker: bytes, until: int | None = None) -> Iterator[Block]:
    """From the stream's position, those that begin before an offset."""
    while (until is None or stream.tell() < until) and (count := read_varint(stream)) is not None:
        block = Block(unzigzag(count), _bytes(stream))
        if _exactly(stream, MARKER_SIZE) != marker or block.rows < 0:
            raise ValueError("a block is damaged")
        yield block


def seek_block(stream: BinaryIO, marker: bytes, offset: int) -> int:
    """Goes to the end of the first marker that ends at or after an offset, or else of the file."""
    at = max(0, offset - MARKER_SIZE)
    while True:
        stream.seek(at)
        data = stream.read(_STEP)
        if (found := data.find(marker)) >= 0:
            return stream.seek(at + found + MARKER_SIZE)
        if len(data) < _STEP:
            return stream.tell()
        at += _STEP - MARKER_SIZE


def _long(stream: BinaryIO) -> int:
    if (value := read_varint(stream)) is None:
        raise ValueError("it ends too soon")
    return unzigzag(value)


def _bytes(stream: BinaryIO) -> bytes:
    if not 0 <= (size := _long(stream)) <= _LARGEST_BLOCK:
        raise ValueError(f"a block is damaged, or larger than {_LARGEST_BLOCK >> 20} MB")
    return _exactly(stream, size)


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise ValueError("it ends too soon")
    return data


def _sized(data: bytes) -> bytes:
    return varint(zigzag(len(data))) + data
