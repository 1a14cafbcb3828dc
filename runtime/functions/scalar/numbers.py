"""Numbers

Outside its domain, a function of doubles gives NaN or an infinity.
"""

import math
from collections.abc import Callable

import polars as pl

from mrflow.runtime.core.types import BOOLEAN, DOUBLE, INT32, LONG
from mrflow.runtime.expressions.tree import Expr, Literal
from mrflow.runtime.functions.calls import Env
from mrflow.runtime.functions.coercion import number
from mrflow.runtime.functions.declare import binder, builtin
from mrflow.runtime.functions.operators.arithmetic import change_sign


@binder("ABS")
def abs_(env: Env, x: Expr) -> Expr:
    """The size of a number, in its own type.

    mrf> ABS(-7)
    7
    """
    return change_sign("ABS", pl.Expr.abs, number(x, env, "ABS"), env)


@builtin(DOUBLE, returns=INT32, rereads=True)
def sign(x: pl.Expr) -> pl.Expr:
    """-1, 0 or 1; null for NaN.

    mrf> SIGN(-0.5)
    -1
    """
    return x.sign().cast(pl.Int64, strict=False)


@builtin(DOUBLE, DOUBLE, returns=DOUBLE, names=("POW", "POWER"))
def pow_(base: pl.Expr, exponent: pl.Expr) -> pl.Expr:
    """A power, as a double.

    mrf> POW(2, 10)
    1024.0
    """
    return base.pow(exponent)


@builtin(DOUBLE, returns=DOUBLE, names=("LOG", "LN"))
def log(x: pl.Expr) -> pl.Expr:
    """The natural logarithm.

    mrf> LOG(0)
    -inf
    """
    return x.log()


@builtin(DOUBLE, returns=DOUBLE, rereads=True)
def log10(x: pl.Expr) -> pl.Expr:
    """The logarithm to base 10.

    mrf> LOG10(1000)
    3.0
    """
    return _logarithm(x, 10)


@builtin(DOUBLE, returns=DOUBLE, rereads=True)
def log2(x: pl.Expr) -> pl.Expr:
    """The logarithm to base 2.

    mrf> LOG2(536870912)
    29.0
    """
    return _logarithm(x, 2)


def _logarithm(x: pl.Expr, base: int) -> pl.Expr:
    """Polars divides two logarithms, which misses the whole number for a power of the base."""
    rough = x.log(base)
    nearest = rough.round()
    return pl.when(pl.lit(float(base)).pow(nearest) == x).then(nearest).otherwise(rough)


def _of_double(name: str, kernel: Callable[[pl.Expr], pl.Expr], text: str, x: str, y: str) -> None:
    def function(x: pl.Expr) -> pl.Expr:
        return kernel(x)

    function.__doc__ = f"{text}\n\nmrf> {name}({x})\n{y}"
    builtin(DOUBLE, returns=DOUBLE, names=(name,))(function)


_of_double("SQRT", pl.Expr.sqrt, "The square root.", "-1", "nan")
_of_double("CBRT", pl.Expr.cbrt, "The cube root.", "-8", "-2.0")
_of_double("EXP", pl.Expr.exp, "The power of e.", "1", "2.718281828459045")
_of_double("SIN", pl.Expr.sin, "The sine of an angle in radians.", "PI() / 2", "1.0")
_of_double("COS", pl.Expr.cos, "The cosine of an angle in radians.", "PI()", "-1.0")
_of_double("TAN", pl.Expr.tan, "The tangent of an angle in radians.", "0", "0.0")
_of_double("ASIN", pl.Expr.arcsin, "The arc sine, in radians.", "1", "1.5707963267948966")
_of_double("ACOS", pl.Expr.arccos, "The arc cosine, in radians.", "-1", "3.141592653589793")
_of_double("ATAN", pl.Expr.arctan, "The arc tangent, in radians.", "1", "0.7853981633974483")
_of_double("SINH", pl.Expr.sinh, "The hyperbolic sine.", "0", "0.0")
_of_double("COSH", pl.Expr.cosh, "The hyperbolic cosine.", "0", "1.0")
_of_double("TANH", pl.Expr.tanh, "The hyperbolic tangent.", "100", "1.0")
_of_double("DEGREES", pl.Expr.degrees, "Radians as degrees.", "PI()", "180.0")
_of_double("RADIANS", pl.Expr.radians, "Degrees as radians.", "180", "3.141592653589793")


@builtin(DOUBLE, DOUBLE, returns=DOUBLE)
def atan2(y: pl.Expr, x: pl.Expr) -> pl.Expr:
    """The angle of the point (x, y), in radians.

    mrf> ATAN2(0, -1)
    3.141592653589793
    """
    return pl.arctan2(y, x)


@binder("PI")
def pi(env: Env) -> Expr:
    """The double nearest to π.

    mrf> PI()
    3.141592653589793
    """
    return Literal(math.pi, DOUBLE)


@builtin(DOUBLE, returns=BOOLEAN)
def isnan(x: pl.Expr) -> pl.Expr:
    """Whether it is NaN.

    mrf> ISNAN(SQRT(-1))
    true
    """
    return x.is_nan()


@builtin(DOUBLE, returns=BOOLEAN)
def isfinite(x: pl.Expr) -> pl.Expr:
    """Whether it is neither NaN nor an infinity.

    mrf> ISFINITE(LOG(0))
    false
    """
    return x.is_finite()


@builtin(LONG, LONG, returns=LONG)
def bitand(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """The bits that are set in both.

    mrf> BITAND(12, 10)
    8
    """
    return a & b


@builtin(LONG, LONG, returns=LONG)
def bitor(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """The bits that are set in either.

    mrf> BITOR(12, 10)
    14
    """
    return a | b


@builtin(LONG, LONG, returns=LONG)
def bitxor(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """The bits that are set in just one.

    mrf> BITXOR(12, 10)
    6
    """
    return a ^ b
