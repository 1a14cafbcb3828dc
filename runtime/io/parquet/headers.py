"""Walks the pages of a chunk by their headers, and checks a page against its checksum."""

from collections.abc import Callable, Iterator
from zlib import crc32

from mrflow.runtime.data.kernels.thrift import I32, STRUCT, Struct, key, read_struct
from mrflow.runtime.io.parquet.footer import VALUES, extent

UNPACKED_BYTES, _PAGE_BYTES, _CHECKSUM = key(2, I32), key(3, I32), key(4, I32)
DATA, DICTIONARY, DATA_V2 = key(5, STRUCT), key(7, STRUCT), key(8, STRUCT)
COUNT = key(1, I32)  # Of the values, in each of those parts.
_USUAL_BYTES = 256  # A header is longer only if it has long values as statistics.

Read = Callable[[int, int], memoryview]  # The bytes from one place to another.


def headers(chunk: Struct, read: Read) -> Iterator[tuple[Struct, int, int]]:
    """Each with the places where its page begins and ends.

    Their counts are checked, since Polars would abort the process on one that it cannot allocate.
    """
    (at, end), size, values = extent(chunk), _USUAL_BYTES, 0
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
        count = (header.get(DATA) or header.get(DATA_V2) or {}).get(COUNT, 0)
        words, values = header.get(DICTIONARY, {}).get(COUNT, 0), values + count
        if min(count, words, header[UNPACKED_BYTES]) < 0 or words > 8 * header[UNPACKED_BYTES]:
            raise ValueError("a page is damaged")
        yield header, start, at
    if values != chunk[VALUES]:
        raise ValueError("its pages do not have the number of values that its footer says")


def verified(header: Struct, page: memoryview) -> memoryview:
    if _CHECKSUM in header and crc32(page) != header[_CHECKSUM] & 0xFFFFFFFF:
        raise ValueError("a page does not match its checksum")
    return page
