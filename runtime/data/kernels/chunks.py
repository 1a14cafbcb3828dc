"""Walks the pages of a chunk of Parquet, and unpacks each when its rows are first wanted.

It is compiled since it runs for every page, between loops that leave nothing in the processor's
caches. Damage raises ValueError or LookupError.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from zlib import crc32

import cython
import polars as pl
from cython.cimports.mrflow.runtime.data.kernels.arrow import Memory
from cython.cimports.mrflow.runtime.data.kernels.primitives import Size, load32

from mrflow.runtime.data.kernels import pages
from mrflow.runtime.data.kernels.thrift import FALSE, I32, STRUCT, key, read_struct

# The fields of a page's header, by the numbers that the format's specification gives them.
_UNPACKED_BYTES, _PAGE_BYTES, _CHECKSUM = key(2, I32), key(3, I32), key(4, I32)
_DATA, _DICTIONARY, _DATA_V2 = key(5, STRUCT), key(7, STRUCT), key(8, STRUCT)
_COUNT, _ENCODING, _LEVEL_ENCODING = key(1, I32), key(2, I32), key(3, I32)  # Of those parts.
_V2_ENCODING, _V2_LEVEL_BYTES, _V2_REPETITION_BYTES = key(4, I32), key(5, I32), key(6, I32)
_V2_UNCOMPRESSED = key(7, FALSE)
_PLAIN, _RUNS, _CODED = 0, 3, (2, 8)  # Encodings.
_USUAL_BYTES = 256  # A header is longer only if it has long values as statistics.
_MOST_PAGE_ROWS = 4 << 20  # A page's codes are unpacked all at once.

Read = Callable[[int, int], memoryview]  # The bytes from one place to another.
Unpack = Callable[[Any, Any], int]  # Decompresses into a buffer, and counts the bytes.


def copy_into(packed: Any, out: Any) -> int:
    out[:] = packed
    return len(out)


@cython.final
@cython.cclass
class Kind:
    """How a column's values are stored, and how they are laid out in memory."""

    stored: Size  # The bytes of a value, or 0 if it is led by its length.
    big_endian: cython.bint
    optional: cython.bint
    layout: str  # Arrow's format string.
    width: Size

    def __init__(
        self, stored: int, big_endian: bool, optional: bool, layout: str, width: int
    ) -> None:
        self.stored, self.big_endian, self.optional = stored, big_endian, optional
        self.layout, self.width = layout, width


@cython.final
@cython.cclass
class Chunk:
    """The pages of one column of a row group."""

    _source: Any
    _first: Size
    _pages: list  # type: ignore[type-arg]

    def __init__(self, source: Any, at: Size, end: Size, values: Size) -> None:
        """`source` is its bytes, or a `Read` of its file.

        The counts are checked, since Polars would abort the process on one that it cannot allocate.
        """
        self._source, self._first, self._pages = source, at, []
        size: Size = _USUAL_BYTES
        while at < end:
            try:
                header, length = read_struct(bytes(self._read(at, min(end, at + size))), 0)
            except (IndexError, ValueError):
                if at + size >= end:
                    raise
                size *= 16
                continue
            page: _Stored = _Stored(header, at + length)
            if page.end > end:
                raise ValueError("a page runs past the end of its column")
            at, values = page.end, values - (0 if page.is_dictionary else page.rows)
            self._pages.append(page)
        if values:
            raise ValueError("its pages do not have the number of values that its footer says")

    @cython.cfunc
    def _read(self, start: Size, end: Size) -> Any:
        if isinstance(self._source, memoryview):
            return self._source[start - self._first : end - self._first]
        return self._source(start, end)

    @cython.cfunc
    def _body(self, page: _Stored) -> Any:
        body = self._read(page.start, page.end)
        if _CHECKSUM in page.header and crc32(body) != page.header[_CHECKSUM] & 0xFFFFFFFF:
            raise ValueError("a page does not match its checksum")
        return body

    def verify(self) -> None:
        for page in self._pages:
            self._body(page)

    def data_pages(self, kind: Kind, unpack: Unpack) -> list[Any] | None:
        """For a `PagedColumn`. None if some are of a rare kind."""
        found: list[Any] = []
        page: _Stored
        dictionary: Any = None
        if not all(cython.cast(_Stored, each).is_usual(kind) for each in self._pages):
            return None
        taken, self._pages = self._pages, []  # Each is freed once its rows have been passed.
        for page in taken:
            page.chunk, page.kind, page.unpack = self, kind, unpack
            if page.is_dictionary:
                dictionary = page
                continue
            if page.encoding in _CODED:
                if dictionary is None:
                    raise ValueError("a page refers to a dictionary that is not there")
                page.dictionary = dictionary
            found.append(page)
        return found


