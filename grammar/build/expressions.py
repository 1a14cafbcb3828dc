"""Builds expressions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

from mrflow.grammar import syntax
from mrflow.grammar.build.literals import LiteralBuilder, is_number
from mrflow.grammar.build.schemas import with_bare_types
from mrflow.grammar.diagnostics import reject
from mrflow.grammar.lalr.trees import Token
from mrflow.grammar.source import Span
from mrflow.grammar.syntax import Call, ComparisonOperator, Expr, Name, Option, Position, Type

_SPELLINGS = {"<>": "!=", "eq": "==", "neq": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


def listed(items: Iterable[Expr]) -> tuple[Expr, ...]:
    """`a, b` and `(a, b)` are the same list."""
    match found := tuple(items):
        case [syntax.TupleOf(inner)] if inner:
            return inner
    return found


class ExpressionBuilder(LiteralBuilder):
    def reference(self, span: Span, name: Name) -> Name:
        # `group` is a keyword to Pig, and so takes any case.
        if self._pig and name.text.lower() == "group" and not span.text.startswith('"'):
            return replace(name, text="group")
        return name

    def position(self, span: Span, text: Token) -> Position:
        return Position(self.count(span, text[1:]), span=span)

    def star(self, span: Span, excepted: tuple[Name, ...] | None) -> syntax.Star:
        return syntax.Star(excepted or (), span=span)

    def interval(self, span: Span, text: Token) -> Expr:
        return syntax.Interval(str(text), span=span)

    def index(self, span: Span, base: Expr, position: Expr) -> Expr:
        return syntax.Index(base, position, span=span)

    def nested(self, span: Span, operator: syntax.Operator) -> Expr:
        return syntax.Nested(operator, span=span)

    def over(self, span: Span, call: Expr, ignore: str | None, window: tuple[Any, ...]) -> Expr:
        if not isinstance(call, Call):
            hint = "as in `SUM(x) OVER (PARTITION BY k)`"
            raise reject("syntax", "OVER follows a call of a function", call.span, hint)
        keys, order, frame = window
        return syntax.Over(call, listed(keys or ()), order or (), frame, bool(ignore), span=span)

    def frame(self, span: Span, unit: Any, *bounds: syntax.FrameBound) -> syntax.Frame:
        start, end = (*bounds, syntax.FrameBound(0, span=span))[:2]
        unbounded = (start.direction == 1 and not start.distance) or (
            end.direction == -1 and not end.distance
        )
        if unbounded or start.direction > end.direction:
            raise reject("syntax", "this frame ends before it starts", span)
        return syntax.Frame(unit, start, end, span=span)

    def frame_bound(self, span: Span, distance: Any, side: Token) -> syntax.FrameBound:
        direction: Any = {"PRECEDING": -1, "ROW": 0, "FOLLOWING": 1}[side.terminal]
        given = None if isinstance(distance, Token) else distance
        return syntax.FrameBound(direction, given, span=span)

    def nulls(self, span: Span, _: Token, place: Token) -> bool:
        return place.terminal == "FIRST"

    def range(self, span: Span, first: Name | Position, last: Name | Position | None) -> Expr:
        return syntax.Range(first, last, span=span)

    def range_to(self, span: Span, last: Name | Position) -> Expr:
        return syntax.Range(None, last, span=span)

    def project(self, span: Span, base: Expr, *fields: Name | Position) -> Expr:
        return syntax.Project(base, fields, span=span)

    def lookup(self, span: Span, base: Expr, key: Expr) -> Expr:
        return syntax.Lookup(base, key, span=span)

    def option(self, span: Span, name: Name, value: Expr) -> Option:
        return Option(name, value, span=span)

    def call(self, span: Span, callee: Expr, *arguments: Expr | Option) -> Expr:
        # The grammar reads `m#f(x)` as a call of `m#f`.
        if isinstance(callee, syntax.Lookup) and isinstance(callee.key, Name):
            key = self.function(replace(span, start=callee.key.span.start), callee.key, *arguments)
            return syntax.Lookup(callee.base, key, span=span)
        return self.function(span, Name(_dotted(callee), span=callee.span), *arguments)

    def dotted_name(self, span: Span, *words: Token) -> Name:
        return Name(".".join(words), span=span)

    def function(self, span: Span, name: Name, *arguments: Expr | Option) -> Call:
        options: dict[str, Option] = {}
        for each in arguments:
            if isinstance(each, Option) and options.setdefault(each.name.text, each) is not each:
                raise reject("syntax", f"`{each.name.text}` is given twice", each.span)
        positional = tuple(each for each in arguments if not isinstance(each, Option))
        return Call(name, positional, tuple(options.values()), span=span)

    def cast(self, span: Span, operand: Expr, type_: Type) -> Expr:
        return syntax.Cast(operand, with_bare_types(type_), span=span)

    def prefix_cast(self, span: Span, type_: Type, operand: Expr) -> Expr:
        return self.cast(span, operand, type_)

    def map_cast(self, span: Span, value: Type, operand: Expr) -> Expr:
        return self.cast(span, operand, syntax.MapType(value, span=value.span))

    def sum(self, span: Span, first: Expr, *rest: Any) -> Expr:
        operators = (operator.lower() for operator in rest[::2])
        return syntax.Arithmetic(first, tuple(zip(operators, rest[1::2], strict=True)), span=span)

    product = sum

    def comparator(self, span: Span, operator: Token) -> str:
        return _SPELLINGS.get(operator.lower(), str(operator))

    def compare(self, span: Span, left: Expr, operator: ComparisonOperator, right: Expr) -> Expr:
        return syntax.Compare(operator, left, right, span=span)

    def is_null(self, span: Span, operand: Expr, negated: Token | None) -> Expr:
        return _negated_if(negated, syntax.IsNull(operand, span=span))

    def matches(self, span: Span, operand: Expr, negated: Token | None, pattern: Expr) -> Expr:
        return _negated_if(negated, syntax.Matches(operand, pattern, span=span))

    def like(self, span: Span, operand: Expr, negated: Token | None, pattern: Expr) -> Expr:
        return _negated_if(negated, syntax.Like(operand, pattern, span=span))

    def is_in(self, span: Span, operand: Expr, negated: Token | None, *items: Expr) -> Expr:
        return _negated_if(negated, syntax.In(operand, items, span=span))

    def between(
        self, span: Span, operand: Expr, negated: Token | None, low: Expr, high: Expr
    ) -> Expr:
        return _negated_if(negated, syntax.Between(operand, low, high, span=span))

    def logical_not(self, span: Span, operand: Expr) -> Expr:
        return syntax.Not(operand, span=span)

    def conjunction(self, span: Span, *operands: Expr) -> Expr:
        return syntax.And(operands, span=span)

    def disjunction(self, span: Span, *operands: Expr) -> Expr:
        return syntax.Or(operands, span=span)

    def conditional(self, span: Span, condition: Expr, then: Expr, otherwise: Expr) -> Expr:
        return syntax.Conditional(condition, then, otherwise, span=span)

    def case(self, span: Span, subject: Expr | None, *rest: Any) -> Expr:
        return syntax.Case(subject, rest[:-1], rest[-1], span=span)

    def parentheses(self, span: Span, *items: Expr) -> Expr:
        if len(items) != 1 or isinstance(items[0], syntax.Star | syntax.Range):
            return syntax.TupleOf(items, span=span)
        (item,) = items
        signed = isinstance(item, syntax.Literal) and is_number(item) and str(item.value)[0] == "-"
        if self._pig and _is_constant(item) and not signed:
            return syntax.TupleOf(items, span=span)
        return item

    def bag_of(self, span: Span, *items: Expr) -> Expr:
        return syntax.BagOf(items, span=span)

    def map_of(self, span: Span, *entries: tuple[Expr, ...]) -> Expr:
        return syntax.MapOf(tuple(chain.from_iterable(entries)), span=span)


def _negated_if(negated: Token | None, test: Expr) -> Expr:
    return syntax.Not(test, span=test.span) if negated else test


def _dotted(callee: Expr) -> str:
    match callee:
        case Name(text):
            return text
        case syntax.Project(base, [Name(text)]):
            return f"{_dotted(base)}.{text}"
    raise reject("syntax", "only a function can be called", callee.span, "is an operator missing?")


def _is_constant(expression: Expr) -> bool:
    if isinstance(expression, syntax.TupleOf | syntax.BagOf | syntax.MapOf):
        return all(map(_is_constant, expression.items))
    return isinstance(expression, syntax.Literal)
