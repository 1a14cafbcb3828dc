"""The base of the aggregates whose state is a list of items, kept short by condensing it."""

from abc import abstractmethod

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Tuple, Type
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.flat import ITEM, OWNER


@frozen
class Summary(Aggregate):
    """Polars only gathers each key's items; `condense` then works on those of all keys at once.

    Each value is an item, so the argument has the type of the state's items.
    """

    @abstractmethod
    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Takes and gives items with their owners, in the form of `flat.flatten`."""

    def partial(self, value: pl.Expr) -> list[pl.Expr]:
        return [value]

    def merge(self, state: list[pl.Expr]) -> list[pl.Expr]:
        return state

    def settle(self, state: list[pl.Series], merged: bool) -> list[pl.Series]:
        rows = flat.flatten(state[0])
        if merged:
            rows = rows.explode(ITEM, empty_as_null=False, keep_nulls=False)
        if rows[ITEM].has_nulls():
            rows = rows.filter(rows[ITEM].is_not_null())
        return [flat.bags_of(rows if rows.is_empty() else self.condense(rows), state[0])]

    def lift(self, value: pl.Expr) -> list[pl.Expr] | None:
        return [pl.list(value).list.drop_nulls()]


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
