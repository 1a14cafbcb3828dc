"""Sorted rows that a window reads at any position, with only a few chunks of them in memory.

They are either any number of partitions in one chunk, or one partition in any number of chunks.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import polars as pl

from mrflow.runtime.data.batches import hidden
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.data.kernels import ranges
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.keys import SortKey, encoded
from mrflow.runtime.shuffle.rows import Rows

T = TypeVar("T")
Offset = int | float

_PARTITION = hidden("partition")
_DAY_MICROSECONDS = 86_400_000_000
_RECENT = 12


class Partitions:
    def __init__(
        self,
        chunks: Sequence[Rows],
        order: Sequence[SortKey],
        groups: GroupIds | None = None,
        summaries: dict[Any, Any] | None = None,
    ) -> None:
        """`groups` has the partition of each row of the only chunk."""
        self._chunks, self._order, self._groups = chunks, order, groups
        self.edges = [0, *accumulate(chunk.count for chunk in chunks)]
        self._summaries = {} if summaries is None else summaries
        self._recent: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self._chunks)

    def summary(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something small about a chunk, which is kept for good."""
        if key not in self._summaries:
            self._summaries[key] = make()
        found: T = self._summaries[key]
        return found

    def recent(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something as large as a chunk, which is kept for a while."""
        found: T = self._recent.pop(key) if key in self._recent else make()
        self._recent[key] = found
        if len(self._recent) > _RECENT:
            del self._recent[next(iter(self._recent))]
        return found

    def frame(self, chunk: int) -> pl.DataFrame:
        return self.recent(chunk, self._chunks[chunk].load)

    def positions(self, chunk: int) -> pl.Series:
        return pl.int_range(self.edges[chunk], self.edges[chunk + 1], eager=True)

    def bounds(self, chunk: int) -> tuple[pl.Series, pl.Series]:
        """Where the partition of each row starts and ends."""

        def find() -> tuple[pl.Series, pl.Series]:
            if self._groups is not None:
                edges, ids = self._groups.arranged()[1], self._groups.ids
                return edges[ids], edges[1:][ids]
            edges, count = pl.Series([0, self.edges[-1]]), self._chunks[chunk].count
            return edges.new_from_index(0, count), edges.new_from_index(1, count)

        return self.recent(("bounds", chunk), find)

    def runs(self, *positions: pl.Series) -> Iterator[tuple[slice, list[int]]]:
        """Cuts columns of ascending positions where any passes into another chunk."""
        start, count = 0, len(positions[0])
        while start < count:
            chunks = [min(bisect_right(self.edges, p[start]), len(self)) - 1 for p in positions]
            end = min(
                count if chunk + 1 == len(self) else int(p.search_sorted(self.edges[chunk + 1]))
                for p, chunk in zip(positions, chunks, strict=True)
            )
            yield slice(start, end), chunks
            start = end

    def search(self, chunk: int, keys: int, offset: Offset, after: bool) -> pl.Series:
        """For each row, the first whose leading keys are at least its own, or above them.

        The last of those keys is first moved by `offset`, in the direction of the order.
        """
        numeric, found = bool(offset), []
        targets = self._codes(chunk, keys, numeric, offset)

        def last(each: int) -> bytes:
            code: bytes = self.summary(
                ("last", each, keys, numeric), lambda: self._codes(each, keys, numeric)[-1]
            )
            return code

        while len(targets):
            bisect, count = bisect_right if after else bisect_left, len(targets)
            at = bisect(range(len(self) - 1), targets[0], key=last)
            if at + 1 < len(self):
                count = ranges.merged_places(
                    Column(targets), Column(pl.Series([last(at)])), not after
                )[0]
            codes = Column(self._codes(at, keys, numeric))
            found.append(
                ranges.merged_places(codes, Column(targets[:count]), after) + self.edges[at]
            )
            targets = targets[count:]
        return pl.concat(found, rechunk=True)

    def _codes(self, chunk: int, keys: int, numeric: bool, offset: Offset = 0) -> pl.Series:
        def encode() -> pl.Series:
            frame, order = self.frame(chunk), self._order[:keys]
            columns = {key.name: frame[key.name] for key in order}
            if numeric:
                key = order[-1]
                number = _as_number(columns[key.name])
                moved = pl.Series([-offset if key.descending else offset], dtype=number.dtype)
                columns[key.name] = number + moved
            if self._groups is not None:
                columns[_PARTITION], order = self._groups.ids, [SortKey(_PARTITION), *order]
            return encoded(pl.DataFrame(columns), order)

        return self.recent(("codes", chunk, keys, numeric, offset), encode)


def _as_number(values: pl.Series) -> pl.Series:
    """In a type in which an offset does not overflow."""
    if values.dtype.is_float():
        return values.cast(pl.Float64)
    digits = values.to_physical().cast(pl.Int128)
    if values.dtype == pl.Date:
        return digits * pl.Series([_DAY_MICROSECONDS], dtype=pl.Int128)
    return digits
