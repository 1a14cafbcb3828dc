"""Gives each distinct key a dense id. Groups, DISTINCT and joins are all built on these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from mrflow.runtime.data import dictionaries
from mrflow.runtime.data.batches import NO_DICTIONARIES, Dictionaries, zeros
from mrflow.runtime.data.buffer import Buffer
from mrflow.runtime.data.kernels import grouping
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.key_table import KeyTable
from mrflow.runtime.data.keys import flat_columns, flat_keys


class GroupIds:
    """The group of each row, as a number below `groups`.

    Without `gaps`, every group has a row, in this batch or an earlier one.
    """

    def __init__(self, ids: pl.Series, groups: int, gaps: bool = True) -> None:
        self.ids, self.groups, self.gaps = ids, groups, gaps

    @staticmethod
    def one(rows: int) -> GroupIds:
        return GroupIds(zeros(rows), 1, gaps=not rows)

    @cached_property
    def column(self) -> Column:
        return Column(self.ids)

    def where(self, kept: pl.Series) -> GroupIds:
        """Those of some of the rows."""
        return GroupIds(self.ids.filter(kept), self.groups)

    def arranged(self) -> tuple[pl.Series, pl.Series]:
        """The rows in the order of their groups; and where each group's begin, and then the end."""
        return grouping.by_id(self.column, self.groups)

    def first_rows(self, known: int = 0) -> pl.Series:
        """Of the groups from `known` on, if they were numbered as they were met."""
        return grouping.first_rows(self.column, known)


class Groups:
    """The keys that have been met so far. Nulls are equal."""

    def __init__(self) -> None:
        self._table = KeyTable()
        self._like: list[pl.Series] = []
        # The table cannot give back nested keys or the sign of a zero, so those are kept here.
        self._firsts = Buffer()

    @property
    def count(self) -> int:
        return int(self._table.count)

    @property
    def bytes(self) -> int:
        return self._table.bytes + self._firsts.bytes

    def add(self, columns: Sequence[pl.Series], coded: Dictionaries = NO_DICTIONARIES) -> GroupIds:
        known = self.count
        self._like = self._like or [dictionaries.decoded(c.clear(), coded) for c in columns]
        found = GroupIds(by_keys(self._table.add, columns, coded), self.count, gaps=False)
        kept = [n for n, like in enumerate(self._like) if not _is_plain(like.dtype)]
        if kept and self.count > known:
            rows = found.first_rows(known)
            firsts = (dictionaries.decoded(columns[n][rows], coded).alias(str(n)) for n in kept)
            self._firsts.add(pl.DataFrame(list(firsts)))
        return found

    def keys(self) -> list[pl.Series]:
        """In the order of their ids. It must have some, and takes no more afterwards."""
        flat, at, keys = self._table.keys(), 0, []
        firsts = self._firsts.take() if self._firsts.rows else pl.DataFrame()
        for number, like in enumerate(self._like):
            keys.append(
                (flat[at] if _is_plain(like.dtype) else firsts[str(number)]).alias(like.name)
            )
            at += len(flat_columns(like))
        return keys


def by_keys(
    ids: Callable[[list[pl.Series]], pl.Series],
    columns: Sequence[pl.Series],
    coded: Dictionaries = NO_DICTIONARIES,
) -> pl.Series:
    """Gives a key table each repeated key just once, where the repeats are known."""
    # A table is as quick with one integer.
    quick = len(columns) == 1 and not coded and columns[0].dtype.is_integer()
    known = None if quick else dictionaries.repeats(columns, coded)
    rows = columns if known is None else [column[known.firsts] for column in columns]
    found = ids(flat_keys(dictionaries.decoded(column, coded) for column in rows))
    if known is None:
        return found
    if found.dtype == pl.Boolean or found.has_nulls():
        return found[known.spread()]
    return known.spread(Column(found))


def _is_plain(dtype: pl.DataType) -> bool:
    return dtype in (pl.Int64, pl.Int32, pl.UInt32, pl.String, pl.Binary, pl.Boolean) or (
        dtype.is_temporal() or dtype.is_decimal() or dtype == pl.Int128
    )


def ids_of(columns: Sequence[pl.Series]) -> GroupIds:
    """For the rows of one batch."""
    table = KeyTable()
    return GroupIds(table.add(flat_keys(columns)), table.count, gaps=False)
