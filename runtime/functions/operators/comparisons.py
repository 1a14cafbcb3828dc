"""Comparisons, IN, BETWEEN and NOT. Floats are in a total order, with NaN above all others."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BOOLEAN,
    DOUBLE,
    FLOATS,
    INTEGERS,
    JSON,
    NULL,
    STRING,
    Bag,
    Decimal,
    Map,
    Scalar,
    Type,
    is_number,
)
from mrflow.runtime.expressions.tree import And, Call, Expr, Function, Literal, Or
from mrflow.runtime.functions.calls import Env, call, verbatim
from mrflow.runtime.functions.casts import as_instant, cast
from mrflow.runtime.functions.coercion import adapt_literals, common_type, spelled
from mrflow.runtime.functions.numeric import as_decimal
from mrflow.runtime.functions.shapes import canonical, holds_map

_Test = Callable[[pl.Expr, pl.Expr], pl.Expr]
_TESTS: dict[str, _Test] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FEW = 3  # Up to this many comparisons are faster than a hash set.


def compare(op: str, left: Expr, right: Expr, env: Env) -> Expr:
    is_equality = op in ("==", "!=")
    left, right = adapt_literals((as_instant(left, env), as_instant(right, env)), env)
    type_ = _compared_as(left.type, right.type, is_equality, env)
    if type_ == NULL:
        return Literal(None, BOOLEAN)
    left, right = _operand(left, type_, env), _operand(right, type_, env)
    if holds_map(type_.value if isinstance(type_, Map) else type_):
        left, right = canonical(left), canonical(right)
    known = [side.value for side in (left, right) if isinstance(side, Literal)]
    kernel: Callable[..., pl.Expr] | None = None
    if isinstance(type_, Map):
        kernel = _on_maps
    elif env.pig and type_ in FLOATS and not any(known):
        kernel = _on_java_floats
    elif env.pig and type_ == STRING and not is_equality:
        is_simple = any(max(text or " ") < "\ue000" for text in known)
        kernel = None if is_simple else _on_java_strings
    template = f"({{}} {op} {{}})"
    if kernel is None:
        function = Function(op, _TESTS[op], template=template)
    else:
        function = Function(f"{op} on {type_}", kernel, (op,), rereads=True, template=template)
    return call(function, [left, right], BOOLEAN, env)


def _compared_as(a: Type, b: Type, is_equality: bool, env: Env) -> Type:
    try:
        type_ = common_type((a, b), env.pig)
    except BindError as error:
        message = f"cannot compare {spelled(a, env.pig)} with {spelled(b, env.pig)}"
        raise BindError(message, error.hint) from None
    if isinstance(type_, Bag):
        raise BindError("bags cannot be compared")
    if is_equality:
        return type_
    if not isinstance(type_, Scalar | Decimal) or type_ == JSON or (env.pig and type_ == BOOLEAN):
        raise BindError(f"{spelled(type_, env.pig)} has no order: only == and != compare it")
    # JSON has one kind of number, so `> 2` has to work for 2.5.
    return DOUBLE if JSON in (a, b) and is_number(type_) else type_


def _operand(expr: Expr, type_: Type, env: Env) -> Expr:
    if isinstance(type_, Decimal) and isinstance(expr.type, Decimal):
        # Polars compares decimals of any scales exactly, and only a literal is free to rescale.
        scaled = cast(expr, type_, env)
        return scaled if isinstance(scaled, Literal) else expr
    if isinstance(type_, Decimal) and expr.type in INTEGERS:
        return cast(expr, as_decimal(expr.type), env)
    return cast(expr, type_, env)


def _on_maps(a: pl.Expr, b: pl.Expr, op: str) -> pl.Expr:
    return _TESTS[op](a.map.entries().list.sort(), b.map.entries().list.sort())


def _on_java_floats(a: pl.Expr, b: pl.Expr, op: str) -> pl.Expr:
    """-0.0 is less than 0.0."""
    test = _TESTS[op]
    return pl.when((a == 0) & (b == 0)).then(test(1 / a, 1 / b)).otherwise(test(a, b))


def _on_java_strings(a: pl.Expr, b: pl.Expr, op: str) -> pl.Expr:
    """In UTF-16, the characters from U+E000 to U+FFFF come after all others."""
    a, b = (side.str.replace_all("[\ue000-\uffff]", "\U0010ffff${0}") for side in (a, b))
    return _TESTS[op](a, b)


def between(operand: Expr, low: Expr, high: Expr, env: Env) -> Expr:
    return And((compare(">=", operand, low, env), compare("<=", operand, high, env)))


def is_in(operand: Expr, items: Sequence[Expr], env: Env) -> Expr:
    """The same as comparing with each item in turn. Many literals are looked up in a set."""
    tests = []
    members: dict[tuple[Expr, Type], list[Any]] = {}
    for item in items:
        test = compare("==", operand, item, env)
        sides = test.arguments if isinstance(test, Call) and test.function.name == "==" else ()
        match sides:
            case (left, Literal(value=value) as right) if (
                len(items) > _FEW and value is not None and left.type.dtype == right.type.dtype
            ):
                members.setdefault((left, right.type), []).append(value)
            case _:
                tests.append(test)
    for (left, type_), values in members.items():
        shown = ", ".join(str(Literal(value, type_)) for value in values)
        template = f"({{}} IN ({verbatim(shown)}))"
        function = Function("in", _among, (tuple(values), type_), template=template)
        tests.insert(0, call(function, [left], BOOLEAN, env))
    return tests[0] if len(tests) == 1 else Or(tuple(tests))


def _among(value: pl.Expr, members: tuple[Any, ...], type_: Type) -> pl.Expr:
    return value.is_in(pl.lit(pl.Series(members, dtype=type_.dtype)).implode())


def logical_not(operand: Expr) -> Expr:
    function = Function("not", operator.invert, template="(NOT {})")
    return call(function, [operand], BOOLEAN, Env())
