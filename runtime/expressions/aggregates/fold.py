"""Runs aggregates over the groups of one frame: rows to states, states to states, to results."""

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data import kernels
from mrflow.runtime.data.batches import col, hidden, pick
from mrflow.runtime.expressions.aggregates.base import ROWS, Aggregate

_ONE_GROUP = hidden("all")


@frozen
class Measure:
    """An aggregate of one column. Without a column, it counts rows."""

    name: str
    aggregate: Aggregate
    column: str | None

    def partial(self, rows: pl.DataFrame) -> list[pl.Expr]:
        if self.column is None:
            return [ROWS]
        return self.aggregate.partial_for(col(self.column), rows[self.column])

    def merge(self, state: list[pl.Series]) -> list[pl.Expr]:
        parts = [col(part.name) for part in state]
        if self.aggregate.additive and not any(part.has_nulls() for part in state):
            return [part.sum() for part in parts]
        return self.aggregate.merge(parts)


@frozen
class Fold:
    """Aggregates by key. A frame of states has the keys, then each measure's state columns."""

    keys: tuple[str, ...]
    measures: tuple[Measure, ...]

    def partial(self, rows: pl.DataFrame, in_order: bool = False) -> pl.DataFrame:
        states = [measure.partial(rows) for measure in self.measures]
        return self._settle(self._group(rows, states, in_order), merged=False)

    @property
    def adds_by_one_key(self) -> bool:
        """Whether its states could be kept in arrays, with a slot for each key."""
        return len(self.keys) == 1 and all(m.aggregate.additive for m in self.measures)

    def merge(self, states: pl.DataFrame) -> pl.DataFrame:
        if self.adds_by_one_key and kernels.pays(int(states.estimated_size())):
            from mrflow.runtime.expressions.aggregates.dense import added_up

            if (sums := added_up(states)) is not None:
                return sums
        merged = [m.merge(_state(states, n)) for n, m in enumerate(self.measures)]
        return self._settle(self._group(states, merged, in_order=False), merged=True)

    def lift(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        """A state for each row, or None if some aggregate has no cheap one."""
        states = []
        for m in self.measures:
            one = [pl.lit(1, pl.Int64)]
            if (state := one if m.column is None else m.aggregate.lift(col(m.column))) is None:
                return None
            states.append(state)
        named = _named(states)
        lifted = rows.with_columns(named) if named else rows
        return pick(lifted, [*self.keys, *(state.meta.output_name() for state in named)])

    def counting_from_one(self, states: pl.DataFrame) -> pl.DataFrame:
        """Adds the state of a last measure that counts, so that a merge counts the states."""
        name = hidden(f"s{len(self.measures) - 1}.0")
        return states.hstack([pl.Series(name, [1]).new_from_index(0, states.height)])

    def finish(self, states: pl.DataFrame) -> pl.DataFrame:
        results = [
            m.aggregate.finish(_state(states, n)).alias(m.name) for n, m in enumerate(self.measures)
        ]
        return pick(states, self.keys).hstack(results)

    def of_nothing(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The state of a group without rows, given any frame with the rows' columns."""
        nulls = rows.clear(1) if rows.width else pl.DataFrame(height=1)
        states = [
            [pl.lit(0, pl.Int64)] if m.column is None else m.aggregate.partial(col(m.column))
            for m in self.measures
        ]
        return self._settle(self._group(nulls, states, in_order=False), merged=False)

    def _group(
        self, frame: pl.DataFrame, states: Sequence[list[pl.Expr]], in_order: bool
    ) -> pl.DataFrame:
        query = frame.lazy()
        if not self.keys:
            query = query.with_columns(pl.lit(True).alias(_ONE_GROUP))
        keys = [col(key) for key in self.keys or (_ONE_GROUP,)]
        grouped = query.group_by(keys, maintain_order=in_order).agg(_named(states)).collect()
        return grouped if self.keys else grouped.drop(_ONE_GROUP)

    def _settle(self, states: pl.DataFrame, merged: bool) -> pl.DataFrame:
        columns: list[pl.Series] = []
        for n, m in enumerate(self.measures):
            state = m.aggregate.settle(_state(states, n), merged)
            columns += [part.alias(hidden(f"s{n}.{i}")) for i, part in enumerate(state)]
        return pick(states, self.keys).hstack(columns)


def _named(states: Sequence[list[pl.Expr]]) -> list[pl.Expr]:
    return [
        part.alias(hidden(f"s{n}.{i}"))
        for n, state in enumerate(states)
        for i, part in enumerate(state)
    ]


def _state(states: pl.DataFrame, measure: int) -> list[pl.Series]:
    prefix = hidden(f"s{measure}.")
    return [states[name] for name in states.columns if name.startswith(prefix)]
