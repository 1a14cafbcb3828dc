"""Combiners."""

from dataclasses import replace

from mrflow.planner.nodes import Group, Node
from mrflow.planner.properties.facts import Facts
from mrflow.runtime.expressions.aggregates.base import Collect


def insert_combiners(node: Node, facts: Facts) -> Node:
    """Has each mapper send one state for each key in place of its rows."""
    if not isinstance(node, Group):
        return node
    for measure in node.measures:
        if isinstance(measure.aggregate, Collect):
            return node.noting("no combiner: the script needs the rows of each group")
        if not measure.aggregate.combines:
            return node.noting(f"no combiner: {measure.aggregate} needs all of a key's values")
    reason = "every aggregate is algebraic" if node.measures else "duplicates need not be sent"
    return replace(node, combined=True).noting(f"combiner: {reason}")
