"""The held side of a join with a condition. It is sorted, so that a probe searches for its matches.

With `ON x BETWEEN lo AND hi`, either side may be the held one. Points are searched for both ends of
an interval. Intervals are searched by `lo`, and then walked by `hi`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import Batch, counting, pick, take
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.data.kernels import ranges
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.grouping import Pairs
from mrflow.runtime.data.keys import Ranks, flat_keys, keyed, order_of
from mrflow.runtime.expressions.prepared import Prepared
from mrflow.runtime.expressions.tree import Expr, all_of, conjuncts
from mrflow.runtime.operators.join.conditions import Comparison, inequalities
from mrflow.runtime.operators.join.table import LEFT, HeldSide

if TYPE_CHECKING:
    from mrflow.runtime.operators.join.reducer import JoinReducer

# Rows of a probe, and the held rows that they meet.
Matches = Iterator[tuple[pl.Series, pl.Series]]


def _values(frame: pl.DataFrame, column: Expr) -> pl.Series:
    [name] = column.columns
    return frame[name]


def no_rows(count: int) -> pl.Series:
    return pl.Series([False]).new_from_index(0, count)


class OrderedTable(HeldSide):
    def __init__(self, join: JoinReducer, frame: pl.DataFrame, side: int) -> None:
        assert join.condition is not None
        super().__init__(join, frame, side)
        self.matched = no_rows(frame.height) if join.tracks(side) else None
        found = inequalities(join.condition, set(join.schemas[side].names))
        self._bounds, self._reach = _searched(list(found.values()))
        used = [*self._bounds, *filter(None, [self._reach])]
        rest = tuple(part for part in conjuncts(join.condition) if found.get(part) not in used)
        self._rest = Prepared({"holds": all_of(rest)}) if rest else None
        self._rest_reads = all_of(rest).columns if rest else frozenset()

        rows = counting(frame.height)
        for column in (_values(frame, each.own) for each in used):
            rows = rows.filter(column[rows].is_not_null()) if column.has_nulls() else rows
        groups = GroupIds.one(len(rows))
        if self._keys:
            ids = self._table.add(flat_keys(frame[key][rows] for key in self._keys))
            groups = GroupIds(ids, self._table.count)
        order, self._starts = groups.arranged()
        if self._bounds:
            first = _values(frame, self._bounds[0].own)[rows]
            order = order_of([groups.ids, first], [False, False])
            self._ranks = Ranks(first)
            self._sorted = Column(self._ranks.of(first[order]))
        self._rows = rows[order]
        if self._reach:
            second = _values(frame, self._reach.own)[self._rows]
            self._reach_ranks = Ranks(second)
            self._reaches = Column(self._reach_ranks.of(second, self._reach.own_is_less))
            self._jumps = Column(ranges.previous_greater(self._reaches))

    def probe(self, frame: pl.DataFrame, bad: BadRecords) -> Iterator[Batch]:
        matched = no_rows(frame.height)
        yield from self.pairs(frame, matched, bad)
        yield from self._join.by_matches(frame, 1 - self.side, matched)

    def pairs(self, frame: pl.DataFrame, matched: pl.Series, bad: BadRecords) -> Iterator[Batch]:
        """The joined rows. It sets `matched` for the rows of the frame that have any."""
        join = self._join
        for rows, held in self._matches(frame, bad):
            if join.tracks(1 - self.side):
                matched.scatter(rows, True)
            if self.matched is not None:
                self.matched.scatter(held, True)
            if join.pairs and not join.filters:
                each_once = len(rows) == frame.height and rows.equals(counting(len(rows)))
                both = (frame if each_once else take(frame, rows)).hstack(take(self.frame, held))
                yield keyed(pick(both, join.names), self._other_keys)

    def leftovers(self) -> Iterator[Batch]:
        if self.matched is not None:
            yield from self._join.by_matches(self.frame, self.side, self.matched)

    def _matches(self, frame: pl.DataFrame, bad: BadRecords) -> Matches:
        for rows, held in self._candidates(frame):
            if self._rest is not None:
                sides = ((frame, rows), (self.frame, held))
                read = [c[at] for side, at in sides for c in side if c.name in self._rest_reads]
                pairs = pl.DataFrame(read) if read else pl.DataFrame(height=len(rows))
                result = self._rest.evaluate(pairs)
                holds = result.frame.to_series().cast(pl.Boolean)
                if result.failed is not None:
                    holds &= ~result.failed
                    place = keyed(frame, self._other_keys).locate
                    bad.add(
                        BadRecord(r.cause, place(rows[r.row]), r.detail, r.site, r.hint)
                        for r in (result.rejections if self._join.pairs else ())
                    )
                rows, held = rows.filter(holds), held.filter(holds)
            yield rows, held

    def _candidates(self, frame: pl.DataFrame) -> Matches:
        """The pairs that have equal keys, and satisfy the comparisons that are searched for."""
        join, ids = self._join, GroupIds.one(frame.height).ids
        if self._keys:
            ids = self.find(frame[key] for key in self._other_keys)
        for each in (*self._bounds, *filter(None, [self._reach])):
            if (column := _values(frame, each.other)).has_nulls():
                ids = ids.set(column.is_null(), None)
        starts, ends = self._starts[ids].fill_null(0), self._starts[ids + 1].fill_null(0)
        for bound in self._bounds:
            targets = Column(self._ranks.of(_values(frame, bound.other)))
            after = bound.own_is_less != bound.strict
            found = ranges.search(self._sorted, Column(starts), Column(ends), targets, after)
            starts, ends = (starts, found) if bound.own_is_less else (found, ends)
        # One match may be all that matters: the nearest, or any.
        if join.nearest or (join.filters and self.side != LEFT and self._is_exact):
            rows = (starts < ends).arg_true()
            last = self._bounds and self._bounds[0].own_is_less
            yield rows, self._rows[ends[rows] - 1 if last else starts[rows]]
            return
        pairs: Pairs | ranges.Reaching = Pairs(starts, ends, False)
        if reach := self._reach:
            wanted = self._reach_ranks.of(_values(frame, reach.other), reach.own_is_less)
            if reach.strict:  # The greatest rank has nothing above it.
                ends, wanted = ends * (wanted + 1 > 0), wanted + 1
            columns = map(Column, (starts, ends, wanted))
            pairs = ranges.Reaching(self._reaches, self._jumps, *columns)
        while taken := pairs.take(max(1, thresholds.joined_cells // max(8, len(join.names)))):
            yield taken[0], self._rows[taken[1]]

    @property
    def _is_exact(self) -> bool:
        """Whether every row in a searched range matches."""
        return self._rest is None and self._reach is None


def _searched(comparisons: list[Comparison]) -> tuple[list[Comparison], Comparison | None]:
    """The bounds on the column to sort by, and one comparison of another column to walk by."""
    if not comparisons:
        return [], None

    def sides_bounded(first: Comparison) -> tuple[int, bool]:
        sides = {each.own_is_less for each in comparisons if each.own == first.own}
        return len(sides), first.own_is_less

    column = max(comparisons, key=sides_bounded).own
    others = [each for each in comparisons if each.own != column]
    return [each for each in comparisons if each.own == column], next(iter(others), None)
