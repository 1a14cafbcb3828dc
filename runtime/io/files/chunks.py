"""Reads a piece of a text file as chunks of whole lines, in UTF-8.

Every chunk begins and ends with a line break, so that each line stands between two.
"""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.kernels.lines import line_feeds
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece

ENCODING_HINT = (
    "if the file is in another encoding, name it, as in encoding='cp1252' or encoding='utf-16';"
    " errors='replace' reads past a stray byte"
)
_GLANCE = 1 << 12


@frozen
class Coding:
    """How a file spells its characters and ends its lines."""

    encoding: str = "utf-8"
    newline: str = "\n"  # A carriage return before it is dropped.
    errors: str = "strict"  # With "replace", a byte that is no character becomes U+FFFD.
    by_line: bool = False  # Its reader needs no exact offsets, which replacing a byte moves.

    @staticmethod
    def of(
        encoding: str = "utf-8", newline: str = "\n", errors: str = "strict", by_line: bool = False
    ) -> Coding:
        """From a script's options."""
        if errors not in ("strict", "replace"):
            raise BindError("`errors` is 'strict' or 'replace'")
        try:
            "".encode(encoding).decode(encoding)
        except (LookupError, ValueError):
            hint = "it takes Python's names, such as 'cp1252', 'latin-1' or 'utf-16'"
            raise BindError(f"there is no encoding called '{encoding}'", hint) from None
        if newline not in ("\n", "\r\n", "\r"):
            raise BindError(r"`newline` is '\n', '\r\n' or '\r'")
        name = codecs.lookup(encoding).name.removesuffix("-sig")
        return Coding(name, "\r" if newline == "\r" else "\n", errors, by_line)

    def can_seek(self, file: File) -> bool:
        """Whether the bytes of the file are already those of its chunks."""
        return self._is_native and (self.errors == "strict" or self.by_line) and not file.compressed

    @property
    def _is_native(self) -> bool:
        return self.encoding == "utf-8" and self.newline == "\n"

    def decoded(self, file: File, size: int) -> Iterator[bytes]:
        """All of a file as UTF-8, in parts."""
        with file.open() as stream:
            if self._is_native and self.errors == "strict":
                yield from iter(lambda: stream.read(size), b"")
                return
            # A byte that is no character stays invalid, so that its line is a bad record.
            errors = "surrogateescape" if self.errors == "strict" else self.errors
            text = io.TextIOWrapper(
                stream, self.encoding, errors, None if self.newline == "\r" else ""
            )
            try:
                for part in iter(lambda: text.read(size), ""):
                    yield part.encode("utf-8", "surrogatepass")
            except UnicodeError as error:
                raise RunError(f"{file.name} is not {self.encoding} text: {error}") from error


@frozen
class Chunk:
    file: File
    data: bytes
    offset: int  # In the file, of the first line, which begins at `data[1]`.
    line: int | None  # Its number, unless counting up to it would take a pass over the file.

    @property
    def end(self) -> int:
        return self.offset + len(self.data) - 1

    def seek_offset(self, position: int) -> int:
        """Where to read from for the line at a position. A file's first line includes its BOM."""
        return 0 if position == self.line == 1 else self.offset + position - 1

    def since(self, offset: int) -> Chunk:
        """The lines from an offset in the file on."""
        return self.after(max(offset - self.offset, 0))

    def after(self, at: int) -> Chunk:
        """The lines that follow the line break at this position."""
        if not at:
            return self
        line = None if self.line is None else self.line + self.data.count(b"\n", 0, at)
        return Chunk(self.file, self.data[at:], self.offset + at, line)


def is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    try:  # Polars checks this several times faster than Python decodes.
        pl.Series([data], dtype=pl.Binary).cast(pl.String)
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        return False
    return True


def repaired(data: bytes) -> bytes:
    """With U+FFFD for what is not UTF-8. Valid text comes back as the same object."""
    return data if is_utf8(data) else data.decode(errors="replace").encode()


def chunks(piece: Piece, coding: Coding, size: int = BLOCK_SIZE) -> Iterator[Chunk]:
    """The lines that begin in the piece, about `size` bytes at a time."""
    file = piece.file
    if not coding.can_seek(file):
        return _streamed(file, coding, size)
    if piece.whole and file.size <= size:
        found = iter([_first(file, file.read_range(0, file.size))] if file.size else [])
    else:
        found = _ranged(file, piece.start, file.size if piece.end is None else piece.end, size)
    return (
        found if coding.errors == "strict" else (replace(c, data=repaired(c.data)) for c in found)
    )


