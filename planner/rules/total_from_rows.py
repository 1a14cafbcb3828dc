"""A sum of counts or sums, taken from the rows."""

from dataclasses import replace

from mrflow.planner.nodes import Group, Measure, Node, Project
from mrflow.planner.properties.facts import Facts
from mrflow.runtime.core.types import LONG
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.tree import Case, Column, Expr, IsNull, Literal


def total_from_rows(node: Node, facts: Facts) -> Node:
    """Takes the sum of all groups' counts from the rows themselves, so that it can ride along.

    Before: Group(word; COUNT(1) AS n) -> Group(ALL; SUM(n))
    After:  Group(ALL; SUM(1)), beside the first group
    """
    if not isinstance(node, Group) or node.keys or not node.measures:
        return node
    arguments, below = [measure.argument for measure in node.measures], node.input
    while isinstance(below, Project) and below.movable:
        columns = dict(below.columns)
        if not all(isinstance(argument, Column) for argument in arguments):
            return node
        arguments = [columns[name] for argument in arguments for name in argument.columns]
        below = below.input
    if not (isinstance(below, Group) and below.keys and below.movable):
        return node
    inner = {below.column(measure.name): measure for measure in below.measures}
    measures = []
    for measure, argument in zip(node.measures, arguments, strict=True):
        summed = inner.get(argument) if isinstance(argument, Column) else None
        value = _summand(measure, summed) if summed else None
        if value is None:
            return node
        measures.append(replace(measure, argument=value))
    return replace(node, input=below.input, measures=tuple(measures))


def _summand(outer: Measure, inner: Measure) -> Expr | None:
    """What to add up for each row, to get the outer measure of the inner one."""
    if outer.aggregate.name != "SUM":
        return None
    if inner.aggregate == Count() and isinstance(inner.argument, Literal):
        return None if inner.argument.value is None else Literal(1, LONG)
    if inner.aggregate == Count():
        return Case((IsNull(inner.argument),), (Literal(0, LONG),), Literal(1, LONG))
    same = inner.aggregate == outer.aggregate and inner.argument.type == outer.argument.type
    return inner.argument if same else None
