"""Joins the segments that a storer makes of some parts into one file, with little copying.

A local file grows from its first part, and each large part is removed once it has been appended.
That halves the disk that is needed, and the copy is twice as fast for reusing the freed pages. So
that a crash can still be made good, the segments are noted first, and the file's size then says how
far the work got.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from operator import call
from typing import BinaryIO

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.fs import durability, storage
from mrflow.runtime.io.outputs.storer import Span

Segments = Sequence[Span | bytes]
Errand = Callable[[Callable[[], None]], None]

_STEP = 8 << 20
_NOTE = ".segments"

_errand: ContextVar[Errand] = ContextVar("run_remotely", default=call)


@contextmanager
def delegating(run_remotely: Errand) -> Iterator[None]:
    """Within it, parts on an object store are joined by `run_remotely`, and not by this process."""
    token = _errand.set(run_remotely)
    try:
        yield
    finally:
        _errand.reset(token)


def pour(segments: Iterable[Span | bytes], file: BinaryIO, in_kernel: bool = False) -> None:
    for segment in segments:
        if isinstance(segment, bytes):
            file.write(segment)
            continue
        start = _copy_in_kernel(segment, file) if in_kernel else segment.start
        for offset in range(start, segment.end, _STEP):
            file.write(storage.read_range(segment.path, offset, min(_STEP, segment.end - offset)))


def _copy_in_kernel(span: Span, file: BinaryIO) -> int:
    """Returns where it stopped, as not every system or pair of file systems can do this."""
    file.flush()
    at = span.start
    with open(span.path, "rb", buffering=0) as source, suppress(AttributeError, OSError):
        while at < span.end:
            if not (count := os.copy_file_range(source.fileno(), file.fileno(), span.end - at, at)):
                break
            at += count
    file.seek(0, os.SEEK_END)
    return at


def join_remote(segments: Segments, first: Span, whole: str) -> None:
    """`first` is all of the first part."""
    if list(segments) == [first]:
        storage.copy(first.path, whole)
    else:
        _errand.get()(partial(_upload, segments, whole))


def _upload(segments: Segments, whole: str) -> None:
    # A try that was given up may go on, and an upload that fails halfway is still closed.
    with storage.open_write(draft := f"{whole}.{os.urandom(4).hex()}") as file:
        pour(segments, file)
    storage.copy(draft, whole)


def begin(segments: Segments, first: Span, whole: str, contents: str) -> None:
    """Starts the local file `whole` afresh, for `finish`."""
    storage.remove(whole + _NOTE)
    storage.remove(whole)
    # With a second name, the first part is a target that was published before.
    if segments[0] == first and os.stat(first.path).st_nlink == 1:
        os.truncate(first.path, first.end)
        link(first.path, whole)
    else:
        open(whole, "wb").close()
    listed = [each.hex() if isinstance(each, bytes) else each for each in segments]
    storage.write_bytes(whole + _NOTE, json.dumps({contents: listed}).encode())


def begun(whole: str, contents: str) -> Segments | None:
    """The segments, if an earlier try has begun this very file."""
    if not (os.path.exists(whole) and os.path.exists(whole + _NOTE)):
        return None
    listed = json.loads(storage.read_bytes(whole + _NOTE)).get(contents)
    return listed and [bytes.fromhex(e) if isinstance(e, str) else Span(*e) for e in listed]


def finish(segments: Segments, whole: str) -> None:
    with open(whole, "r+b") as file:
        done = file.seek(0, os.SEEK_END)
        for segment in segments:
            if isinstance(segment, bytes):
                file.write(segment[done:])
                done = max(0, done - len(segment))
                continue
            size = segment.end - segment.start
            if done < size:
                pour([segment._replace(start=segment.start + done)], file, in_kernel=True)
                file.flush()
                if size >= thresholds.kernel_copy_bytes:
                    durability.start_writing_back(file.fileno())
                    if os.path.dirname(segment.path) == os.path.dirname(whole):
                        os.unlink(segment.path)
            done = max(0, done - size)


def link(source: str, target: str) -> None:
    """A second name leaves the part in place, in case publishing has to be repeated."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
