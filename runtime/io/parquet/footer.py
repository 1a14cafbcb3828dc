"""The footer of a Parquet file: its columns, and where each row group keeps them.

Knowing the footer lets a task read just the bytes that it needs, from any store, and lets us join
files that Polars wrote without decoding them.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import field
from functools import cached_property

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.kernels.thrift import (
    BINARY,
    I32,
    I64,
    LIST,
    STRUCT,
    Struct,
    encode,
    key,
    read_list_head,
    read_outline,
    read_struct,
    read_value,
)
from mrflow.runtime.fs.file import File

MAGIC = b"PAR1"
_FIRST_READ = 64 << 10
_DEEPEST = 100
# The physical types. The oldest timestamps are INT96.
BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED = range(8)

# The fields that we use, by the numbers that the format's specification gives them.
_VERSION, _SCHEMA, _FILE_ROWS, _GROUPS = key(1, I32), key(2, LIST), key(3, I64), key(4, LIST)
_NOTES, _CREATED_BY, _COLUMN_ORDERS = key(5, LIST), key(6, BINARY), key(7, LIST)
_NOTE_KEY = key(1, BINARY)
PHYSICAL, NAME, _CHILDREN = key(1, I32), key(4, BINARY), key(5, I32)  # Of a schema element.
CONVERTED, LOGICAL = key(6, I32), key(10, STRUCT)
_CHUNKS, _GROUP_BYTES, _GROUP_ROWS = key(1, LIST), key(2, I64), key(3, I64)  # Of a row group.
_OTHER_FILE, _FILE_OFFSET, _METADATA = key(1, BINARY), key(2, I64), key(3, STRUCT)  # Of a chunk.
VALUES, UNCOMPRESSED, _COMPRESSED = key(5, I64), key(6, I64), key(7, I64)  # Of its metadata.
_DATA_PAGE, _DICTIONARY_PAGE, STATISTICS = key(9, I64), key(11, I64), key(12, STRUCT)
SIZES = key(16, STRUCT)
_ESSENTIAL = (
    key(1, I32),
    key(2, LIST),
    key(3, LIST),
    key(4, I32),
    VALUES,
    UNCOMPRESSED,
    _COMPRESSED,
)
_REQUIRED = {*_ESSENTIAL, _DATA_PAGE}

# How a leaf of the schema says that it is text, or the text of JSON values.
AS_TEXT: Struct = {CONVERTED: 0, LOGICAL: {key(1, STRUCT): {}}}
AS_JSON: Struct = {CONVERTED: 19, LOGICAL: {key(12, STRUCT): {}}}
_BY_TYPE: Struct = {key(1, STRUCT): {}}  # Readers trust statistics only with this order stated.
_SCALE, _PRECISION = key(7, I32), key(8, I32)
_KNOWN_LOGICAL = range(1, 16)  # From STRING to FLOAT16. Variants and geometries come after them.
_DECIMAL, _INTERVAL = 5, 21  # Converted types.

# What bad bytes raise here.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@frozen
class Column:
    """A top-level column."""

    elements: Sequence[Struct]  # Its part of the schema, depth first.
    leaves: range  # Its chunks in each row group.

    unknown: bool = False  # It has a type that we lack, and so is read as it is stored.

    @property
    def has_int96(self) -> bool:
        return any(element.get(PHYSICAL) == INT96 for element in self.elements)


class _Chunks(dict[int, Struct]):
    """The metadata of a row group's chunks, by leaf. A scan parses just those that it reads."""

    def __init__(self, data: bytes, places: list[int], file: str) -> None:
        self._data, self._places, self._file = data, places, file

    def __missing__(self, leaf: int) -> Struct:
        chunk, _ = read_struct(self._data, self._places[leaf])
        if chunk.get(_OTHER_FILE):
            raise unreadable(self._file, "its columns are in other files")
        if not chunk.get(_METADATA, {}).keys() >= _REQUIRED:
            raise unreadable(self._file, "its footer is damaged")
        return self.setdefault(leaf, chunk[_METADATA])

    def every(self) -> list[Struct]:
        return [self[leaf] for leaf in range(len(self._places))]


