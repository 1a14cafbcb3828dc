"""Predicate transfer: what filters leave of one input's keys thins another input early."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.nodes import SIDES, Node, other
from mrflow.planner.properties.facts import Facts
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.tree import Column

_SELECTIVE = 0.2  # At most this share of the keys may be left.


def transfer_predicates(node: Node, facts: Facts) -> Node:
    """Drops the rows of a group that the join above it has no use for, before they are grouped.

    Before: Join(Filter(parts), Group(sales by part))
    After:  Join(Filter(parts), Group(Join(semi; sales, Filter(parts)) by part))
    """
    if not isinstance(node, n.Join) or not node.movable:
        return node
    for side in SIDES:
        if node.can_stay(other(side)):
            for key, other_key in zip(node.keys(side), node.keys(other(side)), strict=True):
                if new := _thinned(node.side(side), key, node.side(other(side)), other_key, facts):
                    return node.with_inputs(new if s == side else node.side(s) for s in SIDES)
    return node


def _thinned(rows: Node, key: str, source: Node, source_key: str, facts: Facts) -> Node | None:
    path: list[Node] = []
    while not isinstance(rows, n.Group):
        passed = dict(rows.columns)[key] if isinstance(rows, n.Project) else rows.column(key)
        if not isinstance(rows, n.Project | n.Filter) or not isinstance(passed, Column):
            return None
        path.append(rows)
        rows, key = rows.input, passed.name
    grouped = facts.estimates[rows.input]
    if grouped is None or key not in rows.keys:
        return None
    if any(facts.is_shared(each) or not each.movable for each in (*path, rows)):
        return None
    fewest = _SELECTIVE * grouped.distinct([key])
    options = [(e.rows, at) for at in _holders(source, source_key) if (e := facts.estimates[at[0]])]
    count, (holder, name) = min(options, key=lambda each: each[0], default=(fewest, (source, "")))
    if count >= fewest:
        return None
    keys = n.Project(holder, ((hidden("wanted"), holder.column(name)),), site=rows.site)
    semi = n.Join(rows.input, keys, (key,), keys.schema.names, "semi", site=rows.site)
    new: Node = replace(rows, input=semi.noting("only the keys that a later join can match"))
    for each in reversed(path):
        new = each.with_inputs([new])
    return new


def _holders(node: Node, key: str) -> Iterator[tuple[Node, str]]:
    """The node, and those below it that have all the values of its column."""
    pending = [(node, key)]
    while pending:
        yield (found := pending.pop())
        node, key = found
        if isinstance(node, n.Filter):
            pending.append((node.input, key))
        elif isinstance(node, n.Project) and isinstance(old := dict(node.columns)[key], Column):
            pending.append((node.input, old.name))
        elif isinstance(node, n.Join):
            side: n.Side = "left" if key in node.left.schema.names else "right"
            pending.append((node.side(side), key))
            if node.how in ("inner", "semi") and key in node.keys(side):
                equal = node.keys(other(side))[node.keys(side).index(key)]
                pending.append((node.side(other(side)), equal))
