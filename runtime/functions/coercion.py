"""Which conversions happen without being asked for, and the type in which several types meet."""

import decimal
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BIGINTEGER,
    BOOLEAN,
    DATE,
    DATETIME,
    DOUBLE,
    FLOAT32,
    FLOATS,
    INT32,
    INTEGERS,
    JSON,
    LONG,
    NULL,
    STRING,
    UNTYPED,
    ZONED,
    Bag,
    Decimal,
    Map,
    OpenTuple,
    Scalar,
    Tuple,
    Type,
    is_number,
)
from mrflow.runtime.expressions.tree import Expr, Literal
from mrflow.runtime.functions.calls import Env, Matching
from mrflow.runtime.functions.casts import cast, meet_by_name, untyped
from mrflow.runtime.functions.numeric import BIGDECIMAL, DIGITS, as_decimal

TIMES = (DATE, DATETIME)
ADOPTING = (NULL, UNTYPED, JSON)  # These take the type of whatever they meet.
_PIG_RANKS = (INT32, LONG, FLOAT32, DOUBLE, BIGINTEGER)
_PIG_NAMES: dict[Type, str] = {
    INT32: "int",
    FLOAT32: "float",
    STRING: "chararray",
    BIGDECIMAL: "bigdecimal",
}
_EXACT_DIGITS = 15  # A double literal with no more than these is surely what was written.


def spelled(type_: Type, pig: bool) -> str:
    """A type as the dialect names it, for messages."""
    return _PIG_NAMES.get(type_, str(type_)) if pig else str(type_)


def common_type(types: Iterable[Type], pig: bool, fields: Matching = "given") -> Type:
    """The type to which values of all these types can be cast."""
    common: Type = NULL
    for type_ in types:
        common = _meet(common, type_, Env(pig, fields=fields))
    return common


def _meet(a: Type, b: Type, env: Env) -> Type:
    pig = env.pig
    if a == b:
        return a
    for weak in ADOPTING:
        if weak in (a, b):
            return b if a == weak else a
    if is_number(a) and is_number(b):
        return _wider_number(a, b, pig)
    if {a, b} <= {*TIMES, ZONED}:
        return ZONED if ZONED in (a, b) else DATETIME
    match a, b:
        case Tuple(), Tuple() if meet_by_name(a, b, env):
            merged = {field.name: field.type for field in a}
            for field in b:
                merged[field.name] = _meet(merged.get(field.name, NULL), field.type, env)
            return Tuple.of(merged.items())
        case Tuple(), Tuple() if len(a.fields) == len(b.fields):
            pairs = zip(a, b, strict=True)
            try:
                met = Tuple.of((x.name, _meet(x.type, y.type, env)) for x, y in pairs)
                return replace(met, borrowed=a.borrowed)
            except BindError:
                if pig:
                    return OpenTuple()
        case Tuple() | OpenTuple(), Tuple() | OpenTuple() if pig:
            return OpenTuple()
        case Bag(), Bag():
            return _meet_bags(a, b, env)
        case Map(), Map():
            return Map(_meet(a.value, b.value, env))
    hint = "cast one of them to the other's type"
    raise BindError(f"{spelled(a, pig)} and {spelled(b, pig)} have no common type", hint)


def _meet_bags(a: Bag, b: Bag, env: Env) -> Bag:
    if NULL in (a.element, b.element):  # That is the type of `{}`.
        return b if a.element == NULL else a
    rows = [bag.element if isinstance(bag.element, OpenTuple) else bag.row for bag in (a, b)]
    row = _meet(rows[0], rows[1], env)
    if isinstance(row, Tuple) and len(row.fields) == 1 and not isinstance(a.element, Tuple):
        return Bag(row.fields[0].type, a.name)
    return Bag(row)