def unreadable(file: str, cause: str) -> RunError:
    return RunError(f"{file} cannot be read as Parquet: {cause}")


@frozen
class Group:
    """A row group."""

    at: int  # In the footer.
    first: int  # The number of its first row in the file, from 0.
    rows: int
    chunks: _Chunks


@frozen
class Head:
    """The schema of a file. Two are equal if their bytes are."""

    data: bytes
    columns: dict[str, Column] = field(compare=False)

    @cached_property
    def leaf_count(self) -> int:
        return sum(len(column.leaves) for column in self.columns.values())


class Footer:
    def __init__(self, data: bytes, name: str) -> None:
        """Reads no further than the schema, as a task needs few of the row groups."""
        self._data, self._name = data, name
        fields, at = read_struct(data, 0, until=_FILE_ROWS)
        self.head = Head(data[:at], _columns(fields[_SCHEMA][1]))
        rows, at = read_value(data, at, I64)
        self.rows: int = rows
        self._groups_at = at + 1  # Past the one byte that announces the next field.

    @staticmethod
    def read(file: File) -> Footer:
        size = file.size
        tail = file.read_range(max(0, size - _FIRST_READ), _FIRST_READ)
        length = _length(tail)
        if length + 12 > size:
            raise ValueError("its footer is longer than it is")
        if length + 8 > len(tail):
            tail = file.read_range(size - length - 8, length + 8)
        return Footer.ending(tail, file.name)

    @staticmethod
    def ending(data: bytes, name: str) -> Footer:
        return Footer(data[-8 - _length(data) : -8], name)

    @cached_property
    def ordered_leaves(self) -> Container[int]:
        """Those whose statistics are stated to be in the order of their type."""
        leaves = self.head.leaf_count
        # The orders usually end the footer, which saves parsing every row group to reach them.
        if self._data.endswith(encode({_COLUMN_ORDERS: (STRUCT, [_BY_TYPE] * leaves)})[1:]):
            return range(leaves)
        _, orders = read_struct(self._data, 0)[0].get(_COLUMN_ORDERS, (STRUCT, []))
        return {leaf for leaf, order in enumerate(orders) if order == _BY_TYPE}

    @cached_property
    def arrow_schema(self) -> list[Struct]:
        """The note, if there is one, that alone tells an array of a fixed length from a list."""
        _, notes = read_struct(self._data, 0)[0].get(_NOTES, (STRUCT, []))
        return [note for note in notes if note.get(_NOTE_KEY) == b"ARROW:schema"]

    def groups(self, at: int | None = None, first: int = 0) -> Iterator[Group]:
        """All that have rows, or from a known one on for as long as the caller knows of more."""
        count = len(self._data)
        if at is None:
            count, at = read_list_head(self._data, self._groups_at)
        for _ in range(count):
            group, end = read_outline(self._data, at, _CHUNKS)
            if len(group[_CHUNKS]) != self.head.leaf_count:
                raise ValueError("its footer is damaged")
            if (rows := group[_GROUP_ROWS]) > 0:
                yield Group(at, first, rows, _Chunks(self._data, group[_CHUNKS], self._name))
                first += rows
            at = end


def is_leaf(element: Struct) -> bool:
    return PHYSICAL in element and not element.get(_CHILDREN)


def as_stored(element: Struct) -> Struct:
    """The element without the annotation of a type that we lack, if it has one."""
    logical, converted = element.get(LOGICAL, {}), element.get(CONVERTED)
    decimal = converted == _DECIMAL or key(_DECIMAL, STRUCT) in logical
    if (
        converted == _INTERVAL
        or (decimal and element.get(_PRECISION, 0) > 38)
        or (LOGICAL in element and not any(name >> 4 in _KNOWN_LOGICAL for name in logical))
    ):
        return {
            k: v for k, v in element.items() if k not in (LOGICAL, CONVERTED, _SCALE, _PRECISION)
        }
    return element


