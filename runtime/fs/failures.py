"""Turns whatever an attempt raised into an error that says whether another try could help."""

import errno
import os

from mrflow.runtime.core.errors import Error, RunError
from mrflow.runtime.fs import storage

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_PASSING = {
    errno.EAGAIN,
    errno.EBUSY,
    errno.EHOSTDOWN,
    errno.EHOSTUNREACH,
    errno.EINTR,
    errno.EIO,
    errno.EMFILE,
    errno.ENETDOWN,
    errno.ENETUNREACH,
    errno.ENFILE,
    errno.ENOBUFS,
    errno.ESTALE,
    getattr(errno, "EREMOTEIO", errno.EIO),  # What s3fs makes of a server's internal error.
}


class Setback(Error):
    """A failure that is no fault of the script or its data, so a resume may get past it."""


class TransientError(Setback):
    """An I/O error that may be gone in a moment."""


class DiskFull(Setback):
    """No try can succeed until the user makes room."""


def explained(failure: BaseException, work: str) -> Error:
    """An error that any process can unpickle. In this process it keeps its cause."""
    if isinstance(failure, Error):
        return failure
    error: Error
    if (full := _no_room(failure)) is not None:
        error = _disk_full(full, work)
    elif isinstance(failure, OSError):
        error = _of_os_error(failure)
    elif isinstance(failure, MemoryError):
        error = Setback("a task ran out of memory", "lower --memory or --workers")
    else:
        import traceback

        trace = "".join(traceback.format_exception(failure)).rstrip()
        error = RunError(f"a task failed unexpectedly:\n{storage.redacted(trace)}")
    error.__cause__ = failure
    return error


def _no_room(failure: BaseException) -> OSError | None:
    if isinstance(failure, OSError) and failure.errno is not None:
        return failure if failure.errno in _NO_ROOM else None
    # Polars keeps only the text of an error that it meets while it writes.
    code = next((code for code in _NO_ROOM if os.strerror(code) in str(failure)), None)
    return None if code is None else OSError(code, os.strerror(code))


def _disk_full(failure: OSError, work: str) -> DiskFull:
    path = failure.filename
    if isinstance(path, str) and not path.startswith(work):
        return DiskFull(
            f"no room to write {storage.redacted(path)}: {failure.strerror}",
            "free some space and run again with --resume",
        )
    return DiskFull(
        f"no room left in the work folder {storage.redacted(work)}: {failure.strerror}",
        "free some space and run again with --resume, or choose a larger disk with --work-dir",
    )


def _of_os_error(failure: OSError) -> Setback:
    text = storage.redacted(str(failure))
    # Clients of object stores report throttling and server faults without an errno.
    nameless = failure.errno is None and type(failure) is OSError and storage.is_url(text)
    if nameless or failure.errno in _PASSING or isinstance(failure, ConnectionError | TimeoutError):
        return TransientError(text)
    return Setback(text)
