"""What operators, casts and functions share about numbers: ranges, exact division, narrowing."""

from typing import TypeVar

import polars as pl

from mrflow.runtime.core.types import BIGINTEGER, INT32, LONG, Decimal, Type
from mrflow.runtime.expressions.tree import Checked, Expr, Function
from mrflow.runtime.functions.calls import Env, call

DIGITS = 38  # The most that a decimal holds.
BIGDECIMAL = Decimal(DIGITS, 18)  # Pig's `bigdecimal`, whose values state no precision.
BITS: dict[Type, int] = {INT32: 32, LONG: 64, BIGINTEGER: 128}

Values = TypeVar("Values", pl.Expr, pl.Series)


def bounds(type_: Type) -> tuple[int, int]:
    """The least and the greatest value of an integer type, or of a decimal's digits."""
    if isinstance(type_, Decimal):
        return 1 - 10**type_.precision, 10**type_.precision - 1
    return -(1 << BITS[type_] - 1), (1 << BITS[type_] - 1) - 1


def as_decimal(type_: Type) -> Decimal:
    """The decimal type that stands for an integer type beside a decimal."""
    if isinstance(type_, Decimal):
        return type_
    return Decimal(min(DIGITS, len(str(bounds(type_)[1]))), 0)


def quotient(dividend: Values, divisor: Values, dtype: pl.DataType | None = None) -> Values:
    """Float division, correctly rounded.

    Polars multiplies by the reciprocal of a divisor that is one value, which makes 3 / 10 come to
    0.30000000000000004. So the divisor is first spread over the dividend's rows.
    """
    return dividend / (divisor * dividend.is_not_null().cast(dtype or pl.Float64))


def narrow(wide: Expr, to: Type, env: Env, what: str = "sum") -> Expr:
    """An integer as a narrower one. Pig keeps the low bits; otherwise an overflow fails."""
    template = f"CAST({{}} AS {to})"
    if env.pig:
        return call(Function("wrap", _low_bits, (to,), template=template), [wide], to, env)
    function = Function("narrow", _narrowed, (to, what), can_fail=True, template=template)
    return call(function, [wide], to, env)


def _low_bits(value: pl.Expr, to: Type) -> pl.Expr:
    return value.cast(to.dtype, wrap_numerical=True)


def _narrowed(value: pl.Expr, to: Type, what: str) -> Checked:
    result = value.cast(to.dtype, strict=False)
    failed = result.is_null() & value.is_not_null()
    return Checked(result, failed, f"the {what} overflows a {to}", value)
