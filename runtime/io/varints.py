"""Whole numbers in seven bits a byte, as Avro and protocol buffers write them."""

from typing import BinaryIO

_MOST_BYTES = 10


def varint(value: int) -> bytes:
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)
    return bytes(out)


def varint_at(data: bytes, at: int) -> tuple[int, int]:
    """The number, and the position after it. Raises `IndexError` if the data ends first."""
    value = shift = 0
    while (byte := data[at]) > 127:
        value |= (byte & 127) << shift
        shift += 7
        at += 1
        if shift >= 7 * _MOST_BYTES:
            raise ValueError("a number is too long")
    return value | byte << shift, at + 1


def read_varint(stream: BinaryIO) -> int | None:
    """None at the end of the stream, and a `ValueError` if that comes inside the number."""
    data = byte = stream.read(1)
    while byte >= b"\x80" and len(data) <= _MOST_BYTES:
        data += (byte := stream.read(1))
    if data and not byte:
        raise ValueError("it ends too soon")
    return varint_at(data, 0)[0] if data else None


def zigzag(value: int) -> int:
    """Folds the sign into the lowest bit."""
    return value << 1 ^ value >> 63


def unzigzag(value: int) -> int:
    return value >> 1 ^ -(value & 1)
