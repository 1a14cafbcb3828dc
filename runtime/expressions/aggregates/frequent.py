"""The values of greatest total weight: estimated with a fixed number of counters, or exact."""

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Type
from mrflow.runtime.data.groups import ids_of
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.accumulators import Adder
from mrflow.runtime.expressions.aggregates.summary import Summary, Totals, fields, items
from mrflow.runtime.expressions.flat import OWNER

_LEAST_COUNTERS = 10_000
_COUNTERS_PER_RESULT = 10


@frozen
class Frequent(Totals):
    """The summary of Misra and Gries. No total is short by more than all weight / `counters`.

    Its argument is a tuple of `value`, `weight` and `credit`, the last two equal and not negative.
    When a key has too many values, each one's credit falls by that of the first that does not fit,
    and those that do not fit are forgotten. The weight is what was seen since a value last got in,
    which lies between its credit and its true total.
    """

    name = "APPROX TOP"

    @property
    def counters(self) -> int:
        return max(_LEAST_COUNTERS, _COUNTERS_PER_RESULT * self.count)

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        credit, place = pl.col("credit"), pl.col("place")
        # Keeping the order makes ties, and so the result of a repeated task, the same every time.
        totals = fields(rows).group_by(OWNER, "value", maintain_order=True)
        ranked = (
            totals.agg(pl.col("weight").sum(), credit.sum())
            .sort(OWNER, "credit", descending=[False, True], maintain_order=True)
            .with_columns(place=flat.position(OWNER))
        )
        toll = pl.when(place == self.counters).then(credit).sum().over(OWNER)
        kept = ranked.with_columns(credit - toll).filter(place < self.counters)
        return items(kept, "value", "weight", "credit")

    def finish(self, state: list[pl.Series]) -> pl.Series:
        ranked = fields(flat.flatten(state[0])).sort(
            OWNER, "weight", "value", descending=[False, True, False]
        )
        first = ranked.filter(flat.position(OWNER) < self.count)
        return flat.bags_of(items(first, "value", "weight"), state[0])


@frozen
class Mode(Summary):
    """Exact. Its argument is a tuple of a `value` and its `weight`."""

    of: Type

    name = "MODE"

    @property
    def type(self) -> Type:
        return self.of

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        counted = rows[flat.ITEM].struct.unnest()
        groups, weights = ids_of([rows[OWNER], counted["value"]]), Adder(pl.Int64())
        weights.add(groups, counted["weight"])
        firsts = groups.first_rows()
        totals = pl.DataFrame({"value": counted["value"][firsts], "weight": weights.state()[0]})
        return pl.DataFrame([rows[OWNER][firsts], totals.to_struct(flat.ITEM)])

    def finish(self, state: list[pl.Series]) -> pl.Series:
        rows = flat.flatten(state[0])
        values, weights = rows[flat.ITEM].struct.unnest()
        ranked = flat.sort_within(rows.with_columns(values), [weights, values], [True, False])
        return flat.regroup(ranked[OWNER], ranked["value"], state[0]).list.first()
