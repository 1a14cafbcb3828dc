"""Casts: picks the kernel for a pair of types, and takes nested values apart down to such pairs."""

from collections.abc import Callable, Hashable
from typing import Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    FLOATS,
    INTEGERS,
    JSON,
    NULL,
    STRING,
    UNTYPED,
    Bag,
    Decimal,
    Map,
    OpenTuple,
    Scalar,
    Tuple,
    Type,
    is_number,
)
from mrflow.runtime.expressions.tree import Expr, Function, Literal, MakeTuple, get_field
from mrflow.runtime.functions import cast_kernels as kernels
from mrflow.runtime.functions.calls import Env, call, verbatim
from mrflow.runtime.functions.codecs import render, render_pig, to_json
from mrflow.runtime.functions.numeric import BITS, as_decimal, narrow
from mrflow.runtime.functions.shapes import (
    entries,
    entry_bag,
    from_entries,
    listed,
    map_elements,
    null_with,
    position,
    retyped,
)


def cast(expr: Expr, to: Type, env: Env) -> Expr:
    """What `(type) x` means. Tuples go by position, and take the names of the target."""
    if env.pig and expr.type not in (to, NULL, UNTYPED):
        _refuse_in_pig(expr.type, to)
    return _convert(expr, to, env)


def _refuse_in_pig(source: Type, to: Type) -> None:
    if to == UNTYPED:
        raise BindError("nothing can be cast to bytearray")
    if {source, to} == {STRING, DATETIME}:
        hint = "use ToDate" if to == DATETIME else "use ToString"
        raise BindError("Pig has no cast between chararray and datetime", hint)
    if to != JSON != source and _is_scalar(source) != _is_scalar(to):
        raise BindError(f"cannot cast {source} to {to}")


def as_text(expr: Expr, env: Env) -> Expr:
    """Any value as the dialect writes it."""
    return _convert(expr, STRING, env)


def untyped(expr: Expr, env: Env) -> Expr:
    """Any value as a bytearray, from which a cast gets it back."""
    return _convert(expr, UNTYPED, env)


def as_open(expr: Expr, env: Env) -> Expr:
    """A tuple as one of unknown width and types."""
    return _convert(expr, OpenTuple(), env)


def _is_scalar(type_: Type) -> bool:
    return isinstance(type_, Scalar | Decimal)


def _convert(expr: Expr, to: Type, env: Env) -> Expr:
    source = expr.type
    if source == to:
        return expr
    if isinstance(expr, Literal) and expr.value is None:
        return Literal(None, to)
    if {source, to} == {STRING, UNTYPED}:
        return retyped(expr, to)
    if (is_number(source) or source == BOOLEAN) and (is_number(to) or to == BOOLEAN):
        return _convert_number(expr, to, env)
    result = _convert_nested(expr, to, env) or _convert_scalar(expr, to, env)
    if result is None:
        raise BindError(f"cannot cast {source} to {to}")
    return result


def _apply(
    kernel: Callable[..., Any],
    expr: Expr,
    to: Type,
    env: Env,
    *options: Hashable,
    eager: bool = False,
    can_fail: bool = False,
    rereads: bool = False,
) -> Expr:
    template = f"CAST({{}} AS {verbatim(to)})"
    function = Function(
        "cast", kernel, options, can_fail, eager, rereads=rereads, template=template
    )
    return call(function, [expr], to, env)


def _convert_scalar(expr: Expr, to: Type, env: Env) -> Expr | None:
    source = expr.type
    if source == NULL:
        return _apply(kernels.plain, expr, to, env, to)
    if source == BYTES and to in (STRING, UNTYPED):
        return _apply(kernels.decode, expr, to, env, env.pig, eager=True, can_fail=not env.pig)
    if source in (STRING, UNTYPED) and to == BYTES:
        return _apply(kernels.plain, expr, to, env, to)
    if source == JSON:
        return _apply(kernels.from_json, expr, to, env, to, eager=True, can_fail=to != STRING)
    if source == UNTYPED or (source == STRING and env.pig and to != JSON):
        can_fail = kernels.junk_fails(to)
        options = (to, env.zone, source == STRING)
        return _apply(kernels.from_pig_text, expr, to, env, *options, eager=True, can_fail=can_fail)
    if source == STRING:
        return _apply(kernels.from_text, expr, to, env, to, eager=True, can_fail=True)
    if to == UNTYPED or (to == STRING and env.pig):
        return _apply(render_pig, expr, to, env, source, env.zone, eager=True)
    if to in (STRING, JSON):
        return _apply(render if to == STRING else to_json, expr, to, env, source, eager=True)
    if {source, to} == {DATE, DATETIME}:
        kernel = kernels.day_of if to == DATE else kernels.midnight
        return _apply(kernel, expr, to, env, env.zone, rereads=True)
    return None


