"""A plan as written in; out, the sizes of its relations and keys, in the script's own words.

The optimizer merges and moves nodes, and their aliases go. But every node and step keeps its site,
so each written node is given a `Site` object of its own, by which it is found again.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.complexity.growth import SAME_ROWS, Growth
from mrflow.planner.complexity.terms import CONSTANT, Bound, Quantity
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Plan
from mrflow.planner.properties.uniqueness import Uniqueness
from mrflow.runtime.data.batches import Site, hidden, is_hidden, shown
from mrflow.runtime.expressions.tree import Column, Expr

_LONGEST_KEY = 60
_OF_A_TABLE = re.compile(r"^TABLE(?= \w+ *:)|\bEMIT(?= .*<-)", re.IGNORECASE)


class Glossary:
    def __init__(self, written: Plan) -> None:
        self.plan = written.rebuilt(_with_own_site)
        """The same plan. Optimize this one."""
        self._by_site = {id(node.site): node for node in self.plan.nodes if node.site}
        self._lines: dict[str, set[int]] = defaultdict(set)
        for node in self.plan.nodes:
            if node.alias and node.site and not isinstance(node, n.Store | n.Keep):
                self._lines[node.alias].add(node.site.line)
        self._unique = Uniqueness(self.plan)
        self._growth = Growth(self.plan, self._unique, self._count)

    def written(self, site: Site | None) -> Node | None:
        """The node that an optimized one, or a step, comes from."""
        return self._by_site.get(id(site))

    def growth(self, node: Node) -> Bound:
        """A bound on its rows, by the loads, FLATTENs and joins that make them."""
        return self._growth[node]

    def rows(self, node: Node) -> Bound:
        """Its own number of rows, which may be far below that."""
        return CONSTANT if self.growth(node) == CONSTANT else self._count(node)

    def hottest(self, node: Node, keys: Sequence[str]) -> Bound:
        """The most rows with one key."""
        node, keys = _unrenamed(node, keys)
        if not (words := key_words(node, keys)):
            return self.rows(node)
        if self.growth(node) == CONSTANT or self._unique.holds(node, keys):
            return CONSTANT
        meaning = f"the most rows of {self.name(node)} with one {words}"
        return Bound.of(Quantity("f", meaning, node, tuple(keys)))

    def name(self, node: Node) -> str:
        node = self._named(node)
        line = f" on line {node.site.line}" if node.site else ""
        if node.alias and isinstance(node, n.Carried | n.AfterLoop):
            when = "as a round begins" if isinstance(node, n.Carried) else "after the loop"
            return f"`{node.alias}` {when}"
        if node.alias:
            return f"`{node.alias}`" + (line if len(self._lines[node.alias]) > 1 else "")
        match node:
            case n.Load():
                return f"`{node.source}`"
            case n.Union():
                return " and ".join(dict.fromkeys(map(self.name, node.parts)))
            case n.Carried() | n.AfterLoop():
                return f"the loop{line}"
        # Tables are made of filters and groups that the script does not spell.
        table = _OF_A_TABLE.search(node.site.text) if node.site else None
        return f"the {(table[0] if table else type(node).__name__).upper()}{line}"

    def _named(self, node: Node) -> Node:
        """A node with the same rows that has an alias, if there is one."""
        while not node.alias and isinstance(node, SAME_ROWS):
            node = node.input
        above = node
        while not above.alias:
            consumers = self.plan.consumers.get(above, ())
            same = [each for each in consumers if isinstance(each, SAME_ROWS)]
            if not same or same[0].input is not above:
                return node
            above = same[0]
        return above

    def _count(self, node: Node) -> Bound:
        while isinstance(node, SAME_ROWS):
            node = node.input
        return Bound.of(Quantity("n", f"the rows of {self.name(node)}", node))


def key_words(node: Node, keys: Sequence[str]) -> str:
    """The keys as the script spells them; empty if all rows have the same."""
    tag = hidden("side")  # Of a COGROUP, for its null keys.
    node, keys = _unrenamed(node, keys)
    texts = (_key_text(node, key) for key in keys if not key.startswith(tag))
    words = [text if len(text) <= _LONGEST_KEY else f"{text[:_LONGEST_KEY]}..." for text in texts]
    return f"`{', '.join(filter(None, words))}`" if any(words) else ""


def _unrenamed(node: Node, keys: Sequence[str]) -> tuple[Node, Sequence[str]]:
    """The relation that the script names, below the projection that adds a join's prefixes."""
    while isinstance(node, n.Project) and not node.alias:
        columns = dict(node.columns)
        names = [value.name for key in keys if isinstance(value := columns[key], Column)]
        if len(set(names)) < len(keys) or any(is_hidden(name) for name in names):
            break
        node, keys = node.input, names
    return node, keys


def _key_text(node: Node, name: str) -> str:
    """A hidden column is told by the expression that makes it, and a constant by nothing."""
    text, found = shown(name), not is_hidden(name)
    while isinstance(node, n.RowWise | n.Union) and name in node.schema.names:
        if isinstance(node, n.Project):
            expr = dict(node.columns)[name]
            if not (expr.columns or expr.volatile):
                return ""
            if not isinstance(expr, Column):
                return text if found else _spelled(expr)
            name = expr.name
            text, found = (text, True) if found else (shown(name), not is_hidden(name))
        elif isinstance(node, n.Apply | n.Flatten) or (found and isinstance(node, n.Union)):
            break
        node = node.inputs[0]
    return text


def _spelled(expr: Expr) -> str:
    """One that we have added to, as for a CUBE, is told by the script's fields in it."""
    own = sorted(name for name in expr.columns if not is_hidden(name))
    return ", ".join(own) if 0 < len(own) < len(expr.columns) else str(expr)


def _with_own_site(node: Node, done: Mapping[Node, Node]) -> Node:
    node = node.map_inputs(done.__getitem__)
    return replace(node, site=replace(node.site)) if node.site else node
