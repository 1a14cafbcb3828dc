"""The distinct values of each key: a few of them, a sample, or an estimate of their number."""

import math

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import LONG, Bag, Type
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.totals import Registers
from mrflow.runtime.data.keys import hashed
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.accumulators import Accumulator, Gatherer
from mrflow.runtime.expressions.aggregates.summary import Summary, Totals, fields, items
from mrflow.runtime.expressions.flat import ITEM, OWNER

_REGISTER_BITS = 14
_REGISTERS = 1 << _REGISTER_BITS
_RANKS = 64
_DENSE_GROUPS = 256  # Their registers take as much as a batch.


@frozen
class DistinctValues(Summary):
    """The distinct values in any order, but no more than `most` of them."""

    bag: Bag
    most: int

    name = "DISTINCT"

    @property
    def type(self) -> Type:
        return self.bag

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        return flat.head_within(flat.distinct(rows), self.most)


@frozen
class DistinctCount(Summary):
    """For a window. A GROUP counts its distinct values in a group of their own, which can spill."""

    name = "COUNT_DISTINCT"

    @property
    def type(self) -> Type:
        return LONG

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        return flat.distinct(rows)

    def finish(self, state: list[pl.Series]) -> pl.Series:
        return state[0].list.len().cast(pl.Int64)


@frozen
class DistinctSample(Totals):
    """The `count` values with the smallest draws, each with its total weight.

    Its argument is a tuple of `draw`, `value` and `weight`, and equal values have equal draws. A
    value that makes the final sample therefore makes that of every split, so its total is exact.
    """

    name = "DISTINCTSAMPLE"

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        totals = fields(rows).group_by(OWNER, "draw", "value").agg(pl.col("weight").sum())
        first = totals.sort(OWNER, "draw", "value").filter(flat.position(OWNER) < self.count)
        return items(first, "draw", "value", "weight")

    def finish(self, state: list[pl.Series]) -> pl.Series:
        rows = fields(flat.flatten(state[0])).sort(OWNER, "value")
        return flat.bags_of(items(rows, "value", "weight"), state[0])


class _Sketches(Gatherer):
    """The groups that are met first are likely the largest. Few of their items change anything."""

    def __init__(self, sketch: Summary) -> None:
        super().__init__(sketch.condense)
        self._registers = Registers(_REGISTERS, _DENSE_GROUPS)

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        if len(values) < thresholds.coded_rows:
            super().add(groups, values)
            return
        kept = self._registers.raising(groups.column, groups.groups, Column(values.cast(pl.Int32)))
        super().add(groups.where(kept), values.filter(kept))

    def rows(self) -> pl.DataFrame:
        """Condensing puts them in order."""
        rows = self.taken()
        return self._condense(rows) if self._condense and rows.height else rows


@frozen
class HyperLogLog(Summary):
    """About how many distinct values there are. The standard error is 1.04 / sqrt(registers).

    A value's hash picks a register, which remembers the longest run of zeros that it has seen in
    the other bits. An item is a register's number and rank in one integer; empty ones have none.
    """

    name = "APPROX UNIQUE"

    @property
    def type(self) -> Type:
        return LONG

    @staticmethod
    def argument(values: pl.Series) -> pl.Series:
        """What it takes in place of the values: the register and rank of each."""
        bits = hashed([values])
        register = (bits // (1 << (64 - _REGISTER_BITS))).cast(pl.Int32)
        rank = (bits * _REGISTERS + _REGISTERS // 2).bitwise_leading_zeros().cast(pl.Int32) + 1
        return (register * _RANKS + rank).set(values.is_null(), None)

    def accumulator(self) -> Accumulator:
        return _Sketches(self)

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        # Sorting one packed number is several times faster than grouping by owner and register.
        span = _REGISTERS * _RANKS
        packed = (rows[OWNER].cast(pl.Int64) * span + rows[ITEM]).sort()
        registers = packed // _RANKS
        best = packed.filter(registers.ne_missing(registers.shift(-1)))
        return pl.DataFrame(
            {OWNER: (best // span).cast(rows[OWNER].dtype), ITEM: (best % span).cast(pl.Int32)}
        )

    def finish(self, state: list[pl.Series]) -> pl.Series:
        """Ertl's estimator, which needs no table of corrections for small counts."""
        registers = pl.col(ITEM)
        empty = 1 - registers.list.len() / _REGISTERS
        sigma = pl.sum_horizontal(empty, *(empty ** (2.0 * 2**k) * 2**k for k in range(24)))
        filled = registers.list.eval(0.5 ** (pl.element() % _RANKS).cast(pl.Float64)).list.sum()
        estimate = _REGISTERS**2 / (2 * math.log(2)) / (_REGISTERS * sigma + filled)
        return state[0].to_frame(ITEM).select(estimate.round().cast(pl.Int64)).to_series()
