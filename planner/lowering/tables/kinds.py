"""The kinds of table. Each takes the emitted rows, and gives groups and the columns to show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from mrflow.planner.nodes import Filter, Flatten, Group, Measure, Node, Placement, Project, passing
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import DOUBLE, FLOATS, LONG, UNTYPED, Bag, Tuple, Type
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.aggregates import tables as kernels
from mrflow.runtime.expressions.aggregates.base import Aggregate, Count
from mrflow.runtime.expressions.aggregates.bootstrap import Bootstrap
from mrflow.runtime.expressions.aggregates.distinct import (
    DistinctSample,
    DistinctValues,
    HyperLogLog,
)
from mrflow.runtime.expressions.aggregates.frequent import Frequent
from mrflow.runtime.expressions.aggregates.numbers import total_type
from mrflow.runtime.expressions.aggregates.quantiles import Points, SketchedPoints
from mrflow.runtime.expressions.aggregates.ranking import ByWeight, FirstN
from mrflow.runtime.expressions.bags import BagSort
from mrflow.runtime.expressions.tree import (
    Case,
    Column,
    Expr,
    Function,
    IsNull,
    Literal,
    MakeTuple,
    get_field,
)
from mrflow.runtime.functions import Env, cast, compare
from mrflow.runtime.functions.aggregates import registers
from mrflow.runtime.functions.declare import call
from mrflow.runtime.functions.elements import element_of, fields_of
from mrflow.runtime.functions.totals import Total, as_number

VALUE, WEIGHT, _RESULT = hidden("value"), hidden("weight"), hidden("result")
_ONE = Literal(1, LONG)
_ANY_SIZE = range(1, 1_000_000_001)
_MOST_ROWS = 100_000  # For the kinds that give this many rows for an index with a single emit.

Shown = tuple[Node, Sequence[Expr]]  # A node with the index columns, and the table's others.
Check = Callable[[Expr, str, Env], Expr]  # Takes the table's name; may convert or reject.


@frozen
class Emits:
    """Rows with the index columns, `VALUE` and perhaps `WEIGHT`. The last two are never null."""

    table: str
    rows: Node
    index: tuple[str, ...]
    size: int
    env: Env
    draw: Callable[[Node], tuple[Node, Expr]]  # Gives each row a number from 0 to 1.

    @property
    def value(self) -> Column:
        return self.rows.column(VALUE)

    @property
    def weight(self) -> Column:
        return self.rows.column(WEIGHT)

    def group(self, *measures: Measure, always_a_row: bool = False) -> Node:
        whole = always_a_row and not self.index
        return Group(self.rows, self.index, measures, always_a_row=whole, site=self.env.site)

    def reduced(self, aggregate: Aggregate, argument: Expr) -> Node:
        return self.group(Measure(_RESULT, aggregate, argument))

    def per_value(self, *measures: Measure) -> Emits:
        """A row for each distinct value, on the reducer of its index, ready to be grouped again.

        A plain group spills, so an index may have more distinct values than memory holds.
        """
        keys, placement = (*self.index, VALUE), Placement(keys=self.index)
        return replace(self, rows=Group(self.rows, keys, measures, placement, site=self.env.site))

    def flattened(self, node: Node, change: Callable[[Expr], Expr] | None = None) -> Node:
        """A row for each element of the result of `reduced`."""
        if change is not None:
            columns = (*passing(node, self.index), (_RESULT, change(node.column(_RESULT))))
            node = Project(node, columns, site=self.env.site)
        return Flatten(node, _RESULT, site=self.env.site)

    def call(self, function: Function, type_: Type, *arguments: Expr) -> Expr:
        return call(function, arguments, type_, self.env)


def _tuple(**fields: Expr) -> MakeTuple:
    return MakeTuple(tuple(fields), tuple(fields.values()))


def _element(node: Node) -> Shown:
    return node, [node.column(_RESULT)]


def _fields(node: Node) -> Shown:
    return node, fields_of(node.column(_RESULT))


def _leaves(value: Expr) -> list[Expr]:
    """The numbers in a value, which may be a tuple of them."""
    if not isinstance(value.type, Tuple):
        return [value]
    return [leaf for field in fields_of(value) for leaf in _leaves(field)]


def _shaped(type_: Type, leaves: Iterator[Expr]) -> Expr:
    """The inverse of `_leaves`."""
    if not isinstance(type_, Tuple):
        return next(leaves)
    return MakeTuple(type_.names, tuple(_shaped(field.type, leaves) for field in type_))


def _widened(number: Expr, env: Env) -> Expr:
    """In a type whose sums cannot overflow. For the widest numbers, only a double is one."""
    return cast(number, total_type(number.type) or DOUBLE, env)


def _narrowed(total: Expr, original: Type, env: Env) -> Expr:
    return total if total.type in FLOATS else Total(original, env).finish(total)


def _sum(emits: Emits) -> Shown:
    leaves = {hidden(f"sum{n}"): leaf for n, leaf in enumerate(_leaves(emits.value))}
    totals = {name: Total(leaf.type, emits.env) for name, leaf in leaves.items()}
    measures = (Measure(name, totals[name].aggregate, leaf) for name, leaf in leaves.items())
    node = emits.group(*measures, always_a_row=True)
    sums = (total.finish(node.column(name)) for name, total in totals.items())
    return node, [_shaped(emits.value.type, sums)]


def _collection(emits: Emits) -> Shown:
    return emits.rows, [emits.value]


def _set(emits: Emits) -> Shown:
    # One value too many is kept, so that a split that overflows makes the whole overflow.
    values = DistinctValues(Bag(emits.value.type), most=emits.size + 1)

    def checked(bag: Expr) -> Expr:
        function = Function("within_size", kernels.within_size, (emits.size, emits.table))
        kept = emits.call(function, bag.type, bag)
        element = element_of(kept)
        return BagSort(kept, element.name, (element,), (False,))

    return _element(emits.flattened(emits.reduced(values, emits.value), checked))


def _by_weight(emits: Emits, weight: Expr, greatest: bool) -> Shown:
    pair = _tuple(value=emits.value, weight=weight)
    best = ByWeight(Bag(pair.type), emits.size, (greatest, False))
    return _fields(emits.flattened(emits.reduced(best, pair)))


def _maximum(emits: Emits) -> Shown:
    return _by_weight(emits, emits.weight, greatest=True)


def _minimum(emits: Emits) -> Shown:
    return _by_weight(emits, emits.weight, greatest=False)


def _top(emits: Emits) -> Shown:
    total = Total(emits.weight.type, emits.env)
    totals = emits.per_value(Measure(WEIGHT, total.aggregate, emits.weight))
    return _by_weight(totals, total.finish(totals.weight), greatest=True)


def _approx_top(emits: Emits) -> Shown:
    weight = _widened(emits.weight, emits.env)
    sketch = Frequent(emits.value.type, weight.type, emits.size)
    counter = _tuple(value=emits.value, weight=weight, credit=weight)
    node, (value, total) = _fields(emits.flattened(emits.reduced(sketch, counter)))
    return node, [value, _narrowed(total, emits.weight.type, emits.env)]


def _unique(emits: Emits) -> Shown:
    return _element(emits.per_value().group(Measure(_RESULT, Count(), _ONE), always_a_row=True))


def _approx_unique(emits: Emits) -> Shown:
    sketch = Measure(_RESULT, HyperLogLog(), registers(emits.value, emits.env))
    return _element(emits.group(sketch, always_a_row=True))


def _quantile(emits: Emits) -> Shown:
    counts = emits.per_value(Measure(WEIGHT, Count(), _ONE))
    points = Points(emits.value.type, emits.size)
    pair = _tuple(value=counts.value, weight=counts.weight)
    return _fields(emits.flattened(counts.reduced(points, pair)))


def _approx_quantile(emits: Emits) -> Shown:
    sketch = SketchedPoints(Points(emits.value.type, emits.size))
    return _fields(emits.flattened(emits.reduced(sketch, _tuple(value=emits.value, weight=_ONE))))


def _drawn(emits: Emits, draw: Expr) -> Shown:
    """The emits with the smallest draws, which is fair to splits of any size."""
    first = FirstN(Bag(emits.value.type), emits.size, (False,))
    return _element(emits.flattened(emits.reduced(first, _tuple(value=emits.value, draw=draw))))


def _sample(emits: Emits) -> Shown:
    rows, draw = emits.draw(emits.rows)
    return _drawn(replace(emits, rows=rows), draw)


def _weighted_sample(emits: Emits) -> Shown:
    env, weight = emits.env, cast(emits.weight, DOUBLE, emits.env)
    drawable = Filter(emits.rows, compare(">", weight, Literal(0.0, DOUBLE), env), site=env.site)
    rows, draw = emits.draw(drawable)
    draw = emits.call(Function("race", kernels.race), DOUBLE, draw, weight)
    return _drawn(replace(emits, rows=rows), draw)


def _distinct_values(emits: Emits) -> Node:
    # The index goes into the hash, so that each index draws its own sample.
    names = (*emits.index, VALUE)
    key = MakeTuple(names, tuple(map(emits.rows.column, names)))
    draw = emits.call(Function("draw", kernels.draws, eager=True), LONG, key)
    weight = _widened(emits.weight, emits.env)
    sample = DistinctSample(emits.value.type, weight.type, emits.size)
    return emits.reduced(sample, _tuple(draw=draw, value=emits.value, weight=weight))


def _distinct_sample(emits: Emits) -> Shown:
    node, (value, total) = _fields(emits.flattened(_distinct_values(emits)))
    return node, [value, _narrowed(total, emits.weight.type, emits.env)]


def _inverse_histogram(emits: Emits) -> Shown:
    def shares(sample: Expr) -> Expr:
        weight = get_field(element_of(sample), "weight").type
        result = Bag(Tuple.of([("weight", weight), ("share", DOUBLE)]))
        return emits.call(Function("shares", kernels.shares, eager=True), result, sample)

    node, (total, share) = _fields(emits.flattened(_distinct_values(emits), shares))
    return node, [_narrowed(total, emits.weight.type, emits.env), share]


def _bootstrap_sum(emits: Emits) -> Shown:
    leaves = _leaves(emits.value)
    wide = {f"sum{n}": _widened(leaf, emits.env) for n, leaf in enumerate(leaves)}
    resampled = Bootstrap(_tuple(**wide).type, emits.size)
    rows, draw = emits.draw(emits.rows)
    tag = emits.call(Function("tag", Bootstrap.tag), LONG, draw)
    emits, argument = replace(emits, rows=rows), _tuple(replicate=tag, **wide)
    node, (replicate, *totals) = _fields(emits.flattened(emits.reduced(resampled, argument)))
    sums = (_narrowed(t, leaf.type, emits.env) for t, leaf in zip(totals, leaves, strict=True))
    return node, [replicate, _shaped(emits.value.type, sums)]


def _anything(value: Expr, table: str, env: Env) -> Expr:
    return value


def _number(value: Expr, table: str, env: Env) -> Expr:
    return as_number(f"table `{table}`", value, env)


def _numbers(value: Expr, table: str, env: Env) -> Expr:
    """A number, or a tuple of them."""
    leaves = _leaves(value)
    if not leaves:
        raise BindError(f"table `{table}` needs numbers, not an empty tuple")
    numbers = [_number(leaf, table, env) for leaf in leaves]
    if numbers == leaves:
        return value
    shaped = _shaped(value.type, iter(numbers))
    return Case((IsNull(value),), (Literal(None, shaped.type),), shaped)


def _comparable(value: Expr, table: str, env: Env) -> Expr:
    return _number(value, table, env) if value.type == UNTYPED else value


def _share(weight: Expr, table: str, env: Env) -> Expr:
    weight = _number(weight, table, env)
    function = Function("checked", kernels.checked_weight, (table,), can_fail=True, template="{}")
    return call(function, (weight,), weight.type, env)


@frozen
class Kind:
    build: Callable[[Emits], Shown]
    columns: tuple[str, ...] = ("value",)
    sizes: range | None = _ANY_SIZE
    check_value: Check = _anything
    check_weight: Check | None = None  # None if it takes no weight.
    needs_weight: bool = False  # Otherwise an emit without one weighs 1.
    by_value: bool = False  # Whether it brings equal values together.


_WEIGHED = ("value", "weight")
_POINTS = Kind(_quantile, ("point", "value"), range(2, _MOST_ROWS + 1), _comparable, by_value=True)

# By name, and whether it is APPROX.
KINDS: dict[tuple[str, bool], Kind] = {
    ("sum", False): Kind(_sum, sizes=None, check_value=_numbers),
    ("collection", False): Kind(_collection, sizes=None),
    ("set", False): Kind(_set, by_value=True),
    ("maximum", False): Kind(_maximum, _WEIGHED, check_weight=_comparable, needs_weight=True),
    ("minimum", False): Kind(_minimum, _WEIGHED, check_weight=_comparable, needs_weight=True),
    ("top", False): Kind(_top, _WEIGHED, check_weight=_number, by_value=True),
    ("top", True): Kind(_approx_top, _WEIGHED, check_weight=_share, by_value=True),
    ("unique", False): Kind(_unique, sizes=None, by_value=True),
    ("unique", True): Kind(_approx_unique, sizes=None, by_value=True),
    ("quantile", False): _POINTS,
    ("quantile", True): replace(_POINTS, build=_approx_quantile),
    ("sample", False): Kind(_sample),
    ("weightedsample", False): Kind(_weighted_sample, check_weight=_share, needs_weight=True),
    ("distinctsample", False): Kind(
        _distinct_sample, _WEIGHED, check_weight=_number, by_value=True
    ),
    ("inversehistogram", False): Kind(
        _inverse_histogram, ("weight", "share"), check_weight=_number, by_value=True
    ),
    ("bootstrapsum", False): Kind(
        _bootstrap_sum, ("replicate", "value"), range(1, _MOST_ROWS + 1), _numbers
    ),
}
