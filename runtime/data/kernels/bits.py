"""Masks as words of 64 bits, the first row in the lowest bit."""

from functools import lru_cache

import numpy as np
import polars as pl

from mrflow.runtime.data.kernels.buffers import Array, series_of, values_of

_ONE, _TOP = np.uint64(1), np.uint64(63)
_LOW = 1 << 16


def bits_of(mask: pl.Series) -> Array:
    """Of a mask that was just computed, and has no nulls."""
    return values_of(mask, 1)


def mask_of(bits: Array, length: int) -> pl.Series:
    return series_of(b"b", length, (None, bits))


def positions(bits: Array, length: int) -> Array:
    """The rows that are set. Polars picks out their low 16 bits, four times as fast as NumPy."""
    if not length:
        return np.empty(0, np.uint32)
    starts = np.arange(0, len(bits), _LOW // 64)
    counts = np.add.reduceat(np.bitwise_count(bits), starts, dtype=np.intp)
    found: Array = np.repeat((starts * 64).astype(np.uint32), counts)
    found |= _low_halves(len(starts)).slice(0, length).filter(mask_of(bits, length)).to_numpy()
    return found


@lru_cache(maxsize=16)
def _low_halves(times: int) -> pl.Series:
    """One buffer over and over, so that it stays in the cache."""
    return pl.concat([pl.Series(np.arange(_LOW, dtype=np.uint16))] * times, rechunk=False)


def count(bits: Array) -> int:
    return int(np.bitwise_count(bits).sum(dtype=np.uint32))


def after(bits: Array) -> Array:
    """Set in each row that follows one that is set."""
    moved: Array = bits << _ONE
    moved[1:] |= bits[:-1] >> _TOP
    return moved


def before(bits: Array) -> Array:
    moved: Array = bits >> _ONE
    moved[:-1] |= bits[1:] << _TOP
    return moved


def parity(bits: Array) -> Array:
    """Set in each row up to and including which an odd number are set."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << np.uint64(shift)
    carries = (odd.view(np.int64) >> 63).view(np.uint64)  # All ones where a word has an odd number.
    odd[1:] ^= np.bitwise_xor.accumulate(carries)[:-1]
    return odd


def is_set(bits: Array, rows: Array) -> Array:
    found: Array = bits.view(np.uint8)[rows >> 3] >> (rows & 7) & 1
    return found
