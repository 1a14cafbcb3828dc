"""A row group's statistics and a filter in; out, whether any of its rows could pass."""

from __future__ import annotations

import datetime
import decimal
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from mrflow.runtime.core.types import NULL
from mrflow.runtime.data.kernels.thrift import BINARY, I64, key
from mrflow.runtime.expressions.tree import And, Call, Column, Expr, IsNull, Literal, Or
from mrflow.runtime.io.base import Request, RuntimeFilter
from mrflow.runtime.io.parquet.decoding import Source, blaming
from mrflow.runtime.io.parquet.footer import (
    BYTE_ARRAY,
    DOUBLE,
    FIXED,
    FLOAT,
    INT32,
    INT64,
    PHYSICAL,
    STATISTICS,
    Group,
)
from mrflow.runtime.io.statistics import ColumnStatistics

_NULLS, _MAX, _MIN = key(3, I64), key(5, BINARY), key(6, BINARY)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}


class Bounds(NamedTuple):
    """What is known of a column in a row group. Writers may widen the bounds of long values."""

    low: Any = None
    high: Any = None
    nulls: int | None = None
    all_null: bool = False
    floats: bool = False  # NaN is above every number, and writers leave it out of `high`.


def bounds_reader(source: Source, value: Expr) -> Callable[[Group], Bounds]:
    """`value` is how a column of the script is made from the file's."""
    if not isinstance(value, Column) or value.type.dtype.is_nested() or value.type == NULL:
        return lambda group: Bounds()
    column, dtype = source.shape.columns[value.name], source.shape.dtypes[value.name]
    leaf, floats = column.leaves[0], dtype.is_float()
    with blaming(source.file):
        ordered = leaf in source.footer.ordered_leaves and not column.unknown
    parse = _parser(column.elements[0][PHYSICAL], dtype) if ordered else None

    def read(group: Group) -> Bounds:
        found = group.chunks[leaf].get(STATISTICS, {})
        try:
            # The older fields for the two were compared as signed bytes, and are not to be trusted.
            low, high = (parse(found[_MIN]), parse(found[_MAX])) if parse else (None, None)
        except (KeyError, ValueError, OverflowError, struct.error):
            low = high = None
        if low != low or high != high:
            low = high = None
        nulls = found.get(_NULLS)
        return Bounds(low, high, nulls, nulls == group.rows, floats)

    return read


class Pruner:
    """Tells which row groups of a file could have a row that a request wants."""

    def __init__(self, source: Source, conversions: Mapping[str, Expr], request: Request) -> None:
        # A row group that could have a bad record is read in any case.
        safe = not any(value.can_fail for value in conversions.values())
        self._predicate = request.predicate if safe else None
        self._filters = request.filters if safe else ()
        tested = self._predicate.columns if self._predicate else ()
        names = {*tested, *(each.columns[0] for each in self._filters)}
        self._readers = {name: bounds_reader(source, conversions[name]) for name in names}

    def may_pass(self, group: Group) -> bool:
        known = {name: read(group) for name, read in self._readers.items()}
        if self._predicate is not None and not _may_hold(self._predicate, known):
            return False
        return all(_may_pass(each, known[each.columns[0]]) for each in self._filters)


def summary(groups: Sequence[Bounds], rows: int) -> ColumnStatistics:
    """Of a column over some row groups, which have so many rows in all."""
    filled = [each for each in groups if not each.all_null]
    counts = [each.nulls for each in groups if each.nulls is not None]
    nulls = sum(counts) / rows if len(counts) == len(groups) else None
    if not filled or any(each.low is None for each in filled):
        return ColumnStatistics(nulls=nulls)
    low, high = min(each.low for each in filled), max(each.high for each in filled)
    return ColumnStatistics(low=low, high=high, nulls=nulls)


def _parser(physical: int, dtype: pl.DataType) -> Callable[[bytes], Any] | None:
    """It gives a value as a literal would hold it. `dtype` is what Polars decodes the column to."""
    if physical in (FLOAT, DOUBLE):
        return lambda data: struct.unpack("<f" if physical == FLOAT else "<d", data)[0]
    if physical == BYTE_ARRAY and dtype in (pl.String, pl.Binary):
        return bytes.decode if dtype == pl.String else bytes
    if physical in (INT32, INT64):
        number = partial(int.from_bytes, byteorder="little", signed=not dtype.is_unsigned_integer())
    elif physical in (BYTE_ARRAY, FIXED) and dtype.is_decimal():
        number = partial(int.from_bytes, byteorder="big", signed=True)
    else:
        return None
    match dtype:
        case pl.Decimal(scale=scale):
            return lambda data: decimal.Decimal(f"{number(data)}e-{scale}")
        case pl.Date():
            return lambda data: _EPOCH.date() + datetime.timedelta(number(data))
        case pl.Datetime():
            per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[dtype.time_unit]
            return lambda data: _EPOCH + _MICROSECOND * (number(data) * 10**6 // per_second)
    return number if dtype.is_integer() else None


def _may_hold(predicate: Expr, bounds: Mapping[str, Bounds]) -> bool:
    """False only if the predicate is true for no row."""
    match predicate:
        case And():
            return all(_may_hold(operand, bounds) for operand in predicate.operands)
        case Or():
            return any(_may_hold(operand, bounds) for operand in predicate.operands)
        case IsNull(operand=Column(name=name)):
            return bounds[name].nulls != 0
        case Call(arguments=(IsNull(operand=Column(name=name)),)) if (
            predicate.function.name == "not"
        ):
            return not bounds[name].all_null
        case Call(arguments=(Column(name=name),)) if predicate.function.name == "in":
            members: Any = predicate.function.options[0]
            column = bounds[name]
            return any(_may_compare(column, "==", member) for member in members)
        case Call(arguments=(Column(name=name), Literal(value=value))):
            return _may_compare(bounds[name], predicate.function.name, value)
        case Call(arguments=(Literal(value=value), Column(name=name))):
            return _may_compare(bounds[name], _FLIPPED.get(predicate.function.name, ""), value)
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


def _may_pass(wanted: RuntimeFilter, known: Bounds) -> bool:
    """Whether a row group could have a row that a runtime filter lets through."""
    if known.low is None or known.floats or (wanted.keeps_nulls and known.nulls != 0):
        return True
    low, high = wanted.bounds()
    below = low is not None and _as_number(known.high) < low
    return not (below or (high is not None and _as_number(known.low) > high))


def _as_number(value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        return (value - _EPOCH) // _MICROSECOND
    return (value - _EPOCH.date()).days if isinstance(value, datetime.date) else value
