"""Reads the members of a zip archive as files."""

from __future__ import annotations

import io
import zipfile
import zlib
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import IO, Any, BinaryIO

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.fs.file import File, Member

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


@lru_cache(maxsize=4)
def _opened(archive: File) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(archive.open())
    except _DAMAGE as error:
        raise RunError(f"{archive.name} cannot be read as a zip archive: {error}") from None


def members(archive: File, pattern: str) -> list[File]:
    """Those that a pattern names, or that lie in a folder that it names, without hidden ones."""
    found = []
    for info in _opened(archive).infolist():
        name, parts = info.filename, info.filename.split("/")
        hidden = any(part.startswith((".", "_")) for part in parts)
        named = fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern.rstrip('/')}/*")
        if not info.is_dir() and (name == pattern or (named and not hidden)):
            found.append(archive._replace(member=Member(name, info.file_size)))
    return sorted(found, key=lambda file: file.name)


def open_member(file: File) -> BinaryIO:
    assert file.member is not None
    return io.BufferedReader(
        _Unpacking(_opened(file._replace(member=None)), file.member, file.name)
    )


class _Unpacking(io.RawIOBase):
    def __init__(self, archive: zipfile.ZipFile, member: Member, name: str) -> None:
        self._archive, self._member, self._name = archive, member, name
        self._stream: IO[bytes] | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self._stream = self._stream or self._archive.open(self._member.name)
            data = self._stream.read(len(buffer))
        except _DAMAGE as error:
            raise RunError(f"{self._name} cannot be unpacked: {error}") from None
        buffer[: len(data)] = data
        return len(data)
