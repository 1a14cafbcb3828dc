"""The columns by which all of a node's rows ascend, nulls first."""

from collections.abc import Mapping
from itertools import takewhile

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.runtime.expressions.tree import Column


def order_of(node: Node, known: Mapping[Node, tuple[str, ...]]) -> tuple[str, ...]:
    match node:
        case n.Load():
            return node.sorted_by
        case n.Sort(within_parts=False):
            return tuple(key.name for key in takewhile(lambda key: not key.descending, node.keys))
        case n.Project() if known[node.input]:
            names = {e.name: name for name, e in reversed(node.columns) if isinstance(e, Column)}
            return tuple(names[old] for old in takewhile(names.__contains__, known[node.input]))
        case n.Flatten():
            return tuple(takewhile(node.bag.__ne__, known[node.input]))
        case n.Filter() | n.WithScalar() | n.Limit() | n.Rank() | n.Window(keys=()) | n.Store():
            return known[node.input]
    return ()


def sorted_columns(load: n.Load) -> tuple[str, ...]:
    """What the script claims or else a manifest records, as far as the scan reads it."""
    used = load.source.schema.names if load.used is None else load.used
    return tuple(takewhile(used.__contains__, load.sorted_by or load.source.sorted_by))
