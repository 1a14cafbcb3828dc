"""Whether the two sides of a join are sorted so that they can be cut at the same keys."""

from collections.abc import Mapping
from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.nodes import SIDES, Side
from mrflow.planner.physical.operators import Operator
from mrflow.planner.physical.partitioning import Partitioning
from mrflow.planner.properties.facts import Facts
from mrflow.planner.properties.order import sorted_columns

Given = Mapping[Side, Partitioning | None]


def cut_alike(join: n.Join, given: Given) -> dict[Side, Partitioning] | None:
    """The two sides cut at the same keys, if they are sorted by the same join keys."""
    ranged = {side: each for side, each in given.items() if each and each.by_range}
    if len(ranged) < 2:
        return None
    pairs = list(zip(join.left_keys, join.right_keys, strict=True))
    width = 0
    for lefts, rights in zip(ranged["left"].keys, ranged["right"].keys, strict=False):
        if not any(a in lefts and b in rights for a, b in pairs):
            break
        width += 1
    if not width or any(width < len(each.keys) and not each.uncut for each in ranged.values()):
        return None
    return {s: replace(each, keys=each.keys[:width], uncut=False) for s, each in ranged.items()}


def can_be_held(last: Operator) -> bool:
    """Whether the operators so far read only their scan, so that other tasks can run them."""
    return not any(operator.reads or operator.embedded for operator in last.chain)


def why_not_merged(join: n.Join, given: Given, facts: Facts) -> str:
    for side in SIDES:
        each = given[side]
        if not (each and each.by_range and each.within(join.keys(side))):
            return f"the {side} input {_why_not(join.side(side), facts)}"
    return "the inputs are sorted by different keys"


def _why_not(node: n.Node, facts: Facts) -> str:
    shared = facts.is_shared(node)
    while isinstance(node, n.RowWise):
        node = node.input
        shared |= facts.is_shared(node)
    if isinstance(node, n.Load) and sorted_columns(node):
        if not node.source.can_cut():
            return "is sorted, but cannot be cut into ranges (a compressed file or a pipe)"
        if shared:
            return "is sorted, but its scan has other consumers"
    return "is not known to be sorted by the key"
