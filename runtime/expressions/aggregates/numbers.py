"""Aggregates whose state is a few numbers: sums, means, extremes and variances.

Their states come from plain sums and counts, which Polars groups fastest.
"""

from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BIGINTEGER, DOUBLE, FLOATS, INT32, LONG, Decimal, Type
from mrflow.runtime.expressions.aggregates.base import ROWS, Aggregate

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


def _all_below(values: pl.Series, bound: int) -> bool:
    """In size, and for a decimal as its digits."""
    if isinstance(values.dtype, pl.Decimal) and 10**values.dtype.precision <= bound:
        return True
    digits = values.to_physical()
    ends: Any = (digits.min() or 0, digits.max() or 0)
    return bool(max(map(abs, ends)) < bound)


def _sum_or_null(value: pl.Expr) -> pl.Expr:
    return pl.when(value.count() > 0).then(value.sum())


@frozen
class Sum(Aggregate):
    """Null for no values. It adds in the type `total`, and wraps around if that is too narrow."""

    total: Type

    name = "SUM"
    additive = True

    @property
    def type(self) -> Type:
        return self.total

    def partial(self, value: pl.Expr) -> list[pl.Expr]:
        return self.merge(self.lift(value))

    def partial_for(self, value: pl.Expr, values: pl.Series) -> list[pl.Expr]:
        return self.partial(value) if values.has_nulls() else [value.cast(self.total.dtype).sum()]

    def merge(self, state: list[pl.Expr]) -> list[pl.Expr]:
        return [_sum_or_null(state[0])]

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

    def partial(self, value: pl.Expr) -> list[pl.Expr]:
        return self.merge(self.lift(value))

    def partial_for(self, value: pl.Expr, values: pl.Series) -> list[pl.Expr]:
        if not _all_below(values, -self.OVERFLOW // max(1, values.len())):
            return self.partial(value)
        digits = value.to_physical()  # No sum can wrap, and making a double of each value is slow.
        return [_sum_or_null(digits), digits.sum().cast(pl.Float64)]

    def merge(self, state: list[pl.Expr]) -> list[pl.Expr]:
        return [_sum_or_null(state[0]), state[1].sum()]

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        digits = value.to_physical()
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
    additive = True

    @property
    def type(self) -> Type:
        return DOUBLE

    def partial(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.cast(self.total.dtype).sum(), value.count().cast(pl.Int64)]

    def partial_for(self, value: pl.Expr, values: pl.Series) -> list[pl.Expr]:
        total, count = self.partial(value)
        return [total, count if values.has_nulls() else ROWS]

    def merge(self, state: list[pl.Expr]) -> list[pl.Expr]:
        return [part.sum() for part in state]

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

    def merge(self, state: list[pl.Expr]) -> list[pl.Expr]:
        return self.partial(state[0])

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value]


@frozen
class Min(_Extreme):
    """NaN is the greatest number, as in a sort, unless `nan_wins`."""

    nan_wins: bool = False

    name = "MIN"

    def partial(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.nan_min() if self.nan_wins and self.of in FLOATS else value.min()]


@frozen
class Max(_Extreme):
    """NaN is the greatest number."""

    name = "MAX"

    def partial(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.nan_max() if self.of in FLOATS else value.max()]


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

    def partial(self, value: pl.Expr) -> list[pl.Expr]:
        count = value.count().cast(pl.Int64)
        return [count, value.mean(), value.var(ddof=0) * count]

    def merge(self, state: list[pl.Expr]) -> list[pl.Expr]:
        count, mean, squares = state
        # Means are taken relative to one of them, so that equal ones add exactly nothing.
        offset = mean - mean.max()
        shift = (count * offset).sum() / count.sum()
        between = (count * (offset - shift) ** 2).sum()
        return [count.sum(), mean.max() + shift, squares.sum() + between]

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.is_not_null().cast(pl.Int64), value, value - value]

    def finish(self, state: list[pl.Series]) -> pl.Series:
        count, _, squares = state
        freedom = count - int(self.sample)
        return squares / _null_unless(freedom > 0, freedom)

    def __str__(self) -> str:
        return "VAR" if self.sample else "VAR_POP"


def _null_unless(mask: pl.Series, values: pl.Series) -> pl.Series:
    return values.set(~mask, None)
