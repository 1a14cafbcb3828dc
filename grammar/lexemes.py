"""Reads a script as it is written, with its parameters and macros left unexpanded.

Each token has its place and its terminal, and only blanks, comments and directives lie between
them. So nothing of the text is lost.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mrflow.grammar.diagnostics import Rejected
from mrflow.grammar.lalr.reader import read_lexemes
from mrflow.grammar.source import Source, Span
from mrflow.grammar.text.parameters import Evaluation, Parameters
from mrflow.grammar.text.recovery import broken_statement
from mrflow.grammar.text.scanner import Scanner
from mrflow.grammar.text.strings import REFERENCE

VERBATIM = "VERBATIM"  # The terminal of a statement whose shape depends on a parameter.
_STAND_INS = ("p_", "1", "'p'", "p_()", "(p_: int)")


class Token(NamedTuple):
    terminal: str
    start: int
    end: int


@dataclass(frozen=True, eq=False, repr=False)
class _StandIns(Parameters):
    """Gives each reference a value that the grammar might take there, and runs nothing."""

    tried: dict[int, int] = field(default_factory=dict)  # By its position in the text.

    def lookup(self, reference: str, span: Span) -> str:
        return _STAND_INS[self.tried.setdefault(span.start, 0)]

    def declare(self, name: str, value: Span) -> None:
        pass

    def next_at(self, span: Span | None) -> bool:
        """Changes the last reference up to a mistake, if it has a value left to try."""
        at = max((at for at in self.tried if span and at <= span.end), default=None)
        if at is None or self.tried[at] + 1 == len(_STAND_INS):
            return False
        self.tried[at] += 1
        return True


def statements(rest: Span, pig: bool) -> Iterator[list[Token]]:
    """Raises `Rejected` for a mistake that no parameter could explain."""
    parameters = _StandIns(Evaluation(run_commands=False))
    while True:
        try:
            found = read_lexemes(Scanner(rest, parameters), pig=pig)
        except Rejected as rejected:
            mistake = rejected.diagnostic.span
            if parameters.next_at(mistake):
                continue
            whole = broken_statement(rest, mistake.start if mistake else 0)
            if not re.search(REFERENCE, re.sub(r"'(?:[^'\\\n]|\\.)*+'", "", whole.text)):
                raise
            tokens = [Token(VERBATIM, whole.start, whole.start + len(whole.text.rstrip()))]
        else:
            if not found:
                return
            places = {(each.span.start, each.span.end): kind for each, kind in reversed(found)}
            tokens = [Token(kind, *place) for place, kind in sorted(places.items())]
        yield tokens
        parameters.tried.clear()
        rest = replace(rest, start=tokens[-1].end)


def is_unfinished(text: str, pig: bool) -> bool:
    """Whether more lines could still make it a script. One with a mistake is as done as it gets."""
    end = len(text.rstrip())
    try:
        found = list(statements(Span(Source(text), 0, len(text)), pig))
    except Rejected as rejected:
        span, code = rejected.diagnostic.span, rejected.diagnostic.code
        if code == "unclosed":
            return span is not None and span.text in ("{", "/*")
        return "the end of the text" in rejected.diagnostic.message or bool(
            span and span.start == span.end and "before" not in rejected.diagnostic.message
        )
    last = found[-1] if found else []
    if last and last[0].terminal == VERBATIM:
        return text[end - 1] not in ";}"
    # An UNTIL may follow on the next line.
    return bool(last) and (last[0].terminal, last[-1].terminal) == ("REPEAT", "RBRACE")
