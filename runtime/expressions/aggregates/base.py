"""The one interface of builtin aggregates, tables and Python aggregates."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import LONG, Bag, Type
from mrflow.runtime.data.batches import col
from mrflow.runtime.expressions.aggregates.accumulators import (
    Accumulator,
    Chooser,
    Counter,
    Gatherer,
)
from mrflow.runtime.expressions.flat import head_within


@frozen
class Aggregate(ABC):
    """Folds the values of a key into a state of one or more columns, and that into a result.

    It takes one argument, which is a tuple if it needs several, and ignores the rows where that is
    null. It never fails: whoever binds it wraps the result in a call that does, such as a checked
    narrowing of a wide sum. A state has the same Polars types from `lift` and an accumulator.
    """

    name: ClassVar[str]
    # Whether the state is usually much smaller than the values, so that a combiner pays.
    combines: ClassVar[bool] = True
    # Whether the result depends on the order of the values. Such an aggregate never combines.
    ordered: ClassVar[bool] = False
    # Whether `stream` works: the way to take a key of any size for one that does not combine.
    streams: ClassVar[bool] = False
    # Whether the same values could give another result.
    volatile: ClassVar[bool] = False

    @property
    @abstractmethod
    def type(self) -> Type:
        """Of the result."""

    @property
    def breadth(self) -> int:
        """How many elements `finish` may make of even the smallest state."""
        return 1

    @abstractmethod
    def accumulator(self) -> Accumulator:
        """A new one, for the states of any number of groups."""

    def lift(self, value: pl.Expr) -> list[pl.Expr] | None:
        """The state of each row alone, if that is cheap. It lets a combiner step aside."""
        return None

    def lift_column(self, values: pl.Series) -> Sequence[pl.Expr | pl.Series] | None:
        """The same for a column of the frame at hand."""
        return self.lift(col(values.name))

    def finish(self, state: list[pl.Series]) -> pl.Series:
        return state[0]

    def stream(self, values: Iterable[pl.Series]) -> pl.Series:
        """The one result of a key whose values come in pieces, in order, as often as asked."""
        raise NotImplementedError(f"{self.name} does not stream")

    def __str__(self) -> str:
        return self.name


@frozen
class Count(Aggregate):
    """The number of values. Over a constant, that is the number of rows."""

    name = "COUNT"

    @property
    def type(self) -> Type:
        return LONG

    def accumulator(self) -> Accumulator:
        return Counter()

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.is_not_null().cast(pl.Int64)]


@frozen
class AnyValue(Aggregate):
    of: Type

    name = "ANY_VALUE"

    @property
    def type(self) -> Type:
        return self.of

    def accumulator(self) -> Accumulator:
        return Chooser(lambda rows: head_within(rows, 1))

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value]


@frozen
class Collect(Aggregate):
    """The bag of the values: what GROUP gives, until the planner finds that less will do."""

    bag: Bag
    # The bag is only flattened, so that of a huge key may come in slices, each on its own row.
    sliced: bool = False

    name = "BAG"
    combines = False
    ordered = True

    @property
    def type(self) -> Type:
        return self.bag

    def accumulator(self) -> Accumulator:
        return Gatherer()
