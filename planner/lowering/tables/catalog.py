"""A script's tables: their declarations, what has been emitted to them, and their relations."""

from dataclasses import dataclass, field, replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject, suggestion
from mrflow.planner.lowering.chance import drawn
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.expressions import value, whole_number
from mrflow.planner.lowering.scope import Scope
from mrflow.planner.lowering.tables.blocks import Emitted, lower_block, unless, where
from mrflow.planner.lowering.tables.kinds import KINDS, VALUE, WEIGHT, Emits, Kind
from mrflow.planner.nodes import Node, Project, Union
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import LONG, NULL, Type
from mrflow.runtime.expressions.tree import Column, Expr, IsNull, Literal, MakeTuple
from mrflow.runtime.functions import cast, common_type
from mrflow.runtime.functions.elements import bound
from mrflow.runtime.functions.shapes import canonical


@dataclass
class _Table:
    declared: syntax.Table
    kind: Kind
    size: int
    types: list[Type] = field(default_factory=list)  # Of the indices, value and weight so far.
    emitted: list[Emitted] = field(default_factory=list)
    relation: Node | None = None

    @property
    def name(self) -> str:
        return self.declared.name.text

    @property
    def index(self) -> tuple[str, ...]:
        return tuple(name.text for name in self.declared.indices)


