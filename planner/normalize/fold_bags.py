"""Bags are a view: what a script does with the bags of a GROUP becomes measures of the group.

Before: Group(word; BAG(word) AS words) -> Project(word, COUNT(words))
After:  Group(word; BAG(word) AS words, COUNT(1) AS #m1) -> Project(word, #m1)

Nothing reads the bag any more, so `drop_dead_columns` removes it and it is never built.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node, narrowed, passing
from mrflow.planner.normalize.merge_projections import is_free
from mrflow.planner.normalize.views import Folding
from mrflow.planner.plan import Plan
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.bags import BagAppend, BagFilter, BagMap, BagSort, OverBag
from mrflow.runtime.expressions.tree import (
    Call,
    Column,
    Expr,
    GetField,
    MakeTuple,
    Try,
    substitute,
)

_Above = n.Project | n.Filter | n.WithScalar | n.Sort | n.Limit  # These hand a view on.


@frozen
class _Sight:
    """What a node above a group still sees of it."""

    folding: Folding
    columns: dict[str, Expr]  # In terms of the group's own.
    every_group: bool = True  # No row has been dropped on the way.

    def traced(self, expr: Expr) -> Expr | None:
        if not expr.columns <= self.columns.keys():
            return None
        used = {name: self.columns[name] for name in expr.columns}
        return substitute(expr, {Column(name, e.type): e for name, e in used.items()})

    def folded(self, expr: Expr) -> Expr:
        @cache
        def fold(expr: Expr, certain: bool) -> Expr:
            traced = self.traced(expr) if isinstance(expr, OverBag) else None
            if isinstance(traced, OverBag) and (pushed := self.folding.push(traced, certain)):
                return pushed
            strict = isinstance(expr, Call | MakeTuple | GetField)
            certain = certain and not isinstance(expr, Try)
            return expr.map(lambda e: fold(e, certain and (strict or e is expr.children[0])))

        return fold(expr, self.every_group)


def fold_bags(plan: Plan, names: Iterator[str]) -> Plan:
    sights: dict[Node, _Sight] = {}
    folded: dict[Node, Node] = {}
    for node in plan.nodes:
        if isinstance(node, n.Group) and any(type(m.aggregate) is Collect for m in node.measures):
            columns = dict(passing(node))
            sights[node] = _Sight(Folding(node, names), columns)
        elif isinstance(node, _Above) and node.input in sights:
            folded[node], sight = _fold(node, sights[node.input])
            if any(isinstance(expr.type, Bag) for expr in sight.columns.values()):
                sights[node] = sight

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        # The new measures travel as far as the view does, and no other node may see them.
        inputs = [narrowed(done[source], source.schema.names) for source in node.inputs]
        if node not in folded:
            rebuilt = node.with_inputs(inputs)
            return sights[node].folding.rebuilt(inputs[0]) if node in sights else rebuilt
        new = folded[node].with_inputs([done[node.inputs[0]], *inputs[1:]])
        if isinstance(new, n.Project) and node in sights:
            measures = [name for name in sights[node].folding.used if name not in new.schema.names]
            return replace(new, columns=new.columns + passing(new.input, measures))
        return new

    return plan.rebuilt(build) if folded else plan


def _fold(node: Node, sight: _Sight) -> tuple[Node, _Sight]:
    match node:
        case n.Project():
            columns = tuple((name, sight.folded(expr)) for name, expr in node.columns)
            traced = {name: sight.traced(expr) for name, expr in node.columns if _is_view(expr)}
            seen = {name: expr for name, expr in traced.items() if expr is not None}
            return replace(node, columns=columns), replace(sight, columns=seen)
        case n.Filter():
            node = replace(node, predicate=sight.folded(node.predicate))
    dropping = isinstance(node, n.Filter | n.Limit)
    return node, replace(sight, every_group=sight.every_group and not dropping)


def _is_view(expr: Expr) -> bool:
    return is_free(expr) or (
        isinstance(expr, BagMap | BagFilter | BagSort | BagAppend) and not expr.volatile
    )
