"""Small steps on series that eager kernels share."""

from collections.abc import Callable
from typing import Any

import polars as pl

from mrflow.runtime.data.batches import spread
from mrflow.runtime.expressions.scope import collect

IT = pl.col("it")


def compute(series: pl.Series, expr: pl.Expr) -> pl.Series:
    """An expression over `IT`, the series."""
    return collect(series.to_frame("it").lazy().select(expr)).to_series()


def nulls(dtype: pl.DataType, length: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(length)


def patch(values: pl.Series, where: pl.Series, replacements: pl.Series) -> pl.Series:
    """The values, with the replacements in order on the rows where the mask holds."""
    where = where.fill_null(False)
    return spread(replacements, where).zip_with(where, values)


def retry(
    values: pl.Series, source: pl.Series, slow: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Gives a slower kernel the rows for which a fast one had no answer."""
    if values.null_count() == source.null_count():
        return values
    lost = values.is_null() & source.is_not_null()
    return patch(values, lost, slow(source.filter(lost)))


def each_element(
    lists: pl.Series, kernel: Callable[[pl.Series], pl.Series], dtype: pl.DataType
) -> pl.Series:
    """Runs a kernel once, over the elements of all the lists."""
    return lists.list.eval(pl.element().map_batches(kernel, dtype, is_elementwise=True))


def each_row(function: Callable[..., Any], dtype: pl.DataType, *columns: pl.Series) -> pl.Series:
    """A Python function of each row without a null, for what Polars has no kernel for."""
    rows = zip(*(column.to_list() for column in columns), strict=True)
    return pl.Series([None if None in row else function(*row) for row in rows], dtype=dtype)


def only_where(values: pl.Series, mask: pl.Series) -> pl.Series:
    """The values, with null on the other rows."""
    return values if mask.all(ignore_nulls=False) else values.zip_with(mask, values.clear(1))


def zip_map(keys: pl.Series, values: pl.Series) -> pl.Series:
    """Maps from lists of keys and lists of as many values; null where either list is."""
    frame = pl.DataFrame({"key": keys, "value": values}).with_row_index("row").drop_nulls()
    pairs = frame.explode("key", "value", empty_as_null=False)
    return regroup(pairs, pl.struct("key", "value"), values.is_not_null()).list.to_map()


def regroup(elements: pl.DataFrame, element: pl.Expr, present: pl.Series) -> pl.Series:
    """A list for each row from the elements with its number in `row`, in their order.

    A row without elements has an empty list if it is `present`, and else null.
    """
    groups = elements.group_by("row").agg(element.alias("list"))
    lists = pl.concat([groups["list"], pl.Series([[]], dtype=groups["list"].dtype)])
    positions = pl.repeat(groups.height, len(present), dtype=pl.UInt32, eager=True)
    positions.scatter(groups["row"], pl.int_range(groups.height, dtype=pl.UInt32, eager=True))
    return lists.gather(only_where(positions, present))


def zip_tuple(fields: list[pl.Series], present: pl.Series) -> pl.Series:
    """Tuples of these named fields, on the rows that are `present`."""
    frame = pl.DataFrame(fields) if fields else pl.DataFrame(height=len(present))
    return only_where(frame.to_struct(), present)