def _wider_number(a: Type, b: Type, pig: bool) -> Type:
    if not isinstance(a, Decimal) and not isinstance(b, Decimal):
        if pig or (a in INTEGERS and b in INTEGERS):
            return max(a, b, key=_PIG_RANKS.index)
        return DOUBLE
    if a in FLOATS or b in FLOATS:
        return BIGDECIMAL if pig else DOUBLE
    x, y = as_decimal(a), as_decimal(b)
    scale = max(x.scale, y.scale)
    return Decimal(min(DIGITS, scale + max(x.precision - x.scale, y.precision - y.scale)), scale)


def unify(exprs: Sequence[Expr], env: Env) -> tuple[Expr, ...]:
    """The expressions, cast to their common type."""
    exprs = adapt_literals(exprs, env)
    type_ = common_type((expr.type for expr in exprs), env.pig, env.fields)
    return tuple(cast(expr, type_, env) for expr in exprs)


def adapt_literals(exprs: Sequence[Expr], env: Env) -> list[Expr]:
    """Reads each literal in the light of the others: 0.05 beside a decimal, text beside a date."""
    types = {expr.type for expr in exprs}
    exact = any(isinstance(type_, Decimal) for type_ in types)
    time = DATETIME if DATETIME in types else DATE if DATE in types else None

    def adapt(expr: Expr) -> Expr:
        if not isinstance(expr, Literal) or expr.value is None:
            return expr
        if exact and expr.type in (*INTEGERS, DOUBLE):
            return _exact(expr)
        if time and expr.type == STRING and not env.pig:
            return _as_time(expr, DATETIME if ":" in expr.value else time, env)
        return expr

    return [adapt(expr) for expr in exprs]


def _as_time(text: Literal, to: Type, env: Env) -> Expr:
    time = cast(text, to, env)
    if not isinstance(time, Literal):
        raise BindError(f"{text} is not a {to}", "write it like '2024-12-31' or '2024-12-31 23:59'")
    return time


def _exact(literal: Literal) -> Literal:
    value = decimal.Decimal(repr(literal.value))
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int) or (literal.type == DOUBLE and len(digits) > _EXACT_DIGITS):
        return literal
    scale = max(0, -exponent)
    precision = max(len(digits) + max(0, exponent), scale)
    if precision > DIGITS:
        return literal
    return Literal(decimal.Decimal(f"{value:f}"), Decimal(precision, scale))


def coerce(expr: Expr, to: Type, env: Env, what: str = "this") -> Expr:
    """The expression as the type that `what` needs, if that takes no explicit cast."""
    if to == UNTYPED:
        return untyped(expr, env)
    source = expr.type
    if source == STRING and to in TIMES and isinstance(expr, Literal) and not env.pig:
        return _as_time(expr, to, env)
    widens = (
        (source in INTEGERS and to in INTEGERS and _wider_number(source, to, True) == to)
        or (is_number(source) and to == DOUBLE)
        or (source in (INT32, LONG) and (to == FLOAT32 or isinstance(to, Decimal)))
        or (source in (DATE, ZONED) and to == DATETIME)
    )
    if source == to or source in ADOPTING or widens:
        return cast(expr, to, env)
    wanted, given = spelled(to, env.pig), spelled(source, env.pig)
    hint = f"write ({wanted}) in front of it" if isinstance(source, Scalar | Decimal) else None
    if source == STRING and to in TIMES and env.pig:
        hint = "ToDate makes a datetime of text"
    raise BindError(f"{what} must be of type {wanted}, not {given}", hint)


def condition(expr: Expr, env: Env) -> Expr:
    return coerce(expr, BOOLEAN, env, "a condition")


def number(expr: Expr, env: Env, what: str) -> Expr:
    """A number of any type as it is, and a value of unknown type as a double."""
    if is_number(expr.type):
        return expr
    if expr.type in ADOPTING:
        return cast(expr, DOUBLE, env)
    raise BindError(f"{what} needs a number, not {spelled(expr.type, env.pig)}")


def whole(expr: Expr, env: Env) -> Expr:
    """A long that Pig calls an int."""
    return cast(expr, INT32, env) if env.pig else expr
