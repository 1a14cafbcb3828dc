"""Writes rows by partition: they gather in memory, and each flush is one run of the file."""

import time
from collections.abc import Callable

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.buffer import Buffer, sliced
from mrflow.runtime.data.kernels import packing
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.files import SegmentWriter, Written

Choose = Callable[[pl.DataFrame], pl.Series]  # The partition of each row.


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
                self._file.write(part, None, [(0, part.height)])
        else:
            # A hot partition is cut too, since its reader holds a block several times over.
            most = max(1, thresholds.batch_bytes * frame.height // max(1, size))
            partitions = Column(self._choose(frame).cast(pl.UInt32))
            self._file.write(frame, *packing.cut(partitions, self._partitions, most))
            self._file.end_run()
        self._measurements.shuffle_cpu_seconds += time.process_time() - started
