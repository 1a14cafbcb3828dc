"""Arithmetic on the calendar of the years 1 to 9999, which the date functions share."""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DATE, DATETIME
from mrflow.runtime.expressions.tree import Checked, Expr
from mrflow.runtime.functions.calls import Env
from mrflow.runtime.functions.codecs.instants import civil_date
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.zones import DAY, FIRST_DAY, HOUR, LAST_DAY, MINUTE, SECOND, WALL

OUT_OF_RANGE = "the date is outside the years 1 to 9999"
MONTHS = {"year": 12, "quarter": 3, "month": 1}
DAYS = {"week": 7, "day": 1}
MICROSECONDS = {
    "hour": HOUR,
    "minute": MINUTE,
    "second": SECOND,
    "millisecond": 1000,
    "microsecond": 1,
}


def time_argument(expr: Expr, env: Env, name: str) -> Expr:
    """A date as it is, and anything else as a datetime."""
    return expr if expr.type == DATE else coerce(expr, DATETIME, env, f"the time given to {name}")


def unit_named(text: str) -> str:
    unit = text.lower().removesuffix("s")
    units = (*MONTHS, *DAYS, *MICROSECONDS)
    if unit not in units:
        raise BindError(f"{text!r} is not a unit of time", f"the units are {', '.join(units)}")
    return unit


def in_range(microseconds: pl.Expr) -> pl.Expr:
    """The count from 1970, or null outside the years that every function can handle."""
    fits = microseconds.is_between(FIRST_DAY * DAY, (LAST_DAY + 1) * DAY, closed="left")
    return pl.when(fits).then(microseconds).cast(pl.Int64)


def checked_time(result: pl.Expr, *arguments: pl.Expr) -> Checked:
    """A time that is null, although no argument is, has left the calendar."""
    given = pl.all_horizontal(argument.is_not_null() for argument in arguments)
    return Checked(result, result.is_null() & given, OUT_OF_RANGE)


def add_microseconds(time: pl.Expr, count: pl.Expr, each: int) -> pl.Expr:
    """As a count from 1970."""
    most = 2 * (LAST_DAY - FIRST_DAY) * DAY // each
    return in_range(time.to_physical() + count.clip(-most, most) * each)


def add_months(wall: pl.Expr, months: pl.Expr) -> pl.Expr:
    """The same day and time in another month, or that month's last day if it is shorter."""
    total = _month_number(wall) + months.clip(-(1 << 20), 1 << 20)
    first = civil_date(total // 12, total % 12 + 1, pl.lit(1))
    days = pl.min_horizontal(wall.dt.day(), first.dt.days_in_month()) - 1
    return ((first.to_physical().cast(pl.Int64) + days) * DAY + wall.to_physical() % DAY).cast(WALL)


def months_between(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    """How many whole months lie between two times on the wall; negative if `end` is earlier."""

    def forwards(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        day = pl.min_horizontal(a.dt.day(), b.dt.days_in_month()).cast(pl.Int64)
        due = day * DAY + a.to_physical() % DAY
        reached = b.dt.day().cast(pl.Int64) * DAY + b.to_physical() % DAY
        return _month_number(b) - _month_number(a) - (reached < due)

    return pl.when(start <= end).then(forwards(start, end)).otherwise(-forwards(end, start))


def _month_number(wall: pl.Expr) -> pl.Expr:
    return wall.dt.year().cast(pl.Int64) * 12 + wall.dt.month() - 1
