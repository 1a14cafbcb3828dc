"""The typed expression tree. Each node says how it turns into Polars in a `Evaluator`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import field, fields, replace
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BOOLEAN, DATE, Bag, Map, OpenTuple, Tuple, Type
from mrflow.runtime.data.batches import Site, col, field_of, shown

if TYPE_CHECKING:
    from mrflow.runtime.expressions.scope import Evaluator

_LONGEST_CHAIN = 32  # Polars takes time and memory by the square of a chain of conditions.


@frozen
class Expr:
    """An immutable, typed node.

    Children are the fields that hold an `Expr` or a tuple of them. Subtrees are often shared, so
    whatever is derived from them is cached; a plain walk could take exponential time.
    """

    if TYPE_CHECKING:
        # A field in some subclasses and derived in others.
        @property
        def type(self) -> Type: ...

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        """One value per row. Only `Evaluator.value` calls this."""
        raise NotImplementedError

    @cached_property
    def children(self) -> tuple[Expr, ...]:
        found: list[Expr] = []
        for value in self._parts():
            items = value if isinstance(value, tuple) else (value,)
            found += [item for item in items if isinstance(item, Expr)]
        return tuple(found)

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        """This node with `change` applied to each child."""
        changed: dict[str, Any] = {}
        for f in fields(self):
            old = getattr(self, f.name)
            if isinstance(old, Expr):
                if (new := change(old)) is not old:
                    changed[f.name] = new
            elif isinstance(old, tuple) and old and isinstance(old[0], Expr):
                items = tuple(change(item) for item in old)
                if any(a is not b for a, b in zip(items, old, strict=True)):
                    changed[f.name] = items
        return replace(self, **changed) if changed else self

    def simplified(self) -> Expr:
        """What it comes to, now that its children have changed."""
        return self

    @cached_property
    def columns(self) -> frozenset[str]:
        """The columns that it reads."""
        return frozenset().union(*(child.columns for child in self.children))

    @cached_property
    def can_fail(self) -> bool:
        """Whether some row could become a bad record here."""
        return any(child.can_fail for child in self.children)

    @cached_property
    def volatile(self) -> bool:
        """Whether the same row could give another value, or leave a trace, if evaluated again."""
        return any(child.volatile for child in self.children)

    @cached_property
    def warns(self) -> bool:
        """Whether it may count warnings, and so must not see rows that stand for others."""
        return any(child.warns for child in self.children)

    @property
    def movable(self) -> bool:
        """Whether it may be evaluated on more or fewer rows than the script says."""
        return not (self.can_fail or self.volatile)

    def _parts(self) -> Any:
        return self._identity(self)  # type: ignore[attr-defined]  # `frozen` adds it.

    @cached_property
    def _hash(self) -> int:
        return hash(self._parts())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Expr)
            and self.__class__ is other.__class__
            and self._hash == other._hash
            and self._parts() == other._parts()
        )

    def __getstate__(self) -> dict[str, Any]:
        # The cached hash would be wrong in another process.
        return {f.name: getattr(self, f.name) for f in fields(self)}


@frozen
class Column(Expr):
    name: str
    type: Type = field()

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset({self.name})

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return col(self.name)

    def __str__(self) -> str:
        return shown(self.name)


@frozen
class Literal(Expr):
    """A Python value as Polars takes it: a dict for a tuple or a map, a list for a bag."""

    value: Any
    type: Type = field()

    def _parts(self) -> tuple[Any, ...]:
        return (repr(self.value), self.type)  # Tells 0.0 from -0.0, and hashes a list.

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return self._constant

    @cached_property
    def _constant(self) -> pl.Expr:
        # Given a date or a decimal, Polars imports NumPy, which a short run would notice.
        if isinstance(self.value, date) and self.type == DATE:
            return pl.lit((self.value - date(1970, 1, 1)).days, dtype=self.type.dtype)
        if isinstance(self.value, Decimal):
            return pl.lit(f"{self.value:f}", dtype=self.type.dtype)
        if self.value is not None and isinstance(self.type, Tuple | OpenTuple | Bag | Map):
            return pl.lit(pl.Series([self.value], dtype=self.type.dtype)).first()
        return pl.lit(self.value, dtype=self.type.dtype)

    def __str__(self) -> str:
        if self.value is None or isinstance(self.value, bool):
            return {None: "null", True: "true", False: "false"}[self.value]
        return repr(self.value) if isinstance(self.value, str | bytes) else str(self.value)


@frozen
class Checked:
    """What a kernel returns when some rows may have no answer. It never raises for a row."""

    value: pl.Expr | pl.Series
    failed: pl.Expr | pl.Series  # Null counts as false.
    cause: str | pl.Series  # Free of the row's data, so that bad records are counted by it.
    detail: pl.Expr | pl.Series | None = None  # The value at fault, or a traceback.
    hint: str | None = None
    warning: bool = False  # The rows are only counted, and keep their `value`.


@frozen
class Function:
    """An operator, cast or function, already chosen for the types of its arguments.

    The kernel is called with one `pl.Expr` per argument and then the `options`, and returns a
    `pl.Expr` of the call's type or a `Checked`. An `eager` kernel takes and returns `pl.Series`,
    and sees only the rows that reach it; one without arguments is given a series of nulls.
    """

    name: str
    kernel: Callable[..., Any]
    options: tuple[Hashable, ...] = ()
    can_fail: bool = False
    eager: bool = False
    volatile: bool = False
    warns: bool = False
    # The kernel mentions an argument several times, so the arguments are computed first.
    rereads: bool = False
    # The result is a tuple, and the kernel may be told in a last option which fields to make.
    takes_fields: bool = False
    template: str | None = field(default=None, compare=False)  # Such as "({} + {})".


@frozen
class Call(Expr):
    function: Function
    arguments: tuple[Expr, ...]
    type: Type = field()
    site: Site | None = field(default=None, compare=False)

    @cached_property
    def can_fail(self) -> bool:
        return self.function.can_fail or any(a.can_fail for a in self.arguments)

    @cached_property
    def volatile(self) -> bool:
        return self.function.volatile or any(a.volatile for a in self.arguments)

    @cached_property
    def warns(self) -> bool:
        return self.function.warns or any(a.warns for a in self.arguments)

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        function = self.function
        if function.eager:
            return scope.call_eagerly(self)
        values = [scope.value(argument) for argument in self.arguments]
        if function.can_fail or function.rereads:
            values = [scope.share(value) for value in values]
        return scope.accept(function.kernel(*values, *function.options), self.site)

    def __str__(self) -> str:
        if self.function.template:
            return self.function.template.format(*self.arguments)
        shown_arguments = [*map(str, self.arguments), *map(repr, self.function.options)]
        return f"{self.function.name}({', '.join(shown_arguments)})"


@frozen
class MakeTuple(Expr):
    names: tuple[str, ...]
    values: tuple[Expr, ...]
    borrowed: bool = field(default=False, compare=False)  # As `Tuple` has it.

    @cached_property
    def type(self) -> Tuple:
        row = Tuple.of(zip(self.names, (value.type for value in self.values), strict=True))
        return replace(row, borrowed=self.borrowed)

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        if not self.values:
            return Literal({}, self.type).evaluate(scope)
        pairs = zip(self.names, self.values, strict=True)
        return pl.struct([scope.value(value).alias(name) for name, value in pairs])

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.values))})"


@frozen
class GetField(Expr):
    """Build it with `get_field`."""

    of: Expr
    name: str

    @cached_property
    def type(self) -> Type:
        assert isinstance(self.of.type, Tuple)
        return self.of.type[self.name]

    def simplified(self) -> Expr:
        return get_field(self.of, self.name)

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        assert isinstance(self.of.type, Tuple)
        return field_of(scope.value(self.of), self.of.type.names, self.name)

    def __str__(self) -> str:
        return f"{self.of}.{shown(self.name)}"


def get_field(of: Expr, name: str) -> Expr:
    """A field of a tuple, without building a tuple only to take it apart."""
    if isinstance(of, MakeTuple) and of.movable:
        return of.values[of.names.index(name)]
    if isinstance(of, Case) and isinstance(of.otherwise, MakeTuple) and of.movable:
        value = get_field(of.otherwise, name)
        if of.results == (Literal(None, of.type),):
            return Case(of.conditions, (Literal(None, value.type),), value)
    return GetField(of, name)


@frozen
class Case(Expr):
    """The result of the first true condition. A row evaluates nothing past its own branch."""

    conditions: tuple[Expr, ...]
    results: tuple[Expr, ...]
    otherwise: Expr

    @property
    def type(self) -> Type:
        return self.otherwise.type

    def simplified(self) -> Expr:
        never = all(isinstance(each, Literal) and not each.value for each in self.conditions)
        return self.otherwise if never else self

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        branches = []
        with scope.narrowing() as narrow:
            for condition, result in zip(self.conditions, self.results, strict=True):
                holds = scope.value(condition).fill_null(False)
                if self.movable:
                    branches.append((holds, scope.value(result)))
                    continue
                holds = scope.share(holds)
                with scope.narrowing() as branch:
                    branch(holds)
                    branches.append((holds, scope.value(result)))
                narrow(~holds)
            value = scope.value(self.otherwise)
        for start in reversed(range(0, len(branches), _LONGEST_CHAIN)):
            chain: Any = pl
            for holds, then in branches[start : start + _LONGEST_CHAIN]:
                chain = chain.when(holds).then(then)
            value = scope.share(chain.otherwise(value)) if start else chain.otherwise(value)
        return value

    def __str__(self) -> str:
        pairs = zip(self.conditions, self.results, strict=True)
        branches = " ".join(f"WHEN {condition} THEN {result}" for condition, result in pairs)
        return f"CASE {branches} ELSE {self.otherwise} END"


@frozen
class _ShortCircuit(Expr):
    """Operands of one type, from the left. A row stops at the operand that settles it."""

    operands: tuple[Expr, ...]

    @property
    def type(self) -> Type:
        return self.operands[0].type

    def _values(self, scope: Evaluator, undecided: Callable[[pl.Expr], pl.Expr]) -> list[pl.Expr]:
        if all(operand.movable for operand in self.operands[1:]):
            return [scope.value(operand) for operand in self.operands]
        values = []
        with scope.narrowing() as narrow:
            for operand in self.operands:
                values.append(scope.share(scope.value(operand)))
                narrow(undecided(values[-1]))
        return values


@frozen
class And(_ShortCircuit):
    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return pl.all_horizontal(self._values(scope, lambda value: value.fill_null(True)))

    def __str__(self) -> str:
        return f"({' AND '.join(map(str, self.operands))})"


@frozen
class Or(_ShortCircuit):
    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return pl.any_horizontal(self._values(scope, lambda value: ~value.fill_null(False)))

    def __str__(self) -> str:
        return f"({' OR '.join(map(str, self.operands))})"


@frozen
class Coalesce(_ShortCircuit):
    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return pl.coalesce(self._values(scope, lambda value: value.is_null()))

    def __str__(self) -> str:
        return f"COALESCE({', '.join(map(str, self.operands))})"


@frozen
class IsNull(Expr):
    operand: Expr
    type: ClassVar[Type] = BOOLEAN

    def simplified(self) -> Expr:
        made = isinstance(self.operand, MakeTuple) and self.operand.movable
        return Literal(False, BOOLEAN) if made else self

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return scope.value(self.operand).is_null()

    def __str__(self) -> str:
        return f"({self.operand} IS NULL)"


@frozen
class Try(Expr):
    """Null in place of a bad record."""

    operand: Expr

    @property
    def type(self) -> Type:
        return self.operand.type

    @cached_property
    def can_fail(self) -> bool:
        return False

    def evaluate(self, scope: Evaluator) -> pl.Expr:
        return scope.attempt(self.operand)

    def __str__(self) -> str:
        return f"TRY({self.operand})"


def all_of(conditions: tuple[Expr, ...]) -> Expr:
    return conditions[0] if len(conditions) == 1 else And(conditions)


def conjuncts(condition: Expr) -> tuple[Expr, ...]:
    if isinstance(condition, And):
        return tuple(part for operand in condition.operands for part in conjuncts(operand))
    return (condition,)


def only_if(condition: Expr, value: Expr) -> Expr:
    """The value, or null."""
    return Case((condition,), (value,), Literal(None, value.type))


def walk(*roots: Expr) -> Iterator[Expr]:
    """Each distinct subtree once, parents first."""
    seen: set[Expr] = set()
    stack = list(reversed(roots))
    while stack:
        if (expr := stack.pop()) not in seen:
            seen.add(expr)
            yield expr
            stack += reversed(expr.children)


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """Replaces whole subtrees, outermost first."""
    done = dict(replacements)

    def visit(old: Expr) -> Expr:
        if old not in done:
            new = old.map(visit)
            done[old] = old if new is old else new.simplified()
        return done[old]

    return visit(expr)


@lru_cache(maxsize=1 << 14)
def _column(name: str, type_: Type, _: int) -> Column:
    return Column(name, type_)


def column(name: str, type_: Type) -> Column:
    """One object for all the steps that hand a column on, so that what it derives is shared."""
    return _column(name, type_, id(type_))
