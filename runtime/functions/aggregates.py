"""Aggregates

Each takes a bag of one field, such as `sales.amount`, and skips its nulls. In `.mrf` that may be an
expression of each row, such as `sales.amount * sales.count`. With no values left, a count is 0 and
any other aggregate is null. In a Pig script the bag may have more fields, of which the first is
read.
"""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BIGINTEGER,
    DOUBLE,
    INT32,
    JSON,
    LONG,
    NULL,
    UNTYPED,
    Decimal,
    Scalar,
    Tuple,
    Vector,
    is_number,
)
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.aggregates.distinct import HyperLogLog
from mrflow.runtime.expressions.aggregates.numbers import Max, Mean, Min, Variance, total_type
from mrflow.runtime.expressions.aggregates.vectors import VectorMean, VectorSum
from mrflow.runtime.expressions.bags import BagDistinct, BagMap, Reduce
from mrflow.runtime.expressions.tree import Checked, Expr, Function, MakeTuple
from mrflow.runtime.functions import BIGDECIMAL, arithmetic, cast
from mrflow.runtime.functions.declare import Env, binder, call, constant
from mrflow.runtime.functions.elements import (
    Values,
    as_bag,
    count_rows,
    element_of,
    elements_of,
    only_field,
    values_of,
)
from mrflow.runtime.functions.shapes import canonical
from mrflow.runtime.functions.totals import Total, as_number


def _is_one_field(bag: Expr) -> bool:
    """Whether the script wrote `bag.field`. A field that is a tuple is wrapped in another."""
    match bag:
        case BagMap(body=MakeTuple(values=(field,))):
            return isinstance(field.type, Tuple)
        case BagMap(body=body):
            return not isinstance(body.type, Tuple)
    return False


@binder("COUNT", dialect="mrf")
def count(env: Env, bag: Expr) -> Expr:
    """The number of rows. `COUNT(bag.field)` counts those in which the field is not null.

    mrf> COUNT({(1), (null)})
    2
    mrf> COUNT({(1, 'a'), (null, 'b')}.$0)
    1
    """
    if not _is_one_field(bag):
        return count_rows(as_bag("COUNT", bag, env))
    values = values_of("COUNT", bag, env)
    return values.reduce(Count(), values.value)


@binder("COUNT", dialect="pig")
def pig_count(env: Env, bag: Expr) -> Expr:
    """The number of rows whose first field is not null.

    pig> COUNT({(1, 'a'), (null, 'b')})
    1
    """
    values = values_of("COUNT", bag, env)
    return values.reduce(Count(), values.value)


@binder("COUNT_STAR")
def count_star(env: Env, bag: Expr) -> Expr:
    """The number of rows. In a Pig script, a null bag is an error.

    pig> COUNT_STAR({(1, 'a'), (null, 'b')})
    2
    """
    rows = count_rows(as_bag("COUNT_STAR", bag, env))
    if not env.pig:
        return rows
    return call(Function("checked", _counted, can_fail=True, template="{}"), (rows,), LONG, env)


def _counted(rows: pl.Expr) -> Checked:
    return Checked(rows, rows.is_null(), "COUNT_STAR was given a null bag")


@binder("COUNT_DISTINCT")
def count_distinct(env: Env, bag: Expr) -> Expr:
    """The number of different values, or of different rows if the bag has several fields.

    mrf> COUNT_DISTINCT({('a'), ('b'), ('a'), (null)})
    2
    """
    distinct = BagDistinct(canonical(as_bag("COUNT_DISTINCT", bag, env)))
    element = element_of(distinct)
    return Reduce(distinct, element.name, Count(), only_field(element))


@binder("APPROX_COUNT_DISTINCT")
def approx_count_distinct(env: Env, bag: Expr) -> Expr:
    """An estimate of COUNT_DISTINCT, with a standard error of 0.82%, in a fixed amount of memory.

    mrf> APPROX_COUNT_DISTINCT({('a'), ('b'), ('a')})
    2
    """
    elements = elements_of("APPROX_COUNT_DISTINCT", bag, env)
    return elements.reduce(HyperLogLog(), registers(only_field(elements.value), env))


def registers(value: Expr, env: Env) -> Expr:
    """What `HyperLogLog` takes for a value."""
    function = Function("register", HyperLogLog.argument, eager=True)
    return call(function, (canonical(value),), INT32, env)


@binder("SUM")
def sum_(env: Env, bag: Expr) -> Expr:
    """The total: a long for integers, a double for floats, and an exact decimal for decimals.

    A total that does not fit is an error, except that in a Pig script a long wraps around.

    mrf> SUM({(1), (null), (2)})
    3
    mrf> SUM({(9223372036854775807), (1)})
    error: overflow
    pig> SUM({(9223372036854775807L), (1L)})
    -9223372036854775808
    """
    values = values_of("SUM", bag, env)
    if isinstance(values.value.type, Vector):
        return values.reduce(VectorSum(values.value.type), values.value)
    return _sum(values, as_number("SUM", values.value, env), env)


def _sum(values: Values, number: Expr, env: Env) -> Expr:
    total = Total(number.type, env)
    return total.finish(values.reduce(total.aggregate, number))


