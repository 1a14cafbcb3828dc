"""Dates as text

A cast reads and writes ISO 8601. For other layouts, `STRPTIME` and `STRFTIME` take C's codes, such
as `%d/%b/%Y:%H:%M:%S %z`. `ToDate` and `ToString` take Joda-Time's: `dd/MMM/yyyy:HH:mm:ss Z`.
`%f` reads a fraction of a second: of any length after a dot, and otherwise of 3, 6 or 9 digits.
`%Y` takes four digits, and a layout without a year gives 1900. `%Z` reads a name such as
`Europe/Paris`, or an abbreviation that has one meaning; `CST`, `IST` or `PST` is a bad record.

In `.mrf`, a datetime is an instant, shown and taken apart in UTC. In a Pig script it keeps the
offset that it was read with, or that of the zone given to `ToDate`.
"""

import re
from datetime import UTC, datetime

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DATETIME, INT32, LONG, STRING, ZONED
from mrflow.runtime.expressions.tree import Checked, Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, shown_as, unless_lost, with_settings
from mrflow.runtime.functions.casts import as_text, cast
from mrflow.runtime.functions.codecs import joda
from mrflow.runtime.functions.codecs.instants import (
    parse_datetime,
    parse_fields,
    parse_iso,
    parse_zoned,
)
from mrflow.runtime.functions.codecs.layouts import parse_layout, with_fractions
from mrflow.runtime.functions.codecs.zoned import packed
from mrflow.runtime.functions.coercion import TIMES, coerce
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.scalar.dates import since_1970
from mrflow.runtime.functions.series import IT, compute, retry
from mrflow.runtime.functions.times import in_range, time_argument
from mrflow.runtime.functions.zones import fixed_offset, from_wall, offset_minutes, to_wall

_CODES = "the codes include %Y %m %d %H %M %S %.f %b %z"


@binder("ToDate")
def to_date(env: Env, value: Expr, pattern: Expr | None = None, zone: Expr | None = None) -> Expr:
    """A datetime from milliseconds since 1970, from ISO text, or from text in a pattern. Text with
    no offset is a time in `zone`, or in the default one. Other text is a bad record.

    pig> ToDate(86400000L)
    1970-01-02T00:00:00Z
    mrf> ToDate('10/Oct/2023:13:55:36 -0700', 'dd/MMM/yyyy:HH:mm:ss Z')
    2023-10-10T20:55:36Z
    pig> ToDate('day', 'yyyy-MM-dd')
    error: does not fit the date pattern
    """
    if pattern is None and value.type in (INT32, LONG):
        return since_1970("ToDate", value, 1000, env)
    if pattern is None and value.type == ZONED:
        return value
    if pattern is None and value.type in TIMES:
        return cast(value, DATETIME, env)
    text = coerce(value, STRING, env, "argument 1 of ToDate")
    if pattern is None:
        options, template = (env.zone, env.pig), shown_as("ToDate", 1)
        function = Function("ToDate", _from_iso, options, True, eager=True, template=template)
        return call(function, [text], ZONED if env.pig else DATETIME, env)
    given = (pattern, zone or Literal(env.zone, STRING))
    settings = [coerce(a, STRING, env, "a later argument of ToDate") for a in given]
    return with_settings(
        "ToDate", _bind_joda, [text], settings, ZONED if env.pig else DATETIME, env
    )


def _from_iso(text: pl.Series, zone: str, pig: bool) -> pl.Series | Checked:
    if pig:
        instants = parse_zoned(text, zone)
    else:
        instants = retry(parse_datetime(text), text, lambda rest: parse_iso(rest, zone))
    return unless_lost(instants, text, "the text is not an ISO date")


def _refuse_percent_codes(env: Env, pattern: str, instead: str) -> None:
    if not env.pig and re.search("%[A-Za-z]", re.sub("'[^']*'", "", pattern)):
        hint = f"use {instead}, or a pattern such as 'yyyy-MM-dd HH:mm:ss'"
        raise BindError(f"{pattern!r} has % codes, which this function does not take", hint)


def _bind_joda(env: Env, text: Expr, pattern: str, zone: str) -> Expr:
    _refuse_percent_codes(env, pattern, "STRPTIME")
    fixed_offset(zone)
    # Joda puts a year of two digits in the century that began 80 years ago.
    century = (env.now or datetime.now(UTC)).year - 80
    options = (joda.reading(pattern), zone, century, env.zone if env.pig else None)
    template = shown_as("ToDate", 1, pattern, zone)
    function = Function("ToDate", _from_joda, options, True, eager=True, template=template)
    return call(function, [text], ZONED if env.pig else DATETIME, env)


