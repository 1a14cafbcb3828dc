"""Takes the cells that inference goes by from the top, middle and end of some files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import TYPE_CHECKING

from mrflow.runtime.fs.file import File
from mrflow.runtime.io.csv.header import Head, Style, first_chunk
from mrflow.runtime.io.csv.inference import first_line
from mrflow.runtime.io.csv.syntax import syntax_of
from mrflow.runtime.io.files.chunks import Chunk, Coding
from mrflow.runtime.io.files.reader import Piece
from mrflow.runtime.io.guesses import spread

if TYPE_CHECKING:
    from mrflow.runtime.io.csv.reader import Csv

_SAMPLED_FILES = 16
_SAMPLED_TOP = 128 << 10  # Bytes, shared among those files.
_WINDOWS, _WINDOW = 8, 8 << 10  # From the rest of them.


def sampled_files(files: Sequence[File]) -> list[File]:
    filled = [file for file in files if file.size]
    largest = nlargest(1, filled, key=lambda file: file.size)
    return list(dict.fromkeys(spread(filled, _SAMPLED_FILES) + largest))


def header_of(file: File, style: Style, coding: Coding) -> list[str] | None:
    """The cells of its header or, if it has none, of a record. None if it is empty."""
    top = first_chunk(file, coding)
    line = top and first_line(top, style)
    return line.cells if line else None


def sample(reader: Csv, files: Sequence[File]) -> tuple[list[set[str]], str]:
    """The distinct cells of each column, and the delimiter of the last file."""
    cells: list[set[str]] = [set() for _ in reader.columns]
    delimiter = ","
    for file in files:
        top = first_chunk(file, reader.coding)
        if top is None or (head := reader.head(top, None)) is None:
            continue
        layout, syntax = head.layout, syntax_of(head.layout.dialect)
        delimiter = layout.dialect.delimiter
        rows = [
            syntax.fields(chunk.data, record)
            for chunk, size in _parts(reader, top, head, len(files))
            for record in syntax.records(chunk.data, 1, size)
            if not record.fault
        ]
        if table := list(zip(*(row for row in rows if len(row) == layout.width), strict=True)):
            for seen, position in zip(cells, layout.positions, strict=True):
                seen.update(() if position is None else table[position])
    return cells, delimiter


def _parts(reader: Csv, top: Chunk, head: Head, files: int) -> Iterator[tuple[Chunk, int]]:
    """Chunks from the top, the middle and the end of a file, each with how much of it to read."""
    file, size = top.file, _SAMPLED_TOP // files
    yield top.since(head.end), size
    if reader.coding.can_seek(file) and file.size > head.end + size:
        count = max(_WINDOWS // files, 1)
        for n in range(1, count + 1):
            end = size + (file.size - size) * n // count
            for chunk in reader.window(Piece(file, max(end - _WINDOW, size), end), head):
                yield chunk, 2 * _WINDOW
