"""Operators that depend on the order of rows: ORDER, LIMIT, RANK and `DISTINCT .. BY`."""

from __future__ import annotations

from collections.abc import Sequence

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import keys, shuffles
from mrflow.planner.lowering.fields import columns_of
from mrflow.planner.lowering.scope import Item, Row, Scope
from mrflow.planner.nodes import Limit, Node, Rank, Sort, SortKey, narrowed
from mrflow.runtime.core.types import LONG
from mrflow.runtime.expressions.tree import Expr, Literal
from mrflow.runtime.functions import compare


def order(scope: Scope, written: syntax.Order) -> Node:
    columns = scope.node.schema.names
    return narrowed(_sorted(scope, written, written.keys), columns)


def limit(scope: Scope, written: syntax.Limit) -> Node:
    context, columns = scope.context, scope.node.schema.names
    scope = Scope.apart(context, Row("LIMIT's count", {}), scope.node)
    count = keys.row_count(scope, written.count)
    if count.volatile:
        message = "LIMIT needs a count that is the same each time"
        raise reject(
            "bad-limit", message, written.count.span, "compute it in a relation of one row"
        )
    return narrowed(Limit(scope.node, count, site=context.here), columns)


def rank(scope: Scope, written: syntax.Rank, alias: str | None) -> Node:
    context = scope.context
    node, ties = scope.node, tuple[str, ...]()
    if written.keys:
        node = _sorted(scope, written, written.keys)
        ties = tuple(key.name for key in node.keys)
    ranked = Rank(node, context.fresh("rank"), ties, written.dense, site=context.here)
    first = Item(ranked.column(ranked.name), f"rank_{alias}" if alias else "rank")
    row = columns_of(context, [first, *scope.row.everything()], written.span)
    return scope.at(ranked).project(row)


def first_of_each(scope: Scope, written: syntax.Distinct) -> Node:
    """`DISTINCT .. BY`."""
    from mrflow.planner.lowering.windows import window_of

    context, columns = scope.context, scope.node.schema.names
    number = scope.windows.add(window_of(scope, written.keys, written.order))
    first = compare("==", number, Literal(1, LONG), context.env(written.span))
    return narrowed(scope.filter(first), columns)


def _sorted(scope: Scope, operator: syntax.Operator, written: Sequence[syntax.SortKey]) -> Sort:
    context = scope.context
    found: dict[Expr, bool] = {}
    for key, descending in keys.sort_keys(scope, written):
        found.setdefault(key, descending)
    node, columns = keys.as_columns(scope, list(found))
    by = tuple(map(SortKey, columns, found.values()))
    return Sort(node, by, shuffles.parallel(context, operator), site=context.here)
