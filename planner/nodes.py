"""The logical plan: immutable nodes that say what to compute, in neither dialect's terms.

A node refers to its inputs, and a node that several others refer to is computed once. Nodes compare
by identity. Columns are known by name, so a node's names are distinct. Keys are always columns: an
expression is computed by a `Project` below, into a hidden column.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from functools import cached_property
from itertools import islice
from operator import itemgetter
from typing import Any, Literal, Self

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import LONG, Bag, Field, Schema
from mrflow.runtime.data.batches import Site
from mrflow.runtime.data.keys import SortKey as SortKey
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.tree import Column, Expr, column
from mrflow.runtime.io.base import Input, Output
from mrflow.runtime.io.statistics import Statistics
from mrflow.runtime.operators.join.reducer import How as How
from mrflow.runtime.operators.window.calls import WindowCall
from mrflow.runtime.shuffle.job import Step


@frozen
class Node:
    """Inputs are the fields that hold a `Node` or a tuple of them."""

    site: Site | None = field(default=None, kw_only=True, compare=False)
    alias: str | None = field(default=None, kw_only=True, compare=False)  # The script's name.
    # Why the optimizer did or did not change it.
    notes: tuple[str, ...] = field(default=(), kw_only=True, compare=False)

    def __eq__(self, other: object) -> bool:
        return self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.site}>"

    def __post_init__(self) -> None:
        # Settled while the inputs' schemas are at hand, so that a long chain never recurses.
        _ = self.schema

    @cached_property
    def schema(self) -> Schema:
        return self.inputs[0].schema

    @cached_property
    def passed(self) -> tuple[tuple[str, Expr], ...]:
        """The columns of a `Project` that hands on all of these."""
        return tuple((f.name, column(f.name, f.type)) for f in self.schema)

    @cached_property
    def inputs(self) -> tuple[Node, ...]:
        found: list[Node] = []
        for _, value in self._input_fields():
            found += [value] if isinstance(value, Node) else value
        return tuple(found)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return ()

    @property
    def movable(self) -> bool:
        """Whether it may see more or fewer rows than the script says, with nothing to show it."""
        return all(expr.movable for expr in self.expressions)

    def map_inputs(self, change: Callable[[Node], Node]) -> Self:
        return self.with_inputs(map(change, self.inputs))

    def with_inputs(self, inputs: Iterable[Node]) -> Self:
        """This node over other inputs, given in the order of `inputs`."""
        if (inputs := tuple(inputs)) == self.inputs:
            return self
        remaining = iter(inputs)
        changed: dict[str, Any] = {
            name: next(remaining) if isinstance(old, Node) else tuple(islice(remaining, len(old)))
            for name, old in self._input_fields()
        }
        return replace(self, **changed)

    def _input_fields(self) -> Iterator[tuple[str, Node | tuple[Node, ...]]]:
        for name in self.__dataclass_fields__:
            value = getattr(self, name)
            if isinstance(value[0] if type(value) is tuple and value else value, Node):
                yield name, value

    def column(self, name: str) -> Column:
        return column(name, self.schema[name])

    def noting(self, note: str) -> Self:
        return self if note in self.notes else replace(self, notes=(*self.notes, note))


@frozen
class Load(Node):
    source: Input
    sorted_by: tuple[str, ...] = ()  # A claim, verified as the input is read.
    # The fields that are converted; the others are null. None until `settle_fields` has run.
    used: tuple[str, ...] | None = None
    pruned: bool = False  # The other fields are left out.
    predicate: Expr | None = None  # Lets the reader skip rows. A `Filter` above still applies it.
    statistics: Statistics | None = field(default=None, compare=False)

    @cached_property
    def schema(self) -> Schema:
        schema = self.source.schema
        return schema.select(self.used) if self.pruned and self.used is not None else schema


@frozen
class RowWise(Node):
    """Needs no shuffle, and keeps the order of its input."""

    input: Node


@frozen
class Project(RowWise):
    columns: tuple[tuple[str, Expr], ...]

    @cached_property
    def extends(self) -> bool:
        """Whether it starts with all of its input's columns, and so can share what they derive."""
        width = len(self.input.schema.fields)
        return len(self.columns) > width and self.columns[:width] == self.input.passed

    @cached_property
    def own_columns(self) -> tuple[tuple[str, Expr], ...]:
        """Those that it adds, if it extends its input. Otherwise all."""
        return self.columns[len(self.input.schema.fields) :] if self.extends else self.columns

    @cached_property
    def schema(self) -> Schema:
        own = Schema.of((name, expr.type) for name, expr in self.own_columns)
        return Schema(self.input.schema.fields + own.fields) if self.extends else own

    @cached_property
    def passed(self) -> tuple[tuple[str, Expr], ...]:
        own = tuple((name, column(name, expr.type)) for name, expr in self.own_columns)
        return self.input.passed + own if self.extends else own

    @cached_property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(map(itemgetter(1), self.columns))

    @property
    def movable(self) -> bool:
        return all(expr.movable for _, expr in self.own_columns)


