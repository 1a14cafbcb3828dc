"""Map-side joins with a small side."""

from dataclasses import replace

from mrflow.planner.nodes import SIDES, Join, Node, Side, other
from mrflow.planner.properties.facts import Facts
from mrflow.planner.properties.sizes import size_text


def broadcast_joins(node: Node, facts: Facts) -> Node:
    """Gives every task all of a small side, so that the other side is not shuffled."""
    if not isinstance(node, Join) or node.strategy != "shuffle":
        return node
    if node.hint == "broadcast" and node.can_stay("left"):
        return _broadcast(node, "right", "the script asks for it")
    if node.placement.stated:
        return node.noting("no broadcast: the script chooses the reducers")
    small = smaller_side(node, facts)
    if small is None:
        return node.noting("no broadcast: each task would repeat the unmatched rows")
    size, limit = facts.sizes[node.side(small)], facts.tuning.broadcast_limit
    if not node.left_keys:
        return _broadcast(
            node, small, "the join has no key" if node.condition else "every row meets every row"
        )
    if size.most <= limit:
        return _broadcast(node, small, f"it is {size_text(size.most)}")
    if size.likely <= limit and can_adapt(node, small, facts):
        return adaptive(node, small)
    return node.noting(f"no broadcast: the {small} input is {size_text(size.likely)}")


def smaller_side(join: Join, facts: Facts) -> Side | None:
    """Of those that could be broadcast."""

    def rank(side: Side) -> tuple[bool, float]:
        size = facts.sizes[join.side(side)]
        return size.most > facts.tuning.broadcast_limit, size.likely

    return min((s for s in reversed(SIDES) if join.can_stay(other(s))), key=rank, default=None)


def can_adapt(join: Join, small: Side, facts: Facts) -> bool:
    """Whether the mappers of the other side should wait for this one.

    Not if they likely have far less to do, or if they can run once, before a loop.
    """
    waiting, awaited = join.side(other(small)), join.side(small)
    larger = facts.sizes[awaited].likely > 2 * facts.sizes[waiting].likely
    return not larger and facts.loop(waiting) >= facts.loop(awaited)


def adaptive(join: Join, small: Side) -> Join:
    note = f"a shuffle, which becomes a broadcast if the {small} input turns out small"
    return replace(join, strategy="adaptive", stays=other(small)).noting(note)


def _broadcast(join: Join, small: Side, reason: str) -> Join:
    note = f"broadcast of the {small} input: {reason}"
    return replace(join, strategy="broadcast", stays=other(small)).noting(note)
