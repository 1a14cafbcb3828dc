"""Runs aggregates over groups: rows become states, states are merged, and then give results."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import NO_DICTIONARIES, Dictionaries, hidden, pick
from mrflow.runtime.data.groups import GroupIds, Groups
from mrflow.runtime.expressions.aggregates.accumulators import Counter
from mrflow.runtime.expressions.aggregates.base import Aggregate


@frozen
class Measure:
    """An aggregate of one column. Without a column, it counts rows."""

    name: str
    aggregate: Aggregate
    column: str | None


@frozen
class Fold:
    """Aggregates by key. A frame of states has the keys, then each measure's state columns."""

    keys: tuple[str, ...]
    measures: tuple[Measure, ...]

    def partial(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The states of some rows, at least one, in the order in which their keys are met."""
        (table := GroupTable(self)).add(rows)
        return table.states()

    def merge(self, states: pl.DataFrame) -> pl.DataFrame:
        (table := GroupTable(self)).merge(states)
        return table.states()

    def lift(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        """A state for each row, or None if some aggregate has no cheap one."""
        named: dict[str, pl.Expr | pl.Series] = {}
        for n, m in enumerate(self.measures):
            one = [pl.lit(1, pl.Int64)]
            state = one if m.column is None else m.aggregate.lift_column(rows[m.column])
            if state is None:
                return None
            named |= {_state_name(n, i): part for i, part in enumerate(state)}
        return pick(rows.with_columns(**named) if named else rows, [*self.keys, *named])

    def finish(self, states: pl.DataFrame) -> pl.DataFrame:
        pairs = zip(self.measures, _by_measure(states, len(self.keys)), strict=False)
        results = [m.aggregate.finish(state).alias(m.name) for m, state in pairs]
        return pick(states, self.keys).hstack(results)

    def of_nothing(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The state of a fold without keys over no rows, given any frame with the rows' columns."""
        return self.partial(rows.clear())


class GroupTable:
    """The states of a fold for all the keys that it has been given, for as long as it lives."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self._groups = Groups()
        self._accumulators = [measure.aggregate.accumulator() for measure in fold.measures]

    @property
    def count(self) -> int:
        return self._groups.count if self._fold.keys else 1

    @property
    def bytes(self) -> int:
        return self._groups.bytes + sum(each.bytes for each in self._accumulators)

    def add(self, rows: pl.DataFrame, coded: Dictionaries = NO_DICTIONARIES) -> GroupIds:
        """The keys that are in `coded` hold codes."""
        groups = self._ids(rows, coded)
        for measure, accumulator in zip(self._fold.measures, self._accumulators, strict=True):
            if measure.column is not None:
                accumulator.add(groups, rows.get_column(measure.column))
            else:
                assert isinstance(accumulator, Counter)
                accumulator.add(groups, None)
        return groups

    def merge(self, states: pl.DataFrame) -> GroupIds:
        groups, parts = self._ids(states), _by_measure(states, len(self._fold.keys))
        for accumulator, state in zip(self._accumulators, parts, strict=True):
            accumulator.merge(groups, state)
        return groups

    def states(self) -> pl.DataFrame:
        """It must have been given rows, and takes no more afterwards."""
        columns = self._groups.keys() if self._fold.keys else []
        for n, accumulator in enumerate(self._accumulators):
            columns += [part.alias(_state_name(n, i)) for i, part in enumerate(accumulator.state())]
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=1)

    def _ids(self, frame: pl.DataFrame, coded: Dictionaries = NO_DICTIONARIES) -> GroupIds:
        if not self._fold.keys:
            return GroupIds.one(frame.height)
        return self._groups.add([frame.get_column(key) for key in self._fold.keys], coded)


def _state_name(measure: int, part: int) -> str:
    return hidden(f"s{measure}.{part}")


def _by_measure(states: pl.DataFrame, keys: int) -> Sequence[list[pl.Series]]:
    found: dict[str, list[pl.Series]] = {}
    for column in states.get_columns()[keys:]:
        found.setdefault(column.name.partition(".")[0], []).append(column)
    return list(found.values())
