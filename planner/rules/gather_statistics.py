"""Statistics for the rules that choose by cost."""

from collections.abc import Mapping
from dataclasses import replace

from mrflow.planner.nodes import Group, Join, Load, Node
from mrflow.planner.plan import Plan, inputs_first
from mrflow.runtime.core.thresholds import thresholds


def gather_statistics(plan: Plan) -> Plan:
    """Samples the inputs of large joins, where there is a choice: another join, or a group."""
    joins = [node for node in plan.nodes if isinstance(node, Join)]
    if len(joins) + any(isinstance(node, Group) for node in plan.nodes) < 2:
        return plan
    loads = {node for node in inputs_first(joins) if isinstance(node, Load)}
    if sum(load.source.size() or 0 for load in loads) < thresholds.costed_bytes:
        return plan

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        if isinstance(node, Load) and node in loads:
            return replace(node, statistics=node.source.statistics(node.used or ()))
        return node.map_inputs(done.__getitem__)

    return plan.rebuilt(build)
