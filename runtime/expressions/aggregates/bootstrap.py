"""Totals of random resamples of each key's values, in one pass."""

import math
from itertools import accumulate

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import LONG, Bag, Field, Tuple, Type
from mrflow.runtime.data.keys import hashed
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.summary import Summary, fields, items
from mrflow.runtime.expressions.flat import OWNER

_DRAWS_AT_ONCE = 1 << 19
_MOST_COPIES = 16  # More than that happens once in 10^15 draws.


@frozen
class Bootstrap(Summary):
    """The Poisson bootstrap: in each replicate, each value counts a random number of times.

    That number is 1 on average, and is drawn with no knowledge of the other values, so splits can
    be resampled apart. Its argument is a tuple of a `tag` as `replicate`, then the totals' fields.
    """

    totals: Tuple
    count: int

    name = "BOOTSTRAP"

    @staticmethod
    def tag(draw: pl.Expr) -> pl.Expr:
        """A negative number from a random one, which settles how often a value counts."""
        return -1 - (draw * 2.0**53).cast(pl.Int64)

    @property
    def type(self) -> Type:
        return Bag(Tuple((Field("replicate", LONG), *self.totals.fields)))

    @property
    def breadth(self) -> int:
        return self.count

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        # A key with few values keeps them, because they are smaller than its totals would be.
        return self._totals(rows, due=pl.len().over(OWNER) > self.count)

    def finish(self, state: list[pl.Series]) -> pl.Series:
        return flat.bags_of(self._totals(flat.flatten(state[0]), due=pl.lit(True)), state[0])

    def _totals(self, rows: pl.DataFrame, due: pl.Expr) -> pl.DataFrame:
        """Replaces the items that are due by a total for each replicate."""
        frame = fields(rows).with_columns(due=due).collect()
        due, fresh = pl.col("due"), pl.col("replicate") < 0
        parts = [self._added(frame.filter(due & ~fresh))]
        values = frame.filter(due & fresh).rename({"replicate": "tag"})
        for piece in values.iter_slices(max(1, _DRAWS_AT_ONCE // self.count)):
            parts.append(self._added(self._resampled(piece)))
        totals = self._added(pl.concat(parts))
        both = pl.concat([totals, frame.filter(~due).select(totals.columns)])
        return items(both.lazy().sort(OWNER, "replicate"), "replicate", *self.totals.names)

    def _resampled(self, values: pl.DataFrame) -> pl.DataFrame:
        replicates = pl.int_range(self.count, eager=True).to_frame("replicate")
        draws = values.join(replicates, how="cross")
        copies = pl.lit(_poisson(hashed([draws["tag"], draws["replicate"]])))
        return draws.with_columns(pl.col(f.name) * copies.cast(f.type.dtype) for f in self.totals)

    def _added(self, rows: pl.DataFrame) -> pl.DataFrame:
        sums = [pl.col(name).sum() for name in self.totals.names]
        return rows.group_by(OWNER, "replicate").agg(sums)


def _poisson(bits: pl.Series) -> pl.Series:
    chances = accumulate(1 / (math.e * math.factorial(k)) for k in range(_MOST_COPIES))
    bounds = pl.Series([int(chance * 2**64) for chance in chances], dtype=pl.UInt64)
    return bounds.search_sorted(bits)
