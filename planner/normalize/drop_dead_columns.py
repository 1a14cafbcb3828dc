"""Removes the columns and measures that nothing reads, and settles which fields a LOAD converts.

What can fail or leave a trace is evaluated even if its value is not read: the script asked for it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node, narrowed
from mrflow.planner.plan import Plan
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.tree import Expr


def wanted_columns(plan: Plan) -> Mapping[Node, set[str]]:
    """The columns of each node that something reads."""
    wanted: dict[Node, set[str]] = defaultdict(set)
    for node in reversed(plan.nodes):
        reads = _reads(_trimmed(node, wanted[node], prune=True), wanted[node])
        for source, names in zip(node.inputs, reads, strict=True):
            wanted[source] |= names
    return wanted


def drop_dead_columns(plan: Plan, prune: bool = False) -> Plan:
    """With `prune`, no column travels further than the last node that reads it."""
    wanted = wanted_columns(plan)

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        inputs = [done[source] for source in node.inputs]
        trimmed = _trimmed(node, wanted[node], prune)
        if isinstance(trimmed, n.Window) and not trimmed.calls:
            return inputs[0]
        # The parts of a union must stay alike, and a projection or group picks its own columns.
        if isinstance(node, n.Union) or (prune and not isinstance(node, n.Project | n.Group)):
            inputs = [
                narrowed(source, filter(names.__contains__, source.schema.names))
                for source, names in zip(inputs, _reads(trimmed, wanted[node]), strict=True)
            ]
        return trimmed.with_inputs(inputs)

    return plan.rebuilt(build)


def _trimmed(node: Node, wanted: set[str], prune: bool) -> Node:
    match node:
        case n.Load() if prune:
            return replace(node, pruned=True)
        case n.Load():
            used = wanted | set(node.sorted_by)
            return replace(node, used=tuple(filter(used.__contains__, node.schema.names)))
        case n.Project() if not wanted.issuperset(node.schema.names):
            live = tuple((name, e) for name, e in node.columns if name in wanted or not e.movable)
            return node if len(live) == len(node.columns) else replace(node, columns=live)
        case n.Group():
            measures = tuple(
                measure if measure.name in wanted else replace(measure, aggregate=Count())
                for measure in node.measures
                if measure.name in wanted or not measure.argument.movable
            )
            ordered = any(measure.aggregate.ordered for measure in measures)
            return replace(node, measures=measures, order=node.order if ordered else ())
        case n.Window():
            return replace(node, calls=tuple(call for call in node.calls if call.name in wanted))
    return node


def _reads(node: Node, wanted: set[str]) -> list[set[str]]:
    """The columns that a node needs of each input, to give these of its own."""
    if isinstance(node, n.Project):
        own = _columns(expr for _, expr in node.own_columns)
        return [own.union(node.input.schema.names) if node.extends else own]
    own = _columns(node.expressions)
    match node:
        case n.Group():
            return [own | {*node.keys, *(key.name for key in node.order)}]
        case n.Store() | n.Keep() | n.Apply() | n.Repeat():
            return [set(source.schema.names) for source in node.inputs]
        case n.Join():
            wanted = wanted | own
            lefts = wanted & set(node.left.schema.names)
            return [lefts | set(node.left_keys), (wanted - lefts) | set(node.right_keys)]
        case n.Flatten():
            own = {node.bag}
        case n.Sort():
            own = {key.name for key in node.keys}
        case n.Rank():
            own = set(node.ties)
        case n.Window():
            arguments = filter(None, (call.column for call in node.calls))
            own = {*node.keys, *(key.name for key in node.order), *arguments}
    return [(wanted | own) & set(source.schema.names) for source in node.inputs]


def _columns(expressions: Iterable[Expr]) -> set[str]:
    return {name for expr in expressions for name in expr.columns}
