"""Arithmetic on decimals and big integers, done on their digits as 128-bit integers.

The types follow SQL. Where they cannot rule out an overflow, a batch's largest values usually do;
only if those could overflow are its rows computed in Python's integers.
"""

import operator
from functools import cache
from typing import Any

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BIGINTEGER, INTEGERS, Decimal, Type
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.totals import magnitude_bits
from mrflow.runtime.expressions.scope import collect
from mrflow.runtime.expressions.tree import Checked, Expr, Function
from mrflow.runtime.functions.calls import Env, call
from mrflow.runtime.functions.casts import cast
from mrflow.runtime.functions.numeric import BIGDECIMAL, DIGITS, as_decimal, bounds
from mrflow.runtime.functions.series import each_row

MODULO_ZERO = "modulo by zero"
_RING = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@frozen
class _Operation:
    """`op` on the digits of two numbers, each first multiplied by a power of ten."""

    op: str
    left_factor: int
    right_factor: int
    surplus: int  # The power of ten by which a product is then divided.
    type: Type
    pig: bool

    def greatest(self, a: int, b: int) -> int:
        """The size of the result at most, for `+ - *` on digits of these sizes."""
        a, b = a * self.left_factor, b * self.right_factor
        return a * b if self.op == "*" else a + b

    def on_digits(self, a: int, b: int) -> int | None:
        """None if there is no answer, or if it does not fit."""
        a, b = a * self.left_factor, b * self.right_factor
        if self.op in _RING:
            result = _half_up(_RING[self.op](a, b), self.surplus)
        elif b == 0:
            return None
        elif self.op == "%":
            result = a % abs(b) if self.pig or a > 0 else -(-a % abs(b))
        elif self.op == "/" and isinstance(self.type, Decimal):
            result = _half_up(a, b)
        else:
            result = abs(a) // abs(b) * (-1 if a * b < 0 else 1)
        low, high = bounds(self.type)
        return result if low <= result <= high else None


def _half_up(a: int, b: int) -> int:
    return (2 * abs(a) + abs(b)) // (2 * abs(b)) * (-1 if a * b < 0 else 1)


def exact_arithmetic(op: str, left: Expr, right: Expr, common: Type, env: Env) -> Expr:
    left, right = (
        side if isinstance(side.type, Decimal) or side.type in INTEGERS else cast(side, common, env)
        for side in (left, right)
    )
    a, b = as_decimal(left.type), as_decimal(right.type)
    operation = _plan(op, a, b, common, env.pig)
    greatest = operation.greatest(-bounds(left.type)[0], -bounds(right.type)[0])
    safe = op in _RING and operation.surplus == 1 and greatest <= bounds(operation.type)[1]
    function = Function(
        op,
        _unchecked if safe else _checked,
        (operation,),
        can_fail=not safe,
        eager=not safe,
        template=f"({{}} {op.upper()} {{}})",
    )
    return call(function, [left, right], operation.type, env)


def _plan(op: str, a: Decimal, b: Decimal, common: Type, pig: bool) -> _Operation:
    if common == BIGINTEGER:
        return _Operation(op, 1, 1, 1, common, pig)
    is_big = pig and BIGDECIMAL in (a, b)
    if op == "*":
        scale = a.scale + b.scale
        if scale > DIGITS and not is_big:
            hint = "cast one side to double, or to a decimal of a smaller scale"
            raise BindError(f"the product of {a} and {b} needs {scale} decimal places", hint)
        if is_big and scale >= BIGDECIMAL.scale:
            return _Operation(op, 1, 1, 10 ** (scale - BIGDECIMAL.scale), BIGDECIMAL, pig)
        return _Operation(op, 1, 1, 1, Decimal(min(DIGITS, a.precision + b.precision), scale), pig)
    if op == "/":
        scale = min(BIGDECIMAL.scale, max(6, a.scale + b.precision + 1))
        return _Operation(op, 10 ** (scale + b.scale), 10**a.scale, 1, Decimal(DIGITS, scale), pig)
    scale = max(a.scale, b.scale)
    precision = min(DIGITS, 1 + scale + max(a.precision - a.scale, b.precision - b.scale))
    type_ = Decimal(DIGITS, 0) if op == "div" else Decimal(precision, scale)
    return _Operation(op, 10 ** (scale - a.scale), 10 ** (scale - b.scale), 1, type_, pig)


def digits_of(values: Any) -> Any:
    return values.to_physical().cast(pl.Int128)


def _as_result(digits: Any, type_: Type) -> Any:
    return digits.reinterpret(dtype=type_.dtype) if isinstance(type_, Decimal) else digits


def _unchecked(a: pl.Expr, b: pl.Expr, operation: _Operation) -> pl.Expr:
    a, b = (
        digits_of(side) if factor == 1 else digits_of(side) * pl.lit(factor, pl.Int128)
        for side, factor in ((a, operation.left_factor), (b, operation.right_factor))
    )
    result: pl.Expr = _as_result(_RING[operation.op](a, b), operation.type)
    return result


@cache
def _of_columns(operation: _Operation) -> pl.Expr:
    return _unchecked(pl.col("a"), pl.col("b"), operation)


def largest(digits: pl.Series) -> int:
    """At least the size of each."""
    return 1 << magnitude_bits(Column(digits))


def _checked(a: pl.Series, b: pl.Series, operation: _Operation) -> pl.Series | Checked:
    a, b = digits_of(a), digits_of(b)
    is_plain = operation.op in _RING and operation.surplus == 1
    if is_plain and operation.greatest(largest(a), largest(b)) <= bounds(operation.type)[1]:
        query = pl.DataFrame([a.alias("a"), b.alias("b")]).lazy()
        return collect(query.select(_of_columns(operation))).to_series()
    result = _as_result(each_row(operation.on_digits, pl.Int128(), a, b), operation.type)
    lost = result.is_null() & a.is_not_null() & b.is_not_null()
    if operation.op == "%":
        return Checked(result, lost, MODULO_ZERO)
    if operation.op not in _RING:
        lost &= b.cast(pl.Boolean)  # Division by zero is null.
    return Checked(result, lost, f"the result overflows a {operation.type}")
