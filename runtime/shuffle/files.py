"""The files of an exchange.

An attempt writes one file per exchange, as one or more runs. A run is Arrow streams in order of
partition, followed by an index of their blocks. A block is a stream's rows for one partition: small
partitions share a stream, since each has a fixed cost. The driver sees only totals per partition.
It lists the winners' runs in one more file, so a task's message stays small however many maps there
were.
"""

from __future__ import annotations

import json
import struct
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import BinaryIO

import polars as pl
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from mrflow.runtime.core.errors import Error
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.buffer import serialized
from mrflow.runtime.fs import storage
from mrflow.runtime.shuffle import remote

LISTING = -1  # In place of a task, when what is lost is the list of their files.

# A block's partition, size, first row and rows, and its stream's offset, size, rows and checksum.
_ENTRY = struct.Struct("<IQQQQQQQ")
_READ_SIZE = 8 << 20
_MOST_PINNED = 4  # Times the size of a block.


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
    index: int  # Where the streams end and the index starts.
    end: int
    checksum: int  # Of the index.


@frozen
class Written:
    """What one attempt put in an exchange. An attempt without rows has no file."""

    runs: tuple[Segment, ...]
    rows: int
    partition_bytes: array[int]

    @property
    def bytes(self) -> int:
        return sum(run.index - run.start for run in self.runs)


@dataclass
class Summary:
    """The totals of a complete exchange, which is all that planning its readers takes."""

    rows: int = 0
    partition_bytes: list[int] = field(default_factory=list)
    task_bytes: dict[int, int] = field(default_factory=dict)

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
            (r.task, r.path.removeprefix(origin), r.start, r.index, r.end, r.checksum) for r in runs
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


@frozen
class Stream:
    offset: int
    size: int
    rows: int
    checksum: int


@frozen
class Block:
    """Some or all of the rows of an Arrow stream in a file."""

    exchange: str
    run: Segment
    stream: Stream
    partition: int
    size: int  # Its share of the stream's.
    first: int
    rows: int


class SegmentWriter:
    """Appends runs to one file."""

    def __init__(self, path: str, task: int, partitions: int) -> None:
        self._path = path
        self._task = task
        self._file: BinaryIO | None = None
        self._position = 0
        self._index = bytearray()
        self._runs: list[Segment] = []
        self._rows = 0
        self._bytes = array("Q", bytes(8 * partitions))

    def write(self, frame: pl.DataFrame, counts: Mapping[int, int]) -> None:
        """`counts` has the number of rows of each partition, in the order of the frame."""
        data, rows = serialized(frame), frame.height
        stream = (self._position, len(data), rows, xxh3_64_intdigest(data))
        self._append(data)
        self._rows += rows
        spare = len(data) - len(counts)  # Each takes a byte first, so that none seems empty.
        for partition, count in counts.items():
            share = spare * count // rows
            self._index += _ENTRY.pack(partition, share + 1, frame.height - rows, count, *stream)
            self._bytes[partition] += share + 1
            spare, rows = spare - share, rows - count

    def end_run(self) -> None:
        if not self._index:
            return
        start, index = self._runs[-1].end if self._runs else 0, self._position
        self._append(self._index)
        checksum = xxh3_64_intdigest(self._index)
        self._runs.append(Segment(self._task, self._path, start, index, self._position, checksum))
        self._index = bytearray()

    def close(self) -> Written:
        self.end_run()
        if self._file is not None:
            self._file.close()
        return Written(tuple(self._runs), self._rows, self._bytes)

    def _append(self, data: bytes | bytearray) -> None:
        if self._file is None:
            self._file = storage.open_write(self._path)
        self._file.write(data)
        self._position += len(data)


def blocks_of(exchange: str, run: Segment, partitions: range | None = None) -> Iterator[Block]:
    """Those of some partitions, or all."""

    def holds(index: bytes) -> bool:
        return xxh3_64_intdigest(index) == run.checksum

    index = _read(exchange, run, range(run.index, run.end), holds, is_index=True)
    entries = range(0, len(index), _ENTRY.size)
    if partitions is not None:  # Every reducer reads every index, so none may go through it all.
        start, stop = (
            bisect_left(entries, edge, key=lambda at: _ENTRY.unpack_from(index, at)[0])
            for edge in (partitions.start, partitions.stop)
        )
        entries = entries[start:stop]
    stream = None
    for at in entries:
        partition, size, first, rows, *whole = _ENTRY.unpack_from(index, at)
        if stream is None or not first:
            stream = Stream(*whole)
        yield Block(exchange, run, stream, partition, size, first, rows)


def joined(blocks: Iterable[Block]) -> list[Block]:
    """The same rows, with one block for those that follow each other in a stream."""
    found: list[Block] = []
    for block in blocks:
        last = found[-1] if found else block
        if last.first + last.rows == block.first and last.stream is block.stream:
            found[-1] = replace(last, size=last.size + block.size, rows=last.rows + block.rows)
        else:
            found.append(block)
    return found


def read_blocks(blocks: Sequence[Block]) -> Iterator[pl.DataFrame]:
    """The frame of each block, in order. Neighbours in a file are fetched with one read."""
    far = bool(blocks) and storage.is_url(blocks[0].run.path)
    groups = _neighbours(blocks)
    fetched = remote.ahead(_streams, groups, _size) if far else map(_streams, groups)
    return map(_decoded, blocks, chain.from_iterable(fetched))


def _decoded(block: Block, stream: bytes) -> pl.DataFrame:
    frame = pl.read_ipc_stream(stream)
    if block.rows == frame.height:
        return frame
    rows = frame.slice(block.first, block.rows)
    # A slice keeps its whole stream in memory, and a reducer may hold one from every map.
    return (
        rows if _MOST_PINNED * block.rows >= frame.height else pl.read_ipc_stream(serialized(rows))
    )


def _neighbours(blocks: Sequence[Block]) -> Iterator[Sequence[Block]]:
    first = 0
    while first < len(blocks):
        head, last = blocks[first], first + 1
        end = head.stream.offset + head.stream.size
        while last < len(blocks) and end - head.stream.offset < _READ_SIZE:
            if blocks[last].run is not head.run or blocks[last].stream.offset != end:
                break
            end += blocks[last].stream.size
            last += 1
        yield blocks[first:last]
        first = last


def _size(neighbours: Sequence[Block]) -> int:
    return sum(block.stream.size for block in neighbours)


def _streams(neighbours: Sequence[Block]) -> Iterator[bytes]:
    head, streams = neighbours[0], [block.stream for block in neighbours]
    start = head.stream.offset
    cuts = [slice(s.offset - start, s.offset - start + s.size) for s in streams]

    def holds(data: bytes) -> bool:
        view, pairs = memoryview(data), zip(cuts, streams, strict=True)
        return all(xxh3_64_intdigest(view[cut]) == stream.checksum for cut, stream in pairs)

    span = range(start, start + _size(neighbours))
    data = _read(head.exchange, head.run, span, holds, is_index=False)
    return (data[cut] for cut in cuts)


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
