"""Strings as Arrow holds them: 16 bytes each, which point into a buffer or hold the text itself.

A view is the length in four bytes. Then comes a text of up to 12 bytes, padded with zeros. A longer
one has its first four bytes, the number of its buffer and its offset there.
"""

from functools import cache

import numpy as np
import polars as pl

from mrflow.runtime.data.kernels import bits
from mrflow.runtime.data.kernels.buffers import Array, lists_of, series_of, values_of

_INLINE = 12
# For each length, and then for any longer one, the bytes of a view that hold text.
_HELD = np.frombuffer(
    b"".join((bytes(4) + b"\xff" * n).ljust(16, b"\0") for n in (*range(_INLINE + 1), 4)), np.uint64
).reshape(-1, 2)
_STRIDE = 1 << 16  # The steps for this many views stay in the cache.


def views_of(data: Array, starts: Array, lengths: Array) -> Array:
    """Of some pieces of the bytes, as two words each. A piece must lie inside them."""
    views = np.empty((len(starts), 2), np.uint64)
    for at in range(0, len(starts), _STRIDE):
        some = slice(at, at + _STRIDE)
        _fill(views[some], data, starts[some], lengths[some])
    return views


def strings(
    data: Array, views: Array, valid: Array | None = None, kept: object = None
) -> pl.Series:
    """With no copy. Each piece must be UTF-8, and one that is not `valid` must be empty."""
    pointed_to = [data] if views.view(np.uint32)[:, 0].max(initial=0) > _INLINE else []
    sizes = np.array([len(each) for each in pointed_to], np.int64)
    nulls = 0 if valid is None else len(valid) - int(np.count_nonzero(valid))
    present = np.packbits(valid, bitorder="little") if valid is not None and nulls else None
    return series_of(b"vu", len(views), (present, views, *pointed_to, sizes), nulls, kept)


def first_bytes(views: Array) -> Array:
    """Zero for an empty text."""
    return views.view(np.uint8)[:, 4]


def _fill(views: Array, data: Array, starts: Array, lengths: Array) -> None:
    np.bitwise_and(_windows(data, starts - 4), _HELD.take(lengths, axis=0, mode="clip"), out=views)
    quarters = views.view(np.uint32)
    quarters[:, 0] = lengths
    if lengths.max() > _INLINE:
        quarters[:, 3] |= (starts * (lengths > _INLINE)).astype(np.uint32)


def _windows(data: Array, starts: Array) -> Array:
    """The 16 bytes from each start, which may reach past either end."""
    if len(data) < 16:
        data = np.pad(data, (0, 16))
    every: Array = np.ndarray(len(data) - 15, "V16", data, strides=(1,))
    within = starts.min() >= 0 and starts.max() < len(every)
    inside = starts if within else starts.clip(0, len(every) - 1)
    found: Array = every[inside].view(np.uint8).reshape(-1, 16)
    for row in () if within else np.flatnonzero(inside != starts):
        found[row] = np.roll(found[row], inside[row] - starts[row])
    return found.view(np.uint64)


def split(joined: bytes, separator: int, lengths: pl.Series) -> pl.Series:
    """For each text, a list of the pieces between separators, without empty ones.

    `joined` has texts of these lengths, with the separator after each.
    """
    data, ends = np.frombuffer(joined, np.uint8), (lengths + 1).cum_sum().to_numpy()
    inside = bits.bits_of(pl.Series(data) != separator)
    edges = bits.positions(inside ^ bits.after(inside), len(data))
    starts = edges[::2].astype(np.intp)
    offsets = np.concatenate(([0], starts.searchsorted(ends)), dtype=np.int64)
    views = views_of(data, starts, edges[1::2] - starts)
    return lists_of(strings(data, views, kept=offsets), offsets)


def begin_as_numbers_do(text: pl.Series, whole: bool) -> bool:
    """Whether no text begins with a blank, a plus, or a zero and another digit.

    Nothing at all may follow that zero in a `whole` number, or `0,123` would pass for 123.
    """
    views = values_of(text, 128).view(np.uint8).reshape(-1, 16)
    first, second = np.ascontiguousarray(views[:, 4]), views[:, 5]
    continues = second > 0 if whole else second >= ord("0")
    odd = ((first > 0) & (first < ord("-"))) | ((first == ord("0")) & continues)
    return not odd.any()


def iso_dates(text: pl.Series) -> pl.Series:
    """Null for what is not a date of the years 1000 to 9999, spelled as `2007-12-31` is."""
    low, high = values_of(text, 128).reshape(-1, 2).T
    # The eight digits of the year, month and day, as the bytes of one word.
    digits = low >> 32 | (high & 0xFFFF00) << 24 | high >> 32 << 48
    digits ^= 0x3030303030303030
    valid = (digits | (digits + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0 == 0
    valid &= (low & 0xFFFFFFFF | (high & 0xFF0000FF) << 32) == 0x2D00002D0000000A
    pairs = ((digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF).view(np.uint16).reshape(-1, 4)
    year, month, day = pairs[:, 0] * np.int32(100) + pairs[:, 1], pairs[:, 2], pairs[:, 3]
    months = (year - 1000) * 12 + month - 1
    days = _month_starts().take(months, mode="clip") + (day - np.int32(1))
    valid &= (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= days < _month_starts().take(months + 1, mode="clip")
    dates = pl.Series(text.name, days).cast(pl.Date)
    if valid.all() and not text.has_nulls():
        return dates
    return dates.set(~(pl.Series(valid) & text.is_not_null()), None)


@cache
def _month_starts() -> Array:
    """In days from 1970, for each month from the year 1000 to the first of 10000."""
    years = np.arange(1000, 10_000)
    lengths = np.tile(np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]), (len(years), 1))
    lengths[:, 1] += (years % 4 == 0) & ((years % 100 != 0) | (years % 400 == 0))
    starts = np.concatenate(([0], lengths.cumsum()))
    found: Array = (starts - starts[(1970 - 1000) * 12]).astype(np.int32)
    return found
