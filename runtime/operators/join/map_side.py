"""Joins a task's rows with a side input, without a shuffle."""

from __future__ import annotations

from functools import cached_property

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.data.buffer import Buffer
from mrflow.runtime.operators.in_place import Gatherer
from mrflow.runtime.operators.join.reducer import JoinReducer
from mrflow.runtime.operators.join.table import JoinTable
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
        if rows.fits:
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
        self._waiting = Buffer()
        # Polars builds its hash table on every call, so batches wait until they outweigh it.
        self._enough = min(
            max(thresholds.batch_bytes, 4 * rows.bytes), context.settings.operator_memory
        )
        self._sifts = isinstance(
            step.side, BroadcastInput
        )  # A partition or a range mostly has its matches.

    def push(self, batch: Batch) -> None:
        frame = batch.frame
        if self._sifts and (kept := self._table.sift(frame)) is not None:
            frame, self._sifts = kept, 2 * kept.height <= frame.height
        self._waiting.add(frame)
        waiting = self._waiting.bytes
        if waiting >= self._enough or (
            waiting >= thresholds.least_probe_bytes and self._table.indexed
        ):
            self._probe()

    def finish(self) -> None:
        if self._waiting.rows:
            self._probe()
        if self._step.join.tracks(1 - self._step.position):
            for batch in self._table.leftovers():
                self.then.push(batch)
        super().finish()

    @cached_property
    def _table(self) -> JoinTable:
        step, context = self._step, self._context
        # A broadcast side is the same in every task, and no probe changes it.
        memo = context.memo if isinstance(step.side, BroadcastInput) else {}
        if step not in memo:
            memo[step] = step.join.hold(self._rows, 1 - step.position, context)
        table: JoinTable = memo[step]
        return table

    def _probe(self) -> None:
        for batch in self._table.probe(self._waiting.take()):
            self.then.push(batch)
