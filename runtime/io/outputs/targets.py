"""The kinds of `Output`: a stream, one file, and a folder of part files."""

from __future__ import annotations

import io
import os
import sys
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import field, replace
from itertools import takewhile
from typing import NamedTuple

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import UNHASHED, frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.fs import listing, relinks, storage
from mrflow.runtime.fs.locks import LEASE_SECONDS, Busy, FileLock, Lease
from mrflow.runtime.fs.manifest import NAME, Manifest, beside, describe, key_types
from mrflow.runtime.io.base import Output, Part, PartWriter
from mrflow.runtime.io.outputs import appending, joining, publishing, replacing
from mrflow.runtime.io.outputs.parts import FileWriter, PartitionWriter, RollingWriter
from mrflow.runtime.io.outputs.staging import Staging, digest
from mrflow.runtime.io.outputs.storer import Span, Storer

STANDARD_OUTPUT = "-"
_WHOLE, _ASIDE, _EMPTY = ".whole", ".aside", ".empty"  # No attempt's name begins with a dot.


class _Claim(NamedTuple):
    lock: FileLock | Lease
    overwrite: bool


_claims: dict[tuple[str, str], _Claim] = {}  # Those that this process holds, by run and path.


@frozen
class Target(Output):
    spelled: str  # As the script has it.
    path: str = field(repr=False)  # Absolute.
    schema: Schema
    storer: Storer
    partitioned_by: tuple[str, ...] = ()
    reduced: bool = field(default=False, kw_only=True)  # Pig would write it from reducers.

    def __str__(self) -> str:
        return self.spelled

    def staged(self, run: str, work: str, name: str) -> str:
        return storage.join(self._staging(run, work).folder, name)

    def writer(self, run: str, work: str, attempt: str) -> PartWriter:
        return FileWriter(self.storer, self.staged(run, work, attempt))

    @abstractmethod
    def _staging(self, run: str, work: str) -> Staging: ...

    def _spans(self, parts: Sequence[Part], staging: Staging) -> list[Span]:
        """Every staged file. Without any, one that has no rows, so that the columns are known."""
        if not any(part.files for part in parts):
            storer = (
                replace(self.storer, schema=self.schema) if self.partitioned_by else self.storer
            )
            parts = [FileWriter(storer, storage.join(staging.folder, _EMPTY), True).close()]
        spans = [Span(f, 0, size) for p in parts for f, size in zip(p.files, p.sizes, strict=True)]
        sizes = {storage.name(each.path): each.size for each in storage.children(staging.folder)}
        for span in spans:
            if sizes.get(storage.name(span.path), -1) < span.end:
                path = storage.redacted(span.path)
                raise RunError(f"{path}, a part of {self}, is missing or cut short", "run it again")
        return spans


@frozen
class StreamTarget(Target):
    """Standard output, a pipe or a device. It gets nothing until every row is known."""

    def claim(self, run: str, work: str, overwrite: bool) -> None:
        self._staging(run, work).prepare()

    def publish(self, run: str, work: str, parts: Sequence[Part]) -> None:
        segments = self.storer.join(self._spans(parts, self._staging(run, work)))
        if self.path != STANDARD_OUTPUT:
            with open(self.path, "ab") as device:
                joining.pour(segments, device)
            return
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            joining.pour(segments, sys.stdout.buffer)
        else:  # A notebook's takes only text.
            joining.pour(segments, held := io.BytesIO())
            sys.stdout.write(held.getvalue().decode(errors="backslashreplace"))
        sys.stdout.flush()

    def release(self, run: str, work: str, keep_parts: bool) -> None:
        """Its parts go with the work folder, where another STORE to this stream may have some."""

    def _staging(self, run: str, work: str) -> Staging:
        return Staging(None, digest(self.path), run, work)


