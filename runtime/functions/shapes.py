"""Builds and takes apart bags, maps and tuples of unknown width. Nothing here converts a value."""

from collections.abc import Callable, Sequence

import polars as pl

from mrflow.runtime.core.types import BOOLEAN, STRING, Bag, Map, OpenTuple, Tuple, Type
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.bags import BagMap, BagSort
from mrflow.runtime.expressions.tree import (
    Call,
    Case,
    Column,
    Expr,
    Function,
    IsNull,
    Literal,
    MakeTuple,
    get_field,
)
from mrflow.runtime.functions.calls import shown_as


def position(row: Expr, n: int) -> Expr:
    """Field `n` of a tuple of unknown width, or null past its end."""
    assert isinstance(row.type, OpenTuple)
    return Call(Function("position", _nth, (n,), template=f"{{}}.${n}"), (row,), row.type.element)


def _nth(row: pl.Expr, n: int) -> pl.Expr:
    return row.list.get(n, null_on_oob=True)


def has_width(row: Expr, width: int) -> Expr:
    function = Function("has width", _has_width, (width,), template=f"(SIZE({{}}) == {width})")
    return Call(function, (row,), BOOLEAN)


def _has_width(row: pl.Expr, width: int) -> pl.Expr:
    return row.list.len() == width


def listed(items: Sequence[Expr], type_: Bag | OpenTuple) -> Expr:
    """A bag or an open tuple of items that have its element type."""
    if not items:
        return Literal([], type_)
    opening, closing = ("{{", "}}") if isinstance(type_, Bag) else ("(", ")")
    template = opening + ", ".join(["{}"] * len(items)) + closing
    return Call(Function("list", _list, template=template), tuple(items), type_)


def _list(*items: pl.Expr) -> pl.Expr:
    return pl.list(*items)


def retyped(expr: Expr, type_: Type) -> Expr:
    """The same values, as another type that Polars holds in the same way."""
    if expr.type == type_:
        return expr
    if isinstance(expr, Literal):
        return Literal(expr.value, type_)
    return Call(Function("retype", _same, template="{}"), (expr,), type_)


def _same(value: pl.Expr) -> pl.Expr:
    return value


def entry_bag(value: Type) -> Bag:
    return Bag(Tuple.of([("key", STRING), ("value", value)]))


def entries(map_: Expr) -> Expr:
    """A map as a bag of `(key, value)`."""
    assert isinstance(map_.type, Map)
    return Call(Function("ENTRIES", _entries), (map_,), entry_bag(map_.type.value))


def _entries(map_: pl.Expr) -> pl.Expr:
    return map_.map.entries()


def from_entries(bag: Expr) -> Expr:
    """A bag of `(key, value)` as a map. It leaves out null keys, and the last of a key wins."""
    assert isinstance(bag.type, Bag)
    function = Function("map", _to_map, template=shown_as("TOMAP", 1))
    return Call(function, (bag,), Map(bag.type.row["value"]))


def _to_map(bag: pl.Expr) -> pl.Expr:
    return bag.list.filter(pl.element().struct.field("key").is_not_null()).list.to_map()


def map_elements(bag: Expr, change: Callable[[Expr], Expr], name: str = "value") -> Expr:
    """A bag with each element changed. `change` may read nothing else."""
    element = _element(bag)
    return BagMap(bag, element.name, change(element), name)


def _element(bag: Expr) -> Column:
    assert isinstance(bag.type, Bag)
    # An enclosing element has a larger type, so the type tells the variables apart.
    return Column(hidden(f"each {bag.type.element}"), bag.type.element)


def null_with(source: Expr, value: Expr) -> Expr:
    """The value, or null where the source is."""
    return Case((IsNull(source),), (Literal(None, value.type),), value)


def holds_map(type_: Type) -> bool:
    if isinstance(type_, Tuple):
        return any(holds_map(field.type) for field in type_)
    return holds_map(type_.element) if isinstance(type_, Bag) else isinstance(type_, Map)


def canonical(value: Expr) -> Expr:
    """The value with the entries of its maps in key order, so that equal maps are alike."""
    type_ = value.type
    if not holds_map(type_):
        return value
    if isinstance(type_, Tuple):
        fields = [canonical(get_field(value, name)) for name in type_.names]
        return null_with(value, MakeTuple(type_.names, tuple(fields)))
    if isinstance(type_, Bag):
        return map_elements(value, canonical, type_.name)
    pairs = canonical(entries(value))
    pair = _element(pairs)
    return from_entries(BagSort(pairs, pair.name, (get_field(pair, "key"),), (False,)))
