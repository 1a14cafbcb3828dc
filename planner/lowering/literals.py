"""A constant as it is spelled in, a typed `Literal` out."""

from __future__ import annotations

import decimal

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering.spelling import spelled
from mrflow.planner.lowering.types import MOST_DIGITS, scalar_type
from mrflow.runtime.core.types import BIGINTEGER, INT32, LONG, NULL, Decimal, Type
from mrflow.runtime.expressions.tree import Literal

# The grammar has checked the floats, whose range is the same in both dialects.
_LIMITS: dict[Type, tuple[int, str]] = {
    INT32: (2**31, "add an L to make it a long"),
    LONG: (2**63, "add BI to make it a biginteger, or .0 to make it a double"),
    BIGINTEGER: (2**127, "write it as a double"),
}


def literal(written: syntax.Literal, pig: bool) -> Literal:
    value = written.value
    if value is None:
        return Literal(None, NULL)
    if isinstance(value, decimal.Decimal):
        return Literal(value, _decimal_type(value, written))
    type_ = scalar_type(written.kind, pig)
    if type_ in _LIMITS:
        assert isinstance(value, int)
        limit, hint = _LIMITS[type_]
        if not -limit <= value < limit:
            message = f"this number is out of the range of the type {spelled(type_, pig)}"
            raise reject("out-of-range", message, written.span, hint)
    return Literal(value, type_)


def _decimal_type(value: decimal.Decimal, written: syntax.Literal) -> Decimal:
    _, digits, exponent = value.as_tuple()
    assert isinstance(exponent, int)
    scale = max(0, -exponent)
    precision = max(1, scale, len(digits) + max(0, exponent))
    if precision > MOST_DIGITS:
        raise reject("out-of-range", f"a decimal has at most {MOST_DIGITS} digits", written.span)
    return Decimal(precision, scale)
