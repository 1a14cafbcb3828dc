"""A piece of a file in, its chunks out, and those beyond it that its last record runs into."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.csv.syntax import Dialect, syntax_of
from mrflow.runtime.io.files.chunks import Chunk, Coding, chunks, line_start
from mrflow.runtime.io.files.reader import Piece

_NEARBY = 64 << 10


class Cursor:
    def __init__(self, piece: Piece, coding: Coding, size: int) -> None:
        self.position = piece.start  # Of the first line that was not taken.
        self._piece = piece
        self._source = _reaching_beyond(piece, coding, size)
        self._ahead: deque[Chunk] = deque()

    def peek(self) -> Chunk | None:
        if not self._ahead and (chunk := next(self._source, None)):
            self._ahead.append(chunk)
        return self._ahead[0] if self._ahead else None

    def take(self) -> Chunk | None:
        """The next chunk, unless it begins beyond the piece."""
        if self._piece.end is not None and self.position >= self._piece.end:
            return None
        if chunk := self.peek():
            self.position = self._ahead.popleft().end
        return chunk

    def skip_to(self, offset: int) -> None:
        """The offset is that of a line in the chunk that was peeked at."""
        chunk = self._ahead.popleft()
        if offset < chunk.end:
            self._ahead.appendleft(chunk.since(offset))
        self.position = offset

    def finish(self, tail: Chunk, dialect: Dialect) -> Chunk:
        """The record with which `tail`, the end of the last chunk, begins. The rest comes again."""
        syntax, quote = syntax_of(dialect), dialect.quote.encode()
        taken, record = [tail], syntax.scan(tail.data, 1, len(tail.data))
        size, scanned = len(tail.data), 0
        while record.undecided and size <= thresholds.max_record and self.peek():
            taken.append(chunk := self._ahead.popleft())
            size += len(chunk.data)
            # An open field can end only at a quote that is not doubled.
            if quote in chunk.data.replace(quote * 2, b"") and size > 2 * scanned:
                record, scanned = syntax.scan(data := _joined(taken), 1, len(data)), size
        if record.undecided and scanned:
            record = syntax.scan(data := _joined(taken), 1, len(data))
        self.position = end = tail.offset + record.end - 1
        self._ahead.extendleft(chunk.since(end) for chunk in reversed(taken) if chunk.end > end)
        data = _joined([chunk for chunk in taken if chunk.offset < end])[: record.end]
        return Chunk(tail.file, data, tail.offset, tail.line)


def _reaching_beyond(piece: Piece, coding: Coding, size: int) -> Iterator[Chunk]:
    """As a method it would make a cycle, which holds a block until the collector next runs."""
    yield from chunks(piece, coding, size)
    if piece.end is not None:
        yield from chunks(Piece(piece.file, max(piece.start, piece.end)), coding, _NEARBY)


def _joined(parts: list[Chunk]) -> bytes:
    return b"".join([b"\n", *(memoryview(chunk.data)[1:] for chunk in parts)])


def guess_start(file: File, offset: int, floor: int, dialect: Dialect, reach: int = _NEARBY) -> int:
    """Where the first record at or after an offset likely begins. None begins before `floor`."""
    if offset <= floor:
        return floor
    line = line_start(file, offset)
    if not dialect.quote or line == file.size:
        return line
    first = max(line - reach, floor)
    data = b"\n" + file.read_range(first, line - first + reach) + b"\n"
    return line_start(file, first - 1 + syntax_of(dialect).guess_start(data, line - first + 1))
