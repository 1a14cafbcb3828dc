"""Finds where a statement with a mistake ends, so that those after it can still be checked."""

from __future__ import annotations

import re

from mrflow.grammar.source import Span
from mrflow.grammar.text.scanner import COMMENT

_GAP = re.compile(rf"(?:\s++|{COMMENT}|\#![^\n]*+)*+")
_STARTS = r"(?:\w+(?:, *\w+)* *=(?!=)|(?:STORE|DUMP|DESCRIBE|SPLIT|DEFINE|REGISTER|TABLE|REPEAT)\b)"
_MARKS = re.compile(
    rf"{COMMENT}|'(?:[^'\\\n]|\\.)*+'|\"[^\"\n]*+\"|`[^`\n]*+`|[;{{}}]|\n(?=[ \t]*+{_STARTS})",
    re.IGNORECASE,
)
_BLOCK_GOES_ON = re.compile(r"\s*(?:;|until\b|parallel\b|[,)]|as\b)", re.IGNORECASE)
_DEFINED = re.compile(
    r"^(\w+(?:\s*,\s*\w+)*)\s*=|^(?:DEFINE|TABLE)\s+(\w+)|(?:INTO|,)\s+(\w+)\s+(?:IF|OTHERWISE)\b",
    re.IGNORECASE,
)


def broken_statement(rest: Span, mistake: int) -> Span:
    """The statement with which `rest` begins. It reaches at least to the mistake."""
    text, depth = rest.source.text, 0
    gap = _GAP.match(text, rest.start, rest.end)
    start = gap.end() if gap else rest.start
    for mark in _MARKS.finditer(text, start, rest.end):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        closes = mark[0] == "}" and not _BLOCK_GOES_ON.match(text, mark.end())
        if depth <= 0 and mark.end() >= mistake and (closes or mark[0] in (";", "\n")):
            return Span(rest.source, start, mark.end(), rest.called_at)
    return Span(rest.source, start, rest.end, rest.called_at)


def names_defined(statement: Span) -> list[str]:
    """Those that it seems to have been meant to define."""
    found = (part for parts in _DEFINED.findall(statement.text) for part in parts)
    return re.findall(r"\w+", " ".join(found))
