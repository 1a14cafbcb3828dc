"""A plan as written in; out, a bound on the rows of each node, in as few quantities as it can.

A node needs a quantity of its own only where rows may multiply: at a load, a FLATTEN, or a join of
many with many. So a round of PageRank is bounded by its links alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from mrflow.planner import nodes as n
from mrflow.planner.complexity.terms import CONSTANT, Bound
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Derived, Plan
from mrflow.planner.properties.loops import loops_of
from mrflow.planner.properties.uniqueness import Uniqueness, loops_in
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.bags import BagDistinct, BagFilter, BagLimit, BagMap, BagSort
from mrflow.runtime.expressions.tree import Call, Column, Expr, Literal

SAME_ROWS = n.Project | n.WithScalar | n.Sort | n.Rank | n.Window | n.EachRound
_NO_MORE_ROWS = SAME_ROWS | n.Filter | n.Limit
_NO_LONGER_BAG = BagMap | BagFilter | BagSort | BagDistinct | BagLimit


class _Origin(NamedTuple):
    """The bag that a flattened one is cut from, and the node over whose rows that is given."""

    node: Node
    bag: Expr
    capped: bool


class Growth:
    def __init__(self, plan: Plan, unique: Uniqueness, count: Callable[[Node], Bound]) -> None:
        """`count` gives a node's own quantity."""
        self._unique = unique
        self._count = count
        self._loops = loops_in(plan)
        self._inside = Derived(loops_of)
        self._in_one_round = Derived(self._grown)  # With a quantity for whatever a loop carries.
        self._bounds = Derived(self._over_rounds)

    def __getitem__(self, node: Node) -> Bound:
        return self._bounds[node]

    def _grown(self, node: Node, known: Mapping[Node, Bound]) -> Bound:
        match node:
            case n.Load() if str(node.source) == "VALUES":
                return CONSTANT
            case n.Group(keys=()) | n.Limit(count=Literal()) | n.Repeat():
                return CONSTANT
            case n.Join() if side := self._bounding_side(node):
                return known[node.side(side)]
            case n.Join() if any(self._unique.matches_once(node, side) for side in n.SIDES):
                return known[node.left] + known[node.right]
            case n.Join() if CONSTANT in (known[node.left], known[node.right]):
                return known[node.left] + known[node.right]
            case n.Flatten() if group := group_flattened(node):
                return known[group.input]
            case n.Flatten() if _is_spelled_out(_origin(node).bag):
                return known[node.input]
            case n.Load() | n.Flatten() | n.Join() | n.Apply() | n.Carried() | n.AfterLoop():
                return self._count(node)
            case n.Union():
                return Bound.total(known[part] for part in node.parts)
        return known[node.inputs[0]]

    def _over_rounds(self, node: Node, known: Mapping[Node, Bound]) -> Bound:
        """O() hides a constant factor, which rounds would compound. So only two cases are sure."""
        if isinstance(node, n.Carried):
            loop = self._loops[node.loop]
            initial, following = loop.initial[node.index], loop.next[node.index]
            if self._never_more(following, node):
                return self._bounds[initial]
            if self._is_settled(bound := self._in_one_round[following]):
                return self._bounds[initial] + bound
        if isinstance(node, n.AfterLoop):
            bound = known[node.repeat.results[node.index]]
            return bound if self._is_settled(bound) else self._count(node)
        return self._grown(node, known)

    def _is_settled(self, bound: Bound) -> bool:
        """Whether no loop changes it."""
        return not any(q.node and self._inside[q.node] for q in bound.quantities)

    def _never_more(self, node: Node, than: Node) -> bool:
        while node is not than:
            if isinstance(node, _NO_MORE_ROWS) or (isinstance(node, n.Group) and node.keys):
                node = node.input
            elif isinstance(node, n.Join) and (side := self._bounding_side(node)):
                node = node.side(side)
            else:
                return False
        return True

    def _bounding_side(self, join: n.Join) -> n.Side | None:
        """One that has at least as many rows as the join."""
        sides = (s for s in n.SIDES if join.can_stay(s) and self._unique.matches_once(join, s))
        return next(sides, None)


def group_flattened(flatten: n.Flatten) -> n.Group | None:
    """The group whose bags it takes apart, so that it has no more rows than went into that."""
    node, bag, _ = _origin(flatten)
    if not (isinstance(node, n.Group) and isinstance(bag, Column)):
        return None
    bags = (m.name for m in node.measures if isinstance(m.aggregate, Collect))
    return node if bag.name in bags else None


def is_capped(flatten: n.Flatten) -> bool:
    """Whether its bags may stay as they are when more rows go into them."""
    return _origin(flatten).capped


def _origin(flatten: n.Flatten) -> _Origin:
    node, capped = flatten.input, False
    bag: Expr = node.column(flatten.bag)
    while isinstance(bag, Column) and isinstance(node, _NO_MORE_ROWS):
        if isinstance(node, n.Project):
            bag = dict(node.columns)[bag.name]
            while isinstance(bag, _NO_LONGER_BAG):
                bag, capped = bag.bag, capped or isinstance(bag, BagLimit | BagDistinct)
        elif bag.name not in node.input.schema.names:  # A scalar's, which every row repeats.
            break
        node = node.input
    return _Origin(node, bag, capped)


def _is_spelled_out(bag: Expr) -> bool:
    """As `{a, b}` is, whose length the script gives."""
    return isinstance(bag, Call) and bag.function.name == "list"
