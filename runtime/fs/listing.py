"""The path of a LOAD in, the files that it names out, in name order."""

from __future__ import annotations

import atexit
import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, BinaryIO, NamedTuple

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.compression import EXPANSION, decompressed, split_codec

STANDARD_INPUT = "-"
_STANDARD_NAME = "standard input"
_MAGIC = re.compile(r"[*?[]")
_BRACES = re.compile(r"\{([^{}]*)\}")
_LIST_COMMA = re.compile(r",(?![^{}]*\})")
_DEEPEST = 100  # Levels of folders.
_MOST_ALTERNATIVES = 10_000
_copies: dict[str, str] = {}  # The path behind each `File.alias`.


class File(NamedTuple):
    path: str
    size: int  # As stored.
    stamp: str = ""  # Changes when the file does.
    root: int = 0  # Where the part of `path` that the script did not spell out begins.
    alias: str | None = None  # What messages call a copy of a pipe, or a URL with a secret.

    @property
    def name(self) -> str:
        return self.alias or self.path

    @property
    def compressed(self) -> bool:
        return split_codec(self.path)[1] is not None

    @property
    def weight(self) -> int:
        """About its size once decompressed."""
        return self.size * EXPANSION if self.compressed else self.size

    def read_range(self, offset: int, length: int) -> bytes:
        return storage.read_range(self.path, offset, length)

    def read_into(self, ranges: Sequence[tuple[int, int]], buffer: memoryview) -> int:
        return storage.read_into(self.path, ranges, buffer)

    def open(self) -> BinaryIO:
        """Its bytes, decompressed."""
        stream, codec = storage.open_read(self.path), split_codec(self.path)[1]
        return decompressed(stream, codec, self.name) if codec else stream


class NoSuchInput(RunError):
    """A path or pattern matches nothing."""


def list_files(path: str) -> list[File]:
    """A name that exists is taken as it is, so commas and brackets in it need no escape."""
    if path == STANDARD_INPUT:
        return [_spool(_STANDARD_NAME, sys.stdin)]
    if is_pipe(path):
        return [_spool(path, os.stat(path).st_ino)]
    try:
        listed = "," in path and not _exists(path)
        parts = [part.strip() for part in _LIST_COMMA.split(path)] if listed else [path]
        return [file for part in parts for file in _matches(part)]
    except PermissionError as error:
        raise RunError(f"cannot read {error.filename}: {error.strerror}") from error


def is_pipe(path: str) -> bool:
    """Whether it can be read only once."""
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return path == STANDARD_INPUT or special


def is_unread_pipe(path: str) -> bool:
    return is_pipe(path) and (_STANDARD_NAME if path == STANDARD_INPUT else path) not in _copies


def _exists(path: str) -> storage.Entry | None:
    """A list or pattern may be longer than any name."""
    try:
        return storage.stat(path)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return None


def expand(pattern: str) -> list[storage.Entry]:
    """The files and folders that a name or pattern stands for, in name order."""
    return sorted({entry for entry, _ in _rooted(pattern)})


def _rooted(pattern: str) -> list[tuple[storage.Entry, int]]:
    """Each with the length of the part of its path that the pattern spells out."""
    # Hadoop spells a local URL with one slash.
    pattern = os.path.expanduser(re.sub("^file:(?=/[^/])", "", pattern))
    if entry := _exists(pattern):
        return [(entry, len(entry.path))]
    return [match for each in _alternatives(pattern) if each for match in _glob(each)]


def _matches(pattern: str) -> list[File]:
    if not (found := _rooted(pattern)):
        what = "no file matches" if _MAGIC.search(pattern) else "there is no file or folder"
        relative = not storage.is_url(pattern) and not pattern.startswith(("/", "~"))
        hint = f"paths to data are relative to the current folder, {os.getcwd()}"
        raise NoSuchInput(f"{what} '{storage.redacted(pattern)}'", hint if relative else None)
    files = {
        each.path: File(each.path, each.size, each.stamp, root, _alias(each.path))
        for entry, root in found
        for each in _files_below(entry)
    }
    return [files[path] for path in sorted(files)]


