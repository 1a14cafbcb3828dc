"""What a format does for an output: frames in, the bytes of one file out."""

from __future__ import annotations

import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import field
from importlib import import_module
from typing import Any, BinaryIO, ClassVar, NamedTuple, Protocol

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema, Type
from mrflow.runtime.fs.compression import CODECS, zstd
from mrflow.runtime.io.base import NO_GAPS, Gaps


@frozen
class Stored:
    """What a STORE writes, as the function that declares a format receives it."""

    schema: Schema  # Without the columns that become folders.
    compression: str | None = None  # The one that the target's extension names.
    zone: str = "UTC"  # In which Pig shows times.
    gaps: Gaps = NO_GAPS  # Of the documents that the rows were made from.

    def codec(self, option: str | None) -> str | None:
        """Settles the compression of a stream from a `compression` option and the extension."""
        known = sorted({codec.name for codec in CODECS.values()})
        if option is not None and option not in known:
            raise BindError(f"there is no compression '{option}'", f"there are {', '.join(known)}")
        if option and self.compression not in (None, option):
            raise BindError(f"the target's extension says {self.compression}, and not {option}")
        return option or self.compression


class Span(NamedTuple):
    """Some bytes of a file."""

    path: str
    start: int
    end: int


class Encoder(Protocol):
    """Writes one file, and leaves it open."""

    def write(self, frame: pl.DataFrame) -> None: ...

    def close(self) -> None: ...


@frozen
class Storer(ABC):
    """An immutable, picklable value whose `repr` holds all that decides the bytes."""

    schema: Schema
    joinable: ClassVar[bool] = False  # Whether `join` works, and so a target can be one file.
    has_parts: ClassVar[bool] = True  # Whether a part is a file of the format before it is joined.

    @abstractmethod
    def open(self, file: BinaryIO) -> Encoder: ...

    def join(self, parts: Sequence[Span]) -> Iterator[Span | bytes]:
        """The makings of one file that has the rows of these whole files, none of them empty."""
        raise NotImplementedError

    @property
    def extension(self) -> str:
        """Of a part file."""
        return ""

    @property
    def suffix(self) -> str:
        """What follows the extension, to name a compression."""
        return ""

    @property
    def names_columns(self) -> bool:
        """Whether a reader finds a column by its name, and not by its position."""
        return True

    def keeps_order(self, type_: Type) -> bool:
        """Whether values of this type that ascend still do when they are read back."""
        return False

    @property
    def overwrites(self) -> bool:
        """Whether its own options say that an existing target is to be replaced."""
        return False

    def companions(self) -> Mapping[str, bytes]:
        """More files for a folder of parts, by name."""
        return {}


@frozen
class StreamStorer(Storer):
    """A format whose file is a header, batches of rows with a separator between them, and a footer.

    Each of those is compressed as a member of its own, so parts are joined without being decoded.
    """

    compression: str | None = field(default=None, kw_only=True)
    encoding: str = field(default="utf-8", kw_only=True)  # What `encode` writes is UTF-8.
    joinable: ClassVar[bool] = True
    separator: ClassVar[bytes] = b""
    footer: ClassVar[bytes] = b""

    @property
    def header(self) -> bytes:
        return b""

    @abstractmethod
    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        """Writes some rows, at least one."""

    @property
    def suffix(self) -> str:
        return next((e for e, codec in CODECS.items() if codec.name == self.compression), "")

    def open(self, file: BinaryIO) -> Encoder:
        return _Stream(self, file)

    def join(self, parts: Sequence[Span]) -> Iterator[Span | bytes]:
        header, footer = len(self.opening), len(self.packed(self.footer))
        for n, (path, start, end) in enumerate(parts):
            if n and self.separator:
                yield self.packed(self.separator)
            yield Span(path, start + header * (n > 0), end - footer * (n < len(parts) - 1))

    @property
    def opening(self) -> bytes:
        """What every file begins with: the encoding's byte order mark, if any, and the header."""
        return self._compressed("".encode(self.encoding) + self.recoded(self.header))

    def packed(self, data: bytes) -> bytes:
        """As the file holds it. The same bytes always pack alike."""
        return self._compressed(self.recoded(data))

    def recoded(self, data: bytes) -> bytes:
        if self.encoding == "utf-8":
            return data
        try:
            return data.decode().encode(self.encoding).removeprefix("".encode(self.encoding))
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise RunError(f"{self.encoding} has no {character!r}", "store as UTF-8") from None

    def _compressed(self, data: bytes) -> bytes:
        if not data or self.compression is None:
            return data
        buffer = io.BytesIO()
        with _compressing(buffer, self.compression) as member:
            member.write(data)
        return buffer.getvalue()


class _Stream:
    def __init__(self, storer: StreamStorer, file: BinaryIO) -> None:
        self._storer, self._file, self._started = storer, file, False
        file.write(storer.opening)
        self._member = ExitStack()
        self._body = file
        if storer.compression:
            self._body = self._member.enter_context(_compressing(file, storer.compression))

    def write(self, frame: pl.DataFrame) -> None:
        storer, body = self._storer, self._body
        if self._started:
            body.write(storer.recoded(storer.separator))
        self._started = True
        if storer.encoding != "utf-8" or not isinstance(getattr(body, "raw", None), io.FileIO):
            buffer = io.BytesIO()
            storer.encode(frame, buffer)
            body.write(storer.recoded(buffer.getvalue()))
            return
        # Polars writes to the descriptor, which saves two copies, but its errors have no number.
        body.flush()
        try:
            storer.encode(frame, body)
        except OSError as error:
            if error.errno or not (number := re.search(r"os error (\d+)", str(error))):
                raise
            raise OSError(int(number[1]), os.strerror(int(number[1])), body.name) from None

    def close(self) -> None:
        self._member.close()
        self._file.write(self._storer.packed(self._storer.footer))


def renamed(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The columns, by position, under the schema's names."""
    if tuple(frame.columns) == schema.names:
        return frame
    return pl.DataFrame([s.alias(name) for s, name in zip(frame, schema.names, strict=True)])


def _compressing(file: BinaryIO, compression: str) -> Any:
    """A stream that leaves the file open."""
    match compression:
        case "gzip":
            return import_module("gzip").GzipFile("", "wb", 6, file, mtime=0)
        case "bzip2":
            return import_module("bz2").BZ2File(file, "wb")
        case "xz":  # Higher presets take 50 to 100 MB for each file.
            return import_module("lzma").LZMAFile(file, "wb", preset=3)
        case _:
            module = zstd()
            checked = {module.CompressionParameter.checksum_flag: 1}
            return module.ZstdFile(file, "wb", options=checked)
