"""Lowers `call OVER (..)`. An aggregate is bound as always, to a bag that stands for the frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal as Number

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions, functions, keys
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.scope import Item, Scope
from mrflow.planner.lowering.spelling import spelled
from mrflow.planner.windows import Request
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import (
    BOOLEAN,
    DATE,
    DATETIME,
    FLOATS,
    INTEGERS,
    LONG,
    Bag,
    Decimal,
    Tuple,
    Type,
)
from mrflow.runtime.expressions.aggregates.distinct import DistinctCount
from mrflow.runtime.expressions.bags import BagDistinct, BagMap, Reduce
from mrflow.runtime.expressions.tree import Case, Column, Expr, IsNull, Literal, substitute
from mrflow.runtime.functions.intervals import fixed_length
from mrflow.runtime.operators.window.calls import RANKINGS, Frame, Nth, Ranking

_FARTHEST = 1 << 60
_ARGUMENTS = {
    **dict.fromkeys(RANKINGS, (0, 0, "")),
    "NTILE": (1, 1, "tiles"),
    **dict.fromkeys(("LAG", "LEAD"), (1, 3, "value[, steps[, default]]")),
    **dict.fromkeys(("FIRST_VALUE", "LAST_VALUE"), (1, 1, "value")),
    "NTH_VALUE": (2, 2, "value, n"),
}
WINDOW_FUNCTIONS = tuple(_ARGUMENTS)


def over(scope: Scope, written: syntax.Over) -> Expr:
    call, name = written.call, written.call.name.text.upper()
    if not scope.has_rows:
        hint = "compute it in a FOREACH of its own first"
        raise reject("bad-window", "a window cannot stand here", written.span, hint)
    if call.options:
        raise reject("bad-call", "a function takes its arguments by position", call.options[0].span)
    if written.ignore_nulls and name not in ("FIRST_VALUE", "LAST_VALUE", "LAG", "LEAD"):
        message = "only FIRST_VALUE, LAST_VALUE, LAG and LEAD can IGNORE NULLS"
        raise reject("bad-window", message, written.span, "an aggregate always does")
    window = window_of(scope, written.keys, written.order)
    window = window._replace(frame=_frame(scope.context, written, window))
    if name not in _ARGUMENTS:
        return _aggregate(scope, written, window)
    least, most, signature = _ARGUMENTS[name]
    if not least <= len(call.arguments) <= most:
        message = f"this is not how {name} is called"
        raise reject("bad-call", message, call.span, f"write {name}({signature}) OVER (..)")
    if name in RANKINGS:
        tiles = _count(scope, call.arguments[0], "NTILE's count", 1) if call.arguments else 0
        ranking = window._replace(function=Ranking(name, tiles), frame=Frame())
        return scope.windows.add(ranking)
    return _positional(scope, written, name, window)


def window_of(scope: Scope, by: Sequence[syntax.Expr], order: Sequence[syntax.SortKey]) -> Request:
    """The ROW_NUMBER of a window."""
    partition = [
        key.value for key in keys.key_items(scope, [syntax.Key(e, span=e.span) for e in by])
    ]
    directions: dict[Expr, bool] = {}
    for key, descending in keys.sort_keys(scope, order):
        directions.setdefault(key, descending)
    return Request(tuple(partition), tuple(directions.items()), Ranking("ROW_NUMBER"))


def _count(scope: Scope, written: syntax.Expr, what: str, least: int = 0) -> int:
    return min(_FARTHEST, expressions.whole_number(scope.context, written, what, least))


def _positional(scope: Scope, written: syntax.Over, name: str, window: Request) -> Expr:
    context, (first, *rest) = scope.context, written.call.arguments
    value, index = expressions.value(scope, first), -1 if name == "LAST_VALUE" else 0
    if name == "NTH_VALUE":
        index = _count(scope, rest[0], "the place of NTH_VALUE", 1) - 1
    elif name in ("LAG", "LEAD"):
        steps = _count(scope, rest[0], f"the steps of {name}") if rest else 1
        offset = -steps if name == "LAG" else steps
        window = window._replace(frame=Frame("rows", offset, offset))
        if written.ignore_nulls and steps != 1:
            raise reject("bad-window", f"with IGNORE NULLS, {name} takes one step", written.span)
        if written.ignore_nulls:
            edges, index = ((None, -1), -1) if name == "LAG" else ((1, None), 0)
            window = window._replace(frame=Frame("rows", *edges))
    if written.ignore_nulls:
        number = scope.windows.add(window._replace(frame=Frame()))
        frame = _FrameBag(scope, window)
        arguments = [frame.of(value), frame.of(number)]
        chosen = functions.builtin(
            "ARG_MAX" if index else "ARG_MIN", arguments, context.env(first.span)
        )
        found = present = frame.folded(chosen)
    else:
        window = window._replace(function=Nth(index))
        found = scope.windows.add(window._replace(argument=value))
    if len(rest) < 2:
        return found
    if not written.ignore_nulls:
        present = scope.windows.add(window._replace(argument=Literal(True, BOOLEAN)))
    with located(rest[1].span):
        found, default = builtins.unify(
            [found, expressions.value(scope, rest[1])], context.env(rest[1].span)
        )
    return Case((IsNull(present),), (default,), found)


def _aggregate(scope: Scope, written: syntax.Over, window: Request) -> Expr:
    frame, call, arguments = _FrameBag(scope, window), written.call, list[Item]()
    for argument in call.arguments:
        value: Expr
        match argument:
            case syntax.Star():
                value = frame.bag
            case syntax.Nested(syntax.Distinct(syntax.BagInput(each) | (syntax.Name() as each))):
                value = BagDistinct(frame.of(expressions.value(scope, each)))
            case _:
                value = expressions.value(scope, argument)
                value = value if arguments and isinstance(value, Literal) else frame.of(value)
        arguments.append(Item(value, span=argument.span))
    if functions.is_aggregate(scope.context, call.name):
        result = frame.folded(functions.call(scope, call, arguments).value)
        if frame.bag.name not in result.columns:
            return result
    message = f"`{call.span.text}` cannot run over a window"
    hint = f"use an aggregate, or one of {', '.join(WINDOW_FUNCTIONS)}"
    raise reject("bad-window", message, call.span, hint)


class _FrameBag:
    """A bag that stands for the rows of a frame, until each aggregate of it becomes a column."""

    def __init__(self, scope: Scope, window: Request) -> None:
        self._scope, self._window = scope, window
        self.bag = Column(scope.context.fresh("frame"), Bag(LONG))

    def of(self, value: Expr) -> Expr:
        if isinstance(value.type, Tuple):
            return functions.one_field(self.bag, self._scope.context.fresh("e"), value)
        return BagMap(self.bag, self._scope.context.fresh("e"), value)

    def folded(self, expr: Expr) -> Expr:
        if not isinstance(expr, Reduce) or self.bag.name not in expr.bag.columns:
            return expr.map(self.folded)
        bag, aggregate = expr.bag, expr.aggregate
        if isinstance(bag, BagDistinct) and aggregate.name == "COUNT":
            bag, aggregate = bag.bag, DistinctCount()
        if (element := self._element(bag)) is None:
            return expr
        argument = substitute(expr.argument, {expr.element: element})
        request = self._window._replace(function=aggregate, argument=argument)
        return self._scope.windows.add(request)

    def _element(self, bag: Expr) -> Expr | None:
        if isinstance(bag, BagMap) and (element := self._element(bag.bag)) is not None:
            return substitute(bag.body, {bag.element: element})
        return Literal(1, LONG) if bag == self.bag else None


def _frame(context: Context, written: syntax.Over, window: Request) -> Frame:
    frame = written.frame
    if frame is None:
        return Frame("range", None, 0) if window.order else Frame()

    def offset(bound: syntax.FrameBound) -> int | float | None:
        if bound.distance is None:
            return None if bound.direction else 0
        if frame.unit == "rows":
            rows = expressions.whole_number(context, bound.distance, "a number of rows")
            return bound.direction * min(rows, _FARTHEST)
        if len(written.order) != 1:
            message = "a distance in RANGE needs exactly one key after ORDER BY"
            raise reject("bad-window", message, bound.span, "ROWS counts rows")
        return bound.direction * _distance(context, bound.distance, window.order[-1][0].type)

    found = Frame(frame.unit, offset(frame.start), offset(frame.end))
    return replace(found, unit="rows") if found.start is found.end is None else found


def _distance(context: Context, written: syntax.Expr, key: Type) -> int | float:
    """In the unit that `Frame` has for a key of this type."""
    if isinstance(written, syntax.Interval) and key in (DATE, DATETIME):
        with located(written.span):
            return fixed_length(written.text)
    number = (
        None if isinstance(written, syntax.Interval) else expressions.constant(context, written)
    )
    if isinstance(number, int | float | Number) and not isinstance(number, bool):
        if key in FLOATS:
            return float(number)
        units = Number(str(number)) * 10 ** (key.scale if isinstance(key, Decimal) else 0)
        if units == int(units) and (key in (*INTEGERS, DATE) or isinstance(key, Decimal)):
            return min(int(units), 1 << 70) * (fixed_length("1 day") if key == DATE else 1)
    message = f"this is no distance between two values of type {spelled(key, context.pig)}"
    hint = "a time takes an interval, as in INTERVAL '5 minutes', and an integer a whole number"
    raise reject("bad-window", message, written.span, hint)
