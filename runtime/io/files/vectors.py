"""Bytes in, series out, so that a block can be searched a machine word at a time.

Comparing, filtering and indexing a series go straight to Polars' kernels. Most other methods, such
as `gather` and `gather_every`, start its query engine and cost ten times as much here.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from mrflow.runtime.data import kernels

_STRIDE = 1 << 18
_MOST_KEPT = 1 << 20
_FEW = 64  # This many searches of a block take as long as listing all that they search for.
_NEAR = 1 << 14


def byte_values(data: bytes) -> pl.Series:
    if kernels.pays(len(data)):
        import numpy as np

        return pl.Series(np.frombuffer(data, np.uint8))  # With no copy.
    values: pl.Series = pl.Series([data], dtype=pl.Binary).cast(pl.List(pl.UInt8))[0]
    return values


def to_bytes(values: pl.Series) -> bytes:
    data: bytes = values.implode().cast(pl.Binary)[0]
    return data


def is_utf8(data: bytes) -> bool:
    """Polars checks this several times faster than Python decodes."""
    if (byte_values(data) < 0x80).all() if kernels.pays(len(data)) else data.isascii():
        return True
    try:
        pl.Series([data], dtype=pl.Binary).cast(pl.String)
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        return False
    return True


def _prefixes(make: Callable[[int], pl.Series]) -> Callable[[int], pl.Series]:
    """Keeps the longest series made so far, since making one costs more than using it."""
    longest = pl.Series()

    def prefix(length: int) -> pl.Series:
        nonlocal longest
        if length > _MOST_KEPT:
            return make(length)
        if length >= len(longest):
            longest = make(2 * length + 64)
        return longest.slice(0, length)

    return prefix


@_prefixes
def counting(length: int) -> pl.Series:
    """0, 1, 2 and so on."""
    return pl.int_range(length, dtype=pl.UInt32, eager=True)


@_prefixes
def alternating(length: int) -> pl.Series:
    """True, false, true and so on."""
    return counting(length) % 2 == 0


def positions(mask: pl.Series) -> pl.Series:
    """Where a mask is true. This is several times faster than `arg_true`."""
    if len(mask) <= _STRIDE:
        return counting(len(mask)).filter(mask)
    # A stride of numbers stays in the cache.
    found = [positions(mask.slice(at, _STRIDE)) + at for at in range(0, len(mask), _STRIDE)]
    return pl.concat(found, rechunk=True)


def all_but(length: int, excluded: pl.Series) -> pl.Series:
    """A mask that is false at some positions."""
    return pl.Series([True]).new_from_index(0, length).scatter(excluded, False)


def indexes(values: Sequence[int]) -> pl.Series:
    return pl.Series(values, dtype=pl.UInt32)


def steps(values: pl.Series) -> pl.Series:
    """From each value to the next."""
    return values.slice(1) - values.slice(0, len(values) - 1)


class Positions:
    """The same as `positions`, for a caller that may need only a few of them.

    It answers its first questions by counting bits, and lists all the positions if more come.
    """

    def __init__(self, mask: pl.Series) -> None:
        self._mask = mask
        self._found: dict[int, int] = {}
        self._asked = 0

    @cached_property
    def all(self) -> pl.Series:
        return positions(self._mask)

    @cached_property
    def _listed(self) -> list[int]:
        return self.all.to_list()

    def before(self, position: int) -> int:
        """How many there are."""
        self._asked += 1
        if self._asked > _FEW:
            return bisect_left(self._listed, position)
        return int(self._mask.slice(0, position).sum())

    def __getitem__(self, index: int) -> int:
        if self._asked > _FEW:
            return self._listed[index]
        if index not in self._found:
            self._asked += 1
            start, length, skip = 0, len(self._mask), index
            while length > _NEAR:
                half = length // 2
                if (count := int(self._mask.slice(start, half).sum())) > skip:
                    length = half
                else:
                    start, length, skip = start + half, length - half, skip - count
            self._found[index] = start + positions(self._mask.slice(start, length))[skip]
        return self._found[index]

    def at(self, wanted: pl.Series) -> pl.Series:
        return self.all[wanted] if len(wanted) > _FEW // 4 else indexes([self[n] for n in wanted])

    def next(self, position: int) -> int | None:
        """The first from this one on."""
        index = self.before(position)
        return self[index] if index < self._count else None

    @cached_property
    def _count(self) -> int:
        return int(self._mask.sum())
