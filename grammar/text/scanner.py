"""Cuts a stretch of source into lexemes, one at a time as the parser asks for them.

Parameters are filled in lexeme by lexeme, so every span is a place in the text as written, and
a value cannot reach out of the string or the command that it stands in.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from mrflow.grammar.diagnostics import Rejected, reject
from mrflow.grammar.source import Span
from mrflow.grammar.text.parameters import QUOTED_VALUE, Given, Parameters
from mrflow.grammar.text.shell import shell_command
from mrflow.grammar.text.strings import (
    BACK_TICKED,
    DOUBLE_QUOTED,
    PARAMETER_NAME,
    REFERENCE,
    SINGLE_QUOTED,
    Lookup,
    substitute,
    unquote,
    within,
)

END = "$END"
FILE_COMMANDS = frozenset(
    {"fs", "cat", "cd", "cp", "ls", "mkdir", "mv", "pwd", "rm", "rmf"}
    | {"copyfromlocal", "copytolocal"}
)
COMMANDS = FILE_COMMANDS | {"sh", "set", "register", "import", "run", "exec", "quit"}
COMMENT = r"--[^\n]*+|/\*[\s\S]*?\*/"

_GAP = rf"(?:\s++|{COMMENT}|\#![^\n]*+)*+"
_WORD = r"[^\W\d]\w*+"
_QUOTED_PART = r'"(?:[^"\n]|"")++"'
_PART = rf"(?:{_WORD}|{_QUOTED_PART})"
_STRING_ON_A_LINE = r"'(?:[^'\\\n]|\\.)*+'"
_PLAIN_LEXEME = rf"""
      (?P<NAME>{_WORD}(?:::{_WORD})*+(?!::"))
    | (?P<QUOTED_NAME>{_PART}(?:::{_PART})*+)
    | (?P<NUMBER>(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?\w*+)
    | (?P<POSITION>\\?\$[0-9]++)
    | (?P<STRING>{SINGLE_QUOTED})
    | (?P<SHELL_TEXT>{BACK_TICKED})
    | (?P<UNCLOSED>['"`]|/\*)
    | (?P<SYMBOL>==|!=|<>|<=|>=|=>|\.\.|&&|\|\||[\s\S])
"""
_WITH_PARAMETER = rf"(?:[0-9]++\.)?(?:\w|::)*+\$?{REFERENCE}(?:\w|::|\.(?=[0-9])|{REFERENCE})*+"


def _late(pattern: str, flags: int = 0) -> Callable[[], re.Pattern[str]]:
    """Compiles on first use a pattern that most scripts never need."""
    return cache(partial(re.compile, pattern, flags))


_DATE = re.compile(r"[0-9]{4}-[01][0-9]-[0-3][0-9]")
_LITERAL = _late(
    rf"\s*(?:[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e[-+]?[0-9]+)?(?:[lf]|b[di])?"
    rf"|true|false|null|(?:(?:date|datetime|timestamp)\s*)?{_STRING_ON_A_LINE})\s*",
    re.IGNORECASE,
)
_LONE_REFERENCE = re.compile(rf"{REFERENCE}(?=[ \t]*+(?:[;\r\n]|--|$))")
_SKIP = re.compile(_GAP)
_VALUE_LEXEME = _late(_PLAIN_LEXEME, re.VERBOSE)
_LEXEME = re.compile(rf"(?P<PARAMETER>{_WITH_PARAMETER})|{_PLAIN_LEXEME}", re.VERBOSE)
_UNASSIGNED_WORD = re.compile(rf"({_WORD})(?!{_GAP}[=,]|::)")
_DIRECTIVE = re.compile(
    rf"%(declare|default)\b(?:[ \t]+({PARAMETER_NAME})[ \t]+({QUOTED_VALUE}|(?!--)[^\s;'\"`]+)"
    r"(?![^\s;])[ \t]*;?)?",
    re.IGNORECASE,
)
# A comment starts only after a blank, because `logs/*` and `a--b` are paths.
_ARGUMENTS = _late(
    rf"(?:{_STRING_ON_A_LINE}|{DOUBLE_QUOTED}|\s++(?=(?:using|as)\s++[\w.$]++\s*+(?:;|as\s))"
    rf"|[ \t]++(?:{COMMENT})?|[^;\n'\"])*+",
    re.IGNORECASE,
)
_FLAGGED_EXPLAIN = re.compile(r"explain[ \t]++-(?!-)", re.IGNORECASE)
_SHELL_LINE = _late(rf"(?:'[^'\n]*+'|{DOUBLE_QUOTED}|\\[\s\S]|[^;\n'\"])*+")
_BRACE_OR_TEXT = _late(rf"[{{}}]|{COMMENT}|{SINGLE_QUOTED}|{_QUOTED_PART}|{BACK_TICKED}")


class Lexeme(NamedTuple):
    kind: str
    """A terminal that the grammar declares, SYMBOL, or `END`. Every word is a NAME."""
    text: str
    """What it means: without quotes or escapes, and with parameters filled in."""
    span: Span


class Scanner:
    """With no `parameters`, a `$name` is left as it is."""

    def __init__(self, extent: Span, parameters: Parameters | None) -> None:
        self._extent = extent
        self._text = extent.source.text
        self._position = extent.start
        self._parameters = parameters
        self._lookup = parameters.lookup if parameters else None
        self._ahead: deque[Lexeme] = deque()

    @property
    def rest(self) -> Span:
        """All that has not been taken."""
        return self._span(
            self._ahead[0].span.start if self._ahead else self._position, self._extent.end
        )

    def peek(self, distance: int = 0) -> Lexeme:
        while len(self._ahead) <= distance:
            self._scan()
        return self._ahead[distance]

    def take(self) -> Lexeme:
        self.peek()
        return self._ahead.popleft()

    def next_word(self) -> str:
        """The coming word in lower case, unless it is being assigned to. Nothing is consumed."""
        if self._ahead:
            return self._ahead[0].text.lower() if self._ahead[0].kind == "NAME" else ""
        found = self._match(_UNASSIGNED_WORD, self._after_gap(self._position))
        return found[1].lower() if found else ""

    def line_ends(self) -> bool:
        """Whether the lexeme taken last is the last one on its line."""
        following = self._after_gap(self._position)
        ended = following == self._extent.end or "\n" in self._text[self._position : following]
        return ended and not self._ahead

    def take_command_line(self) -> Lexeme | None:
        """Where a statement can start: the whole of a command such as `rmf out`, if one comes."""
        if self._ahead:
            return None
        self._skip(at_statement=True)
        word = self.next_word()
        if word not in COMMANDS and not self._match(_FLAGGED_EXPLAIN, self._position):
            return None
        start = self._position
        rest = self._match(_SHELL_LINE() if word == "sh" else _ARGUMENTS(), start + len(word))
        self._position = rest.end() if rest else start
        if self._text.startswith(("'", '"'), self._position, self._extent.end):
            raise unclosed("'", self._span(self._position, self._position + 1))
        return Lexeme("COMMAND_LINE", word, self._span(start, self._position))

    def take_macro_body(self) -> Lexeme | None:
        """The braces that come next, if any do, unread: their parameters have no values yet."""
        start = self._after_gap(self._position)
        if self._ahead or not self._text.startswith("{", start, self._extent.end):
            return None
        depth = 0
        for found in _BRACE_OR_TEXT().finditer(self._text, start, self._extent.end):
            depth += {"{": 1, "}": -1}.get(found[0], 0)
            if depth == 0:
                self._position = found.end()
                return Lexeme("MACRO_BODY", "{", self._span(start, found.end()))
        raise unclosed("{", self._span(start, start + 1))

    def _scan(self) -> None:
        self._skip(at_statement=False)
        found = self._match(_LEXEME if self._lookup else _VALUE_LEXEME(), self._position)
        if found is None:
            self._ahead.append(Lexeme(END, "", self._span(self._position, self._position)))
            return
        self._position = found.end()
        span = self._span(*found.span())
        if found.lastgroup == "PARAMETER":
            self._scan_value(substitute(found[0], span, self._unquoted_value), span)
        else:
            self._ahead.append(_lexeme(found, span, self._lookup))

    def _unquoted_value(self, reference: str, span: Span) -> str:
        """In `.mrf`, a value from outside the script cannot become a name or a statement."""
        assert self._parameters is not None
        value = self._parameters.lookup(reference, span)
        checked = isinstance(value, Given) and not self._parameters.evaluation.pig
        if checked and not _LITERAL().fullmatch(value) and not _DATE.fullmatch(value):
            message = f"outside quotes, the value of `{reference}` has to be one literal"
            hint = f"write '{reference}' for a string, or \"{reference}\" for the name of a field"
            raise reject("bad-parameter", message, span, hint)
        return value

    def take_spliced_commands(self) -> Span | None:
        """Where a statement can start in Pig: a parameter whose value begins with a command."""
        if self._ahead or self._parameters is None or not self._parameters.evaluation.pig:
            return None
        self._skip(at_statement=True)
        if not (found := self._match(_LONE_REFERENCE, self._position)):
            return None
        span = self._span(*found.span())
        value = self._parameters.lookup(found[0], span)
        if "".join(value.lower().split()[:1]) not in COMMANDS:
            return None
        self._position = found.end()
        source = replace(span.source, text=value, name=f"{span.file} ({found[0]})")
        return Span(source, 0, len(value))

    def _scan_value(self, value: str, span: Span) -> None:
        """Outside quotes a value is script text, all of which has the place of its `$name`."""
        if _DATE.fullmatch(value):
            message = f"outside quotes, {value} would be read as two subtractions"
            raise reject("syntax", message, span, f"write `DATE '{span.text}'`")
        position = _end_of_gap(value, 0, len(value))
        while found := _VALUE_LEXEME().match(value, position):
            self._ahead.append(_lexeme(found, span, None))
            position = _end_of_gap(value, found.end(), len(value))

    def _skip(self, *, at_statement: bool) -> None:
        """Passes blanks and comments, and carries out the directives among them."""
        while True:
            start = self._after_gap(self._position)
            directive = self._match(_DIRECTIVE, start)
            # Inside a statement, `n %default` could be a remainder.
            placed = at_statement or "\n" in self._text[self._position : start]
            self._position = start
            if not (directive and placed and self._parameters):
                return
            verb, name = directive[1].lower(), directive[2]
            if name is None:
                hint = f"write `%{verb} name 'value'`"
                place = self._span(*directive.span())
                raise reject("syntax", f"`%{verb}` takes a name and a value", place, hint)
            assign = self._parameters.declare if verb == "declare" else self._parameters.default
            assign(name, self._span(*directive.span(3)))
            self._position = directive.end()

    def _after_gap(self, position: int) -> int:
        return _end_of_gap(self._text, position, self._extent.end)

    def _match(self, pattern: re.Pattern[str], position: int) -> re.Match[str] | None:
        return pattern.match(self._text, position, self._extent.end)

    def _span(self, start: int, end: int) -> Span:
        return Span(self._extent.source, start, end, self._extent.called_at)


def unclosed(opening: str, span: Span) -> Rejected:
    what = {"'": "string", '"': "quoted name", "`": "command", "/*": "comment"}
    hints = {
        "'": "a string ends on its own line; a quote inside it is written `\\'`",
        '"': "double quotes hold a name; a string takes single quotes",
        "/*": "end it with `*/`",
    }
    message = f"this {what.get(opening, f'`{opening}`')} is never closed"
    place = replace(span, end=span.start + len(opening))
    return reject("unclosed", message, place, hints.get(opening))


def _end_of_gap(text: str, start: int, end: int) -> int:
    found = _SKIP.match(text, start, end)
    return found.end() if found else start


def _lexeme(found: re.Match[str], span: Span, lookup: Lookup | None) -> Lexeme:
    kind, text = found.lastgroup or "", found[0]
    match kind:
        case "UNCLOSED" if found.string.startswith('""', found.start()):
            raise reject("syntax", "a name cannot be empty", span, "the empty string is `''`")
        case "UNCLOSED":
            raise unclosed(text, span)
        case "STRING":
            text = unquote(text, span, lookup)
        case "QUOTED_NAME":
            bare = re.sub(_QUOTED_PART, lambda part: part[0][1:-1].replace('""', '"'), text)
            text = substitute(bare, within(span, 1, len(text)), lookup)
        case "SHELL_TEXT":
            text = shell_command(text[1:-1], within(span, 1, len(text) - 1), lookup)
        case "POSITION":
            text = text.removeprefix("\\")
    return Lexeme(kind, text, span)
