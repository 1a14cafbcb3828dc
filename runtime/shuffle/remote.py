"""Makes up for an object store's distance: reads run side by side, and a host keeps some of them.

The cache has a sparse local file for each remote one, filled at the same offsets. Bytes are there
if their checksum holds, so the processes of a host share it without locks or bookkeeping.
"""

from __future__ import annotations

import os
import shutil
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from mrflow.runtime.fs import storage

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")
R = TypeVar("R")

_READS_AT_ONCE = 16
_BYTES_AT_ONCE = 16 << 20
_LEAST_FREE_BYTES = 2 << 30  # Spills need the disk more than the cache does.


def ahead(read: Callable[[T], R], items: Iterable[T], size: Callable[[T], int]) -> Iterator[R]:
    """Like `map`, with the next few reads already under way."""
    pending: deque[tuple[Future[R], int]] = deque()
    try:
        for item in items:
            while pending and (
                len(pending) == _READS_AT_ONCE
                or sum(held for _, held in pending) + size(item) > _BYTES_AT_ONCE
            ):
                yield pending.popleft()[0].result()
            pending.append((_readers().submit(read, item), size(item)))
        while pending:
            yield pending.popleft()[0].result()
    finally:
        for future, _ in pending:
            future.cancel()


@cache
def _readers() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_READS_AT_ONCE)


class Cache:
    """An attempt's view of it. Every index is kept, and the rows of the exchanges in `kept`."""

    def __init__(self, root: str, listings: Mapping[str, str], kept: Collection[str]) -> None:
        """`listings` has the path of the listing of each exchange that the attempt reads."""
        self.local_bytes = self.remote_bytes = 0  # Of rows.
        self._kept = kept
        self._lock = threading.Lock()
        self._folders = {
            exchange: os.path.join(root, exchange, storage.name(path))
            for exchange, path in listings.items()
        }
        for folder in self._folders.values():
            with suppress(OSError):
                os.makedirs(folder)
                # An exchange has a new listing in each round, and the last round's rows are spent.
                for entry in storage.children(os.path.dirname(folder)):
                    if entry.path != folder:
                        shutil.rmtree(entry.path)

    def read(
        self, exchange: str, path: str, span: range, holds: Callable[[bytes], bool], is_index: bool
    ) -> bytes:
        """`holds` checks the bytes. A cache that cannot be read or written is only slower."""
        copy, data = os.path.join(self._folders[exchange], storage.name(path)), b""
        if keep := is_index or exchange in self._kept:
            with suppress(OSError):
                data = storage.read_range(copy, span.start, len(span))
        if not (hit := len(data) == len(span) and holds(data)):
            data = storage.read_range(path, span.start, len(span))
            if keep:
                _write_at(copy, span.start, data)
        if not is_index:
            with self._lock:
                self.local_bytes += len(data) if hit else 0
                self.remote_bytes += 0 if hit else len(data)
        return data


def _write_at(path: str, offset: int, data: bytes) -> None:
    with suppress(OSError):
        if shutil.disk_usage(os.path.dirname(path)).free > _LEAST_FREE_BYTES:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.seek(offset)
                file.write(data)


_active: list[Cache] = []  # A worker process runs one attempt at a time.


@contextmanager
def caching(cache: Cache) -> Iterator[None]:
    _active.append(cache)
    try:
        yield
    finally:
        _active.pop()


def read(
    exchange: str, path: str, span: range, holds: Callable[[bytes], bool], is_index: bool
) -> bytes:
    if _active and storage.is_url(path):
        return _active[-1].read(exchange, path, span, holds, is_index)
    return storage.read_range(path, span.start, len(span))
