"""What a pair of rows must satisfy beyond equal keys, and the comparisons that an order can use."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from mrflow.runtime.core.types import BOOLEAN, JSON, Decimal, Scalar
from mrflow.runtime.expressions.tree import Call, Column, Expr, conjuncts

_MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Comparison(NamedTuple):
    """Between a value of one input of a join, and a value of the same type of the other."""

    own: Expr
    operator: str
    other: Expr

    @property
    def own_is_less(self) -> bool:
        return self.operator[0] == "<"

    @property
    def strict(self) -> bool:
        return len(self.operator) == 1


def comparison(condition: Expr, own: Container[str]) -> Comparison | None:
    """The condition as a comparison, if it is one. `own` has the columns of one input."""
    if not isinstance(condition, Call) or condition.function.name not in _MIRRORED:
        return None
    (a, b), operator = condition.arguments, condition.function.name
    if a.type.dtype != b.type.dtype or not isinstance(a.type, Scalar | Decimal) or a.type == JSON:
        return None
    if a.type == BOOLEAN and operator != "==":
        return None
    sides = [{name in own for name in operand.columns} for operand in (a, b)]
    if sides == [{True}, {False}]:
        return Comparison(a, operator, b)
    return Comparison(b, _MIRRORED[operator], a) if sides == [{False}, {True}] else None


def inequalities(condition: Expr, own: Container[str]) -> dict[Expr, Comparison]:
    """The parts of a condition that put a column of one input before or after one of the other."""
    found = ((part, comparison(part, own)) for part in conjuncts(condition))
    return {
        part: each
        for part, each in found
        if each and each.operator != "==" and {type(each.own), type(each.other)} == {Column}
    }
