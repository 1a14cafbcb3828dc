"""Sorted inputs, cut at the same keys, so that each task holds all the rows of its keys."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, pick
from mrflow.runtime.data.keys import ascending, encoded, sort
from mrflow.runtime.io.base import Input, Request, Split
from mrflow.runtime.operators.scan.files import Scan, SplitBoundary
from mrflow.runtime.operators.sides import Side
from mrflow.runtime.operators.wiring import run_steps
from mrflow.runtime.shuffle.context import Context, Settings
from mrflow.runtime.shuffle.files import Summary
from mrflow.runtime.shuffle.job import Source, Step, TaskSplit
from mrflow.runtime.shuffle.rows import Rows

_SAMPLE_BYTES = 4 << 10
_MOST_RANGES = 4096


@frozen
class KeyRange:
    """For each input, the splits that should hold the keys from `low` up to `high`."""

    splits: tuple[tuple[Split, ...], ...]
    low: bytes | None = None
    high: bytes | None = None


@record
class RangeBoundary:
    inputs: list[list[SplitBoundary]]
    strayed: bool = False  # A row lay outside the range.


@frozen
class KeyRanges(Source):
    """Pushes the rows of the first input. Joins fetch the others as `SameRange` sides.

    A cut can be wrong for two reasons: the input is not sorted, or the cut fell inside a quoted
    field. One task then reads everything, and so finds either the break or the right answer.
    """

    scans: tuple[Scan, ...]
    width: int  # How many of the columns that they are sorted by make the key.

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(scan.input for scan in self.scans)

    @property
    def guesses(self) -> bool:
        return True

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        sizes = [scan.input.size() or 0 for scan in self.scans]
        largest = self.scans[sizes.index(max(sizes))]
        count = min(_MOST_RANGES, -(-sum(sizes) // settings.stretch))
        bounds = self._bounds(largest, count) if count > 1 else None
        if bounds is None:
            return [self._everything()]
        cuts = [scan.input.cut(self._key(scan), bounds.rows()) for scan in self.scans]
        codes = [None, *encoded(bounds, ascending(bounds.columns)), None]
        return [
            KeyRange(tuple(tuple(cut[n]) for cut in cuts), codes[n], codes[n + 1])
            for n in range(bounds.height + 1)
        ]

    def batches(self, piece: KeyRange, context: Context) -> Iterator[Batch]:
        return read_range(self.scans[0], 0, context)

    def review(
        self, pieces: Sequence[KeyRange], boundaries: Sequence[RangeBoundary | None]
    ) -> Mapping[int, TaskSplit]:
        boundary = boundaries[-1]
        if boundary is None or (not boundary.strayed and self._tiles(boundaries)):
            return {}
        nothing = KeyRange(((),) * len(self.scans))
        return {task: nothing if task else self._everything() for task in range(len(pieces))}

    def _tiles(self, boundaries: Sequence[RangeBoundary | None]) -> bool:
        """Whether each split of the last task started where the one before it ended."""
        assert boundaries[-1] is not None
        for n, own in enumerate(boundaries[-1].inputs):
            earlier = (boundaries[task] for task in reversed(range(len(boundaries) - 1)))
            before = next((s.inputs[n][-1] for s in earlier if s and s.inputs[n]), None)
            for boundary in own:
                if before is not None and not boundary.follows(before):
                    return False
                before = boundary
        return True

    def _everything(self) -> KeyRange:
        return KeyRange(tuple(tuple(s.input.splits(sys.maxsize, s.request)) for s in self.scans))

    def _key(self, scan: Scan) -> tuple[str, ...]:
        return scan.sorted_by[: self.width]

    def _bounds(self, scan: Scan, count: int) -> pl.DataFrame | None:
        key, frames = self._key(scan), []
        samples, ignored = scan.input.samples(count, _SAMPLE_BYTES), BadRecords.ignored()
        with suppress(RunError):  # It is reported when the input is read in full.
            for batch in scan.input.read_samples(samples, Request(key), ignored):
                frames.append(pick(batch.frame, key))
        if not (rows := sum(frame.height for frame in frames)):
            return None
        middles = [(2 * n + 1) * rows // (2 * count) for n in range(1, count)]
        return sort(pl.concat(frames)[middles].unique(), ascending(key))

    def __str__(self) -> str:
        return f"{self.scans[0]} by key range"


@frozen
class SameRange(Side):
    """The task's key range of another sorted input, after some steps."""

    scan: Scan
    index: int  # Among the scans of the source.
    steps: tuple[Step, ...]

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for step in self.steps for name in step.reads)

    def rows(self, context: Context) -> Rows:
        return run_steps(self.steps, read_range(self.scan, self.index, context), context)

    def __str__(self) -> str:
        return " -> ".join(map(str, (f"the same range of {self.scan}", *self.steps)))


def read_range(scan: Scan, index: int, context: Context) -> Iterator[Batch]:
    """Verifies that the rows ascend, and that each lies in the task's range."""
    piece: KeyRange = context.attempt.piece
    if context.boundary is None:
        context.boundary = RangeBoundary([[] for _ in piece.splits])
    last = None
    for split in piece.splits[index]:
        boundary = SplitBoundary(last=last, in_range=True)
        context.boundary.inputs[index].append(boundary)
        for batch in scan.read(split, context, boundary):
            # The code of a key starts with the code of its leading part, which decides these.
            assert boundary.first is not None and boundary.last is not None
            low, high = boundary.first.code, boundary.last.code
            if (piece.low and low < piece.low) or (piece.high and high >= piece.high):
                context.boundary.strayed = True
                raise RunError(f"a row of {scan.input} lies outside the key range it was cut for")
            yield batch
        last = boundary.last
