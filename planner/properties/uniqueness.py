"""A plan in; out, the sets of columns in which no two rows of a node are equal.

What a loop carries keeps such a set if it has it at first and every round hands it on.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, product

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Derived, Plan
from mrflow.runtime.expressions.tree import Column, Expr, GetField, MakeTuple

Path = tuple[str, ...]  # A column, and then the fields of tuples in it.
Keys = frozenset[frozenset[Path]]

_MOST_SPELLINGS = 8  # Of one set, when a projection copies its columns.


class Uniqueness:
    def __init__(self, plan: Plan) -> None:
        self._loops = loops_in(plan)
        self._refuted: set[tuple[Node, frozenset[Path]]] = set()
        carried = [node for node in plan.nodes if isinstance(node, n.Carried)]
        while True:
            self._keys = Derived(self._derive)
            lost = {
                (node, key)
                for node in carried
                for key in self._keys[node]
                if not self._holds(self._loops[node.loop].next[node.index], key)
            }
            if not lost:
                return
            self._refuted |= lost

    def holds(self, node: Node, names: Iterable[str]) -> bool:
        return self._holds(node, [(name,) for name in names])

    def matches_once(self, join: n.Join, side: n.Side) -> bool:
        """Whether each row of this side is in at most one row of the join."""
        other = n.other(side)
        if join.how in ("semi", "anti"):
            return side == "left"
        if join.nearest and side == "left":
            return True
        return self.holds(join.side(other), join.keys(other))

    def _holds(self, node: Node, paths: Collection[Path]) -> bool:
        return any(
            all(any(_within(part, path) for path in paths) for part in key)
            for key in self._keys[node]
        )

    def _derive(self, node: Node, known: Mapping[Node, Keys]) -> Keys:
        match node:
            case n.Group():
                return frozenset([frozenset((key,) for key in node.keys)])
            case n.Project():
                return _renamed(known[node.input], node)
            case n.Filter() | n.WithScalar() | n.Sort() | n.Limit() | n.Rank() | n.EachRound():
                return known[node.input]
            case n.Window():
                return known[node.input]
            case n.Join():
                # The other side's unmatched rows would all have nulls in this side's columns.
                sides = (s for s in n.SIDES if node.can_stay(s) and self.matches_once(node, s))
                return frozenset(key for side in sides for key in known[node.side(side)])
            case n.Carried():
                initial = self._keys[self._loops[node.loop].initial[node.index]]
                return frozenset(key for key in initial if (node, key) not in self._refuted)
            case n.AfterLoop():
                return known[node.repeat.results[node.index]]
        return frozenset()


def loops_in(*plans: Plan) -> dict[int, n.Repeat]:
    return {x.loop: x for plan in plans for x in plan.nodes if isinstance(x, n.Repeat)}


def _renamed(keys: Keys, project: n.Project) -> Keys:
    copies = [copy for name, expr in project.columns for copy in _copies(expr, (name,))]

    def places(path: Path) -> list[Path]:
        return [to + path[len(source) :] for source, to in copies if _within(path, source)]

    spellings = (product(*map(places, sorted(key))) for key in keys)
    return frozenset(frozenset(key) for each in spellings for key in islice(each, _MOST_SPELLINGS))


def _copies(expr: Expr, to: Path) -> Iterator[tuple[Path, Path]]:
    """Each value that it hands on unchanged: where that was, and where it goes."""
    if isinstance(expr, MakeTuple):
        for name, value in zip(expr.names, expr.values, strict=True):
            yield from _copies(value, (*to, name))
        return
    fields: Path = ()
    while isinstance(expr, GetField):
        fields = (expr.name, *fields)
        expr = expr.of
    if isinstance(expr, Column):
        yield (expr.name, *fields), to


def _within(path: Path, outer: Path) -> bool:
    return path[: len(outer)] == outer
