"""JOIN and CROSS. Several inputs become a chain of joins of two."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.grammar.source import Span
from mrflow.planner.lowering import keys, names, shuffles
from mrflow.planner.lowering.context import Context, Relation
from mrflow.planner.lowering.fields import columns_of, distinct_names
from mrflow.planner.lowering.relations.groups import check_aliases
from mrflow.planner.lowering.relations.matches import Match, match_of
from mrflow.planner.lowering.scope import Item, Scope
from mrflow.planner.nodes import Join, Node
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Tuple
from mrflow.runtime.expressions.tree import Coalesce, Column, Expr, MakeTuple, substitute

_HINTS: dict[str, Literal["broadcast", "merge"] | None] = {
    "replicated": "broadcast",
    "repl": "broadcast",
    "broadcast": "broadcast",
    "merge": "merge",
    "merge-sparse": "merge",
    "skewed": None,  # Every shuffle join copes with hot keys.
    "bloom": None,
    "hash": None,
    "default": None,
}


@frozen
class _Side:
    """An input whose columns have names that no other input has."""

    node: Node
    keys: tuple[str, ...]
    fields: list[Item]
    operands: dict[Expr, Expr]  # What each column that the join's condition reads has become.


def join(context: Context, written: syntax.Join, inputs: Sequence[Relation]) -> Node:
    hint = _HINTS[shuffles.hint_of(written, list(_HINTS)) or "default"]
    scopes = [Scope.of(context, each) for each in inputs]
    by = keys.keys_of(scopes, written.inputs)
    _check_padding(written, scopes)
    match = Match([[], []], [{} for _ in scopes], None)
    if written.condition is not None:
        check_aliases(inputs, written.inputs)
        match = match_of(written, written.condition, scopes, _prefixed(scopes, inputs))
    if written.kind in ("semi", "anti"):
        rows = [scopes[0].row.everything(), []]
    else:
        check_aliases(inputs, written.inputs)
        rows = _prefixed(scopes, inputs)
    # Part by part, so that a null within a tuple matches nothing either.
    parts = [[part for key in own for part in keys.parts(key.value)] for own in by]
    for own, more in zip(parts, match.keys, strict=False):
        own += more
    first, *others = sides = _sides(scopes, rows, parts, written.span, match.columns)
    held = {column: value for side in sides for column, value in side.operands.items()}
    condition = match.condition and substitute(match.condition, held)
    placement = shuffles.placement(context, written, _visible(by[0], inputs[0].alias, first))
    node = first.node
    for side in others:
        node = Join(
            node,
            side.node,
            first.keys,
            side.keys,
            written.kind,
            placement,
            hint,
            site=context.here,
            condition=condition,
            nearest=written.nearest,
        )
    if context.pig and hint is None:
        by_key: list[Expr] = [node.column(key) for key in first.keys]
        if written.kind in ("right", "full"):
            pairs = zip(by_key, others[0].keys, strict=True)
            by_key = [Coalesce((left, node.column(right))) for left, right in pairs]
        node = keys.in_key_order(context, *keys.as_columns(Scope.over(context, node), by_key))
    return _joined(context, node, sides, written.span)


def cross(context: Context, written: syntax.Cross, inputs: Sequence[Relation]) -> Node:
    check_aliases(inputs, written.inputs)
    scopes = [Scope.of(context, each) for each in inputs]
    sides = _sides(
        scopes, _prefixed(scopes, inputs), [[] for _ in inputs], written.span, [{} for _ in inputs]
    )
    placement = shuffles.placement(context, written, {})
    node = sides[0].node
    for side in sides[1:]:
        node = Join(node, side.node, (), (), placement=placement, site=context.here)
    return _joined(context, node, sides, written.span)


def _check_padding(written: syntax.Join, scopes: Sequence[Scope]) -> None:
    padded = {"left": [1], "right": [0], "full": [0, 1]}.get(written.kind, [])
    for index in padded:
        if scopes[index].row.open is not None:
            message = "an outer join has to pad this side with nulls, but it has no schema"
            hint = "name its fields with AS"
            raise reject("no-schema", message, written.inputs[index].span, hint)


def _prefixed(scopes: Sequence[Scope], inputs: Sequence[Relation]) -> list[list[Item]]:
    return [
        [replace(f, name=names.prefixed(each.alias, f.name)) for f in scope.row.everything()]
        for scope, each in zip(scopes, inputs, strict=True)
    ]


def _sides(
    scopes: Sequence[Scope],
    rows: Sequence[list[Item]],
    by: Sequence[Sequence[Expr]],
    span: Span,
    operands: Sequence[Mapping[Column, Expr]],
) -> list[_Side]:
    final = iter(distinct_names([field for row in rows for field in row], span, labels=False))
    sides = []
    for scope, row, own, read in zip(scopes, rows, by, operands, strict=True):
        columns = {next(final): field.value for field in row}
        fields = [
            replace(f, value=Column(n, f.value.type)) for f, n in zip(row, columns, strict=True)
        ]
        unused = {value: name for name, value in columns.items()}
        held = [unused.pop(key, "") or scope.context.fresh("k") for key in own]
        columns.update(zip(held, own, strict=True))
        known = {value: name for name, value in columns.items()}
        renamed: dict[Expr, Expr] = {}
        for column, value in read.items():
            columns[name := known.get(value, column.name)] = value
            renamed[column] = Column(name, value.type)
        sides.append(_Side(scope.project(columns.items()), tuple(held), fields, renamed))
    return sides


def _visible(named: Sequence[Item], alias: str | None, side: _Side) -> dict[str, Expr]:
    """The first input's keys, under their names, in terms of its key columns."""
    columns = iter(side.keys)

    def rebuilt(type_: object) -> Expr:
        if isinstance(type_, Tuple) and type_.fields:
            return MakeTuple(type_.names, tuple([rebuilt(field.type) for field in type_]))
        return side.node.column(next(columns))

    return {
        names.prefixed(alias, key.name) or f"${position}": rebuilt(key.value.type)
        for position, key in enumerate(named)
    }


def _joined(context: Context, node: Node, sides: Sequence[_Side], span: Span) -> Node:
    fields = [field for side in sides for field in side.fields]
    return Scope.over(context, node).project(columns_of(context, fields, span))
