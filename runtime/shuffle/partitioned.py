"""Writes rows by partition: they gather in memory, and each flush is one run of the file."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import take
from mrflow.runtime.data.buffer import Buffer, sliced
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.files import SegmentWriter, Written

Choose = Callable[[pl.DataFrame], pl.Series]  # The partition of each row.

_SHARED_BYTES = 96 << 10  # Smaller partitions share a stream, which a reader of one decodes whole.
_MOST_SHARING = 64  # Fewer than the bytes of any stream.


class PartitionedWriter:
    """Without `choose` there is one partition, which keeps the order of the rows."""

    def __init__(
        self, context: Context, path: str, partitions: int = 1, choose: Choose | None = None
    ) -> None:
        self._measurements = context.measurements
        self._file = SegmentWriter(path, context.attempt.task, partitions)
        self._partitions = partitions
        self._choose = choose if partitions > 1 else None
        self._buffer = Buffer()
        wanted = (
            max(thresholds.batch_bytes, partitions * thresholds.block_bytes)
            if self._choose
            else thresholds.block_bytes
        )
        self._run_bytes = min(wanted, context.settings.operator_memory)

    def write(self, frame: pl.DataFrame) -> None:
        self._buffer.add(frame)
        if self._buffer.bytes >= self._run_bytes:
            self._flush()

    def close(self) -> Written:
        if self._buffer.rows:
            self._flush()
        return self._file.close()

    def _flush(self) -> None:
        started = time.process_time()
        size, frame = self._buffer.bytes, self._buffer.take()
        if self._choose is None:
            for part in sliced(frame):
                self._file.write(part, {0: part.height})
        else:
            order, starts = GroupIds(
                self._choose(frame).cast(pl.UInt32), self._partitions
            ).arranged()
            frame, first = take(frame, order), 0
            for counts in _streams(starts.to_list(), max(1, size) / frame.height):
                rows = sum(counts.values())
                self._file.write(frame.slice(first, rows), counts)
                first += rows
            self._file.end_run()
        self._measurements.shuffle_cpu_seconds += time.process_time() - started


def _streams(starts: Sequence[int], row_bytes: float) -> Iterator[dict[int, int]]:
    """For each stream of a run, how many rows of which partitions it takes."""
    # A hot partition is cut too, since its reader holds a block several times over.
    most = max(1, int(thresholds.batch_bytes / row_bytes))
    shared = min(most, _SHARED_BYTES / row_bytes)
    counts: dict[int, int] = {}
    held = 0
    for partition, (start, end) in enumerate(pairwise(starts)):
        for first in range(start, end, most):
            rows = min(most, end - first)
            if counts and (held + rows > shared or len(counts) == _MOST_SHARING):
                yield counts
                counts, held = {}, 0
            counts[partition] = rows
            held += rows
    yield counts