def line_start(file: File, offset: int) -> int:
    """Where the first line that begins at or after an offset does; else the file's size."""
    if offset <= 0:
        return 0
    at, step = offset - 1, _GLANCE
    while at < file.size and (data := file.read_range(at, step)):
        if (found := data.find(b"\n")) >= 0:
            return min(at + found + 1, file.size)
        at, step = at + len(data), min(step * 4, BLOCK_SIZE)
        if at - offset > thresholds.max_record:
            raise _too_long(file, f"around byte {offset}")
    return file.size


def is_divisible(file: File, coding: Coding) -> bool:
    """Whether its lines can be found from any offset, as they cannot if they end in CR alone."""
    if not coding.can_seek(file):
        return False
    if line_start(file, 1) < file.size:
        return True
    data = file.read_range(0, file.size)
    return not _ends_lines_with_returns(data)


def _ends_lines_with_returns(data: bytes) -> bool:
    """As an old Mac saves a file. An editor may have added one last line feed."""
    return data.find(b"\n", 0, len(data) - 1) < 0 and b"\r" in data.removesuffix(b"\r\n")


def _ranged(file: File, start: int, end: int, size: int) -> Iterator[Chunk]:
    _reuse_memory()
    # Finding the end of a chunk before reading it saves copying it.
    start, end = line_start(file, start), min(end, file.size)
    while start < end:
        # Chunks of even size, a little under a power of two, let the allocator reuse their memory.
        count = -(-(end - start) // (size - size // 32))
        stop = line_start(file, start + (end - start) // count)
        first = max(start - 1, 0)
        data = file.read_range(first, stop - first)
        if len(data) > thresholds.max_record:
            _check_last_line(file, data, first)
        chunk = Chunk(file, _ended(data), start, None) if start else _first(file, data)
        start, data = stop, b""  # The chunk may have a copy, and a line may be huge.
        yield chunk


def _check_last_line(file: File, data: bytes, offset: int) -> None:
    start = data.rfind(b"\n", 0, len(data) - 1) + 1
    if len(data) - start > thresholds.max_record + 2 and not _ends_lines_with_returns(data):
        raise _too_long(file, f"at byte {offset + start}")


@cache
def _reuse_memory() -> None:
    """Stops glibc from returning each block to the system, only to fault its pages in again.

    It sets its thresholds for that by the largest allocation freed so far (see `mallopt`). These
    bytes are never touched, so they take no memory.
    """
    bytes(4 * BLOCK_SIZE)


def _ended(data: bytes) -> bytes:
    return data if data.endswith(b"\n") else data + b"\n"


def _first(file: File, data: bytes) -> Chunk:
    """From the first lines of a file, or all of it."""
    text = data.removeprefix(codecs.BOM_UTF8)
    lines = text
    if _ends_lines_with_returns(text):
        body = text.removesuffix(b"\r\n")
        lines = body.replace(b"\r", b"\n") + text[len(body) :]
    return Chunk(file, _ended(b"\n" + lines), len(data) - len(text), 1)


def _streamed(file: File, coding: Coding, size: int) -> Iterator[Chunk]:
    _reuse_memory()
    offset, line, rest = 0, 1, b""
    for data in coding.decoded(file, size):
        stop = data.rfind(b"\n") + 1
        if not stop or len(rest) + stop < size // 2:
            rest += data
            if len(rest) > thresholds.max_record:
                raise _too_long(file, f"at line {line}")
            continue
        lines = b"".join((b"\n" if offset else b"", rest, memoryview(data)[:stop]))
        chunk = Chunk(file, lines, offset, line) if offset else _first(file, lines)
        yield chunk
        offset, line, rest = chunk.end, line + line_feeds(chunk.data) - 1, data[stop:]
    if rest:
        yield Chunk(file, _ended(b"\n" + rest), offset, line) if offset else _first(file, rest)


def _too_long(file: File, where: str) -> RunError:
    return RunError(
        f"{file.name} has a line longer than {thresholds.max_record >> 20} MB, {where}",
        r"if its lines end in a carriage return alone, say newline='\r'",
    )
