"""Declares `parquet()`, which reads by row group and only the columns that are wanted."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby, islice, pairwise
from operator import attrgetter, itemgetter
from typing import TypeVar

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import DATETIME, Schema
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Key, Request, RuntimeFilter
from mrflow.runtime.io.files.reader import Piece, Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.parquet.decoding import Shape, Source, blaming, opened
from mrflow.runtime.io.parquet.footer import Group
from mrflow.runtime.io.parquet.selecting import Selector
from mrflow.runtime.io.parquet.slices import Slice, decoded
from mrflow.runtime.io.parquet.statistics import Bounds, Pruner, bounds_reader, summary
from mrflow.runtime.io.statistics import Statistics
from mrflow.runtime.io.typed import TypedReader, convert, rows_before, without_rows

_SMALL_FILE = 1 << 18  # The driver does not open a file just to learn that it is small.
_EXPANSION = 4
_LAST_INSTANT = 8 * 10**18  # Microseconds, or about 250,000 years.
_LEAST_SHARE = 2 << 20  # Less is not worth a task of its own.
_MOST_FOOTERS, _MOST_GROUPS = 8, 32  # That estimates are made from.
_WEIGHED_GROUPS = 4
_FEWEST_PREVIEWED = 3  # Row groups.
_Item = TypeVar("_Item")


def parquet(load: Load, *, ragged: bool = False) -> Reader:
    """The columns of the files, or those that AS picks by name and casts."""
    return Parquet.of(load, ragged)


def parquetloader(load: Load) -> Reader:
    return parquet(load)


@frozen
class GroupPiece(Piece):
    """Its unit is the row. It says where to find its first row group, to save parsing the rest."""

    group_at: int | None = None
    group_first: int = 0


@frozen
class Parquet(TypedReader):
    columnar = filters = True

    def schema_of(self, file: File) -> Schema:
        return opened(file, self.pig).shape.schema

    def weigh(self, file: File) -> int:
        return file.size * _EXPANSION if file.size <= _SMALL_FILE else _weight(file, self.pig)

    def metadata(self, files: Sequence[File], columns: Sequence[str]) -> Statistics:
        chosen = _spread(files, _MOST_FOOTERS)
        groups = [(s, g) for s, own in (_groups(f, self.pig) for f in chosen) for g in own]
        rows = sum(group.rows for _, group in groups)
        groups = _spread(groups, _MOST_GROUPS)
        seen = sum(group.rows for _, group in groups)
        found = {
            name: summary([self._bounds(source, name)(group) for source, group in groups], seen)
            for name in columns
            if name in self.schema.names and groups
        }
        scale = sum(file.size for file in files) / max(1, sum(file.size for file in chosen))
        return Statistics(rows * scale, found)

    def divide(self, file: File, size: int, request: Request) -> list[Piece]:
        if file.size <= _SMALL_FILE and file.size * _EXPANSION <= size:
            return [Piece(file)]
        if request.slots == 1 and request.predicate is None and _weight(file, self.pig) <= size:
            return [Piece(file)]
        source, groups = _groups(file, self.pig)
        names = self._needed(source, request.columns)
        kept = list(filter(self._pruner(source, request).may_pass, groups))
        weights = list(map(source.shape.scales(names), kept))
        # Equal shares in whole waves, so that no task is left to run alone at the end.
        fewest = max(1, -(-sum(weights) // size))
        in_waves = -(-fewest // request.slots) * request.slots
        shares = max(fewest, min(in_waves, len(kept), sum(weights) // _LEAST_SHARE))
        if shares == 1 and _weight(file, self.pig) <= size:
            return [Piece(file)] if kept else []
        share = sum(weights) / shares
        pieces = []
        before = zip(accumulate(weights), weights, kept, strict=True)
        for _, run in groupby(before, lambda each: (each[0] - each[1] / 2) // share):
            _, run_weights, run_groups = zip(*run, strict=True)
            start, end = run_groups[0].first, run_groups[-1].first + run_groups[-1].rows
            count = (
                min(max(1, sum(run_weights) // size), end - start) if len(run_groups) == 1 else 1
            )
            edges = [start + (end - start) * n // count for n in range(count + 1)]
            pieces += [_piece(source, run_groups[0], *edge) for edge in pairwise(edges)]
        return pieces

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        slices: Iterable[Slice] = (s for piece in pieces for s in self._slices(piece, request))
        for wanted in request.filters:
            if wanted.seeks:
                slices = self._previewed(list(slices), request, wanted)
        selectors: dict[Shape, Selector] = {}
        for batch in self._batches(slices, request):
            source, shape = batch[0].source, batch[0].source.shape
            conversions = self._conversions(source, request.columns)
            names = self._needed(source, request.columns)
            if shape not in selectors:
                may_be_bad = any(v.can_fail or v.warns for v in conversions.values())
                may_be_bad |= not set(names).isdisjoint(shape.int96_columns)
                selectors[shape] = Selector(request, conversions, not may_be_bad)
            for rows in decoded(batch, names, selectors[shape], extent):
                if shape.int96_columns:
                    rows = _within_calendar(rows, shape.int96_columns, bad)
                rows = convert(rows, conversions, bad)
                if late := selectors[shape].late:
                    fails = ~late.holds(rows.frame).fill_null(False)
                    extent.filtered += int(fails.sum())
                    rows = without_rows(rows, fails)
                yield rows

    def _previewed(
        self, slices: list[Slice], request: Request, wanted: RuntimeFilter
    ) -> Iterator[Slice]:
        """Shows it the most promising row group, or the latest rows of a log would come last."""
        name, found = wanted.columns[0], []
        by_file = [(source, list(own)) for source, own in groupby(slices, attrgetter("source"))]
        for source, own in by_file:
            if not any(v.can_fail for v in self._conversions(source, request.columns).values()):
                bounds = map(self._bounds(source, name), (each.group for each in own))
                ends = (known.high if wanted.seeks == "high" else known.low for known in bounds)
                found += [pair for pair in zip(ends, own, strict=True) if pair[0] is not None]
        if len(found) >= _FEWEST_PREVIEWED:
            _, best = (max if wanted.seeks == "high" else min)(found, key=itemgetter(0))
            if best is not slices[0]:
                self._preview(best, request, wanted)
        for source, own in by_file:
            pruner = self._pruner(source, request)
            yield from (each for each in own if pruner.may_pass(each.group))

    def _preview(self, best: Slice, request: Request, wanted: RuntimeFilter) -> None:
        name, tested = wanted.columns[0], request.predicate.columns if request.predicate else ()
        own = Request(tuple({name, *tested}), request.predicate)
        piece = _piece(best.source, best.group, best.start, best.end)
        with tallying(Tally()):
            batches = self.read([piece], own, BadRecords.ignored(), Extent())
            if (rows := next(batches, None)) is not None:
                wanted.preview(rows.frame[name])

    def can_cut(self, files: Sequence[File]) -> bool:
        return True

    def samples(self, files: Sequence[File], count: int, size: int) -> list[Piece]:
        starts = [0, *accumulate(file.size for file in files)]
        found: dict[tuple[int, int], Piece] = {}
        for offset in (starts[-1] * n // count for n in range(count if starts[-1] else 0)):
            index = bisect_right(starts, offset) - 1
            source, groups = _groups(file := files[index], self.pig)
            if total := _row_count(groups):
                start = (offset - starts[index]) * total // file.size
                group = groups[bisect_right(groups, start, key=lambda g: g.first) - 1]
                rows = min(
                    size * total // _weight(file, self.pig),
                    starts[-1] * total // file.size // count,
                )
                end = min(start + max(1, rows), group.first + group.rows)
                found[index, start] = _piece(source, group, start, end)
        return list(found.values())

    def cut(
        self, files: Sequence[File], columns: tuple[str, ...], bounds: Sequence[Key]
    ) -> list[list[Piece]]:
        ranges: list[list[Piece]] = [[]]
        for file in files:
            source, groups = _groups(file, self.pig)
            start, opening = 0, groups[:1]
            for group in groups:
                for row in self._cuts_in(source, group, columns, bounds[len(ranges) - 1 :]):
                    ranges[-1] += [_piece(source, opening[0], start, row)] if start < row else []
                    ranges.append([])
                    start, opening = row, [group]
            ranges[-1] += [_piece(source, each, start, _row_count(groups)) for each in opening]
        return ranges + [[] for _ in range(len(bounds) + 1 - len(ranges))]

    def _cuts_in(
        self, source: Source, group: Group, columns: tuple[str, ...], bounds: Sequence[Key]
    ) -> Iterator[int]:
        """The first row at or past each of the first bounds, for as many as the group has one."""
        if not bounds:
            return
        known, first = self._bounds(source, columns[0])(group), bounds[0][0]
        comparable = first is not None and type(first) is type(known.high) and not known.floats
        if comparable and known.high < first:
            return
        whole = Slice(source, group, group.first, group.first + group.rows)
        conversions, found = self._conversions(source, columns), 0
        for rows in decoded(
            [whole], self._needed(source, columns), Selector(Request(columns), {}, True), Extent()
        ):
            # What is wrong with a record is reported by the task that reads it.
            keys = convert(rows, conversions, BadRecords.ignored())
            for row in accumulate(rows_before(keys.frame, bounds[found:]), max):
                if row == keys.frame.height:
                    break
                found += 1
                yield (keys.locate(row).number or 0) - 1
            if found == len(bounds):
                return

    def _slices(self, piece: Piece, request: Request) -> Iterator[Slice]:
        source = opened(piece.file, self.pig)
        pruner = self._pruner(source, request)  # Its columns are checked even if it has no rows.
        known = (piece.group_at, piece.group_first) if isinstance(piece, GroupPiece) else (None, 0)
        end = sys.maxsize if piece.end is None else piece.end
        with blaming(piece.file):
            for group in source.footer.groups(*known):
                start, stop = max(group.first, piece.start), min(group.first + group.rows, end)
                if start < stop and pruner.may_pass(group):
                    yield Slice(source, group, start, stop)
                if stop == end:
                    return

    def _batches(self, slices: Iterable[Slice], request: Request) -> Iterator[list[Slice]]:
        """Joins row groups, since each batch has a fixed cost in every step."""
        held: list[Slice] = []
        weight, most = 0, request.scale * thresholds.parquet_batch_bytes
        scales: dict[Shape, Callable[[Group], int]] = {}
        # A top-N's first rows may rule out all the others.
        first_alone = any(wanted.seeks for wanted in request.filters)
        for number, each in enumerate(slices):
            shape, group = each.source.shape, each.group
            if shape not in scales:
                scales[shape] = shape.scales(self._needed(each.source, request.columns))
            own = scales[shape](group)
            if held and not (
                shape is held[0].source.shape and weight + own <= most and each.follows(held[-1])
            ):
                yield held
                held, weight = [], 0
            held.append(each)
            weight += own
            # Asking for the next only afterwards lets a runtime filter rule it out.
            if weight + own > most or (first_alone and not number):
                yield held
                held, weight = [], 0
        if held:
            yield held

    def _conversions(self, source: Source, columns: tuple[str, ...]) -> dict[str, Expr]:
        # This is asked for each column of each row group, too often to hash two schemas.
        known = source.shape.conversions
        if (found := known.get(columns)) is None or found[0] is not self:
            found = self, self.conversions(source.file, source.shape.schema, columns)
            known[columns] = found
        return found[1]

    def _needed(self, source: Source, columns: tuple[str, ...]) -> list[str]:
        """The file's columns that these come from, in its order, so that reads are contiguous."""
        values = self._conversions(source, columns).values()
        needed = {name for value in values for name in value.columns}
        return [name for name in source.shape.columns if name in needed]

    def _pruner(self, source: Source, request: Request) -> Pruner:
        return Pruner(source, self._conversions(source, request.columns), request)

    def _bounds(self, source: Source, name: str) -> Callable[[Group], Bounds]:
        return bounds_reader(source, self._conversions(source, (name,))[name])


