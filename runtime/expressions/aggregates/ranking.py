"""The first few values of each key by some order, without holding the others."""

from collections.abc import Callable, Sequence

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

    def __init__(
        self,
        condense: Callable[[pl.DataFrame], pl.DataFrame],
        first_key: Callable[[pl.Series], pl.Series],
        count: int,
    ) -> None:
        super().__init__(condense)
        self._first_key, self._bars = first_key, Bars(count)

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        if values.has_nulls():
            present = values.is_not_null()
            groups, values = (
                GroupIds(groups.ids.filter(present), groups.groups),
                values.filter(present),
            )
        numbers = Column(self._first_key(values))
        self._bars.add(groups.column, groups.groups, numbers)
        kept = self._bars.contenders(groups.column, numbers)
        super().add(GroupIds(groups.ids.filter(kept), groups.groups), values.filter(kept))

    def taken(self) -> pl.DataFrame:
        rows = super().taken()
        return rows.filter(
            self._bars.contenders(Column(rows[OWNER]), Column(self._first_key(rows[ITEM])))
        )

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
            return _Barred(self.condense, self._first_key, self.count)
        return Gatherer(self.condense)

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        order = pl.int_range(rows.height, dtype=pl.UInt32, eager=True)
        if self.descending:
            keys = [rows[ITEM].struct[n] for n in self._key_fields]
            order = order_of([rows[OWNER], *keys], [False, *self.descending])
        first = flat.places_within(rows[OWNER]) < min(self.count, rows.height)
        return rows[order.filter(first)]

    def _first_key(self, items: pl.Series) -> pl.Series:
        return prefixes(items.struct[self._key_fields[0]], self.descending[0])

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