@frozen
class StoredTarget(Target):
    """A path that one run at a time may write, and that changes all at once."""

    # What the script itself says of a target that exists. It changes no task's work.
    mode: replacing.Mode | None = field(default=None, metadata=UNHASHED)
    sorted_by: tuple[str, ...] = ()

    def planned(self, sorted_by: tuple[str, ...]) -> Output:
        return replace(self, sorted_by=sorted_by)

    def claim(self, run: str, work: str, overwrite: bool) -> None:
        staging, overwrite = self._staging(run, work), overwrite or self.mode is not None
        self._check_place(run, work)
        held = _claims.get((run, self.path))
        _claims[run, self.path] = _Claim(held.lock if held else self._lock(run), overwrite)
        try:
            if not storage.is_url(self.path):
                publishing.restore(self.path, storage.join(staging.folder, _ASIDE))
            self._check_free(staging, overwrite)
            self._check_old()
            staging.prepare()
        except BaseException:
            self.release(run, work, keep_parts=True)
            raise

    def publish(self, run: str, work: str, parts: Sequence[Part]) -> None:
        staging = self._staging(run, work)
        # Attempts have names of their own, so the same names mean the same bytes.
        contents = digest(repr((self.schema, [part.files for part in parts])))
        if staging.receipt() == f"{contents} {_identity(self.path)}":
            return
        if claim := _claims.get((run, self.path)):
            self._check_free(staging, claim.overwrite)
        self._replace(parts, staging, contents)
        listing.changed(self.path)

    def replaces(self, path: str) -> bool:
        place = path if storage.is_url(path) else os.path.realpath(path)
        return self.mode != "append" and _holds(self.path, place)

    def release(self, run: str, work: str, keep_parts: bool) -> None:
        staging = self._staging(run, work)
        try:
            if not storage.is_url(self.path):
                publishing.restore(self.path, storage.join(staging.folder, _ASIDE))
            if not keep_parts:
                staging.remove()
        finally:
            if claim := _claims.pop((run, self.path), None):
                claim.lock.release()

    @abstractmethod
    def _check_old(self) -> None:
        """Refuses to touch what is at the target, unless a STORE could have left it there."""

    @abstractmethod
    def _replace(self, parts: Sequence[Part], staging: Staging, contents: str) -> None:
        """`contents` tells these rows from any others that the run might publish here."""

    def _swap_in(self, staging: Staging, contents: str) -> None:
        whole = storage.join(staging.folder, _WHOLE)
        staging.note(f"{contents} {_identity(whole)}")
        publishing.swap_in(whole, self.path, storage.join(staging.folder, _ASIDE))

    def _staging(self, run: str, work: str) -> Staging:
        return Staging(self.path, digest(self.path), run, work)

    def _manifest(self) -> Manifest:
        names, storer = self.schema.names, self.storer
        claimed = () if self.partitioned_by or self.mode == "append" else self.sorted_by
        order = takewhile(lambda name: storer.keeps_order(self.schema[name]), claimed)
        sorted_by = [
            (name, str(self.schema[name]), None if storer.names_columns else names.index(name))
            for name in order
        ]
        return Manifest(None, sorted_by, {k: str(self.schema[k]) for k in self.partitioned_by})

    def _lock(self, run: str) -> FileLock | Lease:
        # By its name alone, so that runs which reach the folder in different ways still meet.
        name = f".mrflow-{digest(storage.name(self.path))}.lock"
        path = storage.join(storage.parent(self.path), name)
        try:
            return Lease(path, run) if storage.is_url(path) else FileLock(path)
        except Busy:
            lapse = (
                f"; if it was killed, wait {LEASE_SECONDS:.0f} s" if storage.is_url(path) else ""
            )
            raise RunError(f"another run is writing '{self}'", f"let it end{lapse}") from None
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise RunError(f"cannot write '{self}': {error.strerror}") from error

    def _check_place(self, run: str, work: str) -> None:
        """Replacing a folder removes all that is in it."""
        needed = {
            os.getcwd(): "the current folder",
            os.path.realpath(os.path.expanduser("~")): "your home folder",
            work if storage.is_url(work) else os.path.realpath(work): "the work folder",
        }
        for folder, what in needed.items():
            if _holds(self.path, folder):
                hint = "a STORE replaces its whole target, so name a file or folder inside it"
                raise RunError(f"'{self}' is or holds {what}", hint)
        for other in [path for owner, path in _claims if owner == run and path != self.path]:
            if _holds(other, self.path) or _holds(self.path, other):
                both = f"'{self}' and '{storage.redacted(other)}'"
                raise RunError(f"of the targets {both}, one is inside the other")

    def _check_free(self, staging: Staging, overwrite: bool) -> None:
        if overwrite or (entry := storage.stat(self.path)) is None:
            return
        receipt = staging.receipt()
        if storage.is_url(self.path):
            manifest = Manifest.read(storage.join(self.path, NAME)) if entry.is_folder else None
            if receipt or (manifest and manifest.files is None):
                return
        elif receipt and receipt.endswith(f" {_identity(self.path)}"):
            return
        hint = "remove it, or run with --overwrite"
        if self.partitioned_by:
            hint = "end the STORE with OVERWRITE PARTITIONS, APPEND or OVERWRITE"
        raise RunError(f"'{self}' exists already", hint)


