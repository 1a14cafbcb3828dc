"""Lays a script out in one style, by changing only blanks and the case of keywords.

It keeps the author's line breaks, adds one between statements, and lines up the `=` of assignments
on neighbouring lines.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from mrflow.grammar.lalr.tables import tables
from mrflow.grammar.lexemes import Token, statements
from mrflow.grammar.source import Source, Span
from mrflow.grammar.text.scanner import COMMENT

_INDENT = "    "
_BETWEEN = re.compile(rf"{COMMENT}|[#%][^\n]*+|\s++|\S++")
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_SPACED = {"==", "!=", "<>", "<", "<=", ">", ">=", "?", "=>"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_ENDS_A_VALUE = {"NAME", "QUOTED_NAME", "NUMBER", "STRING", "POSITION", "RPAR", "RSQB", "END"}
_LOWER_CASE = {"NULL", "TRUE", "FALSE", "DECIMAL", "VECTOR", "TUPLE", "BAG", "MAP"}


@dataclass
class _Line:
    indent: int
    text: str = ""
    alias: int = 0  # The width of the name that it assigns, if it begins with one.


def formatted(source: Source, pig: bool = False) -> str:
    """Raises `Rejected` for a syntax error."""
    tokens = list(_tokens(Span(source, 0, len(source.text)), pig))
    lines = _Layout(source.text, tokens).lines
    out = []
    for _, run in groupby(lines, lambda line: (line.indent, line.alias > 0)):
        own = list(run)
        width = max(line.alias for line in own)
        for line in own:
            text = line.text[: line.alias].ljust(width) + line.text[line.alias :]
            out.append(_INDENT * line.indent + text if text else "")
    text = "\n".join(out).strip("\n")
    return text and f"{text}\n"


def _tokens(extent: Span, pig: bool) -> Iterator[tuple[Token, bool]]:
    """Each with whether it begins a statement."""
    for statement in statements(extent, pig):
        for number, token in enumerate(statement):
            if token.terminal == "MACRO_BODY":
                yield Token("LBRACE", token.start, token.start + 1), False
                yield from _tokens(Span(extent.source, token.start + 1, token.end - 1), pig)
                yield Token("RBRACE", token.end - 1, token.end), False
            else:
                yield token, number == 0


class _Layout:
    def __init__(self, text: str, tokens: list[tuple[Token, bool]]) -> None:
        self.lines = [_Line(0)]
        self._text = text
        self._tokens = [token for token, _ in tokens]
        self._texts = [text[token.start : token.end] for token in self._tokens]
        self._keywords = set(tables().terminals.values())
        self._blocks = self._find_blocks({n for n, (_, first) in enumerate(tokens) if first})
        self._open: list[int] = []  # The brackets around here.
        self._hanging: set[int] = set()  # Those that ended their lines.
        self._listing = False  # A GENERATE has begun a later line of this statement.
        position = 0
        for number, (token, first) in enumerate(tokens):
            self._place(number, text[position : token.start], first)
            position = token.end
        self._comments(text[position:], 0)

    def _find_blocks(self, firsts: set[int]) -> set[int]:
        """The braces, both opening and closing, that hold statements and not values."""
        found, opened = set[int](), list[int]()
        for number, text in enumerate(self._texts):
            if opened and (number in firsts or text == ";" or text.upper() == "GENERATE"):
                found.add(opened[-1])
            if text == "{":
                opened.append(number)
            elif text == "}" and opened and opened.pop() in found:
                found.add(number)
        return found

    def _place(self, number: int, gap: str, first: bool) -> None:
        text, before = self._texts[number], self._texts[number - 1] if number else ";"
        if "\n" in gap and self._open[-1:] == [number - 1]:
            self._hanging.add(number - 1)
        begins = first or before == ";" or number - 1 in self._blocks or number in self._blocks
        blank = self._comments(gap, self._indent(begins))
        if text in _CLOSING and self._open:
            begins |= self._open.pop() in self._hanging
        if first and not self._open and self.lines[-1].text and text != ";":
            self.lines.append(_Line(0))
        if (line := self.lines[-1]).text:
            spaced = bool(gap.strip()) or self._is_spaced(number, bool(blank))
            if text == "=" and line.text == before and number and self._assigns():
                line.alias = len(before)
            line.text += " " * spaced
        else:
            line.indent = self._indent(begins) + (self._listing and not begins)
            self._listing = not begins and (self._listing or text.upper() == "GENERATE")
        line.text += self._spelled(number)
        if text in _OPENING:
            self._open.append(number)

    def _indent(self, begins: bool) -> int:
        blocks = sum(each in self._blocks for each in self._open)
        hanging = sum(each in self._hanging - self._blocks for each in self._open)
        return blocks + max(hanging, not begins)

    def _comments(self, gap: str, indent: int) -> str:
        """Lays out what lies between two tokens, and returns the blanks at its end."""
        blank = ""
        for part in _BETWEEN.findall(gap):
            if part.isspace():
                for _ in range(min(part.count("\n"), 2)):
                    self.lines.append(_Line(indent))
                blank = part
            else:
                line = self.lines[-1]
                line.indent = line.indent if line.text else indent
                line.text += (blank or " ") * bool(line.text) + part.rstrip()
                blank = ""
        return blank

    def _assigns(self) -> bool:
        return not self._open or self._open[-1] in self._blocks

    def _is_spaced(self, number: int, was: bool) -> bool:
        before, text = self._texts[number - 1 : number + 1]
        if self._tokens[number - 1].terminal == "COMMAND_LINE":
            return False
        if text in (",", ";", ")", "]") or before in ("(", "["):
            return False
        if before == "<" and text == "-" and self._is_arrow(number):
            return False
        if before == "-" and self._texts[number - 2] == "<" and self._is_arrow(number - 1):
            return True
        if "=" in (before, text):
            return self._assigns()
        if before in (",", ";") or {before, text} & _SPACED or {number - 1, number} & self._blocks:
            return True
        return was or self._is_binary(number) or self._is_binary(number - 1)

    def _is_arrow(self, number: int) -> bool:
        for earlier in range(number, -1, -1):
            if self._tokens[earlier].terminal in ("EMIT", "SEMICOLON"):
                touch = self._tokens[number - 1].end == self._tokens[number].start
                return touch and self._tokens[earlier].terminal == "EMIT"
        return False

    def _is_binary(self, number: int) -> bool:
        """A sign after a cast, or after the input of LIMIT, is none, and is better left alone."""
        if self._texts[number] not in _ARITHMETIC or number < 2:
            return False
        earlier, before = (self._tokens[n].terminal for n in (number - 2, number - 1))
        return before in _ENDS_A_VALUE and earlier not in ("TYPE", "LIMIT")

    def _spelled(self, number: int) -> str:
        terminal, text = self._tokens[number].terminal, self._texts[number]
        if terminal == "COMMAND_LINE":  # An escaped blank at its end is part of a path.
            return text if text.rstrip().endswith("\\") else text.rstrip()
        if terminal in self._keywords and text.isalpha():
            return text.lower() if terminal in _LOWER_CASE else text.upper()
        return text
