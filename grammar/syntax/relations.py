"""The syntax of what stands right of `alias =`, and of the blocks that FOREACH takes."""

from __future__ import annotations

import typing
from dataclasses import field

from mrflow.grammar.syntax.base import Name, Node, Schema
from mrflow.grammar.syntax.expressions import Call, Expr, Literal, SortKey

JoinKind = typing.Literal["inner", "left", "right", "full", "semi", "anti"]


class Latest(Node):
    """`@`: the relation that was assigned last."""


class Operator(Node):
    """A relational operator, with the clauses that only choose how it runs."""

    parallel: int | None = field(default=None, kw_only=True)
    hint: Literal | None = field(default=None, kw_only=True)
    """`USING 'replicated'`."""
    partition_by: Expr | None = field(default=None, kw_only=True)
    """In Pig this is a Java class, and so a `Name` or a chain of `Project`s."""


class Load(Operator):
    path: Literal
    using: Call | None = None
    schema: Schema | None = None
    sorted_by: tuple[Expr, ...] = ()


class Values(Operator):
    """`VALUES (1, 'x'), (2, 'y') AS (n, s)`. The rows all have one width."""

    rows: tuple[tuple[Expr, ...], ...]
    schema: Schema | None = None


class Filter(Operator):
    input: Relation
    condition: Expr


class Generated(Node):
    """An item of GENERATE: `x`, `x AS n: int` or `FLATTEN(x) AS (a, b)`.

    `AS n` and `AS (n)` both give a schema of one field.
    """

    expression: Expr
    flatten: bool = False
    schema: Schema | None = None


class Foreach(Operator):
    """`FOREACH input GENERATE items`, or `FOREACH input { locals; GENERATE items; }`."""

    input: Relation
    items: tuple[Generated, ...]
    locals: tuple[Local, ...] = ()


class Key(Node):
    """One key of GROUP or JOIN: `expression [AS name]`."""

    expression: Expr
    name: Name | None = None


class KeyedInput(Node):
    """`a BY k` or `a BY (k, j)`. `a ALL` has no keys. `inner` is COGROUP's INNER."""

    input: Relation
    keys: tuple[Key, ...]
    inner: bool = False


class Group(Operator):
    """GROUP and COGROUP."""

    inputs: tuple[KeyedInput, ...]


class Join(Operator):
    """An inner join has two inputs or more; every other kind has exactly two."""

    inputs: tuple[KeyedInput, ...]
    kind: JoinKind = "inner"
    condition: Expr | None = None
    nearest: bool = False
    """The condition follows ASOF, and not ON."""


class Cross(Operator):
    inputs: tuple[Relation, ...]


class Union(Operator):
    inputs: tuple[Relation, ...]
    on_schema: bool = False


class Order(Operator):
    input: Relation
    keys: tuple[SortKey, ...]


class Limit(Operator):
    input: Relation
    count: Expr


class Sample(Operator):
    input: Relation
    share: Expr
    seed: int | None = None


class Distinct(Operator):
    """With keys, the first row of each in some order."""

    input: Relation
    keys: tuple[Expr, ...] = ()
    order: tuple[SortKey, ...] = ()


class Pivot(Operator):
    """`PIVOT input ON subject IN (choices) USING measures GROUP BY keys`."""

    input: Relation
    subject: Expr
    choices: tuple[Key, ...]
    measures: tuple[Key, ...]
    keys: tuple[Expr, ...] = ()


class Unpivot(Operator):
    input: Relation
    fields: tuple[Expr, ...]
    schema: Schema | None = None


class Rank(Operator):
    input: Relation
    keys: tuple[SortKey, ...] = ()
    dense: bool = False


class CubeClause(Node):
    kind: typing.Literal["cube", "rollup"]
    dimensions: tuple[Expr, ...]


class Cube(Operator):
    input: Relation
    clauses: tuple[CubeClause, ...]


class ShellText(Node):
    """A command for `sh -c`, in which the values of parameters are already quoted."""

    text: str


class Stream(Operator):
    input: Relation
    command: ShellText | Name
    schema: Schema | None = None


class Local(Node):
    """`name = value;` in a block. `name: type = value` arrives as a `Cast`.

    Only a block that ends in GENERATE holds operators: Filter, Order, Distinct, Limit, Cross and
    a Foreach without locals. Their inputs are a `Name` or a `BagInput`.
    """

    name: Name
    value: Expr | Relation


class BagInput(Node):
    """The operand of a nested operator, when it is more than a name: `DISTINCT rows.f`."""

    bag: Expr


Relation = (
    Name
    | Latest
    | BagInput
    | Load
    | Values
    | Filter
    | Foreach
    | Group
    | Join
    | Cross
    | Union
    | Order
    | Limit
    | Sample
    | Distinct
    | Pivot
    | Unpivot
    | Rank
    | Cube
    | Stream
)
"""An alias, or an operator, which as an input stands in parentheses."""
