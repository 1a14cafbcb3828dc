"""Gives text to the kernels for plain numbers and times first, and the rest to slower code."""

from collections.abc import Callable

import polars as pl

from mrflow.runtime.core.types import DATE, DATETIME, DOUBLE, LONG, Decimal, Type
from mrflow.runtime.data.kernels import parsing
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.functions.series import retry

_KERNELS: dict[Type, Callable[[Column], pl.Series]] = {
    LONG: parsing.longs,
    DOUBLE: parsing.doubles,
    DATE: parsing.dates,
    DATETIME: parsing.datetimes,
}


def plain_values(text: pl.Series, type_: Type) -> pl.Series | None:
    """Null where the text is not plain. None if there is no kernel for the type."""
    if text.dtype != pl.String:
        return None
    if isinstance(type_, Decimal):
        return parsing.decimals(Column(text), type_.precision, type_.scale).alias(text.name)
    return _KERNELS[type_](Column(text)).alias(text.name) if type_ in _KERNELS else None


def plain_first(text: pl.Series, type_: Type, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`parse` must read plain text as the kernels do."""
    values = plain_values(text, type_)
    if values is None or 4 * (values.null_count() - text.null_count()) > len(text):
        return parse(text)
    return retry(values, text, parse)
