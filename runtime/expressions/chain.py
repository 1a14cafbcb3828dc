"""A long run of operators, kept shallow so that no walk over it meets the recursion limit."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Type
from mrflow.runtime.data.batches import shown
from mrflow.runtime.expressions.tree import Column, Expr, substitute

if TYPE_CHECKING:
    from mrflow.runtime.expressions.scope import Evaluator


@frozen
class Chain(Expr):
    """The value of the last link. Each link reads the one before as the hidden `variable`."""

    links: tuple[Expr, ...]
    variable: str

    @property
    def type(self) -> Type:
        return self.links[-1].type

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset().union(*(link.columns for link in self.links)) - {self.variable}

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        value = scope.value(self.links[0])
        for before, link in zip(self.links, self.links[1:], strict=False):
            held = Column(scope.share(value).meta.output_name(), before.type)
            value = scope.value(substitute(link, {Column(self.variable, before.type): held}))
        return value

    def __str__(self) -> str:
        return f"({f' AS {shown(self.variable)}, '.join(map(str, self.links))})"
