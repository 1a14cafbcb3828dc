"""Reads a flat column page by page, and only the pages that hold wanted rows.

It takes the plain and the dictionary encoding of numbers, times and text, which is how nearly all
files store them. Polars decodes the other columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import cramjam
import polars as pl

from mrflow.runtime.core.types import Type
from mrflow.runtime.data import dictionaries
from mrflow.runtime.data.kernels import pages
from mrflow.runtime.data.kernels.arrow import Memory
from mrflow.runtime.data.kernels.pages import Page, Selection, Table
from mrflow.runtime.data.kernels.thrift import FALSE, I32, Struct, key
from mrflow.runtime.io.dtypes import converted
from mrflow.runtime.io.parquet import footer as fields
from mrflow.runtime.io.parquet.headers import (
    COUNT,
    DATA,
    DATA_V2,
    DICTIONARY,
    UNPACKED_BYTES,
    Read,
    headers,
    verified,
)

# Of the part of a page's header for each kind of page.
_ENCODING, _LEVEL_ENCODING = key(2, I32), key(3, I32)
_V2_ENCODING, _V2_LEVEL_BYTES, _V2_REPETITION_BYTES = key(4, I32), key(5, I32), key(6, I32)
_V2_UNCOMPRESSED = key(7, FALSE)
_TYPE_LENGTH, _REPETITION, _CODEC = key(2, I32), key(3, I32), key(4, I32)  # Of a leaf, and a chunk.
_PLAIN, _RUNS, _CODED = 0, 3, (2, 8)  # Encodings.
_REQUIRED, _OPTIONAL = 0, 1
_MOST_PAGE_ROWS = 4 << 20  # A page's codes are unpacked all at once.

Stretch = tuple[Page, int, int, int]


def _copy_into(packed: memoryview, out: memoryview) -> int:
    out[:] = packed
    return len(out)


_CODECS: dict[int, Callable[[Any, Any], int]] = {
    0: _copy_into,
    1: cramjam.snappy.decompress_raw_into,
    6: cramjam.zstd.decompress_into,
}


class Kind(NamedTuple):
    """How a column's values are stored, and how they are laid out in memory."""

    physical: int
    stored: int  # The bytes of a value, or 0 if it is led by its length.
    optional: bool
    layout: str  # Arrow's format string.
    width: int
    type: Type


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
    return Kind(physical, stored, repetition == _OPTIONAL, layout, width, type_)


class Stored:
    """A page as it lies in the file."""

    def __init__(
        self, kind: Kind, codec: int, header: Struct, body: Callable[[], memoryview]
    ) -> None:
        self.kind, self._codec, self._header, self._body = kind, codec, header, body
        self._details: Struct = header.get(DATA) or header.get(DATA_V2) or header[DICTIONARY]
        self.rows: int = self._details[COUNT]
        self.encoding: int = self._details[_V2_ENCODING if DATA_V2 in header else _ENCODING]
        self.dictionary: Stored | None = None  # Set if its values are codes.

    @property
    def is_usual(self) -> bool:
        in_runs = DATA not in self._header or self._details[_LEVEL_ENCODING] == _RUNS
        known = self.encoding in (_PLAIN, *_CODED) and (in_runs or not self.kind.optional)
        return known and self.rows <= _MOST_PAGE_ROWS

    @cached_property
    def table(self) -> Table:
        """Of a dictionary."""
        return self._values(self._unpacked(0), 0, self.rows)

    @cached_property
    def page(self) -> Page:
        first = start = 0
        if DATA_V2 in self._header:
            first = self._details[_V2_REPETITION_BYTES]
            start = first + self._details[_V2_LEVEL_BYTES]
        memory = self._unpacked(start)
        if DATA in self._header and self.kind.optional:
            first, start = 4, 4 + int.from_bytes(memory.view()[:4], "little")
        present, count = None, self.rows
        if self.kind.optional:
            present, count = pages.presence(memory, first, start, self.rows)
        if self.dictionary is None:
            return Page(self._values(memory, start, count), self.rows, present)
        table = self.dictionary.table
        return Page(table, self.rows, present, pages.codes_of(memory, start, count, table))

    def _unpacked(self, plain: int) -> Memory:
        """So many bytes at its start were never compressed."""
        size, body = self._header[UNPACKED_BYTES], verified(self._header, self._body())
        if not 0 <= plain <= min(size, len(body)):
            raise ValueError("a page is damaged")
        memory = Memory(size)
        out = memory.view()
        out[:plain] = body[:plain]
        unpack = _copy_into if _V2_UNCOMPRESSED in self._details else _CODECS[self._codec]
        try:
            if size > plain and unpack(body[plain:], out[plain:]) != size - plain:
                raise ValueError("a page is shorter than it says")
        except (cramjam.DecompressionError, ValueError):
            raise ValueError("a page cannot be decompressed") from None
        return memory

    def _values(self, memory: Memory, start: int, count: int) -> Table:
        kind = self.kind
        if kind.physical == fields.FIXED:
            return pages.big_endian(memory, start, count, kind.stored)
        if kind.stored:
            return pages.numbers(memory, start, count, kind.stored)
        table = pages.texts(memory, start, count)
        if kind.layout == "vu" and not table.is_ascii:
            whole = [(Page(table, count, None), 0, 0, count)]
            texts = pages.gathered(whole, Selection(count), "vz", 16)
            try:
                texts.cast(pl.String)
            except pl.exceptions.PolarsError:
                raise ValueError("it has text that is not UTF-8") from None
        return table


