"""Where a run keeps the parts of a target until it publishes them, and its note of having done so.

Parts are staged in the work folder if they can be renamed from there to the target. Otherwise they
go in a hidden folder beside the target, which a note in the work folder names for `discard`.
"""

from __future__ import annotations

import os
from contextlib import suppress
from hashlib import blake2b

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.fs import durability, storage

_OUTPUTS = "outputs"
_BESIDE, _RECEIPT, _APPENDED, _BOOT = ".beside", ".published", ".appended", ".boot"


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogateescape"), digest_size=8).hexdigest()


@frozen
class Staging:
    target: str | None  # None for a stream, whose parts are copied anyway.
    key: str  # Tells the outputs of a run apart.
    run: str
    work: str

    @property
    def folder(self) -> str:
        if self._is_remote or (self.target is not None and os.path.exists(self._in_work + _BESIDE)):
            return self._beside
        return self._in_work

    def prepare(self) -> None:
        storage.make_folder(storage.parent(self._in_work))
        if self.target is not None and (self._is_remote or not self._can_rename(self.target)):
            # A URL's password stays out of the work folder, so `discard` may find no way in.
            storage.write_bytes(
                self._in_work + _BESIDE, os.fsencode(storage.redacted(self._beside))
            )
        if not storage.is_url(self.folder):
            self._drop_unsynced()
            os.makedirs(self.folder, 0o700, exist_ok=True)

    def _drop_unsynced(self) -> None:
        """Parts from before a restart of the machine may have their sizes and not their bytes."""
        note, boot = self._in_work + _BOOT, durability.boot_id().encode()
        with suppress(FileNotFoundError):
            if storage.read_bytes(note) == boot:
                return
        self.remove()
        storage.write_bytes(note, boot)

    def remove(self) -> None:
        storage.remove(self.folder)

    def receipt(self) -> str | None:
        """What `note` was last given."""
        return self._noted(_RECEIPT)

    def appended(self) -> str | None:
        """What `note_append` was last given."""
        return self._noted(_APPENDED)

    def note_append(self, mark: str) -> None:
        storage.write_bytes(self._in_work + _APPENDED, mark.encode())

    def _noted(self, kind: str) -> str | None:
        try:
            return storage.read_bytes(self._in_work + kind).decode() or None
        except FileNotFoundError:
            return None

    def note(self, receipt: str) -> None:
        """Comes before the target changes, so that a resumed run knows the target for its own."""
        storage.write_bytes(self._in_work + _RECEIPT, receipt.encode())

    @property
    def _is_remote(self) -> bool:
        return self.target is not None and any(map(storage.is_url, (self.target, self.work)))

    @property
    def _in_work(self) -> str:
        return storage.join(self.work, _OUTPUTS, self.key)

    @property
    def _beside(self) -> str:
        assert self.target is not None
        return storage.join(storage.parent(self.target), f".mrflow-{self.key}-{self.run}")

    def _can_rename(self, target: str) -> bool:
        """Two mounts of one device do not allow it either, so it is tried."""
        here = self._in_work + ".probe"
        there = storage.join(storage.parent(target), f".mrflow-{self.key}.probe")
        storage.write_bytes(here, b"")
        try:
            os.rename(here, there)
        except OSError:
            os.unlink(here)
            return False
        os.unlink(there)
        return True


def discard(work: str) -> None:
    """Removes what the run of a work folder has staged outside it."""
    for note in storage.children(storage.join(work, _OUTPUTS)):
        if note.path.endswith(_BESIDE):
            folder = os.fsdecode(storage.read_bytes(note.path))
            if storage.name(folder).startswith(".mrflow-"):
                with suppress(PermissionError):
                    storage.remove(folder)
