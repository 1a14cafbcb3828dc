"""Regular expressions

Patterns are Java's, in both dialects, and a backslash is doubled in a script: `'\\\\d+'`. The
classes `\\d`, `\\w`, `\\s` and `\\b` are ASCII unless the pattern starts with `(?U)`. Unlike in
Java, `$` does not match before a final line break (`\\Z` does), and `(?i)` knows all of Unicode.

A pattern runs in linear time unless it has look-around, a back-reference or a possessive repeat.
Those run row by row, many times slower, as do splits and replacements at a pattern that can match
nothing. A malformed constant pattern is rejected before the run, except that Pig's `REPLACE` and
`STRSPLIT` give null.
"""

from collections.abc import Callable

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import BOOLEAN, LONG, STRING, UNTYPED, Bag, OpenTuple, Type
from mrflow.runtime.expressions.tree import Expr, Function, GetField, Literal, MakeTuple
from mrflow.runtime.functions.calls import Env, call, shown_as, with_settings
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.regex.searches import (
    Contains,
    FindAll,
    Groups,
    Replace,
    Split,
    search,
    without_empty_tail,
)
from mrflow.runtime.functions.regex.syntax import Regex, translate
from mrflow.runtime.functions.shapes import listed, null_with, retyped

_MATCHES = Bag(STRING, "match")


def _bind(
    name: str, bind: Callable[..., Expr], type_: Type, env: Env, *arguments: tuple[Expr, Type]
) -> Expr:
    """A function of a text, whose other arguments decide on the search."""
    text, *settings = (
        coerce(a, wanted, env, f"argument {n} of {name}")
        for n, (a, wanted) in enumerate(arguments, 1)
    )
    return with_settings(name, bind, [text], settings, type_, env)


def _anchored(pattern: str, env: Env, by_default: bool) -> Regex:
    """DEFINE may say `'true'` for a match of the whole text, or `'false'` for a search."""
    is_whole = env.constructor[0].lower() == "true" if env.constructor else by_default
    return translate(pattern).whole() if is_whole else translate(pattern)


def _groups(text: Expr, regex: Regex, pattern: str, env: Env) -> Expr:
    return search(Groups(regex), text, env, shown_as("MATCH", 1, pattern))


@binder("REGEX_EXTRACT")
def regex_extract(env: Env, text: Expr, pattern: Expr, group: Expr | None = None) -> Expr:
    """A group of the first match, by number; 0, the default, is the whole match. It is null if
    nothing matches. Calls that differ only in the group share one search.

    mrf> REGEX_EXTRACT('GET /a?id=42 200', 'id=(\\\\d+)', 1)
    '42'
    pig> REGEX_EXTRACT('price: $30', '(?<=\\\\$)\\\\d+', 0)
    '30'
    """
    arguments = (text, STRING), (pattern, STRING), (group or Literal(0, LONG), LONG)
    return _bind("REGEX_EXTRACT", _extract, STRING, env, *arguments)


def _extract(env: Env, text: Expr, pattern: str, group: int) -> Expr:
    regex = _anchored(pattern, env, by_default=False)
    if 0 <= group <= len(regex.groups):
        return GetField(_groups(text, regex, pattern, env), str(group))
    if env.pig:
        return Literal(None, STRING)
    raise _no_group(pattern, group)


def _no_group(pattern: str, group: int) -> BindError:
    hint = "groups are the parentheses, counted from 1; 0 is the whole match"
    return BindError(f"{pattern!r} has no group {group}", hint)


@binder("REGEX_EXTRACT_ALL")
def regex_extract_all(env: Env, text: Expr, pattern: Expr) -> Expr:
    """A tuple of all the groups if the whole text matches, and else null. In `.mrf`, a group
    written `(?<name>..)` names its field. To find every match, use `REGEX_FIND_ALL`.

    mrf> REGEX_EXTRACT_ALL('db:5432', '(?<host>\\\\w+):(?<port>\\\\d+)').port
    '5432'
    pig> REGEX_EXTRACT_ALL('db:5432', '(\\\\w+):(\\\\d+)')
    ('db', '5432')
    """
    named = not env.pig and isinstance(pattern, Literal)
    bind = _named_groups if named else _open_groups
    arguments = (text, STRING), (pattern, STRING)
    return _bind("REGEX_EXTRACT_ALL", bind, _open_row(env), env, *arguments)


def _open_row(env: Env) -> OpenTuple:
    return OpenTuple(UNTYPED if env.pig else STRING)


def _all_groups(env: Env, text: Expr, pattern: str) -> list[Expr]:
    regex = _anchored(pattern, env, by_default=True)
    match = _groups(text, regex, pattern, env)
    return [GetField(match, str(n)) for n in range(len(regex.groups) + 1)]


def _named_groups(env: Env, text: Expr, pattern: str) -> Expr:
    whole, *groups = _all_groups(env, text, pattern)
    names = tuple(name or f"${n}" for n, name in enumerate(translate(pattern).groups))
    if len(set(names)) < len(names):
        raise BindError(f"two groups of {pattern!r} have the same name")
    return null_with(whole, MakeTuple(names, tuple(groups)))


def _open_groups(env: Env, text: Expr, pattern: str) -> Expr:
    whole, *groups = _all_groups(env, text, pattern)
    return null_with(whole, listed(groups, _open_row(env)))


