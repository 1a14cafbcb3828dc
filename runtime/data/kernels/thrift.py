"""Reads and writes Thrift's compact protocol, in which a Parquet file describes itself.

A struct is a dict. Its keys hold each field's number and wire type, so fields that we do not know
are written back as they came. A list is the wire type of its items, and the items.
"""

from typing import Any

import cython
from cython.cimports.mrflow.runtime.data.kernels.primitives import Bytes, Size, i64, u8, u64

Struct = dict[int, Any]

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
_FALSE = cython.declare(Size, FALSE)
_I16 = cython.declare(Size, I16)
_I64 = cython.declare(Size, I64)
_DOUBLE = cython.declare(Size, DOUBLE)
_BINARY = cython.declare(Size, BINARY)
_LIST = cython.declare(Size, LIST)
_SET = cython.declare(Size, SET)
_STRUCT = cython.declare(Size, STRUCT)
_DEEPEST = cython.declare(Size, 64)


def key(number: int, kind: int) -> int:
    return number << 4 | kind


def read_struct(data: bytes, at: int, until: int = 0) -> tuple[Any, int]:
    """Stops early, before the value, at the field whose key is `until`."""
    reader: _Reader = _Reader(data, at)
    return reader.struct(until, 0, 0), reader.at


def read_outline(data: bytes, at: int, unread: int) -> tuple[Any, int]:
    """A struct whose list under the key `unread` has the places of its structs in their stead."""
    reader: _Reader = _Reader(data, at)
    return reader.struct(0, 0, unread), reader.at


def read_list_head(data: bytes, at: int) -> tuple[int, int]:
    """The number of items, and the position of the first."""
    reader: _Reader = _Reader(data, at)
    return reader.count(reader.byte()), reader.at


def read_value(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    reader: _Reader = _Reader(data, at)
    return reader.value(kind, 0), reader.at


@cython.final
@cython.cclass
class _Reader:
    """It raises `IndexError` where the data ends too soon, and `ValueError` for other damage."""

    data: bytes
    at: Size

    def __init__(self, data: bytes, at: Size) -> None:
        self.data, self.at = data, at

    @cython.cfunc
    @cython.exceptval(-1)
    def byte(self) -> Size:
        if not 0 <= self.at < len(self.data):
            raise IndexError
        self.at += 1
        return cython.cast(Bytes, self.data)[self.at - 1]

    @cython.cfunc
    def varint(self) -> u64:
        value: u64 = 0
        shift: Size
        for shift in range(0, 64, 7):
            byte: u64 = self.byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError("a number is too long")

    @cython.cfunc
    def signed(self) -> i64:
        value: u64 = self.varint()
        return (value >> 1) ^ -(value & 1)

    @cython.cfunc
    def count(self, head: Size) -> Size:
        """Of a list's items or a text's bytes."""
        count: u64 = self.varint() if head >> 4 == 15 else cython.cast(u64, head >> 4)
        if count > cython.cast(u64, len(self.data)):
            raise ValueError("a list is too long")
        return count

    @cython.cfunc
    def struct(self, until: Size, depth: Size, unread: Size) -> object:
        fields: dict = {}  # type: ignore[type-arg]
        number: Size = 0
        head: Size = self.byte()
        while head:
            number = number + (head >> 4) if head > 15 else self.signed() & 0xFFFF
            kind: Size = head & 15
            if until and number << 4 | kind == until:
                break
            if number << 4 | kind == unread:
                fields[unread] = [self.skip(_STRUCT, 1) for _ in range(self.count(self.byte()))]
            else:
                fields[number << 4 | kind] = None if kind <= _FALSE else self.value(kind, depth)
            head = self.byte()
        return fields

    @cython.cfunc
    @cython.exceptval(-1)
    def skip(self, kind: Size, depth: Size) -> Size:
        """Passes over a value, and returns where it began."""
        start: Size = self.at
        head: Size
        if _I16 <= kind <= _I64:
            self.varint()
        elif depth > _DEEPEST:
            raise ValueError("its footer is nested too deeply")
        elif kind == _STRUCT:
            head = self.byte()
            while head:
                if head < 16:
                    self.varint()
                if head & 15 > _FALSE:
                    self.skip(head & 15, depth + 1)
                head = self.byte()
        elif _LIST <= kind <= _SET:
            head = self.byte()
            for _ in range(self.count(head)):
                self.skip(head & 15, depth + 1)
        else:
            self.bytes_of(kind)
        return start

    @cython.cfunc
    @cython.exceptval(-1)
    def bytes_of(self, kind: Size) -> Size:
        """Passes over a text or a value of a fixed size, and returns the number of its bytes."""
        if not 0 < kind <= _BINARY:
            raise ValueError(f"there is no wire type {kind}")
        size: Size = self.count(0xF0) if kind == _BINARY else 8 if kind == _DOUBLE else 1
        self.at += size
        if self.at > len(self.data):
            raise IndexError
        return size

    @cython.cfunc
    def value(self, kind: Size, depth: Size) -> object:
        if _I16 <= kind <= _I64:
            return self.signed()
        if depth > _DEEPEST:
            raise ValueError("its footer is nested too deeply")
        if kind == _STRUCT:
            return self.struct(0, depth + 1, 0)
        if _LIST <= kind <= _SET:
            head: Size = self.byte()
            return head & 15, [self.value(head & 15, depth + 1) for _ in range(self.count(head))]
        size: Size = self.bytes_of(kind)
        return self.data[self.at - size : self.at]


def encode(struct: Any) -> bytes:
    out = bytearray()
    _write(out, _STRUCT, struct)
    return bytes(out)


@cython.cfunc
def _write_varint(out: bytearray, value: u64) -> None:
    while value > 127:
        out.append(cython.cast(u8, value | 128))
        value >>= 7
    out.append(cython.cast(u8, value))


@cython.cfunc
def _write(out: bytearray, kind: Size, value: Any) -> None:
    last: Size = 0
    name: Size
    if _I16 <= kind <= _I64:
        signed: i64 = value
        _write_varint(out, cython.cast(u64, signed) << 1 ^ signed >> 63)
    elif kind == _STRUCT and isinstance(value, dict):
        for name in sorted(value):
            step: Size = (name >> 4) - last
            out.append(step << 4 | name & 15 if 0 < step < 16 else name & 15)
            if not 0 < step < 16:
                _write(out, _I16, name >> 4)
            if name & 15 > _FALSE:
                _write(out, name & 15, value[name])
            last = name >> 4
        out.append(0)
    elif _LIST <= kind <= _SET:
        kind, items = value
        out.append(min(len(items), 15) << 4 | kind)
        if len(items) >= 15:
            _write_varint(out, len(items))
        for item in items:
            _write(out, kind, item)
    else:  # Text, a value of a fixed size, or a struct that is encoded already.
        if kind == _BINARY:
            _write_varint(out, len(value))
        out += value
