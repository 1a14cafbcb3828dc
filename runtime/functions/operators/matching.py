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
    if not {"_", "\\"} & set(pattern):
        function = Function(
            "like", _has_parts, (*re.split("%+", pattern),), rereads=True, template=template
        )
        return call(function, [text], BOOLEAN, env)
    wild = {"%": ".*", "_": "."}
    parts = [wild.get(p) or pl.escape_regex(p[-1]) for p in re.findall(r"(?s)\\.|.", pattern)]
    # Without the wildcards at its ends, the engine can skip ahead to the plain text.
    start, end = ("" if parts[n] == ".*" else anchor for n, anchor in ((0, r"\A"), (-1, r"\z")))
    inner = "".join(parts[0 if start else 1 : None if end else -1])
    return _test(env, text, f"(?s){start}{inner}{end}", template, whole=False)


def _has_parts(text: pl.Expr, *parts: str) -> pl.Expr:
    """Whether a text is these parts with anything between them."""
    if len(parts) <= 2:
        return _at_the_ends(text, *parts)
    first, *inner, last = parts
    if len(inner) == 1 and not (first or last):
        return text.str.contains(inner[0], literal=True)
    pattern = ".*".join(pl.escape_regex(part) for part in parts if part)
    return text.str.contains("(?s)" + r"\A" * bool(first) + pattern + r"\z" * bool(last))


def _at_the_ends(text: pl.Expr, start: str, end: str | None = None) -> pl.Expr:
    if end is None:
        return text == start
    if not (start and end):
        return text.str.starts_with(start) if start else text.str.ends_with(end)
    long_enough = text.str.len_bytes() >= len((start + end).encode())
    return text.str.starts_with(start) & text.str.ends_with(end) & long_enough


def _infix(word: str, pattern: str) -> str:
    return f"({{}} {word} {verbatim(repr(pattern))})"
