"""MATCHES and LIKE. Both test the whole string."""

import re

import polars as pl

from mrflow.runtime.core.types import BOOLEAN, STRING
from mrflow.runtime.expressions.tree import Expr, Function
from mrflow.runtime.functions.calls import Env, call, verbatim, with_settings
from mrflow.runtime.functions.coercion import coerce


def matches(text: Expr, pattern: Expr, env: Env) -> Expr:
    text, pattern = (coerce(side, STRING, env, "each side of MATCHES") for side in (text, pattern))
    return with_settings("MATCHES", _bind_matches, [text], [pattern], BOOLEAN, env)


def _bind_matches(env: Env, text: Expr, pattern: str) -> Expr:
    return _test(env, text, pattern, _infix("MATCHES", pattern), whole=True)


def _test(env: Env, text: Expr, pattern: str, template: str, *, whole: bool) -> Expr:
    # Most scripts have no regular expression, and start sooner without these.
    from mrflow.runtime.functions.regex.searches import Contains, search
    from mrflow.runtime.functions.regex.syntax import translate

    regex = translate(pattern)
    return search(Contains(regex.whole() if whole else regex), text, env, template)


def like(text: Expr, pattern: Expr, env: Env) -> Expr:
    """`%` is any text and `_` any character. A backslash makes the next character plain."""
    text, pattern = (coerce(side, STRING, env, "each side of LIKE") for side in (text, pattern))
    return with_settings("LIKE", _bind_like, [text], [pattern], BOOLEAN, env)


def _bind_like(env: Env, text: Expr, pattern: str) -> Expr:
    template = _infix("LIKE", pattern)
    if simple := re.fullmatch(r"(%*)([^%_\\]*)(%*)", pattern):
        options = (simple[2], bool(simple[1]), bool(simple[3]))
        return call(Function("like", _has, options, template=template), [text], BOOLEAN, env)
    wild = {"%": ".*", "_": "."}
    parts = [wild.get(p) or pl.escape_regex(p[-1]) for p in re.findall(r"(?s)\\.|.", pattern)]
    # Without the wildcards at its ends, the engine can skip ahead to the plain text.
    start, end = ("" if parts[n] == ".*" else anchor for n, anchor in ((0, r"\A"), (-1, r"\z")))
    inner = "".join(parts[0 if start else 1 : None if end else -1])
    return _test(env, text, f"(?s){start}{inner}{end}", template, whole=False)


def _has(text: pl.Expr, part: str, open_start: bool, open_end: bool) -> pl.Expr:
    if open_start:
        return text.str.contains(part, literal=True) if open_end else text.str.ends_with(part)
    return text.str.starts_with(part) if open_end else text == part


def _infix(word: str, pattern: str) -> str:
    return f"({{}} {word} {verbatim(repr(pattern))})"
