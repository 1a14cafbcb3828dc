"""Which side of a join to broadcast, from the estimates of their sizes."""

from typing import NamedTuple

from mrflow.planner import nodes as n
from mrflow.planner.nodes import SIDES, Side, other
from mrflow.planner.physical.builder import Builder
from mrflow.planner.physical.joins.operators import joined
from mrflow.planner.physical.partitioning import Clustering, Partitioning, singly
from mrflow.planner.properties.facts import Facts
from mrflow.planner.properties.sizes import size_text


class Broadcast(NamedTuple):
    side: Side | None
    certain: bool  # If not, its measured size decides.
    reason: str


def broadcast_choice(join: n.Join, facts: Facts) -> Broadcast:
    if join.hint == "broadcast" and join.can_stay("left"):
        return Broadcast("right", True, "the script asks for it")
    if join.placement.stated:
        return Broadcast(None, True, "the script chooses the reducers")
    if (small := smaller_side(join, facts)) is None:
        return Broadcast(None, True, "each task would repeat the unmatched rows")
    if not join.left_keys:
        reason = "the join has no key" if join.condition else "every row meets every row"
        return Broadcast(small, True, reason)
    size, limit = facts.sizes[join.side(small)], facts.tuning.broadcast_limit
    if size.most <= limit:
        return Broadcast(small, True, f"it is {size_text(size.most)}")
    # The other side should not wait if it has far less to do, or can run once, before a loop.
    waiting = join.side(other(small))
    waits = facts.loop(waiting) >= facts.loop(join.side(small))
    if waits and size.likely <= min(limit, 2 * facts.sizes[waiting].likely):
        return Broadcast(small, False, "it is likely small")
    return Broadcast(None, True, f"the {small} input is {size_text(size.likely)}")


def smaller_side(join: n.Join, facts: Facts) -> Side | None:
    """Of those that could be broadcast."""

    def rank(side: Side) -> tuple[bool, float]:
        size = facts.sizes[join.side(side)]
        return size.most > facts.tuning.broadcast_limit, size.likely

    return min((s for s in reversed(SIDES) if join.can_stay(other(s))), key=rank, default=None)


def is_reused(join: n.Join, builder: Builder) -> bool:
    """Whether a later node would leave the rows where a shuffle for this join puts them."""
    shuffled = Partitioning(singly(join.left_keys))
    pending: list[tuple[n.Node, Partitioning | None]]
    pending, seen = [(join, joined(join, "left", shuffled, singly(join.right_keys)))], set()
    for node, given in pending:
        if given is None or node in seen or not builder.allows("reuse_partitioning"):
            continue
        seen.add(node)
        for later in builder.plan.consumers[node]:
            needs = None
            match later:
                case n.Group():
                    needs = Clustering(later.keys, later.placement)
                case n.Window():
                    needs = Clustering(later.keys)
                case n.RowWise() if later.input is node:
                    pending.append((later, given.after(later)))
                case n.Sort(within_parts=True):
                    pending.append((later, given))
                case n.Join():
                    side: Side = "left" if later.left is node else "right"
                    small, certain, _ = broadcast_choice(later, builder)
                    if small is None:
                        needs = Clustering(later.keys(side), later.placement)
                    elif certain and small != side:
                        pending.append((later, given))
            if needs and needs.met_by(given):
                return True
    return False
