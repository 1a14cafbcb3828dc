"""Polars' many types in, our few out: for a caller's frames, and for files that carry a schema."""

from typing import Any

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.types import Bag, Decimal, Map, Schema, Tuple, Type, with_leaves

_TYPES: tuple[tuple[tuple[type, ...], Type], ...] = (
    ((pl.Null,), types.NULL),
    ((pl.Boolean,), types.BOOLEAN),
    ((pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16), types.INT32),
    ((pl.Int64, pl.UInt32, pl.Duration, pl.Time), types.LONG),
    ((pl.Int128, pl.UInt64, pl.UInt128), types.BIGINTEGER),
    ((pl.Float16, pl.Float32), types.FLOAT32),
    ((pl.Float64,), types.DOUBLE),
    ((pl.String, pl.Categorical, pl.Enum), types.STRING),
    ((pl.Binary,), types.BYTES),
    ((pl.Date,), types.DATE),
    ((pl.Datetime,), types.DATETIME),
)
WIDER: dict[Type, Type] = {types.INT32: types.LONG, types.FLOAT32: types.DOUBLE}


def type_of(dtype: pl.DataType, pig: bool = False) -> Type:
    """The type that holds its values. Only Pig has numbers of 32 bits."""
    match dtype:
        case pl.Struct():
            return Tuple.of((f.name, type_of(_instance(f.dtype), pig)) for f in dtype.fields)
        case pl.Array() if dtype.inner == pl.Float32 and dtype.size and not pig:
            return types.Vector(length=dtype.size)
        case pl.List() | pl.Array():
            return Bag(type_of(_instance(dtype.inner), pig))
        case pl.Map() if dtype.key == pl.String:
            return Map(type_of(_instance(dtype.value), pig))
        case pl.Map():
            return Bag(type_of(pl.Struct({"key": dtype.key, "value": dtype.value}), pig))
        case pl.Decimal():
            return Decimal(dtype.precision, dtype.scale)
        case pl.BaseExtension():
            return type_of(_instance(dtype.ext_storage()), pig)
    for kinds, type_ in _TYPES:
        if isinstance(dtype, kinds):
            return type_ if pig else WIDER.get(type_, type_)
    raise BindError(f"no type holds Polars' {dtype}", "convert it to text or numbers first")


def column_type(dtype: pl.DataType, pig: bool) -> Type:
    """A time of day is text as a column, and inside a nested value counts nanoseconds."""
    return types.STRING if dtype == pl.Time else type_of(dtype, pig)


def conform(frame: pl.DataFrame, pig: bool = False) -> tuple[pl.DataFrame, Schema]:
    """The frame in our types, and those."""
    fields, columns = [], []
    for position, values in enumerate(frame):
        try:
            name, type_ = values.name or f"${position}", column_type(values.dtype, pig)
            fields.append((name, type_))
            columns.append(converted(values, type_).alias(name))
        except BindError as error:
            raise BindError(f"column `{values.name}`: {error.message}", error.hint) from None
        except pl.exceptions.InvalidOperationError:
            raise BindError(f"column `{values.name}` has a value out of range") from None
    return (pl.DataFrame(columns) if columns else frame), Schema.of(fields)


def converted(values: pl.Series, type_: Type) -> pl.Series:
    """To its `column_type`. A time without a zone is in UTC, and a duration in microseconds."""
    if values.dtype == type_.dtype:
        return values
    if values.dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if type_ == types.NULL:
        return pl.Series(values.name, dtype=pl.Null).clear(len(values))
    return values.cast(_on_the_way(values.dtype)).cast(type_.dtype)


def _on_the_way(dtype: pl.DataType) -> pl.DataType:
    """A cast straight to a number would keep each duration's own unit."""
    match dtype:
        case pl.Duration():
            return pl.Duration("us")
        case pl.Struct():
            return pl.Struct({f.name: _on_the_way(_instance(f.dtype)) for f in dtype.fields})
        case pl.List() | pl.Array():
            return pl.List(_on_the_way(_instance(dtype.inner)))
        case pl.Map():
            return pl.Map(dtype.key, _on_the_way(_instance(dtype.value)))
    return dtype


def storable(type_: Type) -> Type:
    """As a file holds it: no format has integers of 128 bits."""
    return with_leaves(type_, lambda leaf: Decimal(38, 0) if leaf == types.BIGINTEGER else leaf)


def as_stored(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The frame in its `storable` types."""
    try:
        return pl.DataFrame(
            [frame[field.name].cast(storable(field.type).dtype) for field in schema]
        )
    except pl.exceptions.InvalidOperationError:
        raise RunError("a biginteger has more than 38 digits", "store it as text") from None


def _instance(dtype: Any) -> pl.DataType:
    """A nested type may hold a class, such as `pl.Int64`, in place of an instance."""
    instance: pl.DataType = dtype() if isinstance(dtype, type) else dtype
    return instance
