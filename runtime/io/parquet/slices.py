"""Turns slices of row groups into batches of the rows that pass a scan's predicate."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Container, Iterator, Mapping
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data import dictionaries
from mrflow.runtime.data.batches import Place
from mrflow.runtime.data.kernels.pages import Selection
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent
from mrflow.runtime.io.files.reader import Rows
from mrflow.runtime.io.parquet.columns import Coding, FlatColumn
from mrflow.runtime.io.parquet.decoding import Chunks, Source, blaming
from mrflow.runtime.io.parquet.footer import Group
from mrflow.runtime.io.parquet.selecting import Selector, selected


class Slice(NamedTuple):
    """The rows of a file from `start` to `end`, which are all in one row group."""

    source: Source
    group: Group
    start: int
    end: int

    def follows(self, before: Slice) -> bool:
        """Whether the two can be decoded as one: no rows of theirs are skipped or come twice."""
        end = before.group.first + before.group.rows
        whole = self.start == self.group.first and before.end == end
        return whole and (self.source.file != before.source.file or self.start >= before.end)


def decoded(
    slices: list[Slice], names: list[str], selector: Selector, extent: Extent
) -> Iterator[Rows]:
    """Only the first slice may start inside its row group, and only the last may end inside."""
    tested = list(filter(selector.columns.__contains__, names)) if selector.finds_none else names
    if len(tested) < len(names):
        # As in a search for a few rows. The other columns then need not even be fetched.
        passed_over = Extent()
        if not any(True for _ in _decoded(slices, tested, selector, passed_over)):
            extent.filtered += passed_over.filtered
            return
    yield from _decoded(slices, names, selector, extent)


def _decoded(
    slices: list[Slice], names: list[str], selector: Selector, extent: Extent
) -> Iterator[Rows]:
    files = [each.source.file for each in slices]
    starts = [0, *accumulate(each.end - each.start for each in slices)]
    skipped = slices[0].start - slices[0].group.first

    def locate(start: int, selection: Selection, place: int) -> Place:
        row = start + selection.row(place)
        index = bisect_right(starts, row) - 1
        return Place(files[index].name, slices[index].start + row - starts[index] + 1, "row")

    def runs(selection: Selection) -> list[tuple[File, int]]:
        edges = pairwise(map(selection.below, starts))
        return [(file, end - start) for file, (start, end) in zip(files, edges, strict=True)]

    with blaming(*files):
        chunks = Chunks([(each.source, each.group) for each in slices], names)
        flat = chunks.flat
        count = 1 if len(slices) > 1 else _batch_count(slices[0], names)
        for start, end in pairwise(starts[-1] * n // count for n in range(count + 1)):
            for column in flat.values():
                column.move_on(0 if start else skipped, end - start)
            others = chunks.decode_rest(skipped + start, end - start)
            dictionaries.forget()
            selection, known = selector.select(end - start, flat, others)
            extent.filtered += end - start - selection.count
            if selection.count:
                coded = _codings(selector, selection, flat, known)
                known |= {name: coding.codes for name, coding in coded.items()}
                columns = [
                    known[name] if name in known else selected(name, selection, flat, others)
                    for name in names
                ]
                frame = pl.DataFrame(columns) if columns else others
                file = files[0] if len(slices) == 1 else partial(runs, selection)
                try:
                    sparse = 4 * selection.count < end - start
                    entries = {selector.coded[n]: each.dictionary for n, each in coded.items()}
                    yield Rows(frame, partial(locate, start, selection), file, sparse, entries)
                finally:
                    dictionaries.forget()


def _codings(
    selector: Selector, selection: Selection, flat: Mapping[str, FlatColumn], known: Container[str]
) -> dict[str, Coding]:
    """Of the columns that are not worth decoding."""
    rows = selection.count
    return {
        name: Coding(column, column.stretches(selection), selection)
        for name in (selector.coded if rows >= thresholds.coded_rows else ())
        if name not in known and (column := flat.get(name)) and column.is_coded(rows)
    }


def _batch_count(of: Slice, names: list[str]) -> int:
    rows = of.end - of.start
    weight = of.source.shape.scales(names)(of.group) * rows // of.group.rows
    return min(-(-weight // thresholds.parquet_batch_bytes), rows)
