"""A row group's statistics and a filter in; out, whether any of its rows could pass."""

from __future__ import annotations

import datetime
import decimal
import struct
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.kernels.thrift import BINARY, I64, Struct, key
from mrflow.runtime.expressions.tree import And, Call, Column, Expr, IsNull, Literal, Or
from mrflow.runtime.io.base import RuntimeFilter
from mrflow.runtime.io.parquet.footer import (
    BYTE_ARRAY,
    DOUBLE,
    FIXED,
    FLOAT,
    INT32,
    INT64,
    PHYSICAL,
    STATISTICS,
)
from mrflow.runtime.io.statistics import ColumnStatistics

_NULLS, _MAX, _MIN = key(3, I64), key(5, BINARY), key(6, BINARY)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}


@frozen
class Bounds:
    """What is known of a column in a row group. Writers may widen the bounds of long values."""

    low: Any = None
    high: Any = None
    nulls: int | None = None
    all_null: bool = False
    floats: bool = False  # NaN is above every number, and writers leave it out of `high`.


def bounds_of(chunk: Struct, element: Struct, dtype: pl.DataType, rows: int) -> Bounds:
    """`dtype` is what Polars decodes the column to."""
    found = chunk.get(STATISTICS, {})
    try:
        # The older fields for the two were compared as signed bytes, and are not to be trusted.
        low, high = (_value(found[end], element[PHYSICAL], dtype) for end in (_MIN, _MAX))
    except (KeyError, ValueError, OverflowError, struct.error):
        low = high = None
    if low != low or high != high:
        low = high = None
    return Bounds(low, high, found.get(_NULLS), found.get(_NULLS) == rows, dtype.is_float())


def summary(groups: Sequence[Bounds], rows: int) -> ColumnStatistics:
    """Of a column over some row groups, which have so many rows in all."""
    filled = [each for each in groups if not each.all_null]
    counts = [each.nulls for each in groups if each.nulls is not None]
    nulls = sum(counts) / rows if len(counts) == len(groups) else None
    if not filled or any(each.low is None for each in filled):
        return ColumnStatistics(nulls=nulls)
    low, high = min(each.low for each in filled), max(each.high for each in filled)
    return ColumnStatistics(low=low, high=high, nulls=nulls)


def _value(data: bytes, physical: int, dtype: pl.DataType) -> Any:
    """As a literal of the column's type would hold it."""
    if physical in (FLOAT, DOUBLE):
        return struct.unpack("<f" if physical == FLOAT else "<d", data)[0]
    if physical == BYTE_ARRAY and dtype in (pl.String, pl.Binary):
        return data.decode() if dtype == pl.String else data
    if physical in (INT32, INT64):
        number = int.from_bytes(data, "little", signed=not dtype.is_unsigned_integer())
    elif physical in (BYTE_ARRAY, FIXED) and dtype.is_decimal():
        number = int.from_bytes(data, "big", signed=True)
    else:
        return None
    match dtype:
        case pl.Decimal():
            return decimal.Decimal(f"{number}e-{dtype.scale}")
        case pl.Date():
            return _EPOCH.date() + datetime.timedelta(number)
        case pl.Datetime():
            per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[dtype.time_unit]
            return _EPOCH + datetime.timedelta(microseconds=number * 10**6 // per_second)
    return number if dtype.is_integer() else None


def may_hold(predicate: Expr, bounds: Callable[[str], Bounds]) -> bool:
    """False only if the predicate is true for no row."""
    match predicate:
        case And():
            return all(may_hold(operand, bounds) for operand in predicate.operands)
        case Or():
            return any(may_hold(operand, bounds) for operand in predicate.operands)
        case IsNull(operand=Column(name=name)):
            return bounds(name).nulls != 0
        case Call(arguments=(IsNull(operand=Column(name=name)),)) if (
            predicate.function.name == "not"
        ):
            return not bounds(name).all_null
        case Call(arguments=(Column(name=name),)) if predicate.function.name == "in":
            members: Any = predicate.function.options[0]
            column = bounds(name)
            return any(_may_compare(column, "==", member) for member in members)
        case Call(arguments=(Column(name=name), Literal(value=value))):
            return _may_compare(bounds(name), predicate.function.name, value)
        case Call(arguments=(Literal(value=value), Column(name=name))):
            return _may_compare(bounds(name), _FLIPPED.get(predicate.function.name, ""), value)
    return True


def _may_compare(column: Bounds, operator: str, value: Any) -> bool:
    if operator not in _FLIPPED:
        return True
    if column.all_null:
        return False
    # Python compares a float with a decimal or a huge integer exactly, where Polars rounds.
    if column.low is None or type(value) is not type(column.low) or value != value:
        return True
    if isinstance(value, datetime.datetime) and value.tzinfo is None:
        return True
    match operator:
        case "<":
            return bool(column.low < value)
        case "<=":
            return bool(column.low <= value)
        case "==":
            return bool(column.low <= value <= column.high)
    return column.floats or bool(column.high > value if operator == ">" else column.high >= value)


def may_pass(wanted: RuntimeFilter, known: Bounds) -> bool:
    """Whether a row group could have a row that a runtime filter lets through."""
    if known.low is None or known.floats or (wanted.keeps_nulls and known.nulls != 0):
        return True
    low, high = wanted.bounds()
    below = low is not None and _as_number(known.high) < low
    return not (below or (high is not None and _as_number(known.low) > high))


def _as_number(value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        return (value - _EPOCH) // datetime.timedelta(microseconds=1)
    return (value - _EPOCH.date()).days if isinstance(value, datetime.date) else value