def _from_joda(
    text: pl.Series, pattern: str, zone: str, century: int, pig_zone: str | None
) -> pl.Series | Checked:
    instants = parse_fields(text, pattern, zone, century)
    if pig_zone:
        minutes = None if zone == pig_zone else offset_minutes(IT, zone)
        instants = compute(instants, packed(IT, minutes))
    return unless_lost(instants, text, "the text does not fit the date pattern")


@binder("ToString")
def to_string(env: Env, time: Expr, pattern: Expr | None = None) -> Expr:
    """A time as text: in ISO form, or in a pattern.

    pig> ToString(ToDate('2024-03-05T14:07'))
    '2024-03-05T14:07:00.000Z'
    pig> ToString(ToDate('2024-03-05T14:07'), 'EEE d MMM yy, h:mm a')
    'Tue 5 Mar 24, 2:07 PM'
    """
    time = time_argument(time, env, "ToString")
    if pattern is None:
        return as_text(time, env)
    pattern = coerce(pattern, STRING, env, "the pattern of ToString")
    return with_settings(
        "ToString", _bind_text, [cast(time, DATETIME, env)], [pattern], STRING, env
    )


def _bind_text(env: Env, time: Expr, pattern: str) -> Expr:
    _refuse_percent_codes(env, pattern, "STRFTIME")
    joda.written(IT, pattern, env.zone)  # Refuses an unknown letter.
    options, template = (pattern, env.zone), shown_as("ToString", 1, pattern)
    function = Function("ToString", joda.written, options, rereads=True, template=template)
    return call(function, [time], STRING, env)


@binder("STRPTIME")
def strptime(env: Env, text: Expr, layout: Expr) -> Expr:
    """A datetime from text in a layout. Other text is a bad record.

    mrf> STRPTIME('31.12.2024 23:59', '%d.%m.%Y %H:%M')
    2024-12-31T23:59:00Z
    """
    text, layout = (coerce(a, STRING, env, "an argument of STRPTIME") for a in (text, layout))
    return with_settings("STRPTIME", _bind_strptime, [text], [layout], DATETIME, env)


def _bind_strptime(env: Env, text: Expr, layout: str) -> Expr:
    _check_layout(layout)
    options, template = (layout, env.zone), shown_as("STRPTIME", 1, layout)
    try:
        _from_layout(pl.Series([""]), *options)
    except pl.exceptions.PolarsError as error:
        raise BindError(f"{layout!r} is no layout to read: {str(error).splitlines()[0]}") from None
    function = Function("STRPTIME", _from_layout, options, True, eager=True, template=template)
    return call(function, [text], DATETIME, env)


def _from_layout(text: pl.Series, layout: str, zone: str) -> pl.Series | Checked:
    times = parse_layout(text, layout)
    counts = in_range(IT.to_physical())
    is_absolute = times.dtype == DATETIME.dtype or "%s" in layout
    instant = (
        counts.cast(DATETIME.dtype) if is_absolute else from_wall(counts.cast(times.dtype), zone)
    )
    return unless_lost(compute(times, instant), text, "the text does not fit the date layout")


@binder("STRFTIME")
def strftime(env: Env, time: Expr, layout: Expr) -> Expr:
    """A time as text in a layout.

    mrf> STRFTIME(DATE '2024-03-05', '%A, %d %B %Y')
    'Tuesday, 05 March 2024'
    """
    time = coerce(time, DATETIME, env, "argument 1 of STRFTIME")
    layout = coerce(layout, STRING, env, "argument 2 of STRFTIME")
    return with_settings("STRFTIME", _bind_strftime, [time], [layout], STRING, env)


def _bind_strftime(env: Env, time: Expr, layout: str) -> Expr:
    _check_layout(layout)
    options = (with_fractions(layout, "%.6f", "%9f"), env.zone)
    template = shown_as("STRFTIME", 1, layout)
    return call(Function("STRFTIME", _in_layout, options, template=template), [time], STRING, env)


def _in_layout(time: pl.Expr, layout: str, zone: str) -> pl.Expr:
    if fixed_offset(zone) is None:
        return time.dt.convert_time_zone(zone).dt.to_string(layout)
    if fixed_offset(zone) == 0:
        return time.dt.to_string(layout)
    for code in ("%z", "%:z", "%Z"):
        layout = layout.replace(code, zone.replace(":", "") if code == "%z" else zone)
    return to_wall(time, zone).dt.replace_time_zone("UTC").dt.to_string(layout)


def _check_layout(layout: str) -> None:
    if "%" not in layout:
        hint = f"{_CODES}; for a pattern like 'yyyy-MM-dd', use ToDate or ToString"
        raise BindError(f"{layout!r} has no % code", hint)
    writable = with_fractions(layout, "", "").replace("%#z", "")
    try:
        pl.Series([0]).cast(DATETIME.dtype).dt.to_string(writable)
    except pl.exceptions.PolarsError:
        raise BindError(f"{layout!r} has an unknown % code", _CODES) from None
