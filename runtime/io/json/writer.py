"""`jsonl()` and `json()`: frames in, an object for each row out."""

import io
from collections.abc import Iterator
from typing import BinaryIO, ClassVar

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, OpenTuple, Tuple, Type, leaves
from mrflow.runtime.functions.codecs import to_json
from mrflow.runtime.io.base import KeyPath
from mrflow.runtime.io.outputs.storer import Stored, Storer, StreamStorer, renamed
from mrflow.runtime.io.plain.writers import warn_of_lost_floats, write_lines

_NATIVE = (
    types.BOOLEAN,
    *types.INTEGERS,
    *types.FLOATS,
    types.STRING,
    types.UNTYPED,
    types.DATE,
)  # Polars writes these as we do.


def jsonl(stored: Stored, *, nulls: bool | None = None, compression: str | None = None) -> Storer:
    """An object on each line. A null is left out if the loaded documents left it out."""
    return JsonLines(stored.schema, *_gaps(stored, nulls), compression=stored.codec(compression))


def json(stored: Stored, *, nulls: bool | None = None, compression: str | None = None) -> Storer:
    """One array of objects."""
    return JsonArray(stored.schema, *_gaps(stored, nulls), compression=stored.codec(compression))


def _gaps(stored: Stored, nulls: bool | None) -> tuple[tuple[KeyPath, ...], tuple[KeyPath, ...]]:
    """The keys to leave out where they are null, and those that were loaded in both ways."""
    paths = tuple(_paths(stored.schema))
    if nulls is not None:
        return () if nulls else paths, ()
    absent, null = set(stored.gaps.absent), set(stored.gaps.null)
    sparse = [path for path in paths if path in absent]
    return tuple(p for p in sparse if p not in null), tuple(p for p in sparse if p in null)


def _paths(type_: Type) -> Iterator[KeyPath]:
    if isinstance(type_, Bag | OpenTuple):
        yield from _paths(type_.element)
    elif isinstance(type_, Tuple):
        for field in type_:
            yield (field.name,)
            yield from ((field.name, *path) for path in _paths(field.type))


@frozen
class JsonLines(StreamStorer):
    omitted: tuple[KeyPath, ...] = ()
    mixed: tuple[KeyPath, ...] = ()
    extension: ClassVar[str] = ".jsonl"

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        frame = renamed(frame, self.schema)
        for values, field in zip(frame, self.schema, strict=True):
            warn_of_lost_floats(values, field.type)
        if self.mixed:
            warn(
                f"some loaded JSON records lack `{'.'.join(self.mixed[0])}` and others have null,"
                " and both are stored as null; nulls=false leaves such keys out"
            )
        native = all(leaf in _NATIVE for leaf in leaves(self.schema))
        if native and frame.width and not self.omitted:
            frame.write_ndjson(file)
            return
        objects = to_json(frame.to_struct(), self.schema, self.omitted)
        # A `json` value may have been typed over several lines. No break is inside a string.
        write_lines(objects.str.replace_many(["\n", "\r"], [" ", " "]), file)

    def keeps_order(self, type_: Type) -> bool:
        return not any(leaf in types.FLOATS for leaf in leaves(type_))  # NaN comes back as null.


@frozen
class JsonArray(JsonLines):
    extension: ClassVar[str] = ".json"
    separator: ClassVar[bytes] = b",\n"
    footer: ClassVar[bytes] = b"\n]\n"

    @property
    def header(self) -> bytes:
        return b"[\n"

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        lines = io.BytesIO()
        super().encode(frame, lines)
        file.write(lines.getvalue()[:-1].replace(b"\n", self.separator))

    def keeps_order(self, type_: Type) -> bool:
        return False  # An array cannot be cut for a merge join.
