"""Looks for plain pieces of text, for LIKE and CONTAINS."""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    INLINE_BYTES,
    PADDING,
    Column,
    Memory,
    Views,
    is_valid,
    text_of,
)
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Longs,
    Size,
    equal_mask,
    set_bit,
    trailing_zeros,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series


def like(texts: Column, parts: Sequence[bytes]) -> pl.Series:
    """Whether each text is these parts with anything between them. Those within are not empty."""
    pattern: bytes = b"".join(parts)
    memory: Memory = Memory(8 * len(parts))
    lengths: Longs = cython.cast(Longs, memory.data)
    last: Size = len(parts) - 1
    row: Size
    for row in range(last + 1):
        lengths[row] = len(parts[row])
    head: Bytes = pattern
    tail: Bytes = head + len(pattern) - lengths[last]
    views: Views = cython.cast(Views, texts.values)
    result: Memory = Memory(texts.length // 8 + 1, True)
    spare: Memory = Memory()
    part: Size
    for row in range(texts.length):
        if not is_valid(texts, row):
            continue
        text: Bytes = _padded_text(texts, row, spare)
        length: Size = views[row].length
        at: Size = lengths[0]
        end: Size = length - lengths[last]
        if end < at or (at and memcmp(text, head, at)):
            continue
        if end < length and memcmp(text + end, tail, lengths[last]):
            continue
        wanted: Bytes = head + at
        for part in range(1, last):
            at, wanted = _past(text, at, end, wanted, lengths[part]), wanted + lengths[part]
        if at <= end:
            set_bit(result.data, row)
    present: Memory = Memory(result.size, True) if texts.validity else None
    for row in range(texts.length if texts.validity else 0):
        present.data[row >> 3] |= is_valid(texts, row) << (row & 7)
    return series("b", texts.length, (present, result))


@cython.cfunc
@cython.inline
def _padded_text(texts: Column, row: Size, spare: Memory) -> Bytes:
    """A row's text, or a copy of it if `PADDING` bytes cannot be read past its end."""
    view: Views = cython.cast(Views, texts.values) + row
    text: Bytes = cython.cast(Bytes, text_of(view, texts.text_buffers))
    after: Size = 16 * (texts.length - row - 1)
    if view.length > INLINE_BYTES:
        sizes: Longs = cython.cast(Longs, texts.array.buffers[texts.array.n_buffers - 1])
        after = sizes[view.buffer] - view.offset - view.length
    if after >= PADDING:
        return text
    spare.reserve(view.length)
    return cython.cast(Bytes, memcpy(spare.data, text, view.length))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _past(text: Bytes, start: Size, end: Size, part: Bytes, size: Size) -> Size:
    """Where the part's first place ends, or beyond `end`. It tests its two ends at 64 places."""
    base: Size
    for base in range(start, end - size + 1, 64):
        mask: u64 = equal_mask(text + base, part[0])
        mask &= equal_mask(text + base + size - 1, part[size - 1])
        mask &= ~cython.cast(u64, 0) >> max(0, 63 - (end - size - base))
        while mask:
            at: Size = base + trailing_zeros(mask)
            if not memcmp(text + at, part, size):
                return at + size
            mask &= mask - 1
    return end + 1
