"""Keeps two live runs off one target. A run that has died holds nothing."""

from __future__ import annotations

import fcntl
import json
import os
import resource
import threading
import time
from contextlib import suppress
from functools import cache

from mrflow.runtime.fs import storage

LEASE_SECONDS = 60.0
_OPEN_FILES = 1 << 16

_made: set[str] = set()  # Folders that exist only because a lock had to stand in them.


@cache
def allow_open_files() -> None:
    """Raises the soft limit, since each target takes a lock in the driver and a file in a task."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Busy(Exception):
    """Another run holds the lock."""


class FileLock:
    """A locked file beside a local target. The system unlocks it when the process ends."""

    def __init__(self, path: str) -> None:
        self._path = path
        allow_open_files()
        while True:
            _make(os.path.dirname(path))
            self._handle = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            try:
                fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._handle)
                raise Busy from None
            # The last holder may have removed the file between our opening and locking it.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(self._handle), os.stat(path)):
                    return
            os.close(self._handle)

    def release(self) -> None:
        storage.remove(self._path)
        os.close(self._handle)
        folder = os.path.dirname(self._path)
        with suppress(OSError):  # It holds something else.
            while folder in _made:
                os.rmdir(folder)
                _made.remove(folder)
                folder = os.path.dirname(folder)


def _make(folder: str) -> None:
    if not os.path.exists(folder):
        _make(os.path.dirname(folder))
        with suppress(FileExistsError):
            os.mkdir(folder)
            _made.add(folder)


class Lease:
    """On a store without locks: each run writes a note of its own, then looks for others.

    Of two runs at least one sees the other. A note lapses unless it is written again and again.
    """

    def __init__(self, folder: str, run: str) -> None:
        self._path = storage.join(folder, run)
        self._write()
        others = [entry.path for entry in storage.children(folder) if entry.path != self._path]
        if any(map(_is_live, others)):
            storage.remove(self._path)
            raise Busy
        for lapsed in others:
            storage.remove(lapsed)
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()

    def release(self) -> None:
        self._ended.set()
        self._renewer.join()
        storage.remove(self._path)
        # Removing a folder of an object store would take a newcomer's note with it.
        storage.remove_if_empty(storage.parent(self._path))

    def _write(self) -> None:
        note = {"until": time.time() + LEASE_SECONDS}
        storage.write_bytes(self._path, json.dumps(note).encode())

    def _renew(self) -> None:
        while not self._ended.wait(LEASE_SECONDS / 4):
            with suppress(OSError):  # The next try comes well before the note lapses.
                self._write()


def _is_live(path: str) -> bool:
    try:
        return bool(json.loads(storage.read_bytes(path))["until"] > time.time())
    except (FileNotFoundError, ValueError, KeyError):
        return False
