"""Runtime filters from the small side of a join."""

from dataclasses import replace

from mrflow.planner.nodes import SIDES, Join, Node, other
from mrflow.planner.properties.facts import Facts
from mrflow.planner.rules.broadcast_joins import can_adapt


def sieve_joins(node: Node, facts: Facts) -> Node:
    """Keeps the rows that have no match out of a shuffle, where a broadcast was not possible.

    The small side is computed first, and the mappers of the large one look up each key in it.
    """
    if not isinstance(node, Join) or node.stays or node.placement.stated or not node.left_keys:
        return node
    for small in SIDES:
        size, larger = (facts.sizes[node.side(side)].likely for side in (small, other(small)))
        # The unmatched rows of the other side are dropped anyway.
        possible = node.can_stay(small) and can_adapt(node, small, facts)
        if possible and 2 * size < larger:
            note = f"rows without a match in the {small} input are dropped before the shuffle"
            return replace(node, sieve=small).noting(note)
    return node
