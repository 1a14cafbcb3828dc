"""Rounding

To a number of digits, a float is rounded as its shortest text reads: 2.675 is a tie, although the
nearest double lies just below it.
"""

import decimal
import math
from functools import partial

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    DOUBLE,
    FLOAT32,
    FLOATS,
    INT32,
    INTEGERS,
    LONG,
    Decimal,
    Type,
)
from mrflow.runtime.expressions.tree import Checked, Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, constant, shown_as, with_settings
from mrflow.runtime.functions.casts import cast
from mrflow.runtime.functions.coercion import coerce, number
from mrflow.runtime.functions.declare import binder, builtin
from mrflow.runtime.functions.numeric import DIGITS, as_decimal, bounds, quotient
from mrflow.runtime.functions.operators.exact import digits_of, largest
from mrflow.runtime.functions.series import IT, compute, each_row, retry

# By Java's numbers. The last one, 7, allows no rounding at all.
_MODES = (
    decimal.ROUND_UP,
    decimal.ROUND_DOWN,
    decimal.ROUND_CEILING,
    decimal.ROUND_FLOOR,
    decimal.ROUND_HALF_UP,
    decimal.ROUND_HALF_DOWN,
    decimal.ROUND_HALF_EVEN,
    decimal.ROUND_DOWN,
)
_DOWN, _HALF_UP, _HALF_EVEN, _EXACT = 1, 4, 6, 7
_MOST_DIGITS = 400  # On either side of the point; no double reaches further.
_EXACT_POWERS = 22  # Of ten, as doubles.


@builtin(DOUBLE, returns=DOUBLE, names=("CEIL", "CEILING"))
def ceil(x: pl.Expr) -> pl.Expr:
    """The next whole number upwards, as a double.

    mrf> CEIL(2.1)
    3.0
    """
    return x.ceil()


@builtin(DOUBLE, returns=DOUBLE)
def floor(x: pl.Expr) -> pl.Expr:
    """The next whole number downwards, as a double.

    mrf> FLOOR(-2.1)
    -3.0
    """
    return x.floor()


@binder("ROUND")
def round_(env: Env, x: Expr, digits: Expr | None = None) -> Expr:
    """Without `digits`, a float becomes the nearest integer, and a tie goes upwards. With `digits`,
    and for a decimal, the type stays and a tie goes away from zero, as in SQL. Negative digits
    round to tens, hundreds and so on.

    mrf> ROUND(-2.5)
    -2
    mrf> ROUND(2.675, 2)
    2.68
    mrf> ROUND(1250, -2)
    1300
    """
    x = number(x, env, "ROUND")
    if digits is not None or isinstance(x.type, Decimal):
        return _to_digits("ROUND", env, x, digits or Literal(0, LONG), Literal(_HALF_UP, LONG))
    if env.pig and x.type in (INT32, LONG):
        x = cast(x, FLOAT32, env)  # The nearest of Java's overloads.
    if x.type in INTEGERS:
        return x
    nearest = call(Function("ROUND", _half_upwards, rereads=True), [x], x.type, env)
    return cast(nearest, INT32 if env.pig and x.type == FLOAT32 else LONG, env)


def _half_upwards(x: pl.Expr) -> pl.Expr:
    return x.floor() + (x.is_finite() & (x - x.floor() >= 0.5))


@binder("ROUND_TO")
def round_to(env: Env, x: Expr, digits: Expr, mode: Expr | None = None) -> Expr:
    """Rounded to `digits` places, by default with a tie going to the even digit. The modes are
    0 away from zero, 1 towards zero, 2 upwards, 3 downwards, 4 ties away from zero, 5 ties towards
    zero, 6 ties to even, and 7, where a number that needs rounding is a bad record.

    pig> ROUND_TO(0.125, 2)
    0.12
    pig> ROUND_TO(0.121, 2, 2)
    0.13
    """
    x = number(x, env, "ROUND_TO")
    if env.pig and x.type in (INT32, LONG):
        x = cast(x, FLOAT32, env)
    return _to_digits("ROUND_TO", env, x, digits, mode or Literal(_HALF_EVEN, LONG))


@binder("TRUNC")
def trunc(env: Env, x: Expr, digits: Expr | None = None) -> Expr:
    """Without the digits past `digits` places, by default 0.

    mrf> TRUNC(-1.279, 2)
    -1.27
    """
    x = number(x, env, "TRUNC")
    return _to_digits("TRUNC", env, x, digits or Literal(0, LONG), Literal(_DOWN, LONG))


def _to_digits(name: str, env: Env, x: Expr, digits: Expr, mode: Expr) -> Expr:
    settings = [coerce(a, LONG, env, f"a later argument of {name}") for a in (digits, mode)]
    if isinstance(x.type, Decimal):
        for setting in settings:
            constant(setting, f"the number of digits to which {name} takes a decimal")
    return with_settings(name, _bind_digits, [x], settings, x.type, env)


