"""The syntax of expressions. Parentheses that only group leave no node."""

from __future__ import annotations

import typing
from decimal import Decimal

from mrflow.grammar.syntax.base import Name, Node, Type

LiteralKind = typing.Literal[
    "null", "boolean", "int", "long", "float", "double", "biginteger", "bigdecimal", "string"
]
ArithmeticOperator = typing.Literal["+", "-", "*", "/", "%", "div"]
ComparisonOperator = typing.Literal["==", "!=", "<", "<=", ">", ">="]


class Literal(Node):
    """A constant. A minus sign in front of a number is part of it, so `-5` is one literal.

    The kind follows the spelling (`7` int, `7L` long, `1.5` double, `1.5f` float), and an
    integer's range is not checked. A bigdecimal holds a `Decimal`; a string is unescaped.
    """

    value: bool | int | float | Decimal | str | None
    kind: LiteralKind


class TypedLiteral(Node):
    """`DATE '2020-01-02'`, or `DATETIME`/`TIMESTAMP '..'`. The text is not checked."""

    type: typing.Literal["date", "datetime"]
    text: str


class Interval(Node):
    """`INTERVAL '5 minutes'`. The text is not checked."""

    text: str


class Position(Node):
    """`$0`."""

    index: int


class Star(Node):
    """`*`: a generated item, an argument, a tuple's item or a key."""

    excepted: tuple[Name, ...] = ()


class Range(Node):
    """`a .. c`, `$2 ..` or `.. $3`, both ends included. It stands where a `Star` can."""

    first: Name | Position | None
    last: Name | Position | None


class Project(Node):
    """`t.f`, `b.$0` or `t.(f, g)`; also `relation.f`. `t.(f)` is the same as `t.f`."""

    base: Expr
    fields: tuple[Name | Position, ...]


class Lookup(Node):
    """`m#'key'` or `m#(expression)`."""

    base: Expr
    key: Expr


class Index(Node):
    """`bag[0]`."""

    base: Expr
    position: Expr


class Nested(Node):
    """FILTER or DISTINCT over a bag, as in `COUNT(FILTER h BY ms > 400)`."""

    operator: Node


class SortKey(Node):
    expression: Expr
    descending: bool = False
    nulls_first: bool | None = None


class FrameBound(Node):
    """The distance is None for UNBOUNDED and for CURRENT ROW, whose direction is 0."""

    direction: typing.Literal[-1, 0, 1]
    distance: Expr | None = None


class Frame(Node):
    unit: typing.Literal["rows", "range"]
    start: FrameBound
    end: FrameBound


class Over(Node):
    """A call over a window."""

    call: Call
    keys: tuple[Expr, ...] = ()
    order: tuple[SortKey, ...] = ()
    frame: Frame | None = None
    ignore_nulls: bool = False


class Option(Node):
    """A named argument: `header=false`."""

    name: Name
    value: Expr


class Call(Node):
    """A function, or a format after USING. A dotted name is one `Name`: `u.host`."""

    name: Name
    arguments: tuple[Expr, ...] = ()
    options: tuple[Option, ...] = ()


class Cast(Node):
    """`(int)x` or `CAST(x AS int)`."""

    operand: Expr
    type: Type


class Negate(Node):
    operand: Expr


class Arithmetic(Node):
    """A chain of one precedence, read from the left: `a - b + c` is `a, (("-", b), ("+", c))`."""

    first: Expr
    rest: tuple[tuple[ArithmeticOperator, Expr], ...]


class Compare(Node):
    operator: ComparisonOperator
    left: Expr
    right: Expr


class Matches(Node):
    operand: Expr
    pattern: Expr


class Like(Node):
    operand: Expr
    pattern: Expr


class IsNull(Node):
    operand: Expr


class In(Node):
    operand: Expr
    items: tuple[Expr, ...]


class Between(Node):
    operand: Expr
    low: Expr
    high: Expr


class Not(Node):
    """Also stands for `IS NOT NULL`, `NOT IN`, `NOT BETWEEN`, `NOT LIKE` and `NOT MATCHES`."""

    operand: Expr


class And(Node):
    operands: tuple[Expr, ...]


class Or(Node):
    operands: tuple[Expr, ...]


class Conditional(Node):
    """`condition ? then : otherwise`."""

    condition: Expr
    then: Expr
    otherwise: Expr


class Case(Node):
    """`CASE [subject] WHEN a THEN b .. [ELSE otherwise] END`; a branch is `(a, b)`."""

    subject: Expr | None
    branches: tuple[tuple[Expr, Expr], ...]
    otherwise: Expr | None


class TupleOf(Node):
    """`(a, b)` or `()`; in Pig also `(5)`."""

    items: tuple[Expr, ...]


class BagOf(Node):
    """`{(1), (2)}` or `{a, b}`. An item that is not a tuple is meant to be wrapped in one."""

    items: tuple[Expr, ...]


class MapOf(Node):
    """`['k'#1]` or `[k, v]`, as keys and values in turn. Pig's `[bag]` has just one item."""

    items: tuple[Expr, ...]


Expr = (
    Name
    | Literal
    | TypedLiteral
    | Position
    | Star
    | Range
    | Project
    | Lookup
    | Interval
    | Index
    | Nested
    | Over
    | Call
    | Cast
    | Negate
    | Arithmetic
    | Compare
    | Matches
    | Like
    | IsNull
    | In
    | Between
    | Not
    | And
    | Or
    | Conditional
    | Case
    | TupleOf
    | BagOf
    | MapOf
)
"""A `Name` is a field, a local name or a relation. The keyword `group` is `Name("group")`."""
