"""Pig's reducers sort by key. That is work only where something can tell."""

from collections.abc import Mapping

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Plan


def drop_unseen_sorts(plan: Plan) -> Plan:
    """Removes a sort within parts whose order the next shuffle would lose.

    Before: Join -> Sort(k; within parts) -> Group(city)
    After:  Join -> Group(city)
    """
    seen: set[Node] = set()
    for node in reversed(plan.nodes):
        passes_on = isinstance(node, n.RowWise | n.Union | n.EachRound)
        tells = isinstance(
            node, n.Store | n.Keep | n.Limit | n.Rank | n.Window | n.Apply | n.Repeat
        )
        if tells or (passes_on and (node in seen or any(e.volatile for e in node.expressions))):
            seen.update(node.inputs)

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        if isinstance(node, n.Sort) and node.within_parts and node not in seen:
            return done[node.input]
        return node.map_inputs(done.__getitem__)

    return plan.rebuilt(build)
