"""Reads the rows that an earlier program of the same run has kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, pick
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import Setback
from mrflow.runtime.io.base import Extent, Input, Request, Split
from mrflow.runtime.io.statistics import SAMPLE_BLOCKS, ColumnStatistics, Statistics, from_samples
from mrflow.runtime.shuffle.files import LostOutput, Segment, blocks_of, read_blocks


@frozen
class KeptSplit:
    segments: tuple[Segment, ...]

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)


@frozen
class KeptInput(Input):
    name: str
    columns: Schema
    alias: str | None = None
    segments: tuple[Segment, ...] | None = None  # None until that program has run.

    @property
    def schema(self) -> Schema:
        return self.columns

    def __str__(self) -> str:
        return f"{self.alias or self.name}, as computed before"

    def size(self) -> int | None:
        return None if self.segments is None else KeptSplit(self.segments).size

    def fingerprint(self) -> str:
        return repr([(storage.name(each.path), each.checksum) for each in self.segments or ()])

    def statistics(self, columns: Sequence[str]) -> Statistics | None:
        if self.segments is None:
            return None
        try:
            blocks = [block for segment in self.segments for block in blocks_of("kept", segment)]
            spread = blocks[:: -(-len(blocks) // SAMPLE_BLOCKS) or 1]
            samples = [pick(frame, columns) for frame in read_blocks(spread)]
        except (LostOutput, OSError):  # The task that reads it reports that.
            return None
        known = {name: ColumnStatistics(distinct=0) for name in columns}
        return from_samples(Statistics(sum(block.rows for block in blocks), known), samples)

    def splits(self, size: int, request: Request) -> list[Split]:
        packs: list[list[Segment]] = []
        room = 0
        for segment in self.segments or ():
            if room <= 0:
                packs.append([])
                room = size
            packs[-1].append(segment)
            room -= segment.size
        return [KeptSplit(tuple(pack)) for pack in packs]

    def read(
        self, split: KeptSplit, request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Batch]:
        return (Batch(pick(frame, request.columns)) for frame in kept_frames(split.segments))


def kept_frames(segments: tuple[Segment, ...]) -> Iterator[pl.DataFrame]:
    try:
        for segment in segments:
            yield from read_blocks(list(blocks_of("kept", segment)))
    except LostOutput as lost:
        # Some of its rows are in use already, and a task that ran again might give others.
        storage.remove(lost.path)
        raise Setback(lost.message, "--resume makes it again") from lost
