"""Holds the states of one aggregate for many groups, which are known by their dense ids."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.buffer import Buffer
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.data.kernels import totals
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.sorting import extreme_rows
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.flat import ITEM, OWNER
from mrflow.runtime.expressions.scope import collect

_NUMBERS = (pl.Int32, pl.Int64, pl.Int128, pl.Float64)
_NEGLIGIBLE_BITS = 62  # Even 2^63 such values add up to less than 2^125.


class Accumulator(ABC):
    """It takes either values or states. The number of groups never falls from call to call."""

    @abstractmethod
    def add(self, groups: GroupIds, values: pl.Series) -> None:
        """Nulls are ignored."""

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        self.add(groups, state[0])

    @abstractmethod
    def state(self) -> list[pl.Series]:
        """With a row for each group, in order. It ends the accumulator's work."""

    @property
    @abstractmethod
    def bytes(self) -> int: ...


class Counter(Accumulator):
    def __init__(self) -> None:
        self._counts = totals.Counts()

    def add(self, groups: GroupIds, values: pl.Series | None) -> None:
        """Without values, it counts the rows."""
        self._counts.add(groups.column, groups.groups, values)

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        self._counts.merge(groups.column, groups.groups, Column(state[0]))

    def state(self) -> list[pl.Series]:
        return [self._counts.result()]

    @property
    def bytes(self) -> int:
        return self._counts.bytes


class Adder(Accumulator):
    """Sums in some type, which are null for a group without values. A decimal adds its digits."""

    def __init__(self, total: pl.DataType) -> None:
        self._total = total
        self._sums = totals.FloatSums() if total.is_float() else totals.IntegerSums()

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        dtype, total = values.dtype, self._total
        same_digits = isinstance(dtype, pl.Decimal) and dtype.scale == getattr(total, "scale", None)
        if not same_digits and (
            dtype not in _NUMBERS or total.is_decimal() or dtype.is_float() > total.is_float()
        ):
            values = values.cast(pl.Float64 if total.is_float() else total)
        self._sums.add(groups.column, groups.groups, Column(values), groups.gaps)

    def state(self) -> list[pl.Series]:
        if isinstance(self._sums, totals.FloatSums):
            return [self._sums.result().cast(self._total)]
        like = Column(pl.Series(dtype=self._total))
        return [self._sums.result(like.layout, like.width)]

    @property
    def bytes(self) -> int:
        return self._sums.bytes


class RoughAdder(Adder):
    """Sums integers of 128 bits as doubles, leaving out batches that are far too small to wrap."""

    def __init__(self) -> None:
        super().__init__(pl.Float64())

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        if values.dtype == pl.Int128 and totals.magnitude_bits(Column(values)) < _NEGLIGIBLE_BITS:
            groups, values = GroupIds(groups.ids.clear(), groups.groups, False), values.clear()
        super().add(groups, values)


class Parts(Accumulator):
    """A state whose columns each have an accumulator of their own, over the same values."""

    def __init__(
        self, *parts: Accumulator, values: Callable[[pl.Series], pl.Series] = pl.Series.clone
    ) -> None:
        self._parts, self._values = parts, values

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        for part in self._parts:
            part.add(groups, self._values(values))

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        for part, column in zip(self._parts, state, strict=True):
            part.merge(groups, [column])

    def state(self) -> list[pl.Series]:
        return [column for part in self._parts for column in part.state()]

    @property
    def bytes(self) -> int:
        return sum(part.bytes for part in self._parts)


class NumberExtremes(Accumulator):
    """The least or greatest of numbers or times."""

    def __init__(self, dtype: pl.DataType, greatest: bool, nan_wins: bool) -> None:
        self._dtype, self._greatest = dtype, greatest
        self._held = pl.Float64() if dtype.is_float() else dtype
        self._like = Column(pl.Series(dtype=self._held))
        self._extremes = totals.Extremes(self._like.width, greatest, nan_wins)

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        if groups.groups == 1 and not self._dtype.is_float() and len(values) > values.null_count():
            row = values.arg_max() if self._greatest else values.arg_min()
            groups, values = GroupIds.one(1), values.slice(row or 0, 1)
        self._extremes.add(groups.column, groups.groups, Column(values.cast(self._held)))

    def state(self) -> list[pl.Series]:
        return [self._extremes.result(self._like.layout, self._like.width).cast(self._dtype)]

    @property
    def bytes(self) -> int:
        return self._extremes.bytes


