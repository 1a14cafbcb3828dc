"""Reads the lines of JSON that are as the schema expects with the compiled scanner."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from operator import or_

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.types import Bag, Decimal, Scalar, Schema, Tuple, Type, is_number
from mrflow.runtime.data.kernels import json_lines as kernel
from mrflow.runtime.data.kernels.arrow import Column as Buffers
from mrflow.runtime.data.kernels.arrow import Memory
from mrflow.runtime.functions.series import zip_tuple
from mrflow.runtime.io.values import Column, convert


def scan(
    lines: pl.Series, wanted: Schema, inferred: Collection[str], known: Collection[str] | None
) -> tuple[pl.Series, pl.DataFrame]:
    """Which lines it has read, and their rows. `known` has every key, unless any is allowed."""
    places = {field.name: _Place(field.type, field.name in inferred) for field in wanted}
    members = dict.fromkeys(known or ()) | {name: place.node for name, place in places.items()}
    root = kernel.Node(kernel.OBJECT, members, known is not None)
    passed, text = kernel.scan(Buffers(lines), root)
    columns, failed = _columns(places, text)
    frame = pl.DataFrame(columns or None, height=root.count)
    if failed is None:
        return passed, frame
    return passed.scatter(passed.arg_true().filter(failed), False), frame.filter(~failed)


class _Place:
    """A column, or a part of one. An inferred type takes only its own kind of value."""

    def __init__(self, type_: Type, inferred: bool) -> None:
        self._type, self._inferred = type_, inferred
        self._parts: dict[str, _Place] = {}
        if isinstance(type_, Tuple):
            kinds, self._parts = kernel.OBJECT, {f.name: _Place(f.type, inferred) for f in type_}
        elif isinstance(type_, Bag):
            kinds, self._parts = kernel.ARRAY, {"": _Place(type_.element, inferred)}
        elif type_ == types.JSON or not isinstance(type_, Scalar | Decimal):
            kinds = 0
        elif not inferred:
            kinds = kernel.STRING | kernel.NUMBER | kernel.BOOLEAN
        elif type_ == types.BOOLEAN:
            kinds = kernel.BOOLEAN
        else:
            kinds = kernel.NUMBER if is_number(type_) else kernel.STRING
        self._takes_values = bool(kinds)
        nodes = {name: part.node for name, part in self._parts.items()}
        self.node: kernel.Node = kernel.Node(kinds, nodes, inferred)

    def column(self, text: Memory) -> tuple[pl.Series, pl.Series | None]:
        """The values and, if there are any, a mask of those that do not fit the type."""
        if not self._takes_values:
            return pl.Series(dtype=self._type.dtype).clear(self.node.count), None
        columns, failed = _columns(self._parts, text)
        if isinstance(self._type, Tuple):
            return zip_tuple(columns, self.node.present()), failed
        if isinstance(self._type, Bag):
            spoiled = (
                None if failed is None else self.node.lists(failed).list.any().fill_null(False)
            )
            return self.node.lists(columns[0]), spoiled
        return convert(self.node.texts(text), Column("", self._type, inferred=self._inferred))


def _columns(places: dict[str, _Place], text: Memory) -> tuple[list[pl.Series], pl.Series | None]:
    found = {name: place.column(text) for name, place in places.items()}
    masks = [failed for _, failed in found.values() if failed is not None]
    columns = [values.alias(name) for name, (values, _) in found.items()]
    return columns, reduce(or_, masks) if masks else None
