"""UNION, by position or by name: every input is converted to one schema."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import names
from mrflow.planner.lowering.context import Context, Relation, located
from mrflow.planner.lowering.fields import open_row
from mrflow.planner.lowering.scope import Row, Scope
from mrflow.planner.nodes import Node, Union
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import NULL
from mrflow.runtime.expressions.tree import Expr, Literal
from mrflow.runtime.io.load import OPEN_ROW


def union(context: Context, written: syntax.Union, inputs: Sequence[Relation]) -> Node:
    scopes = [Scope.of(context, each) for each in inputs]
    rows = [scope.row for scope in scopes]
    columns = _by_name(rows, written) if written.on_schema else _by_position(context, rows, written)
    env = replace(context.env(written.span), fields="name" if written.on_schema else "given")
    for name, values in columns.items():
        with located(written.span):
            columns[name] = _alike(name, values, env)
    parts = [
        scope.project((name, values[index]) for name, values in columns.items())
        for index, scope in enumerate(scopes)
    ]
    return Union(tuple(parts), site=context.here)


def _by_position(
    context: Context, rows: Sequence[Row], written: syntax.Union
) -> dict[str, Sequence[Expr]]:
    first = rows[0]
    for row, each in zip(rows, written.inputs, strict=True):
        if row.open is not None or len(row.fields) != len(first.fields):
            if context.pig:
                return {
                    OPEN_ROW: [open_row(context, row.everything(), written.span) for row in rows]
                }
            message = (
                f"this has {len(row.fields)} fields, but {first.owner} has {len(first.fields)}"
            )
            raise reject("wrong-width", message, each.span, "UNION ONSCHEMA matches them by name")
    columns = zip(*(row.fields.values() for row in rows), strict=True)
    return dict(zip(first.fields, columns, strict=True))


def _by_name(rows: Sequence[Row], written: syntax.Union) -> dict[str, Sequence[Expr]]:
    """A field `a::x` is the same column as another input's `x`, and takes that name."""
    spelled = {name for row in rows for name in row.fields}
    columns: dict[str, list[Expr]] = {}
    for index, (row, each) in enumerate(zip(rows, written.inputs, strict=True)):
        if row.open is not None or not all(map(names.given, row.fields)):
            message = "UNION ONSCHEMA needs a name for every field of this input"
            raise reject("no-schema", message, each.span, "name them with AS")
        merged = [
            next(e for e in names.endings(n) if e in spelled and (e == n or e not in row.fields))
            for n in row.fields
        ]
        for name, count in Counter(merged).items():
            if count > 1:
                message = f"several fields of this input would be the column `{name}`"
                raise reject("ambiguous-field", message, each.span, "rename them with AS")
        for name, value in zip(merged, row.fields.values(), strict=True):
            columns.setdefault(name, [Literal(None, NULL)] * len(rows))[index] = value
    return dict(columns)


def _alike(name: str, values: Sequence[Expr], env: builtins.Env) -> Sequence[Expr]:
    try:
        return builtins.unify(values, env)
    except BindError as error:
        raise BindError(f"in the column `{name}`, {error.message}", error.hint) from None
