"""Decompresses a file as a stream. A file that is damaged or cut short raises."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, BinaryIO

from mrflow.runtime.core.errors import RunError, need
from mrflow.runtime.core.frozen import frozen

_STEP = 1 << 17


class _Gzip:
    """ISA-L's decompressor, with the interface that the other three have."""

    def __init__(self) -> None:
        self._zlib = import_module("isal.isal_zlib").decompressobj(wbits=31)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, most: int) -> bytes:
        out: bytes = self._zlib.decompress(data or self._zlib.unconsumed_tail, most)
        self.needs_input = len(out) < most
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        return out


def zstd() -> Any:
    """The zstd module, which the standard library has from Python 3.14."""
    name = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    return need(name, "zstd", "zstd compression")


@frozen
class Codec:
    name: str
    decompressor: Callable[[], Any]


def _zstd_decompressor() -> Any:
    """Allows the largest window, which `zstd --long=31` asks for."""
    return zstd().ZstdDecompressor(options={zstd().DecompressionParameter.window_log_max: 31})


_ZSTD = Codec("zstd", _zstd_decompressor)
CODECS = {
    ".gz": Codec("gzip", _Gzip),
    ".bz2": Codec("bzip2", lambda: import_module("bz2").BZ2Decompressor()),
    ".xz": Codec("xz", lambda: import_module("lzma").LZMADecompressor()),
    ".zst": _ZSTD,
    ".zstd": _ZSTD,
}
EXPANSION = 5  # What text typically grows by when it is decompressed.


def split_codec(path: str) -> tuple[str, Codec | None]:
    """The path without the extension of its compression, and that compression."""
    stem, dot, extension = path.rpartition(".")
    codec = CODECS.get(dot + extension.lower())
    return (stem, codec) if codec else (path, None)


def decompressed(source: BinaryIO, codec: Codec, name: str) -> BinaryIO:
    return io.BufferedReader(_Members(source, codec, name))


class _Members(io.RawIOBase):
    """Every member in turn. `bz2.open` and `lzma.open` take a damaged later one for the end."""

    def __init__(self, source: BinaryIO, codec: Codec, name: str) -> None:
        self._source, self._codec, self._name = source, codec, name
        self._member: Any = None
        self._unread = b""
        self._begun = False

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._source.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        out = b""
        while not out:
            data = b""
            if self._member is None or self._member.needs_input:
                data, self._unread = self._unread or self._source.read(_STEP), b""
                if not data and self._member is None:
                    return 0
                if not data:
                    raise self._damaged("it ends too soon")
            if self._member is None:
                # Tapes and xz pad between members. Zeros in place of the first are damage.
                if self._begun and not (data := data.lstrip(b"\0")):
                    continue
                self._member, self._begun = self._codec.decompressor(), True
            try:
                out = self._member.decompress(data, len(buffer))
            except Exception as error:  # Each library has a class of its own.
                raise self._damaged(str(error)) from error
            if self._member.eof:
                self._unread, self._member = self._member.unused_data, None
        buffer[: len(out)] = out
        return len(out)

    def _damaged(self, why: str) -> RunError:
        return RunError(
            f"{self._name} is not a whole {self._codec.name} file: {why}",
            "copy it again or, if it is not compressed, change its extension",
        )
