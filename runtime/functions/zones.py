"""Time zones: a name such as `Europe/Paris` or an offset such as `+05:30`.

A datetime is an instant. These functions take it to the clock on a zone's wall, and back.
"""

import os
import re
from functools import cache

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DATETIME

# In microseconds.
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# The first and last days of the years 1 to 9999, counted from 1970.
FIRST_DAY, LAST_DAY = -719_162, 2_932_896

WALL = pl.Datetime("us")


@cache
def fixed_offset(zone: str) -> int | None:
    """How far a zone is ahead of UTC, or None if that changes. It refuses an unknown zone."""
    if zone in ("UTC", "Z", "GMT", "Etc/UTC"):
        return 0
    if found := re.fullmatch(r"([+-])([01]\d|2[0-3])(?::?([0-5]\d))?", zone):
        return int(f"{found[1]}1") * (int(found[2]) * HOUR + int(found[3] or 0) * MINUTE)
    try:
        pl.Series(dtype=DATETIME.dtype).dt.convert_time_zone(zone or "?")
    except pl.exceptions.PolarsError:
        hint = "give a name such as 'Europe/Paris', or an offset such as '+01:00'"
        raise BindError(f"{zone!r} is not a time zone", hint) from None
    return None


@cache
def machine_zone() -> str:
    """The zone that `TZ` or else the system names. As in Java, an unknown one is UTC."""
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    zone = os.path.realpath(name).rpartition("zoneinfo/")[2] if name.startswith("/") else name
    try:
        return "UTC" if fixed_offset(zone) == 0 else zone
    except BindError:
        return "UTC"


def to_wall(instant: pl.Expr, zone: str) -> pl.Expr:
    offset = fixed_offset(zone)
    if offset is None:
        return instant.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return (instant.to_physical() + offset).cast(WALL)


def from_wall(wall: pl.Expr, zone: str, *, skip_gaps: bool = False) -> pl.Expr:
    """The first instant at which the clock reads this.

    A time that the clock jumps over is null or, with `skip_gaps`, as far past the jump.
    """
    offset = fixed_offset(zone)
    if offset is not None:
        return (wall.to_physical() - offset).cast(DATETIME.dtype)
    local = wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    instant = local.to_physical()
    if skip_gaps:
        day_before = from_wall((wall.to_physical() - DAY).cast(WALL), zone)
        instant = instant.fill_null(day_before.to_physical() + DAY)
    return instant.cast(DATETIME.dtype)


def offset_minutes(instant: pl.Expr, zone: str) -> pl.Expr:
    return (to_wall(instant, zone).to_physical() - instant.to_physical()) // MINUTE


def offset_text(instant: pl.Expr, zone: str, colon: str = ":") -> pl.Expr:
    """Such as `+01:00`."""
    return minutes_text(offset_minutes(instant, zone), colon)


def minutes_text(minutes: pl.Expr, colon: str = ":") -> pl.Expr:
    hours, rest = (
        part.cast(pl.String).str.zfill(2) for part in (minutes.abs() // 60, minutes.abs() % 60)
    )
    return pl.when(minutes < 0).then(pl.lit("-")).otherwise(pl.lit("+")) + hours + colon + rest
