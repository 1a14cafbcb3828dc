"""Nulls, choices and chance

Functions of values of any type.
"""

import os
from collections.abc import Callable
from functools import partial

import polars as pl

from mrflow.runtime.core import counters
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DOUBLE, FLOATS, JSON, STRING, Decimal, Scalar, Type
from mrflow.runtime.expressions.tree import Case, Coalesce, Expr, Function, Literal, Try
from mrflow.runtime.functions.calls import Env, call
from mrflow.runtime.functions.coercion import unify
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.operators.comparisons import compare


@binder("TRY")
def try_(env: Env, value: Expr) -> Expr:
    """The value, or null where it would make a bad record.

    mrf> TRY((int) '3.9')
    null
    """
    return Try(value) if value.can_fail else value


@binder("COALESCE", "IFNULL")
def coalesce(env: Env, first: Expr, *more: Expr) -> Expr:
    """The first value that is not null. Those after it are not evaluated.

    mrf> COALESCE(null, 2, 0.5)
    2.0
    """
    return Coalesce(unify((first, *more), env)) if more else first


@binder("NULLIF")
def nullif(env: Env, value: Expr, other: Expr) -> Expr:
    """The value, or null if it equals the other.

    mrf> NULLIF('-', '-')
    null
    """
    return Case((compare("==", value, other, env),), (Literal(None, value.type),), value)


@binder("LEAST")
def least(env: Env, first: Expr, *more: Expr) -> Expr:
    """The smallest of the values that are not null.

    mrf> LEAST(3, null, 2)
    2
    """
    return _extreme("LEAST", _least, (first, *more), env)


@binder("GREATEST")
def greatest(env: Env, first: Expr, *more: Expr) -> Expr:
    """The largest of the values that are not null. NaN is larger than any number.

    mrf> GREATEST('pear', 'apple')
    'pear'
    """
    return _extreme("GREATEST", _greatest, (first, *more), env)


def _extreme(name: str, kernel: Callable[..., pl.Expr], given: tuple[Expr, ...], env: Env) -> Expr:
    values = unify(given, env)
    type_ = values[0].type
    if not isinstance(type_, Scalar | Decimal) or type_ == JSON:
        raise BindError(f"{name} needs values that have an order, not {type_}")
    chosen = _greatest_float if kernel is _greatest and type_ in FLOATS else kernel
    return call(Function(name, chosen, rereads=True), values, type_, env)


def _least(*values: pl.Expr) -> pl.Expr:
    return pl.min_horizontal(values)


def _greatest(*values: pl.Expr) -> pl.Expr:
    return pl.max_horizontal(values)


def _greatest_float(*values: pl.Expr) -> pl.Expr:
    return pl.coalesce(*(pl.when(v.is_nan()).then(v) for v in values), _greatest(*values))


@binder("RANDOM")
def random(env: Env) -> Expr:
    """A double from 0 up to but not including 1, drawn anew for each row and each call.

    mrf> RANDOM() < 1
    true
    """
    return _fresh("RANDOM", _uniform, DOUBLE, env)


@binder("UniqueID")
def unique_id(env: Env) -> Expr:
    """A string that no other row of the job gets: the task's number, a dash and a counter.

    pig> UniqueID()
    '0-0'
    """
    return _fresh("UniqueID", _ids, STRING, env)


def _fresh(name: str, kernel: Callable[[pl.Series], pl.Series], type_: Type, env: Env) -> Expr:
    # A partial equals only itself, so that two calls are not taken for one subexpression.
    return call(Function(name, partial(kernel), eager=True, volatile=True), [], type_, env)


def _uniform(rows: pl.Series) -> pl.Series:
    if rows.is_empty():
        return pl.Series(dtype=pl.Float64)
    noise = pl.Series([os.urandom(8 * len(rows))])
    words = noise.bin.reinterpret(dtype=pl.Array(pl.UInt64, len(rows))).explode()
    return (words // (1 << 11)).cast(pl.Float64) * 2.0**-53


def _ids(rows: pl.Series) -> pl.Series:
    task, first = counters.take_ids(len(rows))
    return f"{task}-" + pl.int_range(first, first + len(rows), eager=True).cast(pl.String)
