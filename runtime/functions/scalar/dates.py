"""Dates and times

A `date` is a day, and a `datetime` an instant. Functions that take one take the other as well, and
both lie in the years 1 to 9999. A datetime is read, shown and taken apart in the default zone: UTC
in `.mrf`, and in Pig the machine's, or `pig.datetime.default.tz`.
"""

from collections.abc import Callable
from datetime import UTC, datetime

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DATE, DATETIME, DOUBLE, INT32, LONG, STRING
from mrflow.runtime.expressions.tree import Checked, Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, constant, shown_as, with_settings
from mrflow.runtime.functions.casts import cast
from mrflow.runtime.functions.codecs.instants import civil_date
from mrflow.runtime.functions.coercion import coerce, number, whole
from mrflow.runtime.functions.declare import binder, builtin
from mrflow.runtime.functions.intervals import fixed_length, interval_parts
from mrflow.runtime.functions.times import (
    DAYS,
    MICROSECONDS,
    MONTHS,
    add_microseconds,
    add_months,
    checked_time,
    in_range,
    time_argument,
    unit_named,
)
from mrflow.runtime.functions.zones import DAY, SECOND, WALL, fixed_offset, from_wall, to_wall

_Part = Callable[[pl.Expr], pl.Expr]
_PARTS: dict[str, _Part] = {
    "YEAR": lambda time: time.dt.year(),
    "QUARTER": lambda time: time.dt.quarter(),
    "MONTH": lambda time: time.dt.month(),
    "DAY": lambda time: time.dt.day(),
    "WEEK": lambda time: time.dt.week(),
    "WEEK_YEAR": lambda time: time.dt.iso_year(),
    "WEEKDAY": lambda time: time.dt.weekday(),
    "DAY_OF_YEAR": lambda time: time.dt.ordinal_day(),
    "HOUR": lambda time: time.dt.hour(),
    "MINUTE": lambda time: time.dt.minute(),
    "SECOND": lambda time: time.dt.second(),
    "MILLISECOND": lambda time: time.dt.millisecond(),
}


def _declare_part(names: tuple[str, ...], text: str, value: int) -> None:
    name = names[0]

    def part(env: Env, time: Expr) -> Expr:
        time = time_argument(time, env, name)
        if name.lower() in MICROSECONDS:
            time = cast(time, DATETIME, env)
        zone = None if time.type == DATE else env.zone
        function = Function(name, _part, (name, zone), template=shown_as(name, 1))
        return whole(call(function, [time], LONG, env), env)

    part.__doc__ = f"{text}\n\nmrf> {name}(DATETIME '2024-12-30 17:45:09.250')\n{value}"
    binder(*names)(part)


def _part(time: pl.Expr, name: str, zone: str | None) -> pl.Expr:
    return _PARTS[name](to_wall(time, zone) if zone else time).cast(pl.Int64)


_declare_part(("YEAR", "GetYear"), "The year.", 2024)
_declare_part(("QUARTER",), "The quarter, from 1 to 4.", 4)
_declare_part(("MONTH", "GetMonth"), "The month, from 1.", 12)
_declare_part(("DAY", "GetDay"), "The day of the month, from 1.", 30)
_declare_part(("WEEK", "GetWeek"), "The ISO week, from 1.", 1)
_declare_part(("WEEK_YEAR", "GetWeekYear"), "The year to which the ISO week belongs.", 2025)
_declare_part(("WEEKDAY",), "From 1 for Monday to 7 for Sunday.", 1)
_declare_part(("DAY_OF_YEAR",), "The day of the year, from 1.", 365)
_declare_part(("HOUR", "GetHour"), "The hour, from 0 to 23.", 17)
_declare_part(("MINUTE", "GetMinute"), "The minute of the hour.", 45)
_declare_part(("SECOND", "GetSecond"), "The whole seconds of the minute.", 9)
_declare_part(("MILLISECOND", "GetMilliSecond"), "The milliseconds of the second.", 250)


