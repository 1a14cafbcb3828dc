"""Binds a builtin to arguments among which are Pig's datetimes with their own offsets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from mrflow.runtime.core.types import DATETIME, STRING, ZONED
from mrflow.runtime.expressions.tree import Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, with_settings
from mrflow.runtime.functions.casts import as_instant
from mrflow.runtime.functions.codecs import zoned

# These only move their arguments, and others go by the calendar of their first one's zone.
_MOVING = ("TOBAG", "TOMAP", "TOTUPLE", "COALESCE", "TRY", "ToDate")
_ON_THE_WALL = (
    *("YEAR", "QUARTER", "MONTH", "DAY", "WEEK", "WEEK_YEAR", "WEEKDAY", "DAY_OF_YEAR", "HOUR"),
    *("MINUTE", "ToString", "STRFTIME", "AddDuration", "SubtractDuration"),
)


def bind(name: str, binder: Callable[..., Expr], arguments: Sequence[Expr], env: Env) -> Expr:
    if name in _MOVING:
        return binder(env, *arguments)
    plain = [as_instant(each, env) if each.type == ZONED else each for each in arguments]
    usual = binder(env, *plain)
    if name not in _ON_THE_WALL or arguments[0].type != ZONED:
        return usual
    zone = call(
        Function("zone", zoned.zone_of, (env.zone,), rereads=True), arguments[:1], STRING, env
    )
    constants = tuple(each if isinstance(each, Literal) else None for each in plain)
    varying = [each for each in plain if not isinstance(each, Literal)]
    result = with_settings(
        name, partial(_in_zone, binder, constants), varying, [zone], usual.type, env
    )
    if result.type != DATETIME:
        return result
    function = Function("in the zone of", zoned.with_offset_of, rereads=True, template="{}")
    return call(function, [result, arguments[0]], ZONED, env)


def _in_zone(
    binder: Callable[..., Expr], constants: Sequence[Expr | None], env: Env, *rest: Expr | str
) -> Expr:
    *varying, zone = rest
    arguments = [constant or varying.pop(0) for constant in constants]
    return binder(replace(env, zone=str(zone)), *arguments)
