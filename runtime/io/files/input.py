"""Makes an `Input` of a path and a format's `Reader`: listing, packing and the added columns."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate
from typing import Any

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import STRING, Field, Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, Place, pick
from mrflow.runtime.data.buffer import has_text
from mrflow.runtime.data.packed import compacted
from mrflow.runtime.expressions.tree import Expr, conjuncts
from mrflow.runtime.fs import manifest, storage
from mrflow.runtime.fs.file import File
from mrflow.runtime.fs.listing import (
    NoSuchInput,
    is_unread_pipe,
    list_files,
    remember,
)
from mrflow.runtime.io.base import Extent, Gaps, Input, Key, Request, Split
from mrflow.runtime.io.files import folders
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader, Rows
from mrflow.runtime.io.statistics import Statistics

PATH = "path"
_FEW_ROWS = 16_384
_OPENING = 16 << 10  # Opening a file costs as much as reading this many bytes.
_NO_KEYS = Schema(())


@frozen
class FileSplit:
    """Part of one file, or any number of whole ones."""

    pieces: tuple[Piece, ...]

    @property
    def size(self) -> int:
        return sum(piece.stored for piece in self.pieces)

    def __str__(self) -> str:
        first, more = self.pieces[0], len(self.pieces) - 1
        return first.file.name + (f" and {more} more" if more else "")


@frozen
class FileInput(Input):
    path: str
    reader: Reader
    keys: Schema = _NO_KEYS  # The columns that come from `key=value` folders.
    path_column: str | None = None
    order: tuple[str, ...] | None = None  # Of the columns, if not the reader's and then ours.
    pending: bool = False  # The script is yet to write it, so what is there now says nothing.
    only: Expr | None = None  # Of the keys and the path. No other file is opened.

    def __str__(self) -> str:
        return storage.redacted(self.path)

    def __getstate__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self)}

    @cached_property
    def schema(self) -> Schema:
        path = (Field(self.path_column, STRING),) if self.path_column else ()
        schema = Schema((*self.reader.schema, *self.keys, *path))
        return schema.select(self.order) if self.order else schema

    def files(self) -> list[File]:
        files = list_files(self.path)
        return folders.prune(files, self.keys, self.path_column, self.only) if self.only else files

    def paths(self) -> Sequence[str]:
        return [file.path for file in self.files()]

    @property
    def _as_planned(self) -> list[File] | None:
        """The listing that estimates and choices of plan go by. It never waits for a pipe."""
        return None if self.pending or is_unread_pipe(self.path) else self._first_listing

    @cached_property
    def _first_listing(self) -> list[File] | None:
        try:
            return self.files()
        except NoSuchInput:
            return None

    @cached_property
    def sorted_by(self) -> tuple[str, ...]:
        files = self._as_planned
        return manifest.sorted_by(files, self.schema) if files else ()

    @property
    def gaps(self) -> Gaps:
        return self.reader.gaps

    @property
    def columnar(self) -> bool:
        return self.reader.columnar and self._as_planned is not None

    def applied(self, predicate: Expr) -> tuple[Expr, ...]:
        own = self._own(Request((), predicate)).predicate
        return conjuncts(own) if own is not None and self.reader.filters else ()

    def size(self) -> int | None:
        return None if self._as_planned is None else self._size

    @cached_property
    def _size(self) -> int:
        return sum(map(self.reader.weigh, self._as_planned or ()))

    def statistics(self, columns: Sequence[str]) -> Statistics | None:
        from mrflow.runtime.io.file_statistics import of_files

        def read(piece: Piece) -> Iterator[Batch]:
            request = Request(tuple(columns))
            return self.read(FileSplit((piece,)), request, BadRecords.ignored(), Extent())

        files = self._as_planned
        return of_files(self.schema, self.reader, files, columns, read) if files else None

    def fingerprint(self) -> str:
        try:
            files = [(file.name, *file.identity) for file in self.files()]
        except NoSuchInput:
            files = []
        return blake2b(repr((self, files)).encode(), digest_size=16).hexdigest()

    def splits(self, size: int, request: Request) -> list[Split]:
        files, own = self.wanted(request)
        return [*self.pack((p for f in files for p in self.reader.divide(f, size, own)), size)]

    def wanted(self, request: Request) -> tuple[list[File], Request]:
        """The files to read, and the request by which the reader divides each."""
        files, own = self.files(), self._own(request)
        if request.predicate is not None and not self.reader.can_reject(own):
            files = folders.prune(files, self.keys, self.path_column, request.predicate)
        return files, replace(own, slots=max(1, request.slots // max(1, len(files))))

    def weigh(self, file: File) -> int:
        return self.reader.weigh(file) + _OPENING

    def pack(self, pieces: Iterable[Piece], size: int) -> list[FileSplit]:
        packs: list[list[Piece]] = []
        room = 0
        for piece in pieces:
            weight = self.weigh(piece.file) if piece.whole else size
            if weight > room or not piece.whole:
                packs.append([])
                room = size
            packs[-1].append(piece)
            room -= weight
        return [FileSplit(tuple(pack)) for pack in packs]

    def restart(self, split: FileSplit, start: int) -> Split:
        (piece,) = split.pieces
        return FileSplit((replace(piece, start=start, known_start=True),))

    def can_cut(self) -> bool:
        files = self._as_planned
        return files is not None and not self.keys.fields and self.reader.can_cut(files)

    def samples(self, count: int, size: int) -> list[Split]:
        return [FileSplit((piece,)) for piece in self.reader.samples(self.files(), count, size)]

    def read_samples(
        self, samples: Sequence[Any], request: Request, bad: BadRecords
    ) -> Iterator[Batch]:
        pieces = [piece for split in samples for piece in split.pieces]
        return self._batches(
            pieces, request, lambda own: self.reader.read_samples(pieces, own, bad)
        )

    def cut(self, columns: tuple[str, ...], bounds: Sequence[Key]) -> list[list[Split]]:
        if self.path_column in columns:
            raise RunError(f"{self} cannot be cut by `{self.path_column}`", "drop SORTED BY")
        ranges = self.reader.cut(self.files(), columns, bounds)
        return [[*self.pack(pieces, 8 * BLOCK_SIZE)] for pieces in ranges]

    def read(
        self, split: FileSplit, request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Batch]:
        pieces = split.pieces
        return self._batches(
            pieces, request, lambda own: self.reader.read(pieces, own, bad, extent)
        )

    def _batches(
        self, pieces: Sequence[Piece], request: Request, read: Callable[[Request], Iterable[Rows]]
    ) -> Iterator[Batch]:
        own = self._own(request)
        remember(piece.file for piece in pieces)
        unverified = {piece.file for piece in pieces}
        try:
            for rows in _joined(read(own)):
                for file in {file for file, _ in rows.runs()}:
                    file.verify()
                    if len(pieces) > 1:
                        unverified.discard(file)
                frame = rows.frame if own.columns == request.columns else self._widen(rows, request)
                yield Batch(frame, rows.locate, rows.dictionaries)
        except (FileNotFoundError, PermissionError) as error:
            place = error.filename or FileSplit(tuple(pieces))
            raise RunError(f"cannot read {place}: {error.strerror}") from error
        except RunError:
            for piece in pieces:  # A change explains any fault in the bytes.
                piece.file.verify()
            raise
        for file in unverified:
            file.verify()

    def _own(self, request: Request) -> Request:
        """The part of a request that concerns the reader."""
        names = set(self.reader.schema.names)
        columns = tuple(name for name in request.columns if name in names)
        filters = tuple(each for each in request.filters if names.issuperset(each.columns))
        coded = tuple(name for name in request.coded if name in columns)
        predicate = folders.confined(request.predicate, names)
        return replace(request, columns=columns, predicate=predicate, filters=filters, coded=coded)

    def _widen(self, rows: Rows, request: Request) -> pl.DataFrame:
        """Adds the columns that are the same for all the rows of a file."""
        wanted = self.keys.select(name for name in self.keys.names if name in request.columns)

        def describe(files: Sequence[File]) -> list[pl.Series]:
            columns = folders.key_columns(files, wanted).get_columns()
            if self.path_column in request.columns:
                columns.append(pl.Series(self.path_column, [f.name for f in files], pl.String))
            return columns

        added = rows.spread(describe)
        return pick(pl.DataFrame([*rows.frame.get_columns(), *added]), request.columns)


def _joined(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Leaves out empty batches and joins small ones, as each batch has a fixed cost."""
    held: list[Rows] = []
    weight = 0
    for rows in batches:
        if not rows.frame.height:
            continue
        plain = not rows.dictionaries
        if plain and rows.sparse and rows.frame.height < _FEW_ROWS:
            # A few texts would keep all the pages that they came from.
            rows = replace(rows, frame=compacted(rows.frame)) if has_text(rows.frame) else rows
            weight += int(rows.frame.estimated_size()) + BLOCK_SIZE // 16
        elif plain and isinstance(rows.file, File) and rows.file.size < BLOCK_SIZE // 8:
            weight += int(rows.frame.estimated_size()) + _OPENING
        else:
            yield from [_join(held), rows] if held else [rows]
            held, weight = [], 0
            continue
        held.append(rows)
        if weight >= BLOCK_SIZE:
            yield _join(held)
            held, weight = [], 0
    if held:
        yield _join(held)


def _join(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    starts = [0, *accumulate(part.frame.height for part in parts)]

    def locate(row: int) -> Place:
        index = bisect_right(starts, row) - 1
        return parts[index].locate(row - starts[index])

    frames = [part.frame for part in parts]
    frame = pl.concat(frames, rechunk=True) if frames[0].width else pl.DataFrame(height=starts[-1])
    return Rows(frame, locate, lambda: [run for part in parts for run in part.runs()])