@binder("DATE_TRUNC")
def date_trunc(env: Env, unit: Expr, time: Expr) -> Expr:
    """The start of the `year`, `quarter`, `month`, `week`, `day`, `hour`, `minute`, `second` or
    `millisecond` in which a time lies. Weeks start on Monday.

    mrf> DATE_TRUNC('month', DATE '2024-02-29')
    2024-02-01
    """
    time = time_argument(time, env, "DATE_TRUNC")
    unit = coerce(unit, STRING, env, "the unit of DATE_TRUNC")
    return with_settings("DATE_TRUNC", _bind_trunc, [time], [unit], time.type, env)


def _bind_trunc(env: Env, time: Expr, text: str) -> Expr:
    unit = unit_named(text)
    if time.type == DATE and unit in MICROSECONDS:
        return time
    zone = None if time.type == DATE else env.zone
    template = f"DATE_TRUNC({unit!r}, {{}})"
    function = Function("DATE_TRUNC", _truncated, (unit, zone), rereads=True, template=template)
    return call(function, [time], time.type, env)


def _truncated(time: pl.Expr, unit: str, zone: str | None) -> pl.Expr:
    wall = to_wall(time, zone) if zone else time
    if unit in MICROSECONDS:
        return (time.to_physical() - wall.to_physical() % MICROSECONDS[unit]).cast(DATETIME.dtype)
    start = wall.dt.truncate(f"1{unit[0]}" if unit in DAYS else f"{MONTHS[unit]}mo")
    return from_wall(start, zone, skip_gaps=True) if zone else start


_FIRST_MONDAY = 10_959 * DAY  # Of the year 2000.


@binder("TIME_BUCKET")
def time_bucket(env: Env, width: Expr, time: Expr) -> Expr:
    """The start of the bucket of a constant width in which a time lies.

    Buckets count from Monday, 3 January 2000, and those of months or years from that January.

    mrf> TIME_BUCKET('5 minutes', DATETIME '2024-02-29T10:13:30Z')
    2024-02-29T10:10:00Z
    mrf> TIME_BUCKET(INTERVAL '6 months', DATE '2024-08-15')
    2024-07-01
    """
    what = "the width of TIME_BUCKET"
    text, time = (
        constant(coerce(width, STRING, env, what), what),
        time_argument(time, env, "TIME_BUCKET"),
    )
    parts = interval_parts(text)
    months = all(unit in MONTHS for unit, _ in parts)
    size = sum(MONTHS[unit] * count for unit, count in parts) if months else fixed_length(text)
    if not 0 < size <= 10_000 * (12 if months else 366 * DAY):
        raise BindError(f"{what} must be above zero, and 10,000 years at most")
    if not months and size % DAY:
        time = cast(time, DATETIME, env)
    options = (size, months, None if time.type == DATE else env.zone)
    template = shown_as("TIME_BUCKET", 1, text)
    return call(
        Function("TIME_BUCKET", _bucket, options, rereads=True, template=template),
        [time],
        time.type,
        env,
    )


def _bucket(time: pl.Expr, size: int, months: bool, zone: str | None) -> pl.Expr:
    wall = to_wall(time, zone) if zone else time.cast(WALL)
    if months:
        number = (wall.dt.year().cast(pl.Int64) - 2000) * 12 + wall.dt.month() - 1
        start = add_months(wall.dt.truncate("1mo"), -(number % size))
    else:
        start = (wall.to_physical() - (wall.to_physical() - _FIRST_MONDAY) % size).cast(WALL)
    return from_wall(start, zone, skip_gaps=True) if zone else start.cast(pl.Date)


@builtin(LONG, LONG, LONG, returns=DATE, can_fail=True)
def make_date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> Checked:
    """The date. One that the calendar does not have is a bad record.

    mrf> MAKE_DATE(2024, 2, 29)
    2024-02-29
    mrf> MAKE_DATE(2023, 2, 29)
    error: there is no such date
    """
    date, text = civil_date(year, month, day), pl.format("{}-{}-{}", year, month, day)
    return Checked(
        date, date.is_null() & (year + month + day).is_not_null(), "there is no such date", text
    )


