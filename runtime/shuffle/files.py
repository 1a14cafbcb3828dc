"""The files of an exchange.

An attempt writes one file per exchange, as one or more runs. A run is blocks of packed rows in
order of partition, followed by an index of them and their schema. The driver sees only totals per
partition. It lists the winners' runs in one more file, so a task's message stays small however many
maps there were.
"""

from __future__ import annotations

import json
import struct
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field
from functools import lru_cache
from itertools import chain
from typing import BinaryIO, NamedTuple

import polars as pl
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from mrflow.runtime.core.errors import Error
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.data.buffer import serialized
from mrflow.runtime.data.packed import packed, unpacked
from mrflow.runtime.fs import storage
from mrflow.runtime.shuffle import remote

LISTING = -1  # In place of a task, when what is lost is the list of their files.

_ENTRY = struct.Struct("<IQQQQQ")  # The fields of a `Block`, from its partition on.
_COUNT = struct.Struct("<I")  # Of the entries, which it stands before. The schema follows them.
FORMAT = 3  # It seeds the checksum of an index, so that a file of another format counts as lost.
_READ_SIZE = 8 << 20


class LostOutput(Error):
    """A file of an exchange is missing or corrupt, so the task that wrote it must run again."""

    def __init__(self, exchange: str, task: int, path: str) -> None:
        super().__init__(f"the intermediate file {storage.redacted(path)} is missing or corrupt")
        self.args = (exchange, task, path)
        self.exchange = exchange
        self.task = task
        self.path = path


@frozen
class Segment:
    task: int
    path: str
    start: int
    index: int  # Where the blocks end and the index starts.
    end: int
    checksum: int  # Of the index.
    size: int  # Of its blocks, once unpacked.


@frozen
class Written:
    """What one attempt put in an exchange. An attempt without rows has no file."""

    runs: tuple[Segment, ...]
    rows: int
    partition_bytes: array[int]

    @property
    def bytes(self) -> int:
        return sum(run.size for run in self.runs)


@record
class Summary:
    """The totals of a complete exchange, which is all that planning its readers takes."""

    rows: int = 0
    partition_bytes: list[int] = field(default_factory=list)
    task_bytes: dict[int, int] = field(default_factory=dict)
    task_checksums: dict[int, int] = field(default_factory=dict)

    @property
    def bytes(self) -> int:
        return sum(self.partition_bytes)


@frozen
class Listing:
    """The file that lists the runs of a complete exchange. It is never changed once written.

    It leaves out the origin that a run's URL shares with its own, which may hold a password.
    """

    exchange: str
    path: str

    @staticmethod
    def write(exchange: str, path: str, runs: Iterable[Segment]) -> Listing:
        """The runs come in the order of their tasks."""
        origin = storage.origin(path)
        rows = [
            (r.task, r.path.removeprefix(origin), r.start, r.index, r.end, r.checksum, r.size)
            for r in runs
        ]
        data = json.dumps(rows).encode()
        with storage.open_write(path) as file:
            file.write(xxh3_64_digest(data) + data)
        return Listing(exchange, path)

    def runs(self) -> list[Segment]:
        try:
            data = storage.read_bytes(self.path)
        except FileNotFoundError:
            data = b""
        if data[:8] != xxh3_64_digest(data[8:]):
            raise LostOutput(self.exchange, LISTING, self.path)
        rows = json.loads(data[8:])
        if origin := storage.origin(self.path):
            for row in rows:
                row[1] = row[1] if storage.is_url(row[1]) else origin + row[1]
        return [Segment(*row) for row in rows]


class Block(NamedTuple):
    """Some rows of one partition in a file."""

    exchange: str
    run: Segment
    schema: bytes  # An Arrow stream without rows.
    partition: int
    offset: int
    length: int  # In the file.
    size: int  # Once unpacked, which is what memory and tasks are measured by.
    rows: int
    checksum: int


