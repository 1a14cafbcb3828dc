"""Top-N."""

from dataclasses import replace

from mrflow.planner.nodes import Filter, Limit, Node, Project, Sort, Window
from mrflow.planner.properties.facts import Facts
from mrflow.runtime.expressions.tree import Call, Column, Expr, Literal, conjuncts
from mrflow.runtime.operators.window.calls import Ranking

_MOST_ROWS = 1_000_000  # One reducer sorts what all the mappers keep.


def keep_top_n(node: Node, facts: Facts) -> Node:
    """Has each mapper send only its best rows to an ORDER that a LIMIT follows.

    Before: Sort(n DESC) -> Limit(10)
    After:  Sort(n DESC; first 10)

    The same goes for each partition of a window, under a FILTER on its ROW_NUMBER.
    """
    match node:
        case Limit(count=Literal(value=int(count))) if 0 <= count <= _MOST_ROWS:
            return _limited(node.input, count, facts) or node
        case Filter(input=Window(calls=[call]) as window) if node.movable and window.keys:
            bounds = (_most(part, call.name) for part in conjuncts(node.predicate))
            most = min(filter(None, bounds), default=None)
            if most and call.function == Ranking("ROW_NUMBER") and not facts.is_shared(window):
                return replace(node, input=replace(window, limit=most))
    return node


def _most(condition: Expr, number: str) -> int | None:
    """The greatest row number that a condition allows."""
    match condition:
        case Call(function, [Column(name), Literal(int(bound))]) if name == number and bound > 0:
            return bound if function.name in ("<", "<=", "==") else None
    return None


def _limited(node: Node, count: int, facts: Facts) -> Node | None:
    between: list[Node] = []
    while isinstance(node, Project) and node.movable and not facts.is_shared(node):
        between.append(node)
        node = node.input
    # Another consumer of the sort needs all of its rows.
    if not isinstance(node, Sort) or node.within_parts or facts.is_shared(node):
        return None
    node = replace(node, limit=count if node.limit is None else min(count, node.limit))
    for project in reversed(between):
        node = project.with_inputs([node])
    return node
