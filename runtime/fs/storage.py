"""Bytes by path: a local one goes straight to the system, and a URL through fsspec.

Every failure is an `OSError`, so that callers can tell a missing file from a passing fault without
knowing the store. Paths come back spelled as they were given.
"""

from __future__ import annotations

import errno
import io
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from stat import S_ISDIR
from typing import Any, BinaryIO, NamedTuple

from mrflow.runtime.core.errors import Error, UsageError, need
from mrflow.runtime.fs import http

_STAMPS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")
_BUFFER = 1 << 20
_READ_AHEAD = 8 << 20  # s3fs would fetch 50 MB for a file's first line.

# Azure's `container@account` is a place, and not a user.
_USER = re.compile(r"(?<=://)(?<!abfs://)(?<!abfss://)(?<!wasb://)(?<!wasbs://)[^/\s]*@")

_secrets: dict[str, str] = {}  # The URLs and hosts that were reached with any, by their shown form.


class Entry(NamedTuple):
    path: str
    size: int
    is_folder: bool
    stamp: str  # The time of its last change, or its ETag. It survives a rename.
    # Tells the file from another with the same size and stamp. None if the store cannot.
    version: str | None = ""
    has_ranges: bool = True  # If not, it can only be downloaded whole, and its size is unknown.
    modified: float = 0.0  # The Unix time of its last change, if the store tells.


def is_url(path: str) -> bool:
    return "://" in path


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def join(folder: str, *names: str) -> str:
    return "/".join((folder.rstrip("/"), *names))


def parent(path: str) -> str:
    return os.path.dirname(path.rstrip("/")) or "."


def name(path: str) -> str:
    return os.path.basename(path.rstrip("/"))


def origin(path: str) -> str:
    """A URL up to the end of its host, with any password. A local path has none."""
    return "/".join(path.split("/", 3)[:3]) if is_url(path) else ""


def absolute(path: str) -> str:
    """The same place for a process with another current folder."""
    return path.rstrip("/") if is_url(path) else os.path.abspath(os.path.expanduser(path))


