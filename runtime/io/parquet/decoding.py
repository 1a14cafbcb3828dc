"""Opens files, and fetches the chunks of the wanted columns."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from typing import Any
from zlib import crc32

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import JSON, NULL, Schema, Type, holds_vector, leaves, with_leaves
from mrflow.runtime.data.kernels.thrift import I32, I64, STRUCT, Struct, key, read_struct
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.dtypes import column_type, converted
from mrflow.runtime.io.parquet import footer as fields
from mrflow.runtime.io.parquet.columns import (
    PAGE_BYTES,
    FlatColumn,
    Kind,
    Stored,
    kind_of,
    stored_pages,
)
from mrflow.runtime.io.parquet.footer import AS_JSON, AS_TEXT, Column, Footer, Group, Layout

_UNENCODED, _ALWAYS_NULL = key(1, I64), key(11, STRUCT)
_PAGE_CHECKSUM = key(4, I32)  # Of a page header.
# Bytes in memory by physical type, where they are not 8.
_WIDTHS = {fields.BOOLEAN: 1, fields.BYTE_ARRAY: 16, fields.FIXED: 16}


@dataclass(frozen=True, eq=False)
class Shape:
    """The columns of a file. Files with equal schemas share one, and are decoded together."""

    columns: dict[str, Column]
    dtypes: pl.Schema  # As Polars decodes them.
    schema: Schema
    # For some columns, the reader that last asked for them, and how it converts them.
    conversions: dict[tuple[str, ...], tuple[object, dict[str, Expr]]] = field(default_factory=dict)

    @cached_property
    def int96_columns(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.has_int96]

    @cached_property
    def kinds(self) -> dict[str, Kind | None]:
        return {n: kind_of(c, self.dtypes[n], self.schema[n]) for n, c in self.columns.items()}

    def chunks(self, group: Group, names: Sequence[str]) -> list[Struct]:
        return [group.chunks[leaf] for name in names for leaf in self.columns[name].leaves]

    def weight(self, group: Group, names: Sequence[str]) -> int:
        """About how many bytes these columns of a row group take once decoded."""
        total = group.rows
        for chunk in self.chunks(group, names):
            width = _WIDTHS.get(chunk[fields.PHYSICAL], 8)
            text = chunk.get(fields.SIZES, {}).get(_UNENCODED, chunk[fields.UNCOMPRESSED])
            total += chunk[fields.VALUES] * width + (text if width == 16 else 0)
        return total


@frozen
class Source:
    file: File
    footer: Footer
    shape: Shape


@contextmanager
def blaming(*files: File) -> Iterator[None]:
    """Turns what damaged bytes raise into a message."""
    try:
        yield
    except (*fields.DAMAGE, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        plain = not isinstance(error, LookupError | TypeError | RecursionError)
        cause = str(error).partition("\n")[0] if plain else "it is damaged"
        if isinstance(error, pl.exceptions.PanicException):
            cause = "it is damaged"
        which = " or ".join(dict.fromkeys(file.name for file in files))
        raise RunError(f"{which} cannot be read as Parquet: {cause}") from error


@lru_cache(maxsize=8)
def opened(file: File, pig: bool) -> Source:
    if file.compressed:
        raise RunError(f"{file.name} is a compressed stream", "decompress it: Parquet packs itself")
    with blaming(file):
        footer = Footer.read(file)
        try:
            return Source(file, footer, _shape(footer.head, pig, () if pig else _vectors(footer)))
        except BindError as error:
            raise ValueError(error.message) from None


def _vectors(footer: Footer) -> tuple[tuple[str, Type], ...]:
    """The columns that hold arrays of floats of a fixed length, with their types."""
    columns = footer.head.columns
    nested = (each for column in columns.values() for each in column.elements[1:])
    if not (any(e.get(fields.PHYSICAL) == fields.FLOAT for e in nested) and footer.arrow_schema):
        return ()
    layout = Layout((_for_polars(column).elements for column in columns.values()), False)
    dtypes = pl.scan_parquet(fields.MAGIC + layout.footer(footer.arrow_schema)).collect_schema()
    types = ((name, column_type(dtype, pig=False)) for name, dtype in dtypes.items())
    return tuple((name, type_) for name, type_ in types if holds_vector(type_))


@lru_cache(maxsize=64)
def _shape(head: fields.Head, pig: bool, vectors: tuple[tuple[str, Type], ...]) -> Shape:
    columns = {name: _for_polars(column) for name, column in head.columns.items()}
    empty = fields.MAGIC + Layout((c.elements for c in columns.values()), False).footer()
    dtypes = pl.scan_parquet(empty).collect_schema()
    for name, column in columns.items():
        if column.has_int96:
            dtypes[name] = _in_microseconds(dtypes[name])
    types = {name: column_type(dtype, pig) for name, dtype in dtypes.items()} | dict(vectors)
    pairs = ((name, _marked(type_, head.columns[name])) for name, type_ in types.items())
    return Shape(columns, dtypes, Schema.of(pairs))


def _for_polars(column: Column) -> Column:
    stored = list(map(fields.as_stored, column.elements))
    elements = [{**each, **AS_TEXT} if _is_json(each) else each for each in stored]
    return Column(elements, column.leaves, unknown=stored != list(column.elements))


def _in_microseconds(dtype: Any) -> Any:
    """As nanoseconds, Spark's and Hive's times outside the years 1677 to 2262 would be clamped."""
    match dtype:
        case pl.Datetime():
            return pl.Datetime("us", dtype.time_zone)
        case pl.Struct():
            return pl.Struct({f.name: _in_microseconds(f.dtype) for f in dtype.fields})
        case pl.List():
            return pl.List(_in_microseconds(dtype.inner))
        case pl.Map():
            return pl.Map(_in_microseconds(dtype.key), _in_microseconds(dtype.value))
    return dtype


def _is_json(element: Struct) -> bool:
    return any(element.get(name) == mark for name, mark in AS_JSON.items())


def _marked(type_: Type, column: Column) -> Type:
    if _ALWAYS_NULL in column.elements[0].get(fields.LOGICAL, ()):
        return NULL
    marks = [_is_json(element) for element in column.elements if fields.is_leaf(element)]
    if not any(marks) or len(marks) != len(list(leaves(type_))):
        return type_
    remaining = iter(marks)
    return with_leaves(type_, lambda leaf: JSON if next(remaining) else leaf)


class Chunks:
    """The bytes of some columns of some row groups, which all have one shape."""

    def __init__(self, groups: Sequence[tuple[Source, Group]], names: Sequence[str]) -> None:
        self._shape = shape = groups[0][0].shape
        self._groups = [group for _, group in groups]
        self._data = _read([(source.file, shape.chunks(group, names)) for source, group in groups])
        self._places: dict[str, list[list[slice]]] = {name: [] for name in names}
        pages: dict[str, list[Stored]] = {name: [] for name in names if shape.kinds[name]}
        at = 0
        for group, name in product(self._groups, names):
            self._places[name].append([])
            for chunk in shape.chunks(group, [name]):
                start, end = fields.extent(chunk)
                start, at = at, at + end - start
                self._places[name][-1].append(slice(start, at))
                _verify_pages(self._data, start, at)
                if name in pages and (kind := shape.kinds[name]):
                    own = stored_pages(kind, chunk, self._data, start, at) or []
                    pages[name] += own
                    if sum(page.rows for page in own) != group.rows:
                        del pages[name]
        self.flat = {name: FlatColumn(name, own) for name, own in pages.items()}
        self.rest = [name for name in names if name not in pages]

    def decode_rest(self, start: int, rows: int) -> pl.DataFrame:
        """Has Polars decode the columns that are not flat."""
        shape = self._shape
        if not self.rest:
            return pl.DataFrame(height=rows)
        stated = any(shape.columns[name].has_int96 for name in self.rest)
        dtypes = {name: shape.dtypes[name] for name in self.rest} if stated else None
        query = pl.scan_parquet(self._file, schema=dtypes, use_statistics=False, parallel="none")
        frame = query.slice(start, rows).collect()
        if frame.height != rows:
            raise ValueError("it has fewer rows than its footer says")
        return pl.DataFrame([converted(values, shape.schema[values.name]) for values in frame])

    @cached_property
    def _file(self) -> bytes:
        """A Parquet file of those columns."""
        layout = Layout((self._shape.columns[n].elements for n in self.rest), statistics=False)
        view, parts = memoryview(self._data), []
        for number, group in enumerate(self._groups):
            layout.add(group.rows, self._shape.chunks(group, self.rest))
            parts += [view[place] for name in self.rest for place in self._places[name][number]]
        return b"".join([fields.MAGIC, *parts, layout.footer()])


def _read(wanted: Sequence[tuple[File, Sequence[Struct]]]) -> bytes:
    """The chunks of some files, one after another."""
    reads = [(file, fields.ranges(chunks)) for file, chunks in wanted if chunks]
    if not all(0 <= start <= end <= file.size for file, ranges in reads for start, end in ranges):
        raise ValueError("its footer points outside it")
    # The chunks are read into their places, and `getvalue` hands over the buffer without a copy.
    buffer = io.BytesIO(bytes(sum(end - start for _, ranges in reads for start, end in ranges)))
    with buffer.getbuffer() as view:
        at = 0
        for file, ranges in reads:
            at += file.read_into(ranges, view[at:])
    return buffer.getvalue()


def _verify_pages(data: bytes, at: int, end: int) -> None:
    """Of one chunk. A writer gives every page a checksum, or none."""
    while at < end:
        header, body = read_struct(data, at)
        if (checksum := header.get(_PAGE_CHECKSUM)) is None:
            return
        at = body + max(0, header[PAGE_BYTES])
        if crc32(memoryview(data)[body:at]) != checksum & 0xFFFFFFFF:
            raise ValueError("a page does not match its checksum")
