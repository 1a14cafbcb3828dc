"""Casts: picks the kernel for a pair of types, and takes nested values apart down to such pairs."""

from collections.abc import Callable, Hashable
from typing import Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    DOUBLE,
    FLOAT32,
    FLOATS,
    INTEGERS,
    JSON,
    NULL,
    STRING,
    UNTYPED,
    ZONED,
    Bag,
    Decimal,
    Map,
    OpenTuple,
    Scalar,
    Tuple,
    Type,
    Vector,
    is_number,
    leaves,
    with_leaves,
)
from mrflow.runtime.expressions.tree import Expr, Function, Literal, MakeTuple, get_field, only_if
from mrflow.runtime.functions import cast_kernels as kernels
from mrflow.runtime.functions.calls import Env, call, verbatim
from mrflow.runtime.functions.codecs import raw_bytes, render, render_pig, to_json, zoned
from mrflow.runtime.functions.numeric import BITS, as_decimal, narrow
from mrflow.runtime.functions.shapes import (
    entries,
    entry_bag,
    from_entries,
    has_width,
    listed,
    map_elements,
    null_with,
    position,
    retyped,
)


def cast(expr: Expr, to: Type, env: Env) -> Expr:
    """The value as another type. The fields of tuples meet as `env.fields` says."""
    if env.pig and expr.type not in (to, NULL, UNTYPED):
        _refuse_in_pig(expr.type, to)
    return _convert(expr, to, env)


def _refuse_in_pig(source: Type, to: Type) -> None:
    if to == UNTYPED:
        raise BindError("nothing can be cast to bytearray")
    if {source, to} in ({STRING, DATETIME}, {STRING, ZONED}):
        hint = "use ToDate" if source == STRING else "use ToString"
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


def as_instant(expr: Expr, env: Env) -> Expr:
    """Any value, without the offsets that Pig's datetimes in it keep."""
    return _convert(expr, with_leaves(expr.type, lambda t: DATETIME if t == ZONED else t), env)


def exported(expr: Expr, env: Env) -> Expr:
    """A Pig value for anything but Pig's text, which alone has offsets and raw bytes."""
    if expr.type == UNTYPED:
        return retyped(_convert(expr, STRING, env), UNTYPED)
    return as_instant(expr, env)


def _is_scalar(type_: Type) -> bool:
    return isinstance(type_, Scalar | Decimal)


def _convert(expr: Expr, to: Type, env: Env) -> Expr:
    source = expr.type
    if source == to:
        return expr
    if isinstance(expr, Literal) and expr.value is None:
        return Literal(None, to)
    if source == UNTYPED and to in (STRING, BYTES):
        kernel = raw_bytes.as_characters if to == STRING else raw_bytes.as_bytes
        return _apply(kernel, expr, to, env, eager=True)
    if (source, to) == (STRING, UNTYPED):
        return retyped(expr, to)
    if source == ZONED and not (to == UNTYPED or (to == STRING and env.pig)):
        return _convert(_apply(zoned.instant_of, expr, DATETIME, env), to, env)
    if to == ZONED and source not in (UNTYPED, STRING, NULL):
        return _apply(zoned.packed, _convert(expr, DATETIME, env), to, env)
    if (is_number(source) or source == BOOLEAN) and (is_number(to) or to == BOOLEAN):
        return _convert_number(expr, to, env)
    if isinstance(to, Vector) and source != NULL:
        numbers = _convert(expr, Bag(FLOAT32 if FLOAT32 in leaves(source) else DOUBLE), env)
        return _apply(kernels.to_vector, numbers, to, env, to, eager=True, can_fail=True)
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
    warns: bool = False,
) -> Expr:
    template = f"CAST({{}} AS {verbatim(to)})"
    function = Function(
        "cast", kernel, options, can_fail, eager, warns=warns, rereads=rereads, template=template
    )
    return call(function, [expr], to, env)


def _convert_scalar(expr: Expr, to: Type, env: Env) -> Expr | None:
    source = expr.type
    if source == NULL:
        return _apply(kernels.plain, expr, to, env, to)
    if source == BYTES and to in (STRING, UNTYPED):
        return _apply(kernels.decode, expr, to, env, env.pig, eager=True, can_fail=not env.pig)
    if source == STRING and to == BYTES:
        return _apply(kernels.plain, expr, to, env, to)
    if source == JSON:
        return _apply(kernels.from_json, expr, to, env, to, eager=True, can_fail=to != STRING)
    if source == UNTYPED or (source == STRING and env.pig and to != JSON):
        fails = kernels.junk_fails(to)
        flags = {"eager": True, "can_fail": fails, "warns": not fails}
        options = (to, env.zone, source == STRING)
        return _apply(kernels.from_pig_text, expr, to, env, *options, **flags)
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
        case Tuple(), Tuple() if meet_by_name(source, to, env) and {*source.names} <= {*to.names}:
            present = source.names
            fields = [get_field(expr, n) if n in present else Literal(None, NULL) for n in to.names]
            return _unless_null(expr, _make_tuple(fields, to, env))
        case Tuple(), Tuple():
            if meet_by_name(source, to, env) and _displaces_a_name(source, to):
                raise BindError(f"{source} has fields that {to} lacks")
            if len(source.fields) != len(to.fields):
                raise BindError(f"cannot cast {source} to {to}: they differ in width")
            fields = [get_field(expr, name) for name in source.names]
            return _unless_null(expr, _make_tuple(fields, to, env))
        case OpenTuple(), Tuple():
            fields = [position(expr, n) for n in range(len(to.fields))]
            made = _make_tuple(fields, to, env)
            return (
                only_if(has_width(expr, len(fields)), made) if env.pig else _unless_null(expr, made)
            )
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


def meet_by_name(one: Tuple, other: Tuple, env: Env) -> bool:
    """Whether the fields of two tuples meet by their names, and not by their positions."""
    if env.pig or env.fields == "position":
        return False
    if any(name.startswith("$") for name in (*one.names, *other.names)):
        return False
    related = not (one.borrowed or other.borrowed or set(one.names).isdisjoint(other.names))
    return related or env.fields == "name"


def _displaces_a_name(one: Tuple, other: Tuple) -> bool:
    return any(a != b and a in other.names for a, b in zip(one.names, other.names, strict=False))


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
    return MakeTuple(to.names, tuple(values), to.borrowed)


def _unless_null(source: Expr, value: Expr) -> Expr:
    return value if isinstance(source, MakeTuple) else null_with(source, value)
