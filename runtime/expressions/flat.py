"""Turns a column of bags into a frame with a row for each element, and back.

Polars runs most list operations bag by bag, which is slow for many small bags. On the flat frame
each operation is one call, whatever the number of bags.
"""

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.data.groups import GroupIds, ids_of
from mrflow.runtime.data.kernels import grouping
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.keys import order_of
from mrflow.runtime.expressions.scope import collect

OWNER = "owner"  # The row that the element's bag is in.
ITEM = "item"


def flatten(bags: pl.Series) -> pl.DataFrame:
    """The elements in order, with their owners. Empty and null bags give no row."""
    rows = bags.alias(ITEM).to_frame().with_row_index(OWNER)
    return collect(rows.lazy().explode(ITEM, empty_as_null=False, keep_nulls=False))


def regroup(owners: pl.Series, items: pl.Series, like: pl.Series) -> pl.Series:
    """A bag for each row of `like`, null where that is. The owners must ascend."""
    return lists_of(
        GroupIds(owners, len(like)), items, like.is_not_null() if like.has_nulls() else None
    )


def lists_of(owners: GroupIds, items: pl.Series, present: pl.Series | None = None) -> pl.Series:
    """A bag for each group, null where it is not `present`. The owners must ascend."""
    mask = None if present is None else Column(present)
    return grouping.lists(owners.column, owners.groups, items, mask)


def bags_of(rows: pl.DataFrame, like: pl.Series) -> pl.Series:
    """The inverse of `flatten`."""
    return regroup(rows[OWNER], rows[ITEM], like)


def position(*runs: str) -> pl.Expr:
    """The place of each row, from 0, among its neighbours that are equal in these columns."""
    row = pl.int_range(pl.len(), dtype=pl.Int64)
    first = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in runs)
    return row - pl.when(first).then(row).otherwise(0).cum_max()


def sort_within(
    rows: pl.DataFrame, keys: Sequence[pl.Series], descending: Sequence[bool]
) -> pl.DataFrame:
    """Sorts the rows of each owner. Ties keep their order, and null is the smallest value."""
    return rows[order_of([rows[OWNER], *keys], [False, *descending])]


def head_within(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """The first rows of each owner."""
    return rows.filter(places_within(rows[OWNER]) < min(count, rows.height))


def places_within(owners: pl.Series) -> pl.Series:
    """The place of each row, from 0, among its neighbours with the same owner."""
    return grouping.places_in_runs(Column(owners))


def distinct(rows: pl.DataFrame) -> pl.DataFrame:
    """The first of each owner's equal items."""
    return rows[ids_of([rows[OWNER], rows[ITEM]]).first_rows()]
