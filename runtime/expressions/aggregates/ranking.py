"""The first few values of each key by some order, without holding the others."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Type
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.totals import Bars
from mrflow.runtime.data.keys import order_of, prefixes
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.accumulators import Accumulator, Gatherer
from mrflow.runtime.expressions.aggregates.summary import Summary
from mrflow.runtime.expressions.flat import ITEM, OWNER

_MOST_BARS = 32  # Each takes eight bytes of every group.


class _Barred(Gatherer):
    """Drops the items that lose on the first key alone, which is cheaper than sorting them."""

    def __init__(self, first: FirstN) -> None:
        super().__init__(first.condense, first.count)
        self._first, self._bars = first, Bars(first.count)

    def _first_key(self, items: pl.Series) -> pl.Series:
        return prefixes(self._first.keys(items)[0], self._first.descending[0])

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        if values.has_nulls():
            present = values.is_not_null()
            groups, values = groups.where(present), values.filter(present)
        numbers = Column(self._first_key(values))
        self._bars.add(groups.column, groups.groups, numbers)
        kept = self._bars.contenders(groups.column, numbers)
        if 2 * kept.sum() < len(kept):  # Otherwise the copy would cost more than it saves.
            groups, values = groups.where(kept), values.filter(kept)
        super().add(groups, values)

    def rows(self) -> pl.DataFrame:
        """Whole items are moved only once."""
        rows = self.taken()
        owners, items = rows[OWNER], rows[ITEM]
        left = self._bars.contenders(Column(owners), Column(self._first_key(items))).arg_true()
        return rows[
            left[self._first.chosen(owners[left], [k[left] for k in self._first.keys(items)])]
        ]

    @property
    def bytes(self) -> int:
        return super().bytes + self._bars.bytes


@frozen
class FirstN(Summary):
    """The first `count` elements in the order of some keys. Null is the smallest value.

    Its argument is a tuple: the element, then a key for each of `descending`.
    """

    bag: Bag
    count: int
    descending: tuple[bool, ...]

    name = "FIRST"

    @property
    def type(self) -> Type:
        return self.bag

    @property
    def _key_fields(self) -> Sequence[int]:
        return range(1, 1 + len(self.descending))

    def accumulator(self) -> Accumulator:
        if self.descending and self.count <= _MOST_BARS:
            return _Barred(self)
        return Gatherer(self.condense)

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows[self.chosen(rows[OWNER], self.keys(rows[ITEM]))]

    def keys(self, items: pl.Series) -> list[pl.Series]:
        return [items.struct[n] for n in self._key_fields]

    def chosen(self, owners: pl.Series, keys: Sequence[pl.Series]) -> pl.Series:
        """The numbers of the first rows of each owner, in order."""
        order = order_of([owners, *keys], [False, *self.descending])
        return order.filter(flat.places_within(owners[order]) < min(self.count, len(order)))

    def finish(self, state: list[pl.Series]) -> pl.Series:
        rows = flat.flatten(state[0])
        return flat.regroup(rows[OWNER], rows[ITEM].struct[0], state[0])

    def __str__(self) -> str:
        return f"FIRST {self.count}"


@frozen
class ByWeight(FirstN):
    """Its argument is just the element, a value and a weight. The keys are the weight and value."""

    @property
    def _key_fields(self) -> Sequence[int]:
        return (1, 0)

    def finish(self, state: list[pl.Series]) -> pl.Series:
        return state[0]
