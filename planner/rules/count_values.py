"""A combiner for exact quantiles of whole numbers, such as latencies, where they repeat."""

from dataclasses import replace

from mrflow.planner.nodes import Group, Measure, Node, Placement, Project, passing
from mrflow.planner.normalize.merge_projections import in_terms_of_input
from mrflow.planner.properties.facts import Facts
from mrflow.planner.rules.aggregate_before_joins import merges, merging
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import DOUBLE, INTEGERS, LONG
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.tree import Call, Case, Column, Expr, IsNull, Literal, MakeTuple


def count_values(node: Node, facts: Facts) -> Node:
    """Counts each value first, and takes the quantiles from the counts.

    Before: Group(page; QUANTILE(ms))
    After:  Group(page, ms; COUNT) -> Group(page; QUANTILE(ms, with that weight))
    """
    if not isinstance(node, Group) or (value := counted_value(node)) is None:
        return node
    if (rows := facts.estimates[node.input]) is None:
        return node
    repeated = rows.rows >= thresholds.value_repeats * rows.distinct(value.columns)
    return _counted(node, value) if repeated and rows.rows >= 4 * rows.distinct(node.keys) else node


def counted_value(group: Group) -> Expr | None:
    """The one whole number that the group takes quantiles of, if its other measures merge."""
    ranked = [measure for measure in group.measures if not merges(measure)]
    if len({measure.argument for measure in ranked}) != 1 or not group.movable:
        return None
    if group.order or group.placement != Placement():
        return None
    if any(each.aggregate.name != "QUANTILE" or each.argument.type != DOUBLE for each in ranked):
        return None
    if group.always_a_row and any(isinstance(each.aggregate, Count) for each in group.measures):
        return None  # The sum of no counts would be null.
    return ranked[0].argument if _is_whole(ranked[0].argument, group.input) else None


def _is_whole(value: Expr, rows: Node) -> bool:
    while isinstance(value, Column) and isinstance(rows, Project):
        value, rows = in_terms_of_input(value, rows), rows.input
    return isinstance(value, Call) and [each.type in INTEGERS for each in value.arguments] == [True]


def _counted(group: Group, argument: Expr) -> Node:
    from mrflow.runtime.expressions.aggregates.quantiles import CountedQuantile, Quantile

    value, weight = Column(hidden("value"), DOUBLE), Column(hidden("weight"), LONG)
    rows = Project(group.input, (*passing(group.input), (value.name, argument)), site=group.site)
    partials = (*filter(merges, group.measures), Measure(weight.name, Count(), Literal(1, LONG)))
    placement = Placement(keys=group.keys or None)
    counts = Group(rows, (*group.keys, value.name), partials, placement, site=group.site)
    both = MakeTuple(("value", "weight"), (value, weight))
    pair = Case((IsNull(value),), (Literal(None, both.type),), both)
    measures = tuple(
        Measure(each.name, CountedQuantile(DOUBLE, each.aggregate.fraction), pair)
        if isinstance(each.aggregate, Quantile)
        else merging(each, counts.column(each.name))
        for each in group.measures
    )
    return replace(group, input=counts.noting("each value is counted first"), measures=measures)
