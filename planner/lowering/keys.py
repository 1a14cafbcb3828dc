"""What GROUP, JOIN, ORDER and LIMIT go by: keys as columns of one type, and counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.grammar.source import Span
from mrflow.planner.lowering import expressions
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.scope import Item, Scope
from mrflow.planner.lowering.spelling import spelled
from mrflow.planner.nodes import Node, Sort, SortKey, passing
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import INTEGERS, LONG, UNTYPED, Tuple, Type
from mrflow.runtime.expressions.tree import Column, Expr, IsNull, Literal, get_field
from mrflow.runtime.functions import shapes
from mrflow.runtime.functions.casts import as_instant


def keys_of(scopes: Sequence[Scope], inputs: Sequence[syntax.KeyedInput]) -> list[list[Item]]:
    """The keys of each input, converted so that all inputs have the same types."""
    context = scopes[0].context
    found = [key_items(scope, each.keys) for scope, each in zip(scopes, inputs, strict=True)]
    for keys, written in zip(found, inputs, strict=True):
        if len(keys) != len(found[0]):
            message = f"the first input has {len(found[0])} key(s), but this one has {len(keys)}"
            raise reject("key-mismatch", message, written.span)
    if len(found) > 1:
        span = inputs[-1].span
        for index in range(len(found[0])):
            with located(span):
                alike = builtins.unify([keys[index].value for keys in found], context.env(span))
            for keys, value in zip(found, alike, strict=True):
                keys[index] = replace(keys[index], value=value)
    return found


def key_items(scope: Scope, written: Sequence[syntax.Key]) -> list[Item]:
    found = []
    for key in written:
        for item in expressions.items(scope, [key.expression]):
            _check_comparable(item.value.type, key.span)
            value = as_instant(item.value, scope.context.env(key.span))
            found.append(Item(value, key.name.text if key.name else item.name, item.span))
    return found


def sort_keys(scope: Scope, written: Sequence[syntax.SortKey]) -> list[tuple[Expr, bool]]:
    """Each key, and whether it descends."""
    found: list[tuple[Expr, bool]] = []
    for key in written:
        for item in expressions.items(scope, [key.expression]):
            if item.spliced and key is not written[-1]:
                message = "with no schema, a range without an end has to be the last key"
                raise reject("bad-key", message, key.span)
            _check_comparable(item.value.type, key.span)
            if key.nulls_first == key.descending:  # Null is the smallest value.
                found.append((IsNull(item.value), key.descending))
            found.append((item.value, key.descending))
    return found


def _check_comparable(type_: Type, span: Span) -> None:
    if shapes.holds_map(type_):
        raise reject("bad-key", "a map cannot be a key", span, "use its values, as in m#'name'")


def parts(key: Expr) -> list[Expr]:
    """The values within a key, however its tuples nest."""
    if not isinstance(key.type, Tuple) or not key.type.fields:
        return [key]
    return [part for name in key.type.names for part in parts(get_field(key, name))]


def as_columns(scope: Scope, keys: Sequence[Expr]) -> tuple[Node, tuple[str, ...]]:
    """The input with a column for each key. One that is a column already stays as it is."""
    found: list[str] = []
    added = []
    for key in keys:
        if isinstance(key, Column) and key.name not in found:
            found.append(key.name)
        else:
            found.append(scope.context.fresh("k"))
            added.append((found[-1], key))
    return scope.project((*passing(scope.node), *added)), tuple(found)


def in_key_order(context: Context, node: Node, keys: Sequence[str]) -> Node:
    """Hadoop's reducers see their keys in order, and Pig's outputs show it."""
    if not (context.pig and keys):
        return node
    return Sort(node, tuple(map(SortKey, keys)), within_parts=True, site=context.here)


def row_count(scope: Scope, written: syntax.Expr) -> Expr:
    count = expressions.value(scope, written)
    if count.type not in (*INTEGERS, UNTYPED):
        message = f"LIMIT needs a whole number, not a {spelled(count.type, scope.context.pig)}"
        raise reject("bad-limit", message, written.span, "cast it: (long) x")
    with located(written.span):
        count = builtins.cast(count, LONG, scope.context.env(written.span))
    if isinstance(count, Literal) and (count.value is None or count.value < 0):
        raise reject("bad-limit", "LIMIT needs a count of 0 or more", written.span)
    return count
