"""A JSON file in, its records out: the elements of an array, or one value after another."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.files.chunks import ENCODING_HINT, Coding
from mrflow.runtime.io.json.values import TOO_DEEP, Invalid, record

_FINDER = json.JSONDecoder(parse_int=len, parse_float=len)  # It only finds where a value ends.
_BLANK = re.compile(r"[ \t\r\n]*")


class Document(NamedTuple):
    text: str
    line: int


def has_lines(file: File, coding: Coding) -> bool:
    """Whether it begins as JSON Lines does, with a whole object on a line.

    An empty one does not tell, since it has a line to itself in an indented file too.
    """
    with _text(file, coding) as stream:
        try:
            line, ended, _ = (
                stream.read(thresholds.json_read_bytes).lstrip("\ufeff \t\r\n").partition("\n")
            )
            return bool(ended) and line.startswith("{") and bool(record(line))
        except (Invalid, UnicodeError):
            return False


def documents(file: File, coding: Coding) -> Iterator[Document]:
    """A syntax error ends the run, since there is no telling where the next record begins."""
    with _text(file, coding) as stream:
        cursor = _Cursor(stream, file)
        cursor.accept("\ufeff")
        while cursor.peek():
            if not cursor.accept("["):
                yield cursor.document()
            elif not cursor.accept("]"):
                yield cursor.document()
                while cursor.accept(","):
                    yield cursor.document()
                if not cursor.accept("]"):
                    raise cursor.error("Expecting ',' or ']'")


def _text(file: File, coding: Coding) -> TextIO:
    return io.TextIOWrapper(file.open(), coding.encoding, coding.errors, newline="")


class _Cursor:
    """A window on the text, which grows only to hold one record."""

    def __init__(self, stream: TextIO, file: File) -> None:
        self._stream, self._file = stream, file
        self._text, self._at, self._line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            blank = _BLANK.match(self._text, self._at)
            assert blank is not None
            self._advance(blank.end())
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def accept(self, character: str) -> bool:
        if found := self.peek() == character:
            self._at += 1
        return found

    def document(self) -> Document:
        self.peek()
        while True:
            try:
                end = _FINDER.raw_decode(self._text, self._at)[1]
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                # More text can mend only an open string, or a fault near the end of the window.
                open_ended = (
                    error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                )
                if not (open_ended and self._extend()):
                    self._advance(error.pos)
                    raise self.error(error.msg) from None
                continue
            # A number may go on past the window.
            if len(self._text) - end > 2 or not self._extend():
                found = Document(self._text[self._at : end], self._line)
                self._advance(end)
                return found

    def error(self, cause: str) -> RunError:
        return RunError(f"{self._file.name} is not JSON, at line {self._line}: {cause}")

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _extend(self) -> bool:
        held = len(self._text) - self._at
        if held > thresholds.max_record:
            raise RunError(
                f"{self._file.name} has a record of more than {thresholds.max_record >> 20} MB,"
                f" from line {self._line}",
                "records must be the elements of the outermost array, or follow each other",
            )
        try:
            more = self._stream.read(
                max(thresholds.json_read_bytes, min(held, thresholds.max_record + 1 - held))
            )
        except UnicodeError as error:
            message = f"{self._file.name} is not {self._stream.encoding} text"
            raise RunError(message, ENCODING_HINT) from error
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