def _spread(items: Sequence[_Item], count: int) -> list[_Item]:
    """At most so many, evenly spaced, with the first and the last among them."""
    if len(items) <= count:
        return list(items)
    return [items[(len(items) - 1) * n // (count - 1)] for n in range(count)]


@lru_cache(maxsize=16)
def _groups(file: File, pig: bool) -> tuple[Source, list[Group]]:
    source = opened(file, pig)
    with blaming(file):
        return source, list(source.footer.groups())


@lru_cache(maxsize=1 << 16)
def _weight(file: File, pig: bool) -> int:
    """From its first few row groups, since the driver would take long to parse them all."""
    source = opened(file, pig)
    with blaming(file):
        groups = list(islice(source.footer.groups(), _WEIGHED_GROUPS))
    weight = sum(map(source.shape.scales(list(source.shape.columns)), groups))
    rows = sum(group.rows for group in groups)
    total = source.footer.rows or _row_count(_groups(file, pig)[1])
    return weight * max(total, rows) // max(1, rows)


def _row_count(groups: Sequence[Group]) -> int:
    """Some writers leave the total in the footer at 0."""
    return groups[-1].first + groups[-1].rows if groups else 0


def _piece(source: Source, group: Group, start: int, end: int) -> Piece:
    size = source.file.size * (end - start) // max(end, source.footer.rows)
    return GroupPiece(source.file, start, end, size, True, group.at, group.first)


def _within_calendar(rows: Rows, names: Sequence[str], bad: BadRecords) -> Rows:
    """Spark's oldest timestamps overflow in the far future, and would come out as other times."""
    for column in rows.frame:
        if column.name in names and column.dtype == DATETIME.dtype:
            failed = (rows.frame[column.name].to_physical().abs() > _LAST_INSTANT).fill_null(False)
            cause = f"`{column.name}` is outside the range of a datetime"
            bad.add(BadRecord(cause, rows.locate(row)) for row in failed.arg_true())
            rows = without_rows(rows, failed) if failed.any() else rows
    return rows