class Moments(Accumulator):
    def __init__(self) -> None:
        self._moments = totals.Moments()

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        self._moments.add(groups.column, groups.groups, Column(values.cast(pl.Float64)))

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        counts, means, squares = map(Column, state)
        self._moments.add(groups.column, groups.groups, means, counts, squares)

    def state(self) -> list[pl.Series]:
        return self._moments.result()

    @property
    def bytes(self) -> int:
        return self._moments.bytes


class CoMoments(Accumulator):
    """Of tuples of two doubles."""

    def __init__(self) -> None:
        self._moments = totals.CoMoments()

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        self._moments.add(groups.column, groups.groups, *map(Column, values.struct.unnest()))

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        counts, xs, ys, *sums = map(Column, state)
        self._moments.add(groups.column, groups.groups, xs, ys, counts, *sums)

    def state(self) -> list[pl.Series]:
        return self._moments.result()

    @property
    def bytes(self) -> int:
        return self._moments.bytes


class Gatherer(Accumulator):
    """Gathers each group's values, in order, into a list.

    `condense` takes and gives items with their owners, in the form of `flat.flatten`. It runs when
    the new items outweigh those that it left before, so that its work stays about linear.
    """

    def __init__(
        self, condense: Callable[[pl.DataFrame], pl.DataFrame] | None = None, each: int = 0
    ) -> None:
        """`each` is about how many items of a group there is no use in condensing."""
        self._condense, self._each = condense, each
        self._rows = Buffer()
        self._empty: pl.DataFrame | None = None
        self._kept_bytes = 0
        self.groups = 0

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        rows = pl.DataFrame([groups.ids.alias(OWNER), values.alias(ITEM)])
        self.groups, self._empty = groups.groups, rows.clear()
        self._rows.add(rows.filter(values.is_not_null()) if values.has_nulls() else rows)
        grown = self._rows.bytes > 2 * self._kept_bytes + thresholds.batch_bytes
        if self._condense and grown and self._rows.rows > 2 * self._each * self.groups:
            self._rows.add(self.rows(), alone=True)
            self._kept_bytes = self._rows.bytes

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        rows = flat.flatten(state[0])
        self.add(GroupIds(groups.ids[rows[OWNER]], groups.groups), rows[ITEM])

    def taken(self) -> pl.DataFrame:
        """All that it holds, in the order in which it came."""
        assert self._empty is not None
        return self._rows.take() if self._rows.rows else self._empty

    def rows(self) -> pl.DataFrame:
        """The same by owner, and condensed."""
        rows = self.taken()
        if not rows[OWNER].is_sorted():
            rows = rows[GroupIds(rows[OWNER], self.groups).arranged()[0]]
        return self._condense(rows) if self._condense and rows.height else rows

    def state(self) -> list[pl.Series]:
        rows = self.rows()
        return [flat.lists_of(GroupIds(rows[OWNER], self.groups), rows[ITEM])]

    @property
    def bytes(self) -> int:
        return self._rows.bytes


class Chooser(Gatherer):
    """Keeps one value of each group: `condense` leaves at most one item for each owner."""

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        self.add(groups, state[0])

    def state(self) -> list[pl.Series]:
        return [super().state()[0].list.first()]


class Extremes(Chooser):
    """The least or greatest of values that are not numbers."""

    def __init__(self, greatest: bool) -> None:
        best = pl.col(ITEM).max() if greatest else pl.col(ITEM).min()

        def condense(rows: pl.DataFrame) -> pl.DataFrame:
            ordered = rows.lazy().set_sorted(OWNER)
            return collect(ordered.group_by(OWNER, maintain_order=True).agg(best))

        super().__init__(condense)
        self._greatest = greatest

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        if values.dtype in (pl.String, pl.Binary) and groups.groups <= len(values):
            rows = extreme_rows(groups.column, groups.groups, Column(values), self._greatest)
            groups, values = GroupIds(groups.ids[rows], groups.groups), values[rows]
        super().add(groups, values)
