"""How numbers of each type are added up, for SUM, CUMSUM and the tables alike."""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import (
    BIGINTEGER,
    DOUBLE,
    INT32,
    LONG,
    NULL,
    UNTYPED,
    Decimal,
    Type,
    is_number,
)
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.aggregates.numbers import Sum, WideSum, total_type
from mrflow.runtime.expressions.tree import Checked, Expr, Function
from mrflow.runtime.functions import cast
from mrflow.runtime.functions.declare import Env, call
from mrflow.runtime.functions.numeric import DIGITS, bounds, narrow


def as_number(name: str, value: Expr, env: Env) -> Expr:
    """Pig's untyped text is read as a double, and fails if it is not one."""
    if value.type == NULL:
        return cast(value, LONG, env)
    if value.type == UNTYPED:
        function = Function("double", _parsed, (name,), can_fail=True, template="(double){0}")
        return call(function, (value, cast(value, DOUBLE, env)), DOUBLE, env)
    if not is_number(value.type):
        raise BindError(f"{name} needs numbers, not {value.type}", "cast the values to a number")
    return value


def _parsed(text: pl.Expr, number: pl.Expr, name: str) -> Checked:
    failed = number.is_null() & text.is_not_null()
    return Checked(number, failed, f"{name} was given text that is not a number", text)


@frozen
class Total:
    """The sum of numbers of one type: an aggregate that cannot fail, then a step that can."""

    of: Type
    env: Env

    @property
    def aggregate(self) -> Aggregate:
        if self.env.pig and self.of in (INT32, LONG):
            return Sum(LONG)
        total = total_type(self.of)
        return WideSum() if total is None else Sum(total)

    def finish(self, total: Expr) -> Expr:
        """Takes the aggregate's result, or for a decimal the sum of its digits."""
        if total.type != BIGINTEGER:
            return total
        if self.of in (INT32, LONG):
            return narrow(total, LONG, self.env, what="sum")
        result = Decimal(DIGITS, self.of.scale) if isinstance(self.of, Decimal) else BIGINTEGER
        function = Function("checked", _from_digits, (result,), can_fail=True, template="{}")
        return call(function, (total,), result, self.env)


def _from_digits(digits: pl.Expr, result: Type) -> Checked:
    _, most = bounds(result)
    fits = digits.is_between(pl.lit(-most, pl.Int128), pl.lit(most, pl.Int128))
    value: pl.Expr = pl.when(fits).then(digits)
    if result != BIGINTEGER:
        value = value.reinterpret(dtype=result.dtype)
    return Checked(value, ~fits, f"the sum overflows {result}", hint="cast the values to double")