def _bind_digits(env: Env, x: Expr, digits: int, mode: int) -> Expr:
    if not 0 <= mode < len(_MODES):
        raise BindError(f"{mode} is not a rounding mode", "the modes are 0 to 7")
    digits = max(-_MOST_DIGITS, min(digits, _MOST_DIGITS))
    type_, can_fail = x.type, mode == _EXACT
    if type_ not in FLOATS:
        have, scale = as_decimal(type_), max(0, digits)
        if digits >= have.scale:
            return x
        if isinstance(type_, Decimal):
            type_ = Decimal(min(DIGITS, have.precision - have.scale + 1 + scale), scale)
        can_fail |= digits < 0
    function = Function(
        "ROUND_TO",
        _floats if type_ in FLOATS else _exact_numbers,
        (digits, mode) if type_ in FLOATS else (digits, mode, x.type, type_),
        can_fail,
        eager=True,
        template=shown_as("ROUND_TO", 1, digits, mode),
    )
    return call(function, [x], type_, env)


def _goes_up(
    mode: int, x: pl.Expr, below: pl.Expr, inexact: pl.Expr, over_half: pl.Expr, tie: pl.Expr
) -> pl.Expr:
    """Whether the size of `x` is rounded to the step above `below`."""
    return (
        inexact,
        pl.lit(False),
        inexact & (x > 0),
        inexact & (x < 0),
        over_half | tie,
        over_half,
        over_half | (tie & (below % 2 == 1)),
        pl.lit(False),
    )[mode]


def _floats(values: pl.Series, digits: int, mode: int) -> pl.Series | Checked:
    """A float reads as a short decimal exactly if it is the float nearest to that decimal. So
    comparing with the nearest floats of the steps, and of the point between, settles the matter.
    """
    power = pl.lit(10.0 ** min(abs(digits), _EXACT_POWERS))

    def value_of(steps: pl.Expr) -> pl.Expr:
        return quotient(steps, power) if digits >= 0 else steps * power

    doubles = values if values.dtype == pl.Float64 else values.cast(pl.String).cast(pl.Float64)
    size = IT.abs()
    guess = (size * power if digits >= 0 else size / power).round()
    below = pl.lit(compute(doubles, guess - (value_of(guess) > size)))
    middle = value_of(below + 0.5)
    up = _goes_up(mode, IT, below, value_of(below) != size, size > middle, size == middle)
    rounded = value_of(below + up) * IT.sign() + 0.0  # The sum turns -0.0 into 0.0.
    is_short = (below < 1e14) & (abs(digits) <= _EXACT_POWERS)
    quick = compute(doubles, pl.when(is_short).then(rounded))
    slowly = partial(each_row, partial(_one_float, digits=digits, mode=mode), pl.Float64())
    result = retry(quick, doubles, slowly).cast(values.dtype)
    return _needs_rounding(result, values) if mode == _EXACT else result


def _one_float(value: float, digits: int, mode: int) -> float:
    if not math.isfinite(value):
        return value
    context = decimal.Context(prec=2 * _MOST_DIGITS, rounding=_MODES[mode])
    step = decimal.Decimal(1).scaleb(-digits)
    return float(context.quantize(decimal.Decimal(repr(value)), step)) + 0.0


def _needs_rounding(result: pl.Series, values: pl.Series) -> Checked:
    return Checked(result, result != values, "the number needs rounding", values)


def _exact_numbers(
    values: pl.Series, digits: int, mode: int, source: Type, to: Type
) -> pl.Series | Checked:
    unit = 10 ** min(DIGITS, as_decimal(source).scale - digits)
    factor = 10 ** min(DIGITS, max(0, -digits))
    whole = digits_of(values)
    # Dividing is several times faster in 64 bits.
    dtype = pl.Int64() if largest(whole) + unit < 1 << 63 else pl.Int128()
    whole, step, size = whole.cast(dtype), pl.lit(unit, dtype), IT.abs()
    below = pl.lit(compute(whole, size // step))
    rest = pl.lit(compute(whole, size - below * step))
    steps = below + _goes_up(mode, IT, below, rest != 0, rest > step - rest, rest == step - rest)
    signed = steps * pl.lit(factor, dtype) * IT.sign()
    if (most := bounds(to)[1] // factor) < 1 << 63 or dtype == pl.Int128:
        signed = pl.when(steps <= pl.lit(most, dtype)).then(signed)
    signed = signed.cast(pl.Int128)
    typed = signed.reinterpret(dtype=to.dtype) if isinstance(to, Decimal) else signed.cast(to.dtype)
    result = compute(whole, typed)
    if mode == _EXACT:
        return _needs_rounding(result, values)
    lost = result.is_null() & values.is_not_null()
    return Checked(result, lost, f"the result overflows a {to}", values) if lost.any() else result
