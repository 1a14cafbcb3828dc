"""`#` on maps and JSON, `[]` on bags, and the joining of tuples whose width is unknown."""

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    INTEGERS,
    JSON,
    LONG,
    NULL,
    STRING,
    UNTYPED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
)
from mrflow.runtime.expressions.bags import BagLimit
from mrflow.runtime.expressions.tree import Coalesce, Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, verbatim
from mrflow.runtime.functions.casts import as_open, cast, untyped
from mrflow.runtime.functions.codecs import json_parts
from mrflow.runtime.functions.coercion import coerce, spelled
from mrflow.runtime.functions.series import each_row
from mrflow.runtime.functions.shapes import listed

_FEW = 1000


def index(base: Expr, key: Expr, env: Env) -> Expr:
    """The value under a key, or null. An integer picks an element of a JSON array, from 0."""
    if base.type in (UNTYPED, NULL):
        base = cast(base, Map(UNTYPED), env)
    if base.type != JSON and not isinstance(base.type, Map):
        is_tuple = isinstance(base.type, Tuple)
        hint = "a tuple's field is `t.name`" if is_tuple else "JSON text is read by `((json) x)#..`"
        raise BindError(f"`#` needs a map or json, not {spelled(base.type, env.pig)}", hint)
    if base.type != JSON or key.type not in INTEGERS:
        key = coerce(key, STRING, env, "a key")
    if isinstance(base.type, Map):
        return call(Function("#", _get, template="{}#{}"), [base, key], base.type.value, env)
    if isinstance(key, Literal) and key.value is not None:
        template = "{}#" + verbatim(key)
        function = Function("#", json_parts.member, (key.value,), eager=True, template=template)
        return call(function, [base], JSON, env)
    return call(Function("#", _members, eager=True, template="{}#{}"), [base, key], JSON, env)


def element_at(base: Expr, position: Expr, env: Env) -> Expr:
    """`base[position]`, from 0 and from the end if negative. Null where there is none."""
    if base.type == JSON or isinstance(base.type, Map):
        return index(base, position, env)
    if not isinstance(base.type, Bag):
        hint = "a tuple's field is `t.$0`" if isinstance(base.type, Tuple) else None
        raise BindError(f"`[..]` needs a bag, not {spelled(base.type, env.pig)}", hint)
    element, position = base.type.element, coerce(position, LONG, env, "a position in a bag")
    if isinstance(position, Literal) and 0 <= (position.value or 0) < _FEW:
        base = BagLimit(base, Literal((position.value or 0) + 1, LONG))  # A group keeps only these.
    return call(
        Function("[]", _at, (base.type,), template="{}[{}]"), [base, position], element, env
    )


def _at(bag: pl.Expr, position: pl.Expr, type_: Bag) -> pl.Expr:
    return bag.cast(type_.dtype).list.get(position, null_on_oob=True)


def _get(map_: pl.Expr, key: pl.Expr) -> pl.Expr:
    return map_.map.get(key)


def _members(values: pl.Series, keys: pl.Series) -> pl.Series:
    return each_row(json_parts.one_member, pl.String(), values, keys)


def concat_open(parts: Sequence[Expr], env: Env) -> Expr:
    """One tuple of unknown width from the fields of some tuples, and from any other values.

    A null tuple gives one null field.
    """
    row = OpenTuple()
    pieces = [
        Coalesce((as_open(part, env), Literal([None], row)))
        if isinstance(part.type, Tuple | OpenTuple)
        else listed([untyped(part, env)], row)
        for part in parts
    ]
    if len(pieces) < 2:
        return pieces[0] if pieces else Literal([], row)
    return call(Function("concat", _concat), pieces, row, env)


def _concat(*pieces: pl.Expr) -> pl.Expr:
    return pl.concat_list(pieces)
