"""The kernels that prepare emits for a table's aggregate, or turn its result into rows."""

import polars as pl

from mrflow.runtime.data.keys import hashed
from mrflow.runtime.expressions import flat
from mrflow.runtime.expressions.aggregates.summary import fields, items
from mrflow.runtime.expressions.flat import OWNER
from mrflow.runtime.expressions.tree import Checked


def checked_weight(weight: pl.Expr, table: str) -> Checked:
    """A weight that stands for a share, which only a finite number from 0 can."""
    size = weight.cast(pl.Float64)
    cause = f"a weight of table `{table}` is negative or not finite"
    return Checked(weight, (size < 0) | ~size.is_finite(), cause, weight)


def race(uniform: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """The logarithm of a random waiting time whose rate is the weight.

    The first N to arrive are a weighted sample without replacement (Efraimidis and Spirakis).
    """
    return (-uniform.log()).log() - weight.log()


def draws(values: pl.Series) -> pl.Series:
    return hashed([values]).reinterpret(signed=True)


def within_size(values: pl.Expr, size: int, table: str) -> Checked:
    """Empties the sets that have too many values, with a warning."""
    overflowed = values.list.len() > size
    kept = pl.when(overflowed).then(values.list.head(0)).otherwise(values)
    cause = f"table `{table}` has no rows for an index with more than {size} distinct values"
    return Checked(kept, overflowed, cause, warning=True)


def shares(samples: pl.Series) -> pl.Series:
    """From bags of `value` and `weight`, bags of each `weight` and its `share` of the values."""
    counts = fields(flat.flatten(samples)).group_by(OWNER, "weight").agg(pl.len())
    rows = counts.with_columns(share=pl.col("len") / pl.col("len").sum().over(OWNER))
    return flat.bags_of(items(rows.sort(OWNER, "weight"), "weight", "share"), samples)
