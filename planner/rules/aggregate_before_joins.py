"""Eager aggregation."""

from __future__ import annotations

from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.nodes import SIDES, Measure, Node, Side, other
from mrflow.planner.normalize.merge_projections import in_terms_of_input
from mrflow.planner.properties.facts import Facts
from mrflow.runtime.core.types import LONG
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.aggregates.numbers import Max, Min, Sum
from mrflow.runtime.expressions.tree import Coalesce, Column, Expr, Literal

_REDUCTION = 4  # The rows for each key from which grouping them first pays.


def aggregate_before_joins(node: Node, facts: Facts) -> Node:
    """Sums up one side of a join by the key, so that the join has a row for each key to match.

    Before: Join(sales, shops) -> Group(city; SUM(amount))
    After:  Join(Group(sales by shop; SUM(amount)), shops) -> Group(city; SUM of the sums)
    """
    if not (isinstance(node, n.Group) and node.keys and node.measures and node.movable):
        return node
    if not all(map(merges, node.measures)):
        return node
    keys: list[Expr] = [node.input.column(key) for key in node.keys]
    arguments, below = [measure.argument for measure in node.measures], node.input
    while isinstance(below, n.Project) and below.movable and not facts.is_shared(below):
        keys, arguments = ([in_terms_of_input(e, below) for e in es] for es in (keys, arguments))
        below = below.input
    if not isinstance(below, n.Join) or below.how not in ("inner", "left") or below.condition:
        return node
    if facts.is_shared(below) or below.placement.stated or below.hint or not below.left_keys:
        return node
    for side in SIDES:
        if new := _grouped_first(node, keys, arguments, below, side, facts):
            return new
    return node


def _grouped_first(
    group: n.Group, keys: list[Expr], arguments: list[Expr], join: n.Join, side: Side, facts: Facts
) -> Node | None:
    rows, padded = join.side(side), not join.can_stay(side)
    own, estimate, joined = set(rows.schema.names), facts.estimates[rows], facts.estimates[join]
    partner = facts.estimates[join.side(other(side))]
    if not (estimate and joined and partner and all(each.columns <= own for each in arguments)):
        return None
    # Of a row that an outer join makes up, only a bare column is sure to be null.
    if padded and not all(isinstance(each, Column) for each in arguments):
        return None
    needed = set(join.keys(side)).union(*(key.columns & own for key in keys))
    if any(
        rows.schema[name].dtype.is_float() or rows.schema[name].dtype.is_nested() for name in needed
    ):
        return None  # A group would take 0.0 and -0.0 for one.
    # A join that drops most rows is better done first, and one with a tiny table costs little.
    cheap = partner.bytes < facts.tuning.broadcast_limit // 16 and join.can_stay(side)
    if cheap or _REDUCTION * estimate.distinct(needed) > min(estimate.rows, joined.rows):
        return None
    partials = tuple(
        Measure(hidden(f"partial {measure.name}"), measure.aggregate, argument)
        for measure, argument in zip(group.measures, arguments, strict=True)
    )
    by = tuple(filter(needed.__contains__, rows.schema.names))
    first = n.Group(rows, by, partials, site=group.site).noting("grouped before the join")
    join = join.with_inputs(first if each == side else join.side(each) for each in SIDES)
    columns = (*zip(group.keys, keys, strict=True), *n.passing(join, (m.name for m in partials)))
    totals = map(merging, group.measures, (join.column(each.name) for each in partials))
    return replace(group, input=n.Project(join, columns, site=group.site), measures=tuple(totals))


def merges(measure: Measure) -> bool:
    """Whether its results for some parts of a group give its result for the whole."""
    return isinstance(measure.aggregate, Count | Sum | Min | Max)


def merging(measure: Measure, partial: Expr) -> Measure:
    if isinstance(measure.aggregate, Count):
        return Measure(measure.name, Sum(LONG), Coalesce((partial, Literal(0, LONG))))
    return replace(measure, argument=partial)
