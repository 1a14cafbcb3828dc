"""Computes a window call for the rows of one chunk."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import polars as pl

from mrflow.runtime.data.batches import counting
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.operators.window import sliding
from mrflow.runtime.operators.window.calls import Frame, Nth, Ranking, WindowCall
from mrflow.runtime.operators.window.partitions import Partitions
from mrflow.runtime.operators.window.sliding import State

_PEERS = Frame("range", 0, 0)


def evaluate(call: WindowCall, rows: Partitions, chunk: int) -> pl.Series:
    if isinstance(call.function, Ranking):
        return _ranking(call, call.function, rows, chunk)
    starts = _edge(rows, chunk, call.frame, call.ordered_by, after=False)
    ends = _edge(rows, chunk, call.frame, call.ordered_by, after=True)
    ends = ends.zip_with(ends > starts, starts)

    def column(each: int) -> pl.Series:
        return rows.frame(each)[call.column or ""].alias("")

    if isinstance(call.function, Nth):
        index = call.function.index
        places, found = (ends if index < 0 else starts) + index, []
        inside = (starts <= places) & (places < ends)
        places = places.clip(lower_bound=0)
        for run, [each] in rows.runs(places):
            found.append(
                column(each).gather((places[run] - rows.edges[each]).set(~inside[run], None))
            )
        return pl.concat(found)
    return pl.concat(
        _aggregated(call.function, call.name, column, rows, starts[run], ends[run], *chunks)
        for run, chunks in rows.runs(starts, ends)
    )


def _edge(rows: Partitions, chunk: int, frame: Frame, keys: int, after: bool) -> pl.Series:
    """Where each row's frame starts, or with `after` where it ends."""
    offset, (first, end) = frame.end if after else frame.start, rows.bounds(chunk)
    if offset is None or (frame.unit == "range" and not keys):
        return end if after else first
    if frame.unit == "range":
        return rows.search(chunk, keys, offset, after)
    places, moved = rows.positions(chunk) + (offset + after), offset + after
    if moved < 0:
        return places.zip_with(places > first, first)
    return places.zip_with(places < end, end) if moved > 1 else places


def _aggregated(
    aggregate: Aggregate,
    name: str,
    column: Callable[[int], pl.Series],
    rows: Partitions,
    starts: pl.Series,
    ends: pl.Series,
    first: int,
    last: int,
) -> pl.Series:
    """For frames that all start in one chunk and all end in one."""
    edges = rows.edges
    if last - first < 2 or not aggregate.combines:
        values = pl.concat(map(column, range(first, last + 1)), rechunk=True)
        return sliding.results(aggregate, values, starts - edges[first], ends - edges[first])

    def total(chunk: int) -> State:
        accumulator = aggregate.accumulator()
        accumulator.add(GroupIds.one(len(values := column(chunk))), values)
        return accumulator.state()

    totals = [rows.summary((name, at), partial(total, at)) for at in range(first + 1, last)]
    between = aggregate.accumulator()
    between.merge(
        GroupIds.one(len(totals)), [pl.concat(part) for part in zip(*totals, strict=True)]
    )
    zeros, head = starts * 0, column(first)
    accumulator, owners = aggregate.accumulator(), GroupIds(counting(len(starts)), len(starts))
    for state in (
        sliding.states(aggregate, head, starts - edges[first], zeros + len(head)),
        [part[zeros] for part in between.state()],
        sliding.states(aggregate, column(last), zeros, ends - edges[last]),
    ):
        accumulator.merge(owners, state)
    return aggregate.finish(accumulator.state())


def _ranking(call: WindowCall, ranking: Ranking, rows: Partitions, chunk: int) -> pl.Series:
    first, end = rows.bounds(chunk)
    peers = partial(_edge, rows, frame=_PEERS, keys=call.ordered_by)
    match ranking.name:
        case "ROW_NUMBER":
            return rows.positions(chunk) - first + 1
        case "RANK":
            return peers(chunk, after=False) - first + 1
        case "PERCENT_RANK":
            return (peers(chunk, after=False) - first) / (end - first - 1).clip(lower_bound=1)
        case "CUME_DIST":
            return (peers(chunk, after=True) - first) / (end - first)
        case "NTILE":  # The first tiles have one row more.
            place, size = rows.positions(chunk) - first, (end - first) // ranking.tiles
            longer = (end - first) % ranking.tiles
            late = (place - longer) // size.clip(lower_bound=1)
            return (place // (size + 1)).zip_with(place < longer * (size + 1), late) + 1

    def new_keys(each: int) -> pl.Series:
        return (peers(each, after=False) == rows.positions(each)).cast(pl.Int64).cum_sum()

    def all_new(each: int) -> int:
        return int(new_keys(each)[-1])

    counts = new_keys(chunk)
    if not chunk:
        return counts - counts[first] + 1
    return counts + sum(rows.summary((call.name, at), partial(all_new, at)) for at in range(chunk))
