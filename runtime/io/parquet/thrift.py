"""Thrift's compact protocol, in which a Parquet file describes itself: bytes to structs and back.

A struct is a dict. Its keys hold each field's number and wire type, so fields that we do not know
are written back as they came. A list is the wire type of its items, and the items.
"""

from typing import Any

from mrflow.runtime.io.varints import unzigzag, varint, varint_at, zigzag

Struct = dict[int, Any]

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, _MAP, STRUCT = range(1, 13)


def key(number: int, kind: int) -> int:
    return number << 4 | kind


def read_struct(data: bytes, at: int, until: int = 0) -> tuple[Struct, int]:
    """Stops early, before the value, at the field whose key is `until`."""
    struct: Struct = {}
    number = 0
    while head := data[at]:
        at += 1
        if head > 15:
            number += head >> 4
        else:
            number, at = read_value(data, at, I16)
        kind = head & 15
        name = number << 4 | kind
        if name == until:
            return struct, at
        # Footers are mostly small numbers, and a call for each would double the time.
        if I16 <= kind <= I64 and (byte := data[at]) < 128:
            struct[name] = byte >> 1 ^ -(byte & 1)
            at += 1
        elif kind <= FALSE:
            struct[name] = None
        else:
            struct[name], at = read_value(data, at, kind)
    return struct, at + 1


def read_list_head(data: bytes, at: int) -> tuple[int, int, int]:
    """The wire type of the items, their number, and the position of the first."""
    kind, count = data[at] & 15, data[at] >> 4
    count, at = varint_at(data, at + 1) if count == 15 else (count, at + 1)
    if count > len(data):
        raise ValueError("a list is too long")
    return kind, count, at


def read_value(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    if I16 <= kind <= I64:
        value, at = varint_at(data, at)
        return unzigzag(value), at
    if kind == STRUCT:
        return read_struct(data, at)
    if kind in (LIST, SET):
        kind, count, at = read_list_head(data, at)
        items = []
        for _ in range(count):
            item, at = read_value(data, at, kind)
            items.append(item)
        return (kind, items), at
    if kind == BINARY:
        size, at = varint_at(data, at)
    elif kind in (TRUE, FALSE, BYTE, DOUBLE):
        size = 8 if kind == DOUBLE else 1
    else:
        raise ValueError(f"there is no wire type {kind}")
    return data[at : at + size], at + size


def encode(struct: Struct) -> bytes:
    out = bytearray()
    _write(out, STRUCT, struct)
    return bytes(out)


def _write(out: bytearray, kind: int, value: Any) -> None:
    if I16 <= kind <= I64:
        out += varint(zigzag(value))
    elif kind == STRUCT and isinstance(value, dict):
        last = 0
        for name in sorted(value):
            number, kind = name >> 4, name & 15
            if number - last < 16:
                out.append(number - last << 4 | kind)
            else:
                out += bytes([kind]) + varint(zigzag(number))
            if kind > FALSE:
                _write(out, kind, value[name])
            last = number
        out.append(0)
    elif kind in (LIST, SET):
        kind, items = value
        out.append(min(len(items), 15) << 4 | kind)
        if len(items) >= 15:
            out += varint(len(items))
        for item in items:
            _write(out, kind, item)
    elif kind == BINARY:
        out += varint(len(value)) + value
    else:  # Of a fixed size, or a struct that is encoded already.
        out += value
