"""The side of a join that is held in memory, and that batches of the other side are joined with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, pick, take
from mrflow.runtime.data.groups import GroupIds, by_keys
from mrflow.runtime.data.kernels.grouping import Pairs
from mrflow.runtime.data.kernels.key_table import KeyTable
from mrflow.runtime.data.keys import bounds, flat_keys, keyed

if TYPE_CHECKING:
    from mrflow.runtime.operators.join.reducer import JoinReducer

LEFT, RIGHT = 0, 1


class HeldSide:
    """The rows of one side, and a table of their keys."""

    def __init__(self, join: JoinReducer, frame: pl.DataFrame, side: int) -> None:
        self._join, self.frame, self.side = join, frame, side
        self._keys, self._other_keys = join.keys[side], join.keys[1 - side]
        self._table = KeyTable()
        self._parts: dict[int, KeyTable] = {}

    def find(self, keys: Iterable[pl.Series]) -> pl.Series:
        """The id of each key, or null."""
        return by_keys(self._table.find, list(keys))

    def contains(self, keys: Iterable[pl.Series], surely: bool = True) -> pl.Series:
        """Unless `surely`, it is true for a few more."""
        return by_keys(partial(self._table.contains, surely=surely), list(keys))

    def values_of_key(self, part: int) -> KeyTable:
        """Those of one column of the key."""
        if part not in self._parts:
            self._parts[part] = KeyTable()
            self._parts[part].add(flat_keys([self.frame[self._keys[part]]]))
        return self._parts[part]

    @cached_property
    def key_bounds(self) -> tuple[Any, Any]:
        return bounds(self.frame[self._keys[0]])


class JoinTable(HeldSide):
    def __init__(self, join: JoinReducer, frame: pl.DataFrame, side: int) -> None:
        super().__init__(join, frame, side)
        self._groups = GroupIds.one(frame.height)  # Without keys, every row matches every row.
        if self._keys:
            ids = self._table.add(flat_keys(frame[key] for key in self._keys))
            self._groups = GroupIds(ids, self._table.count)
        tracked = join.tracks(side)  # Then this says whether each key has been matched.
        self._matched = (
            pl.Series([False]).new_from_index(0, self._groups.groups) if tracked else None
        )

    @cached_property
    def _arranged(self) -> tuple[pl.Series, pl.Series]:
        return self._groups.arranged()

    def probe(self, frame: pl.DataFrame, bad: BadRecords) -> Iterator[Batch]:
        join, side = self._join, 1 - self.side
        if self._keys and self._matched is None and (join.filters or not join.pairs):
            yield from join.by_matches(
                frame, side, self.contains(frame[k] for k in self._other_keys)
            )
            return
        if self._keys:
            found = self.find(frame[key] for key in self._other_keys)
        else:
            found = GroupIds.one(frame.height).ids
        if self._matched is not None:
            self._matched = self._matched.scatter(found.drop_nulls(), True)
        if join.filters or not join.pairs:
            yield from join.by_matches(frame, side, found.is_not_null())
            return
        outer = join.keeps_unmatched(side)
        if found.has_nulls() and not outer:
            frame, found = frame.filter(found.is_not_null()), found.drop_nulls()
        if self._keys and self._groups.groups == self.frame.height:  # A key's id is its row.
            yield self._joined(frame, found)
            return
        order, starts = self._arranged
        pairs = Pairs(starts[found], starts[found + 1], outer)
        while taken := pairs.take(max(1, thresholds.joined_cells // max(8, len(join.names)))):
            yield self._joined(take(frame, taken[0]), order[taken[1]])

    def _joined(self, frame: pl.DataFrame, rows: pl.Series) -> Batch:
        """`rows` has the held row for each of the frame's, or null."""
        # Where every row has a match, the keys of the two sides are the same columns.
        pairs = () if rows.has_nulls() else zip(self._keys, self._other_keys, strict=True)
        same = {
            own: frame[other].alias(own)
            for own, other in pairs
            if not frame[other].dtype.is_float()
        }
        columns = [same[c.name] if c.name in same else c[rows] for c in self.frame]
        return keyed(pick(frame.hstack(columns), self._join.names), self._other_keys)

    def leftovers(self) -> Iterator[Batch]:
        if self._matched is not None:
            yield from self._join.by_matches(self.frame, self.side, self._matched[self._groups.ids])
