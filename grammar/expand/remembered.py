"""Keeps parsed statements, so that after an edit only those whose text has changed are parsed."""

from __future__ import annotations

import re
from typing import Any

from mrflow.grammar import syntax
from mrflow.grammar.source import Span

# Up to the first semicolon, if no parameter or directive comes before it.
_PLAIN = re.compile(r"[^;$`]*;")
_DIRECTIVE = re.compile(r"(?i)%(?:declare|default)")
_MOST = 10_000


class Remembered:
    def __init__(self) -> None:
        self._statements: dict[tuple[str, bool], tuple[Any, int]] = {}

    def at(self, rest: Span, pig: bool) -> tuple[Any, int] | None:
        """The statement that a text begins with, and where that ends."""
        text = _first(rest)
        if (known := self._statements.get((text, pig))) is None:
            return None
        statement, start = known
        return _moved(statement, rest, rest.start - start), rest.start + len(text)

    def keep(self, rest: Span, end: int, pig: bool, statement: object) -> None:
        """Only what cannot depend on the text around it."""
        text = _first(rest)
        if isinstance(statement, syntax.Assign | syntax.Store) and rest.start + len(text) == end:
            if len(self._statements) >= _MOST:
                self._statements.clear()
            self._statements[text, pig] = statement, rest.start


def _first(rest: Span) -> str:
    found = _PLAIN.match(rest.source.text, rest.start, rest.end)
    return found[0] if found and not _DIRECTIVE.search(found[0]) else ""


def _moved(value: Any, to: Span, shift: int) -> Any:
    kind = type(value)
    if kind is Span:
        return Span(to.source, value.start + shift, value.end + shift, to.called_at)
    if kind is tuple:
        return tuple([_moved(each, to, shift) for each in value])
    if not hasattr(kind, "__dataclass_fields__"):
        return value
    copy = object.__new__(kind)
    vars(copy).update({name: _moved(each, to, shift) for name, each in vars(value).items()})
    return copy
