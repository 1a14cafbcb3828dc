"""Sorts rows of any size, by cutting them into ranges until each fits."""

from collections.abc import Iterator, Sequence

import polars as pl
from xxhash import xxh3_128_digest

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.data.buffer import sliced
from mrflow.runtime.data.keys import SortKey, encoded, keyed, sort
from mrflow.runtime.operators.reducer import SAMPLE_ROWS, Reducer
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.partitioned import Choose
from mrflow.runtime.shuffle.rows import Rows, split


@frozen
class SortReducer(Reducer):
    keys: tuple[SortKey, ...]

    def reduce(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        names = [key.name for key in self.keys]
        for frame in in_order(sides[0], self.keys, context):
            yield keyed(frame, names)

    def __str__(self) -> str:
        return f"Sort({', '.join(map(str, self.keys))})"


def quantiles(sample: pl.Series, parts: int) -> pl.Series:
    """The `parts - 1` bounds that cut a sample evenly. A hot key is several of them."""
    return sample.sort().gather([n * sample.len() // parts for n in range(1, parts)])


def in_order(rows: Rows, keys: Sequence[SortKey], context: Context) -> Iterator[pl.DataFrame]:
    if not rows.count:
        return
    if rows.fits:
        yield from sliced(sort(rows.load(), keys))
        return
    with split(context, rows, *_ranges(rows, keys)) as parts:
        for number, part in enumerate(parts):
            yield from part.batches() if number % 2 else in_order(part, keys, context)


def _ranges(rows: Rows, keys: Sequence[SortKey]) -> tuple[int, Choose, object]:
    """For `split`. The keys may be huge, so nothing of the sample outlives the splitting."""
    sample = encoded(rows.sample(SAMPLE_ROWS), keys)
    bounds = quantiles(sample, rows.parts_to_fit()).unique(maintain_order=True)

    def choose(frame: pl.DataFrame) -> pl.Series:
        # Odd parts hold the rows equal to a bound, which need no sorting however many they are.
        values = encoded(frame, keys)
        return bounds.search_sorted(values, "left") + bounds.search_sorted(values, "right")

    return 2 * bounds.len() + 1, choose, (keys, list(map(xxh3_128_digest, bounds)))
