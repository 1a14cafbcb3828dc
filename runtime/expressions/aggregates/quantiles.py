"""Values by their rank: one quantile, evenly spaced points, and a sketch of those points."""

import math
from collections.abc import Callable, Iterable

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import DOUBLE, LONG, Bag, Tuple, Type
from mrflow.runtime.data.keys import order_of
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.accumulators import Accumulator, Gatherer
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.aggregates.selection import at_ranks, select
from mrflow.runtime.expressions.aggregates.summary import Summary, fields, items
from mrflow.runtime.expressions.flat import OWNER
from mrflow.runtime.expressions.scope import collect

_PER_LEVEL = 4096
_MOST_PER_LEVEL = _PER_LEVEL + 1

# The number of values of each group, and the values at any places of all groups' sorted values.
Ranked = tuple[pl.Series, Callable[[pl.Series], pl.Series]]


@frozen
class Quantile(Aggregate):
    """Exact. Between two doubles it interpolates; of two other values it takes the lower."""

    of: Type
    fraction: float

    name = "QUANTILE"
    combines = False
    streams = True

    @property
    def type(self) -> Type:
        return self.of

    def accumulator(self) -> Accumulator:
        return Gatherer()

    def finish(self, state: list[pl.Series]) -> pl.Series:
        counts, at = self._ranked(state[0])
        starts = (counts.cum_sum() - counts).set(counts == 0, None)
        place = (counts - 1) * self.fraction
        lower = at(starts + place.floor().cast(pl.Int64))
        if self.of != DOUBLE:
            return lower
        upper = at(starts + place.ceil().cast(pl.Int64))
        return lower.zip_with(lower.eq_missing(upper), lower + (upper - lower) * (place % 1))

    def _ranked(self, bags: pl.Series) -> Ranked:
        rows = flat.flatten(bags)
        values = rows[flat.ITEM][order_of([rows[OWNER], rows[flat.ITEM]], [False, False])]
        return bags.list.len().cast(pl.Int64), values.gather

    def _weighted(self, values: pl.Series) -> pl.DataFrame:
        return values.to_frame("value").with_columns(weight=pl.lit(1, pl.Int64))

    def stream(self, values: Iterable[pl.Series]) -> pl.Series:
        place = 0.0

        def neighbours(count: int) -> pl.Series:
            nonlocal place
            place = (count - 1) * self.fraction
            return pl.Series([math.floor(place) + 1, math.ceil(place) + 1])

        pair = select(lambda: map(self._weighted, values), neighbours)
        if pair is None:
            return pl.Series([None], dtype=self.of.dtype)
        return pl.Series([pair.quantile(place % 1, "linear")]) if self.of == DOUBLE else pair[:1]

    def __str__(self) -> str:
        return f"QUANTILE {self.fraction}"


@frozen
class CountedQuantile(Quantile):
    """Its argument is a tuple of a `value` and, as its `weight`, the number of times it occurs."""

    def _ranked(self, bags: pl.Series) -> Ranked:
        rows = fields(flat.flatten(bags)).collect()
        rows = rows[order_of([rows[OWNER], rows["value"]], [False, False])]
        ends, sizes = rows["weight"].cum_sum(), bags.list.len().cast(pl.Int64)
        before, last = pl.concat([pl.Series([0]), ends]), sizes.cum_sum()

        def at(places: pl.Series) -> pl.Series:
            found = ends.search_sorted(places.fill_null(0), "right")
            return rows["value"].gather(found.set(places.is_null(), None))

        return before.gather(last) - before.gather(last - sizes), at

    def _weighted(self, values: pl.Series) -> pl.DataFrame:
        return values.struct.unnest()


