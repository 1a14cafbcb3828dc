"""Rewrites operations on a GROUP's bag as operations on its input rows, so that it is not built."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mrflow.planner.nodes import Group, Measure, Node, Project, SortKey, passing
from mrflow.planner.windows import PendingWindows, Request
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BOOLEAN, Bag
from mrflow.runtime.expressions import bags
from mrflow.runtime.expressions.aggregates.base import Aggregate, Collect
from mrflow.runtime.expressions.aggregates.ranking import FirstN
from mrflow.runtime.expressions.tree import (
    And,
    Case,
    Coalesce,
    Column,
    Expr,
    IsNull,
    Literal,
    MakeTuple,
    get_field,
    only_if,
    substitute,
)
from mrflow.runtime.functions.elements import fields_of
from mrflow.runtime.operators.window.calls import Frame, Nth

Order = tuple[tuple[Expr, bool], ...]  # Each key, and whether it descends.


@frozen
class CollectDistinct(Collect):
    """Stands for a nested DISTINCT until `split_distinct` makes a group of it."""


@frozen
class View:
    element: Expr
    present: Expr | None = None  # Whether a row is in the bag; None if all are.
    order: Order = ()

    @staticmethod
    def of(argument: Expr) -> View:
        """Of the bag that `Collect` would make of an argument."""
        match argument:
            case MakeTuple():
                return View(argument)
            case Case((present,), (MakeTuple() as element,), Literal(None)):
                return View(element, present)
        yes, no = Literal(True, BOOLEAN), Literal(False, BOOLEAN)
        return View(argument, Case((IsNull(argument),), (no,), yes))

    def guarded(self, value: Expr) -> Expr:
        return value if self.present is None else only_if(self.present, value)


class Folding:
    """The measures that one group gains."""

    def __init__(self, group: Group, names: Iterator[str]) -> None:
        self._group = group
        self._names = names
        self._measures = list(group.measures)
        self._given: Order = tuple((group.input.column(k.name), k.descending) for k in group.order)
        self._order = self._given
        self._windows = PendingWindows(names.__next__)
        self.used: dict[str, None] = {}  # The measures, new or not, that stand for something.

    def push(self, expr: bags.OverBag, certain: bool) -> Expr | None:
        """What stands for an expression over the group's columns, if a measure can.

        A measure sees every row, so it may fail only if the expression is `certain` to be
        evaluated for every group. The row that fails is then the bad record, and not its group.
        """
        if not (certain or expr.movable):
            return None
        match expr:
            case bags.Reduce():
                view = self._view(expr.bag)
                argument = view and self._inner(expr, expr.argument, view)
                if not view or not argument or (expr.aggregate.ordered and not self._sort(view)):
                    return None
                return self._measure(expr.aggregate, view.guarded(argument))
            case bags.BagMap(bag=bags.BagLimit() as limit) if expr.body.movable:
                # Mapped first, only the fields that are kept travel with the best rows.
                return self.push(replace(limit, bag=replace(expr, bag=limit.bag)), certain)
            case bags.BagLimit(count=Literal(value=int(count))) if count > 0:
                view = self._view(expr.bag)
                return self._bag(expr, view, count) if view else None
            case bags.BagDistinct():
                view = self._view(expr.bag)
                return self._bag(expr, view) if view and not view.order else None
        view = self._view(expr)
        return self._bag(expr, view) if view and self._sort(view) else None

    def rebuilt(self, source: Node) -> Group:
        order, source = self._group.order, self._windows.over(source, self._group.site)
        if self._order != self._given:
            names = {
                e: e.name if isinstance(e, Column) else next(self._names) for e, _ in self._order
            }
            order = tuple(SortKey(names[key], descending) for key, descending in self._order)
            columns = dict(passing(source)) | {name: key for key, name in names.items()}
            source = Project(source, tuple(columns.items()), site=self._group.site)
        return replace(self._group, input=source, measures=tuple(self._measures), order=order)

    def _view(self, bag: Expr) -> View | None:
        if isinstance(bag, bags.BagOrEmpty):  # The bag of a group is never null.
            return self._view(bag.bag)
        if isinstance(bag, Column):
            for measure in self._group.measures:
                if measure.name == bag.name and type(measure.aggregate) is Collect:
                    return replace(View.of(measure.argument), order=self._given)
        if isinstance(bag, bags.BagAppend):
            return self._appended(bag)
        if not isinstance(bag, bags.BagMap | bags.BagFilter | bags.BagSort):
            return None
        if (view := self._view(bag.bag)) is None:
            return None
        parts = [self._inner(bag, child, view) for child in bag.children[1:]]
        inner = [part for part in parts if part is not None]
        if len(inner) < len(parts):
            return None
        if isinstance(bag, bags.BagMap):
            return replace(view, element=inner[0])
        if isinstance(bag, bags.BagSort):
            keys = (key if key.movable else view.guarded(key) for key in inner)
            order: dict[Expr, bool] = {}
            for key, descending in (*zip(keys, bag.descending, strict=True), *view.order):
                order.setdefault(key, descending)  # A key that comes again breaks no tie.
            return replace(view, order=tuple(order.items()))
        if view.present is None or not inner[0].movable:
            return replace(view, present=view.guarded(inner[0]))
        return replace(view, present=And((view.present, inner[0])))

    def _appended(self, bag: bags.BagAppend) -> View | None:
        """The new field is a window's column, so that a key of any size can stream."""
        view = self._view(bag.bag)
        if view is None or not view.order:
            return None
        keys = [self._group.input.column(key) for key in self._group.keys]
        present = [Coalesce((view.present, Literal(False, BOOLEAN)))] if view.present else []
        fields = fields_of(view.element)
        argument = Literal(True, BOOLEAN) if bag.position is None else fields[bag.position]
        function, frame = bag.aggregate or Nth(0), Frame("rows", bag.start, bag.end)
        request = Request((*keys, *present), view.order, function, argument, frame)
        if not all(each.movable for each in (view.element, *request.expressions)):
            return None
        values = (*fields[: len(bag.row.fields) - 1], self._windows.add(request))
        return replace(view, element=MakeTuple(bag.row.names, values))

    def _inner(self, over: bags.EachElement, expr: Expr, view: View) -> Expr | None:
        """Of the outer row it may read the keys, which the group's input has too."""
        if not expr.columns <= {over.variable, *self._group.keys}:
            return None
        return substitute(expr, {over.element: view.element})

    def _sort(self, view: View) -> bool:
        """A group sorts its rows in one way, for the first bag that asks."""
        self._order = self._order or view.order
        return self._order[: len(view.order)] == view.order

    def _bag(self, expr: bags.OverBag, view: View, first: int | None = None) -> Expr:
        assert isinstance(expr.type, Bag)
        # An aggregate skips nulls and a bag keeps them, so a value that may be null is wrapped.
        wrapped = not isinstance(view.element, MakeTuple)
        element = MakeTuple(("value",), (view.element,)) if wrapped else view.element
        bag = Bag(element.type) if wrapped else expr.type
        if first is None:
            kind = CollectDistinct if isinstance(expr, bags.BagDistinct) else Collect
            result = self._measure(kind(bag), view.guarded(element))
        else:
            values = (element, *(key for key, _ in view.order))
            argument = MakeTuple(tuple(map(str, range(len(values)))), values)
            descending = tuple(direction for _, direction in view.order)
            result = self._measure(FirstN(bag, first, descending), view.guarded(argument))
        if not wrapped:
            return result
        variable = Column(next(self._names), element.type)
        return bags.BagMap(result, variable.name, get_field(variable, "value"), expr.type.name)

    def _measure(self, aggregate: Aggregate, argument: Expr) -> Column:
        same = (m for m in self._measures if m.aggregate == aggregate and m.argument == argument)
        if (measure := next(same, None)) is None:
            measure = Measure(next(self._names), aggregate, argument)
            self._measures.append(measure)
        self.used[measure.name] = None
        return Column(measure.name, aggregate.type)
