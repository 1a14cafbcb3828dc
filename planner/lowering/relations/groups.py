"""Operators that bring equal keys together: GROUP, COGROUP, CUBE and DISTINCT."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions, keys, shuffles
from mrflow.planner.lowering.context import Context, Relation
from mrflow.planner.lowering.fields import columns_of, tuple_of
from mrflow.planner.lowering.scope import Item, Row, Scope
from mrflow.planner.nodes import Flatten, Group, Measure, Node, Union, passing
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import BOOLEAN, INT32, LONG, STRING, UNTYPED, Bag, Tuple
from mrflow.runtime.expressions.aggregates.base import Collect, Count
from mrflow.runtime.expressions.bags import Reduce
from mrflow.runtime.expressions.tree import (
    Case,
    Coalesce,
    Column,
    Expr,
    IsNull,
    Literal,
    MakeTuple,
    Or,
    all_of,
    get_field,
    only_if,
    substitute,
)
from mrflow.runtime.functions.shapes import canonical

_HINTS = ("collected", "merge", "regular")
_MOST_GROUPINGS = 4096


def group(context: Context, written: syntax.Group, inputs: Sequence[Relation]) -> Node:
    shuffles.hint_of(written, _HINTS)
    scopes = [Scope.of(context, each) for each in inputs]
    by = keys.keys_of(scopes, written.inputs)
    if len(inputs) == 1:
        node, columns = keys.as_columns(scopes[0], [key.value for key in by[0]])
        elements = [_element(scopes[0].row)]
    else:
        node, columns, elements = _tagged_union(context, scopes, by)
    named = [replace(key, value=node.column(c)) for key, c in zip(by[0], columns, strict=False)]
    key = _key(context, named, written)
    visible = {item.name: item.value for item in (*named, key) if item.name}
    measures = tuple(Measure(context.fresh("bag"), Collect(Bag(e.type)), e) for e in elements)
    node = Group(
        node,
        columns,
        measures,
        shuffles.placement(context, written, visible),
        always_a_row=not columns and not context.pig,
        site=context.here,
    )
    bags = [node.column(measure.name) for measure in measures]
    scope = Scope.over(context, keys.in_key_order(context, node, columns))
    needed = [bag for bag, each in zip(bags, written.inputs, strict=True) if each.inner]
    if needed:
        scope.advance(scope.filter(all_of(tuple(_has_rows(context, b, written) for b in needed))))
    check_aliases(inputs, written.inputs)
    fields = [
        Item(bag, r.alias or "rows", firm=bool(r.alias))
        for bag, r in zip(bags, inputs, strict=True)
    ]
    return scope.project(columns_of(context, [key, *fields], written.span))


def check_aliases(inputs: Sequence[Relation], written: Sequence[syntax.Node]) -> None:
    """Each input needs an alias of its own, to tell its fields from those of the others."""
    seen = set()
    for relation, each in zip(inputs, written, strict=True):
        if relation.alias is not None and relation.alias in seen:
            message = f"two of these inputs go by the name `{relation.alias}`"
            hint = f"give one a name of its own first, as in `other = {relation.alias};`"
            raise reject("same-alias", message, each.span, hint)
        seen.add(relation.alias)


def _element(row: Row) -> Expr:
    return row.open or MakeTuple(tuple(row.fields), tuple(row.fields.values()))


def _key(context: Context, named: Sequence[Item], written: syntax.Group) -> Item:
    if not named:
        return Item(Literal("all", STRING), "group")
    if len(named) > 1:
        return Item(tuple_of(context, named, written.span, labels=True), "group")
    alias = written.inputs[0].keys[0].name
    return Item(named[0].value, alias.text if alias else "group")


def _tagged_union(
    context: Context, scopes: Sequence[Scope], by: Sequence[Sequence[Item]]
) -> tuple[Node, tuple[str, ...], list[Expr]]:
    """The rows of all inputs, their key columns, and each input's row, null in the others' rows."""
    columns = [context.fresh("k") for _ in by[0]]
    tag = [context.fresh("side")] if columns else []
    marks = [Column(context.fresh("from"), BOOLEAN) for _ in scopes]
    fields = [{context.fresh("f"): f.value for f in scope.row.everything()} for scope in scopes]
    branches = []
    for index, (scope, own) in enumerate(zip(scopes, by, strict=True)):
        row = dict(zip(columns, (key.value for key in own), strict=True))
        for name in tag:
            # A key with a null part matches nothing of another input, so its tag sets it apart.
            nulls = Or(tuple(IsNull(part) for key in own for part in keys.parts(key.value)))
            row[name] = Case((nulls,), (Literal(index + 1, INT32),), Literal(0, INT32))
        for n, (mark, held) in enumerate(zip(marks, fields, strict=True)):
            row[mark.name] = Literal(n == index, BOOLEAN)
            row |= {k: v if n == index else Literal(None, v.type) for k, v in held.items()}
        branches.append(scope.project(row.items()))
    elements = []
    for scope, mark, held in zip(scopes, marks, fields, strict=True):
        moved: dict[Expr, Expr] = {value: Column(name, value.type) for name, value in held.items()}
        elements.append(only_if(mark, substitute(_element(scope.row), moved)))
    return Union(tuple(branches), site=context.here), (*columns, *tag), elements


def _has_rows(context: Context, bag: Expr, written: syntax.Group) -> Expr:
    rows = Reduce(bag, context.fresh("e"), Count(), Literal(True, BOOLEAN))
    return builtins.compare(">", rows, Literal(0, LONG), context.env(written.span))


def distinct(scope: Scope, written: syntax.Distinct) -> Node:
    context, columns = scope.context, scope.node.schema.names
    placement = shuffles.placement(context, written, scope.row.fields)
    node = scope.project((n, canonical(value)) for n, value in passing(scope.node))
    node = Group(node, columns, placement=placement, site=context.here)
    return keys.in_key_order(context, node, columns)


def cube(scope: Scope, written: syntax.Cube) -> Node:
    """Repeats each row for every grouping, with null in the dimensions that it leaves out."""
    context = scope.context
    clauses = [expressions.items(scope, clause.dimensions) for clause in written.clauses]
    dimensions = [dimension for clause in clauses for dimension in clause]
    values = [dimension.value for dimension in dimensions]
    if len(set(values)) < len(values) or any(dimension.spliced for dimension in dimensions):
        raise reject("bad-cube", "list each dimension of a CUBE once", written.span)
    node, columns = keys.as_columns(scope, [canonical(value) for value in values])
    groupings = _groupings(written, [len(clause) for clause in clauses])
    assert isinstance(groupings.type, Bag) and isinstance(groupings.type.element, Tuple)
    grouping = Column(context.fresh("grouping"), groupings.type.element)
    node = scope.at(node).project((*passing(node), (grouping.name, groupings)))
    scope = scope.at(Flatten(node, grouping.name, site=context.here))
    kept = [get_field(grouping, name) for name in groupings.type.element.names]
    rolled = [only_if(k, _known(node.column(c))) for k, c in zip(kept, columns, strict=True)]
    # Only text can hold 'unknown', so the grouping keeps other nulls apart from the totals.
    apart = [k for k, v in zip(kept, values, strict=True) if v.type not in (STRING, UNTYPED)]
    node, columns = keys.as_columns(scope, rolled + apart)
    named = [replace(d, value=node.column(c)) for d, c in zip(dimensions, columns, strict=False)]
    others = [field for field in scope.row.everything() if field.value not in values]
    element = tuple_of(context, named + others, written.span, labels=True)
    bag = Measure(context.fresh("bag"), Collect(Bag(element.type)), element)
    node = Group(node, columns, (bag,), shuffles.placement(context, written, {}), site=context.here)
    row = (
        ("group", tuple_of(context, named, written.span, labels=True)),
        ("cube", node.column(bag.name)),
    )
    return scope.at(keys.in_key_order(context, node, columns)).project(row)


def _groupings(written: syntax.Cube, widths: Sequence[int]) -> Expr:
    """A bag with a row for each grouping, which says for each dimension whether it is kept."""
    kinds = [(c.kind == "cube", width) for c, width in zip(written.clauses, widths, strict=True)]
    if (
        prod(2**width if all_subsets else width + 1 for all_subsets, width in kinds)
        > _MOST_GROUPINGS
    ):
        raise reject("bad-cube", f"a CUBE has at most {_MOST_GROUPINGS:,} groupings", written.span)
    choices = [
        list(product((True, False), repeat=width))
        if all_subsets
        else [(True,) * n + (False,) * (width - n) for n in reversed(range(width + 1))]
        for all_subsets, width in kinds
    ]
    row = Tuple.of((f"${n}", BOOLEAN) for n in range(sum(widths)))
    rows = [dict(zip(row.names, sum(each, ()), strict=True)) for each in product(*choices)]
    return Literal(rows, Bag(row))


def _known(dimension: Expr) -> Expr:
    if dimension.type in (STRING, UNTYPED):
        return Coalesce((dimension, Literal("unknown", dimension.type)))
    return dimension
