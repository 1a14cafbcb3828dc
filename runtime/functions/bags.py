"""Bags"""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BOOLEAN,
    LONG,
    NULL,
    STRING,
    UNTYPED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
    Type,
)
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.bags import BagConcat, BagLimit, BagMap, BagSort
from mrflow.runtime.expressions.flat import ITEM, OWNER
from mrflow.runtime.expressions.scope import collect
from mrflow.runtime.expressions.tree import (
    Case,
    Checked,
    Expr,
    Function,
    IsNull,
    Literal,
)
from mrflow.runtime.functions import as_text, cast, coerce, compare, unify, untyped
from mrflow.runtime.functions.declare import Env, binder, call, constant
from mrflow.runtime.functions.elements import (
    as_bag,
    bound,
    count_rows,
    element_of,
    field_at,
    fields_of,
)
from mrflow.runtime.functions.shapes import canonical, listed, retyped

_LONGEST_RANGE = 10_000_000


@binder("IsEmpty")
def is_empty(env: Env, bag: Expr) -> Expr:
    """Whether a bag or a map holds nothing. In a Pig script, a null is an error.

    mrf> IsEmpty({(1)})
    false
    """
    if not isinstance(bag.type, Map):
        bag = as_bag("IsEmpty", bag, env)
    size = bound("SIZE", env, bag) if isinstance(bag.type, Map) else count_rows(bag)
    empty = compare("==", size, Literal(0, LONG), env)
    if not env.pig:
        return empty
    return call(Function("checked", _known, can_fail=True, template="{}"), (empty,), BOOLEAN, env)


def _known(empty: pl.Expr) -> Checked:
    return Checked(empty, empty.is_null(), "IsEmpty was given a null", hint="test IS NULL first")


@binder("RANGE")
def range_(env: Env, first: Expr, end: Expr | None = None, step: Expr | None = None) -> Expr:
    """A bag of `value`: the integers from `first` up to but not including `end`, as in Python.

    `RANGE(n)` counts from 0 to n - 1. More than ten million values are an error.

    mrf> RANGE(3)
    {(0), (1), (2)}
    mrf> RANGE(10, 0, -4)
    {(10), (6), (2)}
    """
    given = (Literal(0, LONG), first) if end is None else (first, end)
    bounds = [coerce(x, LONG, env, "RANGE") for x in (*given, step or Literal(1, LONG))]
    function = Function("RANGE", _ranges, can_fail=True, eager=True)
    return call(function, bounds, Bag(LONG), env)


