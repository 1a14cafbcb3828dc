"""Expressions over the rows of a bag: what a nested FOREACH and an aggregate call are made of.

Each names the element that it is looking at with a variable, which is a hidden `Column` that is
unique in the script. Its inner expressions may also read the columns of the outer row.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Tuple, Type, any_length
from mrflow.runtime.data.batches import field_of, places, shown
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.base import Aggregate, Count
from mrflow.runtime.expressions.flat import ITEM
from mrflow.runtime.expressions.inner import ElementEvaluator
from mrflow.runtime.expressions.scope import Evaluator, collect
from mrflow.runtime.expressions.tree import Column, Expr, GetField, Literal, MakeTuple


@frozen
class OverBag(Expr):
    """Gives null for a null bag. A failure on any element fails the outer row."""

    bag: Expr

    @property
    def type(self) -> Type:
        return any_length(self.bag.type)

    def _bags(self, scope: Evaluator) -> pl.Series:
        return scope.series(self._typed(scope))[0]

    def _typed(self, scope: Evaluator) -> pl.Expr:
        return scope.value(self.bag).cast(self.bag.type.dtype)  # All nulls have no type yet.


@frozen
class EachElement(OverBag):
    variable: str

    @property
    def element(self) -> Column:
        assert isinstance(self.bag.type, Bag)
        return Column(self.variable, self.bag.type.element)

    @cached_property
    def columns(self) -> frozenset[str]:
        inner = frozenset().union(*(child.columns for child in self.children[1:]))
        return self.bag.columns | (inner - {self.variable})

    def _text(self, verb: str, inner: object) -> str:
        return f"{verb}({self.bag}, {shown(self.variable)} -> {inner})"


@frozen
class BagMap(EachElement):
    """A new element for each element."""

    body: Expr
    name: str = "value"  # Of the field, if the new elements are bare.

    @property
    def type(self) -> Bag:
        element = self.body.type
        return Bag(element) if isinstance(element, Tuple) else Bag(element, self.name)

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        if (fields := self._projection(self.body)) is not None:
            return self._typed(scope).list.eval(fields)
        bags = self._bags(scope)
        inner = ElementEvaluator(scope, bags, self.variable)
        (items,) = inner.results([self.body])
        return scope.share(flat.regroup(inner.owners, items, bags))

    def _projection(self, expr: Expr) -> pl.Expr | None:
        """The Polars form of a body that only picks fields, which copies nothing."""
        match expr:
            case Column(name=self.variable):
                return pl.element()
            case GetField(of, name) if (whole := self._projection(of)) is not None:
                assert isinstance(of.type, Tuple)
                return field_of(whole, of.type.names, name)
            case MakeTuple(names, values) if values:
                parts = [self._projection(value) for value in values]
                named = [p.alias(n) for n, p in zip(names, parts, strict=True) if p is not None]
                return pl.struct(named) if len(named) == len(parts) else None
        return None

    def __str__(self) -> str:
        return self._text("MAP", self.body)


@frozen
class BagFilter(EachElement):
    predicate: Expr

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        bags = self._bags(scope)
        inner = ElementEvaluator(scope, bags, self.variable)
        (keep,) = inner.results([self.predicate])
        return scope.share(flat.bags_of(inner.elements.filter(keep.cast(pl.Boolean)), bags))

    def __str__(self) -> str:
        return self._text("FILTER", self.predicate)


@frozen
class BagSort(EachElement):
    """A stable sort in which null is the smallest value."""

    keys: tuple[Expr, ...]
    descending: tuple[bool, ...]

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        bags = self._bags(scope)
        inner = ElementEvaluator(scope, bags, self.variable)
        keys = inner.results(self.keys)
        rows = flat.sort_within(inner.elements, keys, self.descending)
        return scope.share(flat.bags_of(rows, bags))

    def __str__(self) -> str:
        pairs = zip(self.keys, self.descending, strict=True)
        return self._text("ORDER", ", ".join(f"{k} DESC" if down else str(k) for k, down in pairs))


@frozen
class BagOrEmpty(OverBag):
    """The bag, or an empty one in place of null."""

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return self._typed(scope).fill_null(Literal([], self.type).evaluate(scope))

    def __str__(self) -> str:
        return f"OR_EMPTY({self.bag})"


def or_empty(bag: Expr) -> Expr:
    """Keeps a projection outermost, so that it is still read in place."""
    return replace(bag, bag=or_empty(bag.bag)) if isinstance(bag, BagMap) else BagOrEmpty(bag)


@frozen
class BagDistinct(OverBag):
    """The first of each set of equal elements."""

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        bags = self._bags(scope)
        return scope.share(flat.bags_of(flat.distinct(flat.flatten(bags)), bags))

    def __str__(self) -> str:
        return f"DISTINCT({self.bag})"


@frozen
class BagLimit(OverBag):
    """The first elements: none for a count below 1, and null for a null count."""

    count: Expr

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        bags = scope.share(self._typed(scope))
        count = scope.share(scope.value(self.count).cast(pl.Int64))
        kept = pl.min_horizontal(count, bags.list.len().fill_null(0)).clip(lower_bound=0)
        return pl.when(count.is_not_null()).then(bags.list.gather(pl.int_ranges(0, kept)))

    def __str__(self) -> str:
        return f"LIMIT({self.bag}, {self.count})"


@frozen
class BagConcat(OverBag):
    """The elements of a bag of bags, in order. With `BagMap` it gives CROSS and an inner FLATTEN.

    An inner bag that is null gives one null element, as FLATTEN does.
    """

    @property
    def type(self) -> Type:
        assert isinstance(self.bag.type, Bag)
        return any_length(self.bag.type.element)

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        bags = self._bags(scope)
        rows = flat.flatten(bags).lazy().explode(ITEM, empty_as_null=False, keep_nulls=True)
        return scope.share(flat.bags_of(collect(rows), bags))

    def __str__(self) -> str:
        return f"CONCAT({self.bag})"


@frozen
class BagAppend(OverBag):
    """Gives each row a last field that depends on the rows around it, as LAG does.

    `compute` does so for whole bags. The same comes of a window over the rows of a GROUP: of the
    field at `position`, from `start` to `end` rows away, by `aggregate` or else as it is.
    """

    name: str
    row: Tuple  # Of the result.
    compute: Callable[[pl.Series, BagAppend], pl.Series]
    position: int | None
    start: int | None
    end: int
    aggregate: Aggregate | None = None

    @property
    def type(self) -> Type:
        return Bag(self.row)

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return scope.share(self.compute(self._bags(scope), self))

    def __str__(self) -> str:
        return f"{self.name}({self.bag})"


@frozen
class Reduce(EachElement):
    """An aggregate of one value per element. Straight after a GROUP, it never builds the bag."""

    aggregate: Aggregate
    argument: Expr

    @property
    def type(self) -> Type:
        return self.aggregate.type

    @cached_property
    def volatile(self) -> bool:
        return self.aggregate.volatile or any(child.volatile for child in self.children)

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        match self.aggregate, self.argument:
            case Count(), Literal(value) if value is not None:
                return self._typed(scope).list.len().cast(pl.Int64)
        bags = self._bags(scope)
        inner = ElementEvaluator(scope, bags, self.variable)
        (values,) = inner.results([self.argument])
        if bags.null_count() == len(bags):
            return scope.share(pl.Series(dtype=self.type.dtype).clear(len(bags)))
        numbers = places(bags.is_not_null()) if bags.has_nulls() else None
        owners = inner.owners if numbers is None else numbers[inner.owners]
        accumulator = self.aggregate.accumulator()
        accumulator.add(GroupIds(owners, len(bags) - bags.null_count()), values)
        results = self.aggregate.finish(accumulator.state())
        return scope.share(results if numbers is None else results.gather(numbers))

    def __str__(self) -> str:
        return self._text(str(self.aggregate), self.argument)
