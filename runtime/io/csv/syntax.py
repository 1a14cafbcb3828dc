"""What a CSV record is, one record at a time. The scanner must agree with this on every block.

A quote opens a field only as its first character, and stands for itself anywhere else. A record
whose quotes are wrong ends with the line on which the faulty field began, so that it cannot swallow
the records below it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from mrflow.runtime.core.frozen import frozen

UNCLOSED = "a quoted field is not closed"
TRAILING = "text follows the quote that closes a field"


@frozen
class Dialect:
    delimiter: str = ","
    quote: str = '"'  # Empty if fields are never quoted.


class Record(NamedTuple):
    start: int
    end: int  # After its line break.
    fault: str | None = None
    undecided: bool = False  # Its quote is still open where the data ends.


class Syntax:
    def __init__(self, dialect: Dialect) -> None:
        self.delimiter, self.quote = dialect.delimiter.encode(), dialect.quote.encode()
        d, q = re.escape(dialect.delimiter), re.escape(dialect.quote) or r"\n"
        quoted = rf"{q}[^{q}]*+(?:{q}{q}[^{q}]*+)*{q}(?!{q})" if dialect.quote else "(?!)"
        bare = rf"(?!{q})[^{d}\n]*+|(?=\n)"
        self._quoted = _compile(quoted)
        self._leading = _compile(rf"(?:(?:{quoted}|{bare}){d})*")
        self._last = _compile(rf"(?:{quoted}\r?|{bare})\n")
        self._field = _compile(rf"(?:({quoted})\r?|([^{d}\n]*+))[{d}\n]")
        self._opening_backwards = _compile(rf"[^{d}\r\n{q}]{q}[{d}\n]")
        self.all_quoted = _compile(rf"(?:{quoted}(?:{d}{quoted})*)?\r?\n")
        self.needless_quotes = _compile(rf"[{d}\n]{q}[^{d}\r\n{q}]++{q}[{d}\r\n]")

    def scan(self, data: bytes, start: int, stop: int) -> Record:
        """The record at `start`. The data ends at `stop`, after a line break."""
        leading = self._leading.match(data, start, stop)
        assert leading is not None
        at = leading.end()
        if last := self._last.match(data, at, stop):
            return Record(start, last.end())
        end, closed = data.index(b"\n", at) + 1, self._quoted.match(data, at, stop)
        return Record(
            start, end, TRAILING if closed and closed.end() < end else UNCLOSED, not closed
        )

    def records(self, data: bytes, start: int, limit: int) -> Iterator[Record]:
        """Those that begin before `limit`."""
        while start < min(len(data), limit):
            yield (record := self.scan(data, start, len(data)))
            start = record.end

    def fields(self, data: bytes, record: Record) -> list[str]:
        """Of a record without a fault."""
        quote = self.quote
        return [
            (quoted[1:-1].replace(quote * 2, quote) if quoted else bare.removesuffix(b"\r")).decode(
                errors="replace"
            )
            for quoted, bare in self._field.findall(data, record.start, record.end)
        ]

    def guess_start(self, data: bytes, line: int) -> int:
        """Where the first record at or after the start of a line likely begins.

        It follows the records from the last quote before it that can only open a field.
        """
        opening = self._opening_backwards.search(data[line - 1 :: -1])
        at = line - opening.start() - 2 if opening else line
        while at < line:
            record = self.scan(data, at, len(data))
            if record.end >= line:
                return record.end
            quote = data.find(self.quote, record.end, line)
            at = line if quote < 0 else data.rfind(b"\n", 0, quote) + 1
        return line


def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


syntax_of = cache(Syntax)
