"""Reads a flat column page by page, and only the pages that hold wanted rows.

It takes the plain and the dictionary encoding of numbers, times and text, which is how nearly all
files store them. Polars decodes the other columns.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import cramjam
import polars as pl

from mrflow.runtime.core.types import Type
from mrflow.runtime.data import dictionaries
from mrflow.runtime.data.groups import ids_of
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.chunks import Chunk, Kind, PagedColumn, Unpack, copy_into
from mrflow.runtime.data.kernels.pages import Codes, Selection
from mrflow.runtime.data.kernels.thrift import I32, Struct, key
from mrflow.runtime.io.dtypes import converted
from mrflow.runtime.io.parquet import footer as fields

_TYPE_LENGTH, _REPETITION, _CODEC = key(2, I32), key(3, I32), key(4, I32)  # Of a leaf, and a chunk.
_REQUIRED, _OPTIONAL = 0, 1
_ROWS_PER_MERGED_ENTRY = 32
_CODECS: dict[int, Unpack] = {
    0: copy_into,
    1: cramjam.snappy.decompress_raw_into,
    6: cramjam.zstd.decompress_into,
}


def kind_of(column: fields.Column, dtype: pl.DataType, type_: Type) -> Kind | None:
    """`dtype` is the column as Polars would give it. None if it is left to Polars."""
    leaf, *nested = column.elements
    physical, repetition = leaf.get(fields.PHYSICAL, -1), leaf.get(_REPETITION)
    if nested or repetition not in (_REQUIRED, _OPTIONAL):
        return None
    sizes = {fields.INT32: 4, fields.INT64: 8, fields.FLOAT: 4, fields.DOUBLE: 8}
    stored = leaf.get(_TYPE_LENGTH, 0) if physical == fields.FIXED else sizes.get(physical, 0)
    wide = type_.dtype in (pl.Int64, pl.Float64)
    match physical, dtype:
        case fields.INT32 | fields.INT64 | fields.FIXED, pl.Decimal() if 0 < stored <= 16:
            layout, width = f"d:{dtype.precision},{dtype.scale}", 16
        case fields.INT32, pl.Int8() | pl.Int16() | pl.Int32():
            layout, width = ("l", 8) if wide else ("i", 4)
        case fields.INT32, pl.Date():
            layout, width = "tdD", 4
        case fields.INT64, pl.Int64():
            layout, width = "l", 8
        case fields.INT64, pl.Datetime():
            layout, width = f"ts{dtype.time_unit[0]}:{dtype.time_zone or ''}", 8
        case (fields.FLOAT, pl.Float32()) | (fields.DOUBLE, pl.Float64()):
            layout, width = ("g", 8) if wide else ("f", 4)
        case fields.BYTE_ARRAY, pl.String() | pl.Binary():
            layout, width = "vu" if dtype == pl.String else "vz", 16
        case _:
            return None
    return Kind(stored, physical == fields.FIXED, repetition == _OPTIONAL, layout, width)


def data_pages(kind: Kind, metadata: Struct, chunk: Chunk) -> list[Any] | None:
    """None if some are of a rare kind."""
    unpack = _CODECS.get(metadata[_CODEC])
    return None if unpack is None else chunk.data_pages(kind, unpack)


class FlatColumn(PagedColumn):
    def __init__(self, name: str, kind: Kind, pages: list[Any], type_: Type) -> None:
        super().__init__(name, kind, pages)
        self._type = type_

    def values(self, selection: Selection) -> pl.Series:
        stretches = self.stretches(selection)
        values = converted(self.series(stretches, selection), self._type)
        if self.is_coded(selection.count):
            dictionaries.note(values, Coding(self, stretches, selection))
        return values

    def is_coded(self, rows: int) -> bool:
        """Whether the batch has codes, and dictionaries that are far shorter than so many rows."""
        return 0 <= dictionaries.ROWS_PER_CODE * self.entries() <= rows

    def dictionary(self, codes: Codes) -> pl.Series:
        return converted(super().dictionary(codes), self._type)


class Coding:
    """The selected rows of a column as codes of one dictionary, each worked out when asked for."""

    def __init__(self, column: FlatColumn, stretches: list[Any], selection: Selection) -> None:
        self._column, self._codes, self._selection = column, Codes(stretches), selection

    @cached_property
    def _merged(self) -> tuple[pl.Series, Column | None]:
        """Row groups tend to repeat each other's entries. Short dictionaries lose the repeats."""
        entries = self._column.dictionary(self._codes)
        short = _ROWS_PER_MERGED_ENTRY * len(entries) <= self._selection.count
        if self._codes.dictionaries == 1 or not short or entries.dtype.is_float():
            return entries, None
        found = ids_of([entries])
        return entries[found.first_rows()], found.column

    @property
    def dictionary(self) -> pl.Series:
        return self._merged[0]

    @cached_property
    def codes(self) -> pl.Series:
        return self._codes.of(self._selection, self._merged[1]).alias(self.dictionary.name)