def _convert_number(expr: Expr, to: Type, env: Env) -> Expr:
    source = expr.type
    if to == BOOLEAN:
        return _apply(kernels.is_not_zero, expr, to, env)
    if source == BOOLEAN and isinstance(to, Decimal):
        return _convert(_convert(expr, INTEGERS[0], env), to, env)
    widens = source in INTEGERS and to in INTEGERS and BITS[source] < BITS[to]
    if widens and isinstance(expr, Literal):
        return Literal(expr.value, to)
    if widens or source == BOOLEAN or to in FLOATS:
        return _apply(kernels.plain, expr, to, env, to)
    if isinstance(to, Decimal):
        if source in FLOATS:
            return _apply(kernels.float_to_decimal, expr, to, env, to, eager=True, can_fail=True)
        have = as_decimal(source)
        if have.scale <= to.scale and have.precision - have.scale <= to.precision - to.scale:
            return _apply(kernels.plain, expr, to, env, to)
        dropped = have.scale - to.scale
        return _apply(kernels.to_decimal, expr, to, env, to, dropped, eager=True, can_fail=True)
    if source in INTEGERS:
        return narrow(expr, to, env, "value")
    if env.pig:
        return _apply(kernels.java_integer, expr, to, env, source, to)
    return _apply(kernels.truncate, expr, to, env, to, eager=True, can_fail=True)


def _convert_nested(expr: Expr, to: Type, env: Env) -> Expr | None:
    source = expr.type
    match source, to:
        case Tuple(), Tuple():
            if len(source.fields) != len(to.fields):
                raise BindError(f"cannot cast {source} to {to}: they differ in width")
            fields = [get_field(expr, name) for name in source.names]
            return _unless_null(expr, _make_tuple(fields, to, env))
        case OpenTuple(), Tuple():
            fields = [position(expr, n) for n in range(len(to.fields))]
            return _unless_null(expr, _make_tuple(fields, to, env))
        case Tuple(), OpenTuple():
            items = [_convert(get_field(expr, name), to.element, env) for name in source.names]
            return _unless_null(expr, listed(items, to))
        case OpenTuple(), OpenTuple():
            return retyped(_convert(retyped(expr, Bag(source.element)), Bag(to.element), env), to)
        case Bag(), Bag():
            if source.element == to.element or {source.element, to.element} == {STRING, UNTYPED}:
                return retyped(expr, to)
            if isinstance(expr, Literal) and not expr.value:
                return Literal([], to)
            return retyped(map_elements(expr, lambda e: _convert_row(e, to, env), to.name), to)
        case Map(), Map():
            if {source.value, to.value} == {STRING, UNTYPED}:
                return retyped(expr, to)
            return from_entries(_convert(entries(expr), entry_bag(to.value), env))
    return None


def _convert_row(element: Expr, to: Bag, env: Env) -> Expr:
    """An element of one bag as an element of another, where either may be held bare."""
    is_row, wants_row = (isinstance(t, Tuple | OpenTuple) for t in (element.type, to.element))
    if is_row and not wants_row:
        return get_field(_convert(element, to.row, env), to.name)
    if wants_row and not is_row and element.type != NULL:
        element = MakeTuple(("value",), (element,))
    return _convert(element, to.element, env)


def _make_tuple(fields: list[Expr], to: Tuple, env: Env) -> Expr:
    values = (_convert(value, f.type, env) for value, f in zip(fields, to, strict=True))
    return MakeTuple(to.names, tuple(values))


def _unless_null(source: Expr, value: Expr) -> Expr:
    return value if isinstance(source, MakeTuple) else null_with(source, value)
