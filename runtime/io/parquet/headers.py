"""Walks the pages of a chunk by their headers, and checks a page against its checksum."""

from collections.abc import Callable, Iterator
from zlib import crc32

from mrflow.runtime.data.kernels.thrift import I32, Struct, key, read_struct

_PAGE_BYTES, PAGE_CHECKSUM = key(3, I32), key(4, I32)
_USUAL_BYTES = 256  # A header is longer only if it has long values as statistics.

Read = Callable[[int, int], memoryview]  # The bytes from one place to another.


def headers(read: Read, at: int, end: int) -> Iterator[tuple[Struct, int, int]]:
    """Each with the places where its page begins and ends."""
    size = _USUAL_BYTES
    while at < end:
        try:
            header, length = read_struct(bytes(read(at, min(end, at + size))), 0)
        except (IndexError, ValueError):
            if at + size >= end:
                raise
            size *= 16
            continue
        start, at = at + length, at + length + max(0, header[_PAGE_BYTES])
        if at > end:
            raise ValueError("a page runs past the end of its column")
        yield header, start, at


def verified(header: Struct, page: memoryview) -> memoryview:
    if PAGE_CHECKSUM in header and crc32(page) != header[PAGE_CHECKSUM] & 0xFFFFFFFF:
        raise ValueError("a page does not match its checksum")
    return page
