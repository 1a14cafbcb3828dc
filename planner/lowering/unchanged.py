"""Keeps lowered statements, so that an editor lowers just those that an edit bears on."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from random import random

from mrflow.grammar import syntax
from mrflow.planner.lowering.context import Context
from mrflow.planner.nodes import Load, Node

_WORD = re.compile(r"\w+")
# What the text alone does not settle: a parameter, a file, the last relation or a quoted name.
_OPEN = re.compile(r"(?i)\$[^\d]|\bload\b|[@`\"]")
_CHANGE_NOTHING = (syntax.Assign, syntax.Store, syntax.Dump, syntax.Inspect, syntax.Split)


class Unchanged:
    """The nodes serve only for their schemas and errors, since their lines may have moved."""

    def __init__(self) -> None:
        self._last: dict[Hashable, Node] = {}
        self._next: dict[Hashable, Node] = {}
        self._settings: Hashable = ()

    def begin(self, pig: bool) -> None:
        self._last, self._next, self._settings = self._next, {}, pig

    def passed(self, statement: syntax.Statement, context: Context) -> None:
        """A SET, DEFINE or REGISTER bears on all that follows it."""
        if not isinstance(statement, _CHANGE_NOTHING):
            span = statement.span
            is_plain = not (span.called_at or _OPEN.search(span.text))
            python = tuple(context.namespace.python.items())
            self._settings = hash((self._settings, span.text if is_plain else random(), python))

    def node(
        self, statement: syntax.Assign, context: Context, lower: Callable[[syntax.Assign], Node]
    ) -> Node:
        span, namespace = statement.span, context.namespace
        words = _WORD.findall(span.text)
        if span.called_at or context.loop is not None or any(map(namespace.tables.get, words)):
            return lower(statement)
        key: Hashable = (self._settings, span.text, *map(namespace.aliases.get, words))
        if _OPEN.search(span.text):
            if not isinstance(node := lower(statement), Load):
                return node
            key = (key, node.schema, node.sorted_by)
            return self._next.setdefault(key, self._last.get(key, node))
        if (known := self._last.get(key)) is None:
            warnings, known = len(context.warnings), lower(statement)
            if len(context.warnings) > warnings:
                return known
        return self._next.setdefault(key, known)