@frozen
class Filter(RowWise):
    """Keeps rows whose predicate is true; false and null both drop the row."""

    predicate: Expr

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.predicate,)


@frozen
class Flatten(RowWise):
    """A row for each element of a bag, which takes the bag's place and name.

    An empty bag gives no row, and a null bag one row with a null element.
    """

    bag: str

    @cached_property
    def schema(self) -> Schema:
        bag = self.input.schema[self.bag]
        assert isinstance(bag, Bag)
        return Schema.of(
            (f.name, bag.element if f.name == self.bag else f.type) for f in self.input.schema
        )


@frozen
class WithScalar(RowWise):
    """Appends the only row of `scalar` to every row: nulls if it has none, a failure if several."""

    scalar: Node

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.input.schema.fields + self.scalar.schema.fields)


@frozen
class Apply(RowWise):
    """A step that the optimizer cannot see into, such as a command that rows stream through."""

    step: Step
    result: Schema

    @cached_property
    def schema(self) -> Schema:
        return self.result

    @property
    def movable(self) -> bool:
        return False


@frozen
class Placement:
    """What the script says about the reducers of a shuffle."""

    parallel: int | None = None
    # Gives a long from the key columns (a join's left ones); modulo their number, the reducer.
    chooser: Expr | None = None
    # Only these of a group's keys choose the reducer, so a coarser group can follow in place.
    keys: tuple[str, ...] | None = None

    @property
    def stated(self) -> bool:
        return self.parallel is not None or self.chooser is not None

    @property
    def movable(self) -> bool:
        return self.chooser is None or self.chooser.movable


@frozen
class Measure:
    name: str
    aggregate: Aggregate
    argument: Expr

    def __str__(self) -> str:
        return f"{self.aggregate}({self.argument})"


@frozen
class Group(Node):
    """A row for each distinct key, nulls being equal: the keys, then the measures.

    GROUP has a `Collect` measure for each bag, and DISTINCT has no measure. COGROUP groups a union
    whose rows are null in the bags of the other inputs.
    """

    input: Node
    keys: tuple[str, ...]
    measures: tuple[Measure, ...] = ()
    placement: Placement = Placement()
    always_a_row: bool = False  # With no keys, no rows still make one group.
    order: tuple[SortKey, ...] = ()  # In which the measures see the rows of a key.

    @cached_property
    def schema(self) -> Schema:
        results = tuple(Field(m.name, m.aggregate.type) for m in self.measures)
        return Schema(self.input.schema.select(self.keys).fields + results)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(measure.argument for measure in self.measures)

    @property
    def movable(self) -> bool:
        volatile = any(measure.aggregate.volatile for measure in self.measures)
        return super().movable and self.placement.movable and not volatile


Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")


def other(side: Side) -> Side:
    return "right" if side == "left" else "left"


