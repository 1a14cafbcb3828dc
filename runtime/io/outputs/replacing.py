"""Decides what of an existing target a STORE may remove, and what it keeps."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import Setback
from mrflow.runtime.fs.listing import HADOOP_MARKER
from mrflow.runtime.fs.manifest import NAME, Manifest

Mode = Literal["append", "overwrite", "overwrite partitions"]

# Beside part files: the markers, checksums and scratch of mrflow, Pig, Spark and file browsers.
_COMPANION = re.compile(
    r"_(SUCCESS|metadata|common_metadata|logs|temporary|(committed|started)_.*)"
    r"|\.(pig_schema|pig_header|DS_Store|.*mrflow\.json|.*\.crc)"
)
_PART = re.compile(r"part-(?:[mr]-)?(\d+)(?:[-.].*)?")
_SHOWN = 3


def parts_in(target: str, spelled: str) -> list[str]:
    """The part files of a folder, by their paths below it. It is refused if it holds others."""
    parts = []
    for name in sorted(_names(target)):
        *folders, file = name.split("/")
        first = next((step for step in folders if "=" not in step), file)
        if _COMPANION.fullmatch(first) or file.endswith(HADOOP_MARKER):
            continue
        if first is not file or not _PART.fullmatch(file):
            raise RunError(
                f"'{spelled}' holds `{name}`, which no STORE has written",
                "store into a new folder inside it, or remove it first with rmf",
            )
        parts.append(name)
    if storage.is_url(target) and (old := Manifest.read(storage.join(target, NAME))):
        return [name for name in parts if not old.changing or name in (old.files or ())]
    return parts


def _names(target: str) -> Iterator[str]:
    if storage.is_url(target):
        yield from (file.path[len(target) + 1 :] for file in storage.walk(target))
        return
    for folder, folders, files in os.walk(target):
        below = folder[len(target) + 1 :]
        # The name of a folder that is not a partition says enough, and it may be huge.
        others = [n for n in folders if "=" not in n or os.path.islink(os.path.join(folder, n))]
        folders[:] = set(folders) - set(others)
        yield from (os.path.join(below, name) for name in files)
        yield from (os.path.join(below, name + "/" * ("=" not in name)) for name in others)


def folder_of(part: str) -> str:
    return part.rpartition("/")[0]


def number_of(part: str) -> int:
    found = _PART.fullmatch(part.rpartition("/")[2])
    assert found
    return int(found[1])


def check_same_keys(parts: Iterable[str], keys: tuple[str, ...], spelled: str) -> None:
    """New parts that join old ones must lie in folders of the same keys."""
    from urllib.parse import unquote

    for folder in {folder_of(part) for part in parts}:
        old = tuple(unquote(step.partition("=")[0]) for step in folder.split("/") if step)
        if old != keys:
            how = f"partitioned by {', '.join(old)}" if old else "not partitioned"
            hint = "say the same in this STORE, or OVERWRITE to replace it all"
            raise RunError(f"'{spelled}' is {how}", hint)


def check_none_dropped(parts: Iterable[str], written: Collection[str], spelled: str) -> None:
    """Refuses to remove partitions that get no new rows."""
    if dropped := sorted({folder_of(part) for part in parts} - {*written, ""}):
        more = f" and {len(dropped) - _SHOWN:,} more" if len(dropped) > _SHOWN else ""
        raise Setback(
            f"replacing '{spelled}' would remove partitions that this run does not write:"
            f" {', '.join(dropped[:_SHOWN])}{more}",
            "end the STORE with OVERWRITE PARTITIONS to keep them, or with OVERWRITE to remove"
            " them; then --resume uses the work so far",
        )
