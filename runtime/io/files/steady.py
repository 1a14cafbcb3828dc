"""Splits that stay as they were in an earlier run, while files come, go and grow around them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from xxhash import xxh3_128

from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Request
from mrflow.runtime.io.files.input import FileInput, FileSplit
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece

_MOST_NEW_SPLITS = 64  # Up to so many new files are not packed, so that each may change alone.
_MOST_SPLITS = 4096  # With more than this, and many more than the size needs, it starts afresh.


class Seen(NamedTuple):
    version: tuple[Any, ...]
    size: int
    digest: str | None = None  # Of its bytes, if it is a log that may be appended to.


@dataclass
class Layout:
    """How an input was cut. It has no paths, since those may hold passwords."""

    files: dict[str, Seen] = field(default_factory=dict)
    packs: list[tuple[str, ...]] = field(default_factory=list)  # Of whole files.
    pieces: dict[str, list[Any]] = field(default_factory=dict)  # Of the others, without `file`.


def steady_splits(
    source: FileInput, size: int, request: Request, earlier: Layout
) -> tuple[list[FileSplit], Layout]:
    files, own = source.wanted(request)
    names = [file.name for file in files]
    weight = sum(map(source.reader.weigh, files))
    count = len(earlier.packs) + sum(map(len, earlier.pieces.values()))
    if len(set(names)) < len(names) or count > max(_MOST_SPLITS, 4 * weight // size):
        earlier = Layout()
    layout, packs = Layout(), {pack[0]: pack for pack in earlier.packs}
    for file in files:
        seen = earlier.files.get(file.name)
        if seen is not None and seen.version == file.identity and file.version is not None:
            layout.files[file.name] = seen
    new = [file for file in files if file.name not in layout.files]
    room = sum(map(source.weigh, new)) // _MOST_NEW_SPLITS if len(new) > _MOST_NEW_SPLITS else 0
    splits: list[FileSplit] = []
    unpacked: list[Piece] = []
    at = 0
    while at < len(files):
        file, pack = files[at], packs.get(names[at], ())
        if pack and tuple(names[at : at + len(pack)]) == pack and all(map(layout.files.get, pack)):
            splits += source.pack(unpacked, min(size, room))
            splits.append(FileSplit(tuple(map(Piece, files[at : at + len(pack)]))))
            at, unpacked = at + len(pack), []
            continue
        if file.name in layout.files and file.name in earlier.pieces:
            unpacked += (replace(piece, file=file) for piece in earlier.pieces[file.name])
        else:
            alone = 2 * source.weigh(file) > min(size, room)
            layout.files[file.name], pieces = _cut(source, file, size, own, earlier, alone)
            unpacked += pieces
        at += 1
    splits += source.pack(unpacked, min(size, room))
    parts = defaultdict(list)
    for split in splits:
        if (first := split.pieces[0]).whole and type(first) is Piece:
            layout.packs.append(tuple(piece.file.name for piece in split.pieces))
        elif len(split.pieces) == 1:
            parts[first.file.name].append(replace(first, file=None))  # type: ignore[arg-type]
    layout.pieces = dict(parts)
    return splits, layout


def _cut(
    source: FileInput, file: File, size: int, request: Request, earlier: Layout, alone: bool
) -> tuple[Seen, list[Piece]]:
    """A file that is new or has changed. If it was only appended to, its old pieces stand."""
    old, digests = earlier.files.get(file.name), []
    start = old.size if old and old.digest and old.size <= file.size else 0
    with suppress(OSError):  # The task that reads it reports that.
        if (start or (alone and file.ends is not None)) and source.reader.may_grow(file):
            digests = list(_digests(file, start))
    if not digests:
        return Seen(file.identity, file.size), source.reader.divide(file, size, request)
    kept = []
    if old is not None and start and digests[0] == old.digest:
        kept = [replace(piece, file=file) for piece in earlier.pieces.get(file.name, ())]
        if kept and start < file.size and file.read_range(start - 1, 1) != b"\n":
            kept.pop()  # Its last line was not yet whole.
    start = kept[-1].end if kept else 0
    count = -(-(file.size - start) // size)
    for number in range(count):
        first, end = (start + (file.size - start) * n // count for n in (number, number + 1))
        kept.append(Piece(file, first, end, end - first, content=digests[1]))
    return Seen(file.identity, file.size, digests[1]), kept


def _digests(file: File, middle: int) -> Iterator[str]:
    """Of its bytes up to there, and of all of them."""
    digest = xxh3_128()
    for start, end in ((0, middle), (middle, file.size)):
        for at in range(start, end, BLOCK_SIZE // 4):
            digest.update(file.read_range(at, min(BLOCK_SIZE // 4, end - at)))
        file.verify()
        yield digest.hexdigest()
