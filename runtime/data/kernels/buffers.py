"""NumPy arrays as the buffers of a series and the other way round, by Arrow's C data interface.

Nothing checks the buffers that Polars is given, so a caller must lay them out as Arrow specifies.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars._plr import PySeries

Array = NDArray[Any]

_Release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class _ArrowSchema(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("format", "name", "metadata")),
        *((name, ctypes.c_int64) for name in ("flags", "n_children")),
        *((name, ctypes.c_void_p) for name in ("children", "dictionary", "release", "private")),
    )


class _ArrowArray(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("length", "nulls", "offset", "n_buffers", "n_kids")),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
        *((name, ctypes.c_void_p) for name in ("children", "dictionary", "release", "private")),
    )


class _Keeper(np.ndarray[Any, Any]):
    """An array of one byte, which keeps others alive for as long as Polars holds it."""

    kept: object


def series_of(
    layout: bytes, length: int, buffers: Sequence[Array | None], nulls: int = 0, kept: object = None
) -> pl.Series:
    """Shares contiguous arrays. `layout` is Arrow's format string, and `kept` lives as long.

    Polars may free a series on any thread, where a callback into Python could deadlock. So the
    series borrows the release function of another, whose one buffer keeps all of these.
    """
    keeper = _Keeper(1, np.uint8)
    keeper.kept = (buffers, kept)
    array, schema = _exported(pl.Series._from_pyseries(PySeries.new_u8("", keeper, False)))
    assert array.buffers[1] == keeper.ctypes.data, "Polars has copied the array that it should keep"
    _release(schema)
    array.nulls = nulls
    return _imported(array, _ArrowSchema(layout, b""), length, buffers)


def lists_of(items: pl.Series, offsets: Array) -> pl.Series:
    """Lists of neighbouring items. `offsets` are 64-bit, and must be `kept` by `items`."""
    return _imported(*_exported(items.implode()), len(offsets) - 1, (None, offsets))


def values_of(series: pl.Series, bits: int) -> Array:
    """A copy of the buffer that has so many bits for each row, as words, padded with zeros."""
    array, schema = _exported(series.rechunk())
    try:
        assert array.offset * bits % 8 == 0
        size = -(-array.length * bits // 8)
        words = np.empty(-(-size // 8), np.uint64)
        if size:
            ctypes.memmove(words.ctypes.data, array.buffers[1] + array.offset * bits // 8, size)
        if spare := -array.length * bits % 64:
            words[-1] &= np.uint64(2 ** (64 - spare) - 1)
        return words
    finally:
        _release(array)
        _release(schema)


def _exported(series: pl.Series) -> tuple[_ArrowArray, _ArrowSchema]:
    array, schema = _ArrowArray(), _ArrowSchema()
    series._export_arrow_to_c(ctypes.addressof(array), ctypes.addressof(schema))
    return array, schema


def _imported(
    array: _ArrowArray, schema: _ArrowSchema, length: int, buffers: Sequence[Array | None]
) -> pl.Series:
    addresses = [None if buffer is None else buffer.ctypes.data for buffer in buffers]
    array.length, array.n_buffers = length, len(buffers)
    array.buffers = (ctypes.c_void_p * len(buffers))(*addresses)
    return pl.Series._import_arrow_from_c("", [(ctypes.addressof(schema), ctypes.addressof(array))])


def _release(exported: _ArrowArray | _ArrowSchema) -> None:
    _Release(exported.release)(ctypes.addressof(exported))
