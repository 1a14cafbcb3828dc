"""Corrects the schema of an input that was inferred from a sample.

A reader that meets a value which a wider guess would read calls `BadRecords.wrong_guess` with its
findings. That ends the program, and the run plans again with the corrected reader. A value that no
wider guess would read is a bad record as usual.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.data.bad_records import BadRecord, BadRecords, Finding, WrongGuess
from mrflow.runtime.data.batches import Place
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Input, Request
from mrflow.runtime.io.files.input import FileInput
from mrflow.runtime.io.files.reader import Reader

NEW_COLUMN: Finding = ("a file has a new column",)  # The reader then looks at every file's columns.


@runtime_checkable
class Guessing(Protocol):
    """A reader whose types may come from a sample."""

    def corrected(self, findings: Sequence[Finding], files: Sequence[File]) -> Reader:
        """The reader that also reads what it has reported. Findings come in the input's order."""


@runtime_checkable
class OpenEnded(Protocol):
    """A reader whose records name their own columns, so that a sample can miss one."""

    @property
    def may_lack_columns(self) -> bool: ...

    def ignoring_new_columns(self) -> Reader:
        """For a script whose results another column would not change."""


def corrected(source: FileInput, findings: Sequence[Finding]) -> FileInput:
    if not findings:
        return source
    assert isinstance(source.reader, Guessing)
    reader = source.reader.corrected(findings, source.files())
    names = reader.schema.names
    if source.path_column in names:
        message = f"'{source}' has a column `{source.path_column}` already, which with_path adds"
        raise RunError(message, "list the other columns with AS")
    keys = source.keys.select(name for name in source.keys.names if name not in names)
    return replace(source, reader=reader, keys=keys)


def survey(source: FileInput) -> list[Finding]:
    """Reads the whole input in this process, and returns all that its reader finds."""
    found, request = _Survey(), Request(source.reader.schema.names)
    whole: Input = source
    with tallying(Tally()):
        try:
            for split in source.splits(sys.maxsize, request):
                for _ in whole.read(split, request, found, Extent()):
                    pass
        except WrongGuess as wrong:  # A reader that cannot go on, such as past another header.
            found.wrong_guess(wrong.reader, wrong.findings, wrong.record)
    return list(found.findings)


class _Survey(BadRecords):
    def __init__(self) -> None:
        super().__init__(sys.maxsize, None)
        self.findings: dict[Finding, None] = {}

    def add(self, records: Iterable[BadRecord]) -> None:
        """The task that reads a bad record reports it."""

    def wrong_guess(self, reader: object, findings: Sequence[Finding], record: BadRecord) -> None:
        self.findings.update(dict.fromkeys(findings))


def new_column(reader: Reader, file: File, name: str) -> WrongGuess:
    record = BadRecord(f"it has a column `{name}` that the sampled files lack", Place(file.name))
    return WrongGuess(reader, [NEW_COLUMN], record)


def spread(files: Sequence[File], count: int) -> list[File]:
    """At most so many, evenly spaced, with the first and the last among them."""
    if len(files) <= count:
        return list(files)
    return [files[(len(files) - 1) * n // (count - 1)] for n in range(count)]