@binder("LAST_DAY")
def last_day(env: Env, time: Expr) -> Expr:
    """The last date of the month.

    mrf> LAST_DAY(DATE '2024-02-10')
    2024-02-29
    """
    day = cast(time_argument(time, env, "LAST_DAY"), DATE, env)
    return call(Function("LAST_DAY", _month_end), [day], DATE, env)


def _month_end(day: pl.Expr) -> pl.Expr:
    return day.dt.month_end()


@binder("NOW", "CurrentTime")
def now(env: Env) -> Expr:
    """When the script started: one value for the whole run.

    mrf> NOW() > DATE '2020-01-01'
    true
    """
    time = env.now or datetime.now(UTC)
    if env.pig:
        time = time.replace(microsecond=time.microsecond // 1000 * 1000)
    return Literal(time.astimezone(UTC), DATETIME)


@binder("IN_ZONE")
def in_zone(env: Env, time: Expr, zone: Expr) -> Expr:
    """The datetime that reads, in the default zone, as `time` does on a clock in `zone`. Use it to
    take apart or to show a local time.

    mrf> HOUR(IN_ZONE(DATETIME '2024-07-01 12:00:00', 'Europe/Paris'))
    14
    """
    time = coerce(time, DATETIME, env, "argument 1 of IN_ZONE")
    zone = coerce(zone, STRING, env, "argument 2 of IN_ZONE")
    return with_settings("IN_ZONE", _bind_zone, [time], [zone], DATETIME, env)


def _bind_zone(env: Env, time: Expr, zone: str) -> Expr:
    fixed_offset(zone)
    function = Function("IN_ZONE", _moved, (zone, env.zone), template=shown_as("IN_ZONE", 1, zone))
    return call(function, [time], DATETIME, env)


def _moved(time: pl.Expr, zone: str, default: str) -> pl.Expr:
    return from_wall(to_wall(time, zone), default, skip_gaps=True)


@builtin(DATETIME, returns=LONG, names=("ToUnixTime", "TO_UNIXTIME"))
def to_unix_time(time: pl.Expr) -> pl.Expr:
    """The whole seconds since 1970 began in UTC.

    mrf> ToUnixTime(DATETIME '1970-01-02 00:00:00')
    86400
    """
    return time.to_physical().truncdiv(SECOND)


@builtin(DATETIME, returns=LONG, names=("ToMilliSeconds",))
def to_milliseconds(time: pl.Expr) -> pl.Expr:
    """The milliseconds since 1970 began in UTC.

    pig> ToMilliSeconds(ToDate('1970-01-01T00:00:01.5Z'))
    1500
    """
    return time.to_physical() // 1000


@binder("FROM_UNIXTIME")
def from_unixtime(env: Env, seconds: Expr) -> Expr:
    """The datetime so many seconds after 1970 began in UTC.

    mrf> FROM_UNIXTIME(1700000000.5)
    2023-11-14T22:13:20.500Z
    """
    seconds = number(seconds, env, "FROM_UNIXTIME")
    if seconds.type in (INT32, LONG):
        return since_1970("FROM_UNIXTIME", seconds, SECOND, env)
    function = Function("FROM_UNIXTIME", _from_fraction, can_fail=True)
    return call(function, [cast(seconds, DOUBLE, env)], DATETIME, env)


def _from_fraction(seconds: pl.Expr) -> Checked:
    return checked_time(in_range((seconds * SECOND).round()).cast(DATETIME.dtype), seconds)


def since_1970(name: str, count: Expr, each: int, env: Env) -> Expr:
    function = Function(name, _from_count, (each,), can_fail=True, template=shown_as(name, 1))
    return call(function, [cast(count, LONG, env)], DATETIME, env)


def _from_count(count: pl.Expr, each: int) -> Checked:
    microseconds = add_microseconds(pl.lit(0, pl.Int64), count, each)
    return checked_time(microseconds.cast(DATETIME.dtype), count)
