"""Makes an `Input` of a table from the caller's Python."""

from __future__ import annotations

import dataclasses
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import polars as pl

from mrflow.results import Table
from mrflow.runtime.core.errors import BindError, Error, UsageError, need
from mrflow.runtime.io.base import Input
from mrflow.runtime.io.dtypes import conform
from mrflow.runtime.io.frames import FrameInput


def input_of(name: str, table: Any, pig: bool) -> Input:
    try:
        return FrameInput(name, *conform(_frame(table), pig))
    except (BindError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        cause = error.message if isinstance(error, Error) else str(error).partition("\n")[0]
        raise UsageError(f"the input `{name}` cannot be used: {cause}") from error


def _frame(table: Any) -> pl.DataFrame:
    if isinstance(table, Table):
        return table.to_polars()
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame):
        need("pyarrow", "pandas", "an input from pandas")
        # A named index holds data, as after `groupby`; one without a name only numbers the rows.
        named = [level for level in table.index.names if level and level not in table.columns]
        return pl.from_pandas(table.reset_index(named) if named else table, nan_to_null=True)
    if hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    if type(table).__module__.startswith("pyarrow") and hasattr(table, "to_table"):
        return pl.DataFrame(table.to_table())  # A dataset, or a scanner of one.
    if isinstance(table, list | tuple):
        if table and all(hasattr(each, "__arrow_c_stream__") for each in table):
            return pl.concat(map(_frame, table))
        rows = list(map(_as_dict, table))
        if all(isinstance(row, Mapping) for row in rows):
            return _from_dicts(rows)
    kinds = "a Polars, pandas or Arrow table, or a list of dicts or dataclasses"
    raise TypeError(f"expected {kinds}, but found this {type(table).__name__}")


def _as_dict(row: Any) -> Any:
    if dataclasses.is_dataclass(row) and not isinstance(row, type):
        return dataclasses.asdict(row)
    return row._asdict() if hasattr(row, "_asdict") else row


def _from_dicts(rows: Any) -> pl.DataFrame:
    if not rows:
        raise ValueError("an empty list has no columns; pass an empty frame that has a schema")
    return pl.from_dicts(rows, schema=_dtype("", rows).to_schema(), strict=False)


def _dtype(name: str, values: Sequence[Any]) -> Any:
    """The type that holds them all.

    Polars would go by the first item of a list, and quietly make text of a 1 beside an 'a'.
    """
    types = set(map(type, values)) - {type(None)}
    kinds = set(map(_kind, types))
    if len(kinds) > 1:
        raise TypeError(f"`{name}` mixes {' and '.join(sorted(each.__name__ for each in types))}")
    if kinds == {Mapping}:
        fields: dict[Any, list[Any]] = defaultdict(list)
        for row in filter(None, values):
            for key, value in row.items():
                fields[key].append(value)
        prefix = f"{name}." if name else ""
        return pl.Struct({key: _dtype(f"{prefix}{key}", own) for key, own in fields.items()})
    if kinds == {list}:
        return pl.List(_dtype(name, [item for items in filter(None, values) for item in items]))
    if float in types:
        return pl.Float64()
    if types == {str}:
        return pl.String()
    return pl.from_dicts(
        [{"": value} for value in values or [None]], infer_schema_length=None
    ).dtypes[0]


def _kind(type_: type) -> type:
    if issubclass(type_, list | tuple):
        return list
    return next((kind for kind in (bool, Number, str, Mapping) if issubclass(type_, kind)), type_)
