"""Sums and means of vectors, element by element."""

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Type, Vector
from mrflow.runtime.data.batches import counting, spread
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.data.kernels import totals
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.expressions.aggregates.accumulators import Accumulator, Counter, Parts
from mrflow.runtime.expressions.aggregates.base import Aggregate

_DOUBLES = pl.List(pl.Float64)


@frozen
class VectorSum(Aggregate):
    """It adds in doubles, and rounds only the result."""

    of: Vector

    name = "SUM"

    @property
    def type(self) -> Type:
        return self.of

    @property
    def breadth(self) -> int:
        return self.of.length

    def accumulator(self) -> Accumulator:
        return Parts(_ElementSums(self.of.length), Counter())

    def lift(self, value: pl.Expr) -> list[pl.Expr]:
        return [value.cast(_DOUBLES), value.is_not_null().cast(pl.Int64)]

    def finish(self, state: list[pl.Series]) -> pl.Series:
        present = state[1] > 0
        totals, counts = (each.filter(present) for each in state)
        return spread(self._result(totals, counts).cast(self.of.dtype), present)

    def _result(self, totals: pl.Series, counts: pl.Series) -> pl.Series:
        return totals


@frozen
class VectorMean(VectorSum):
    name = "AVG"

    def _result(self, totals: pl.Series, counts: pl.Series) -> pl.Series:
        return totals / counts


class _ElementSums(Accumulator):
    """Each element of each group is a group of its own to the kernel."""

    def __init__(self, length: int) -> None:
        self._length, self._sums = length, totals.FloatSums()

    def add(self, groups: GroupIds, values: pl.Series) -> None:
        present, length = values.is_not_null(), self._length
        elements = values.explode(keep_nulls=False, empty_as_null=False).cast(pl.Float64)
        places = counting(len(elements))
        ids = groups.ids.filter(present).gather(places // length) * length + places % length
        numbers = Column(elements.fill_null(float("nan")))
        self._sums.add(Column(ids), groups.groups * length, numbers, False)

    def state(self) -> list[pl.Series]:
        if not len(sums := self._sums.result()):
            return [pl.Series(dtype=_DOUBLES)]
        return [sums.reshape((-1, self._length)).cast(_DOUBLES)]

    @property
    def bytes(self) -> int:
        return self._sums.bytes