class SegmentWriter:
    """Appends runs to one file."""

    def __init__(self, path: str, task: int, partitions: int) -> None:
        self._path = path
        self._task = task
        self._file: BinaryIO | None = None
        self._position = 0
        self._index = bytearray()
        self._schema = b""
        self._runs: list[Segment] = []
        self._rows = self._run_size = 0
        self._bytes = array("Q", bytes(8 * partitions))

    def write(
        self, frame: pl.DataFrame, ids: pl.Series | None, blocks: Sequence[tuple[int, int]]
    ) -> None:
        """`ids` has the block of each row, and `blocks` the partition and the rows of each."""
        self._schema = self._schema or serialized(frame.clear())
        memory, sizes = packed(frame, ids, len(blocks))
        data, at = memory.view(), 0
        for (partition, rows), (length, size) in zip(blocks, sizes, strict=True):
            checksum = xxh3_64_intdigest(data[at : at + length])
            self._index += _ENTRY.pack(partition, self._position + at, length, size, rows, checksum)
            self._bytes[partition] += size
            self._run_size += size
            at += length
        self._append(data)
        self._rows += frame.height

    def end_run(self) -> None:
        if not self._index:
            return
        start, at = self._runs[-1].end if self._runs else 0, self._position
        index = _COUNT.pack(len(self._index) // _ENTRY.size) + self._index + self._schema
        self._append(index)
        checksum = xxh3_64_intdigest(index, FORMAT)
        places = (start, at, self._position)
        self._runs.append(Segment(self._task, self._path, *places, checksum, self._run_size))
        self._index, self._run_size = bytearray(), 0

    def close(self) -> Written:
        self.end_run()
        if self._file is not None:
            self._file.close()
        return Written(tuple(self._runs), self._rows, self._bytes)

    def _append(self, data: bytes | memoryview) -> None:
        if self._file is None:
            self._file = storage.open_write(self._path)
        self._file.write(data)
        self._position += len(data)


def blocks_of(exchange: str, run: Segment, partitions: range | None = None) -> Iterator[Block]:
    """Those of some partitions, or all."""

    def holds(index: bytes) -> bool:
        return xxh3_64_intdigest(index, FORMAT) == run.checksum

    index = _read(exchange, run, range(run.index, run.end), holds, is_index=True)
    end = _COUNT.size + _COUNT.unpack_from(index)[0] * _ENTRY.size
    entries, schema = range(_COUNT.size, end, _ENTRY.size), index[end:]
    if partitions is not None:  # Every reducer reads every index, so none may go through it all.
        start, stop = (
            bisect_left(entries, edge, key=lambda at: _ENTRY.unpack_from(index, at)[0])
            for edge in (partitions.start, partitions.stop)
        )
        entries = entries[start:stop]
    return (Block(exchange, run, schema, *_ENTRY.unpack_from(index, at)) for at in entries)


def read_blocks(blocks: Sequence[Block], size: int = 0) -> Iterator[pl.DataFrame]:
    """Their rows in order, in frames of whole blocks that each but the last reach `size` bytes."""
    far = bool(blocks) and storage.is_url(blocks[0].run.path)
    groups = _neighbours(blocks)  # Each is fetched with one read.
    fetched = remote.ahead(_fetched, groups, _size) if far else map(_fetched, groups)
    held: list[tuple[bytes, int]] = []
    taken = 0
    for number, found in enumerate(chain.from_iterable(fetched), 1):
        block = blocks[number - 1]
        held.append(found)
        taken += block.size
        if taken >= size or number == len(blocks) or blocks[number].schema != block.schema:
            frame, held, taken = unpacked(held, _schema(block.schema)), [], 0
            yield frame


def verify_blocks(blocks: Sequence[Block]) -> None:
    """Raises `LostOutput` unless they can all be read."""
    for _ in read_blocks(blocks):
        pass


@lru_cache(maxsize=64)
def _schema(stream: bytes) -> pl.Schema:
    return pl.read_ipc_stream(stream).schema


def _neighbours(blocks: Sequence[Block]) -> Iterator[Sequence[Block]]:
    first = 0
    while first < len(blocks):
        head, last = blocks[first], first + 1
        end = head.offset + head.length
        while last < len(blocks) and end - head.offset < _READ_SIZE:
            if blocks[last].run is not head.run or blocks[last].offset != end:
                break
            end += blocks[last].length
            last += 1
        yield blocks[first:last]
        first = last


def _size(neighbours: Sequence[Block]) -> int:
    return sum(block.length for block in neighbours)


def _fetched(neighbours: Sequence[Block]) -> list[tuple[bytes, int]]:
    """The bytes that hold each block, and where."""
    head = neighbours[0]
    starts = [block.offset - head.offset for block in neighbours]

    def holds(data: bytes) -> bool:
        view, pairs = memoryview(data), zip(starts, neighbours, strict=True)
        return all(xxh3_64_intdigest(view[at : at + b.length]) == b.checksum for at, b in pairs)

    span = range(head.offset, head.offset + _size(neighbours))
    data = _read(head.exchange, head.run, span, holds, is_index=False)
    return [(data, at) for at in starts]


def _read(
    exchange: str, run: Segment, span: range, holds: Callable[[bytes], bool], is_index: bool
) -> bytes:
    try:
        data = remote.read(exchange, run.path, span, holds, is_index)
    except FileNotFoundError as error:
        raise LostOutput(exchange, run.task, run.path) from error
    if not holds(data):
        raise LostOutput(exchange, run.task, run.path)
    return data
