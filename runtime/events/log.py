"""The event log: a line of JSON per event, only ever appended to.

Every prefix of a log describes a state from which the run can go on. So a reader stops at the first
line that is torn or damaged, and a writer cuts the log there.
"""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO, get_args

from mrflow.runtime.core.errors import UsageError
from mrflow.runtime.events.types import AttemptProgress, Event, RunStarted

VERSION = 2
_READABLE = (1, 2)  # Format 2 adds kinds of events, and fields that have defaults.
_PROGRESS_SECONDS = 5  # The log keeps one `AttemptProgress` of an attempt in each such period.

_KINDS = {kind.__name__: kind for kind in get_args(Event)}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class LogWriter:
    """Holds a lock for as long as it is open, which is how others know that the run is alive."""

    def __init__(self, path: str) -> None:
        """Raises `BlockingIOError` if another writer has the log."""
        self._file = open(path, "a+b", buffering=0, opener=_private)  # noqa: SIM115
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self._file.close()
            raise
        self._path = path
        self._torn = False
        self._period = 0
        self._reported: set[str] = set()  # The attempts whose progress this period has.

    def recover(self) -> Iterator[tuple[float, Event]]:
        """The events so far. Once they are read, whatever follows them is cut off."""
        length = 0
        with open(self._path, "rb") as file:
            for size, time, event in _entries(file):
                length += size
                yield time, event
        self._file.truncate(length)

    def append(self, time: float, events: Iterable[Event]) -> None:
        """After a write has failed, no more is written, since it would leave a gap."""
        if self._torn:
            return
        lines = (
            _encode({"time": round(time, 4), "event": type(event).__name__, **event._asdict()})
            for event in events
            if not isinstance(event, AttemptProgress) or self._is_due(event, time)
        )
        data = "".join(f"{line}\n" for line in lines).encode()
        self._torn = True
        while data:
            data = data[self._file.write(data) :]
        self._torn = False

    def close(self) -> None:
        self._file.close()

    def _is_due(self, progress: AttemptProgress, time: float) -> bool:
        if (period := int(time // _PROGRESS_SECONDS)) != self._period:
            self._period, self._reported = period, set()
        due = progress.attempt not in self._reported
        self._reported.add(progress.attempt)
        return due


def read_log(path: str) -> Iterator[tuple[float, Event]]:
    """Each event with its Unix time. The run may still be writing."""
    with open(path, "rb") as file:
        for _, time, event in _entries(file):
            yield time, event


def last_event(path: str) -> tuple[float, Event] | None:
    """Found without reading the whole log; None if the last line is torn."""
    with open(path, "rb") as file:
        size, reach = file.seek(0, os.SEEK_END), 1 << 12
        while True:
            file.seek(max(0, size - reach))
            lines = file.readlines()
            if len(lines) > 1 or reach >= size:
                return _parsed(lines[-1]) if lines else None
            reach *= 8


def is_locked(path: str) -> bool:
    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _entries(file: BinaryIO) -> Iterator[tuple[int, float, Event]]:
    for number, line in enumerate(file):
        if number == 0:
            _check_version(line, file.name)
        entry = _parsed(line)
        if entry is None or (number == 0 and not isinstance(entry[1], RunStarted)):
            return
        yield len(line), *entry


def _check_version(line: bytes, path: str) -> None:
    try:
        version = json.loads(line)["version"]
    except (ValueError, KeyError, TypeError):
        return
    if version not in _READABLE:
        raise UsageError(
            f"the event log {path} has format {version}, and this mrflow reads up to {VERSION}"
        )


def _parsed(line: bytes) -> tuple[float, Event] | None:
    if not line.endswith(b"\n"):
        return None
    try:
        fields = json.loads(line)
        return fields.pop("time"), _KINDS[fields.pop("event")](**fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
