"""Joins a task's rows with a side input, without a shuffle."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.io.base import RuntimeFilter
from mrflow.runtime.operators.in_place import Gatherer
from mrflow.runtime.operators.join.ordered import OrderedTable
from mrflow.runtime.operators.join.reducer import JoinReducer
from mrflow.runtime.operators.join.table import RIGHT, JoinTable
from mrflow.runtime.operators.sides import BroadcastInput, Side
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step
from mrflow.runtime.shuffle.rows import Rows


@frozen
class MapSideJoin(Step):
    """Joins the task's rows with a side that holds all of their matches."""

    join: JoinReducer
    position: int  # Of the pushed rows in the join.
    side: Side
    scanned_as: tuple[str, ...] = ()  # The task's scan may drop the rows whose keys do not match.

    @property
    def reads(self) -> tuple[str, ...]:
        return self.side.reads

    @property
    def regroups(self) -> bool:
        return True

    def open(self, context: Context, then: Operator) -> Operator:
        rows = self.side.rows(context)
        fits = rows.fits or rows.bytes <= context.settings.table_memory
        if fits and not (self.join.nearest and self.position == RIGHT):
            prober = _Prober(self, rows, context, then)
            context.filters += self._runtime_filters(prober)
            return prober
        return Gatherer(self.join, [rows], self.position, context, then)

    def _runtime_filters(self, prober: _Prober) -> list[RuntimeFilter]:
        """One integer of a longer key is far quicker to test, and may be all that it takes."""
        names, schema = self.scanned_as, self.join.schemas[self.position]
        keys = self.join.keys[self.position] if len(names) > 1 else ()
        integers = [n for n, key in enumerate(keys) if schema[key].dtype.is_integer()]
        parts = [_MatchingInPart(names[n], n, prober) for n in integers]
        return [*parts, _Matching(names, prober)] if names else []

    def __str__(self) -> str:
        early = ", tested in the scan" if self.scanned_as else ""
        return f"{self.join} with {self.side}{early}"


class _Prober(Relay):
    def __init__(self, step: MapSideJoin, rows: Rows, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._step = step
        self._rows = rows
        self._context = context

    def push(self, batch: Batch) -> None:
        for joined in self.table.probe(batch.frame, self._context.bad):
            self.then.push(joined)

    def finish(self) -> None:
        if self._step.join.tracks(1 - self._step.position):
            for batch in self.table.leftovers():
                self.then.push(batch)
        super().finish()

    @cached_property
    def table(self) -> JoinTable | OrderedTable:
        step, context = self._step, self._context
        # A broadcast side is the same in every task, and no probe changes it.
        memo = context.memo if isinstance(step.side, BroadcastInput) else {}
        if step not in memo:
            memo[step] = step.join.hold(self._rows, 1 - step.position)
        table: JoinTable | OrderedTable = memo[step]
        return table


class _Matching(RuntimeFilter):
    def __init__(self, columns: tuple[str, ...], prober: _Prober) -> None:
        self.columns, self._prober = columns, prober

    def bounds(self) -> tuple[Any, Any]:
        return self._prober.table.key_bounds

    def passes(self, columns: list[pl.Series]) -> pl.Series:
        return self._prober.table.contains(columns, surely=False)


class _MatchingInPart(RuntimeFilter):
    def __init__(self, column: str, part: int, prober: _Prober) -> None:
        self.columns, self._part, self._prober = (column,), part, prober

    def bounds(self) -> tuple[Any, Any]:
        return None, None

    def passes(self, columns: list[pl.Series]) -> pl.Series:
        return self._prober.table.values_of_key(self._part).contains(columns, False)
