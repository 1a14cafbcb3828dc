"""Date arithmetic

A date plus or minus an integer moves by days, and one date minus another gives the days between.
Months and years follow the calendar: a month after 31 January is the last day of February.
"""

import re
from fractions import Fraction

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DATE, DATETIME, LONG, STRING
from mrflow.runtime.expressions.tree import Checked, Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, constant, with_settings
from mrflow.runtime.functions.casts import cast
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.times import (
    DAYS,
    MICROSECONDS,
    MONTHS,
    add_microseconds,
    add_months,
    checked_time,
    months_between,
    time_argument,
    unit_named,
)
from mrflow.runtime.functions.zones import DAY, SECOND, WALL, from_wall, to_wall

_COUNT = r"(?:(?P<{}>-?[0-9]{{1,12}}){})?"
_PERIOD = (
    "(?i)P(?=.)"
    + "".join(_COUNT.format(unit, unit[0]) for unit in ("year", "month", "week", "day"))
    + "(?:T(?=.)"
    + "".join(_COUNT.format(unit, unit[0]) for unit in ("hour", "minute"))
    + r"(?:(?P<second>-?[0-9]{1,12}(?:[.,][0-9]+)?)S)?)?"
)


@binder("DATE_ADD")
def date_add(env: Env, unit: Expr, count: Expr, time: Expr) -> Expr:
    """A time moved by `count` units, which are those of `DATE_TRUNC` and `microsecond`. A date
    stays a date unless the unit is shorter than a day.

    mrf> DATE_ADD('month', 1, DATE '2024-01-31')
    2024-02-29
    mrf> DATE_ADD('minutes', -90, DATE '2024-01-01')
    2023-12-31T22:30:00Z
    """
    count = coerce(count, LONG, env, "the count of DATE_ADD")
    return _add(_unit(unit, env, "DATE_ADD"), count, time_argument(time, env, "DATE_ADD"), env)


def _unit(unit: Expr, env: Env, name: str) -> str:
    what = f"the unit of {name}"
    return unit_named(constant(coerce(unit, STRING, env, what), what))


def _add(unit: str, count: Expr, time: Expr, env: Env) -> Expr:
    if unit in MICROSECONDS:
        time = cast(time, DATETIME, env)
    zone = None if time.type == DATE else env.zone
    template = f"DATE_ADD({unit!r}, {{}}, {{}})"
    function = Function("DATE_ADD", _added, (unit, zone), can_fail=True, template=template)
    return call(function, [count, time], time.type, env)


def _added(count: pl.Expr, time: pl.Expr, unit: str, zone: str | None) -> Checked:
    if unit in MICROSECONDS:
        result = add_microseconds(time, count, MICROSECONDS[unit]).cast(DATETIME.dtype)
        return checked_time(result, count, time)
    wall = to_wall(time, zone) if zone else time.cast(WALL)
    if unit in MONTHS:
        moved = add_months(wall, count.clip(-(1 << 20), 1 << 20) * MONTHS[unit])
    else:
        moved = add_microseconds(wall, count, DAYS[unit] * DAY).cast(WALL)
    result = from_wall(moved, zone, skip_gaps=True) if zone else moved.dt.date()
    return checked_time(result, count, time)


@binder("AddDuration")
def add_duration(env: Env, time: Expr, period: Expr) -> Expr:
    """A time moved on by an ISO period, such as `P1Y2M`, `P3D` or `PT90M`.

    pig> AddDuration(ToDate('2024-01-31'), 'P1MT12H')
    2024-02-29T12:00:00Z
    """
    return _by_period("AddDuration", env, time, period, 1)


@binder("SubtractDuration")
def subtract_duration(env: Env, time: Expr, period: Expr) -> Expr:
    """A time moved back by an ISO period.

    pig> SubtractDuration(ToDate('1998-12-01'), 'P90D')
    1998-09-02T00:00:00Z
    """
    return _by_period("SubtractDuration", env, time, period, -1)


def _by_period(name: str, env: Env, time: Expr, period: Expr, sign: int) -> Expr:
    time, period = time_argument(time, env, name), coerce(period, STRING, env, "a period")
    if not isinstance(period, Literal):
        time = cast(time, DATETIME, env)
    return with_settings(name, _bind_period, [time], [period, Literal(sign, LONG)], time.type, env)


def _bind_period(env: Env, time: Expr, period: str, sign: int) -> Expr:
    found = re.fullmatch(_PERIOD, period)
    if not found:
        hint = "write it like 'P1Y2M', 'P3D' or 'PT1H30M'"
        raise BindError(f"{period!r} is not an ISO period", hint)
    for unit, text in found.groupdict().items():
        if text:
            count = Fraction(text.replace(",", ".")) * (SECOND if unit == "second" else 1)
            step = "microsecond" if unit == "second" else unit
            time = _add(step, Literal(sign * int(count), LONG), time, env)
    return time


@binder("DATE_DIFF")
def date_diff(env: Env, unit: Expr, start: Expr, end: Expr) -> Expr:
    """The whole units from `start` to `end`; negative if `end` is earlier. A day has 24 hours.

    mrf> DATE_DIFF('year', DATE '2000-06-15', DATE '2024-06-14')
    23
    """
    return _difference("DATE_DIFF", _unit(unit, env, "DATE_DIFF"), start, end, env)


def _difference(name: str, unit: str, start: Expr, end: Expr, env: Env) -> Expr:
    both = [coerce(time, DATETIME, env, f"a time given to {name}") for time in (start, end)]
    template = f"DATE_DIFF({unit!r}, {{}}, {{}})"
    function = Function("DATE_DIFF", _between, (unit, env.zone), rereads=True, template=template)
    return call(function, both, LONG, env)


def _between(start: pl.Expr, end: pl.Expr, unit: str, zone: str) -> pl.Expr:
    if unit in MONTHS:
        return months_between(to_wall(start, zone), to_wall(end, zone)).truncdiv(MONTHS[unit])
    each = DAYS[unit] * DAY if unit in DAYS else MICROSECONDS[unit]
    return (end.to_physical() - start.to_physical()).truncdiv(each)


def _declare_between(units: str, value: int) -> None:
    name, unit = f"{units}Between", unit_named(units)

    def between(env: Env, a: Expr, b: Expr) -> Expr:
        return _difference(name, unit, b, a, env)

    example = f"pig> {name}(ToDate('2024-03-01'), ToDate('2023-02-15'))\n{value}"
    between.__doc__ = f"`a` minus `b` in whole {unit}s.\n\n{example}"
    binder(name)(between)


_declare_between("Years", 1)
_declare_between("Months", 12)
_declare_between("Weeks", 54)
_declare_between("Days", 380)
_declare_between("Hours", 9120)
_declare_between("Minutes", 547_200)
_declare_between("Seconds", 32_832_000)
_declare_between("MilliSeconds", 32_832_000_000)
