"""The side of a join that is held in memory. Batches of the other side in, joined rows out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Batch, col, hidden, pick
from mrflow.runtime.data.buffer import cut_by_weight
from mrflow.runtime.data.keys import keyed
from mrflow.runtime.operators.join.lookup import Lookup, Members
from mrflow.runtime.operators.reducer import RECORDS, key_counts

if TYPE_CHECKING:
    from mrflow.runtime.operators.join.reducer import JoinReducer

LEFT, RIGHT = 0, 1

_ROW = hidden("held row")


class JoinTable:
    def __init__(self, join: JoinReducer, frame: pl.DataFrame, side: int, memory: int) -> None:
        self._join = join
        self.frame = frame
        self.side = side
        self._keys, self._other_keys = join.keys[side], join.keys[1 - side]
        self._lookup = Lookup(frame[self._keys[0]], memory) if len(self._keys) == 1 else None
        self._memory = memory
        tracked = join.tracks(side)
        self._matched = pl.Series([False]).new_from_index(0, frame.height) if tracked else None

    @property
    def indexed(self) -> bool:
        """Whether a probe costs the same however large the table is."""
        lookup = self._lookup
        only_asks = self._join.filters and self.side == RIGHT
        return lookup is not None and lookup.built and (lookup.unique or only_asks)

    @cached_property
    def counts(self) -> pl.DataFrame:
        return key_counts(self.frame, self._keys)

    @cached_property
    def _most_matches(self) -> int:
        most = self.counts[RECORDS].max() if self._keys else self.frame.height
        return most if isinstance(most, int) else 0

    @cached_property
    def _members(self) -> Members:
        return Members(self.frame[self._keys[0]], self._memory)

    def sift(self, frame: pl.DataFrame) -> pl.DataFrame | None:
        """Drops rows that would give nothing, by the first key. None if there is no cheap way."""
        if not self._keys or self._join.keeps_unmatched(1 - self.side):
            return None
        found = self._members.find(frame[self._other_keys[0]])
        if found is None:
            return None
        return frame if found.sum() == frame.height else frame.filter(found)

    def probe(self, frame: pl.DataFrame) -> Iterator[Batch]:
        found = self._lookup.find(frame[self._other_keys[0]]) if self._lookup else None
        if found is not None and self.indexed:
            return self._by_position(frame, found)
        # The lookup knows one row of each key, which is enough to leave out those that have none.
        if found is not None and not self._join.keeps_unmatched(1 - self.side):
            frame = frame.filter(found.is_not_null()) if found.has_nulls() else frame
        return self._by_hash(frame)

    def _by_position(self, frame: pl.DataFrame, found: pl.Series) -> Iterator[Batch]:
        """`found` has the one row that matches each of the frame's, or null."""
        join, side = self._join, 1 - self.side
        if self._matched is not None:
            self._matched = self._matched.scatter(found.drop_nulls(), True)
        if join.filters or not join.pairs:
            if join.keeps_unmatched(side):
                yield join.unmatched(frame.filter(found.is_null()), side)
            elif join.how == "semi" and side == LEFT:
                yield keyed(frame.filter(found.is_not_null()), self._other_keys)
            return
        if found.has_nulls() and not join.keeps_unmatched(side):
            frame, found = frame.filter(found.is_not_null()), found.drop_nulls()
        # Where every row has a match, the two keys are the same column.
        same = {} if found.has_nulls() else {self._keys[0]: frame[self._other_keys[0]]}
        columns = [
            same[column.name].alias(column.name) if column.name in same else column[found]
            for column in self.frame
        ]
        yield keyed(pick(frame.hstack(columns), join.names), self._other_keys)

    def _by_hash(self, frame: pl.DataFrame) -> Iterator[Batch]:
        join, side = self._join, 1 - self.side
        if self._matched is not None:
            numbered = pick(self.frame, self._keys).with_row_index(_ROW)
            found = _join(numbered, frame, self._keys, self._other_keys, "semi")
            self._matched = self._matched.scatter(found[_ROW], True)
        if join.filters or not join.pairs:
            if join.keeps_unmatched(side):
                rest = _join(frame, self.frame, self._other_keys, self._keys, "anti")
                yield join.unmatched(rest, side)
            elif join.how == "semi" and side == LEFT:
                found = _join(frame, self.frame, self._other_keys, self._keys, "semi")
                yield keyed(found, self._other_keys)
            return
        for part in self._bounded(frame):
            yield keyed(pick(self._pairs(part), join.names), self._other_keys)

    def leftovers(self) -> Iterator[Batch]:
        if self._matched is None:
            return
        if self._join.how == "semi":
            yield keyed(self.frame.filter(self._matched), self._keys)
        else:
            yield self._join.unmatched(self.frame.filter(~self._matched), self.side)

    def _pairs(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self._keys:
            rows = pl.int_range(frame.height * self.frame.height, eager=True)
            outer = frame[rows // max(1, self.frame.height)] if frame.width else None
            inner = self.frame[rows % max(1, self.frame.height)] if self.frame.width else None
            columns = [c for part in (outer, inner) if part is not None for c in part]
            return pl.DataFrame(columns) if columns else pl.DataFrame(height=rows.len())
        outer_join = self._join.keeps_unmatched(1 - self.side)
        return _join(
            frame, self.frame, self._other_keys, self._keys, "left" if outer_join else "inner"
        )

    def _bounded(self, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Cuts a batch so that no part's matches are many more than a batch holds."""
        most = max(
            thresholds.joined_cells // max(1, len(self._join.names)),
            self.frame.height,
            frame.height,
        )
        if frame.height * self.frame.height <= most or frame.height * self._most_matches <= most:
            yield frame
        elif not self._keys:
            step = most // self.frame.height
            yield from (frame.slice(start, step) for start in range(0, frame.height, step))
        else:
            counted = pick(frame, self._other_keys).join(
                self.counts,
                left_on=[col(key) for key in self._other_keys],
                right_on=[col(key) for key in self._keys],
                how="left",
                maintain_order="left",
            )
            yield from cut_by_weight(frame, counted[RECORDS].cast(pl.Int64), most)


def _join(
    left: pl.DataFrame,
    right: pl.DataFrame,
    left_keys: Sequence[str],
    right_keys: Sequence[str],
    how: Literal["inner", "left", "semi", "anti"],
) -> pl.DataFrame:
    left_on, right_on = ([col(key) for key in keys] for keys in (left_keys, right_keys))
    query = left.lazy().join(
        right.lazy(), left_on=left_on, right_on=right_on, how=how, coalesce=False
    )
    return query.collect()
