"""Takes the condition after ON or ASOF apart: into keys, filters of one input, and the rest.

An operand of a comparison that reads only one input is computed once for each row of that input, as
a key is. That is what lets the join search for its matches.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions
from mrflow.planner.lowering.fields import distinct_names
from mrflow.planner.lowering.scope import Item, Row, Scope
from mrflow.runtime.expressions.tree import Column, Expr, all_of, conjuncts, substitute
from mrflow.runtime.operators.join.conditions import comparison

# The kinds of join that drop a row of the left or the right input if it matches nothing.
_DROPPING = (("inner", "right", "semi"), ("inner", "left", "semi", "anti"))


class Match(NamedTuple):
    keys: list[list[Expr]]  # For each input.
    columns: list[dict[Column, Expr]]  # Those that the condition reads, in terms of each input.
    condition: Expr | None


def match_of(
    join: syntax.Join, written: syntax.Expr, scopes: Sequence[Scope], rows: Sequence[list[Item]]
) -> Match:
    """It may add a filter to each scope."""
    context = scopes[0].context
    fields: list[dict[Expr, Expr]] = [
        {Column(context.fresh("on"), field.value.type): field.value for field in row}
        for row in rows
    ]
    names = distinct_names([*rows[0], *rows[1]], written.span, labels=False)
    pair = Row("the pair of rows", dict(zip(names, [*fields[0], *fields[1]], strict=True)))
    parts = conjuncts(expressions.condition(Scope.apart(context, pair), written))
    owned = [frozenset[str]().union(*(column.columns for column in own)) for own in fields]
    if join.nearest:
        _check_nearest(join, written, parts, owned[0])
    match, first, last = Match([[], []], [{}, {}], None), [], []

    def operand(side: int, value: Expr) -> Column:
        column = value if isinstance(value, Column) else Column(context.fresh("on"), value.type)
        match.columns[side][column] = substitute(value, fields[side])
        return column

    for part in parts:
        alone = [s for s in (0, 1) if part.columns <= owned[s] and join.kind in _DROPPING[s]]
        if (found := comparison(part, owned[0])) and found.operator == "==":
            for side, value in enumerate((found.own, found.other)):
                match.keys[side].append(substitute(value, fields[side]))
        elif found:
            computed: dict[Expr, Expr] = {
                found.own: operand(0, found.own),
                found.other: operand(1, found.other),
            }
            first.append(substitute(part, computed))
        elif alone and part.movable:
            scope = scopes[alone[0]]
            scope.advance(scope.filter(substitute(part, fields[alone[0]])))
        else:
            last.append(part)
            for side in (0, 1):
                for column in fields[side]:
                    if column.columns <= part.columns:
                        operand(side, column)
    return match._replace(condition=all_of((*first, *last)) if first or last else None)


def _check_nearest(
    join: syntax.Join, written: syntax.Expr, parts: Sequence[Expr], lefts: frozenset[str]
) -> None:
    found = comparison(parts[0], lefts)
    if len(parts) > 1 or found is None or found.operator == "==":
        message = "ASOF takes one comparison, of a value of each input, both of the same type"
        hint = "as in `JOIN a BY k, b BY k ASOF at >= since`"
        raise reject("bad-join", message, written.span, hint)
    if join.kind in ("right", "full"):
        message = (
            f"an ASOF join finds a match for each left row, so it cannot be {join.kind.upper()}"
        )
        raise reject("bad-join", message, join.span, "swap the inputs, and write LEFT")