def redacted(text: str) -> str:
    """A path or message without the passwords and signatures of its URLs."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"=]+=[^\s'\"]*", r"\1", _USER.sub("", text))


def has_secrets() -> bool:
    return bool(_secrets)


def restored(shown: str) -> str:
    """Undoes `redacted` for a URL, if this process has reached it or its host with a secret."""
    host = origin(shown)
    return _secrets.get(shown) or _secrets.get(host, host) + shown[len(host) :]


def open_read(path: str) -> BinaryIO:
    if not is_url(path):
        return open(path, "rb")
    with _remote(path) as (store, key):
        file = store.open(key, "rb", block_size=_READ_AHEAD)
        return io.BufferedReader(_RemoteFile(file, path), _BUFFER)


def open_write(path: str) -> BinaryIO:
    """Creates the file, and its folder if need be. On an object store it appears when closed."""
    make_folder(parent(path))
    if not is_url(path):
        return open(path, "wb")
    with _remote(path) as (store, key):
        return io.BufferedWriter(_RemoteFile(store.open(key, "wb"), path), _BUFFER)


def read_range(path: str, offset: int, length: int) -> bytes:
    """Fewer bytes than asked for at the end of the file, or from a store that fails."""
    if is_url(path):
        try:
            with _remote(path) as (store, key):
                if not length:
                    return b""
                if is_web(path):
                    return _at_most(http.read_range(store, key, offset, length), length)
                return _at_most(store.cat_file(key, start=offset, end=offset + length), length)
        except OSError as error:
            # S3 refuses a range that starts past the end.
            if error.errno == errno.EINVAL and (entry := stat(path)) and entry.size <= offset:
                return b""
            raise
    handle = os.open(path, os.O_RDONLY)
    try:
        return os.pread(handle, length, offset)
    finally:
        os.close(handle)


def read_into(path: str, ranges: Sequence[tuple[int, int]], buffer: memoryview) -> int:
    """Lays the bytes from each start to its end one after another, and returns how many came."""
    at = 0
    if not is_url(path):
        with open(path, "rb") as file:
            for start, end in ranges:
                file.seek(start)
                at += file.readinto(buffer[at : at + end - start])
        return at
    with _remote(path) as (store, key):
        starts, ends = map(list, zip(*ranges, strict=True))
        # An object store answers these side by side.
        replies = (
            (read_range(path, start, end - start) for start, end in ranges)
            if is_web(path)
            else store.cat_ranges([key] * len(ranges), starts, ends)
        )
        for (start, end), data in zip(ranges, replies, strict=True):
            if isinstance(data, Exception):
                raise data
            buffer[at : at + len(data)] = _at_most(data, end - start)
            at += len(data)
    return at


def _at_most(data: bytes, length: int) -> bytes:
    if len(data) > length:
        raise OSError(errno.EIO, "the server sent other bytes than were asked for")
    return bytes(data)


def download(url: str, file: BinaryIO) -> None:
    with _remote(url) as (store, key):
        http.download(store, key, file)


def read_bytes(path: str) -> bytes:
    if is_url(path):
        with _remote(path) as (store, key):
            return bytes(store.cat_file(key))
    with open(path, "rb", buffering=0) as file:
        return file.read()


def write_bytes(path: str, data: bytes) -> None:
    """Replaces the file at once: a reader sees the old bytes or the new."""
    if is_url(path):
        make_folder(parent(path))
        with _remote(path) as (store, key):
            store.pipe_file(key, data)
        return
    draft = join(parent(path), f".{os.urandom(8).hex()}.tmp")
    try:
        with open_write(draft) as file:
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        remove(draft)
        raise


def stat(path: str) -> Entry | None:
    """None if there is nothing there."""
    try:
        if not is_url(path):
            return _local_entry(path, os.stat(path))
        with _remote(path) as (store, key):
            if is_web(path):
                size, tag, modified = http.describe(store, key)
                version = "" if tag else None
                return Entry(path, size or 0, False, tag or modified, version, size is not None)
            entry = _remote_entry(path, store.info(key))
        # Some tools mark a folder of an object store with an empty object of the same name.
        marker = not entry.size and not entry.is_folder and store.async_impl and children(path)
        return entry._replace(is_folder=True) if marker else entry
    except (FileNotFoundError, NotADirectoryError):
        return None


def children(folder: str) -> list[Entry]:
    """What is directly in a folder, in no order; nothing if there is no such folder."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_url(folder):
            with _remote(folder) as (store, key):
                listed = store.ls(key, detail=True)
            # An object store may list a folder's own marker.
            below = (each for each in listed if each["name"].strip("/") != key.strip("/"))
            return _without_markers(
                [_remote_entry(join(folder, name(each["name"])), each) for each in below]
            )
        with os.scandir(folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # A broken link, or removed since the listing.
                    found.append(_local_entry(entry.path, entry.stat()))
    return found


def walk(folder: str) -> Iterator[Entry]:
    """Every file below a folder, in no order."""
    if not is_url(folder):
        for entry in children(folder):
            yield from walk(entry.path) if entry.is_folder else (entry,)
        return
    # One flat listing takes fewer requests, and has the keys that hold `//` too.
    with _remote(folder) as (store, key):
        listed, top = store.find(key, detail=True), key.strip("/") + "/"
    below = {path.lstrip("/"): info for path, info in listed.items() if not path.endswith("/")}
    yield from _without_markers(
        [
            _remote_entry(join(folder, path[len(top) :]), info)
            for path, info in below.items()
            if path.startswith(top)
        ]
    )


def _without_markers(entries: list[Entry]) -> list[Entry]:
    """Leaves out the empty objects that only stand for folders."""
    folders = {entry.path for entry in entries if entry.is_folder}
    for entry in entries:
        path = entry.path
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return [e for e in entries if e.size or e.is_folder or e.path not in folders]


def make_folder(path: str) -> None:
    if not is_url(path):
        os.makedirs(path, exist_ok=True)
        return
    with _remote(path) as (store, key):
        # The asynchronous ones are object stores, where this would create a mistyped bucket.
        if not store.async_impl:
            store.makedirs(key, exist_ok=True)


def remove(path: str) -> None:
    """A file, or a folder with all that is in it. It need not exist. Links are not followed."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_url(path):
            _remove_remote(path)
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)


def remove_file(url: str) -> None:
    """With one request, where `remove` must first find out whether it is a folder."""
    with suppress(FileNotFoundError), _remote(url) as (store, key):
        store.rm_file(key)


def remove_if_empty(folder: str) -> None:
    with suppress(OSError), _remote(folder) as (store, key):
        if not store.async_impl:  # An object store has no empty folders.
            store.rmdir(key)


def copy(source: str, target: str) -> None:
    """One file. Within an object store, the bytes do not pass through this process."""
    if is_url(source) and origin(source) == origin(target):
        make_folder(parent(target))
        with _remote(source) as (store, key), _remote(target) as (_, new_key):
            store.cp_file(key, new_key)
        return
    with open_read(source) as reading, open_write(target) as writing:
        shutil.copyfileobj(reading, writing, _BUFFER)


def rename(source: str, target: str) -> None:
    """Replaces a file of that name. It is atomic only within one local file system."""
    if not is_url(source) and not is_url(target):
        make_folder(parent(target))
        shutil.move(source, target)
        return
    entry = stat(source)
    if entry is not None and entry.is_folder:
        for file in walk(source):
            copy(file.path, join(target, file.path[len(source) :].lstrip("/")))
    else:
        copy(source, target)
    remove(source)


def _local_entry(path: str, status: os.stat_result) -> Entry:
    version = f"{status.st_ino} {status.st_ctime_ns}"
    is_folder, stamp = S_ISDIR(status.st_mode), str(status.st_mtime_ns)
    return Entry(path, status.st_size, is_folder, stamp, version, True, status.st_mtime)


def _remote_entry(path: str, info: dict[str, Any]) -> Entry:
    found = next((info[key] for key in _STAMPS if info.get(key)), "")
    # A store may give the same time as a number in a listing and as a datetime elsewhere.
    stamp = str(found.timestamp() if hasattr(found, "timestamp") else found)
    times = (each.timestamp() for each in info.values() if hasattr(each, "timestamp"))
    size, is_folder = info.get("size") or 0, info["type"] == "directory"
    return Entry(path, size, is_folder, stamp, "" if stamp else None, True, max(times, default=0.0))


def _remove_remote(path: str) -> None:
    with _remote(path) as (store, key):
        if not re.search(r"[*?[]", key + "".join(files := store.find(key))):
            store.rm(key, recursive=True)
            # S3 answers a bulk delete with 200 even if it has refused each key.
            files = store.find(key)
        for file in files:  # `rm` would take some of these names for patterns.
            store.rm_file(file)
        if files and store.find(key):
            raise OSError(errno.EIO, "the store says that it is removed, and still lists it")


@contextmanager
def _remote(url: str) -> Iterator[tuple[Any, str]]:
    """The store, and the URL's key in it."""
    shown = redacted(url)
    if shown != url:
        whole = redacted(host := origin(url)) + url[len(host) :] != shown  # It has a signature.
        _secrets.update({shown: url} if whole else {origin(shown): host})
    if url.startswith(("s3://", "s3a://")):
        need("s3fs", "s3", f"reaching {shown}")
    fsspec = need("fsspec", "cloud", f"reaching {shown}")
    try:
        # Other processes write too, so a remembered listing would be stale. Some stores, such as
        # SFTP, hand the keywords that they do not know to their client.
        kind = fsspec.get_filesystem_class(url.partition("://")[0].partition("::")[0])
        options = {"use_listings_cache": False} if kind.async_impl else {}
        store, key = fsspec.core.url_to_fs(url, **options)
        store.dircache.use_listings_cache = False
    except (ImportError, ValueError) as error:
        raise UsageError(f"cannot reach {shown}: {redacted(str(error))}") from None
    except Exception as error:
        raise _as_os_error(error, url) from None
    try:
        yield store, key
    except Error:
        raise
    except Exception as error:
        raise _as_os_error(error, url) from None


def _as_os_error(error: Exception, url: str) -> OSError:
    """Each store's client has exceptions of its own, and their text may hold the URL."""
    builtin = isinstance(error, OSError) and type(error).__module__ == "builtins"
    kind: Any = type(error) if builtin else OSError
    text = redacted((builtin and getattr(error, "strerror", None)) or str(error))
    text = "No such file or directory" if kind is FileNotFoundError else text
    failure: OSError = kind(getattr(error, "errno", None), text, redacted(url))
    return failure


class _RemoteFile(io.RawIOBase):
    """One of fsspec's files, whose failures are `OSError`s too."""

    def __init__(self, file: Any, url: str) -> None:
        self._file, self._url = file, url

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._file, method)(*arguments)
        except Exception as error:
            raise _as_os_error(error, self._url) from None

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._call("seekable"))

    def seek(self, offset: int, whence: int = 0) -> int:
        self._call("seek", offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._call("tell"))

    def readinto(self, buffer: Any) -> int:
        data = self._call("read", len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        self._call("write", bytes(data))
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._call("close")
