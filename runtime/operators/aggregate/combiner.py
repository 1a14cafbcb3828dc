"""The combiner, which folds a mapper's rows into one state for each key."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Batch, shown
from mrflow.runtime.data.buffer import sliced
from mrflow.runtime.data.dictionaries import decoded
from mrflow.runtime.expressions.aggregates.fold import Fold, GroupTable
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step

_WORTHWHILE, _HOPELESS = 0.6, 0.95  # States per row.
# Wide states cost more to move, and a task has too few such rows for many keys to come again.
_WIDE_BYTES, _HOPELESS_IF_WIDE = 160, 0.8


@frozen
class Combine(Step):
    """Gives states for rows. It steps aside when it finds that it removes few rows."""

    fold: Fold

    @property
    def regroups(self) -> bool:
        return True

    def coded_keys(self, later: Mapping[str, str]) -> Mapping[str, str]:
        measured = {measure.column for measure in self.fold.measures}
        return {key: key for key in self.fold.keys if key not in measured}

    def growth(self, before: int) -> int:
        return 1

    def open(self, context: Context, then: Operator) -> Operator:
        return _Combiner(self.fold, context, then)

    def __str__(self) -> str:
        return f"Combine({', '.join(map(shown, self.fold.keys)) or 'ALL'})"


class _Combiner(Relay):
    def __init__(self, fold: Fold, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._fold = fold
        self._context = context
        self._table = GroupTable(fold)
        self._rows = 0  # That the table has taken.
        self._aside = False

    def push(self, batch: Batch) -> None:
        given, keys = batch.dictionaries or {}, self._context.coded_keys
        coded = {keys[name]: entries for name, entries in given.items()}
        if self._aside and (lifted := self._fold.lift(batch.frame)) is not None:
            states = pl.DataFrame([decoded(each, coded) for each in lifted]) if coded else lifted
            self.then.push(Batch(states))
            return
        self._table.add(batch.frame, coded)
        self._rows += batch.frame.height
        # Early on most keys are new anyway, so it takes nearly all of them to give up then.
        size = self._table.bytes
        full = size >= self._context.settings.table_memory
        tried = self._rows >= thresholds.combiner_trial_rows and not self._aside
        wide = size > _WIDE_BYTES * self._table.count
        most = _WORTHWHILE if full else _HOPELESS_IF_WIDE if wide else _HOPELESS
        if tried and self._table.count > most * self._rows:
            self._aside = self._context.measurements.stepped_aside = full = True
        if full:
            self._flush()

    def finish(self) -> None:
        if self._rows:
            self._flush()
        super().finish()

    def _flush(self) -> None:
        states, self._table, self._rows = self._table.states(), GroupTable(self._fold), 0
        for frame in sliced(states):
            self.then.push(Batch(frame))
