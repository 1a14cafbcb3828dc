"""Estimates of a node's size, from those of the input files. A wrong one only costs time."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from math import inf

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Derived, Plan
from mrflow.planner.properties.estimates import FLATTENED, KEPT_BY_A_CONDITION, estimate_of
from mrflow.planner.properties.uniqueness import Uniqueness
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.expressions.tree import Literal, conjuncts

_ROW_BYTES = 200
_KEPT_BY_A_GROUP = 0.25


@frozen
class Size:
    """In bytes."""

    likely: float = inf
    most: float = inf
    kept: float = 1  # The likely share of rows that filters have left, which a join passes on.

    def times(self, factor: float) -> "Size":
        return Size(self.likely * factor, self.most * factor, self.kept)

    def thinned(self, share: float) -> "Size":
        return Size(self.likely * share, self.most, max(self.kept * share, 0.001))

    def capped(self, rows: int) -> "Size":
        return Size(min(self.likely, rows * _ROW_BYTES), min(self.most, rows * _ROW_BYTES))


class Sizes(Derived[Size]):
    """The likely size comes from statistics where there are any."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(self._size)
        self._plan = plan
        self.estimates = Derived(estimate_of)

    @cached_property
    def _uniqueness(self) -> Uniqueness:
        return Uniqueness(self._plan)

    def _size(self, node: Node, known: Mapping[Node, Size]) -> Size:
        size, estimate = _from_files(node, known), self.estimates[node]
        if isinstance(node, n.Join):
            for side in n.SIDES:  # A lookup by a unique key gives no more rows than ask.
                if node.can_stay(side) and self._uniqueness.matches_once(node, side):
                    asking = known[own := node.side(side)].times(_width(node) / _width(own))
                    size = replace(size, likely=min(size.likely, asking.likely))
        if estimate is None:
            return size
        certain = size.likely == size.most < inf
        return Size(estimate.bytes, estimate.bytes if certain else max(size.most, estimate.bytes))


def _from_files(node: Node, known: Mapping[Node, Size]) -> Size:
    sizes = [known[source] for source in node.inputs]
    match node:
        case n.Load():
            whole = node.source.size()
            if whole is None:
                return Size()
            return Size(whole, whole).times(_width(node) / max(1, len(node.source.schema.fields)))
        case n.Filter():
            return sizes[0].thinned(KEPT_BY_A_CONDITION ** min(3, len(conjuncts(node.predicate))))
        case n.Project() | n.WithScalar():
            return sizes[0].times(_width(node) / _width(node.input))
        case n.Flatten():
            return sizes[0].times(FLATTENED)
        case n.Group():
            size = sizes[0].times(min(1, _width(node) / _width(node.input)))
            if not all(measure.aggregate.combines for measure in node.measures):
                return sizes[0]
            return (
                replace(size, likely=size.likely * _KEPT_BY_A_GROUP)
                if node.keys
                else size.capped(1)
            )
        case n.Join():
            return _joined(node, *sizes)
        case n.Sort(limit=int(rows)) | n.Limit(count=Literal(value=int(rows))):
            return sizes[0].capped(rows)
        case n.Sort() | n.Limit() | n.Rank() | n.Window() | n.EachRound():
            return sizes[0]
        case n.Union():
            return Size(sum(size.likely for size in sizes), sum(size.most for size in sizes))
    return Size()


def _joined(join: n.Join, left: Size, right: Size) -> Size:
    if join.how == "semi":
        return left.thinned(right.kept)
    if join.how == "anti":
        return left.thinned(KEPT_BY_A_CONDITION)
    if join.nearest:
        return left.times(_width(join) / _width(join.left))
    if not join.left_keys:
        return Size()
    # Each row of the larger table likely finds one row, unless filters have removed that one.
    larger, smaller, side = left, right, join.left
    if left.likely / left.kept < right.likely / right.kept:
        larger, smaller, side = right, left, join.right
    size = larger.thinned(max(smaller.kept, 0.01) if join.how == "inner" else 1)
    return Size(size.likely * _width(join) / _width(side), inf, size.kept)


def _width(node: Node) -> int:
    return max(1, len(node.schema.fields))


def size_text(size: float) -> str:
    if size == inf:
        return "of unknown size"
    if size < 1 << 20:
        return "under 1 MB"
    return f"about {size / (1 << 20):,.0f} MB"
