"""The local names of a nested FOREACH in, the scope that its GENERATE sees out.

A nested operator is an expression over a bag. The optimizer moves it into the GROUP where it can.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions, generate, names
from mrflow.planner.lowering.context import located
from mrflow.planner.lowering.fields import Columns, columns_of
from mrflow.planner.lowering.keys import row_count, sort_keys
from mrflow.planner.lowering.scope import Item, Scope
from mrflow.planner.lowering.spelling import spelled
from mrflow.planner.lowering.types import check_size
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import UNTYPED, Bag, OpenTuple
from mrflow.runtime.expressions import bags
from mrflow.runtime.expressions.tree import Column, Expr, MakeTuple
from mrflow.runtime.functions.shapes import canonical
from mrflow.runtime.io.load import OPEN_ROW

_DEEPEST_LOCAL = 20


def with_locals(scope: Scope, locals_: Sequence[syntax.Local]) -> Scope:
    known: dict[str, Item] = {}
    scope = replace(scope, locals=known)
    depths: dict[Expr, int] = {}
    pig = scope.context.pig
    for local in locals_:
        if isinstance(local.value, syntax.Operator):
            item = Item(nested_operator(scope, local.value))
        else:
            assert not isinstance(local.value, syntax.Latest | syntax.BagInput)
            item = expressions.item(scope, local.value)
        value = item.value
        check_size(value.type, local.span)
        # Otherwise a local stands for its expression, so that only the rows that use it pay.
        if (value.volatile and not pig) or expressions.depth(value, depths) > _DEEPEST_LOCAL:
            value = scope.computed(value)
        name = item.name if pig and item.name else local.name.text
        known[local.name.text] = Item(value, name, local.name.span, firm=not (pig and item.name))
    return scope


def nested_operator(scope: Scope, written: syntax.Operator) -> Expr:
    if isinstance(written, syntax.Cross):
        return _cross(scope, written)
    assert isinstance(
        written, syntax.Filter | syntax.Order | syntax.Distinct | syntax.Limit | syntax.Foreach
    )
    bag, variable, inner = _operand(scope, written.input)
    match written:
        case syntax.Filter():
            return bags.BagFilter(bag, variable, expressions.condition(inner, written.condition))
        case syntax.Order():
            keys = sort_keys(inner, written.keys)
            return bags.BagSort(bag, variable, tuple(k for k, _ in keys), tuple(d for _, d in keys))
        case syntax.Distinct():
            return bags.BagDistinct(canonical(bag))
        case syntax.Limit():
            return bags.BagLimit(bag, row_count(scope, written.count))
    loops = [(bag, variable)]

    def each_element(flattened: Expr) -> Expr:
        assert isinstance(flattened.type, Bag)
        loops.append((flattened, scope.context.fresh("e")))
        return Column(loops[-1][1], flattened.type.element)

    values = generate.values_of(inner, written.items)
    return _product(loops, generate.row_of(scope.context, written.items, values, each_element))


def _cross(scope: Scope, written: syntax.Cross) -> Expr:
    loops, fields = [], []
    for each in written.inputs:
        bag, variable, inner = _operand(scope, each)
        loops.append((bag, variable))
        prefix = each.text if isinstance(each, syntax.Name) else None
        fields += [
            replace(field, name=names.prefixed(prefix, field.name), firm=prefix is not None)
            for field in inner.row.everything()
        ]
    return _product(loops, columns_of(scope.context, fields, written.span))


def _product(loops: Sequence[tuple[Expr, str]], row: Columns) -> Expr:
    """A bag with a row for each choice of elements, the last bag's varying fastest."""
    fields = dict(row)
    result = fields.get(OPEN_ROW) or MakeTuple(tuple(fields), tuple(fields.values()))
    for index, (bag, variable) in enumerate(reversed(loops)):
        result = bags.BagMap(bag, variable, result)
        if index:
            result = bags.BagConcat(result)
    return result


def _operand(scope: Scope, written: syntax.Relation) -> tuple[Expr, str, Scope]:
    assert not isinstance(written, syntax.Latest)
    context, span = scope.context, written.span
    if isinstance(written, syntax.Operator):
        bag = nested_operator(scope, written)
    else:
        bag = expressions.value(scope, written if isinstance(written, syntax.Name) else written.bag)
    if bag.type == UNTYPED:
        with located(span):
            bag = builtins.cast(bag, Bag(OpenTuple()), context.env(span))
    owner = f"`{names.label(span)}`"
    if not isinstance(bag.type, Bag):
        message = f"{owner} has to be a bag, but its type is {spelled(bag.type, context.pig)}"
        raise reject("not-a-bag", message, span)
    variable, inner = scope.within(owner, bag.type)
    # Pig's nested operators take a null bag for an empty one.
    nullable = context.pig and not isinstance(written, syntax.Operator)
    return bags.or_empty(bag) if nullable else bag, variable, inner
