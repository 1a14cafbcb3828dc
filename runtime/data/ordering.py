"""Sorts rows. Text is sorted by eight of its bytes as an integer, which is six times as fast."""

from collections.abc import Sequence
from itertools import takewhile

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import col, pick
from mrflow.runtime.data.keys import SortKey, integer_span

_SHORTEST_RUN = 3
_PADDING = bytes(8)


def sort(frame: pl.DataFrame, keys: Sequence[SortKey]) -> pl.DataFrame:
    first = frame[keys[0].name]
    if (
        frame.height <= thresholds.few_sorted_rows
        or first.dtype not in (pl.String, pl.Binary)
        or first.has_nulls()
    ):
        directions = [key.descending for key in keys]
        return frame.sort([col(k.name) for k in keys], descending=directions, nulls_last=directions)
    if (ranks := _ranks_by_runs(first)) is not None:
        return frame[_order([ranks, *(frame[key.name] for key in keys[1:])], keys)]
    text = first.alias("").cast(pl.Binary)  # A name such as `^x$` would be taken for a pattern.
    least, greatest = text.min(), text.max()
    assert isinstance(least, bytes) and isinstance(greatest, bytes)
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(least, greatest, strict=False))
    prefixes = prefix(text, skip=sum(1 for _ in shared))
    order = _order([prefixes, *(frame[key.name] for key in keys[1:])], keys)
    ordered, prefixes = frame[order], prefixes[order]
    ties = prefixes.slice(1) == prefixes.head(-1)
    if ties.any():
        ties &= ordered[first.name].slice(1) != ordered[first.name].head(-1)
    if not ties.any():
        return ordered
    # The rows that share a prefix are neighbours, so they can be sorted again where they are.
    spots = prefixes.is_in(prefixes.slice(1).filter(ties).implode()).arg_true()
    tied = pick(ordered, dict.fromkeys(key.name for key in keys))[spots]
    mended = order[spots][_order([tied[key.name] for key in keys], keys)]
    return frame[order.scatter(spots, mended)]


def _ranks_by_runs(values: pl.Series) -> pl.Series | None:
    """If equal texts come in runs, as after a FLATTEN, only the first of each need be compared."""

    def begin_runs(some: pl.Series) -> pl.Series:
        return pl.Series([True]).append(some.slice(1) != some.head(-1))

    glance = values.slice(values.len() // 2, thresholds.few_sorted_rows)
    if _SHORTEST_RUN * begin_runs(glance).sum() > glance.len():
        return None
    firsts = begin_runs(values)
    return values.alias("").filter(firsts).rank("dense")[firsts.cum_sum() - 1].cast(pl.Int64)


def prefix(values: pl.Series, skip: int = 0) -> pl.Series:
    """Eight bytes of each value, as integers that never descend where the values ascend."""
    head = values.bin.slice(skip, 8)
    numbers = head.bin.reinterpret(dtype=pl.UInt64, endianness="big")
    if numbers.has_nulls():
        padded = (head + pl.Series([_PADDING])).bin.slice(0, 8)
        numbers = padded.bin.reinterpret(dtype=pl.UInt64, endianness="big")
    return numbers


def _order(columns: Sequence[pl.Series], keys: Sequence[SortKey]) -> pl.Series:
    directions = [key.descending for key in keys]
    if len(columns) == 1:
        return columns[0].alias("").arg_sort(descending=directions[0], nulls_last=directions[0])
    if (packed := _packed(columns, directions)) is not None:
        return packed.arg_sort()
    frame = pl.DataFrame([column.alias(str(n)) for n, column in enumerate(columns)])
    by = pl.arg_sort_by(frame.columns, descending=directions, nulls_last=directions)
    return frame.select(by).to_series()


def _packed(columns: Sequence[pl.Series], directions: Sequence[bool]) -> pl.Series | None:
    """Integer keys as the digits of one that ascends, if it has room for them."""
    packed, values = pl.Series([0]), 1
    for column, descending in zip(columns, directions, strict=True):
        if column.has_nulls() or (span := integer_span(column)) is None:
            return None
        low, high = span
        if (values := values * (high - low + 1)) >= 1 << 63:
            return None
        wide = column.cast(pl.Int64)
        packed = packed * (high - low + 1) + (high - wide if descending else wide - low)
    return packed
