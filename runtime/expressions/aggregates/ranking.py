"""The first few values of each key by some order, without holding the others."""

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Type
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.summary import Summary
from mrflow.runtime.expressions.flat import ITEM, OWNER
from mrflow.runtime.expressions.scope import collect

# Finding a bar costs a call per key, which pays only if keys have this many rows to lose.
_ROWS_TO_LOSE = 50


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

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.descending:
            keys = [pl.col(ITEM).struct[n] for n in self._key_fields]
            rows = flat.sort_within(self._contenders(rows), keys, self.descending)
        return flat.head_within(rows, self.count)

    def finish(self, state: list[pl.Series]) -> pl.Series:
        rows = flat.flatten(state[0])
        return flat.regroup(rows[OWNER], rows[ITEM].struct[0], state[0])

    def _contenders(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Drops the rows that lose on the first key alone, which is cheaper than sorting them."""
        keys, owners = rows[ITEM].struct[self._key_fields[0]], rows[OWNER]
        sortable = keys.dtype.is_numeric() or keys.dtype.is_temporal() or keys.dtype == pl.String
        if not sortable or rows.height < (owners[-1] + 1) * (2 * self.count + _ROWS_TO_LOSE):
            return rows
        key, down = pl.col("key"), self.descending[0]
        best = key.top_k(self.count) if down else key.bottom_k(self.count)
        bar = best.drop_nulls().sort(descending=not down).first().over(OWNER)
        stays = (key >= bar if down else key <= bar).fill_null(True)
        frame = pl.LazyFrame([owners.set_sorted(), keys.alias("key")])
        return rows.filter(collect(frame.select(stays)).to_series())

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
