"""Map-side joins of sorted inputs."""

from dataclasses import replace

from mrflow.planner.nodes import SIDES, Join, Load, Node, RowWise, Side, other
from mrflow.planner.properties.facts import Facts
from mrflow.planner.properties.partitioning import Partitioning, merged, sorted_columns


def merge_joins(node: Node, facts: Facts) -> Node:
    """Cuts two inputs that are sorted by the join key at the same keys, and joins each range."""
    if not isinstance(node, Join) or not node.left_keys or node.hint == "broadcast":
        return node
    if node.placement.chooser is not None:
        return node.noting("no merge join: PARTITION BY chooses the reducers")
    spreads = merged(node, facts.spreads[node.left], facts.spreads[node.right])
    if spreads is None:
        return node.noting(f"no merge join: {_obstacle(node, facts)}")
    # One side's steps move into the tasks of the other, and its range is held in memory.
    movable = [side for side, spread in zip(SIDES, spreads, strict=True) if _can_move(spread)]
    if not movable:
        return node.noting("no merge join: both inputs already read other relations")
    sizes = {side: facts.sizes[node.side(side)].likely for side in reversed(movable)}
    moves = min(sizes, key=sizes.__getitem__)
    node = replace(node, strategy="merge", stays=other(moves))
    return node.noting("merge join: both inputs are sorted by the key")


def _can_move(spread: Partitioning) -> bool:
    return spread.portable and spread.scans == 1


def _obstacle(join: Join, facts: Facts) -> str:
    for side in SIDES:
        spread = facts.spreads[join.side(side)]
        if not (spread and spread.by_range and spread.within(join.keys(side))):
            return f"the {side} input {_why_not(join, side, facts)}"
    return "the inputs are sorted by different keys"


def _why_not(join: Join, side: Side, facts: Facts) -> str:
    node = join.side(side)
    shared = facts.is_shared(node)
    while isinstance(node, RowWise):
        node = node.input
        shared |= facts.is_shared(node)
    if isinstance(node, Load) and sorted_columns(node):
        if not node.source.can_cut():
            return "is sorted, but cannot be cut into ranges (a compressed file or a pipe)"
        if shared:
            return "is sorted, but its scan has other consumers"
    return "is not known to be sorted by the key"
