"""Puts local files on the device, so that they outlast a power cut."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterable
from contextlib import suppress

_SYNCS_AT_ONCE = 32  # A journal commits those that wait together in one write.


def start_writing_back(handle: int) -> None:
    """Lets the device work while the run goes on, so that `sync` later finds little to do."""
    with suppress(AttributeError, OSError):
        os.posix_fadvise(handle, 0, 0, os.POSIX_FADV_DONTNEED)


def sync(path: str) -> None:
    """A file's bytes, or the names in a folder."""
    try:
        handle = os.open(path, os.O_RDONLY)
    except PermissionError:  # A folder may allow writing and not reading.
        os.sync()
        return
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts have no such call.
            raise
    finally:
        os.close(handle)


def sync_all(paths: Iterable[str]) -> None:
    if len(paths := list(paths)) <= 4:
        for path in paths:
            sync(path)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
        list(pool.map(sync, paths))


def sync_name(path: str) -> None:
    """The entry of a path in its folder, and those of the folders above, which may be new."""
    device = os.stat(path).st_dev
    while (above := os.path.dirname(path)) != path and os.stat(above).st_dev == device:
        if os.access(above, os.W_OK):
            sync(above)
        path = above


def boot_id() -> str:
    """Changes when the machine restarts. Files that were not synced may then hold other bytes."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read()
    return str(round((time.time() - time.clock_gettime(time.CLOCK_MONOTONIC)) / 60))
