"""Finds the files that the path of a LOAD names, in name order."""

from __future__ import annotations

import atexit
import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.fs import relinks, storage
from mrflow.runtime.fs.file import File

STANDARD_INPUT = "-"
HADOOP_MARKER = "_$folder$"  # Ends the name of an object that stands for a folder.
_STANDARD_NAME = "standard input"
_MAGIC = re.compile(r"[*?[]")
_BRACES = re.compile(r"\{([^{}]*)\}")
_LIST_COMMA = re.compile(r",(?![^{}]*\})")
_DEEPEST = 100  # Levels of folders.
_MOST_ALTERNATIVES = 10_000
_copies: dict[str, str] = {}  # The path behind each `File.alias`.
_snapshot: ContextVar[dict[str, list[File]] | None] = ContextVar("snapshot", default=None)


class NoSuchInput(RunError):
    """A path or pattern matches nothing."""


@contextmanager
def snapshot() -> Iterator[None]:
    """Within it each path is listed once, so that a run sees one version of each input."""
    token = _snapshot.set({})
    try:
        yield
    finally:
        _snapshot.reset(token)


def changed(path: str | None = None) -> None:
    """Notes that the run itself has changed what is at or below a path, or perhaps anything."""
    listings = _snapshot.get() or {}
    place = _fixed_place(path or "")
    for listed in list(listings):
        own = _fixed_place(listed)
        if not path or "," in listed or own.startswith(place) or place.startswith(own):
            del listings[listed]


def _fixed_place(pattern: str) -> str:
    """The folder above the first wildcard, or the whole path, with links followed."""
    pattern = re.sub("^file:(//)?(?=/)", "", pattern)
    if wildcard := re.search(r"[*?[{]", pattern):
        pattern = pattern[: pattern.rfind("/", 0, wildcard.start()) + 1]
    place = storage.absolute(pattern)
    return (place if storage.is_url(place) else os.path.realpath(place)).rstrip("/") + "/"


def list_files(path: str) -> list[File]:
    """A name that exists is taken as it is, so commas and brackets in it need no escape."""
    if (listings := _snapshot.get()) is None:
        return _list_files(path)
    if path not in listings:
        listings[path] = _list_files(path)
    return listings[path]


def _list_files(path: str) -> list[File]:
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
    if not (found := _rooted(pattern)) and (within := re.match(r"(?is)(.*?\.zip)/(.+)", pattern)):
        from mrflow.runtime.fs.archives import members

        archives, patterns = _matches(within[1]), _alternatives(within[2])
        if inside := {file for a in archives for each in patterns for file in members(a, each)}:
            return sorted(inside, key=lambda file: file.name)
    if not found:
        what = (
            "no file matches"
            if _MAGIC.search(storage.redacted(pattern))
            else "there is no file or folder"
        )
        relative = not storage.is_url(pattern) and not pattern.startswith(("/", "~"))
        hint = f"paths to data are relative to the current folder, {os.getcwd()}"
        raise NoSuchInput(f"{what} '{storage.redacted(pattern)}'", hint if relative else None)
    files = {
        each.path: File.of(each, root, _alias(each.path)) if each.has_ranges else _downloaded(each)
        for entry, root in found
        for each in _files_below(entry)
    }
    notes = relinks.Notes()
    return [notes.applied(files[path]) for path in sorted(files)]


def _files_below(entry: storage.Entry) -> list[storage.Entry]:
    if not (entry.is_folder and storage.is_url(entry.path)):
        return [each for each in _walk(entry) if not each.is_folder]
    from mrflow.runtime.fs.manifest import committed

    def visible(file: storage.Entry) -> bool:
        *folders, name = filter(None, file.path[len(entry.path) :].split("/"))
        return not (_hidden(name, False) or any(_hidden(folder, True) for folder in folders))

    return committed(entry.path, list(filter(visible, storage.walk(entry.path))))


def _downloaded(entry: storage.Entry) -> File:
    """Without an ETag, nothing says that an earlier copy is still good."""
    return _spool(entry.path, entry.stamp if entry.version is not None else object())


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
    if storage.is_web(pattern):  # A web server lists nothing, and `?` begins a query.
        return [(entry, len(pattern))] if (entry := storage.stat(pattern)) else []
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
        and (pattern[0] in "._" or not _hidden(name, entry.is_folder))
    ]


def _walk(entry: storage.Entry, depth: int = 0) -> Iterator[storage.Entry]:
    """The entry and all that is visible below it."""
    yield entry
    if not entry.is_folder:
        return
    if depth == _DEEPEST:
        raise RunError(f"{entry.path} is more than {_DEEPEST} folders deep")
    for child in storage.children(entry.path):
        if not _hidden(storage.name(child.path), child.is_folder):
            yield from _walk(child, depth + 1)


def _hidden(name: str, is_folder: bool) -> bool:
    """Markers and scratch, such as `_SUCCESS`. A folder `_id=7` holds data."""
    if name.endswith(HADOOP_MARKER):
        return True
    return name.startswith(".") or (name.startswith("_") and not (is_folder and "=" in name))


def remember(files: Iterable[File]) -> None:
    """Lets `stored_at` answer in a process that did not list these files."""
    _copies.update((file.alias, file.path) for file in files if file.alias)


def stored_at(name: str) -> str:
    """The path of the bytes behind a `File.name`."""
    return _copies.get(name, name)


@cache
def _spool(name: str, identity: Any) -> File:
    """Copies a stream to a file, once, so that tasks can share it and be run again."""
    handle, path = tempfile.mkstemp(prefix="mrflow-input-")
    atexit.register(storage.remove, path)
    with open(handle, "wb") as copy:
        if identity is sys.stdin:
            shutil.copyfileobj(sys.stdin.buffer, copy, 1 << 20)
        elif storage.is_url(name):
            storage.download(name, copy)
        else:
            with open(name, "rb") as pipe:
                shutil.copyfileobj(pipe, copy, 1 << 20)
        size = copy.tell()
    _copies[name := storage.redacted(name)] = path
    return File(path, size, "", len(path), name, version=None)
