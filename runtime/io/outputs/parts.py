"""Writes an attempt's rows to files under its own name in the staging folder."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import col, pick
from mrflow.runtime.data.buffer import size_of
from mrflow.runtime.fs import durability, storage
from mrflow.runtime.fs.locks import allow_open_files
from mrflow.runtime.functions.codecs import render
from mrflow.runtime.io.base import Part
from mrflow.runtime.io.files.folders import NULL_FOLDER
from mrflow.runtime.io.outputs.storer import Encoder, Storer, renamed

_HELD_BYTES = 32 << 20
_STEPS_PER_FILE = 64
_WRITTEN_BACK = 1 << 20  # Smaller files go to the device faster together.
_LONGEST_NAME = 255  # Bytes, on every common file system.
# What a file system, URL or glob would not take as it is, or would hide, or would pass for null.
_UNSAFE = re.compile(
    r"""[\x00-\x1f\x7f-\x9f"#%'*/:<=>?\\[\]^{|}]|^\.|[ .]\Z|""" + rf"^(?={NULL_FOLDER}\Z)."
)


class FileWriter:
    """Writes one file, or none if there are no rows and `even_empty` is false.

    A file that is `final` is published as it is, and not copied into another.
    """

    def __init__(
        self, storer: Storer, path: str, even_empty: bool = False, final: bool = False
    ) -> None:
        self._final = final and not storage.is_url(path)
        self._storer, self._path, self._even_empty = storer, path, even_empty
        self._open: tuple[BinaryIO, Encoder] | None = None
        self._rows = 0

    @property
    def size(self) -> int:
        """The bytes that the encoder has put out so far."""
        return 0 if self._open is None else self._open[0].tell()

    def write(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._opened()[1].write(renamed(frame, self._storer.schema))
            self._rows += frame.height

    def close(self) -> Part:
        if not self._rows and not self._even_empty:
            return Part((), 0)
        file, encoder = self._opened()
        with file:
            encoder.close()
            size = file.tell()
            if self._final and size >= _WRITTEN_BACK:
                file.flush()
                durability.start_writing_back(file.fileno())
        return Part((self._path,), self._rows, (size,), ("",))

    def _opened(self) -> tuple[BinaryIO, Encoder]:
        if self._open is None:
            # An attempt that outlives its run must not bring the staging folder back.
            allow_open_files()
            remote = storage.is_url(self._path)
            file = storage.open_write(self._path) if remote else open(self._path, "wb")  # noqa: SIM115
            self._open = file, self._storer.open(file)
        return self._open


class RollingWriter:
    """Starts another file before one would pass a size. Only a single row can be too large."""

    def __init__(self, storer: Storer, path: str, most: int) -> None:
        self._storer, self._path, self._most = storer, path, most
        self._parts: list[Part] = []
        self._file: FileWriter | None = None
        self._unwritten = 0  # Bytes of rows that the encoder may still hold.

    def write(self, frame: pl.DataFrame) -> None:
        if (size := size_of(frame)) > self._most // _STEPS_PER_FILE and frame.height > 1:
            self.write(frame.slice(0, half := frame.height // 2))
            self.write(frame.slice(half))
            return
        # As text, a number takes more than in memory, and a row of JSON repeats its keys.
        size = 3 * size + frame.height * sum(len(name) + 8 for name in frame.columns)
        if self._file and self._file.size + self._unwritten + 2 * size > self._most:
            self._roll()
        if self._file is None:
            self._file = FileWriter(self._storer, f"{self._path}.{len(self._parts)}", final=True)
        before = self._file.size
        self._file.write(frame)
        self._unwritten = 0 if self._file.size > before else self._unwritten + size_of(frame)

    def close(self) -> Part:
        self._roll()
        return _joined(("", part) for part in self._parts)

    def _roll(self) -> None:
        if self._file is not None:
            self._parts.append(self._file.close())
        self._file, self._unwritten = None, 0


def _joined(parts: Iterable[tuple[str, Part]]) -> Part:
    """Each comes with its folder."""
    own = list(parts)
    return Part(
        tuple(file for _, part in own for file in part.files),
        sum(part.rows for _, part in own),
        tuple(size for _, part in own for size in part.sizes),
        tuple(folder for folder, part in own for _ in part.files),
    )


class PartitionWriter:
    """Gathers rows, then writes a whole file for each key, so that one file is open at a time."""

    def __init__(
        self, storer: Storer, path: str, schema: Schema, keys: tuple[str, ...], most: int | None
    ) -> None:
        self._most = most
        self._storer, self._path, self._schema, self._keys = storer, path, schema, keys
        self._held: list[pl.DataFrame] = []
        self._bytes = 0
        self._parts: list[tuple[str, Part]] = []

    def write(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._held.append(renamed(frame, self._schema))
            # A few filtered rows can pin the whole batch that they came from.
            self._bytes += max(int(frame.estimated_size()), _HELD_BYTES // 32)
        if self._bytes >= _HELD_BYTES:
            self._flush()

    def close(self) -> Part:
        self._flush()
        return _joined(self._parts)

    def _flush(self) -> None:
        if not self._held:
            return
        frame, self._held, self._bytes = pl.concat(self._held), [], 0
        texts = [render(frame[key], self._schema[key]).alias(key) for key in self._keys]
        frame = pick(frame, self._storer.schema.names).hstack(texts)
        for values, rows in frame.group_by(map(col, self._keys), maintain_order=True):
            place = (self._storer, f"{self._path}.{len(self._parts)}")
            writer = (
                RollingWriter(*place, self._most) if self._most else FileWriter(*place, final=True)
            )
            writer.write(pick(rows, self._storer.schema.names))
            self._parts.append(("/".join(map(_folder, self._keys, values)), writer.close()))


def _folder(key: str, value: str | None) -> str:
    name = f"{_escaped(key)}={NULL_FOLDER if value is None else _escaped(value)}"
    if len(name.encode()) > _LONGEST_NAME:
        raise RunError(
            f"a value of `{key}` is too long for the name of a folder: {name[:60]}...",
            f"a name has at most {_LONGEST_NAME} bytes; partition by a prefix or a HASH of it",
        )
    return name


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda unsafe: "".join(f"%{byte:02X}" for byte in unsafe[0].encode()), text)