def stored_pages(kind: Kind, chunk: Struct, read: Read) -> list[Stored] | None:
    """The data pages of a chunk. None if some are of a rare kind."""
    found, dictionary = [], None
    if chunk[_CODEC] not in _CODECS:
        return None
    for header, start, end in headers(chunk, read):
        if not (DATA in header or DATA_V2 in header or DICTIONARY in header):
            return None
        page = Stored(kind, chunk[_CODEC], header, partial(read, start, end))
        if not page.is_usual:
            return None
        if DICTIONARY in header:
            dictionary = page
            continue
        if page.encoding in _CODED:
            if dictionary is None:
                raise ValueError("a page refers to a dictionary that is not there")
            page.dictionary = dictionary
        found.append(page)
    return found


class FlatColumn:
    """The pages of one column, of which it forgets those that lie before the batch at hand."""

    def __init__(self, name: str, stored: list[Stored]) -> None:
        self._name, self._kind = name, stored[0].kind
        self._stored = stored
        self._start = 0  # Of the batch, in the first page.
        self._rows = 0

    def move_on(self, skipped: int, rows: int) -> None:
        """To a batch of so many rows, which starts so far after the end of the last."""
        self._start += self._rows + skipped
        self._rows, passed = rows, 0
        while self._start >= self._stored[passed].rows:
            self._start, passed = self._start - self._stored[passed].rows, passed + 1
        del self._stored[:passed]

    def values(self, selection: Selection) -> pl.Series:
        stretches = self.stretches(selection)
        values = self._series(stretches, selection)
        if self.is_coded(selection.count) and (stored := self._stored[0].dictionary):
            codes = partial(pages.selected_codes, stretches, selection)
            dictionaries.note(values, stored.rows + 1, codes)
        return values

    def stretches(self, selection: Selection) -> list[Stretch]:
        """For the kernels: the pages that hold selected rows."""
        found = []
        for stored, shift in self._at_hand():
            first, last = selection.below(max(0, -shift)), selection.below(stored.rows - shift)
            found += [(stored.page, shift, first, last)] if first < last else []
        return found

    def is_coded(self, rows: int) -> bool:
        """Whether the batch has one dictionary, which is far shorter than so many rows."""
        first, *others = {stored.dictionary for stored, _ in self._at_hand()}
        return first is not None and not others and dictionaries.ROWS_PER_CODE * first.rows <= rows

    def dictionary(self) -> pl.Series:
        """The value of each of its codes."""
        stored = self._stored[0].dictionary
        assert stored is not None
        count = stored.rows + 1
        return self._series([(pages.every_code(stored.table), 0, 0, count)], Selection(count))

    def _at_hand(self) -> Iterator[tuple[Stored, int]]:
        """Each page of the batch, and what to add to a row's number in the batch for that in it."""
        shift = self._start
        for stored in self._stored:
            if -shift >= self._rows:
                return
            yield stored, shift
            shift -= stored.rows

    def _series(self, stretches: list[Stretch], selection: Selection) -> pl.Series:
        kind = self._kind
        values = pages.gathered(stretches, selection, kind.layout, kind.width)
        return converted(values, kind.type).alias(self._name)
