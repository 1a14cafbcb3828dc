"""A column in, a list of Python values out. Nested values are taken apart a column at a time."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, repeat
from typing import Any

import polars as pl

from mrflow.runtime.core.types import (
    JSON,
    UNTYPED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
    Type,
    Vector,
    exposed,
)
from mrflow.runtime.functions.values.shapes import Shape
from mrflow.runtime.udf.pig_util import ByteArray

AT_ONCE = 8192  # Values that exist as Python objects together. So many stay in the cache.


def to_python(column: pl.Series, type_: Type, shape: Shape) -> list[Any]:
    """The column has been through `fit`, so its type suits the shape."""
    if column.null_count() == len(column):
        return [None] * len(column)
    if isinstance(type_, Tuple | Bag | OpenTuple | Map) or type_ in (JSON, UNTYPED):
        if not column.null_count():
            return _present(column, type_, shape)
        values = iter(_present(column.drop_nulls(), type_, shape))
        return [None if null else next(values) for null in column.is_null().to_list()]
    return column.to_list()


def stream(pieces: Iterable[pl.Series], type_: Type, shape: Shape) -> Iterator[Any]:
    """The elements of one bag, converted as they are asked for."""
    wanted = (piece if shape.nullable else piece.drop_nulls() for piece in pieces)
    slices = (p.slice(start, AT_ONCE) for p in wanted for start in range(0, len(p), AT_ONCE))
    return chain.from_iterable(to_python(part, type_, shape) for part in slices)


def _present(column: pl.Series, type_: Type, shape: Shape) -> list[Any]:
    match type_:
        case Tuple():
            return _tuples(column, type_, shape)
        case Vector() if shape.python == "ndarray":
            return list(column.cast(exposed(type_)).to_numpy())
        case Bag(element=element):
            return _bags(column, element, shape)
        case OpenTuple(element=element):
            make = shape.python if shape.kind == "bag" else tuple
            return list(map(make, _lists(column, element, shape.part())))
        case Map(value=value):
            values = _lists(column.map.values(), value, shape.part())
            return list(map(dict, map(zip, column.map.keys().to_list(), values)))
    if type_ == JSON and shape.python is not str:
        return list(map(json.loads, column.to_list()))
    if type_ == UNTYPED and shape.kind == "pig":
        return list(map(ByteArray, column.cast(pl.Binary).to_list()))
    return column.to_list()


def _tuples(column: pl.Series, type_: Tuple, shape: Shape) -> list[Any]:
    fields = [
        to_python(values, field.type, shape.part(n if shape.kind == "tuple" else 0))
        for n, (values, field) in enumerate(zip(column.struct.unnest(), type_, strict=True))
    ]
    rows = zip(*fields, strict=True) if fields else repeat((), len(column))
    cls = shape.python
    if cls is dict:
        return [dict(zip(type_.names, row, strict=True)) for row in rows]
    if not shape.names:
        return list(rows)
    if not dataclasses.is_dataclass(cls):
        return list(map(tuple.__new__, repeat(cls), rows))
    assert isinstance(cls, type)
    declared = dataclasses.fields(cls)
    if all(field.init and not field.kw_only for field in declared):
        return list(map(cls, *fields))
    taken = [(n, field.name) for n, field in enumerate(declared) if field.init]
    return [cls(**{name: row[n] for n, name in taken}) for row in rows]


def _bags(column: pl.Series, element: Type, shape: Shape) -> list[Any]:
    part = shape.part()
    if shape.streams and column.list.len().sum() > 2 * AT_ONCE:
        return [shape.python(stream([bag], element, part)) for bag in column]
    bags = _lists(column if part.nullable else column.list.drop_nulls(), element, part)
    if shape.kind == "pig" and not isinstance(element, Tuple | OpenTuple):
        return [list(zip(bag, strict=True)) for bag in bags]
    return bags if shape.kind != "bag" or shape.python is list else list(map(shape.python, bags))


def _lists(column: pl.Series, element: Type, shape: Shape) -> list[list[Any]]:
    values = to_python(column.explode(empty_as_null=False), element, shape)
    ends = list(accumulate(column.list.len().to_list()))
    return list(map(values.__getitem__, map(slice, [0, *ends], ends)))
