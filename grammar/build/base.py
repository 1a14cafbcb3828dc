"""The walk over a parse tree: each rule is built by the method of its name, leaves first.

A method takes the span of its rule, then what its children were built into. A part of the rule
that stands in square brackets and was left out arrives as None.
"""

from __future__ import annotations

from typing import Any, get_args

from mrflow.grammar import limits, syntax
from mrflow.grammar.diagnostics import reject
from mrflow.grammar.lalr.trees import Token, Tree
from mrflow.grammar.source import Span

_LEAVES = (
    syntax.Name,
    syntax.Literal,
    syntax.TypedLiteral,
    syntax.Interval,
    syntax.Position,
    syntax.Star,
)
# The nodes that count as a level of nesting.
_LEVELS = (
    *(kind for kind in get_args(syntax.Expr) if kind not in _LEAVES),
    *(syntax.Operator, syntax.If, syntax.For),
)


class TreeBuilder:
    def __init__(self, tree: Tree, *, pig: bool) -> None:
        self._tree = tree
        self._pig = pig

    def build(self) -> Any:
        """Without recursion, since `a.b.c..` makes a tree of any depth."""
        trees = [self._tree]
        for tree in trees:
            trees += [child for child in tree.children if isinstance(child, Tree)]
        built: dict[int, tuple[Any, int]] = {}
        for tree in reversed(trees):
            below = [built.pop(id(c)) if isinstance(c, Tree) else (c, 0) for c in tree.children]
            value = getattr(self, tree.method)(tree.span, *(child for child, _ in below))
            depth = max((depth for _, depth in below), default=0)
            depth += isinstance(value, _LEVELS) and all(value is not child for child, _ in below)
            if depth > limits.NESTING:
                raise limits.too_deep(tree.span)
            built[id(tree)] = value, depth
        return built[id(self._tree)][0]

    def sequence(self, span: Span, *items: Any) -> tuple[Any, ...]:
        return items

    def keyword(self, span: Span, first: Token, *rest: Token) -> str:
        return first.lower()

    verb = clause_kind = cube_kind = join_kind = frame_unit = ignore_nulls = keyword

    def name(self, span: Span, word: Token) -> syntax.Name:
        return syntax.Name(str(word), span=span)

    def count(self, span: Span, number: str) -> int:
        if not (number.isascii() and number.isdigit()):
            raise reject("bad-number", f"expected a whole number, but found `{number}`", span)
        check_length(number, span)
        return int(number)


def check_length(number: str, span: Span) -> None:
    if len(number) > limits.NUMBER_CHARACTERS:
        message = f"a number can have at most {limits.NUMBER_CHARACTERS:,} characters"
        raise reject("bad-number", message, span)
