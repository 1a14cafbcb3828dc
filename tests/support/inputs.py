"""Reads an input as a run would, split by split and with each guessed start verified."""

import sys
from dataclasses import dataclass, field

import polars as pl

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.data.bad_records import BadRecords, number_place
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.loaders import open_input


@dataclass
class Reading:
    rows: list = field(default_factory=list)
    places: list = field(default_factory=list)  # Of the rows, as (path, line).
    bad: list = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    restarts: int = 0
    batches: int = 0

    @property
    def bad_lines(self):
        return [(number_place(record.place).number, record.cause) for record in self.bad]


class _Collecting(BadRecords):
    def __init__(self):
        super().__init__(sys.maxsize, None)
        self.records = []

    def add(self, records):
        self.records += records


def load(path, format=None, declared=None, *arguments, pig=False, **options):
    """`declared` is a dict of names and types."""
    fields = declared and list(declared.items())
    return open_input(str(path), format, arguments, options, fields, pig=pig)


def read(source, size=sys.maxsize, columns=None, places=False, strict=False):
    """If `strict`, the first bad record raises."""
    request = Request(source.schema.names if columns is None else tuple(columns))
    return read_splits(source, source.splits(size, request), request, places, strict)


def read_splits(source, splits, request, places=False, strict=False, verify=True):
    reading, end = Reading(), None
    for split in splits:
        batches, bad, extent, tally = _attempt(source, split, request, strict)
        if verify and extent.guessed_start not in (None, end):
            reading.restarts += 1
            split = source.restart(split, end)
            batches, bad, extent, tally = _attempt(source, split, request, strict)
        end = extent.end
        reading.bad += [] if strict else bad.records
        reading.tally.warnings += tally.warnings
        reading.batches += len(batches)
        for batch in batches:
            frame = batch.frame
            assert frame.schema == pl.Schema(source.schema.select(request.columns).dtypes)
            reading.rows += frame.rows() if frame.width else [()] * frame.height
            located = (number_place(batch.locate(row)) for row in range(frame.height * places))
            reading.places += [(place.path, place.number) for place in located]
    return reading


def _attempt(source, split, request, strict):
    bad, extent, tally = BadRecords(0, None) if strict else _Collecting(), Extent(), Tally()
    with tallying(tally):
        return list(source.read(split, request, bad, extent)), bad, extent, tally
