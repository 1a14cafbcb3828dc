"""Counts an attempt's bad records by cause, keeps them, and stops the run at the limit.

A task that starts in the middle of a file knows byte offsets only. Lines are counted here, when a
record is reported.
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import field, replace
from typing import BinaryIO

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.data.batches import Place, Site
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.listing import stored_at

_SHOWN = 200  # Characters of a record or value in a message.
_STEP = 1 << 20
_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


@frozen
class BadRecord:
    cause: str  # Free of the row's data, so that records are counted by it.
    place: Place
    detail: str | None = None  # The value at fault, or a traceback.
    site: Site | None = None
    hint: str | None = None


class BadRecordError(RunError):
    """One bad record more than the run allows."""

    def __init__(self, record: BadRecord, allowed: int = 0) -> None:
        record = replace(record, place=number_place(record.place))
        skipping = (
            f"--max-bad-records allows {allowed:,}, and this is one more"
            if allowed
            else "--max-bad-records N skips up to N bad records, and --bad-records FILE keeps them"
        )
        hint = f"{record.hint}\n  hint: {skipping}" if record.hint else skipping
        super().__init__(_message(record), hint)
        self.args = (record, allowed)
        self.record = record
        self.allowed = allowed


Finding = tuple[str, ...]  # What a sample missed, in terms that only its reader understands.


class WrongGuess(RunError):
    """A reader has met a record that a wider schema than the inferred one would read.

    The run plans again with `reader.corrected(findings)`, as `runtime/io/guesses.py` describes.
    """

    def __init__(self, reader: object, findings: Sequence[Finding], record: BadRecord) -> None:
        record = replace(record, place=number_place(record.place))
        detail = "" if record.detail is None else f": {_excerpt(record.detail)}"
        message = f"the inferred schema does not fit {record.place}: {record.cause}{detail}"
        super().__init__(message, "state the columns and their types with AS")
        self.args = (reader, findings, record)
        self.reader = reader
        self.findings = findings
        self.record = record


def _message(record: BadRecord) -> str:
    site, place, detail = record.site, record.place, record.detail
    lines = [f"{f'{site}: ' if site else ''}bad record at {place}: {record.cause}"]
    if detail is not None and detail.startswith("Traceback"):
        lines += [f"  {line}" for line in detail.splitlines()]
    elif detail is not None:
        lines[0] += f": {_excerpt(detail)}"
    if site:
        lines.append(f"  script: {_excerpt(site.text.strip())}")
    if place.text is not None:
        lines.append(f"  record: {_excerpt(place.text)}")
    return "\n".join(lines)


def _excerpt(text: str) -> str:
    """Short, on one line, and with nothing that a terminal would obey."""
    return text[:_SHOWN].translate(_CONTROLS) + ("..." if len(text) > _SHOWN else "")


@record
class BadRecords:
    """The bad records of one attempt."""

    allowed: int
    keep_in: str | None  # The attempt's own file, if the run keeps bad records.
    causes: Counter[str] = field(default_factory=Counter)
    last: BadRecord | None = None
    _kept: BinaryIO | None = field(default=None, repr=False, compare=False)

    @staticmethod
    def ignored() -> BadRecords:
        """For rows whose faults are reported elsewhere."""
        return _Ignored(sys.maxsize, None)

    def add(self, records: Iterable[BadRecord]) -> None:
        for each in records:
            self.causes[each.cause] += 1
            self.last = each
            if self.keep_in is not None:
                self._kept = self._kept or storage.open_write(self.keep_in)
                self._kept.write(_json_line(_document(each)))
            if self.causes.total() > self.allowed:
                raise BadRecordError(each, self.allowed)

    def wrong_guess(self, reader: object, findings: Sequence[Finding], record: BadRecord) -> None:
        """Reports what a sample missed, with the first record that shows it.

        This ends a task. It returns only where faults are ignored or an input is being surveyed,
        and the reader then treats such records as bad.
        """
        raise WrongGuess(reader, findings, record)

    def at(self, site: Site | None) -> BadRecords:
        """The same collection for a reader, which does not know the line of its LOAD."""
        return self.amending(lambda record: record if record.site else replace(record, site=site))

    def amending(self, amend: Callable[[BadRecord], BadRecord]) -> BadRecords:
        """The same collection, to which each record is added as `amend` returns it."""
        return _Amending(self, amend)

    def close(self) -> None:
        """Finishes the file of kept records, which exists only if there are any."""
        kept, self._kept = self._kept, None
        if kept is not None:
            kept.close()


class _Ignored(BadRecords):
    def wrong_guess(self, reader: object, findings: Sequence[Finding], record: BadRecord) -> None:
        pass


class _Amending(BadRecords):
    def __init__(self, whole: BadRecords, amend: Callable[[BadRecord], BadRecord]) -> None:
        super().__init__(whole.allowed, None, whole.causes)
        self._whole, self._amend = whole, amend

    def add(self, records: Iterable[BadRecord]) -> None:
        self._whole.add(map(self._amend, records))

    def wrong_guess(self, reader: object, findings: Sequence[Finding], record: BadRecord) -> None:
        self._whole.wrong_guess(reader, findings, record)


def _document(record: BadRecord) -> dict[str, object]:
    place = record.place
    document = {
        "cause": record.cause,
        "detail": record.detail,
        "script": record.site and str(record.site),
        "path": place.path,
        "line" if place.unit == "line" else "number": place.number,
        "offset": place.offset if place.number is None else None,
        "unit": None if place.unit == "line" else place.unit,
        "key": place.key,
        "record": place.text,
    }
    return {name: value for name, value in document.items() if value is not None}


def _json_line(document: dict[str, object]) -> bytes:
    return json.dumps(document, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def write_kept(attempt_files: Iterable[str], target: BinaryIO) -> None:
    """Joins the `keep_in` files of the winning attempts that had bad records, in task order."""
    lines = _LineCounter()
    for path in attempt_files:
        with storage.open_read(path) as kept:
            for text in kept:
                document = json.loads(text)
                uncounted = "offset" in document and "unit" not in document
                if uncounted and (line := lines.at(document["path"], document["offset"])):
                    del document["offset"]
                    document["line"] = line
                target.write(_json_line(document))


def number_place(place: Place) -> Place:
    """The place with a line number for its offset, if the file can still be read."""
    if place.path is None or place.offset is None or place.number is not None:
        return place
    if place.unit != "line":
        return place
    return replace(place, number=_LineCounter().at(place.path, place.offset))


class _LineCounter:
    """Counts on from its last answer for a file, so nearby offsets cost one pass in all."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[int, int]] = {}

    def at(self, name: str, offset: int) -> int | None:
        known, line = self._last.get(name, (0, 1))
        low, high = sorted((known, offset))
        with suppress(OSError, RunError):
            breaks = sum(
                storage.read_range(stored_at(name), at, min(_STEP, high - at)).count(b"\n")
                for at in range(low, high, _STEP)
            )
            line += breaks if offset > known else -breaks
            self._last[name] = (offset, line)
            return line
        return None
