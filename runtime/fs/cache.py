"""A folder of values and files by key, which outlives runs and keeps itself within a size.

An entry is the file `KEY`, a checksummed pickle, and any files `KEY-*` that it names. Those are
written first and never changed, so runs may share the folder and be killed at any point. Whatever
is missing or damaged is simply not found.
"""

from __future__ import annotations

import os
import pickle
import stat
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

from xxhash import xxh3_128, xxh3_128_digest

from mrflow.runtime.core.errors import UsageError
from mrflow.runtime.fs import storage

VERSION = 1
DEFAULT_BYTES = 10 * 10**9
_CHECKSUM_BYTES = 16
_COPIED_BYTES = 1 << 20


class Usage(NamedTuple):
    key: str
    used: float  # When it was last written or, on a local disk, read.
    size: int
    paths: list[str]


class Cache:
    def __init__(self, place: str) -> None:
        """All is kept in a folder of its own, since `place` may hold the user's other files."""
        self.folder = storage.join(storage.absolute(place), f"mrflow-cache-{VERSION}")
        self._local = not storage.is_url(self.folder)

    def open(self, create: bool = True) -> Cache:
        """Entries are pickles, so a folder that another user could have written is refused."""
        try:
            if not self._local:
                storage.stat(self.folder)
                return self
            if create:
                os.makedirs(storage.parent(self.folder), 0o700, exist_ok=True)
                os.makedirs(self.folder, 0o700, exist_ok=True)
            elif not os.path.lexists(self.folder):
                return self
            status = os.lstat(self.folder)
        except OSError as error:
            place = storage.redacted(storage.parent(self.folder))
            raise UsageError(f"cannot use {place} as a cache: {error.strerror or error}") from None
        if status.st_uid != os.geteuid() or status.st_mode & 0o022 or stat.S_ISLNK(status.st_mode):
            hint = "remove that folder, or choose a place of your own"
            raise UsageError(f"the cache {self.folder} is not private to you", hint)
        os.chmod(self.folder, 0o700)
        return self

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    def get(self, key: str) -> Any:
        """None if there is no such entry."""
        try:
            data = storage.read_bytes(self.path(key))
        except OSError:
            return None
        checksum, body = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum != xxh3_128_digest(key.encode() + body):
            return None
        if self._local:
            with suppress(OSError):
                os.utime(self.path(key))
        return pickle.loads(body)

    def put(self, key: str, value: object) -> None:
        if self._local and not os.path.isdir(self.folder):  # As on another machine of a cluster.
            return
        body = pickle.dumps(value)
        storage.write_bytes(self.path(key), xxh3_128_digest(key.encode() + body) + body)

    def usage(self) -> list[Usage]:
        """The entries, least recently used first. A shared file counts for the last of them."""
        found = defaultdict(list)
        for entry in storage.children(self.folder):
            found[storage.name(entry.path).partition("-")[0]].append(entry)
        used = {key: max(entry.modified for entry in own) for key, own in found.items()}
        entries, counted = [], set[str | None]()
        for key in sorted(found, key=used.__getitem__, reverse=True):
            sizes = {e.version if self._local else e.path: e.size for e in found[key]}
            size = sum(sizes[file] for file in sizes.keys() - counted)
            entries.append(Usage(key, used[key], size, _paths(found[key])))
            counted.update(sizes)
        return entries[::-1]

    def trim(self, most: int | None) -> None:
        """Evicts entries until it holds at most so many bytes."""
        most = DEFAULT_BYTES if most is None else most
        entries = self.usage()
        size = sum(entry.size for entry in entries)
        for entry in entries:
            if most and size <= most:
                break
            size -= entry.size
            for path in entry.paths:
                (storage.remove if self._local else storage.remove_file)(path)


def _paths(entries: list[storage.Entry]) -> list[str]:
    return sorted(entry.path for entry in entries)


def link(source: str, target: str) -> None:
    """Gives a file that never changes a second name, by a copy if there is no cheaper way."""
    if not storage.is_url(source) and not storage.is_url(target):
        storage.make_folder(storage.parent(target))
        with suppress(OSError):
            os.link(source, target)
            return
    storage.copy(source, target)


def copy_checked(source: str, target: str) -> int:
    """Returns a checksum of what it copied."""
    checksum = xxh3_128()
    with storage.open_read(source) as reading, storage.open_write(target) as writing:
        while data := reading.read(_COPIED_BYTES):
            checksum.update(data)
            writing.write(data)
    return checksum.intdigest()