def extent(chunk: Struct) -> tuple[int, int]:
    """Where a chunk's pages begin and end in its file."""
    # Some writers say 0 for a dictionary that is not there.
    start = min(chunk.get(_DICTIONARY_PAGE) or chunk[_DATA_PAGE], chunk[_DATA_PAGE])
    return start, start + chunk[_COMPRESSED]


def ranges(chunks: Sequence[Struct]) -> list[tuple[int, int]]:
    """Their extents in order, with those that touch as one."""
    found: list[tuple[int, int]] = []
    for start, end in map(extent, chunks):
        if end < start:
            raise ValueError("its footer is damaged")
        found.append((found.pop()[0] if found and found[-1][1] == start else start, end))
    return found


class Layout:
    """The footer of a new file, whose chunks are laid end to end after `MAGIC`."""

    def __init__(self, columns: Iterable[Sequence[Struct]], statistics: bool) -> None:
        self._columns = list(columns)
        self._kept = (*_ESSENTIAL, STATISTICS, SIZES) if statistics else _ESSENTIAL
        self._groups: list[bytes] = []
        self._rows, self._end = 0, len(MAGIC)

    def add(self, rows: int, chunks: Sequence[Struct]) -> list[tuple[int, int]]:
        """Returns the ranges of the old file that are to be copied, in order."""
        moved = []
        for chunk in chunks:
            start, end = extent(chunk)
            # Page indexes and bloom filters lie outside the chunk, and are left behind.
            metadata = {name: chunk[name] for name in self._kept if name in chunk}
            for page in (_DATA_PAGE, _DICTIONARY_PAGE):
                if chunk.get(page):
                    metadata[page] = chunk[page] - start + self._end
            moved.append({_FILE_OFFSET: 0, _METADATA: metadata})
            self._end += end - start
        size = sum(chunk[UNCOMPRESSED] for chunk in chunks)
        self._groups.append(
            encode({_CHUNKS: (STRUCT, moved), _GROUP_BYTES: size, _GROUP_ROWS: rows})
        )
        self._rows += rows
        return ranges(chunks)

    def footer(self, notes: Sequence[Struct] = ()) -> bytes:
        """With its length and the closing magic."""
        elements = [element for column in self._columns for element in column]
        root = {NAME: b"schema", _CHILDREN: len(self._columns)}
        data = encode(
            {
                _VERSION: 1,
                _SCHEMA: (STRUCT, [root, *elements]),
                _FILE_ROWS: self._rows,
                _GROUPS: (STRUCT, self._groups),
                **({_NOTES: (STRUCT, list(notes))} if notes else {}),
                _CREATED_BY: b"mrflow",
                _COLUMN_ORDERS: (STRUCT, [_BY_TYPE] * sum(map(is_leaf, elements))),
            }
        )
        return data + len(data).to_bytes(4, "little") + MAGIC


def _length(tail: bytes) -> int:
    if not tail.endswith(MAGIC):
        raise ValueError("it is encrypted" if tail.endswith(b"PARE") else "it has no footer")
    return int.from_bytes(tail[-8:-4], "little")


def _columns(elements: Sequence[Struct]) -> dict[str, Column]:
    found: dict[str, Column] = {}
    at, leaf = 1, 0
    while at < len(elements):
        end = _subtree_end(elements, at, 0)
        own = elements[at:end]
        leaves = range(leaf, leaf + sum(map(is_leaf, own)))
        own[0][NAME] = own[0][NAME] or b"$%d" % len(found)
        if (name := own[0][NAME].decode()) in found:
            raise ValueError(f"it has two columns called `{name}`")
        found[name], at, leaf = Column(own, leaves), end, leaves.stop
    return found


def _subtree_end(elements: Sequence[Struct], at: int, depth: int) -> int:
    if depth > _DEEPEST:
        raise ValueError(f"its columns are nested more than {_DEEPEST} deep")
    end = at + 1
    for _ in range(elements[at].get(_CHILDREN, 0)):
        end = _subtree_end(elements, end, depth + 1)
    return end
