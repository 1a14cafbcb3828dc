"""Rewrites a Java regular expression into what Polars' engine and the `regex` package both read.

Java's classes such as `\\d` and `\\w` are ASCII, which is also what makes them fast. Look-around,
back-references and possessive repeats are left to the slower package.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen

_LINE_ENDS = r"\n\r\u0085\u2028\u2029"
_CLASSES = {
    "d": "0-9",
    "w": "0-9A-Za-z_",
    "s": r"\x20\t\n\x0b\f\r",
    "h": r"\x20\t\u00a0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
    "v": r"\x0b\f" + _LINE_ENDS,
}
_POSIX = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "ASCII": r"\x00-\x7f",
    "Alpha": "A-Za-z",
    "Digit": "0-9",
    "Alnum": "0-9A-Za-z",
    "Punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
    "Graph": r"\x21-\x7e",
    "Print": r"\x20-\x7e",
    "Blank": r"\x20\t",
    "Cntrl": r"\x00-\x1f\x7f",
    "XDigit": "0-9A-Fa-f",
    "Space": _CLASSES["s"],
}
_TOKEN = re.compile(
    r"""(?sx)
      \\Q (?P<quoted>.*?) (?:\\E|\Z)
    | \\ (?P<property> [pP] (?:\{[^}]*\}|.) )
    | \\ (?P<code> x\{[0-9a-fA-F]{1,6}\} | x[0-9a-fA-F]{2} | 0[0-3]?[0-7]{1,2} | c. | e
                 | u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4} | u[0-9a-fA-F]{4} )
    | \\ (?P<escape> k<\w+> | . )
    | .
    """
)
_GROUP = re.compile(r"\((?:\?(?:P?<(?P<name>\w+)>|(?P<slow><?[=!]|>)|(?P<flags>[-a-zA-Z]*)[:)]))?")
_REPEAT = re.compile(r"(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})[+?]?")
_CLASS_START = re.compile(r"\[:\^?[a-z]+:\]|\[\^?\]?")
_EDGES = {r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}


@frozen
class Regex:
    pattern: str
    groups: tuple[str | None, ...] = ()  # The name of each, if it has one.
    native: bool = True  # Whether Polars can run it.
    # Whether a match may be empty. The engines disagree on what comes after such a one.
    may_be_empty: bool = False
    plain: str | None = None  # The text that it matches, if there is only one.

    def whole(self) -> Regex:
        """The same, matching only an entire string."""
        return replace(self, pattern=rf"\A(?:{self.pattern})\z", plain=None)

    def capturing(self, numbers: set[int]) -> str:
        """The pattern with only these groups, since each one costs. Number 0 is around it all."""
        # A parenthesis that stands for itself was written as its code.
        _, *rests = re.split(r"\((?!\?)", f"((?:{self.pattern}))")
        return "".join(("(" if n in numbers else "(?:") + rest for n, rest in enumerate(rests))

    def compiled(self) -> Any:
        """For the slow engine."""
        import regex

        pattern = self.pattern
        for edge, spelling in _EDGES.items():
            pattern = pattern.replace(spelling, f"(?a:{edge})")
        return regex.compile(pattern, regex.V1)


@lru_cache(maxsize=1024)
def translate(source: str) -> Regex:
    found = _Translation(source).run()
    if found.native:
        try:
            pl.Series([""]).str.contains(found.pattern)
        except pl.exceptions.PolarsError:
            found = replace(found, native=False)
    if not found.native:
        import regex

        try:
            found.compiled()
        except (regex.error, RecursionError, OverflowError) as error:
            reason = getattr(error, "msg", "it is too large")
            raise BindError(f"{source!r} is not a regular expression: {reason}") from None
    return found


def _literal(char: str) -> str:
    return char if char.isalnum() or not char.isascii() else f"\\x{ord(char):02x}"


class _Translation:
    """One pass over a pattern, from the left."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._at = 0
        self._out: list[str] = []
        self._groups: list[str | None] = []
        self._native = True
        self._flags = [""]  # Those in force, for each open group.
        self._depth = 0  # Of character classes.
        self._plain: str | None = ""

    def run(self) -> Regex:
        while self._at < len(self._source):
            self._out.append(self._in_class() if self._depth else self._outside())
        if len(self._flags) != 1:
            raise self._malformed("its parentheses do not pair up")
        edges = ("^", "$", r"\A", r"\z", *_EDGES.values())
        body = pl.lit("".join("(?:)" if part in edges else part for part in self._out))
        empty = pl.select(pl.lit("").str.contains(body, strict=False)).item() is not False
        pattern = "".join(self._out)
        return Regex(pattern, tuple(self._groups), self._native, empty, self._plain or None)

    def _malformed(self, reason: str) -> BindError:
        return BindError(f"{self._source!r} is not a regular expression: {reason}")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._source, self._at):
            self._at = found.end()
        return found

    def _special(self, text: str) -> str:
        self._plain = None
        return text

    def _text(self, text: str) -> str:
        if self._plain is not None:
            self._plain += text
        return "".join(map(_literal, text))

    def _outside(self) -> str:
        if group := self._take(_GROUP):
            return self._special(self._open(group))
        if repeat := self._take(_REPEAT):
            self._native &= not repeat[0][1:].endswith("+")
            return self._special(repeat[0])
        char = self._source[self._at]
        if char == ")":
            if len(self._flags) == 1:
                raise self._malformed("its parentheses do not pair up")
            self._flags.pop()
        if char in ").^$|":
            self._at += 1
            is_limited = char == "." and "s" not in self._flags[-1]
            if char == "$" and "m" not in self._flags[-1]:
                char = r"\z"
            return self._special(f"[^{_LINE_ENDS}]" if is_limited else char)
        return self._common()

    def _in_class(self) -> str:
        for mark in ("]", "&&", "-"):
            if self._source.startswith(mark, self._at):
                self._at += len(mark)
                self._depth -= mark == "]"
                # A dash makes a range only between two characters.
                after_set = self._out[-1].endswith(("]", "-")) or self._out[-1] in ("[", "[^")
                before_set = re.match(r"[\[\]]|\\[dDwWsShHvVpP]", self._source[self._at :])
                return _literal(mark) if mark == "-" and (after_set or before_set) else mark
        return self._common()

    def _common(self) -> str:
        if start := self._take(_CLASS_START):
            if start[0].startswith("[:") and self._depth:
                return start[0]
            opening = "[^" if start[0].startswith("[^") else "["
            self._depth += 1
            self._at = start.start() + len(opening) + (start[0] == opening + "]")
            return self._special(opening + _literal("]") * (start[0] == opening + "]"))
        token = self._take(_TOKEN)
        assert token is not None
        if token["quoted"] is not None:
            return self._text(token["quoted"])
        if token["property"]:
            return self._special(self._property(token["property"]))
        if token["code"]:
            return self._text(self._character(token["code"]))
        if token["escape"]:
            return self._escape(token["escape"])
        if token[0] == "\\":
            raise self._malformed("it ends in a backslash")
        if "x" in self._flags[-1] and token[0] == "#":
            self._take(re.compile(".*"))
        is_layout = "x" in self._flags[-1] and token[0] in "# \t\r\n"
        return "" if is_layout else self._text(token[0])

    def _open(self, group: re.Match[str]) -> str:
        flags = self._flags[-1]
        if group["flags"] is None:
            self._flags.append(flags)
            self._native &= not group["slow"]
            if group["slow"]:
                return group[0]
            self._groups.append(group["name"])
            return "("
        on, _, off = group["flags"].partition("-")
        if unknown := set(on + off) - set("idmsuxU"):
            raise self._malformed(f"`{min(unknown)}` is not a flag")
        if group[0].endswith(":"):
            self._flags.append("")
        self._flags[-1] = "".join(set(flags + on) - set(off))
        on, off = (re.sub("[^ims]", "", part) for part in (on, off))
        kept = f"{on}-{off}" if off else on
        return f"(?{kept}{group[0][-1]}" if kept or group[0].endswith(":") else ""

    def _escape(self, name: str) -> str:
        is_unicode = "U" in self._flags[-1]
        if name in "tnrfa":
            return self._text("\t\n\r\f\a"["tnrfa".index(name)])
        if len(name) == 1 and not (name.isascii() and name.isalnum()):
            return self._text(name)
        self._plain = None
        if name.lower() in _CLASSES and not (is_unicode and name.lower() in "dws"):
            return f"[{'^' * name.isupper()}{_CLASSES[name.lower()]}]"
        if name == "R":
            return rf"(?:\r\n|[{_CLASSES['v']}])"
        if name.startswith("k<") and name[2:-1] in self._groups:
            name = str(self._groups.index(name[2:-1]) + 1)
        if name.isdigit() or name in "ZGX":
            self._native = False
            if name.isdigit():
                return rf"\g<{name}>"
            return r"(?=\r?\n?\z)" if name == "Z" else f"\\{name}"
        if name not in ("A", "z", "b", "B", *"dDwWsS"):
            raise self._malformed(f"`\\{name}` is not an escape")
        return f"\\{name}" if is_unicode else _EDGES.get(f"\\{name}", f"\\{name}")

    def _property(self, text: str) -> str:
        name = text[1:].strip("{}")
        if name in _POSIX and "U" not in self._flags[-1]:
            return f"[{'^' * (text[0] == 'P')}{_POSIX[name]}]"
        # Only the slow engine knows blocks, such as InGreek.
        self._native &= not re.match("In[A-Z]", name)
        return f"\\{text[0]}{{{re.sub('^(Is|java)(?=[A-Z])', '', name)}}}"

    def _character(self, code: str) -> str:
        if code[0] in "ec":
            return "\x1b" if code == "e" else chr(ord(code[1]) ^ 64)
        try:
            if code[0] == "u":
                return bytes.fromhex(code[1:].replace("\\u", "")).decode("utf-16-be")
            return chr(int(code[1:].strip("{}"), 8 if code[0] == "0" else 16)).encode().decode()
        except ValueError:
            raise self._malformed(f"`\\{code}` is not a character") from None
