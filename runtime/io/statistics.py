"""Estimates of an input's rows and columns, from which the planner chooses between plans.

They come from metadata and small samples, and may be wrong. No result may depend on them.
"""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen

SAMPLE_BLOCKS = 6
SAMPLE_BLOCK_BYTES = 64 << 10
_MOST_BLOCK_ROWS = 2000
_VIEW_BYTES = 16  # What a string takes in memory besides its text.


@frozen
class ColumnStatistics:
    distinct: float | None = None  # Not counting null.
    low: Any = None  # The least value, as a literal of the column's type would hold it.
    high: Any = None
    nulls: float | None = None  # Their share of the rows, from 0 to 1.
    width: float = 8.0  # The bytes that a value takes in memory, on average.


@frozen
class Statistics:
    rows: float
    columns: Mapping[str, ColumnStatistics] = field(default_factory=dict)
    # Runs of neighboring rows from all over the input, to try a filter on.
    sample: pl.DataFrame | None = field(default=None, compare=False, repr=False)

    @property
    def bytes(self) -> float:
        """What these columns take in memory."""
        return self.rows * sum(column.width for column in self.columns.values())


def from_samples(known: Statistics, blocks: Sequence[pl.DataFrame]) -> Statistics:
    """Adds what blocks of neighboring rows show to what is known from metadata."""
    blocks = [block for block in blocks if block.height and block.width]
    if len(blocks) == 1:  # As of a compressed file. A value could never be seen twice in it.
        blocks = list(blocks[0].iter_slices(-(-blocks[0].height // SAMPLE_BLOCKS)))
    blocks = [block.head(_MOST_BLOCK_ROWS) for block in blocks]
    if not blocks:
        return known
    sample = pl.concat(blocks, rechunk=True)
    rows = max(known.rows, sample.height)
    numbers = pl.concat(
        [pl.Series("block", [n]).new_from_index(0, b.height) for n, b in enumerate(blocks)]
    )
    columns = {
        values.name: _column(values.alias("value"), numbers, rows, known.columns.get(values.name))
        for values in sample
    }
    return Statistics(rows, columns, sample)


def _column(
    values: pl.Series, blocks: pl.Series, rows: float, known: ColumnStatistics | None
) -> ColumnStatistics:
    known, dtype = known or ColumnStatistics(), values.dtype
    nulls = values.null_count() / len(values) if known.nulls is None else known.nulls
    width = values.estimated_size() / len(values) + _VIEW_BYTES * (dtype in (pl.String, pl.Binary))
    if dtype.is_nested() or dtype == pl.Null:
        return ColumnStatistics(nulls=nulls, width=width)
    low, high = (values.min(), values.max()) if known.low is None else (known.low, known.high)
    distinct = _distinct(values, blocks, rows)
    if known.low is not None and (span := _values_between(low, high)) is not None:
        distinct = min(distinct, span)
    return ColumnStatistics(distinct, low, high, nulls, width)


def _distinct(values: pl.Series, blocks: pl.Series, rows: float) -> float:
    """Haas and Stokes's first-order jackknife.

    A value counts once in each block, since neighboring rows are no independent draws: the lines
    of one order lie together.
    """
    draws = pl.DataFrame([values, blocks]).drop_nulls().unique()["value"]
    if draws.is_empty():
        return 0
    counts = draws.unique_counts()
    once = int((counts == 1).sum())
    return len(draws) * len(counts) / (len(draws) - once + once * len(values) / rows)


def _values_between(low: Any, high: Any) -> int | None:
    if type(low) is datetime.date:
        return int((high - low).days + 1)
    return int(high - low + 1) if isinstance(low, int) else None
