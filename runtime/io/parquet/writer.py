"""`parquet()`: frames in, a file of row groups out.

Polars encodes each row group as a file of its own. Only their footers have to be rewritten to make
one file of them, and the same goes for joining the parts of a target.
"""

import io
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, ClassVar

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import JSON, Type, holds_vector, leaves, with_arrays
from mrflow.runtime.data.kernels.thrift import Struct
from mrflow.runtime.data.packed import compacted
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.dtypes import as_stored
from mrflow.runtime.io.outputs.storer import Encoder, Span, Stored, Storer
from mrflow.runtime.io.parquet.footer import AS_JSON, MAGIC, Footer, Layout, is_leaf

_CODECS = ("zstd", "snappy", "gzip", "lz4", "brotli", "uncompressed")
_GROUP_BYTES = 16 << 20
_MOST_HELD = 16  # Frames, since a few filtered rows can pin the whole batch that they came from.


def parquet(
    stored: Stored, *, compression: str = "snappy", row_group_size: int = 122_880
) -> Storer:
    """Row groups end at `row_group_size` rows, or sooner if they are large."""
    if compression not in _CODECS:
        raise BindError(
            f"Parquet has no compression '{compression}'", f"it has {', '.join(_CODECS)}"
        )
    if row_group_size < 1:
        raise BindError("`row_group_size` is a number of rows, at least 1")
    for field in stored.schema:
        if not list(leaves(field.type)):
            raise BindError(f"`{field.name}` is a tuple of no fields, which Parquet cannot hold")
    return Parquet(stored.schema, compression, row_group_size)


def parquetstorer(stored: Stored) -> Storer:
    return parquet(stored)


@frozen
class Parquet(Storer):
    compression: Any
    group_rows: int
    extension: ClassVar[str] = ".parquet"
    joinable: ClassVar[bool] = True

    def keeps_order(self, type_: Type) -> bool:
        return True

    def open(self, file: BinaryIO) -> Encoder:
        return _Groups(self, file)

    def join(self, parts: Sequence[Span]) -> Iterator[Span | bytes]:
        if len(parts) == 1:
            yield parts[0]
            return
        yield MAGIC
        layout = None
        for path, _, size in parts:
            footer = Footer.read(File(path, size))
            layout = layout or Layout((c.elements for c in footer.head.columns.values()), True)
            ranges = [
                r for group in footer.groups() for r in layout.add(group.rows, group.chunks.every())
            ]
            yield Span(path, ranges[0][0], ranges[-1][1])  # A `Layout` leaves no gaps.
        assert layout is not None
        yield layout.footer(self.notes_of(footer))

    def notes_of(self, footer: Footer) -> list[Struct]:
        return footer.arrow_schema if holds_vector(self.schema) else []


class _Groups:
    def __init__(self, storer: Parquet, file: BinaryIO) -> None:
        self._storer, self._file = storer, file
        self._layout: Layout | None = None
        self._notes: list[Struct] = []
        self._held: list[pl.DataFrame] = []
        self._rows = self._bytes = self._pinning = 0
        file.write(MAGIC)

    def write(self, frame: pl.DataFrame) -> None:
        self._held.append(frame)
        self._rows += frame.height
        self._bytes += int(frame.estimated_size())
        self._pinning += 1
        if self._rows >= self._storer.group_rows or self._bytes >= _GROUP_BYTES:
            self._flush(last=False)
        elif self._pinning == _MOST_HELD:
            self._held[-_MOST_HELD:] = [compacted(pl.concat(self._held[-_MOST_HELD:]))]
            self._pinning = 0

    def close(self) -> None:
        if self._held or self._layout is None:
            self._flush(last=True)
        assert self._layout is not None
        self._file.write(self._layout.footer(self._notes))

    def _flush(self, last: bool) -> None:
        storer = self._storer
        frame = pl.concat(self._held or [storer.schema.empty()])
        full = frame.height - frame.height % storer.group_rows
        rest = frame.clear() if last or not full else frame.slice(full)
        self._held, self._rows, self._pinning = [rest] if rest.height else [], rest.height, 0
        self._bytes = int(rest.estimated_size())
        buffer = io.BytesIO()
        stored = as_stored(frame.head(frame.height - rest.height), storer.schema)
        with_arrays(stored, storer.schema).rechunk().write_parquet(
            buffer, compression=storer.compression, row_group_size=storer.group_rows
        )
        data = buffer.getvalue()
        footer = Footer.ending(data, "a part")
        if self._layout is None:
            self._notes = storer.notes_of(footer)
            columns = zip(footer.head.columns.values(), storer.schema, strict=True)
            self._layout = Layout((_annotated(c.elements, f.type) for c, f in columns), True)
        for group in footer.groups():
            for start, end in self._layout.add(group.rows, group.chunks.every()):
                self._file.write(memoryview(data)[start:end])


def _annotated(elements: Sequence[Struct], type_: Type) -> list[Struct]:
    """To Polars, a `json` value is any string."""
    types = leaves(type_)
    return [{**e, **AS_JSON} if is_leaf(e) and next(types) == JSON else e for e in elements]
