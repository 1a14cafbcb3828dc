"""The interface of reducers, and how one cuts up a partition that does not fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import polars as pl

from mrflow.runtime.data.batches import Batch, hidden, pick
from mrflow.runtime.data.keys import matching, partition_of
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.aggregates.fold import Fold, Measure
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.rows import Rows, split

RECORDS = hidden("records")
HOT_KEYS = 5
SAMPLE_ROWS = 2048


class Reducer(ABC):
    """An immutable description that prints as a line of `explain`."""

    @abstractmethod
    def reduce(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        """Takes all the rows of some keys, for each input, and stays within the task's memory."""


def key_counts(frame: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Each key, and then its number of rows."""
    fold = Fold(tuple(keys), (Measure(RECORDS, Count(), None),))
    return (
        fold.finish(fold.partial(frame))
        if frame.height
        else pick(frame, keys).with_columns(pl.lit(0).alias(RECORDS))
    )


def hottest(counts: pl.DataFrame, keys: int = HOT_KEYS) -> pl.DataFrame:
    return counts.top_k(keys, by=RECORDS).sort(RECORDS, descending=True)


def commonest_key(rows: Rows, keys: Sequence[str]) -> pl.DataFrame:
    return pick(hottest(key_counts(rows.sample(SAMPLE_ROWS), keys), 1), keys)


def split_apart(
    rows: Rows, keys: Sequence[str], hot: pl.DataFrame, parts: int, depth: int, context: Context
) -> AbstractContextManager[list[Rows]]:
    """Puts one key alone in part 0, and hashes the others over the parts after it.

    Hashing alone would rewrite a dominant key's rows at every level. Taking a key out also means
    that each level makes progress.
    """

    def choose(frame: pl.DataFrame) -> pl.Series:
        others = partition_of(frame, keys, parts - 1, seed=depth + 2) + 1
        return others * (~matching(frame, keys, hot)).cast(pl.UInt32)

    return split(context, rows, parts, choose, (keys, hot.row(0), depth))