@binder("REGEX_CONTAINS")
def regex_contains(env: Env, text: Expr, pattern: Expr) -> Expr:
    """Whether the pattern matches anywhere, whereas `MATCHES` tests the whole text.

    mrf> REGEX_CONTAINS('disk ERROR 5', '(?i)error')
    true
    """
    return _bind("REGEX_CONTAINS", _contains, BOOLEAN, env, (text, STRING), (pattern, STRING))


def _contains(env: Env, text: Expr, pattern: str) -> Expr:
    return search(Contains(translate(pattern)), text, env, shown_as("REGEX_CONTAINS", 1, pattern))


@binder("REGEX_FIND_ALL")
def regex_find_all(env: Env, text: Expr, pattern: Expr, group: Expr | None = None) -> Expr:
    """A bag of `match`: every match, or one group of each.

    mrf> REGEX_FIND_ALL('Don\\'t stop, 2 go', '[A-Za-z\\']+')
    {('Don\\'t'), ('stop'), ('go')}
    """
    arguments = (text, STRING), (pattern, STRING), (group or Literal(0, LONG), LONG)
    return _bind("REGEX_FIND_ALL", _find_all, _MATCHES, env, *arguments)


def _find_all(env: Env, text: Expr, pattern: str, group: int) -> Expr:
    regex = translate(pattern)
    if not 0 <= group <= len(regex.groups):
        raise _no_group(pattern, group)
    return search(FindAll(regex, group), text, env, shown_as("REGEX_FIND_ALL", 1, pattern, group))


@binder("REGEX_SEARCH")
def regex_search(env: Env, text: Expr, pattern: Expr) -> Expr:
    """A bag of `match` with the first group of every match; null if there is none.

    pig> REGEX_SEARCH('a=1&b=2', '=(\\\\d)')
    {('1'), ('2')}
    """
    found = regex_find_all(env, text, pattern, Literal(1, LONG))
    return call(Function("NONEMPTY", _unless_empty, rereads=True), [found], _MATCHES, env)


def _unless_empty(bag: pl.Expr) -> pl.Expr:
    return pl.when(bag.list.len() > 0).then(bag)


@binder("REPLACE")
def replace_matches(env: Env, text: Expr, pattern: Expr, replacement: Expr) -> Expr:
    """With every match replaced. In the replacement, `$1` is a group and a backslash makes the
    next character plain. `REPLACE_TEXT` takes no pattern.

    mrf> REPLACE('2024-12-31', '(\\\\d+)-(\\\\d+)-(\\\\d+)', '$3.$2.$1')
    '31.12.2024'
    pig> REPLACE('a(b', '(', '')
    null
    """
    arguments = (text, STRING), (pattern, STRING), (replacement, STRING)
    return _bind("REPLACE", _replace, STRING, env, *arguments)


def _replace(env: Env, text: Expr, pattern: str, replacement: str) -> Expr:
    try:
        chosen = Replace.of(translate(pattern), replacement)
    except BindError:
        if env.pig:
            return Literal(None, STRING)
        raise
    return search(chosen, text, env, shown_as("REPLACE", 1, pattern, replacement))


@binder("STRSPLIT")
def strsplit(env: Env, text: Expr, pattern: Expr | None = None, limit: Expr | None = None) -> Expr:
    """A tuple of the pieces between matches; the default pattern is one white space character. A
    positive `limit` is the most pieces. With 0, the default, empty pieces at the end are dropped,
    and with a negative one they are kept.

    pig> STRSPLIT('a,b,,', ',')
    ('a', 'b')
    pig> STRSPLIT('k = v = w', ' *= *', 2)
    ('k', 'v = w')
    """
    return retyped(_pieces("STRSPLIT", env, text, pattern, limit), _open_row(env))


@binder("STRSPLITTOBAG", "REGEX_SPLIT")
def strsplittobag(
    env: Env, text: Expr, pattern: Expr | None = None, limit: Expr | None = None
) -> Expr:
    """The pieces of `STRSPLIT` as a bag.

    pig> STRSPLITTOBAG('a1b22c', '\\\\d+')
    {('a'), ('b'), ('c')}
    """
    pieces = _pieces("STRSPLITTOBAG", env, text, pattern, limit)
    return retyped(pieces, Bag(UNTYPED, "$0") if env.pig else Bag(STRING, "part"))


def _pieces(name: str, env: Env, text: Expr, pattern: Expr | None, limit: Expr | None) -> Expr:
    pattern, limit = pattern or Literal(r"\s", STRING), limit or Literal(0, LONG)
    return _bind(name, _split, Bag(STRING), env, (text, STRING), (pattern, STRING), (limit, LONG))


def _split(env: Env, text: Expr, pattern: str, limit: int) -> Expr:
    try:
        chosen = Split(translate(pattern), limit)
    except BindError:
        if env.pig:
            return Literal(None, Bag(STRING))
        raise
    pieces = search(chosen, text, env, shown_as("STRSPLIT", 1, pattern, limit))
    if limit:
        return pieces
    trim = Function("trim", without_empty_tail, eager=True, template="{}")
    return call(trim, [pieces], Bag(STRING), env)
