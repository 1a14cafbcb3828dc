"""Keeps only the first rows of a sort in each mapper, so that few are shuffled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.data.buffer import Buffer
from mrflow.runtime.data.keys import SortKey, bounds, has_whole_prefixes, order_of, prefixes
from mrflow.runtime.data.packed import compacted
from mrflow.runtime.io.base import RuntimeFilter
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step


@frozen
class TopN(Step):
    """The first `count` rows by some keys, in any order, and perhaps more if they are many."""

    keys: tuple[SortKey, ...]
    count: int
    scanned_as: tuple[str, ...] = ()  # The task's scan may drop rows by the first key.
    sees_all: bool = False  # No step between the two drops a row.

    @property
    def regroups(self) -> bool:
        return True

    def open(self, context: Context, then: Operator) -> Operator:
        best = _TopRows(self, context, then)
        context.filters += [_Contending(self, best)] if self.scanned_as else []
        return best

    def __str__(self) -> str:
        return f"TopN({self.count} by {', '.join(map(str, self.keys))})"


class _TopRows(Relay):
    def __init__(self, step: TopN, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._step = step
        self._limit = context.settings.operator_memory
        self._rows = Buffer()
        # The rows of a scan are the same in every attempt, so what beat them in one task beats
        # them for good. But a cached task must depend on its own input alone.
        lasts = step.scanned_as and not context.settings.cache
        self._bars = context.memo if lasts else {}

    @property
    def bar(self) -> pl.DataFrame | None:
        """A row that sorts after this one has lost."""
        return self._bars.get(self._step)

    def push(self, batch: Batch) -> None:
        frame = batch.frame
        if self.bar is not None:
            frame = frame.filter(_may_precede(frame, self.bar, self._step.keys))
        self._rows.add(frame)
        if self._rows.bytes >= self._limit:
            self.then.push(Batch(self._best()))
        elif self._rows.rows >= self._step.count + max(self._step.count // 2, 1):
            self._rows.add(self._best(), alone=True)

    def finish(self) -> None:
        if self._rows.rows:
            self.then.push(Batch(self._best()))
        super().finish()

    def _best(self) -> pl.DataFrame:
        rows = self._rows.take()
        if rows.height <= self._step.count:
            return rows
        keys = self._step.keys
        order = order_of((rows[key.name] for key in keys), (key.descending for key in keys))
        rows = rows[order.head(self._step.count)]
        self._bars[self._step] = compacted(rows.tail(1)) if rows.height else None
        return rows


class _Contending(RuntimeFilter):
    keeps_nulls = True

    def __init__(self, step: TopN, best: _TopRows) -> None:
        self.columns, self._key, self._count = step.scanned_as, step.keys[0], step.count
        self.seeks = ("high" if self._key.descending else "low") if step.sees_all else None
        self._best = best
        self._seen: pl.DataFrame | None = None  # The last bar of the step.
        self._bar: pl.DataFrame | None = None  # The first key alone, of that or of a preview.
        self._bound: Any = None

    def preview(self, values: pl.Series) -> None:
        if 0 < self._count <= len(values):
            self._tighten(values, self._count)

    def bounds(self) -> tuple[Any, Any]:
        self._follow()
        return (self._bound, None) if self._key.descending else (None, self._bound)

    def passes(self, columns: list[pl.Series]) -> pl.Series | None:
        self._follow()
        if self._bar is None:
            return None
        return _may_precede(columns[0].to_frame(self._key.name), self._bar, [self._key])

    def _follow(self) -> None:
        if (bar := self._best.bar) is not None and bar is not self._seen:
            self._seen, values = bar, bar[self._key.name]
            self._tighten(values if self._bar is None else pl.concat([values, *self._bar]), 1)

    def _tighten(self, values: pl.Series, place: int) -> None:
        """Makes a bar of the value that has this place, from 1."""
        value = values[order_of([values], [self._key.descending]).slice(place - 1, 1)]
        self._bar, self._bound = value.to_frame(self._key.name), bounds(value)[0]


def _may_precede(frame: pl.DataFrame, bar: pl.DataFrame, keys: Sequence[SortKey]) -> pl.Series:
    """By the prefixes of the keys, for as long as those are the whole of the values."""
    key, *rest = keys
    values = frame[key.name]
    own, limit = prefixes(values, key.descending), prefixes(bar[key.name], key.descending)
    whole = has_whole_prefixes(values.dtype)
    if (
        rest
        and whole
        and not (values.has_nulls() or bar[key.name].has_nulls())
        and (tied := own == limit).any()
    ):
        return (own < limit) | (tied & _may_precede(frame, bar, rest))
    return own <= limit
