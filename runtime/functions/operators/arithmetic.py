"""`+ - * / % DIV` and unary minus. Integers wrap in Pig; in `.mrf` an overflow is a bad record."""

import math
import operator
from collections.abc import Callable, Hashable
from typing import Any

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BIGINTEGER,
    DATE,
    DOUBLE,
    FLOATS,
    INT32,
    INTEGERS,
    LONG,
    NULL,
    STRING,
    UNTYPED,
    Decimal,
    Type,
    is_number,
)
from mrflow.runtime.expressions.tree import Checked, Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call
from mrflow.runtime.functions.casts import cast
from mrflow.runtime.functions.coercion import (
    ADOPTING,
    TIMES,
    adapt_literals,
    common_type,
    number,
    spelled,
)
from mrflow.runtime.functions.numeric import BITS, bounds, quotient
from mrflow.runtime.functions.operators.exact import MODULO_ZERO, exact_arithmetic
from mrflow.runtime.functions.series import each_row, patch
from mrflow.runtime.functions.times import OUT_OF_RANGE
from mrflow.runtime.functions.zones import FIRST_DAY, LAST_DAY

_PLAIN: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_OVERFLOW = "integer overflow"
_OVERFLOW_HINT = "cast an operand to double or decimal(38,0) first"


def arithmetic(op: str, left: Expr, right: Expr, env: Env) -> Expr:
    if left.type in TIMES or right.type in TIMES:
        return _on_dates(op, left, right, env)
    if not all(is_number(side.type) or side.type in ADOPTING for side in (left, right)):
        joins = op == "+" and STRING in (left.type, right.type)
        raise _refusal(op, left, right, env, "CONCAT joins strings" if joins else None)
    left, right = adapt_literals((left, right), env)
    type_ = common_type((left.type, right.type), env.pig)
    if type_ in ADOPTING:
        type_ = LONG if op in ("%", "div") and type_ != UNTYPED else DOUBLE
    if op == "/" and not env.pig:
        type_ = DOUBLE
    if env.pig and op == "%" and (type_ not in INTEGERS or right.type == UNTYPED):
        raise _refusal(op, left, right, env, "cast both sides to int or long")
    if isinstance(type_, Decimal) or type_ == BIGINTEGER:
        return exact_arithmetic(op, left, right, type_, env)
    left, right = cast(left, type_, env), cast(right, type_, env)
    if op in "+-" and type_ in FLOATS and (_may_be_zero(left) or _may_be_zero(right)):
        return call(_infix(op, _with_zero, op, rereads=True), [left, right], type_, env)
    bind = _on_floats if type_ in FLOATS else _on_integers
    return call(bind(op, right, env), [left, right], type_, env)


def _refusal(op: str, left: Expr, right: Expr, env: Env, hint: str | None) -> BindError:
    types = " and ".join(spelled(side.type, env.pig) for side in (left, right))
    return BindError(f"`{op.upper()}` does not work on {types}", hint)


def _infix(
    op: str,
    kernel: Callable[..., Any],
    *options: Hashable,
    can_fail: bool = False,
    eager: bool = False,
    rereads: bool = False,
) -> Function:
    template = f"({{}} {op.upper()} {{}})"
    return Function(op, kernel, options, can_fail, eager, rereads=rereads, template=template)


def _known(expr: Expr) -> Any:
    return expr.value if isinstance(expr, Literal) else None


def _on_floats(op: str, right: Expr, env: Env) -> Function:
    if op in _PLAIN:
        return _infix(op, _PLAIN[op])
    if op == "%":
        return _infix(op, _float_remainder, eager=True, can_fail=not _known(right))
    return _infix(op, _divide, right.type, env.pig, op == "div", rereads=True)


def _may_be_zero(side: Expr) -> bool:
    """Of a value that is the same in all rows."""
    return not side.columns and not _known(side)


def _with_zero(a: pl.Expr, b: pl.Expr, op: str) -> pl.Expr:
    """Polars takes a short cut for a constant zero, which makes `0.0 - 0.0` a negative zero."""
    negative = (1 / a < 0) & ((1 / b < 0) if op == "+" else (1 / b > 0))
    result = _PLAIN[op](a, b)
    return pl.when((result == 0) & ~negative).then(result.abs()).otherwise(result)


def _divide(a: pl.Expr, b: pl.Expr, type_: Type, pig: bool, truncates: bool) -> pl.Expr:
    # Java's `equals` tells -0.0 from 0.0, so Pig does divide by it.
    by_zero = (b == 0) & (1 / b > 0) if pig else b == 0
    result = pl.when(~by_zero).then(quotient(a, b, type_.dtype))
    return result.truncate() if truncates else result