class Tables:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._tables: dict[str, _Table] = {}

    def declare(self, table: syntax.Table) -> None:
        if table.name.text in self._tables:
            message = f"the table `{table.name.text}` is already declared"
            raise reject("duplicate-table", message, table.name.span)
        kind = _kind_of(table)
        taken = set(kind.columns)
        for name in table.indices:
            if name.text in taken:
                message = f"the table would have two columns named `{name.text}`"
                raise reject("duplicate-field", message, name.span, "give the index another name")
            taken.add(name.text)
        self._tables[table.name.text] = _Table(table, kind, self._size(table, kind))

    def emit(self, block: syntax.EmitBlock, source: Node) -> None:
        for emitted in lower_block(self._context, block, source, self._arguments):
            table = self._tables[emitted.table]
            table.emitted.append(emitted)
            table.relation = None
            self._context.namespace.aliases.pop(table.name, None)

    def relation(self, name: syntax.Name) -> Node:
        """The table as the emits so far have made it."""
        table = self._tables[name.text]
        if not table.emitted:
            raise reject(
                "empty-table",
                f"nothing has been emitted to `{name.text}`, so its columns have no types",
                name.span,
                "put a FOREACH that emits to it before this line",
            )
        if table.relation is None:
            with located(table.declared.span):
                table.relation = self._relation(table)
        return table.relation

    def _size(self, table: syntax.Table, kind: Kind) -> int:
        word = table.kind.text
        if kind.sizes is None:
            if table.size is not None:
                raise reject("table-size", f"a `{word}` table takes no size", table.size.span)
            return 0
        if table.size is None:
            hint = f"give it in parentheses, as in `{word}(10)`"
            raise reject("table-size", f"a `{word}` table needs a size", table.kind.span, hint)
        what = f"the size of a `{word}` table"
        size = whole_number(self._context, table.size, what, least=kind.sizes[0])
        if size > kind.sizes[-1]:
            raise reject("table-size", f"{what} is at most {kind.sizes[-1]:,}", table.size.span)
        return size

    def _arguments(self, scope: Scope, emit: syntax.Emit) -> list[Expr]:
        table = self._target(emit)
        kind, env = table.kind, self._context.env(emit.span)
        arguments = [value(scope, index) for index in emit.indices]
        spans = [index.span for index in (*emit.indices, emit.value, emit.weight or emit.value)]
        with located(emit.value.span):
            arguments.append(kind.check_value(value(scope, emit.value), table.name, env))
        if kind.check_weight is not None:
            weight = Literal(1, LONG) if emit.weight is None else value(scope, emit.weight)
            with located(spans[-1]):
                arguments.append(kind.check_weight(weight, table.name, env))
        table.types = table.types or [argument.type for argument in arguments]
        for n, (known, argument) in enumerate(zip(table.types, arguments, strict=True)):
            try:
                table.types[n] = common_type([known, argument.type], self._context.pig)
            except BindError:
                message = f"this is {argument.type}, but `{table.name}` was given {known} before"
                raise reject("type-mismatch", message, spans[n], "cast one of them") from None
        return arguments

    def _target(self, emit: syntax.Emit) -> _Table:
        name = emit.table.text
        if (table := self._tables.get(name)) is None:
            hint = suggestion(name, self._tables) or f"declare it: `TABLE {name}: sum;`"
            raise reject("unknown-table", f"there is no table `{name}`", emit.table.span, hint)
        if len(emit.indices) != len(table.index):
            wanted = f"is indexed by [{', '.join(table.index)}]" if table.index else "has no index"
            message = f"`{name}` {wanted}, and this EMIT gives {len(emit.indices) or 'none'}"
            raise reject("table-index", message, emit.table.span)
        word = table.declared.kind.text
        if emit.weight is not None and table.kind.check_weight is None:
            raise reject("table-weight", f"a `{word}` table takes no WEIGHT", emit.weight.span)
        if emit.weight is None and table.kind.needs_weight:
            hint = f"write `EMIT {name}{'[..]' if table.index else ''} <- value WEIGHT weight;`"
            raise reject("table-weight", f"a `{word}` table needs a WEIGHT", emit.span, hint)
        return table

    def _relation(self, table: _Table) -> Node:
        parts = [self._rows(table, emitted) for emitted in table.emitted]
        site = self._context.site(table.declared.span)
        rows = parts[0] if len(parts) == 1 else Union(tuple(parts), site=site)
        env = self._context.env(table.declared.span)

        def draw(node: Node) -> tuple[Node, Expr]:
            if (seed := self._context.seed) is None:
                return node, bound("RANDOM", env)
            return drawn(self._context, node, seed, next(self._context.draws))

        emits = Emits(table.name, rows, table.index, table.size, env, draw)
        node, results = table.kind.build(emits)
        columns = (
            *((name, node.column(name)) for name in table.index),
            *zip(table.kind.columns, results, strict=True),
        )
        return Project(node, columns, site=site, alias=table.name)

    def _rows(self, table: _Table, emitted: Emitted) -> Node:
        """The rows of one EMIT, in the types of the table, without null values and weights."""
        env = replace(self._context.env(table.declared.span), site=emitted.site)
        names = (*table.index, VALUE, WEIGHT)
        keys = (*table.index, VALUE) if table.kind.by_value else table.index
        columns = []
        for name, argument, type_ in zip(names, emitted.arguments, table.types, strict=False):
            expr = cast(argument, LONG if type_ == NULL else type_, env)
            columns.append((name, canonical(expr) if name in keys else expr))
        nulls = [
            IsNull(Column(name, expr.type))
            for name, expr in columns[len(table.index) :]
            if not _never_null(expr)
        ]
        rows = Project(emitted.rows, tuple(columns), site=emitted.site)
        return where(rows, unless(nulls) if nulls else None, emitted.site)


def _never_null(expr: Expr) -> bool:
    return isinstance(expr, MakeTuple) or (isinstance(expr, Literal) and expr.value is not None)


def _kind_of(table: syntax.Table) -> Kind:
    word = table.kind.text
    if (kind := KINDS.get((word, table.approximate))) is not None:
        return kind
    if (word, False) in KINDS:
        sketches = ", ".join(name for name, approximate in KINDS if approximate)
        message = f"a `{word}` table cannot be APPROX"
        raise reject("table-kind", message, table.kind.span, f"these can: {sketches}")
    words = [name for name, approximate in KINDS if not approximate]
    hint = suggestion(word, words) or f"the kinds are {', '.join(words)}"
    raise reject("table-kind", f"`{word}` is not a kind of table", table.kind.span, hint)