def _ranges(first: pl.Series, end: pl.Series, step: pl.Series) -> Checked:
    still = step == 0
    # Wide, because the distance between two longs may not be one.
    start, stride = first.cast(pl.Int128), step.set(still.fill_null(False), None).cast(pl.Int128)
    counts = (-((start - end.cast(pl.Int128)) // stride).cast(pl.Float64)).clip(0)
    long = counts > _LONGEST_RANGE
    counts = counts.set(long.fill_null(False), None).cast(pl.Int64)
    steps = pl.LazyFrame({"first": first, "step": step, "count": counts})
    values = pl.int_ranges(0, "count") * pl.col("step") + pl.col("first")
    causes = pl.Series([f"RANGE has more than {_LONGEST_RANGE:,} values", "RANGE has a step of 0"])
    return Checked(
        collect(steps.select(values)).to_series(),
        still | long,
        causes.gather(still.cast(pl.UInt32)),
    )


@binder("TOP")
def top(env: Env, count: Expr, position: Expr, bag: Expr) -> Expr:
    """The rows with the greatest values in the field at a constant position, greatest first.

    Null is the smallest value. After `DEFINE bottom TOP('ASC');`, `bottom` picks the least.

    mrf> TOP(2, 1, {('a', 5), ('b', 9), ('c', 7)})
    {('b', 9), ('c', 7)}
    """
    bag = as_bag("TOP", bag, env)
    element = element_of(bag)
    index = constant(position, "the position in TOP")
    width = None if isinstance(element.type, OpenTuple) else len(fields_of(element))
    if type(index) is not int or index < 0 or (width is not None and index >= width):
        raise BindError(f"{bag.type} has no field at position {position}", "they count from 0")
    direction = env.constructor[0].upper() if env.constructor else "DESC"
    if direction not in ("ASC", "DESC"):
        raise BindError(f"TOP takes 'ASC' or 'DESC', not {env.constructor[0]!r}")
    ordered = BagSort(bag, element.name, (field_at(element, index),), (direction == "DESC",))
    return BagLimit(ordered, coerce(count, LONG, env, "the count in TOP"))


@binder("DIFF")
def diff(env: Env, a: Expr, b: Expr) -> Expr:
    """The distinct rows that are in just one of two bags. Of two other values, both if they differ.

    mrf> DIFF({(1), (2), (2)}, {(1), (3)})
    {(2), (3)}
    mrf> DIFF('x', 'y')
    {('x'), ('y')}
    """
    if isinstance(a.type, Bag) or isinstance(b.type, Bag):
        a, b = map(canonical, unify((as_bag("DIFF", a, env), as_bag("DIFF", b, env)), env))
        return call(Function("DIFF", _in_just_one, eager=True), (a, b), a.type, env)
    both = bound("TOBAG", env, a, b)
    nothing = Literal(None, both.type)
    conditions = (IsNull(a), IsNull(b), compare("==", a, b, env))
    return Case(conditions, (nothing, nothing, Literal([], both.type)), both)


def _in_just_one(a: pl.Series, b: pl.Series) -> pl.Series:
    rows = pl.concat(flat.distinct(flat.flatten(bags)) for bags in (a, b))
    single = rows.unique(keep="none", maintain_order=True).sort(OWNER, maintain_order=True)
    return flat.bags_of(single, a.list.len() + b.list.len())


@binder("SUBTRACT")
def subtract(env: Env, a: Expr, b: Expr) -> Expr:
    """The distinct rows of one bag that are not in another. A null bag counts as empty.

    mrf> SUBTRACT({(1), (2), (2)}, {(1), (3)})
    {(2)}
    """
    a, b = (x if x.type == NULL else as_bag("SUBTRACT", x, env) for x in (a, b))
    a, b = (canonical(as_bag("SUBTRACT", x, env)) for x in unify((a, b), env))
    return call(Function("SUBTRACT", _only_in_first, eager=True), (a, b), a.type, env)


def _only_in_first(a: pl.Series, b: pl.Series) -> pl.Series:
    kept = flat.distinct(flat.flatten(a)).join(
        flat.flatten(b), on=[OWNER, ITEM], how="anti", nulls_equal=True, maintain_order="left"
    )
    return flat.bags_of(kept, a.is_null())


@binder("BagToString")
def bag_to_string(env: Env, bag: Expr, separator: Expr | None = None) -> Expr:
    """Every field of every row, joined by a separator, which is `_` unless given.

    A null field is written `null`. Empty fields at the very start are left out.

    mrf> BagToString({(1, 'a'), (2, null)}, '-')
    '1-a-2-null'
    """
    texts = _all_fields(as_bag("BagToString", bag, env), STRING, env)
    between = coerce(separator or Literal("_", STRING), STRING, env, "the separator")
    return call(Function("BagToString", _joined, eager=True), (texts, between), STRING, env)


def _joined(texts: pl.Series, separators: pl.Series) -> pl.Series:
    text = pl.element().fill_null("null")
    started = pl.col("texts").list.eval(text.filter((text != "").cum_max()))
    frame = pl.LazyFrame({"texts": texts, "separator": separators})
    return collect(frame.select(started.list.join(pl.col("separator")))).to_series()


@binder("BagToTuple")
def bag_to_tuple(env: Env, bag: Expr) -> Expr:
    """Every field of every row, in one tuple whose width is known only row by row.

    pig> BagToTuple({(1, 2), (3, 4)})
    (1, 2, 3, 4)
    """
    bag = as_bag("BagToTuple", bag, env)
    element = element_of(bag)
    if isinstance(element.type, OpenTuple):
        types = {element.type.element}
    else:
        types = {field.type for field in fields_of(element)} - {NULL}
    item = types.pop() if len(types) == 1 else UNTYPED if env.pig else STRING
    return retyped(_all_fields(bag, item, env), OpenTuple(item))


def _all_fields(bag: Expr, type_: Type, env: Env) -> Expr:
    """A bag with an element for each field of each row, as text if their type is another."""

    def converted(field: Expr) -> Expr:
        if field.type in (type_, NULL):
            return cast(field, type_, env)
        return untyped(field, env) if type_ == UNTYPED else as_text(field, env)

    element = element_of(bag)
    if isinstance(element.type, OpenTuple):
        row = retyped(element, Bag(element.type.element))
        items = BagConcat(BagMap(bag, element.name, row))
        item = element_of(items)
        return BagMap(items, item.name, converted(item))
    fields = tuple(map(converted, fields_of(element)))
    if len(fields) == 1 and not isinstance(type_, Tuple):
        return BagMap(bag, element.name, fields[0])
    return BagConcat(BagMap(bag, element.name, listed(fields, Bag(type_))))
