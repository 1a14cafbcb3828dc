"""The base of the aggregates whose state is a list of items, kept short by condensing it."""

from abc import abstractmethod

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Tuple, Type
from mrflow.runtime.data.batches import counting
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.expressions.aggregates.accumulators import Accumulator, Gatherer
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.flat import ITEM, OWNER, lists_of


@frozen
class Summary(Aggregate):
    """Each key's items are gathered, and `condense` then works on those of all keys at once.

    Each value is an item, so the argument has the type of the state's items.
    """

    @abstractmethod
    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Takes and gives items with their owners, in the form of `flat.flatten`."""

    def accumulator(self) -> Accumulator:
        return Gatherer(self.condense)

    def lift_column(self, values: pl.Series) -> list[pl.Series]:
        """Polars would make lists of tuples one at a time."""
        owners = values.is_not_null().arg_true() if values.has_nulls() else counting(len(values))
        return [lists_of(GroupIds(owners, len(values)), values.drop_nulls())]


@frozen
class Totals(Summary):
    """Gives up to `count` values, each with its total weight."""

    value: Type
    weight: Type
    count: int

    @property
    def type(self) -> Type:
        return Bag(Tuple.of([("value", self.value), ("weight", self.weight)]))


def fields(rows: pl.DataFrame) -> pl.LazyFrame:
    """Items that are tuples, as a column for each field."""
    return rows[ITEM].struct.unnest().hstack([rows[OWNER]]).lazy()


def items(query: pl.LazyFrame, *names: str) -> pl.DataFrame:
    """The inverse of `fields`."""
    return query.select(OWNER, pl.struct(names).alias(ITEM)).collect(engine="in-memory")
