"""Packs Pig's datetime, which keeps the offset that it was written with, into one long.

The high bits are the milliseconds since 1970, so longs sort as their instants do. The low ones are
0 for the default zone, or else stand for the offset in minutes.
"""

import polars as pl

from mrflow.runtime.core.types import DATETIME
from mrflow.runtime.functions.series import IT, compute
from mrflow.runtime.functions.zones import MINUTE, WALL, minutes_text, offset_minutes

_CODES = 4096
_UTC = _CODES // 2


def packed(instant: pl.Expr, minutes: pl.Expr | None = None) -> pl.Expr:
    """Where `minutes` is null, the datetime is in the default zone."""
    code = pl.lit(0) if minutes is None else (minutes + _UTC).fill_null(0)
    return instant.to_physical() // 1000 * _CODES + code


def instant_of(zoned: pl.Expr) -> pl.Expr:
    return (zoned // _CODES * 1000).cast(DATETIME.dtype)


def own_minutes(zoned: pl.Expr) -> pl.Expr:
    return pl.when(zoned % _CODES != 0).then(zoned % _CODES - _UTC)


def zone_of(zoned: pl.Expr, default: str) -> pl.Expr:
    return minutes_text(own_minutes(zoned)).fill_null(default)


def with_offset_of(instant: pl.Expr, zoned: pl.Expr) -> pl.Expr:
    return packed(instant, own_minutes(zoned))


def render_zoned(values: pl.Series, default: str) -> pl.Series:
    minutes = own_minutes(IT).fill_null(offset_minutes(instant_of(IT), default))
    wall = (instant_of(IT).to_physical() + minutes * MINUTE).cast(WALL)
    offset = minutes_text(minutes).replace("+00:00", "Z")
    return compute(values, wall.dt.to_string("%Y-%m-%dT%H:%M:%S%.3f") + offset)
