"""Gathers window calls and makes nodes of them, so that those which can share a sort do."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mrflow.planner.nodes import Node, Project, Sort, SortKey, Window, passing
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import Site
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.tree import Column, Expr
from mrflow.runtime.operators.window.calls import Frame, Nth, Ranking, WindowCall

Order = tuple[tuple[Expr, bool], ...]  # Each key, and whether it descends.


class Request(NamedTuple):
    keys: tuple[Expr, ...]
    order: Order
    function: Ranking | Nth | Aggregate
    argument: Expr | None = None
    frame: Frame = Frame()

    @property
    def expressions(self) -> list[Expr]:
        return [*self.keys, *(key for key, _ in self.order), *filter(None, [self.argument])]

    def call(self, name: str, argument: str | None) -> WindowCall:
        return WindowCall(name, self.function, argument, self.frame, len(self.order))


class PendingWindows:
    def __init__(self, fresh: Callable[[], str]) -> None:
        """`fresh` gives names for new columns."""
        self._fresh = fresh
        self._columns: dict[Request, Column] = {}
        self._pending: list[Request] = []

    def add(self, request: Request) -> Column:
        """The column that will hold the result."""
        if request not in self._columns:
            name, argument = self._fresh(), request.argument
            rows = Schema.of([("argument", argument.type)] if argument else [])
            self._columns[request] = Column(name, request.call(name, "argument").type(rows))
            self._pending.append(request)
        return self._columns[request]

    @property
    def expressions(self) -> list[Expr]:
        return [expr for request in self._pending for expr in request.expressions]

    def over(self, node: Node, site: Site | None) -> Node:
        """The node with a column for each call so far."""
        while self._pending:
            known = set(node.schema.names)
            ready = [r for r in self._pending if all(e.columns <= known for e in r.expressions)]
            # One partitioning after another, and within it the longest order first.
            ready = [each for each in ready if set(each.keys) == set(ready[0].keys)]
            first = max(ready, key=lambda each: len(each.order))
            shared = [each for each in ready if each.order == first.order[: len(each.order)]]
            self._pending = [each for each in self._pending if each not in shared]
            node = self._window(node, first, shared, site)
        return node

    def _window(self, node: Node, first: Request, shared: list[Request], site: Site | None) -> Node:
        values = dict.fromkeys(e for each in shared for e in each.expressions)
        names = {e: e.name if isinstance(e, Column) else self._fresh() for e in values}
        columns = dict(passing(node)) | {name: value for value, name in names.items()}
        if len(columns) > len(node.schema.fields):
            node = Project(node, tuple(columns.items()), site=site)
        keys = tuple(dict.fromkeys(names[key] for key in first.keys))
        order = tuple(SortKey(names[key], descending) for key, descending in first.order)
        if order and not keys:
            node = Sort(node, order, site=site)
        calls = (
            r.call(self._columns[r].name, names[r.argument] if r.argument else None) for r in shared
        )
        return Window(node, keys, order, tuple(calls), site=site)
