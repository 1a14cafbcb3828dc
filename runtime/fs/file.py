"""A file of an input, as it was when it was listed. Reading it gives those bytes or an error."""

from __future__ import annotations

import errno
import io
import os
import time
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

from xxhash import xxh3_64_intdigest

from mrflow.runtime.core import counters
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.compression import EXPANSION, decompressed, split_codec
from mrflow.runtime.fs.failures import Setback

_LIVE_SECONDS = 24 * 3600  # A file that changed this recently may be a log that still grows.
_END_BYTES = 512
_LOCAL_BUFFER, _REMOTE_BUFFER = 1 << 16, 8 << 20


class InputChanged(Setback):
    """A file is no longer the one that the run began with."""


class Member(NamedTuple):
    """Of a zip archive."""

    name: str
    size: int  # Once unpacked.


class File(NamedTuple):
    path: str
    size: int  # As stored.
    stamp: str = ""  # As `storage.Entry` has them.
    root: int = 0  # Where the part of `path` that the script did not spell out begins.
    alias: str | None = None  # What messages call a copy of a stream, or a URL with a secret.
    version: str | None = ""
    ends: int | None = None  # A checksum of its first and last bytes, if it may grow.
    member: Member | None = None  # Then the other fields are those of its archive.
    first_version: str | None = None  # If only new links to it have changed `version` since.

    @staticmethod
    def of(entry: storage.Entry, root: int, alias: str | None) -> File:
        file = File(entry.path, entry.size, entry.stamp, root, alias, entry.version)
        live = not storage.is_url(file.path) and time.time() - int(file.stamp) / 1e9 < _LIVE_SECONDS
        return file._replace(ends=file._checksum_of_ends()) if live else file

    @property
    def name(self) -> str:
        return (self.alias or self.path) + (f"/{self.member.name}" if self.member else "")

    @property
    def identity(self) -> tuple[Any, ...]:
        """Changes when its bytes do. If its store cannot tell, it is never the same twice."""
        version = self.first_version or self.version
        return self.size, self.stamp, os.urandom(8) if version is None else version

    @property
    def compressed(self) -> bool:
        return self.member is not None or split_codec(self.name)[1] is not None

    @property
    def weight(self) -> int:
        """About its size once decompressed."""
        size = self.member.size if self.member else self.size
        return size * EXPANSION if split_codec(self.name)[1] else size

    def read_range(self, offset: int, length: int) -> bytes:
        """Fewer bytes than asked for only where the file ended when it was listed."""
        length = max(0, min(length, self.size - offset))
        data = storage.read_range(self.path, offset, length)
        if len(data) < length:
            raise self._cut_short()
        counters.current().bytes_read += length
        return data

    def read_into(self, ranges: Sequence[tuple[int, int]], buffer: memoryview) -> int:
        """Lays the bytes from each start to its end one after another, and returns their number."""
        count = storage.read_into(self.path, ranges, buffer)
        if count < sum(end - start for start, end in ranges):
            raise self._cut_short()
        counters.current().bytes_read += count
        return count

    def open(self) -> BinaryIO:
        """Its bytes, decompressed."""
        buffer = _REMOTE_BUFFER if storage.is_url(self.path) else _LOCAL_BUFFER
        stream: BinaryIO = io.BufferedReader(_Ranges(self), buffer)
        if self.member is not None:
            from mrflow.runtime.fs.archives import open_member

            stream = open_member(self)
        codec = split_codec(self.name)[1]
        return decompressed(stream, codec, self.name) if codec else stream

    def verify(self) -> None:
        """Raises unless all that has been read so far was of the listed version.

        A log may have been appended to, since nothing reads past the listed size.
        """
        if not self.stamp:
            return
        now = storage.stat(self.path)
        if now and (now.size, now.stamp, now.version) == (self.size, self.stamp, self.version):
            return
        if now and self.ends is not None and now.size > self.size:
            inodes = {str(version).partition(" ")[0] for version in (now.version, self.version)}
            if len(inodes) == 1 and self._checksum_of_ends() == self.ends:
                return
        what = "changed" if now else "was removed"
        raise InputChanged(
            f"{self.name} {what} while the run was reading it", "run again, or with --resume"
        )

    def _checksum_of_ends(self) -> int | None:
        try:
            handle = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError:  # Whoever reads the file reports it.
            return None
        try:
            length = min(_END_BYTES, self.size)
            ends = os.pread(handle, length, 0) + os.pread(handle, length, self.size - length)
        except OSError:
            return None
        finally:
            os.close(handle)
        return xxh3_64_intdigest(ends)

    def _cut_short(self) -> OSError:
        self.verify()
        return OSError(errno.EIO, "the store sent fewer bytes than the file has", self.name)


class _Ranges(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readall(self) -> bytes:
        data = self._file.read_range(self._position, self._file.size)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._file.size)
        if start >= end:
            return 0
        self._position = end
        return self._file.read_into([(start, end)], memoryview(buffer)[: end - start])
