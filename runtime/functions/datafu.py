"""From DataFu

These go by their full names, so `DEFINE` them as in Pig. They hold a key's bag in memory, but for
`VAR`.
"""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DOUBLE, Bag, Tuple
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.tree import Expr, Function
from mrflow.runtime.functions import cast
from mrflow.runtime.functions.declare import Env, binder, call
from mrflow.runtime.functions.elements import bound, values_of
from mrflow.runtime.functions.totals import as_number

_MOST_QUANTILES = 10_000


@binder("datafu.pig.stats.VAR", dialect="pig")
def var(env: Env, bag: Expr) -> Expr:
    """The variance of a population.

    pig> datafu.pig.stats.VAR({(1), (3)})
    1.0
    """
    return bound("VAR_POP", env, bag)


@binder("datafu.pig.util.Coalesce", dialect="pig")
def coalesce(env: Env, first: Expr, *more: Expr) -> Expr:
    """The first value that is not null.

    pig> datafu.pig.util.Coalesce(null, 2)
    2
    """
    return bound("COALESCE", env, first, *more)


@binder("datafu.pig.stats.Quantile", "datafu.pig.stats.Median", dialect="pig")
def quantile(env: Env, bag: Expr) -> Expr:
    """A tuple of quantiles. `DEFINE` lists their fractions, or gives their number, and without
    either it is the median. Where one falls between two values, it is their mean.

    pig> datafu.pig.stats.Quantile({(1), (2), (3), (4)})
    (2.5)
    """
    return _quantiles("Quantile", bag, True, env)


@binder("datafu.pig.stats.StreamingQuantile", "datafu.pig.stats.StreamingMedian", dialect="pig")
def streaming_quantile(env: Env, bag: Expr) -> Expr:
    """The same, with the lower of two values. It is exact, where DataFu's is an estimate.

    pig> datafu.pig.stats.StreamingQuantile({(4), (2), (3), (1)})
    (2.0)
    """
    return _quantiles("StreamingQuantile", bag, False, env)


def _quantiles(name: str, bag: Expr, averaged: bool, env: Env) -> Expr:
    try:
        fractions = [float(text) for text in env.constructor or ("0.5",)]
    except ValueError:
        fractions = [-1]
    names = [f"quantile_{fraction}".replace(".", "_") for fraction in fractions]
    if len(fractions) == 1 and 2 <= (count := fractions[0]) <= _MOST_QUANTILES:
        fractions = [n / (int(count) - 1) for n in range(int(count))]
        names = [f"quantile_{n}" for n in range(int(count))]
    if len(set(names)) < len(names) or not all(0 <= fraction <= 1 for fraction in fractions):
        raise BindError(f"{name} takes different fractions from 0 to 1, or a number of quantiles")
    values = values_of(name, bag, env)
    numbers = cast(as_number(name, values.value, env), DOUBLE, env)
    options = (tuple(zip(names, fractions, strict=True)), averaged)
    function = Function(name, _at_fractions, options, eager=True, template=f"{name}({{}})")
    row = Tuple.of((each, DOUBLE) for each in names)
    return call(function, [values.reduce(Collect(Bag(DOUBLE)), numbers)], row, env)


def _at_fractions(
    bags: pl.Series, fractions: tuple[tuple[str, float], ...], averaged: bool
) -> pl.Series:
    values, count = pl.col("values"), pl.col("values").list.len().cast(pl.Int64)

    def at(rank: pl.Expr) -> pl.Expr:
        place = pl.min_horizontal(rank.cast(pl.Int64), count).clip(lower_bound=1) - 1
        return values.list.get(place, null_on_oob=True)

    fields = {}
    for name, fraction in fractions:
        lower, upper = at((count * fraction).ceil()), at((count * fraction).floor() + 1)
        fields[name] = (lower + upper) / 2 if averaged else lower
    result = pl.when(count > 0).then(pl.struct(*(e.alias(n) for n, e in fields.items())))
    return bags.list.sort().to_frame("values").select(result).to_series()
