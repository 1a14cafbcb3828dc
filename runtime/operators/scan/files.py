"""Reads an input split by split, and verifies what was guessed or claimed about it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace

import polars as pl

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import BadRecords, number_place
from mrflow.runtime.data.batches import Batch, Place, Site, pick, shown
from mrflow.runtime.data.keys import ascending, encoded, key_text
from mrflow.runtime.expressions.tree import all_of
from mrflow.runtime.io.base import Extent, Input, Request, Split
from mrflow.runtime.shuffle.context import Context, Settings
from mrflow.runtime.shuffle.files import Summary
from mrflow.runtime.shuffle.job import Source, TaskSplit

_SAMPLE_BYTES = 48 << 10
_PLACES_PER_SAMPLE = 16
_FEWEST_SAMPLES, _MOST_SAMPLES = 16, 256


@frozen
class Edge:
    """The key of the first or last row of some rows."""

    code: bytes
    text: str
    place: Place | None  # Of a first row. Finding it takes time, and a last row is never blamed.


@record
class SplitBoundary:
    """What reading a split showed about its two ends."""

    extent: Extent = field(default_factory=Extent)
    first: Edge | None = None
    last: Edge | None = None
    in_range: bool = False  # It is held to a range of keys, so `first` is never blamed.

    def follows(self, before: SplitBoundary) -> bool:
        guess = self.extent.guessed_start
        return guess is None or guess == before.extent.end


@frozen
class Scan(Source):
    input: Input
    request: Request
    schema: Schema  # Of its batches. The columns beyond the request are null.
    sorted_by: tuple[str, ...] = ()
    site: Site | None = None
    again: bool = False  # Another scan reads the same records, and reports the bad ones.

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.input,)

    @property
    def guesses(self) -> bool:
        return True

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        request = replace(self.request, slots=settings.slots)
        return self.input.splits(settings.split_size, request) or [None]

    def batches(self, piece: Split | None, context: Context) -> Iterator[Batch]:
        context.boundary = SplitBoundary()
        if piece is not None:
            coded = tuple(name for name in context.coded_keys if name not in self.sorted_by)
            request = replace(self.request, filters=tuple(context.filters), coded=coded)
            yield from replace(self, request=request).read(piece, context, context.boundary)

    def review(
        self, pieces: Sequence[Split], boundaries: Sequence[SplitBoundary | None]
    ) -> Mapping[int, TaskSplit]:
        task = len(boundaries) - 1
        if (
            task == 0
            or (boundary := boundaries[task]) is None
            or (before := boundaries[task - 1]) is None
        ):
            return {}
        if not boundary.follows(before) and before.extent.end is not None:
            return {task: self.input.restart(pieces[task], before.extent.end)}
        if boundary.first is not None:
            earlier = (boundaries[n] for n in reversed(range(task)))
            self.check_order(next((s.last for s in earlier if s and s.last), None), boundary.first)
        return {}

    def read(self, split: Split, context: Context, boundary: SplitBoundary) -> Iterator[Batch]:
        context.measurements.input_bytes += split.size
        bad = BadRecords.ignored() if self.again else context.bad.at(self.site)
        request = replace(self.request, scale=context.settings.batch_scale)
        batches = self.input.read(split, request, bad, boundary.extent)
        measured, extent = context.measurements, boundary.extent
        for batch in _uncounted(batches) if self.again else batches:
            measured.input_records += batch.frame.height + extent.filtered
            extent.filtered = 0
            if not batch.frame.height:
                continue
            if self.sorted_by:
                self._verify(batch, boundary)
            yield self.widened(batch)
        measured.input_records += extent.filtered

    def widened(self, batch: Batch) -> Batch:
        """With nulls for the columns that are not read."""
        frame = batch.frame
        if unread := tuple(f for f in self.schema if f.name not in self.request.columns):
            frame = frame.hstack(Schema(unread).empty().clear(frame.height))
        return batch.of(pick(frame, self.schema.names))

    def check_order(self, before: Edge | None, after: Edge) -> None:
        if before is not None and after.place is not None and after.code < before.code:
            claim = ", ".join(map(shown, self.sorted_by))
            raise RunError(
                f"{self.site}: the input is not sorted by {claim}: at {number_place(after.place)},"
                f" {after.text} comes after {before.text}",
                "sort it, or remove SORTED BY",
            )

    def _verify(self, batch: Batch, boundary: SplitBoundary) -> None:
        keys = pick(batch.frame, self.sorted_by)
        order = ascending(self.sorted_by)

        def edge(row: int) -> Edge:
            code = encoded(keys.slice(row, 1), order)[0]
            return Edge(code, key_text(keys.row(row)), batch.locate(row))

        first, last = encoded(keys.head(1).vstack(keys.tail(1)), order)
        if boundary.first is None:
            boundary.first = Edge(first, "", None) if boundary.in_range else edge(0)
        if boundary.last is not None and first < boundary.last.code:
            self.check_order(boundary.last, edge(0))
        values: pl.Series = keys.to_series()
        if keys.width > 1 or values.has_nulls() or not values.dtype.is_numeric():
            values = encoded(keys, order)
        falls = values.slice(1) < values.slice(0, keys.height - 1)
        if falls.any():
            row = falls.arg_true()[0]
            self.check_order(edge(row), edge(row + 1))
        boundary.last = Edge(last, key_text(keys.row(-1)), None)

    def __str__(self) -> str:
        columns, predicate = ", ".join(map(shown, self.request.columns)), self.request.predicate
        applied = () if predicate is None else self.input.applied(predicate)
        return f"Load({self.input}: {columns}{f'; where {all_of(applied)}' if applied else ''})"


def _uncounted(batches: Iterator[Batch]) -> Iterator[Batch]:
    while True:
        with tallying(Tally()):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


@frozen
class ScanSample(Source):
    """Small splits from all over an input. A wrong guess only makes the sample less even."""

    scan: Scan

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        source, count = self.scan.input, max(settings.partitions // 4, _FEWEST_SAMPLES)
        count, each = min(count, _MOST_SAMPLES), 1 if source.columnar else _PLACES_PER_SAMPLE
        # Neighbouring rows often have like keys, so a sample of text is drawn from many places.
        # One more keeps them from falling at the same offsets in files of one size.
        places = source.samples(count * each + 1, _SAMPLE_BYTES // each)
        samples = [tuple(places[at : at + each]) for at in range(0, len(places), each)]
        tasks = min(settings.slots, 2 * len(samples) // _FEWEST_SAMPLES or 1)
        return [tuple(samples[task::tasks]) for task in range(tasks)]

    def batches(self, piece: tuple[tuple[Split, ...], ...], context: Context) -> Iterator[Batch]:
        scan = self.scan
        for places in piece:
            # Whatever is wrong with the input is reported when it is read in full.
            with suppress(RunError):
                for batch in scan.input.read_samples(places, scan.request, context.bad):
                    yield scan.widened(batch)

    def __str__(self) -> str:
        return f"Sample({self.scan.input})"
