"""Keeps only the first rows of a sort in each mapper, so that few are shuffled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, hidden, pick
from mrflow.runtime.data.buffer import Buffer, concat
from mrflow.runtime.data.keys import SortKey, bounds, has_whole_prefixes, order_of, prefixes, sort
from mrflow.runtime.data.packed import compacted
from mrflow.runtime.io.base import RuntimeFilter
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step

_MOST_LEADERS = 10_000
_TASK = hidden("task")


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


class _Leaders:
    """The keys of the best rows that the tasks of one process have seen."""

    def __init__(self, step: TopN) -> None:
        self._step = step
        self._keys: pl.DataFrame | None = None
        self.bar: pl.DataFrame | None = None  # A row that sorts after this one has lost.

    def update(self, task: int, best: pl.DataFrame) -> None:
        """`best` is in order, and replaces what the task gave before, in any attempt."""
        count, keys = self._step.count, pick(best, dict.fromkeys(k.name for k in self._step.keys))
        if count <= _MOST_LEADERS:
            keys = keys.hstack([pl.Series(_TASK, [task]).new_from_index(0, keys.height)])
            others = [] if self._keys is None else [self._keys.filter(self._keys[_TASK] != task)]
            keys = self._keys = compacted(
                sort(concat([*others, keys]), self._step.keys).head(count)
            )
        if 0 < count == keys.height:
            self.bar = compacted(keys.tail(1))


class _TopRows(Relay):
    def __init__(self, step: TopN, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._step, self._task = step, context.attempt.task
        self._limit = context.settings.operator_memory
        self._rows = Buffer()
        self._unsorted = 0
        # The rows of a scan are the same in every attempt, so what beat them in one task beats
        # them for good. But a cached task must depend on its own input alone.
        memo = context.memo if step.scanned_as and not context.settings.cache else {}
        self._leaders: _Leaders = memo.setdefault(step, _Leaders(step))

    @property
    def bar(self) -> pl.DataFrame | None:
        return self._leaders.bar

    def push(self, batch: Batch) -> None:
        frame = batch.frame
        if self.bar is not None:
            frame = frame.filter(_may_precede(frame, self.bar, self._step.keys))
        self._rows.add(frame)
        self._unsorted += frame.height
        if self._rows.bytes >= self._limit:
            self.then.push(Batch(self._best()))
        elif 2 * self._unsorted > self._step.count and self._is_worth_sorting:
            self._rows.add(self._best(), alone=True)

    def finish(self) -> None:
        if self._rows.rows:
            self.then.push(Batch(self._best()))
        super().finish()

    @property
    def _is_worth_sorting(self) -> bool:
        return self._step.count <= max(self._rows.rows, _MOST_LEADERS)

    def _best(self) -> pl.DataFrame:
        worth_sorting, keys = self._is_worth_sorting, self._step.keys
        rows, self._unsorted = self._rows.take(), 0
        if not worth_sorting:
            return rows
        order = order_of((rows[key.name] for key in keys), (key.descending for key in keys))
        rows = rows[order.head(self._step.count)]
        self._leaders.update(self._task, rows)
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
