"""A class with `add`, `merge` and `result`, as an aggregate and a call around it.

The state of a key is its pickled instance or, once something has raised, the pickled `Fault`. The
call reports that fault, as an aggregate itself may not fail.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BYTES, Bag, Type
from mrflow.runtime.core.user_errors import Fault, raised, user_errors
from mrflow.runtime.data.groups import GroupIds
from mrflow.runtime.expressions.aggregates.accumulators import Accumulator, Gatherer
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.functions.values.shapes import Shape
from mrflow.runtime.udf.calls import Columns, PerRow, Results, typed
from mrflow.runtime.udf.code import Code
from mrflow.runtime.udf.running import running
from mrflow.runtime.udf.shipping.states import States
from mrflow.runtime.udf.to_python import to_python


@frozen
class Combined(Aggregate):
    code: Code
    argument: Type
    spread: bool  # The argument is a tuple of what `add` takes.
    options: tuple[Any, ...]  # For the constructor.

    name = "PYTHON"
    volatile = True

    @property
    def type(self) -> Type:
        return BYTES

    def accumulator(self) -> Accumulator:
        return _Instances(self)

    def folded(self, state: list[pl.Series], merged: bool) -> list[pl.Series]:
        """The state of each bag of values, or of each bag of states."""
        routine = _Merge(self.code, BYTES) if merged else _Add(self.code, BYTES, self)
        results = routine.run(state)
        if not results.faults:
            return [results.values]
        states, dump = results.values.to_list(), States(self.code).dump
        for row, fault in results.faults.items():
            states[row] = dump(fault)
        return [pl.Series(states, dtype=pl.Binary)]

    def __str__(self) -> str:
        return self.code.name


class _Instances(Gatherer):
    """Gathers each group's values or states, so that Python then takes a group at a time."""

    def __init__(self, aggregate: Combined) -> None:
        super().__init__()
        self._aggregate, self._merged = aggregate, False

    def merge(self, groups: GroupIds, state: list[pl.Series]) -> None:
        self._merged = True
        self.add(groups, state[0])

    def state(self) -> list[pl.Series]:
        return self._aggregate.folded(super().state(), self._merged)


@frozen
class _Add(PerRow):
    """Bags of values to states."""

    aggregate: Combined

    def apply(self, columns: Columns) -> Results:
        cls, (element,) = self.code.load()
        shape = Shape("bag", iter, (element,))
        bags = to_python(columns[0], Bag(self.aggregate.argument), shape)
        with running(self.code.name, int(columns[0].list.len().sum())):
            instances = [self._folded(cls, bag) for bag in bags]
        return _packed(States(self.code), instances)

    def _folded(self, cls: type, bag: Iterator[Any]) -> Any:
        value = nothing = object()
        try:
            instance = cls(*self.aggregate.options)
            add = instance.add
            if self.aggregate.spread:
                for value in bag:
                    add(*value)
            else:
                for value in bag:
                    add(value)
        except user_errors() as error:
            if value is nothing:
                return raised(self.code.name, error)
            given: Any = value if self.aggregate.spread else [value]
            return raised(f"{self.code.name}.add", error, given)
        return instance


@frozen
class _Merge(PerRow):
    """Bags of states to states."""

    def apply(self, columns: Columns) -> Results:
        groups = to_python(columns[0], Bag(BYTES), Shape())
        states = States(self.code)
        with running(self.code.name, calls=0):
            merged = [g[0] if len(g) == 1 else self._merged(map(states.load, g)) for g in groups]
        return _packed(states, merged)

    def _merged(self, instances: Iterator[Any]) -> Any:
        name, whole = f"{self.code.name}.merge", None
        try:
            for instance in instances:
                if isinstance(instance, Fault):
                    return instance
                if whole is None:
                    whole = instance
                elif type(returned := whole.merge(instance)) is type(whole):
                    whole = returned
        except user_errors() as error:
            return raised(name, error)
        return whole


@frozen
class Conclude(PerRow):
    """States to results: the kernel of the call."""

    def apply(self, columns: Columns) -> Results:
        values: list[Any] = []
        faults: dict[int, Fault] = {}
        load = States(self.code).load
        with running(self.code.name, calls=0):
            for row, state in enumerate(columns[0].to_list()):
                values.append(None)
                try:
                    if isinstance(instance := state and load(state), Fault):
                        faults[row] = instance
                    elif state is not None:
                        result = instance.result()
                        values[row] = list(result) if hasattr(result, "__next__") else result
                except user_errors() as error:
                    faults[row] = raised(f"{self.code.name}.result", error)
        return typed(self.code.name, values, self.type, faults)


def _packed(states: States, instances: list[Any]) -> Results:
    """Bytes among the instances are states already."""
    packed = [each if type(each) is bytes else states.dump(each) for each in instances]
    return Results(pl.Series(packed, dtype=pl.Binary))
