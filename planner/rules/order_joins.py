"""Join ordering, by dynamic programming over the sets of a chain's inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from mrflow.planner.nodes import Filter, Join, Load, Node, narrowed
from mrflow.planner.normalize.drop_dead_columns import wanted_columns
from mrflow.planner.plan import Plan, inputs_first
from mrflow.planner.properties.estimates import Estimate, match_chance
from mrflow.planner.properties.facts import Facts, Tuning
from mrflow.planner.properties.join_graph import JoinGraph, chains
from mrflow.planner.properties.order import sorted_columns
from mrflow.runtime.expressions.tree import Expr, all_of
from mrflow.runtime.functions import Env, compare

_MOST_SEARCHED = 9  # With more inputs, the cheapest pairs are joined first until so many are left.
_WORTHWHILE = 0.9  # The script's own order stays unless another costs less than this share of it.
# Costs are in bytes moved.
_PROBE, _HELD, _SHUFFLED = 8, 4, 3


def order_joins(plan: Plan, tuning: Tuning) -> Plan:
    """Joins the inputs of a chain of inner joins in the order that is estimated to cost least.

    Before: Join(Join(sales, shops), Filter(products))
    After:  Join(Join(sales, Filter(products)), shops)
    """
    facts, tops = Facts(plan, tuning), {top for top, _ in chains(plan)}
    wanted = wanted_columns(plan) if tops else {}

    def build(old: Node, done: Mapping[Node, Node]) -> Node:
        node = old.map_inputs(done.__getitem__)
        facts.replaced(old, node)
        if old not in tops or not isinstance(node, Join):
            return node
        new = _ordered(node, wanted[old], facts)
        facts.replaced(node, new)
        return new

    return plan.rebuilt(build)


def _ordered(top: Join, wanted: set[str], facts: Facts) -> Node:
    if facts.estimates[top] is None:
        return top
    graph = JoinGraph(top, facts.is_shared)
    loads = (node for node in inputs_first(graph.inputs) if isinstance(node, Load))
    if len(graph.inputs) < 3 or sum(bool(sorted_columns(load)) for load in loads) > 1:
        return top  # Sorted inputs may merge, which no estimate knows of.
    search = _Search(graph, [e for node in graph.inputs if (e := facts.estimates[node])], wanted)
    best = search.best()
    if best.cost >= _WORTHWHILE * search.as_written().cost:
        return top
    node = _built(best, graph, top).noting("the order of these joins was chosen from estimates")
    if graph.conditions:
        node = Filter(node, all_of(tuple(graph.conditions)), site=top.site)
    return narrowed(node, top.schema.names)


class _Tree(NamedTuple):
    inputs: int  # A bit for each.
    rows: float
    bytes: float
    cost: float = 0
    sides: tuple[_Tree, ...] = ()
    keyed: bool = True


class _Search:
    def __init__(self, graph: JoinGraph, estimates: Sequence[Estimate], wanted: set[str]) -> None:
        self._graph = graph
        owners = {name: 1 << n for n, each in enumerate(estimates) for name in each.columns}
        values = {name: own for each in estimates for name, own in each.columns.items()}
        wanted = wanted.union(*(condition.columns for condition in graph.conditions))
        self._widths = [sum(values[c].width for c in e.columns if c in wanted) for e in estimates]
        self._classes = [
            sorted(((owners[name], values[name]) for name in names), key=lambda m: m[1].domain)
            for names in graph.classes
        ]
        self._leaves = [
            _Tree(1 << n, each.rows, each.rows * self._width(1 << n))
            for n, each in enumerate(estimates)
        ]
        self._known_widths: dict[int, float] = {}

    def as_written(self) -> _Tree:
        trees = {range(n, n + 1): leaf for n, leaf in enumerate(self._leaves)}
        for left, right in self._graph.written:
            trees[range(left.start, right.stop)] = self._joined(trees[left], trees[right])
        return trees[range(len(self._leaves))]

    def best(self) -> _Tree:
        parts = list(self._leaves)
        while len(parts) > _MOST_SEARCHED:
            pairs = (self._joined(a, b) for a, b in combinations(parts, 2))
            cheapest = min(pairs, key=lambda tree: (not tree.keyed, tree.bytes))
            parts = [part for part in parts if not part.inputs & cheapest.inputs] + [cheapest]
        return self._searched(parts, crosses=False) or self._searched(parts, True) or parts[0]

    def _searched(self, parts: Sequence[_Tree], crosses: bool) -> _Tree | None:
        best = {1 << n: part for n, part in enumerate(parts)}
        for chosen in range(3, 1 << len(parts)):
            some = chosen
            while some := (some - 1) & chosen:
                if some > chosen ^ some and some in best and chosen ^ some in best:
                    tree = self._joined(best[some], best[chosen ^ some])
                    if (tree.keyed or crosses) and tree.cost <= best.get(chosen, tree).cost:
                        best[chosen] = tree
        return best.get((1 << len(parts)) - 1)

    def _joined(self, a: _Tree, b: _Tree) -> _Tree:
        pairs = []
        for members in self._classes:  # A join leaves the smallest domain of a class.
            left, right = (next((v for i, v in members if i & t.inputs), None) for t in (a, b))
            pairs += [(left, right)] if left and right else []
        rows, inputs = a.rows * b.rows * match_chance(pairs), a.inputs | b.inputs
        if inputs not in self._known_widths:
            self._known_widths[inputs] = self._width(inputs)
        size = rows * self._known_widths[inputs]
        large, small = (a, b) if a.bytes >= b.bytes else (b, a)
        work = min(_HELD * small.bytes * 2, _SHUFFLED * (small.bytes + large.bytes))
        cost = a.cost + b.cost + work + _PROBE * large.rows + size
        return _Tree(inputs, rows, size, cost, (large, small), bool(pairs))

    def _width(self, inputs: int) -> float:
        """Of the columns wanted at the top, and the keys of the joins that are yet to come."""
        wanted = sum(width for n, width in enumerate(self._widths) if inputs >> n & 1)
        sides = ({bool(owner & inputs) for owner, _ in members} for members in self._classes)
        return 1 + wanted + 8 * sum(len(each) == 2 for each in sides)


def _built(tree: _Tree, graph: JoinGraph, top: Join) -> Node:
    if not tree.sides:
        node = graph.inputs[tree.inputs.bit_length() - 1]
        tests = tuple(test for names in graph.classes for test in _all_equal(node, names))
        return Filter(node, all_of(tests), site=top.site) if tests else node
    left, right = (_built(side, graph, top) for side in tree.sides)
    columns = [set(side.schema.names) for side in (left, right)]
    found = (
        [next(filter(own.__contains__, names), "") for own in columns] for names in graph.classes
    )
    pairs = [pair for pair in found if all(pair)]
    return Join(left, right, tuple(a for a, _ in pairs), tuple(b for _, b in pairs), site=top.site)


def _all_equal(node: Node, names: Sequence[str]) -> list[Expr]:
    """A join compares one column of a class from each side, so the others are compared here."""
    own = [node.column(name) for name in names if name in node.schema.names]
    return [compare("==", own[0], other, Env()) for other in own[1:]]