@binder("AVG")
def avg(env: Env, bag: Expr) -> Expr:
    """The mean, as a double. In a Pig script, that of big numbers is a bigdecimal.

    mrf> AVG({(1), (null), (2)})
    1.5
    """
    values = values_of("AVG", bag, env)
    value = values.value
    if isinstance(value.type, Vector):
        return values.reduce(VectorMean(value.type), value)
    # Unlike its other aggregates, Pig's AVG skips text that is no number.
    number = cast(value, DOUBLE, env) if value.type == UNTYPED else as_number("AVG", value, env)
    if env.pig and (number.type == BIGINTEGER or isinstance(number.type, Decimal)):
        total = cast(_sum(values, number, env), BIGDECIMAL, env)
        return arithmetic("/", total, values.reduce(Count(), number), env)
    if env.pig and number.type in (INT32, LONG):
        return values.reduce(Mean(LONG), number)
    return values.reduce(Mean(total_type(number.type) or DOUBLE), number)


@binder("MIN")
def min_(env: Env, bag: Expr) -> Expr:
    """The least value. NaN is the greatest number, but in a Pig script any NaN gives NaN.

    mrf> MIN({('pear'), ('apple')})
    'apple'
    """
    values = values_of("MIN", bag, env)
    value = ordered("MIN", values.value, env)
    return values.reduce(Min(value.type, nan_wins=env.pig), value)


@binder("MAX")
def max_(env: Env, bag: Expr) -> Expr:
    """The greatest value. In a Pig script, MIN and MAX read untyped fields as doubles.

    mrf> MAX({(1), (null), (2)})
    2
    """
    values = values_of("MAX", bag, env)
    value = ordered("MAX", values.value, env)
    return values.reduce(Max(value.type), value)


def ordered(name: str, value: Expr, env: Env) -> Expr:
    if value.type in (NULL, UNTYPED):
        return as_number(name, value, env)
    if value.type == JSON or not isinstance(value.type, Scalar | Decimal):
        raise BindError(
            f"{name} needs numbers, text, dates or booleans, not {value.type}",
            "cast the values, or use ORDER and LIMIT in a nested FOREACH",
        )
    return value


def _variance(name: str, bag: Expr, env: Env, sample: bool) -> Expr:
    values = values_of(name, bag, env)
    return values.reduce(Variance(sample), cast(as_number(name, values.value, env), DOUBLE, env))


def _root(variance: Expr, env: Env) -> Expr:
    return call(Function("SQRT", _square_root), (variance,), DOUBLE, env)


def _square_root(value: pl.Expr) -> pl.Expr:
    return value.sqrt()


@binder("VAR")
def var(env: Env, bag: Expr) -> Expr:
    """The variance of a sample, which divides by n - 1. It is null for a single value.

    mrf> VAR({(1), (3)})
    2.0
    """
    return _variance("VAR", bag, env, sample=True)


@binder("VAR_POP")
def var_pop(env: Env, bag: Expr) -> Expr:
    """The variance of a whole population, which divides by n.

    mrf> VAR_POP({(1), (3)})
    1.0
    """
    return _variance("VAR_POP", bag, env, sample=False)


@binder("STDDEV")
def stddev(env: Env, bag: Expr) -> Expr:
    """The square root of VAR.

    mrf> STDDEV({(1), (3), (5)})
    2.0
    """
    return _root(_variance("STDDEV", bag, env, sample=True), env)


@binder("STDDEV_POP")
def stddev_pop(env: Env, bag: Expr) -> Expr:
    """The square root of VAR_POP.

    mrf> STDDEV_POP({(1), (5)})
    2.0
    """
    return _root(_variance("STDDEV_POP", bag, env, sample=False), env)


@binder("MEDIAN")
def median(env: Env, bag: Expr) -> Expr:
    """The same as `QUANTILE(bag, 0.5)`.

    mrf> MEDIAN({(1), (2), (4), (9)})
    3.0
    """
    return _quantile("MEDIAN", bag, 0.5, env)


@binder("QUANTILE")
def quantile(env: Env, bag: Expr, fraction: Expr) -> Expr:
    """The value at a constant fraction of the way from the least (0) to the greatest (1). Exact.

    For numbers it is a double, interpolated between the two nearest values. For other types it is
    the lower of the two.

    mrf> QUANTILE({(10), (20), (30)}, 0.75)
    25.0
    mrf> QUANTILE({('a'), ('b'), ('c')}, 0.75)
    'b'
    """
    if not is_number(fraction.type):
        raise BindError(f"the fraction of QUANTILE must be a number, not {fraction.type}")
    share = constant(cast(fraction, DOUBLE, env), "the fraction of QUANTILE")
    if not isinstance(share, float) or not 0 <= share <= 1:
        raise BindError(
            f"the fraction of QUANTILE must be from 0 to 1, not {fraction}",
            "the 95th percentile is 0.95",
        )
    return _quantile("QUANTILE", bag, share, env)


def _quantile(name: str, bag: Expr, fraction: float, env: Env) -> Expr:
    from mrflow.runtime.expressions.aggregates.quantiles import Quantile  # Few scripts need it.

    values = values_of(name, bag, env)
    value = ordered(name, values.value, env)
    if is_number(value.type):
        value = cast(value, DOUBLE, env)
    return values.reduce(Quantile(value.type, fraction), value)
