"""A bag that is only flattened may be built in slices, so a key of any size can pass through."""

from collections.abc import Mapping
from dataclasses import replace

from mrflow.planner.nodes import Filter, Flatten, Group, Measure, Node, Project, WithScalar
from mrflow.planner.plan import Plan
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.bags import BagFilter, BagMap
from mrflow.runtime.expressions.tree import Column, Expr


def slice_bags(plan: Plan) -> Plan:
    def build(old: Node, done: Mapping[Node, Node]) -> Node:
        node = old.map_inputs(done.__getitem__)
        if not isinstance(node, Group):
            return node
        # Only the bag of the first FLATTEN qualifies: slices of two would not give every pair.
        for measure in node.measures:
            if isinstance(measure.aggregate, Collect) and _only_flattened(old, measure.name, plan):
                sliced = Measure(
                    measure.name, Collect(measure.aggregate.bag, True), measure.argument
                )
                measures = tuple(sliced if each is measure else each for each in node.measures)
                return replace(node, measures=measures)
        return node

    return plan.rebuilt(build)


def _only_flattened(node: Node, bag: str, plan: Plan) -> bool:
    while len(plan.consumers[node]) == 1:
        below, node = node, plan.consumers[node][0]
        if isinstance(node, Flatten):
            return node.bag == bag
        # What is between the two sees a row for each slice.
        if not isinstance(node, Project | Filter | WithScalar) or node.input is not below:
            return False
        readers = [expr for expr in node.expressions if bag in expr.columns]
        if any(expr.volatile for expr in node.expressions):
            return False
        if isinstance(node, Project) and len(readers) == 1 and _by_element(readers[0], bag):
            bag = next(name for name, expr in node.columns if expr is readers[0])
        elif readers or isinstance(node, Project):
            return False
    return False


def _by_element(expr: Expr, bag: str) -> bool:
    while isinstance(expr, BagMap | BagFilter) and expr.movable:
        if bag in expr.children[1].columns:
            return False
        expr = expr.bag
    return isinstance(expr, Column)
