"""A frame in memory in, an `Input` out: for a caller's tables and a script's inline relations.

An input is pickled with every stage that reads it. So a large frame is written to a file the first
time that happens, and other processes read just their own rows from there.
"""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import polars as pl
from xxhash import xxh3_128

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, Locate, Place, pick
from mrflow.runtime.data.buffer import serialized
from mrflow.runtime.fs import storage
from mrflow.runtime.io.base import Extent, Input, Key, Request, Split
from mrflow.runtime.io.dtypes import conform
from mrflow.runtime.io.files.reader import BLOCK_SIZE
from mrflow.runtime.io.statistics import SAMPLE_BLOCKS, Statistics, from_samples
from mrflow.runtime.io.typed import rows_before

_MOST_PICKLED = 1 << 20


@frozen
class RowRange:
    start: int
    end: int
    size: int

    def __str__(self) -> str:
        return f"rows {self.start + 1} to {self.end}"


class _Spool(NamedTuple):
    path: str
    offsets: tuple[int, ...]  # Of each block, and of the end.


class FrameInput(Input):
    def __init__(
        self,
        name: str,
        frame: pl.DataFrame,
        schema: Schema | None = None,
    ) -> None:
        """With a schema, the frame has those types already."""
        frame, self._schema = conform(frame) if schema is None else (frame, schema)
        self._name, self._height = name, frame.height
        self._folder: str | None = None
        self._size = max(int(frame.estimated_size()), frame.height)
        self._frame: pl.DataFrame | None = frame
        self._spool: _Spool | None = None

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"FrameInput({self._name!r}, {self.fingerprint()})"

    def __getstate__(self) -> dict[str, Any]:
        if self._size <= _MOST_PICKLED:
            return {**vars(self), "_frame": serialized(self._whole)}
        self._spool = self._spool or self._write_spool()
        return {**vars(self), "_frame": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        data = state["_frame"]
        vars(self).update(state, _frame=data and pl.read_ipc_stream(data))

    def share(self, folder: str) -> None:
        """Rows too many to pickle will go to this work folder, which every worker can reach."""
        if folder != self._folder:
            self._folder, self._spool = folder, None

    @property
    def schema(self) -> Schema:
        return self._schema

    def size(self) -> int:
        return self._size

    def statistics(self, columns: Sequence[str]) -> Statistics:
        frame, step = pick(self._whole, columns), self._height // SAMPLE_BLOCKS + 1
        return from_samples(Statistics(self._height), list(frame.iter_slices(step)))

    def fingerprint(self) -> str:
        return self._digest

    def splits(self, size: int, request: Request) -> list[Split]:
        return self._ranges(0, self._height, size)

    def read(
        self, split: RowRange, request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Batch]:
        step = self._rows_in(BLOCK_SIZE)
        for block in range(split.start // step, -(-split.end // step)):
            start, end = max(split.start, block * step), min(split.end, (block + 1) * step)
            frame = pick(self._block(block), request.columns)
            yield Batch(frame.slice(start - block * step, end - start), self._from(start))

    def can_cut(self) -> bool:
        return True

    def samples(self, count: int, size: int) -> list[Split]:
        edges = sorted({self._height * n // count for n in range(count + 1)})
        rows = self._rows_in(size)
        return [self._range(start, min(start + rows, end)) for start, end in pairwise(edges)]

    def cut(self, columns: tuple[str, ...], bounds: Sequence[Key]) -> list[list[Split]]:
        edges = [0, *accumulate(rows_before(pick(self._whole, columns), bounds), max), self._height]
        return [self._ranges(start, end, 8 * BLOCK_SIZE) for start, end in pairwise(edges)]

    @property
    def _whole(self) -> pl.DataFrame:
        assert self._frame is not None, "only the process that made the input has every row"
        return self._frame

    @cached_property
    def _digest(self) -> str:
        digest = xxh3_128(repr(self._schema).encode())
        for block in self._blocks():
            digest.update(serialized(block))
        return digest.hexdigest()

    def _rows_in(self, size: int) -> int:
        return max(1, size * self._height // max(1, self._size))

    def _range(self, start: int, end: int) -> Split:
        return RowRange(start, end, self._size * (end - start) // self._height)

    def _ranges(self, start: int, end: int, size: int) -> list[Split]:
        step = self._rows_in(size)
        return [self._range(at, min(at + step, end)) for at in range(start, end, step)]

    def _from(self, start: int) -> Locate:
        return lambda row: Place(self._name, start + row + 1, "row")

    def _blocks(self) -> Iterator[pl.DataFrame]:
        return self._whole.iter_slices(self._rows_in(BLOCK_SIZE))

    def _block(self, number: int) -> pl.DataFrame:
        if self._frame is not None or self._spool is None:
            return self._whole.slice(number * (step := self._rows_in(BLOCK_SIZE)), step)
        start, end = self._spool.offsets[number : number + 2]
        return pl.read_ipc_stream(storage.read_range(self._spool.path, start, end - start))

    def _write_spool(self) -> _Spool:
        if self._folder is None:
            folder = tempfile.mkdtemp(prefix="mrflow-frame-")
            weakref.finalize(self, storage.remove, folder)
        else:
            folder = storage.join(self._folder, f"frame-{os.urandom(8).hex()}")
        with storage.open_write(path := storage.join(folder, "rows")) as file:
            sizes = [file.write(serialized(block)) for block in self._blocks()]
        return _Spool(path, (0, *accumulate(sizes)))
