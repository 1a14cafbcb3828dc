"""Opens files, and fetches the chunks of the wanted columns."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, groupby
from math import inf
from typing import Any

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import JSON, NULL, Schema, Type, holds_vector, leaves, with_leaves
from mrflow.runtime.data.kernels.arrow import Memory
from mrflow.runtime.data.kernels.chunks import Chunk, Kind
from mrflow.runtime.data.kernels.thrift import I64, STRUCT, Struct, key
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.dtypes import column_type, converted
from mrflow.runtime.io.parquet import footer as fields
from mrflow.runtime.io.parquet.columns import FlatColumn, data_pages, kind_of
from mrflow.runtime.io.parquet.footer import AS_JSON, AS_TEXT, Column, Footer, Group, Layout

_UNENCODED, _ALWAYS_NULL = key(1, I64), key(11, STRUCT)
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

    def scales(self, names: Sequence[str]) -> Callable[[Group], int]:
        """Tells about how many bytes these columns of a row group take once decoded."""
        fixed, varying = 1, list[tuple[int, int]]()
        for name in names:
            column = self.columns[name]
            stored = filter(fields.is_leaf, column.elements)
            widths = [_WIDTHS.get(leaf[fields.PHYSICAL], 8) for leaf in stored]
            if self.kinds[name] and widths[0] < 16:  # The driver need not parse such a chunk.
                fixed += widths[0]
            else:
                varying += zip(column.leaves, widths, strict=True)

        def weight(group: Group) -> int:
            total = fixed * group.rows
            for leaf, width in varying:
                chunk = group.chunks[leaf]
                text = chunk.get(fields.SIZES, {}).get(_UNENCODED, chunk[fields.UNCOMPRESSED])
                total += chunk[fields.VALUES] * width + (text if width == 16 else 0)
            return total

        return weight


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
        plain = not isinstance(error, LookupError | TypeError | AttributeError | RecursionError)
        cause = str(error).partition("\n")[0] if plain else "it is damaged"
        if isinstance(error, pl.exceptions.PanicException):
            cause = "it is damaged"
        which = " or ".join(dict.fromkeys(file.name for file in files))
        raise fields.unreadable(which, cause) from error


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
    """Some columns of some row groups, which all have one shape."""

    def __init__(self, groups: Sequence[tuple[Source, Group]], names: Sequence[str]) -> None:
        self._shape = shape = groups[0][0].shape
        self._groups: list[tuple[Group, _Fetched]] = []
        for file, pairs in groupby(groups, lambda pair: pair[0].file):
            own = [group for _, group in pairs]
            fetched = _Fetched(file, [chunk for g in own for chunk in shape.chunks(g, names)])
            self._groups += [(group, fetched) for group in own]
        self.flat: dict[str, FlatColumn] = {}
        # For many small row groups, one call to Polars costs less than our work on each page.
        rows = sum(group.rows for _, group in groups) // len(groups)
        for name in names if len(groups) == 1 or rows >= thresholds.paged_rows else ():
            if (kind := shape.kinds[name]) and (pages := self._pages(name, kind)):
                self.flat[name] = FlatColumn(name, kind, pages, shape.schema[name])
        self.rest = [name for name in names if name not in self.flat]

    def _pages(self, name: str, kind: Kind) -> list[Any] | None:
        pages, leaf = [], self._shape.columns[name].leaves[0]
        for group, fetched in self._groups:
            chunk = group.chunks[leaf]
            if (found := data_pages(kind, chunk, fetched.chunk(chunk))) is None:
                return None
            if chunk[fields.VALUES] != group.rows:
                raise ValueError("a column has another number of rows than its footer says")
            pages += found
        return pages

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
        parts = []
        for group, fetched in self._groups:
            layout.add(group.rows, chunks := self._shape.chunks(group, self.rest))
            for chunk in chunks:
                start, end = fields.extent(chunk)
                parts.append(whole := fetched.read(start, end))
                Chunk(whole, start, end, chunk[fields.VALUES]).verify()
        return b"".join([fields.MAGIC, *parts, layout.footer()])


class _Fetched:
    """The bytes of some chunks. Large local ones are read only page by page, as they are needed."""

    def __init__(self, file: File, chunks: Sequence[Struct]) -> None:
        self._file, self._ranges = file, sorted(fields.ranges(chunks))
        if not all(0 <= start <= end <= file.size for start, end in self._ranges):
            raise ValueError("its footer points outside it")
        self._places = [0, *accumulate(end - start for start, end in self._ranges)]
        self._whole: memoryview | None = None
        size = self._places[-1]
        if size and (size <= thresholds.parquet_batch_bytes or storage.is_url(file.path)):
            self._whole = Memory(size).view()
            file.read_into(self._ranges, self._whole)

    def chunk(self, metadata: Struct) -> Chunk:
        start, end = fields.extent(metadata)
        source = self.read if self._whole is None else self.read(start, end)
        return Chunk(source, start, end, metadata[fields.VALUES])

    def read(self, start: int, end: int) -> memoryview:
        if self._whole is None:
            return memoryview(self._file.read_range(start, end - start))
        index = bisect_right(self._ranges, (start, inf)) - 1
        at = self._places[index] + start - self._ranges[index][0]
        return self._whole[at : at + end - start]
