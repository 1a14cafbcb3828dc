"""What the names in an expression can stand for: fields, local names, and relations as scalars."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import lru_cache

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Rejected, reject, suggestion
from mrflow.grammar.source import Span
from mrflow.planner import nodes
from mrflow.planner.lowering import names
from mrflow.planner.lowering.context import Context, Relation
from mrflow.planner.lowering.types import is_open
from mrflow.planner.nodes import Node, passing
from mrflow.planner.windows import PendingWindows
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.core.types import Bag, OpenTuple, Schema, Tuple
from mrflow.runtime.expressions.internal import fields_from
from mrflow.runtime.expressions.tree import Column, Expr, column, get_field

_WIDEST_RANGE = 10_000
_LAST_POSITION = 2**31 - 1


@frozen
class Item:
    """A value on its way to being a field of a row or tuple."""

    value: Expr
    name: str | None = None
    span: Span | None = None  # Of the expression, if it is the whole of one.
    firm: bool = True  # If not, the name gives way to another field's.
    spliced: bool = False  # It is a tuple of unknown width, and stands for all of its fields.


@lru_cache(maxsize=1 << 14)
def _item(name: str, _: int, value: Expr) -> Item:
    """One object for all the stars that hand a field on. Equal types may differ in `borrowed`."""
    return Item(value, names.given(name))


@frozen
class Row:
    """The fields of a relation's row, of a tuple, or of a bag's element."""

    owner: str  # As a message calls it.
    fields: Mapping[str, Expr]
    open: Expr | None = None  # The whole row, if its fields are not known.

    @staticmethod
    def of_columns(owner: str, schema: Schema, columns: Iterable[str] | None = None) -> Row:
        held = zip(schema, schema.names if columns is None else columns, strict=True)
        fields = {f.name: column(name, f.type) for f, name in held}
        return Row(owner, {}, *fields.values()) if is_open(schema) else Row(owner, fields)

    @staticmethod
    def of_tuple(owner: str, value: Expr) -> Row:
        if isinstance(value.type, Tuple):
            return Row(owner, {name: get_field(value, name) for name in value.type.names})
        return Row(owner, {}, value)

    @staticmethod
    def of_element(owner: str, element: Expr, bag: Bag) -> Row:
        if isinstance(bag.element, Tuple | OpenTuple):
            return Row.of_tuple(owner, element)
        return Row(owner, {bag.name: element})

    def everything(self, excepted: Sequence[syntax.Name] = ()) -> list[Item]:
        left_out = set(map(self._name, excepted))
        if self.open is not None:
            return [Item(self.open, spliced=True)]
        if excepted and len(left_out) == len(self.fields):
            raise reject("no-fields", "this leaves no field", excepted[-1].span)
        return [_item(name, id(v), v) for name, v in self.fields.items() if name not in left_out]

    def get(self, column: syntax.Name | syntax.Position) -> Item:
        if self.open is not None and isinstance(column, syntax.Position):
            value = builtins.position(self.open, min(column.index, _LAST_POSITION))
            return Item(value, span=column.span)
        name = self._name(column)
        return Item(self.fields[name], names.given(name))

    def between(self, range_: syntax.Range) -> list[Item]:
        first = self._index(range_.first) if range_.first else 0
        if self.open is not None and range_.last is None:
            return [Item(fields_from(self.open, first), spliced=True)]
        last = self._index(range_.last) if range_.last else len(self.fields) - 1
        if first > last:
            raise reject("bad-range", "this range ends before it starts", range_.span)
        if self.open is None:
            return self.everything()[first : last + 1]
        if last - first >= _WIDEST_RANGE:
            raise reject("bad-range", f"a range has at most {_WIDEST_RANGE:,} fields", range_.span)
        return [Item(builtins.position(self.open, index)) for index in range(first, last + 1)]

    def lacks(self, name: syntax.Name, others: Sequence[str] = ()) -> Rejected:
        text = name.written
        hint = suggestion(text, others)
        if self.open is not None:
            hint = hint or "it has no schema: use a position such as $0, or name its fields with AS"
        hint = hint or names.field_hint(text, list(self.fields))
        return reject("unknown-field", f"{self.owner} has no field `{text}`", name.span, hint)

    def _index(self, column: syntax.Name | syntax.Position) -> int:
        if self.open is not None and isinstance(column, syntax.Position):
            return min(column.index, _LAST_POSITION)
        return list(self.fields).index(self._name(column))

    def _name(self, column: syntax.Name | syntax.Position) -> str:
        if isinstance(column, syntax.Name):
            if (name := names.find(column, self.fields)) is None:
                raise self.lacks(column)
            return name
        width = len(self.fields)
        if column.index >= width:
            hint = f"positions count from 0, so the last is ${width - 1}" if width else None
            message = f"{self.owner} has no field ${column.index}"
            raise reject("unknown-field", message, column.span, hint)
        return list(self.fields)[column.index]


@record
class _Input:
    """Grows as expressions ask for scalars, and is shared by the scopes of one statement."""

    node: Node | None
    scalars: dict[Node, tuple[Node, Row]] = field(default_factory=dict)  # Each with fresh names.
    windows: PendingWindows | None = None


@frozen
class Scope:
    context: Context
    row: Row
    _input: _Input
    locals: Mapping[str, Item] = field(default_factory=dict)
    outer: Scope | None = None  # Within a bag, the scope of the row that holds it.
    # Within an aggregate's argument, where a bag's name stands for each row: the scope around it.
    whole: Scope | None = None

    @staticmethod
    def over(context: Context, node: Node, alias: str | None = None) -> Scope:
        alias = alias or node.alias
        owner = f"`{alias}`" if alias else "the relation"
        closed = not is_open(node.schema)
        row = Row(owner, dict(node.passed)) if closed else Row.of_columns(owner, node.schema)
        return Scope(context, row, _Input(node))

    @staticmethod
    def of(context: Context, relation: Relation) -> Scope:
        return Scope.over(context, relation.node, None if relation.inline else relation.alias)

    @staticmethod
    def apart(context: Context, row: Row, node: Node | None = None) -> Scope:
        """For an expression that sees only `row`, and scalars if there is a node to carry them."""
        return Scope(context, row, _Input(node))

    @property
    def node(self) -> Node:
        """The input, with columns for the scalars and computed values asked for so far."""
        assert self._input.node is not None
        if windows := self._input.windows:
            below = self.context.anew(self._input.node, windows.expressions)
            self._input.node = windows.over(below, self.context.here)
        return self._input.node

    @property
    def has_rows(self) -> bool:
        """Whether an expression here is evaluated once for each row of `node`."""
        return self._input.node is not None and self.outer is None and self.whole is None

    @property
    def windows(self) -> PendingWindows:
        self._input.windows = self._input.windows or self.context.windows()
        return self._input.windows

    def advance(self, node: Node) -> None:
        """Goes on from a node that has every column of the present one."""
        self._input.node = node

    def at(self, node: Node) -> Scope:
        """The same names over a node that has these columns and more, for a branch of its own."""
        return replace(self, _input=_Input(node, dict(self._input.scalars)))

    def with_local(self, name: str, value: Expr | Item) -> Scope:
        item = value if isinstance(value, Item) else Item(value, name)
        return replace(self, locals={**self.locals, name: item})

    def within(self, owner: str, bag: Bag) -> tuple[str, Scope]:
        """A variable for the elements of a bag, and the scope in which their fields come first."""
        variable = self.context.fresh("e")
        row = Row.of_element(owner, Column(variable, bag.element), bag)
        return variable, Scope(self.context, row, self._input, outer=self)

    def find(self, name: syntax.Name) -> Item | None:
        if name.written in self.locals:
            return self.locals[name.written]
        if (found := names.find(name, self.row.fields)) is not None:
            return Item(self.row.fields[found], names.given(found))
        return self.outer.find(name) if self.outer else None

    def scalar(self, name: syntax.Name) -> Row:
        """The only row of a relation."""
        scalar = self.context.relation(name).node
        if self._input.node is None:
            message = (
                f"`{name.text}` cannot be read here, since it is known only as the script runs"
            )
            raise reject("bad-scalar", message, name.span)
        if scalar not in self._input.scalars:
            site = self.context.here
            columns = tuple((self.context.fresh("s"), value) for _, value in passing(scalar))
            renamed = nodes.Project(scalar, columns, site=site, alias=name.text)
            self.advance(nodes.WithScalar(self.node, renamed, site=site))
            row = Row.of_columns(f"`{name.text}`", scalar.schema, renamed.schema.names)
            self._input.scalars[scalar] = renamed, row
        return self._input.scalars[scalar][1]

    def once(self, value: Expr) -> Column | None:
        """Evaluates an expression that reads only one scalar, before that is given to each row."""
        for scalar, _ in self._input.scalars.values():
            if value.columns and value.columns <= {*scalar.schema.names}:
                name, site = self.context.fresh("s"), self.context.here
                made = nodes.Project(scalar, ((name, value),), site=site, alias=scalar.alias)
                self.advance(nodes.WithScalar(self.node, made, site=site))
                return Column(name, value.type)
        return None

    def computed(self, value: Expr) -> Column:
        """Evaluates an expression once for each row, here and now."""
        name = self.context.fresh("v")
        self.advance(self.project((*passing(self.node), (name, value))))
        return Column(name, value.type)

    def project(self, columns: Iterable[tuple[str, Expr]]) -> Node:
        columns = tuple(columns)
        if columns == passing(self.node):
            return self.node
        below = self.context.anew(self.node, (value for _, value in columns))
        return nodes.Project(below, columns, site=self.context.here)

    def filter(self, predicate: Expr) -> Node:
        return nodes.Filter(
            self.context.anew(self.node, [predicate]), predicate, site=self.context.here
        )

    def anew(self) -> Node:
        """The input, for a step that has to run again in every round of a loop."""
        return self.context.anew(self.node)
