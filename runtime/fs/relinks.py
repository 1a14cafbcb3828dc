"""Tells a part that APPEND has only linked anew from one that has changed.

A link sets a local file's change time, which is how a rewrite with the same size and modification
time shows. So a folder's note has, for each old part, its version now and its first one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from mrflow.runtime.fs import storage
from mrflow.runtime.fs.file import File

VERSION = 1
NAME = ".links-mrflow.json"


class Notes:
    """Reads each folder's note once."""

    def __init__(self) -> None:
        self._versions: dict[str, dict[str, str]] = {}

    def applied(self, file: File) -> File:
        if "/part-" not in file.path or storage.is_url(file.path):
            return file
        first = self._of(os.path.dirname(file.path)).get(str(file.version))
        return file if first is None else file._replace(first_version=first)

    def _of(self, folder: str) -> dict[str, str]:
        if folder not in self._versions:
            found = _read(folder)
            if not found and "=" in os.path.basename(folder):
                found = self._of(os.path.dirname(folder))
            self._versions[folder] = found
        return self._versions[folder]


def before_linking(folder: str, names: Iterable[str]) -> list[storage.Entry]:
    """These parts, each with its first version."""
    firsts, entries = _read(folder), (storage.stat(storage.join(folder, name)) for name in names)
    return [e._replace(version=firsts.get(str(e.version), e.version)) for e in entries if e]


def note(folder: str, before: Iterable[storage.Entry]) -> None:
    """Once the old names are gone, since removing one sets the change time too.

    The note is there already, and empty. If this is cut short, the parts only count as changed.
    """
    firsts = {}
    for old in before:
        now = storage.stat(old.path)
        if now and (now.size, now.stamp) == (old.size, old.stamp):
            firsts[now.version] = old.version
    with suppress(OSError), open(os.path.join(folder, NAME), "r+") as file:
        json.dump({"version": VERSION, "firsts": firsts}, file)


def _read(folder: str) -> dict[str, str]:
    try:
        data = json.loads(storage.read_bytes(os.path.join(folder, NAME)))
        return dict(data["firsts"]) if data["version"] == VERSION else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
