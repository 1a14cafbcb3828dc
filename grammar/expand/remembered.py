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
_LEAVES = frozenset({str, int, float, bool, type(None)})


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
    """Of a tuple or a node of the tree. This is a fifth of an editor's work, so it calls little."""
    if type(value) is tuple:
        return tuple([_moved(e, to, shift) if type(e) not in _LEAVES else e for e in value])
    if type(value) is Span:
        return Span(to.source, value.start + shift, value.end + shift, to.called_at)
    if not hasattr(value, "__dataclass_fields__"):
        return value
    copy = object.__new__(type(value))
    own = copy.__dict__
    for name, each in value.__dict__.items():
        own[name] = each if type(each) in _LEAVES else _moved(each, to, shift)
    return copy
