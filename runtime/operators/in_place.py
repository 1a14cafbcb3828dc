"""Runs a reducer without a shuffle, because the task already has all the rows of its keys."""

from __future__ import annotations

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.operators.reducer import Reducer
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step
from mrflow.runtime.shuffle.rows import Rows, Spool


@frozen
class MapSideReduce(Step):
    """Runs a reducer on the rows of the task, which holds all that belong together."""

    reducer: Reducer

    @property
    def regroups(self) -> bool:
        return True

    def open(self, context: Context, then: Operator) -> Operator:
        return Gatherer(self.reducer, [], 0, context, then)

    def __str__(self) -> str:
        return f"{self.reducer} in place"


class Gatherer(Relay):
    def __init__(
        self, reducer: Reducer, others: list[Rows], position: int, context: Context, then: Operator
    ) -> None:
        super().__init__(then)
        self._reducer = reducer
        self._sides = others
        self._position = position
        self._context = context
        self._spool = Spool(context)

    def push(self, batch: Batch) -> None:
        self._spool.add(batch.frame)

    def finish(self) -> None:
        self._sides.insert(self._position, self._spool.close())
        for batch in self._reducer.reduce(self._sides, self._context):
            self.then.push(batch)
        self._sides, self._spool = [], Spool(self._context)  # Later steps need the memory.
        super().finish()
