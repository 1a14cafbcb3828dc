"""Ordered bags

Each of these appends a field to the rows of a bag, going through them in order. Order the bag
first, with ORDER in a nested FOREACH. A result that is only flattened may be of any size. A window
says the same more directly.
"""

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    DOUBLE,
    FLOATS,
    LONG,
    Bag,
    Field,
    OpenTuple,
    Tuple,
)
from mrflow.runtime.data.batches import field_of
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.aggregates.numbers import Sum, WideSum
from mrflow.runtime.expressions.bags import BagAppend, BagMap
from mrflow.runtime.expressions.flat import ITEM, OWNER
from mrflow.runtime.expressions.scope import collect
from mrflow.runtime.expressions.tree import Expr, MakeTuple
from mrflow.runtime.functions.declare import Env, binder, constant
from mrflow.runtime.functions.elements import as_bag, element_of, fields_of
from mrflow.runtime.functions.totals import Total, as_number

_LONGEST_SHIFT = 2**31


@binder("ENUMERATE")
def enumerate_(env: Env, bag: Expr) -> Expr:
    """Appends `position`, from 0.

    mrf> ENUMERATE({('a'), ('b')})
    {('a', 0), ('b', 1)}
    """
    bag, row = _rows("ENUMERATE", bag, "position", env)
    result = Tuple((*row.fields, Field("position", LONG)))
    return BagAppend(bag, "ENUMERATE", result, _appended, None, None, -1, Count())


def _positions(rows: pl.DataFrame) -> pl.Series:
    return collect(rows.lazy().select(flat.position(OWNER))).to_series()


@binder("LAG")
def lag(env: Env, bag: Expr, field: Expr | None = None, steps: Expr | None = None) -> Expr:
    """Appends `previous`: a field of the row before, or of that `steps` rows before.

    The field is a name in quotes or a position. It may be left out if there is only one.

    mrf> LAG({(5), (7), (8)})
    {(5, null), (7, 5), (8, 7)}
    mrf> LAG({('a', 5), ('b', 7), ('c', 8)}, 1, 2)
    {('a', 5, null), ('b', 7, null), ('c', 8, 5)}
    """
    return _shift("LAG", "previous", bag, field, _steps("LAG", steps), env)


@binder("LEAD")
def lead(env: Env, bag: Expr, field: Expr | None = None, steps: Expr | None = None) -> Expr:
    """Like LAG, but appends `next`, from a later row.

    mrf> LEAD({(5), (7), (8)})
    {(5, 7), (7, 8), (8, null)}
    """
    return _shift("LEAD", "next", bag, field, -_steps("LEAD", steps), env)


def _steps(name: str, steps: Expr | None) -> int:
    count = 1 if steps is None else constant(steps, f"the steps of {name}")
    if type(count) is not int or count < 0:
        raise BindError(f"the steps of {name} must be a whole number from 0, not {steps}")
    return min(count, _LONGEST_SHIFT)


def _shift(name: str, added: str, bag: Expr, field: Expr | None, steps: int, env: Env) -> Expr:
    bag, row = _rows(name, bag, added, env)
    index = _chosen(name, row, field)
    result = Tuple((*row.fields, Field(added, row.fields[index].type)))
    return BagAppend(bag, name, result, _appended, index, -steps, -steps)


def _shifted(rows: pl.DataFrame, index: int, steps: int) -> pl.Series:
    same_bag = pl.col(OWNER) == pl.col(OWNER).shift(steps)
    names = rows[ITEM].struct.fields
    value = pl.when(same_bag).then(field_of(pl.col(ITEM), names, names[index]).shift(steps))
    return collect(rows.lazy().select(value)).to_series()


@binder("CUMSUM")
def cumsum(env: Env, bag: Expr, field: Expr | None = None) -> Expr:
    """Appends `total`: the SUM of a field over the rows so far. The field is given as for LAG.

    mrf> CUMSUM({(5), (null), (8)})
    {(5, 5), (null, 5), (8, 13)}
    """
    bag, row = _rows("CUMSUM", bag, "total", env)
    element = element_of(bag)
    fields = fields_of(element)
    number = as_number("CUMSUM", fields[_chosen("CUMSUM", row, field)], env)
    # The rows gain the number, then its wide running sum, and keep only the finished sum.
    numbers = BagMap(bag, element.name, MakeTuple((*row.names, "total"), (*fields, number)))
    adding = Sum(DOUBLE) if number.type in FLOATS else WideSum()
    wide = Tuple((*row.fields, Field("total", adding.type)))
    sums = BagAppend(numbers, "CUMSUM", wide, _appended, len(row.fields), None, 0, adding)
    element = element_of(sums)
    *fields, total = fields_of(element)
    finished = (*fields, Total(number.type, env).finish(total))
    return BagMap(sums, element.name, MakeTuple((*row.names, "total"), finished))


def _running_sums(rows: pl.DataFrame) -> pl.Series:
    numbers = rows[ITEM].struct["total"]
    frame = pl.LazyFrame([rows[OWNER].set_sorted(), numbers])

    def running(value: pl.Expr) -> pl.Series:
        return collect(frame.select(value.cum_sum().forward_fill().over(OWNER))).to_series()

    if numbers.dtype.is_float():
        return running(pl.col("total").cast(pl.Float64))
    digits = pl.col("total").to_physical().cast(pl.Int128)
    return WideSum().finish([running(part) for part in WideSum().lift(digits)])


def _rows(name: str, argument: Expr, added: str, env: Env) -> tuple[Expr, Tuple]:
    bag = as_bag(name, argument, env)
    assert isinstance(bag.type, Bag)
    if isinstance(bag.type.element, OpenTuple):
        raise BindError(f"{name} needs a bag whose fields are known", "cast it, or load with AS")
    if added in bag.type.row.names:
        raise BindError(
            f"{name} appends `{added}`, and the bag already has a field of that name",
            "rename it with a FOREACH in the nested block",
        )
    return bag, bag.type.row


def _chosen(name: str, row: Tuple, field: Expr | None) -> int:
    """The position of the field that a function reads."""
    if field is None and len(row.fields) == 1:
        return 0
    choice = None if field is None else constant(field, f"the field of {name}")
    if type(choice) is int and 0 <= choice < len(row.fields):
        return choice
    found = [n for n, full in enumerate(row.names) if full == choice] or [
        n for n, full in enumerate(row.names) if full.endswith(f"::{choice}")
    ]
    if len(found) == 1:
        return found[0]
    raise BindError(
        f"{name} needs one of the fields of {row}" + ("" if field is None else f", not {field}"),
        f"name it in quotes, as in `{name}(bag, '{row.names[-1]}')`" if row.fields else None,
    )


def _appended(bags: pl.Series, how: BagAppend) -> pl.Series:
    *kept, added = how.row.names
    flattened = flat.flatten(bags)
    items = flattened[ITEM]
    fields = items.struct.unnest() if items.dtype == pl.Struct else items.to_frame(kept[0])
    rows = pl.DataFrame([flattened[OWNER], fields.to_struct(ITEM)])
    if how.position is None:
        values = _positions(rows)
    else:
        values = _running_sums(rows) if how.aggregate else _shifted(rows, how.position, -how.end)
    appended = pl.DataFrame({name: fields[name] for name in kept} | {added: values})
    return flat.regroup(rows[OWNER], appended.to_struct(), bags)