@frozen
class Join(Node):
    """The left columns and then, unless semi or anti, the right ones. The sides share no name.

    Keys have the same types on both sides, and one with a null part matches nothing. Without keys
    or a condition it is a cross product. A join of several inputs is a chain of these.
    """

    left: Node
    right: Node
    left_keys: tuple[str, ...]
    right_keys: tuple[str, ...]
    how: How = "inner"
    placement: Placement = Placement()
    hint: Literal["broadcast", "merge"] | None = None  # A broadcast is of the right side.
    condition: Expr | None = None  # Of a match, beside the keys.
    # The condition is one comparison, and only the nearest right row matches.
    nearest: bool = False

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return () if self.condition is None else (self.condition,)

    @property
    def movable(self) -> bool:
        return super().movable and self.placement.movable

    def side(self, side: Side) -> Node:
        return self.left if side == "left" else self.right

    def keys(self, side: Side) -> tuple[str, ...]:
        return self.left_keys if side == "left" else self.right_keys

    def can_stay(self, side: Side) -> bool:
        """Whether the result is made up of what each row of this side gives by itself."""
        if side == "left":
            return self.how in ("inner", "left", "semi", "anti")
        return self.how in ("inner", "right") and not self.nearest

    @cached_property
    def schema(self) -> Schema:
        if self.how in ("semi", "anti"):
            return self.left.schema
        return Schema(self.left.schema.fields + self.right.schema.fields)


@frozen
class Sort(Node):
    input: Node
    keys: tuple[SortKey, ...]
    parallel: int | None = None
    within_parts: bool = False  # Each task sorts its own rows, as Hadoop's reducers do.
    limit: int | None = None


@frozen
class Limit(Node):
    """The first rows. The count is a long over constants and the columns of a `WithScalar`."""

    input: Node
    count: Expr

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.count,)


@frozen
class Rank(Node):
    """Appends each row's position, from 1. Neighbours that are equal in `ties` share the first."""

    input: Node
    name: str
    ties: tuple[str, ...] = ()
    dense: bool = False

    @cached_property
    def schema(self) -> Schema:
        return Schema((*self.input.schema.fields, Field(self.name, LONG)))


@frozen
class Window(Node):
    """Appends a column for each call, over the rows that have the same keys, in some order.

    Without keys, the input is already in that order.
    """

    input: Node
    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    calls: tuple[WindowCall, ...]
    limit: int | None = None  # Only so many rows of each partition are needed.

    @cached_property
    def schema(self) -> Schema:
        rows = self.input.schema
        return Schema((*rows.fields, *(Field(c.name, c.type(rows)) for c in self.calls)))

    @property
    def movable(self) -> bool:
        functions = (call.function for call in self.calls)
        return not any(isinstance(each, Aggregate) and each.volatile for each in functions)


@frozen
class Union(Node):
    """The rows of inputs that all have the same schema."""

    parts: tuple[Node, ...]


@frozen
class Carried(Node):
    """In the body of a loop, a relation as the round before left it."""

    loop: int  # Unique in the script. An inner loop's is greater than the outer one's.
    index: int
    rows: Schema

    @cached_property
    def schema(self) -> Schema:
        return self.rows


@frozen
class EachRound(Node):
    """Its input, unchanged. What is built on it runs in every round, as a random draw must."""

    input: Node
    loop: int


@frozen
class Repeat(Node):
    """A loop. Its body is the nodes that depend on its `Carried` and `EachRound` nodes."""

    loop: int
    initial: tuple[Node, ...]  # For each `Carried.index`.
    next: tuple[Node, ...]
    results: tuple[Node, ...]  # What `AfterLoop` can take from the last round.
    until: Node | None  # Has a row when the loop is done.
    limit: int

    @cached_property
    def schema(self) -> Schema:
        return Schema(())


@frozen
class AfterLoop(Node):
    repeat: Repeat
    index: int

    @cached_property
    def schema(self) -> Schema:
        return self.repeat.results[self.index].schema


@frozen
class Store(Node):
    input: Node
    output: Output


@frozen
class Keep(Node):
    """Rows that the caller reads after the run, in order: for DUMP or the Python API."""

    input: Node
    name: str  # Unique in the script.


def passing(node: Node, names: Iterable[str] | None = None) -> tuple[tuple[str, Expr], ...]:
    """The columns of a `Project` that hands on these columns of a node, or all of them."""
    if names is None:
        return node.passed
    return tuple((f.name, column(f.name, f.type)) for f in node.schema.select(names))


def narrowed(node: Node, names: Iterable[str]) -> Node:
    """Just these columns of a node, in this order."""
    names = tuple(names)
    return (
        node if names == node.schema.names else Project(node, passing(node, names), site=node.site)
    )
