"""Aggregates that choose, join or compare values

Those of two arguments take two fields of the same bag, and skip a row in which either is null.
"""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import BOOLEAN, DOUBLE, INT32, LONG, STRING, Bag
from mrflow.runtime.expressions.aggregates.base import AnyValue, Collect, Count
from mrflow.runtime.expressions.aggregates.frequent import Mode
from mrflow.runtime.expressions.aggregates.numbers import Correlation, Max, Min
from mrflow.runtime.expressions.aggregates.ranking import FirstN
from mrflow.runtime.expressions.tree import (
    Case,
    Column,
    Expr,
    Function,
    IsNull,
    Literal,
    MakeTuple,
    Or,
    only_if,
    substitute,
)
from mrflow.runtime.functions import as_text, cast, coerce, compare
from mrflow.runtime.functions.aggregates import ordered
from mrflow.runtime.functions.declare import Env, binder, call, constant
from mrflow.runtime.functions.elements import Values, elements_of, only_field, values_of
from mrflow.runtime.functions.shapes import canonical, holds_map
from mrflow.runtime.functions.totals import as_number


def _beside(name: str, first: Values, second: Expr, env: Env) -> Expr:
    """The second argument, in terms of the first one's rows."""
    other = values_of(name, second, env)
    if other.bag != first.bag:
        hint = f"as in `{name}(h.a, h.b)`"
        raise BindError(f"the arguments of {name} must come from the same bag", hint)
    assert isinstance(first.bag.type, Bag)
    theirs, ours = (Column(each.variable, first.bag.type.element) for each in (other, first))
    return substitute(other.value, {theirs: ours})


def _unless_null(*values: Expr) -> Expr:
    """A tuple of the values, or null if any is."""
    row = MakeTuple(tuple(map(str, range(len(values)))), values)
    return Case((Or(tuple(map(IsNull, dict.fromkeys(values)))),), (Literal(None, row.type),), row)


def _first(bag: pl.Expr) -> pl.Expr:
    return bag.list.first()


def _at_extreme(name: str, value: Expr, key: Expr, greatest: bool, env: Env) -> Expr:
    rows = elements_of(name, value, env)
    chosen, by = only_field(rows.value), ordered(name, _beside(name, rows, key, env), env)
    ties = [] if holds_map(chosen.type) else [chosen]
    first = FirstN(Bag(chosen.type), 1, (greatest, *(False for _ in ties)))
    best = rows.reduce(first, _unless_null(chosen, by, *ties))
    return call(Function("first", _first, template="{}[0]"), [best], chosen.type, env)


@binder("ARG_MAX", "MAX_BY")
def arg_max(env: Env, value: Expr, key: Expr) -> Expr:
    """The value of the row with the greatest key. Of several such rows, the least value.

    mrf> ARG_MAX({('a', 1), ('b', 7)}.$0, {('a', 1), ('b', 7)}.$1)
    'b'
    """
    return _at_extreme("ARG_MAX", value, key, True, env)


@binder("ARG_MIN", "MIN_BY")
def arg_min(env: Env, value: Expr, key: Expr) -> Expr:
    """The value of the row with the least key. Of several such rows, the least value.

    mrf> ARG_MIN({('a', 1), ('b', 7)}.$0, {('a', 1), ('b', 7)}.$1)
    'a'
    """
    return _at_extreme("ARG_MIN", value, key, False, env)


@binder("ANY_VALUE")
def any_value(env: Env, bag: Expr) -> Expr:
    """One of the values, for a field that is the same in all the rows of a group.

    mrf> ANY_VALUE({(null), ('a'), ('a')})
    'a'
    """
    rows = elements_of("ANY_VALUE", bag, env)
    value = only_field(rows.value)
    return rows.reduce(AnyValue(value.type), value)


@binder("MODE")
def mode(env: Env, bag: Expr) -> Expr:
    """The most frequent value. Of several, the least.

    mrf> MODE({(3), (1), (3), (2), (2)})
    2
    """
    values = values_of("MODE", bag, env)
    value = canonical(values.value)
    if holds_map(value.type):
        raise BindError("MODE cannot compare maps")
    counted = MakeTuple(("value", "weight"), (value, Literal(1, LONG)))
    argument = Case((IsNull(value),), (Literal(None, counted.type),), counted)
    return values.reduce(Mode(value.type), argument)


@binder("STRING_AGG")
def string_agg(env: Env, bag: Expr, separator: Expr | None = None) -> Expr:
    """The values as text, with a separator between them: by default a comma.

    They come in the bag's order, which a nested ORDER can set.

    mrf> STRING_AGG({('a'), (null), ('b')}, ' > ')
    'a > b'
    """
    values, what = values_of("STRING_AGG", bag, env), "the separator of STRING_AGG"
    between = "," if separator is None else constant(coerce(separator, STRING, env, what), what)
    texts = values.reduce(Collect(Bag(STRING)), as_text(values.value, env))
    return call(Function("STRING_AGG", _joined, (between,), rereads=True), [texts], STRING, env)


def _joined(texts: pl.Expr, separator: str) -> pl.Expr:
    return pl.when(texts.list.len() > 0).then(texts.list.join(separator))


@binder("CORR")
def corr(env: Env, x: Expr, y: Expr) -> Expr:
    """Pearson's correlation. It is null if either field has only one value.

    mrf> CORR({(1, 9), (2, 7), (3, 5)}.$0, {(1, 9), (2, 7), (3, 5)}.$1)
    -1.0
    """
    xs = values_of("CORR", x, env)
    pair = (xs.value, _beside("CORR", xs, y, env))
    doubles = tuple(cast(as_number("CORR", each, env), DOUBLE, env) for each in pair)
    return xs.reduce(Correlation(), MakeTuple(("x", "y"), doubles))


def _truths(name: str, bag: Expr, env: Env) -> tuple[Values, Expr]:
    values = values_of(name, bag, env)
    return values, coerce(values.value, BOOLEAN, env, f"each value given to {name}")


def _bit(truth: pl.Expr) -> pl.Expr:
    return truth.cast(pl.Int32)


def _all_or_any(name: str, bag: Expr, extreme: Min | Max, env: Env) -> Expr:
    values, truth = _truths(name, bag, env)
    bits = call(Function("bit", _bit, template="{}"), [truth], INT32, env)
    return compare("==", values.reduce(extreme, bits), Literal(1, INT32), env)


@binder("BOOL_AND", "EVERY")
def bool_and(env: Env, bag: Expr) -> Expr:
    """Whether all the values are true.

    mrf> BOOL_AND({(true), (null), (false)})
    false
    """
    return _all_or_any("BOOL_AND", bag, Min(INT32), env)


@binder("BOOL_OR")
def bool_or(env: Env, bag: Expr) -> Expr:
    """Whether any value is true.

    mrf> BOOL_OR({(true), (null), (false)})
    true
    """
    return _all_or_any("BOOL_OR", bag, Max(INT32), env)


@binder("COUNT_IF")
def count_if(env: Env, bag: Expr) -> Expr:
    """The number of values that are true.

    mrf> COUNT_IF({(true), (null), (false)})
    1
    """
    values, truth = _truths("COUNT_IF", bag, env)
    return values.reduce(Count(), only_if(truth, Literal(True, BOOLEAN)))
