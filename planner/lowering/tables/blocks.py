"""A block of locals, IF, FOR and EMIT in; for each EMIT, a node with the rows it emits out.

The block becomes one trunk of projections, in which an IF is only a column that guards others. The
emits branch from the end of the trunk. So the input is read once, each local is computed once, and
a row that fails anywhere in the block reaches no table. A FOR flattens the end of the trunk, and
its body is a trunk of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from mrflow.grammar import syntax
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.expressions import condition, value
from mrflow.planner.lowering.scope import Scope
from mrflow.planner.nodes import Filter, Flatten, Node, Project, passing
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BOOLEAN, Bag
from mrflow.runtime.data.batches import Site
from mrflow.runtime.expressions.bags import EachElement
from mrflow.runtime.expressions.tree import (
    Case,
    Column,
    Expr,
    IsNull,
    Literal,
    only_if,
    substitute,
    walk,
)
from mrflow.runtime.functions.elements import as_bag, only_field

TRUE, FALSE = Literal(True, BOOLEAN), Literal(False, BOOLEAN)

# Checks an EMIT against its table, and gives its indices, value and weight.
Arguments = Callable[[Scope, syntax.Emit], Sequence[Expr]]


@frozen
class Emitted:
    """What one EMIT sends: expressions that cannot fail, over the rows of a node."""

    table: str
    rows: Node
    arguments: tuple[Expr, ...]
    site: Site


@frozen
class _Emit:
    table: str
    guard: Expr | None
    arguments: tuple[Expr, ...]
    site: Site


@dataclass
class _Trunk:
    """The block, or the body of a FOR. Nodes are built last, when all that it reads is known."""

    context: Context
    outer: _Trunk | None = None
    own: set[str] = field(default_factory=set)  # The columns that the outer trunk lacks.
    columns: list[tuple[str, Expr, Site]] = field(default_factory=list)
    emits: list[_Emit] = field(default_factory=list)
    loops: list[_Loop] = field(default_factory=list)

    def computed(self, expr: Expr, guard: Expr | None, site: Site, stem: str) -> Expr:
        """Evaluates an expression once for each row that passes the guard."""
        if isinstance(expr, Column | Literal):
            return expr
        expr = self.hoisted(expr, site)
        name = self.context.fresh(stem)
        self.own.add(name)
        guarded = expr if guard is None or expr.movable else only_if(guard, expr)
        self.columns.append((name, guarded, site))
        return Column(name, expr.type)

    def hoisted(self, expr: Expr, site: Site) -> Expr:
        """Moves functions of outer bags out of a FOR, which would copy those for each element."""
        if self.outer is None:
            return expr
        inner = self.own | {part.variable for part in walk(expr) if isinstance(part, EachElement)}
        moved: dict[Expr, Expr] = {
            part: self.outer.computed(part, None, site, "outer")
            for part in walk(expr)
            if part.movable
            and part.columns.isdisjoint(inner)
            and any(isinstance(child.type, Bag) for child in part.children)
        }
        return substitute(expr, moved)

    def build(self, node: Node) -> Iterator[Emitted]:
        for layer in self._layers():
            added = tuple((name, expr) for name, expr, _ in layer)
            node = Project(node, passing(node) + added, site=layer[0][2])
        for emit in self.emits:
            yield Emitted(emit.table, where(node, emit.guard, emit.site), emit.arguments, emit.site)
        for loop in self.loops:
            rows = where(node, loop.guard, loop.site)
            rows = Project(rows, (*passing(rows), (loop.element, loop.bag)), site=loop.site)
            yield from loop.body.build(Flatten(rows, loop.element, site=loop.site))

    def _layers(self) -> Iterator[list[tuple[str, Expr, Site]]]:
        """Runs of columns that do not read one another, and so can share a projection."""
        layer: list[tuple[str, Expr, Site]] = []
        for column in self.columns:
            if any(name in column[1].columns for name, _, _ in layer):
                yield layer
                layer = []
            layer.append(column)
        if layer:
            yield layer


@frozen
class _Loop:
    guard: Expr
    bag: Expr
    element: str
    body: _Trunk
    site: Site


def where(node: Node, predicate: Expr | None, site: Site) -> Node:
    return node if predicate is None else Filter(node, predicate, site=site)


def unless(conditions: Sequence[Expr], otherwise: Expr | None = None) -> Expr:
    """False where any condition is true, and elsewhere `otherwise`, or true."""
    return Case(tuple(conditions), (FALSE,) * len(conditions), otherwise or TRUE)


def lower_block(
    context: Context, block: syntax.EmitBlock, source: Node, arguments: Arguments
) -> list[Emitted]:
    scope, trunk = Scope.over(context, source), _Trunk(context)
    _Walker(trunk, arguments).actions(block.body, scope, guard=None)
    return list(trunk.build(scope.node))


@frozen
class _Walker:
    """Adds actions to a trunk. A guard is true for the rows that reach them; None for all."""

    trunk: _Trunk
    arguments: Arguments

    def actions(self, body: Sequence[syntax.Action], scope: Scope, guard: Expr | None) -> None:
        self._doubt_last_local(body, scope)
        for action in body:
            site = self.trunk.context.site(action.span)
            match action:
                case syntax.Local():
                    scope = self._local(action, scope, guard, site)
                case syntax.Emit():
                    self._emit(action, scope, guard, site)
                case syntax.If():
                    self._if(action, scope, guard, site)
                case syntax.For():
                    self._for(action, scope, guard, site)

    def _doubt_last_local(self, body: Sequence[syntax.Action], outer: Scope) -> None:
        """`FOR (x IN b) { total = total + x; }` looks as if it adds up."""
        if body and isinstance(last := body[-1], syntax.Local) and outer.find(last.name):
            name = last.name.text
            message = f"this `{name}` ends at the closing brace, and the outer one keeps its value"
            hint = "to choose a value use `condition ? a : b`, and to add up a bag use SUM"
            self.trunk.context.warn("unused-local", message, last.name.span, hint)

    def _local(self, local: syntax.Local, scope: Scope, guard: Expr | None, site: Site) -> Scope:
        assert isinstance(local.value, syntax.Expr)  # The grammar allows no operator here.
        name = local.name.text
        column = self.trunk.computed(value(scope, local.value), guard, site, name)
        return scope.with_local(name, column)

    def _emit(self, emit: syntax.Emit, scope: Scope, guard: Expr | None, site: Site) -> None:
        # What cannot fail is left to the branch, which has only the rows that are emitted.
        arguments = tuple(
            self.trunk.hoisted(expr, site)
            if expr.movable
            else self.trunk.computed(expr, guard, site, emit.table.text)
            for expr in self.arguments(scope, emit)
        )
        self.trunk.emits.append(_Emit(emit.table.text, guard, arguments, site))

    def _if(self, choice: syntax.If, scope: Scope, guard: Expr | None, site: Site) -> None:
        for number, (test, body) in enumerate(choice.branches, start=1):
            holds = condition(scope, test)
            holds = holds if guard is None else only_if(guard, holds)
            holds = self.trunk.computed(holds, None, site, "if")
            self.actions(body, scope, holds)
            if number < len(choice.branches) or choice.otherwise:
                guard = self.trunk.computed(unless([holds], guard), None, site, "else")
        self.actions(choice.otherwise, scope, guard)

    def _for(self, loop: syntax.For, scope: Scope, guard: Expr | None, site: Site) -> None:
        context = self.trunk.context
        with located(loop.bag.span):
            bag = as_bag("FOR", value(scope, loop.bag), context.env(loop.bag.span))
        bag = self.trunk.computed(bag, guard, site, "bag")
        assert isinstance(bag.type, Bag)
        element = Column(context.fresh(loop.variable.text), bag.type.element)
        body = _Trunk(context, self.trunk, {element.name})
        # Flattening would give a null bag one element.
        self.trunk.loops.append(_Loop(unless([IsNull(bag)], guard), bag, element.name, body, site))
        scope = scope.with_local(loop.variable.text, only_field(element))
        replace(self, trunk=body).actions(loop.body, scope, guard=None)