def _float_remainder(a: pl.Series, b: pl.Series) -> pl.Series | Checked:
    by_zero = (b == 0) & a.is_not_null()
    # Polars computes `a - b * floor(a / b)`, which is exact only for small whole numbers.
    result = a.abs() % b.abs()
    result = (-result).zip_with(a < 0, result)
    is_hard = ~by_zero & ((a.floor() != a) | (b.floor() != b) | (a.abs() + b.abs() > 1 << 24))
    if is_hard.any():
        exact = each_row(_fmod, a.dtype, a.filter(is_hard), b.filter(is_hard))
        result = patch(result, is_hard, exact)
    return Checked(result, by_zero, MODULO_ZERO) if by_zero.any() else result


def _fmod(a: float, b: float) -> float:
    return math.fmod(a, b) if math.isfinite(a) and b else math.nan


def _on_integers(op: str, right: Expr, env: Env) -> Function:
    if op in _PLAIN:
        if env.pig:
            return _infix(op, _PLAIN[op])
        return _infix(op, _checked, op, right.type, can_fail=True)
    if op == "%":
        if _known(right):
            return _infix(op, _remainder, rereads=True)
        return _infix(op, _checked_remainder, can_fail=True)
    if env.pig or _known(right) not in (None, -1):
        return _infix(op, _truncating)
    return _infix(op, _checked_truncating, right.type, can_fail=True)


def _checked(a: pl.Expr, b: pl.Expr, op: str, type_: Type) -> Checked:
    """These tests cost about as much as finding a batch's bounds, and need no pass of their own."""
    result = _PLAIN[op](a, b)
    if op == "*":
        # A product that wrapped is off by a multiple of 2^bits; rounding is off by far less.
        error = a.cast(pl.Float64) * b.cast(pl.Float64) - result.cast(pl.Float64)
        failed = error.abs() > 2.0 ** (BITS[type_] - 2)
    else:
        failed = ((a ^ result) & ((b ^ result) if op == "+" else (a ^ b))) < 0
    return Checked(result, failed, _OVERFLOW, pl.format(f"{{}} {op} {{}}", a, b), _OVERFLOW_HINT)


def _truncating(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a.truncdiv(b)


def _checked_truncating(a: pl.Expr, b: pl.Expr, type_: Type) -> Checked:
    return Checked(a.truncdiv(b), (a == bounds(type_)[0]) & (b == -1), _OVERFLOW, a)


def _remainder(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a - a.truncdiv(b) * b


def _checked_remainder(a: pl.Expr, b: pl.Expr) -> Checked:
    return Checked(_remainder(a, b), (b == 0) & a.is_not_null(), MODULO_ZERO)


def _on_dates(op: str, left: Expr, right: Expr, env: Env) -> Expr:
    if op == "+" and right.type == DATE:
        left, right = right, left
    if op == "-":
        left, right = adapt_literals((left, right), env)
    if op == "-" and left.type == right.type == DATE:
        return call(_infix(op, _days_apart), [left, right], LONG, env)
    if op in ("+", "-") and left.type == DATE and right.type in (INT32, LONG, NULL):
        function = _infix(op, _shift_date, op, can_fail=True)
        return call(function, [left, cast(right, LONG, env)], DATE, env)
    raise _refusal(op, left, right, env, "DATE_ADD and DATE_DIFF count in any unit")


def _days_apart(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a.to_physical().cast(pl.Int64) - b.to_physical()


def _shift_date(day: pl.Expr, days: pl.Expr, op: str) -> Checked:
    result = _PLAIN[op](day.to_physical().cast(pl.Int64), days.clip(-(1 << 40), 1 << 40))
    failed = ~result.is_between(FIRST_DAY, LAST_DAY)
    value = result.clip(FIRST_DAY, LAST_DAY).cast(pl.Date)
    return Checked(value, failed, OUT_OF_RANGE)


def negate(operand: Expr, env: Env) -> Expr:
    if operand.type == BIGINTEGER:  # Polars cannot negate one.
        return arithmetic("-", Literal(0, BIGINTEGER), operand, env)
    return change_sign("-", pl.Expr.neg, number(operand, env, "`-`"), env)


def change_sign(name: str, kernel: Callable[[pl.Expr], pl.Expr], operand: Expr, env: Env) -> Expr:
    """Negation or ABS, which overflow for the least integer alone."""
    type_ = operand.type
    template = "(-{})" if name == "-" else f"{name}({{}})"
    checks = type_ == BIGINTEGER or (type_ in INTEGERS and not env.pig)
    options = (kernel, type_) if checks else (kernel,)
    chosen = _checked_sign if checks else _sign
    return call(Function(name, chosen, options, checks, template=template), [operand], type_, env)


def _sign(value: pl.Expr, kernel: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    return kernel(value)


def _checked_sign(value: pl.Expr, kernel: Callable[[pl.Expr], pl.Expr], type_: Type) -> Checked:
    least = pl.lit(bounds(type_)[0], type_.dtype)
    return Checked(kernel(value), value == least, _OVERFLOW, value)
