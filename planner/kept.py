"""Cuts a plan at some nodes: one program keeps their rows, and a later one reads them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.plan import Plan
from mrflow.runtime.driver.kept import KeptInput
from mrflow.runtime.expressions.tree import Literal
from mrflow.runtime.shuffle.files import Segment

Segments = Callable[[str], tuple[Segment, ...]]  # Where the rows of a `Keep` are, by its name.


def keeping(node: n.Node, needed: set[str], name: str) -> n.Keep:
    # Rows without any column could not be counted.
    names = [name for name in node.schema.names if name in needed] or node.schema.names[:1]
    return n.Keep(n.narrowed(node, names), name, site=node.site, alias=node.alias)


def reading(plan: Plan, keeps: Mapping[n.Node, n.Keep]) -> Plan:
    def build(node: n.Node, done: Mapping[n.Node, n.Node]) -> n.Node:
        if (keep := keeps.get(node)) is None:
            return node.map_inputs(done.__getitem__)
        rows = n.Load(KeptInput(keep.name, keep.schema, node.alias), site=node.site)
        kept = dict(n.passing(rows))
        columns = tuple((f.name, kept.get(f.name) or Literal(None, f.type)) for f in node.schema)
        return n.Project(rows, columns, site=node.site, alias=node.alias)

    return plan.rebuilt(build)


def with_kept_rows(plan: Plan, segments: Segments) -> Plan:
    """Points the plan at the rows that earlier actions have kept under a name."""

    def build(node: n.Node, done: Mapping[n.Node, n.Node]) -> n.Node:
        if isinstance(node, n.Load) and isinstance(node.source, KeptInput):
            return replace(node, source=replace(node.source, segments=segments(node.source.name)))
        return node.map_inputs(done.__getitem__)

    return plan.rebuilt(build)
