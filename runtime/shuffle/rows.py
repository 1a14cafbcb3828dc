"""Rows of any size that can be read more than once: the input of a reducer, or a spill."""

from __future__ import annotations

import os
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain

import polars as pl
from xxhash import xxh3_128_hexdigest

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.buffer import Buffer, coalesced, concat, size_of
from mrflow.runtime.fs import storage
from mrflow.runtime.shuffle import remote
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.files import Block, Segment, blocks_of, read_blocks
from mrflow.runtime.shuffle.partitioned import Choose, PartitionedWriter
from mrflow.runtime.shuffle.spills import spill, spill_path, spilled_blocks

_FEWEST_SAMPLED, _SAMPLE_BYTES = 8, 16 << 20
_SAMPLED_BLOCKS = 48
_MOST_PARTS = 128
_LARGEST_PIECE = 64 << 20


class Rows:
    """Blocks on disk, or frames in memory."""

    def __init__(
        self, context: Context, blocks: Sequence[Block] = (), frames: Sequence[pl.DataFrame] = ()
    ) -> None:
        self._context = context
        self._blocks = blocks
        self._frames = list(frames)
        self.count = sum(b.rows for b in blocks) + sum(frame.height for frame in frames)
        self.bytes = sum(b.size for b in blocks) + sum(map(size_of, frames))

    @property
    def fits(self) -> bool:
        return self.bytes <= self._context.settings.operator_memory or self.count <= 1

    def load(self) -> pl.DataFrame:
        """All of the rows, of which there must be some."""
        return concat(list(self._pieces(_LARGEST_PIECE)))

    def batches(self, size: int | None = None) -> Iterator[pl.DataFrame]:
        if self._frames:
            return coalesced(self._frames, size)
        return self._pieces(size or thresholds.batch_bytes)

    def chunks(self) -> list[Rows]:
        """The same rows in order, in parts of about a batch that can be read in any order."""
        found = [Rows(self._context, frames=[frame]) for frame in coalesced(self._frames)]
        start = size = 0
        for end, block in enumerate(self._blocks, 1):
            size += block.size
            if size >= thresholds.batch_bytes or end == len(self._blocks):
                found.append(Rows(self._context, self._blocks[start:end]))
                start, size = end, 0
        return found

    def sample(self, count: int) -> pl.DataFrame:
        """About `count` rows spread evenly, or fewer if they are huge, from a few blocks."""
        count = min(count, max(_FEWEST_SAMPLED, _SAMPLE_BYTES * self.count // max(1, self.bytes)))
        places = min(count, _SAMPLED_BLOCKS)
        if not self._blocks:
            frame = self.load()
            return frame.gather_every(max(1, frame.height // count))
        ends = list(accumulate(block.rows for block in self._blocks))
        spots = ((2 * n + 1) * self.count // (2 * places) for n in range(places))
        hits = Counter(bisect_right(ends, spot) for spot in spots)
        frames = read_blocks([self._blocks[n] for n in hits])
        sample = Buffer()
        for frame, times in zip(frames, hits.values(), strict=True):
            step = frame.height * places // (count * times)
            sample.add(frame.gather_every(max(1, step)))
        return sample.take()

    def label(self, *how: object) -> str | None:
        """Names these rows as arranged in some way. Only rows on disk have checksums to go by."""
        checksums = [block.checksum for block in self._blocks]
        return None if self._frames else xxh3_128_hexdigest(repr((how, checksums)).encode())

    def parts_to_fit(self) -> int:
        """Into how many parts to cut it, so that most of them fit."""
        return min(
            _MOST_PARTS, self.count, 2 + 2 * self.bytes // self._context.settings.operator_memory
        )

    def _pieces(self, size: int) -> Iterator[pl.DataFrame]:
        yield from self._frames
        started = time.process_time()
        for frame in read_blocks(self._blocks, size):
            self._context.measurements.shuffle_cpu_seconds += time.process_time() - started
            yield frame
            started = time.process_time()


def blocks_in(
    context: Context,
    exchanges: Sequence[str],
    tasks: range | None = None,
    partitions: range | None = None,
) -> Iterator[Block]:
    """The blocks that all tasks, or some, wrote to all partitions, or some, in order."""

    def indexed(pair: tuple[str, Segment]) -> list[Block]:
        return list(blocks_of(*pair, partitions))

    runs = (
        (exchange, run)
        for exchange in exchanges
        for run in context.attempt.listings[exchange].runs()
        if tasks is None or run.task in tasks
    )
    if storage.is_url(context.settings.work):
        return chain.from_iterable(remote.ahead(indexed, runs, lambda p: p[1].end - p[1].index))
    return chain.from_iterable(map(indexed, runs))


def by_partition(blocks: Iterable[Block], partitions: range) -> list[list[Block]]:
    """The blocks are all of these partitions."""
    found: list[list[Block]] = [[] for _ in partitions]
    for block in blocks:
        found[block.partition - partitions.start].append(block)
    return found


class Spool:
    """Gathers rows in order, in memory while they fit and on disk after that."""

    def __init__(self, context: Context, frames: Iterable[pl.DataFrame] = ()) -> None:
        self._context = context
        self._buffer = Buffer()
        self._writer: PartitionedWriter | None = None
        for frame in frames:
            self.add(frame)

    def add(self, frame: pl.DataFrame) -> None:
        if self._writer is not None:
            self._writer.write(frame)
            return
        self._buffer.add(frame)
        if self._buffer.bytes > self._context.settings.operator_memory:
            self._writer = PartitionedWriter(self._context, spill_path(self._context))
            for held in self._buffer.frames:
                self._writer.write(held)
            self._buffer = Buffer()

    def close(self) -> Rows:
        if self._writer is None:
            return Rows(self._context, frames=self._buffer.frames)
        return Rows(self._context, spilled_blocks(self._context, self._writer.close()))


@contextmanager
def split(
    context: Context, rows: Rows, parts: int, choose: Choose, how: object
) -> Iterator[list[Rows]]:
    """Spills rows into parts, which last as long as the `with` block. `how` stands for `choose`."""
    blocks = spill(context, rows.label(parts, how), rows.batches, parts, choose)
    del choose  # It may hold large bounds.
    yield [Rows(context, part) for part in by_partition(blocks, range(parts))]
    if blocks:
        os.remove(blocks[0].run.path)
