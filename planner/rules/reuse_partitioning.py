"""Groups and joins of rows that are already together."""

from dataclasses import replace

from mrflow.planner.nodes import SIDES, Group, Join, Node, Placement, Window, other
from mrflow.planner.properties.facts import Facts
from mrflow.planner.properties.partitioning import Partitioning


def reuse_partitioning(node: Node, facts: Facts) -> Node:
    """Does not shuffle rows by a key that they are already partitioned or sorted by."""
    if isinstance(node, Group | Window) and (spread := facts.spreads[node.input]):
        placement = node.placement if isinstance(node, Group) else Placement()
        if suits(spread, node.keys, placement) and (node.keys or isinstance(node, Group)):
            how = "sorted" if spread.by_range else "partitioned"
            return replace(node, in_place=True).noting(f"no shuffle: already {how} by the key")
    elif isinstance(node, Join) and node.strategy == "shuffle":
        for side in sorted(SIDES, key=lambda side: -facts.sizes[node.side(side)].likely):
            rows, spread = node.side(side), facts.spreads[node.side(side)]
            # Rows from before a loop are not in a task that runs in each round.
            at_hand = facts.loop(rows) >= facts.loop(node.side(other(side)))
            hashed = spread if spread and spread.keys and not spread.by_range else None
            if at_hand and hashed and suits(hashed, node.keys(side), node.placement):
                note = f"the {side} input is not shuffled: already partitioned by the key"
                return replace(node, stays=side).noting(note)
    return node


def suits(spread: Partitioning, keys: tuple[str, ...], placement: Placement) -> bool:
    agrees = placement.chooser is None and placement.parallel in (None, spread.parallel)
    return agrees and spread.within(keys) is not None