@frozen
class FileTarget(StoredTarget):
    def _check_old(self) -> None:
        old = storage.stat(self.path)
        if old and old.is_folder:
            if self.mode == "append":
                raise RunError(f"'{self}' is a folder", "end its name with / to add parts to it")
            parts = replacing.parts_in(self.path, self.spelled)
            if self.mode is None:
                replacing.check_none_dropped(parts, (), self.spelled)
        elif old and self.mode == "append":
            appending.check_file(old, self.storer, self.spelled)

    def _segments(self, spans: Sequence[Span]) -> joining.Segments:
        segments = list(self.storer.join(spans))
        if self.mode == "append" and (old := storage.stat(self.path)) and old.size:
            return appending.after(old, segments, self.storer, self.spelled)
        return segments

    def _replace(self, parts: Sequence[Part], staging: Staging, contents: str) -> None:
        whole = storage.join(staging.folder, _WHOLE)
        if self.mode == "append":
            old = storage.stat(self.path)
            if appending.was_appended(staging.appended(), contents, old):
                return
            # A try that began on another version of the file must not be continued.
            contents_on = digest(f"{contents} {old}")
        else:
            contents_on = contents
        if storage.is_url(self.path):
            spans = self._spans(parts, staging)
            joining.join_remote(self._segments(spans), spans[0], whole)
            self._note_append(staging, contents, whole)
            staging.note(contents)
            if (old := storage.stat(self.path)) and old.is_folder:
                storage.remove(self.path)
            storage.copy(whole, self.path)
        else:
            if (segments := joining.begun(whole, contents_on)) is None:
                spans = self._spans(parts, staging)
                segments = self._segments(spans)
                joining.begin(segments, spans[0], whole, contents_on)
            joining.finish(segments, whole)
            self._note_append(staging, contents, whole)
            self._swap_in(staging, contents)
        manifest, entry = self._manifest(), storage.stat(self.path)
        if manifest.sorted_by and entry:
            files = describe(storage.parent(self.path), [entry])
            replace(manifest, files=files).write(beside(self.path))
        else:
            storage.remove(beside(self.path))

    def _note_append(self, staging: Staging, contents: str, whole: str) -> None:
        if self.mode == "append":
            staging.note_append(appending.mark(contents, whole))


