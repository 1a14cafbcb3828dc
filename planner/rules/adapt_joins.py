"""Joins that choose between a shuffle and a broadcast while they run."""

from collections.abc import Mapping

from mrflow.planner.nodes import Group, Join, Node, RowWise, Sort, Window, other
from mrflow.planner.plan import Plan
from mrflow.planner.properties.facts import Facts, Tuning
from mrflow.planner.rules.broadcast_joins import adaptive, can_adapt, smaller_side


def adapt_joins(plan: Plan, tuning: Tuning) -> Plan:
    """Computes the smaller side first and broadcasts it if it turns out small enough.

    The rows then come out in no known partitions, so a join whose partitions are reused is left.
    """
    facts = Facts(plan, tuning)
    reused: set[Node] = set()
    for node in reversed(plan.nodes):
        if isinstance(node, Join) and node.stays is not None:
            if node.strategy == "shuffle" or node in reused:
                reused.add(node.side(node.stays))
        elif (isinstance(node, Group | Window) and node.in_place) or (
            isinstance(node, RowWise | Sort) and node in reused
        ):
            reused.add(node.inputs[0])

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        new = node.map_inputs(done.__getitem__)
        if not isinstance(node, Join) or node.stays or node.placement.stated or node in reused:
            return new
        small = smaller_side(node, facts)
        if small is None or not node.left_keys or not can_adapt(node, small, facts):
            return new
        size, larger = (facts.sizes[node.side(side)] for side in (small, other(small)))
        assert isinstance(new, Join)
        certain = size.likely == size.most < float("inf")
        return new if certain and 2 * size.likely > larger.likely else adaptive(new, small)

    return plan.rebuilt(build)
