"""Random numbers from a seed, which depend on a row and not on the task that happens to have it.

A row is known by its position while the order is that of the input files. After a shuffle it is
known by its values, and by its number among the rows that have the same values.
"""

from __future__ import annotations

import polars as pl

from mrflow.planner import nodes as n
from mrflow.planner.lowering.context import Context
from mrflow.planner.nodes import Node, SortKey, passing
from mrflow.planner.plan import inputs_first
from mrflow.planner.windows import Request
from mrflow.runtime.core.types import DOUBLE, FLOATS, LONG, Decimal, Scalar, Tuple
from mrflow.runtime.data.keys import hashed
from mrflow.runtime.expressions.tree import Call, Expr, Function, Literal, get_field
from mrflow.runtime.operators.window.calls import Ranking

_NUMBER = Ranking("ROW_NUMBER")


def drawn(context: Context, node: Node, seed: int, place: int) -> tuple[Node, Expr]:
    """The node with some more columns, and a double from 0 to 1 for each of its rows."""
    windows, site, position = context.windows(), context.here, Request((), (), _NUMBER)
    identity: list[Expr]
    if _is_in_file_order(node):
        identity = [windows.add(position)]
        node = windows.over(node, site)
    else:
        values = [part for _, column in passing(node) for part in _parts(column)]
        # A sum of doubles may round differently from run to run, so those only order equal rows.
        exact = [value for value in values if value.type not in FLOATS]
        rough = tuple((value, False) for value in values if value.type in FLOATS)
        ordered = windows.add(position) if _is_sorted(node) else None
        key = Call(Function("hash", _hashed, eager=True), (Literal(0, LONG), *exact), LONG)
        identity = [key, windows.add(Request((key,), rough, _NUMBER))]
        node = windows.over(node, site)
        node = n.Sort(node, (SortKey(ordered.name),), site=site) if ordered else node
    for counter in context.rounds:
        number = n.Project(counter, ((context.fresh("round"), counter.column("round")),), site=site)
        node = n.WithScalar(node, number, site=site)
        identity += [column for _, column in passing(number)]
    function = Function("RANDOM", _uniform, eager=True, template=f"RANDOM(seed {seed})")
    return node, Call(function, (Literal(seed, LONG), Literal(place, LONG), *identity), DOUBLE)


def _is_in_file_order(node: Node) -> bool:
    return all(
        isinstance(each, n.Load | n.RowWise | n.Union | n.Limit | n.Rank | n.EachRound)
        or (isinstance(each, n.Window) and not each.keys)
        for each in inputs_first([node])
    )


def _is_sorted(node: Node) -> bool:
    while isinstance(node, n.RowWise | n.Limit | n.Rank) or (
        isinstance(node, n.Window) and not node.keys
    ):
        node = node.inputs[0]
    return isinstance(node, n.Sort) and not node.within_parts


def _parts(value: Expr) -> list[Expr]:
    """A bag is left out, since its rows come in any order."""
    if isinstance(value.type, Tuple):
        return [part for name in value.type.names for part in _parts(get_field(value, name))]
    return [value] if isinstance(value.type, Scalar | Decimal) else []


def _hashed(*columns: pl.Series) -> pl.Series:
    return hashed(columns).reinterpret(signed=True)


def _uniform(*columns: pl.Series) -> pl.Series:
    return (hashed(columns) // (1 << 11)).cast(pl.Float64) * 2.0**-53
