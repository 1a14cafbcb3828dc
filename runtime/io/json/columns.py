"""Builds typed columns from decoded objects, with the reason for each object that does not fit.

This is the way for whatever the scanner leaves out. It works a column at a time, so
that Polars still converts the values.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Map, OpenTuple, Schema, Tuple, Type, is_number
from mrflow.runtime.functions.series import regroup, zip_map, zip_tuple
from mrflow.runtime.io.json.values import KINDS, Number, dump
from mrflow.runtime.io.values import Column, convert


class Misfit(NamedTuple):
    path: tuple[str, ...]
    type: Type | None  # None for a key that has no field.
    value: Any


Misfits = dict[int, Misfit]  # The first of each row.


@frozen
class ColumnBuilder:
    """Builds one column. An inferred type takes only its own kind of value, and no unknown key."""

    inferred: bool

    def build(
        self, values: list[Any], type_: Type, path: tuple[str, ...]
    ) -> tuple[pl.Series, Misfits]:
        """A value that does not fit leaves something arbitrary in its place."""
        if type_ == types.JSON:
            return _texts([None if value is None else dump(value) for value in values]), {}
        kinds = self._kinds(type_)
        misfits: Misfits = {}
        if not kinds.issuperset(found := set(map(type, values))):
            misfits = {
                n: Misfit(path, type_, v) for n, v in enumerate(values) if type(v) not in kinds
            }
            values = [value if type(value) in kinds else None for value in values]
        match type_:
            case Tuple():
                series, inner = self._tuples(values, type_, path)
            case Bag() | OpenTuple():
                series, inner = self._lists(values, type_, path)
            case Map():
                series, inner = self._maps(values, type_, path)
            case _:
                if not found.isdisjoint((bool, list, dict)):
                    values = [v if v is None or isinstance(v, str) else dump(v) for v in values]
                series, failed = convert(_texts(values), Column("", type_, inferred=self.inferred))
                rows = () if failed is None else failed.arg_true()
                inner = {n: Misfit(path, type_, values[n]) for n in rows}
        return series, inner | misfits

    def _kinds(self, type_: Type) -> set[type]:
        kinds: set[type] = {str, Number, bool}
        if isinstance(type_, Tuple | Map):
            kinds = {dict}
        elif isinstance(type_, Bag | OpenTuple):
            kinds = {list}
        elif self.inferred:
            kinds = {Number if is_number(type_) else bool if type_ == types.BOOLEAN else str}
        elif type_ in (types.STRING, types.UNTYPED):
            kinds |= {list, dict}
        return kinds | {type(None)}

    def _tuples(
        self, values: list[Any], type_: Tuple, path: tuple[str, ...]
    ) -> tuple[pl.Series, Misfits]:
        columns, misfits = [], unknown_keys(values, type_, path) if self.inferred else {}
        for field in type_:
            members = [value.get(field.name) if value else None for value in values]
            column, wrong = self.build(members, field.type, (*path, field.name))
            columns.append(column.alias(field.name))
            misfits = wrong | misfits
        return zip_tuple(columns, _present(values)), misfits

    def _lists(
        self, values: list[Any], type_: Bag | OpenTuple, path: tuple[str, ...]
    ) -> tuple[pl.Series, Misfits]:
        owners = [n for n, items in enumerate(values) if items for _ in items]
        items = [item for items in values if items for item in items]
        if isinstance(type_, Bag) and not self.inferred and len(type_.row.fields) == 1:
            items = _as_elements(items, type_)
        elements, wrong = self.build(items, type_.element, path)
        frame = pl.DataFrame({"row": pl.Series(owners, dtype=pl.UInt32), "item": elements})
        misfits = {owners[n]: wrong[n] for n in sorted(wrong, reverse=True)}
        return regroup(frame, pl.col("item"), _present(values)), misfits

    def _maps(
        self, values: list[Any], type_: Map, path: tuple[str, ...]
    ) -> tuple[pl.Series, Misfits]:
        keys = pl.Series([None if v is None else list(v) for v in values], dtype=pl.List(pl.String))
        members = [None if value is None else list(value.values()) for value in values]
        lists, misfits = self._lists(members, OpenTuple(type_.value), path)
        return zip_map(keys, lists), misfits


def unknown_keys(objects: Sequence[Any], known: Schema, path: tuple[str, ...] = ()) -> Misfits:
    names = set(known.names)
    return {
        n: Misfit((*path, next(key for key in each if key not in names)), None, None)
        for n, each in enumerate(objects)
        if each and not names.issuperset(each)
    }


def describe(misfit: Misfit) -> str:
    value = misfit.value
    return f"{KINDS[type(value)]}, {dump(value)}"


def _as_elements(items: list[Any], bag: Bag) -> list[Any]:
    """A bag of one field may be written as an array of values or of objects."""
    name = bag.row.names[0]
    if isinstance(bag.element, Tuple):
        return [item if item is None or type(item) is dict else {name: item} for item in items]
    if bag.element == types.JSON or isinstance(bag.element, Map):
        return items
    return [i[name] if type(i) is dict and i.keys() == {name} else i for i in items]


def _texts(values: list[Any]) -> pl.Series:
    return pl.Series(values, dtype=pl.String)


def _present(values: list[Any]) -> pl.Series:
    return pl.Series([value is not None for value in values], dtype=pl.Boolean)