@cython.final
@cython.cclass
class _Stored:
    """A page as it lies in the file."""

    header: dict  # type: ignore[type-arg]
    details: dict  # type: ignore[type-arg]
    start: Size
    end: Size
    rows: Size
    is_dictionary: cython.bint
    encoding: object
    chunk: Chunk
    kind: Kind
    unpack: Any
    dictionary: _Stored  # Set if its values are codes.
    decoded: Any

    def __init__(self, header: Any, start: Size) -> None:
        self.header, self.is_dictionary = header, _DICTIONARY in header
        self.details = header.get(_DICTIONARY) or header.get(_DATA) or header.get(_DATA_V2) or {}
        self.encoding = self.details.get(_V2_ENCODING if _DATA_V2 in header else _ENCODING)
        rows, size, length = (
            self.details.get(_COUNT, 0),
            header[_UNPACKED_BYTES],
            header[_PAGE_BYTES],
        )
        if not all(0 <= each < 1 << 31 for each in (rows, size, length)):
            raise ValueError("a page is damaged")
        if self.is_dictionary and rows > 8 * size:
            raise ValueError("a page is damaged")
        self.start, self.end, self.rows = start, start + length, rows

    @cython.cfunc
    def is_usual(self, kind: Kind) -> cython.bint:
        in_runs = _DATA not in self.header or self.details.get(_LEVEL_ENCODING) == _RUNS
        known = self.encoding == _PLAIN or self.encoding in _CODED
        return bool(known and (in_runs or not kind.optional) and self.rows <= _MOST_PAGE_ROWS)

    @cython.cfunc
    def table(self) -> Any:
        """Of a dictionary."""
        if self.decoded is None:
            self.decoded = self._values(self._unpacked(0), 0, self.rows)
        return self.decoded

    @cython.cfunc
    def page(self) -> Any:
        if self.decoded is not None:
            return self.decoded
        first: Any = 0
        start: Any = 0
        if _DATA_V2 in self.header:
            first = self.details[_V2_REPETITION_BYTES]
            start = first + self.details[_V2_LEVEL_BYTES]
        memory: Memory = self._unpacked(start)
        if _DATA in self.header and self.kind.optional:
            first, start = 4, 4 + cython.cast(Size, load32(memory.data))
        present, count = None, self.rows
        if self.kind.optional:
            present, count = pages.presence(memory, first, start, self.rows)
        if self.dictionary is None:
            self.decoded = pages.Page(self._values(memory, start, count), self.rows, present)
        else:
            table = self.dictionary.table()
            codes = pages.codes_of(memory, start, count, table)
            self.decoded = pages.Page(table, self.rows, present, codes)
        return self.decoded

    @cython.cfunc
    def _unpacked(self, plain: Any) -> Memory:
        """So many bytes at its start were never compressed."""
        size, body = self.header[_UNPACKED_BYTES], self.chunk._body(self)
        if not 0 <= plain <= min(size, len(body)):
            raise ValueError("a page is damaged")
        memory: Memory = Memory(size)
        out = memory.view()
        out[:plain] = body[:plain]
        unpack = copy_into if _V2_UNCOMPRESSED in self.details else self.unpack
        try:
            whole = size == plain or unpack(body[plain:], out[plain:]) == size - plain
        except Exception:  # Each codec has an error of its own.
            whole = False
        if not whole:
            raise ValueError("a page cannot be decompressed")
        return memory

    @cython.cfunc
    def _values(self, memory: Memory, start: Size, count: Size) -> Any:
        if self.kind.big_endian:
            return pages.big_endian(memory, start, count, self.kind.stored)
        if self.kind.stored:
            return pages.numbers(memory, start, count, self.kind.stored)
        table = pages.texts(memory, start, count)
        if self.kind.layout == "vu" and not table.is_ascii:
            whole = [(pages.Page(table, count, None), 0, 0, count)]
            try:
                pages.gathered(whole, pages.Selection(count), "vz", 16).cast(pl.String)
            except pl.exceptions.PolarsError:
                raise ValueError("it has text that is not UTF-8") from None
        return table


@cython.cclass
class PagedColumn:
    """The pages of one column, of which it forgets those that lie before the batch at hand."""

    _name: str
    _kind: Kind
    _stored: list  # type: ignore[type-arg]
    _start: Size  # Of the batch, in the first page.
    _rows: Size

    def __init__(self, name: str, kind: Kind, data_pages: list[Any]) -> None:
        self._name, self._kind, self._stored = name, kind, data_pages

    def move_on(self, skipped: Size, rows: Size) -> None:
        """To a batch of so many rows, which starts so far after the end of the last."""
        self._start += self._rows + skipped
        self._rows = rows
        passed: Size = 0
        stored: _Stored
        for stored in self._stored:
            if self._start < stored.rows:
                break
            self._start, passed = self._start - stored.rows, passed + 1
        del self._stored[:passed]

    def stretches(self, selection: Any) -> list[Any]:
        """For `pages.gathered`: the pages that hold selected rows."""
        found = []
        shift: Size = self._start
        stored: _Stored
        for stored in self._stored:
            if -shift >= self._rows:
                break
            first, last = selection.below(max(0, -shift)), selection.below(stored.rows - shift)
            if first < last:
                found.append((stored.page(), shift, first, last))
            shift -= stored.rows
        return found

    def entries(self) -> int:
        """How many the batch's dictionaries have in all. It is -1 if some page has no codes."""
        dictionary: object = None
        count: Size = 0
        shift: Size = self._start
        stored: _Stored
        for stored in self._stored:
            if -shift >= self._rows:
                break
            if stored.dictionary is None:
                return -1
            count += 0 if stored.dictionary is dictionary else stored.dictionary.rows
            dictionary, shift = stored.dictionary, shift - stored.rows
        return count

    def series(self, stretches: list[Any], selection: Any) -> pl.Series:
        values = pages.gathered(stretches, selection, self._kind.layout, self._kind.width)
        return values.alias(self._name)

    def dictionary(self, codes: Any) -> pl.Series:
        values: pl.Series = codes.entries(self._kind.layout, self._kind.width)
        return values.alias(self._name)
