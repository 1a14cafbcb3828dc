"""PIVOT and UNPIVOT."""

from __future__ import annotations

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions, names
from mrflow.planner.lowering.context import Context, Relation, located
from mrflow.planner.lowering.fields import columns_of
from mrflow.planner.lowering.relations.groups import group
from mrflow.planner.lowering.scope import Item, Row, Scope
from mrflow.planner.nodes import Flatten, Node, passing
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import STRING, Bag
from mrflow.runtime.expressions.bags import BagFilter
from mrflow.runtime.expressions.tree import Column, Expr, IsNull, Literal, MakeTuple, get_field
from mrflow.runtime.functions.shapes import listed


def pivot(context: Context, written: syntax.Pivot, rows: Relation) -> Node:
    """A GROUP, whose measures see only the rows of one choice at a time."""
    span, by = written.span, tuple(syntax.Key(key, span=key.span) for key in written.keys)
    keyed = syntax.KeyedInput(written.input, by, span=span)
    grouping = syntax.Group(
        (keyed,), parallel=written.parallel, partition_by=written.partition_by, span=span
    )
    scope = Scope.over(context, group(context, grouping, [rows]))
    (_, key), (alias, bag) = scope.row.fields.items()
    row = Row.of_tuple("", key).everything() if len(by) > 1 else []
    if len(by) == 1:
        row = [Item(key, names.bare(names.label(by[0].span)), by[0].span)]
    assert isinstance(bag.type, Bag)
    for choice in written.choices:
        variable, inner = scope.within(f"`{alias}`", bag.type)
        subject, value = (expressions.value(inner, e) for e in (written.subject, choice.expression))
        if not isinstance(value, Literal):
            raise reject("not-constant", "PIVOT takes constants after IN", choice.span)
        with located(choice.span):
            chosen = builtins.compare("==", subject, value, context.env(choice.span))
        own = BagFilter(bag, variable, IsNull(subject) if value.value is None else chosen)
        stem = choice.name.text if choice.name else str(value).strip("'")
        stem = value.value if isinstance(value.value, str) and not choice.name else stem
        for measure in written.measures:
            result = expressions.value(scope.with_local(alias, own), measure.expression)
            ending = measure.name.text if measure.name else names.label(measure.span)
            plain = len(written.measures) == 1 and not measure.name
            row.append(Item(result, stem if plain else f"{stem}_{ending}", choice.span))
    return scope.project(columns_of(context, row, span))


def unpivot(scope: Scope, written: syntax.Unpivot) -> Node:
    """A row for each of the fields that is not null, with its name and its value."""
    context, span = scope.context, written.span
    chosen = expressions.items(scope, written.fields)
    titles = [field.name.text for field in written.schema or () if field.name and not field.type]
    if written.schema is not None and not len(titles) == len(written.schema) == 2:
        message = "UNPIVOT makes two fields, which AS can name"
        raise reject("wrong-width", message, span, "as in `AS (month, amount)`")
    if any(field.spliced for field in chosen):
        raise reject("no-schema", "UNPIVOT needs a schema", span, "name the fields with AS")
    with located(span):
        values = builtins.unify([field.value for field in chosen], context.env(span))
    labels = (names.bare(field.name or names.label(field.span or span)) for field in chosen)
    pairs: list[Expr] = [
        MakeTuple(("name", "value"), (Literal(label, STRING), value))
        for label, value in zip(labels, values, strict=True)
    ]
    pair = Column(context.fresh("each"), pairs[0].type)
    node = scope.project((*passing(scope.node), (pair.name, listed(pairs, Bag(pair.type)))))
    scope = scope.at(Flatten(node, pair.name, site=context.here))
    scope.advance(scope.filter(builtins.logical_not(IsNull(get_field(pair, "value")))))
    taken = {field.value for field in chosen}
    row = [field for field in scope.row.everything() if field.value not in taken]
    made = zip(("name", "value"), titles or ("name", "value"), strict=True)
    row += [Item(get_field(pair, part), title) for part, title in made]
    return scope.project(columns_of(context, row, span))
