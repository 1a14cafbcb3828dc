"""Computes a volatile relation once in a run, even if commands lie between its uses.

A relation is volatile if it draws numbers, calls Python or streams through a command. The first
`Compute` that needs it keeps its rows, and the later ones read those.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mrflow.planner import nodes as n
from mrflow.planner.kept import keeping, reading
from mrflow.planner.lowering.actions import Action, Compute
from mrflow.planner.lowering.schedule import upstream
from mrflow.planner.normalize.drop_dead_columns import wanted_columns
from mrflow.planner.plan import Plan


def compute_once(actions: Sequence[Action]) -> list[Action]:
    plans = {at: Plan(each.outputs) for at, each in enumerate(actions) if isinstance(each, Compute)}
    if len(plans) < 2:
        return list(actions)
    makers: dict[n.Node, int] = {}  # The first action that computes each volatile node.
    reused: dict[int, set[n.Node]] = {}
    for at, plan in plans.items():
        in_loops = _loop_bodies(plan)
        reused[at] = _nearest(plan, makers)
        for node in plan.nodes:
            if node not in in_loops and _is_volatile(node, in_loops):
                makers.setdefault(node, at)
    needed: dict[n.Node, set[str]] = defaultdict(set)
    for at, nodes in reused.items():
        wanted = wanted_columns(plans[at]) if nodes else {}
        for node in nodes:
            needed[node] |= wanted[node]
    keeps = {
        node: keeping(node, needed[node], f"once{number}")
        for number, node in enumerate(node for node in makers if node in needed)
    }
    result = list(actions)
    for at, plan in plans.items():
        extra = [keep for node, keep in keeps.items() if makers[node] == at]
        earlier = {node: keep for node, keep in keeps.items() if makers[node] < at}
        result[at] = Compute(reading(Plan((*plan.outputs, *extra)), earlier).outputs)
    return result


def _nearest(plan: Plan, known: Mapping[n.Node, int]) -> set[n.Node]:
    """The known nodes that the outputs reach without passing another."""
    reached: set[n.Node] = set(plan.outputs)
    for node in reversed(plan.nodes):
        if node in reached and node not in known:
            reached.update(node.inputs)
    return reached & known.keys()


def _loop_bodies(plan: Plan) -> set[n.Node]:
    inside: set[n.Node] = set()
    open_loops: dict[n.Node, set[int]] = {}
    for node in plan.nodes:
        loops = {loop for source in node.inputs for loop in open_loops[source]}
        if isinstance(node, n.Carried | n.EachRound):
            loops.add(node.loop)
        elif isinstance(node, n.Repeat):
            loops.discard(node.loop)
        open_loops[node] = loops
        if loops:
            inside.add(node)
    return inside


def _is_volatile(node: n.Node, in_loops: set[n.Node]) -> bool:
    if isinstance(node, n.AfterLoop):
        body = upstream([node.repeat]) & in_loops
        return any(_is_volatile(each, set()) for each in body)
    if isinstance(node, n.Group) and any(m.aggregate.volatile for m in node.measures):
        return True
    if isinstance(node, n.Window):
        return not node.movable
    return isinstance(node, n.Apply) or any(expr.volatile for expr in node.expressions)
