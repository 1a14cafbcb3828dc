"""Aggregates whose state is a few numbers: sums, means, extremes and variances."""

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BIGINTEGER, DOUBLE, FLOATS, INT32, LONG, Decimal, Type
from mrflow.runtime.expressions.aggregates.accumulators import (
    Accumulator,
    Adder,
    CoMoments,
    Counter,
    Extremes,
    Moments,
    NumberExtremes,
    Parts,
    RoughAdder,
)
from mrflow.runtime.expressions.aggregates.base import Aggregate

_MOST_DIGITS = 38
# Even 2^63 values of this many digits have a sum of at most `_MOST_DIGITS`.
_SAFE_DIGITS = 19


def total_type(type_: Type) -> Type | None:
    """A type that holds the sum of any number of these values, if there is one."""
    if type_ in FLOATS:
        return DOUBLE
    if type_ in (INT32, LONG):
        return BIGINTEGER
    if isinstance(type_, Decimal) and type_.precision <= _SAFE_DIGITS:
        return Decimal(_MOST_DIGITS, type_.scale)
    return None


@frozen
class Sum(Aggregate):
    """Null for no values. It adds in the type `total`, and wraps around if that is too narrow."""

    total: Type

    name = "SUM"

    @property
    def type(self) -> Type:
        return self.total

    def accumulator(self) -> Accumulator:
        return Adder(self.total.dtype)

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.cast(self.total.dtype)]


@frozen
class WideSum(Aggregate):
    """The sum of big integers, or of the digits of decimals, for which no wider type exists.

    The integer sum may wrap around, and a sum of doubles beside it tells whether it ended up
    wrapped. The result is then `OVERFLOW`.
    """

    OVERFLOW = -(2**127)

    name = "SUM"

    @property
    def type(self) -> Type:
        return BIGINTEGER

    def accumulator(self) -> Accumulator:
        return Parts(Adder(pl.Int128()), RoughAdder(), values=pl.Series.to_physical)

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        digits = value.to_physical().cast(pl.Int128)
        return [digits, digits.cast(pl.Float64)]

    def finish(self, state: list[pl.Series]) -> pl.Series:
        exact, rough = state
        wrapped = ((exact.cast(pl.Float64) - rough).abs() > 2.0**126).fill_null(False)
        return pl.Series([self.OVERFLOW], dtype=pl.Int128).zip_with(wrapped, exact)


@frozen
class Mean(Aggregate):
    """Adds in the type `total`, and rounds only when it divides."""

    total: Type

    name = "AVG"

    @property
    def type(self) -> Type:
        return DOUBLE

    def accumulator(self) -> Accumulator:
        return Parts(Adder(self.total.dtype), Counter())

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.cast(self.total.dtype), value.is_not_null().cast(pl.Int64)]

    def finish(self, state: list[pl.Series]) -> pl.Series:
        total, count = state
        return total.cast(pl.Float64) / _null_unless(count > 0, count)


@frozen
class _Extreme(Aggregate):
    of: Type

    @property
    def type(self) -> Type:
        return self.of

    def _accumulator(self, greatest: bool, nan_wins: bool) -> Accumulator:
        dtype = self.of.dtype
        if dtype.is_numeric() or dtype.is_temporal():
            return NumberExtremes(dtype, greatest, nan_wins)
        return Extremes(greatest)

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value]


@frozen
class Min(_Extreme):
    """NaN is the greatest number, as in a sort, unless `nan_wins`."""

    nan_wins: bool = False

    name = "MIN"

    def accumulator(self) -> Accumulator:
        return self._accumulator(greatest=False, nan_wins=self.nan_wins)


@frozen
class Max(_Extreme):
    """NaN is the greatest number."""

    name = "MAX"

    def accumulator(self) -> Accumulator:
        return self._accumulator(greatest=True, nan_wins=True)


@frozen
class Variance(Aggregate):
    """Of doubles. The state is their count, their mean, and their squared distances from it.

    A plain sum of squares would lose all precision on values that lie close together, far from 0.
    """

    sample: bool  # Divides by one less than the count.

    name = "VAR"

    @property
    def type(self) -> Type:
        return DOUBLE

    def accumulator(self) -> Accumulator:
        return Moments()

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.is_not_null().cast(pl.Int64), value, value - value]

    def finish(self, state: list[pl.Series]) -> pl.Series:
        count, _, squares = state
        freedom = count - int(self.sample)
        return squares / _null_unless(freedom > 0, freedom)

    def __str__(self) -> str:
        return "VAR" if self.sample else "VAR_POP"


@frozen
class Correlation(Aggregate):
    """Of tuples of two doubles."""

    name = "CORR"

    @property
    def type(self) -> Type:
        return DOUBLE

    def accumulator(self) -> Accumulator:
        return CoMoments()

    def finish(self, state: list[pl.Series]) -> pl.Series:
        *_, xx, yy, xy = state
        spread = (xx * yy).sqrt().zip_with((xx * yy).is_finite(), xx.sqrt() * yy.sqrt())
        return (xy / _null_unless(spread != 0, spread)).clip(-1, 1)


def _null_unless(mask: pl.Series, values: pl.Series) -> pl.Series:
    return values.set(~mask, None)
