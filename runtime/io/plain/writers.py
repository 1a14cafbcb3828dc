"""`text()` and `records(n)`: one column in, its values as they are out."""

from typing import BinaryIO, ClassVar

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import (
    BYTES,
    FLOATS,
    STRING,
    UNTYPED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
    Type,
    leaves,
)
from mrflow.runtime.functions.codecs import render
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.outputs.storer import Stored, Storer, StreamStorer

_SEVERAL_LINES = "text() wrote a value with a line break as several lines; csv() keeps it whole"


def text(stored: Stored, *, encoding: str = "utf-8", compression: str | None = None) -> Storer:
    """A line for each row. Null is an empty line."""
    if len(stored.schema.fields) != 1:
        raise BindError(
            f"text() writes one column, and there are {len(stored.schema.fields)}",
            "CONCAT them, or say USING tsv(header=false)",
        )
    coding = Coding.of(encoding)
    return Lines(stored.schema, compression=stored.codec(compression), encoding=coding.encoding)


def records(stored: Stored, size: int | None = None, *, compression: str | None = None) -> Storer:
    """The bytes of each row's columns, end to end. With a size, every row must have that many."""
    for field in stored.schema:
        if field.type not in (BYTES, STRING, UNTYPED):
            raise BindError(f"records() writes bytes, and `{field.name}` is {field.type}")
    return Records(stored.schema, size, compression=stored.codec(compression))


def write_lines(lines: pl.Series, file: BinaryIO, ending: str = "\n") -> None:
    lines.to_frame().write_csv(
        file, include_header=False, quote_style="never", line_terminator=ending
    )


def as_text(values: pl.Series, type_: Type) -> pl.Series:
    if values.dtype.is_nested():
        warn_of_lost_floats(values, type_)
    return render(values, type_)


def warn_of_lost_floats(values: pl.Series, type_: Type) -> None:
    """For values that are about to be written as JSON."""
    warn("NaN or an infinity was written to JSON as null", _not_finite(values, type_))


def _not_finite(values: pl.Series, type_: Type) -> int:
    if not any(leaf in FLOATS for leaf in leaves(type_)):
        return 0
    match type_:
        case Tuple():
            return sum(map(_not_finite, values.struct.unnest(), (f.type for f in type_)))
        case Bag() | OpenTuple():
            return _not_finite(values.explode(), type_.element)
        case Map():
            return _not_finite(values.map.values().explode(), type_.value)
    return int((~values.is_finite()).sum())


@frozen
class Lines(StreamStorer):
    extension: ClassVar[str] = ".txt"

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        lines = as_text(frame.to_series(), self.schema.fields[0].type).alias("")
        warn(_SEVERAL_LINES, int(lines.str.contains("\n", literal=True).sum()))
        write_lines(lines, file)


@frozen
class Records(StreamStorer):
    size: int | None

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        values, *others = (column.cast(pl.Binary) for column in frame)
        for other in others:
            values += other
        if values.has_nulls():
            raise RunError("records() cannot write null")
        if self.size is not None and (wrong := (sizes := values.bin.size()) != self.size).any():
            found = sizes.filter(wrong)[0]
            raise RunError(f"a row has {found} bytes, and records({self.size}) needs {self.size}")
        file.write(b"".join(values.to_list()))

    def keeps_order(self, type_: Type) -> bool:
        return len(self.schema.fields) == 1
