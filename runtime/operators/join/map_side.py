"""Joins a task's rows with a side input, without a shuffle."""

from __future__ import annotations

from functools import cached_property

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch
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
            return _Prober(self, rows, context, then)
        return Gatherer(self.join, [rows], self.position, context, then)

    def __str__(self) -> str:
        return f"{self.join} with {self.side}"


class _Prober(Relay):
    def __init__(self, step: MapSideJoin, rows: Rows, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._step = step
        self._rows = rows
        self._context = context

    def push(self, batch: Batch) -> None:
        for joined in self._table.probe(batch.frame, self._context.bad):
            self.then.push(joined)

    def finish(self) -> None:
        if self._step.join.tracks(1 - self._step.position):
            for batch in self._table.leftovers():
                self.then.push(batch)
        super().finish()

    @cached_property
    def _table(self) -> JoinTable | OrderedTable:
        step, context = self._step, self._context
        # A broadcast side is the same in every task, and no probe changes it.
        memo = context.memo if isinstance(step.side, BroadcastInput) else {}
        if step not in memo:
            memo[step] = step.join.hold(self._rows, 1 - step.position)
        table: JoinTable | OrderedTable = memo[step]
        return table
