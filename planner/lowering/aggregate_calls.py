"""Lowers the arguments of an aggregate, in which `bag.field` is that field of each row."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Rejected, reject
from mrflow.planner.lowering import expressions, functions
from mrflow.planner.lowering.scope import Item, Scope
from mrflow.runtime.core.types import Bag, OpenTuple, Tuple
from mrflow.runtime.expressions.bags import BagMap
from mrflow.runtime.expressions.tree import Column, Expr, MakeTuple

_DEEPEST = 4  # Each level may be read in three ways.


def aggregate(scope: Scope, written: syntax.Call) -> Item:
    """In another aggregate's argument, it is of a bag in each row, or else of the whole bag."""
    if _depth(scope) >= _DEEPEST:
        message = f"aggregates can be nested {_DEEPEST} deep"
        raise reject("too-deep", message, written.span, "compute the inner ones as local names")
    if scope.whole is not None:
        with suppress(Rejected):
            return _call(scope, written)
        return aggregate(scope.whole, written)
    return _call(scope, written)


def _depth(scope: Scope) -> int:
    return 0 if scope.whole is None else 1 + _depth(scope.whole)


def _call(scope: Scope, written: syntax.Call) -> Item:
    arguments = [item for each in written.arguments for item in _argument(scope, each)]
    return functions.call(scope, written, arguments)


def _argument(scope: Scope, written: syntax.Expr) -> list[Item]:
    bags = [name for name in _projected(scope, written) if _bag(scope, name)]
    plain = isinstance(written, syntax.Project) and isinstance(written.base, syntax.Name)
    if not bags or plain or isinstance(written, syntax.Nested):
        return expressions.items(scope, [written])
    try:
        each = _for_each_row(scope, bags[0], written)
    except Rejected:
        # It may be a function from a bag to a bag, as in `SUM(TOP(3, 0, h.ms))`.
        with suppress(Rejected):
            if isinstance((whole := expressions.item(scope, written)).value.type, Bag):
                return [whole]
        raise
    return [each] if each else expressions.items(scope, [written])


def _for_each_row(scope: Scope, name: syntax.Name, written: syntax.Expr) -> Item | None:
    """None if each row would give a bag."""
    bag = _bag(scope, name)
    assert bag is not None and isinstance(bag.type, Bag)
    variable = scope.context.fresh("e")
    row: Expr = Column(variable, bag.type.element)
    if not isinstance(row.type, Tuple | OpenTuple):
        row = MakeTuple((bag.type.name,), (row,))
    value = expressions.value(replace(scope.with_local(name.written, row), whole=scope), written)
    if type(value.type) is Bag:  # A vector is a value like any other.
        return None
    mapped = functions.one_field if isinstance(value.type, Tuple) else BagMap
    return Item(mapped(bag, variable, value), span=written.span)


def _bag(scope: Scope, name: syntax.Name) -> Expr | None:
    found = scope.find(name)
    return found.value if found and isinstance(found.value.type, Bag) else None


def _projected(scope: Scope, written: syntax.Expr) -> Iterator[syntax.Name]:
    """The names that stand before a dot, those within another aggregate last."""
    near: list[object] = [written]
    far: list[object] = []
    while near or far:
        match part := (near or far).pop():
            case syntax.Project(syntax.Name() as name):
                yield name
            case syntax.Call(name, arguments) if functions.is_aggregate(scope.context, name):
                far += arguments
            case syntax.Node():
                near += [getattr(part, field.name) for field in reversed(fields(part))]
            case tuple():
                near += reversed(part)
