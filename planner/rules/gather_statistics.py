"""Statistics for the rules that choose by cost."""

from collections.abc import Mapping
from dataclasses import replace

from mrflow.planner.nodes import Group, Join, Load, Node
from mrflow.planner.plan import Plan, inputs_first
from mrflow.planner.rules.count_values import counted_value
from mrflow.runtime.core.thresholds import thresholds


def gather_statistics(plan: Plan) -> Plan:
    """Samples large inputs where there is a choice: among joins and groups, or for a quantile."""
    joins = [node for node in plan.nodes if isinstance(node, Join)]
    groups = [node for node in plan.nodes if isinstance(node, Group)]
    choices: list[Node] = [*joins] if len(joins) + bool(groups) > 1 else []
    choices += [group for group in groups if counted_value(group) is not None]
    loads = {node for node in inputs_first(choices) if isinstance(node, Load)}
    if not loads or sum(load.source.size() or 0 for load in loads) < thresholds.costed_bytes:
        return plan

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        if isinstance(node, Load) and node in loads:
            return replace(node, statistics=node.source.statistics(node.used or ()))
        return node.map_inputs(done.__getitem__)

    return plan.rebuilt(build)
