"""What an output says of itself: its files, their order of rows, and the types of its folder keys.

A folder's manifest is `.mrflow.json` in it, and a file's is `.NAME.mrflow.json` beside it. On an
object store, where nothing can be renamed, it also says which files count while they are replaced.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, field
from typing import Protocol

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.fs import storage

VERSION = 1
NAME = ".mrflow.json"


class Listed(Protocol):
    """A file as some listing gives it."""

    @property
    def path(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def stamp(self) -> str: ...


@frozen
class Manifest:
    # By path below the manifest's folder: "size stamp". None until a first output is whole.
    files: Mapping[str, str] | None
    # Each is a column's name, its type and, if the format does not name columns, its position.
    sorted_by: Sequence[tuple[str, str, int | None]] = ()
    keys: Mapping[str, str] = field(default_factory=dict)  # The type of each `key=value` folder.
    changing: bool = False  # Other files are coming or going, and are no part of the output.

    def write(self, path: str) -> None:
        storage.write_bytes(path, json.dumps({"version": VERSION, **asdict(self)}).encode())

    @staticmethod
    def read(path: str) -> Manifest | None:
        """None if there is none, or it is damaged or of another version."""
        try:
            data = json.loads(storage.read_bytes(path))
            if data["version"] != VERSION:
                return None
            return Manifest(
                None if data["files"] is None else dict(data["files"]),
                [(name, type_, position) for name, type_, position in data["sorted_by"]],
                dict(data["keys"]),
                data["changing"],
            )
        except (FileNotFoundError, PermissionError, ValueError, KeyError, TypeError):
            return None


def beside(file: str) -> str:
    return storage.join(storage.parent(file), f".{storage.name(file)[:200]}{NAME}")


def describe(folder: str, files: Iterable[Listed]) -> dict[str, str]:
    return {_below(folder, file.path): f"{file.size} {file.stamp}" for file in files}


def sorted_by(files: Sequence[Listed], schema: Schema) -> tuple[str, ...]:
    """The columns by which these files ascend, if a manifest describes them as they now are."""
    if not files:
        return ()
    folder = storage.parent(files[0].path)
    paths = [storage.join(folder, NAME), *([beside(files[0].path)] if len(files) == 1 else [])]
    if not (manifests := list(filter(None, map(Manifest.read, paths)))):
        return ()
    now = describe(folder, files)
    manifest = next((each for each in manifests if each.files == now), None)
    if manifest is None or list(now) != sorted(now) or len(now) != len(files):
        return ()
    order: list[str] = []
    for name, type_, position in manifest.sorted_by:
        # Read as another type, the same text may sort another way.
        if name not in schema.names or str(schema[name]) != type_:
            break
        if position not in (None, schema.names.index(name)):
            break
        order.append(name)
    return tuple(order)


def key_types(folder: str) -> Mapping[str, str]:
    """How a script would spell the type of each key that the folder was partitioned by."""
    manifest = Manifest.read(storage.join(folder, NAME))
    return manifest.keys if manifest else {}


def committed(folder: str, files: list[storage.Entry]) -> list[storage.Entry]:
    """Of all the files below a folder, those that count."""
    manifest = Manifest.read(storage.join(folder, NAME))
    if manifest is None or not manifest.changing:
        return files
    if manifest.files is None:
        raise RunError(
            f"{storage.redacted(folder)} is not whole: a run is writing it, or died doing so",
            "wait for that run, or resume it",
        )
    return [file for file in files if _below(folder, file.path) in manifest.files]


def _below(folder: str, path: str) -> str:
    return path.removeprefix(folder.rstrip("/") + "/")
