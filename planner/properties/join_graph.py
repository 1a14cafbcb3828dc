"""Takes a chain of inner joins apart: its inputs, its equal columns and its other conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from mrflow.planner.nodes import Filter, Join, Node, Project, passing
from mrflow.planner.plan import Plan
from mrflow.runtime.expressions.tree import Column, Expr, conjuncts, substitute

Names = Mapping[str, str]  # What the columns of a node are called in the graph.


def is_plain_join(node: Node) -> bool:
    """Whether it is an inner join that the script leaves to the optimizer."""
    if not isinstance(node, Join) or node.how != "inner":
        return False
    return node.hint is None and not node.placement.stated and node.condition is None


class JoinGraph:
    """A column is called what it is at the top of the chain, if it gets that far."""

    def __init__(self, top: Join, is_shared: Callable[[Node], bool]) -> None:
        self.inputs: list[Node] = []
        self.conditions: list[Expr] = []
        self.members: set[Node] = set()
        self.classes: list[list[str]] = []  # Of columns that are all equal.
        # Each join, as the positions of the inputs on its two sides, in the script's order.
        self.written: list[tuple[range, range]] = []
        self._is_shared, self._taken = is_shared, set(top.schema.names)
        self._add(top, {name: name for name in top.schema.names}, top=True)

    def _add(self, node: Node, names: Names, top: bool = False) -> range:
        first = len(self.inputs)
        if not top and not self._leads_to_join(node):
            columns = tuple((names[name], column) for name, column in passing(node))
            same = columns == passing(node)
            self.inputs.append(node if same else Project(node, columns, site=node.site))
            return range(first, first + 1)
        self.members.add(node)
        if isinstance(node, Join):
            self.written.append((self._add(node.left, names), self._add(node.right, names)))
            for left, right in zip(node.left_keys, node.right_keys, strict=True):
                self._equate(names[left], names[right])
        elif isinstance(node, Filter):
            renamed: dict[Expr, Expr] = {c: Column(names[n], c.type) for n, c in passing(node)}
            self.conditions += conjuncts(substitute(node.predicate, renamed))
            self._add(node.input, names)
        else:
            assert isinstance(node, Project)
            kept = {old: names[new] for new, column in node.columns for old in column.columns}
            below = {old: kept.get(old) or self._fresh(old) for old in node.input.schema.names}
            self._add(node.input, below)
        return range(first, len(self.inputs))

    def _leads_to_join(self, node: Node) -> bool:
        while not self._is_shared(node) and node.movable and len(self.members) < _MOST_MEMBERS:
            if not (isinstance(node, Filter) or _only_renames(node)):
                return is_plain_join(node)
            node = node.inputs[0]
        return False

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name

    def _equate(self, left: str, right: str) -> None:
        touched = [each for each in self.classes if left in each or right in each]
        merged = dict.fromkeys([*(name for each in touched for name in each), left, right])
        self.classes = [each for each in self.classes if each not in touched] + [list(merged)]


def chains(plan: Plan) -> Iterator[tuple[Join, JoinGraph]]:
    """Each chain of plain joins, with the join at its top."""
    seen: set[Node] = set()
    for node in reversed(plan.nodes):
        if isinstance(node, Join) and is_plain_join(node) and node not in seen:
            graph = JoinGraph(node, plan.is_shared)
            seen |= graph.members
            yield node, graph


_MOST_MEMBERS = 100  # A longer chain is taken in parts.


def _only_renames(node: Node) -> bool:
    if not isinstance(node, Project):
        return False
    columns = node.expressions
    return all(isinstance(each, Column) for each in columns) and len(set(columns)) == len(columns)
