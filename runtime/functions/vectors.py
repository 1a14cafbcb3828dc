"""Vectors

Each takes two vectors of one length, or a vector and a bag that is cast to one. It computes in
doubles.
"""

from collections.abc import Callable

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DOUBLE, Vector
from mrflow.runtime.data.batches import spread
from mrflow.runtime.expressions.tree import Expr, Function
from mrflow.runtime.functions import cast
from mrflow.runtime.functions.calls import shown_as
from mrflow.runtime.functions.declare import Env, binder, call

# Takes the elements of all the vectors of each side, and a function that sums within each vector.
Formula = Callable[[pl.Series, pl.Series, Callable[[pl.Series], pl.Series]], pl.Series]


@binder("DOT")
def dot(env: Env, a: Expr, b: Expr) -> Expr:
    """The dot product.

    mrf> DOT(CAST({1, 2} AS vector(2)), {3, 4})
    11.0
    """
    return _bind("DOT", _dot, a, b, env)


@binder("DISTANCE")
def distance(env: Env, a: Expr, b: Expr) -> Expr:
    """The Euclidean distance.

    mrf> DISTANCE(CAST({0, 0} AS vector(2)), {3, 4})
    5.0
    """
    return _bind("DISTANCE", _distance, a, b, env)


@binder("COSINE_SIMILARITY")
def cosine_similarity(env: Env, a: Expr, b: Expr) -> Expr:
    """The cosine of the angle between them, or null if one is all zeros.

    mrf> COSINE_SIMILARITY(CAST({2, 0} AS vector(2)), {3, 4})
    0.6
    """
    return _bind("COSINE_SIMILARITY", _cosine, a, b, env)


def _dot(a: pl.Series, b: pl.Series, total: Callable[[pl.Series], pl.Series]) -> pl.Series:
    return total(a * b)


def _distance(a: pl.Series, b: pl.Series, total: Callable[[pl.Series], pl.Series]) -> pl.Series:
    apart = a - b
    return total(apart * apart).sqrt()


def _cosine(a: pl.Series, b: pl.Series, total: Callable[[pl.Series], pl.Series]) -> pl.Series:
    norms = (total(a * a) * total(b * b)).sqrt()
    return (total(a * b) / norms.set(norms == 0, None)).clip(-1, 1)


def _bind(name: str, formula: Formula, a: Expr, b: Expr, env: Env) -> Expr:
    types = {each.type for each in (a, b) if isinstance(each.type, Vector)}
    if len(types) != 1:
        message = f"{name} needs vectors of one length, not {a.type} and {b.type}"
        raise BindError(message, "CAST(x AS vector(n)) makes one of a bag of numbers")
    (type_,) = types
    options = (formula, type_.length)
    function = Function(name, _measured, options, eager=True, template=shown_as(name, 2))
    return call(function, [cast(a, type_, env), cast(b, type_, env)], DOUBLE, env)


def _measured(a: pl.Series, b: pl.Series, formula: Formula, length: int) -> pl.Series:
    present = a.is_not_null() & b.is_not_null()
    if not present.any():
        return pl.Series(dtype=pl.Float64).clear(len(present))
    sides = (each if present.all() else each.filter(present) for each in (a, b))
    x, y = (each.explode().cast(pl.Float64).fill_null(float("nan")) for each in sides)
    found = formula(x, y, lambda values: values.reshape((-1, length)).arr.sum())
    return found if present.all() else spread(found, present)