def _files_below(entry: storage.Entry) -> list[storage.Entry]:
    files = [each for each in _walk(entry) if not each.is_folder]
    if entry.is_folder and storage.is_url(entry.path):
        from mrflow.runtime.fs.manifest import committed

        return committed(entry.path, files)
    return files


def _alias(path: str) -> str | None:
    """A URL without its password or signature."""
    if not storage.is_url(path) or (name := storage.redacted(path)) == path:
        return None
    _copies[name] = path
    return name


def _alternatives(pattern: str) -> list[str]:
    """`a{b,c}` is `ab` and `ac`."""
    patterns, done = [pattern], []
    while patterns:
        each = patterns.pop()
        if braces := _BRACES.search(each):
            before, after = each[: braces.start()], each[braces.end() :]
            patterns += [before + choice + after for choice in braces[1].split(",")]
        else:
            done.append(each)
        if len(done) + len(patterns) > _MOST_ALTERNATIVES:
            raise RunError(f"'{pattern}' spells more than {_MOST_ALTERNATIVES:,} patterns")
    return done


def _glob(pattern: str) -> list[tuple[storage.Entry, int]]:
    magic = _MAGIC.search(pattern)
    root = pattern.rfind("/", 0, magic.start()) + 1 if magic else len(pattern)
    top = storage.stat(pattern[:root] or ".")
    entries = [top] if top else []
    steps = [step for step in pattern[root:].split("/") if step]
    for step in steps:
        folders = [entry for entry in entries if entry.is_folder]
        if step == "**":
            entries = [each for folder in folders for each in _walk(folder) if each.is_folder]
        else:
            entries = [match for folder in folders for match in _step(folder, step)]
    if not root:
        entries = [entry._replace(path=entry.path.removeprefix("./")) for entry in entries]
    return [(entry, root) for entry in entries]


def _step(folder: storage.Entry, pattern: str) -> list[storage.Entry]:
    if exact := storage.stat(storage.join(folder.path, pattern)):
        return [exact]
    pattern = pattern.replace("[^", "[!")
    return [
        entry
        for entry in storage.children(folder.path)
        if fnmatchcase(name := storage.name(entry.path), pattern)
        and (pattern[0] in "._" or not _hidden(name, entry))
    ]


def _walk(entry: storage.Entry, depth: int = 0) -> Iterator[storage.Entry]:
    """The entry and all that is visible below it."""
    yield entry
    if not entry.is_folder:
        return
    if depth == _DEEPEST:
        raise RunError(f"{entry.path} is more than {_DEEPEST} folders deep")
    for child in storage.children(entry.path):
        if not _hidden(storage.name(child.path), child):
            yield from _walk(child, depth + 1)


def _hidden(name: str, entry: storage.Entry) -> bool:
    """Markers and scratch, such as `_SUCCESS`. A folder `_id=7` holds data."""
    return name[0] == "." or (name[0] == "_" and not (entry.is_folder and "=" in name))


def remember(files: Iterable[File]) -> None:
    """Lets `stored_at` answer in a process that did not list these files."""
    _copies.update((file.alias, file.path) for file in files if file.alias)


def stored_at(name: str) -> str:
    """The path of the bytes behind a `File.name`."""
    return _copies.get(name, name)


@cache
def _spool(name: str, identity: Any) -> File:
    """Copies a pipe to a file, once, so that tasks can share it and be run again."""
    suffix = name[len(split_codec(name)[0]) :]
    handle, path = tempfile.mkstemp(suffix, "mrflow-input-")
    atexit.register(storage.remove, path)
    with open(handle, "wb") as copy:
        if identity is sys.stdin:
            shutil.copyfileobj(sys.stdin.buffer, copy, 1 << 20)
        else:
            with open(name, "rb") as pipe:
                shutil.copyfileobj(pipe, copy, 1 << 20)
        size = copy.tell()
    _copies[name] = path
    return File(path, size, path, len(path), name)
