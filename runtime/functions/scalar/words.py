"""Words and pieces

Functions that cut a string into a bag.
"""

from typing import Any

import polars as pl

from mrflow.runtime.core.types import LONG, STRING, Bag
from mrflow.runtime.data.kernels import pieces
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.lines import split_words
from mrflow.runtime.expressions.tree import Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, shown_as, with_settings
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder, builtin

_TOKENS = Bag(STRING, "token")
_WHITE_SPACE = (
    " \t\n\x0b\x0c\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)


def _cut(texts: pl.Series, separators: str) -> pl.Series:
    """The pieces between any of these characters, without empty ones."""
    return split_words(Column(texts.cast(pl.String)), [each.encode() for each in separators])


@builtin(STRING, returns=Bag(STRING, "word"), eager=True)
def words(text: pl.Series) -> pl.Series:
    """A bag of `word`: the pieces between white space, as Unicode defines it.

    mrf> WORDS(' to be,\\tor not ')
    {('to'), ('be,'), ('or'), ('not')}
    """
    return _cut(text, _WHITE_SPACE)


@binder("TOKENIZE")
def tokenize(env: Env, text: Expr, separators: Expr | None = None) -> Expr:
    """A bag of `token`: the pieces between any of the characters in `separators`, without empty
    ones. The default separators are the space and `",()*`. The tab is not one of them.

    pig> TOKENIZE('f(x, y)')
    {('f'), ('x'), ('y')}
    pig> TOKENIZE('a-b;;c d', '-;')
    {('a'), ('b'), ('c d')}
    """
    given = (text, separators or Literal(' ",()*', STRING))
    text, separators = (coerce(a, STRING, env, "an argument of TOKENIZE") for a in given)
    return with_settings("TOKENIZE", _bind_tokenize, [text], [separators], _TOKENS, env)


def _bind_tokenize(env: Env, text: Expr, separators: str) -> Expr:
    template = shown_as("TOKENIZE", 1, separators)
    function = Function("TOKENIZE", _cut, (separators,), eager=True, template=template)
    return call(function, [text], _TOKENS, env)


@builtin(STRING, STRING, returns=Bag(STRING, "part"), eager=True)
def split(text: pl.Series, separator: pl.Series) -> pl.Series:
    """A bag of `part`: the pieces between a plain text, empty ones too. An empty separator gives
    the characters.

    mrf> SPLIT('a.b..c', '.')
    {('a'), ('b'), (''), ('c')}
    """
    if by := _the_one(separator):
        return pieces.split(Column(text.cast(pl.String)), by.encode())
    return text.cast(pl.String).str.split(separator.cast(pl.String))


@builtin(STRING, STRING, LONG, returns=STRING, eager=True)
def split_part(text: pl.Series, separator: pl.Series, n: pl.Series) -> pl.Series:
    """Piece `n` of `SPLIT`, counted from 1, or from the end if negative; null if there is none.

    mrf> SPLIT_PART('www.example.org', '.', -2)
    'example'
    """
    n = n.cast(pl.Int64).clip(-(1 << 30), 1 << 30)
    if (by := _the_one(separator)) and (number := _the_one(n)):
        return pieces.piece(Column(text.cast(pl.String)), by.encode(), number)
    index = (n - (n > 0)).set((n == 0).fill_null(True), None)
    return split(text, separator).list.get(index, null_on_oob=True)


def _the_one(values: pl.Series) -> Any:
    """The value that all rows have, or None."""
    same = len(values) and not values.has_nulls() and (values == values.head(1)).all()
    return values[0] if same else None
