"""The items of GENERATE in, the fields of the new row out.

The caller decides how a bag becomes rows: by a node of the plan, or within another bag.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions, functions, names
from mrflow.planner.lowering.context import Context
from mrflow.planner.lowering.fields import Columns, columns_of
from mrflow.planner.lowering.scope import Item, Row, Scope
from mrflow.planner.lowering.types import field_names
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import NULL, STRING, UNTYPED, Bag, Map, OpenTuple, Tuple
from mrflow.runtime.expressions.tree import Case, Expr, Literal, only_if


def multiplies(generated: Sequence[syntax.Generated], values: Sequence[Sequence[Item]]) -> bool:
    """Whether one row may become several, or none."""
    return any(
        written.flatten and isinstance(item.value.type, Bag | Map)
        for written, items in zip(generated, values, strict=True)
        for item in items
    )


def values_of(scope: Scope, generated: Sequence[syntax.Generated]) -> list[list[Item]]:
    """What each item gives before it is flattened or renamed."""
    found = []
    for written in generated:
        items = expressions.items(scope, [written.expression])
        several = written.flatten and len(written.schema or ()) > 1
        if several and [item.value.type for item in items] == [UNTYPED]:
            items = [replace(items[0], value=_rows_in(scope.context, items[0].value, written))]
        found.append(items)
    return found


def _rows_in(context: Context, untyped: Expr, written: syntax.Generated) -> Expr:
    """A bytearray may hold a bag or a tuple, and only each value itself tells which."""
    env = context.env(written.span)
    is_bag = functions.builtin("STARTSWITH", [untyped, Literal("{", STRING)], env)
    # Each cast sees only its own values, or it would warn of the others.
    bag, other = only_if(is_bag, untyped), only_if(builtins.logical_not(is_bag), untyped)
    one_row = functions.builtin("TOBAG", [builtins.cast(other, OpenTuple(), env)], env)
    return Case((is_bag,), (builtins.cast(bag, one_row.type, env),), one_row)


def row_of(
    context: Context,
    generated: Sequence[syntax.Generated],
    values: Sequence[Sequence[Item]],
    each_element: Callable[[Expr], Expr],
    hold: Callable[[Expr], Expr] = lambda value: value,
) -> Columns:
    """`each_element` is given each bag to flatten, from the left, and `hold` each other value."""
    row: list[Item] = []
    for written, items in zip(generated, values, strict=True):
        fields: list[Item] = []
        for item in items:
            if written.flatten and isinstance(item.value.type, Bag | Map):
                bag = (
                    item.value if isinstance(item.value.type, Bag) else builtins.entries(item.value)
                )
                assert isinstance(bag.type, Bag)
                inside = Row.of_element("", each_element(bag), bag.type)
            elif written.flatten and isinstance(item.value.type, Tuple | OpenTuple):
                inside = Row.of_tuple("", hold(item.value))
            else:
                held = hold(item.value)
                fields.append(item if held is item.value else replace(item, value=held))
                continue
            fields += _flattened(context, written.expression, item, inside)
            if context.pig and item.value.type == Map(UNTYPED) and len(written.schema or ()) == 1:
                del fields[1:]  # Pig knows no width for these entries, so AS may stop at the key.
        if written.schema:
            fields = _renamed(context, written, fields)
        elif not context.pig and any(field.spliced for field in fields):
            message = "the number of fields in this tuple is not known before the script runs"
            raise reject("unknown-width", message, written.span, "name them: FLATTEN(..) AS (a, b)")
        row += fields
    if context.pig:
        env = context.env(generated[0].span)
        row = [
            replace(f, value=builtins.untyped(f.value, env)) if f.value.type == NULL else f
            for f in row
        ]
    return columns_of(context, row, generated[0].span)


def _flattened(context: Context, written: syntax.Expr, whole: Item, inside: Row) -> list[Item]:
    prefix = whole.name
    if prefix is None and context.pig:
        prefix = "null"
    elif prefix is None and isinstance(written, syntax.Project):
        prefix = written.base.text if isinstance(written.base, syntax.Name) else None
    return [
        replace(field, name=names.prefixed(prefix, field.name), firm=whole.name is not None)
        for field in inside.everything()
    ]


def _renamed(context: Context, written: syntax.Generated, fields: list[Item]) -> list[Item]:
    assert written.schema is not None
    schema = written.schema
    field_names(schema)
    if len(fields) == 1 and fields[0].spliced:
        fields = [Item(builtins.position(fields[0].value, n)) for n in range(len(schema))]
    rest: list[Item] = []
    if context.pig and isinstance(written.expression, syntax.Star) and not written.flatten:
        fields, rest = fields[: len(schema)], fields[len(schema) :]
    if len(fields) != len(schema):
        message = (
            f"AS lists {len(schema)} field{'s' * (len(schema) > 1)}, but this gives {len(fields)}"
        )
        packed = len(fields) == 1 and isinstance(fields[0].value.type, Tuple | OpenTuple | Bag)
        hint = "FLATTEN gives the fields of a tuple or bag" if packed else None
        raise reject("wrong-width", message, written.span, hint)
    found = []
    for field, declared in zip(fields, schema, strict=True):
        value = field.value
        if declared.type is not None and not (context.pig and _is_bytearray(declared.type)):
            value = expressions.cast(context, value, declared.type, declared.span)
        if declared.name is None:
            found.append(replace(field, value=value))
        else:
            found.append(Item(value, declared.name.text, declared.span))
    return found + rest


def _is_bytearray(written: syntax.Type) -> bool:
    """To Pig that says only that the type is not stated."""
    return isinstance(written, syntax.ScalarType) and written.name == "bytearray"