@frozen
class FolderTarget(StoredTarget):
    pig: bool = False
    max_file_size: int | None = None

    def writer(self, run: str, work: str, attempt: str) -> PartWriter:
        path, most = self.staged(run, work, attempt), self.max_file_size
        if self.partitioned_by:
            return PartitionWriter(self.storer, path, self.schema, self.partitioned_by, most)
        if most is not None:
            return RollingWriter(self.storer, path, most)
        return FileWriter(self.storer, path, self.pig and self.reduced, final=True)

    def check(self, parts: Sequence[Part]) -> None:
        if self.mode is None:
            written = {folder for part in parts for folder in part.folders}
            replacing.check_none_dropped(self._old_parts(), written, self.spelled)

    def _old_parts(self) -> list[str]:
        return replacing.parts_in(self.path, self.spelled)

    def _check_old(self) -> None:
        old = storage.stat(self.path)
        if old and not old.is_folder and (old.size or self._adds):
            hint = "remove it first with rmf, or end the name in a format's extension"
            raise RunError(f"'{self}' is a file, and this STORE writes a folder", hint)
        parts = self._old_parts()
        if self._adds:
            if parts and not self._is_placeholder(parts):
                replacing.check_same_keys(parts, self.partitioned_by, self.spelled)
                appending.check_part(storage.join(self.path, parts[-1]), self.storer, self.spelled)
        elif not self.partitioned_by:
            self.check(())

    def _is_placeholder(self, parts: Sequence[str]) -> bool:
        """A partitioned output without rows has one part outside any partition, for its columns."""
        alone = len(parts) == 1 and not replacing.folder_of(parts[0])
        return alone and tuple(key_types(self.path)) == self.partitioned_by != ()

    @property
    def _adds(self) -> bool:
        return self.mode in ("append", "overwrite partitions")

    def _replace(self, parts: Sequence[Part], staging: Staging, contents: str) -> None:
        old, remote = self._old_parts(), storage.is_url(self.path)
        folders = [folder for part in parts for folder in part.folders]
        if self.mode == "append" and any(contents in name for name in old):
            return  # An earlier try got this far.
        if self._adds and old and not any(part.rows for part in parts):
            return
        replaced = set(folders) if self.mode == "overwrite partitions" else ()
        kept = [n for n in old if self._adds and replacing.folder_of(n) not in replaced]
        kept = [] if self._is_placeholder(kept) else kept
        # An object store's old parts stay readable until the new ones are all beside them.
        tag = f"-{contents}" if remote or self.mode == "append" else ""
        names, spans = self._names(folders or [""], tag, kept), self._spans(parts, staging)
        files = {name: span.path for name, span in zip(names, spans, strict=True)}
        manifest, others = self._manifest(), self.storer.companions()
        if remote:
            staging.note(contents)
            publishing.commit_folder(files, kept, others, manifest, self.path)
            return
        whole = storage.join(staging.folder, _WHOLE)
        files = {name: storage.join(self.path, name) for name in kept} | files
        linked = relinks.before_linking(self.path, kept)
        publishing.assemble_folder(files, {**others, relinks.NAME: b""} if kept else others, whole)
        if manifest.sorted_by or manifest.keys:
            found = describe(whole, storage.walk(whole))
            manifest = replace(manifest, files={name: found[name] for name in files})
            manifest.write(storage.join(whole, NAME))
        self._swap_in(staging, contents)
        if kept:
            for old_folder in (whole, storage.join(staging.folder, _ASIDE)):
                storage.remove(old_folder)
            relinks.note(self.path, linked)

    def _names(self, folders: Sequence[str], tag: str, kept: Sequence[str]) -> list[str]:
        """In each folder, the order of the names is that of the rows."""
        counts: Counter[str] = Counter()
        for name in kept:
            folder = replacing.folder_of(name)
            counts[folder] = max(counts[folder], replacing.number_of(name) + 1)
        storer, width = self.storer, max(5, len(str(len(folders) - 1)))
        phase = ("r-" if self.reduced else "m-") if self.pig else ""
        names: list[str] = []
        for folder in folders:
            name = f"part-{phase}{counts[folder]:0{width}}{tag}{storer.extension}{storer.suffix}"
            names.append(f"{folder}/{name}" if folder else name)
            counts[folder] += 1
        return names


def _identity(path: str) -> str | None:
    """What a rename keeps, and what is gone once anything else takes the place."""
    if storage.is_url(path) or not os.path.exists(path):
        return None
    status = os.stat(path)
    return f"{status.st_ino}.{status.st_mtime_ns}"


def _holds(folder: str, path: str) -> bool:
    return (path.rstrip("/") + "/").startswith(folder.rstrip("/") + "/")
