"""From piggybank

Conversions that Pig scripts take from piggybank's jar. They work in UTC, whatever the default zone.
"""

from dataclasses import replace

from mrflow.runtime.core.types import LONG, STRING
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.functions.calls import Env
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.elements import bound
from mrflow.runtime.functions.scalar.date_text import to_date, to_string
from mrflow.runtime.functions.scalar.general import try_


@binder("UnixToISO", dialect="pig")
def unix_to_iso(env: Env, milliseconds: Expr) -> Expr:
    """The ISO text of a number of milliseconds since 1970.

    pig> UnixToISO(1500L)
    '1970-01-01T00:00:01.500Z'
    """
    env = replace(env, zone="UTC")
    number = coerce(milliseconds, LONG, env, "the argument of UnixToISO")
    return to_string(env, to_date(env, number))


@binder("ISOToUnix", dialect="pig")
def iso_to_unix(env: Env, text: Expr) -> Expr:
    """The milliseconds since 1970 of an ISO text. Other text is a bad record.

    pig> ISOToUnix('1970-01-02')
    86400000
    """
    env = replace(env, zone="UTC")
    time = to_date(env, coerce(text, STRING, env, "the argument of ISOToUnix"))
    return bound("ToMilliSeconds", env, time)


@binder("CustomFormatToISO", dialect="pig")
def custom_format_to_iso(env: Env, text: Expr, pattern: Expr) -> Expr:
    """The ISO text of a time in a pattern of `ToDate`, or null if it does not fit the pattern.

    pig> CustomFormatToISO('31/12/1999', 'dd/MM/yyyy')
    '1999-12-31T00:00:00.000Z'
    pig> CustomFormatToISO('soon', 'dd/MM/yyyy')
    null
    """
    env = replace(env, zone="UTC")
    return to_string(env, try_(env, to_date(env, text, pattern)))