@frozen
class Points(Aggregate):
    """`count` values of evenly spaced ranks, from the least to the greatest. Exact.

    Its argument is a tuple of a `value` and, as its `weight`, the number of times it occurs.
    """

    of: Type
    count: int

    name = "POINTS"
    combines = False
    streams = True

    @property
    def type(self) -> Type:
        return Bag(Tuple.of([("point", LONG), ("value", self.of)]))

    @property
    def breadth(self) -> int:
        return self.count

    def accumulator(self) -> Accumulator:
        return Gatherer()

    def finish(self, state: list[pl.Series]) -> pl.Series:
        rows = fields(flat.flatten(state[0])).sort(OWNER, "value").collect()
        total = pl.col("total")
        wanted = (
            rows.lazy()
            .group_by(OWNER, maintain_order=True)
            .agg(total=pl.col("weight").sum())
            .with_columns(before=total.cum_sum() - total, point=pl.int_ranges(0, self.count))
            .explode("point")
            .select(OWNER, "point", rank=pl.col("before") + self._rank(pl.col("point"), total))
            .collect()
        )
        points = wanted.hstack([at_ranks(rows, wanted["rank"])])
        return flat.bags_of(items(points.lazy(), "point", "value"), state[0])

    def stream(self, values: Iterable[pl.Series]) -> pl.Series:
        points = pl.int_range(self.count, eager=True).to_frame("point")
        found = select(
            lambda: (piece.struct.unnest() for piece in values),
            lambda total: points.select(self._rank(pl.col("point"), pl.lit(total))).to_series(),
        )
        if found is None:
            return pl.Series([[]], dtype=self.type.dtype)
        return points.hstack([found]).to_struct().implode()

    def _rank(self, point: pl.Expr, total: pl.Expr) -> pl.Expr:
        steps = self.count - 1
        rounded_up = (point.cast(pl.Int128) * total + (steps - 1)) // steps
        return rounded_up.cast(pl.Int64).clip(1)

    def __str__(self) -> str:
        return f"POINTS {self.count}"


@frozen
class SketchedPoints(Summary):
    """Like `Points`, from a sketch after Manku, Rajagopalan and Lindsay. All weights start as 1.

    The items of one weight form a level. A level with too many is sorted, and each run of 2^j
    items gives way to its middle one, with 2^j times the weight. That moves a rank by at most the
    level's weight / `_PER_LEVEL`, and a value goes through at most log2(n / `_PER_LEVEL`) + 1 such
    steps. The two ends of a level always stay, so the least and greatest values are exact.
    """

    points: Points

    name = "APPROX POINTS"

    @property
    def type(self) -> Type:
        return self.points.type

    @property
    def breadth(self) -> int:
        return self.points.breadth

    def condense(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not (rows[OWNER].rle().struct["len"] > _MOST_PER_LEVEL).any():
            return rows
        frame, crowded = fields(rows).collect(), pl.col("value").list.len() > _MOST_PER_LEVEL
        while True:
            levels = collect(frame.lazy().group_by(OWNER, "weight").agg("value"))
            full = levels.filter(crowded)
            if full.is_empty():
                return items(levels.lazy().sort(OWNER).explode("value"), "value", "weight")
            frame = pl.concat([levels.filter(~crowded), *_thinned(full)]).explode("value")

    def finish(self, state: list[pl.Series]) -> pl.Series:
        return self.points.finish(state)


def _thinned(levels: pl.DataFrame) -> list[pl.DataFrame]:
    """The values that stand for a run of others, and those that stay as they are."""
    values, run, end = pl.col("value"), pl.col("run"), pl.col("end")
    inner = values.list.len().cast(pl.Int64) - 2
    levels = levels.with_columns(
        values.list.sort(),
        run=pl.lit(2, pl.Int64).pow(64 - (inner // _PER_LEVEL).bitwise_leading_zeros()),
    ).with_columns(end=1 + inner // run * run)

    def taken(places: pl.Expr, weight: pl.Expr) -> pl.DataFrame:
        return levels.select(OWNER, pl.col("weight") * weight, values.list.gather(places))

    # Taking the lower and the upper middle in turn keeps the errors from adding up.
    return [
        taken(pl.int_ranges(run // 2, end, 2 * run), run),
        taken(pl.int_ranges(run + run // 2 + 1, end, 2 * run), run),
        taken(pl.concat_list(pl.int_ranges(0, 1), pl.int_ranges(end, inner + 2)), pl.lit(1)),
    ]
