"""A function that takes an `Iterator`, as an aggregate and a call around it.

While a key fits in memory the aggregate only gathers its values, and the call runs the function as
it would any other. For a larger key the aggregate runs it, and the call passes the result on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import STRING, Bag, Tuple, Type
from mrflow.runtime.core.user_errors import Fault
from mrflow.runtime.expressions.aggregates.accumulators import Accumulator, Gatherer
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Checked, Expr
from mrflow.runtime.functions.series import nulls
from mrflow.runtime.udf import sandbox
from mrflow.runtime.udf.calls import Results, RowFunction
from mrflow.runtime.udf.running import Watched
from mrflow.runtime.udf.to_python import stream, to_python


@frozen
class Streamed(Aggregate):
    """Its argument is an element or, if `packed`, a tuple of that and the `carried` arguments."""

    function: RowFunction
    position: int  # Of the bag among the function's arguments.
    constants: tuple[tuple[int, Expr], ...]  # Other arguments, by position.
    carried: tuple[int, ...]  # The positions of the rest, which are the same in each value.
    packed: bool

    name = "STREAM"
    combines = False
    ordered = True
    streams = True
    volatile = True

    @property
    def type(self) -> Tuple:
        bag = self.function.arguments[self.position]
        return Tuple.of([("values", bag), ("streamed", self._outcome)])

    @property
    def _outcome(self) -> Tuple:
        return Tuple.of([("result", self.function.type), ("cause", STRING), ("detail", STRING)])

    def accumulator(self) -> Accumulator:
        return Gatherer()

    def finish(self, state: list[pl.Series]) -> pl.Series:
        bags = state[0].list.eval(pl.element().struct[0]) if self.packed else state[0]
        return self._struct(bags, nulls(self._outcome.dtype, len(bags)))

    def stream(self, values: Iterable[pl.Series]) -> pl.Series:
        try:
            (results,) = sandbox.piped(self.function.code, self._run, values)
        except sandbox.Crash as crash:
            results = Results.failed(self.function.type, crash.fault)
        outcome = pl.DataFrame(
            dict(zip(self._outcome.names, (results.values, *results.texts()), strict=True))
        )
        return self._struct(nulls(self.type["values"].dtype, 1), outcome.to_struct())

    def _struct(self, values: pl.Series, streamed: pl.Series) -> pl.Series:
        return pl.DataFrame({"values": values, "streamed": streamed}).to_struct()

    def _run(self, pieces: Iterator[pl.Series]) -> Iterator[Results]:
        function, source = self.function, Watched(filter(len, pieces))
        _, shapes = function.code.load()
        constants = {str(n): expr for n, expr in self.constants}
        given = list(evaluate(pl.DataFrame(height=1), constants).frame) if constants else []
        others = dict(zip((n for n, _ in self.constants), given, strict=True))
        elements = iter(source)
        if self.packed:
            first = next(elements)
            others.update(zip(self.carried, first.head(1).struct.unnest()[:, 1:], strict=True))
            elements = (piece.struct[0] for piece in chain([first], elements))
        if any(c.has_nulls() and not function.nullable[n] for n, c in others.items()):
            yield Results(nulls(function.type.dtype, 1))
            return
        arguments: list[list[Any]] = [
            to_python(others[n], type_, shapes[n])
            if n in others
            else [shapes[n].python(stream(elements, _element(type_), shapes[n].part()))]
            for n, type_ in enumerate(function.arguments)
        ]
        results = function.call(arguments, 1)
        if source.error is not None:
            raise source.error
        yield results

    def __str__(self) -> str:
        return self.function.code.name


@frozen
class AfterStreamed:
    """The kernel of the call, which is given the aggregate's result in place of the bag."""

    function: RowFunction
    position: int

    def __call__(self, *columns: pl.Series) -> pl.Series | Checked:
        arguments = list(columns)
        arguments[self.position], streamed = columns[self.position].struct.unnest()
        if streamed.null_count() == len(streamed):
            return self.function(*arguments)
        waiting = streamed.is_null()
        called = self.function.run([c.filter(waiting) for c in arguments]).spread(waiting)
        result, cause, detail = streamed.struct.unnest()
        faults = {n: Fault(cause[n], detail[n]) for n in cause.is_not_null().arg_true()}
        return Results(called.values.zip_with(waiting, result), called.faults | faults).checked()


def _element(bag: Type) -> Type:
    assert isinstance(bag, Bag)
    return bag.element
