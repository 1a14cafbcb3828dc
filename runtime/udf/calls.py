"""Columns of arguments in, `Results` out: the calls of row, generator and batch functions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from itertools import chain, pairwise, repeat
from typing import Any

import polars as pl

from mrflow.runtime.core import counters
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import (
    INTEGERS,
    JSON,
    Bag,
    Schema,
    Type,
    Vector,
    exposed,
    holds_vector,
)
from mrflow.runtime.core.user_errors import Fault, brief, raised, user_errors
from mrflow.runtime.data.batches import spread
from mrflow.runtime.data.buffer import serialized
from mrflow.runtime.expressions.tree import Checked
from mrflow.runtime.functions.cast_kernels import to_vector
from mrflow.runtime.functions.codecs import parse
from mrflow.runtime.functions.series import nulls
from mrflow.runtime.functions.values.from_python import from_python
from mrflow.runtime.udf import hosting, sandbox
from mrflow.runtime.udf.code import Code
from mrflow.runtime.udf.patience import side_by_side
from mrflow.runtime.udf.running import running
from mrflow.runtime.udf.to_python import AT_ONCE, to_python

Columns = Sequence[pl.Series]  # At least one: a function without arguments gets a column of nulls.

_ISOLATED_ROWS = 512
_FIRST_SLICE = 8
_HOPELESS = 200  # Rows in a row that a batch function fails on before it is given up.


@frozen
class Results:
    values: pl.Series
    faults: dict[int, Fault] = field(default_factory=dict)

    @staticmethod
    def failed(type_: Type, fault: Fault) -> Results:
        """Of one row."""
        return Results(nulls(type_.dtype, 1), {0: fault})

    @staticmethod
    def joined(parts: Sequence[Results], type_: Type) -> Results:
        faults, start = {}, 0
        for part in parts:
            faults.update({start + row: fault for row, fault in part.faults.items()})
            start += len(part.values)
        values = [part.values.alias("") for part in parts] or [nulls(type_.dtype, 0)]
        return Results(pl.concat(values, rechunk=True), faults)

    def spread(self, present: pl.Series) -> Results:
        """For all rows, given those that these results are for."""
        rows = present.arg_true().to_list() if self.faults else []
        return Results(spread(self.values, present), {rows[n]: f for n, f in self.faults.items()})

    def texts(self) -> tuple[pl.Series, pl.Series]:
        """The cause and the detail of each row."""
        cause, detail = (nulls(pl.String(), len(self.values)) for _ in range(2))
        if self.faults:
            rows = sorted(self.faults)
            cause.scatter(rows, pl.Series([self.faults[n].cause for n in rows], dtype=pl.String))
            detail.scatter(rows, pl.Series([self.faults[n].detail for n in rows], dtype=pl.String))
        return cause, detail

    def checked(self) -> pl.Series | Checked:
        if not self.faults:
            return self.values
        cause, detail = self.texts()
        return Checked(self.values, cause.is_not_null(), cause, detail)


def typed(name: str, values: list[Any], type_: Type, faults: dict[int, Fault]) -> Results:
    column, wrong = from_python(values, type_)
    cause = f"the result of {name} is not of type {type_}"
    return Results(column, {row: Fault(cause, problem) for row, problem in wrong.items()} | faults)


@frozen
class Routine(ABC):
    """Runs the user's code on rows, each of which has a result or a fault of its own."""

    code: Code
    type: Type  # Of the results.

    @abstractmethod
    def compute(self, columns: Columns) -> Results:
        """In this process."""

    def run(self, columns: Columns) -> Results:
        cache = hosting.current().cache
        if cache is None or self.code.obstacle or not len(columns[0]):
            return self._run(columns)
        from mrflow.runtime.udf.remembered import remembered

        return remembered(cache, self, columns, self._run)

    def _run(self, columns: Columns) -> Results:
        if not sandbox.is_isolating():
            return self.compute(columns)
        return Results.joined(list(self._isolated(columns, _ISOLATED_ROWS)), self.type)

    def __call__(self, *columns: pl.Series) -> pl.Series | Checked:
        """As the kernel of a call."""
        return self.run(columns).checked()

    def _isolated(self, columns: Columns, step: int) -> Iterator[Results]:
        """Goes through a slice that crashes again, row by row."""
        start, height = 0, len(columns[0])
        while start < height:
            slices = (_slice(columns, n, step) for n in range(start, height, step))
            try:
                for results in sandbox.piped(self.code, self._compute_each, slices):
                    start += step
                    yield results
            except sandbox.Crash as crash:
                if step == 1:
                    yield Results.failed(self.type, crash.fault)
                else:
                    yield from self._isolated(_slice(columns, start, step), 1)
                start += step

    def _compute_each(self, slices: Iterator[Columns]) -> Iterator[Results]:
        return map(self.compute, slices)

    def _guarded(
        self, columns: Columns, attempt: Callable[[Columns], Results]
    ) -> Iterator[Results]:
        """For work that raises without saying on which row. Only what succeeds is counted."""
        height, fault = len(columns[0]), None
        with counters.tallying(tally := counters.Tally()):
            try:
                results = attempt(columns)
            except RunError:
                raise
            except user_errors() as error:
                fault = raised(self.code.name, error)
                tally.counters.clear()
        counters.current().add(tally)
        if fault is None:
            yield results
        elif height == 1:
            yield Results.failed(self.type, fault)
        else:
            yield from self._searched(columns, attempt)

    def _searched(
        self, columns: Columns, attempt: Callable[[Columns], Results]
    ) -> Iterator[Results]:
        """Goes through rows that failed together in small slices, which grow while none fails."""
        start, clean, height = 0, 0, len(columns[0])
        while start < height:
            step = 1 if height <= _FIRST_SLICE else max(_FIRST_SLICE, clean // _FIRST_SLICE)
            for part in self._guarded(_slice(columns, start, step), attempt):
                clean = 0 if part.faults else clean + len(part.values)
                yield part
            start += step


@frozen
class PerRow(Routine):
    """Works on Python values, a few thousand at a time."""

    def compute(self, columns: Columns) -> Results:
        # Building an argument, such as a dataclass that checks its fields, may raise.
        parts = (part for chunk in _chunks(columns) for part in self._guarded(chunk, self.apply))
        return Results.joined(list(parts), self.type)

    @abstractmethod
    def apply(self, columns: Columns) -> Results: ...


@frozen
class RowFunction(PerRow):
    arguments: tuple[Type, ...]
    nullable: tuple[bool, ...]  # A null for any other argument gives null without a call.
    boxed: tuple[int, ...] = ()  # These arguments come as `box` gives them, the same in each row.

    def run(self, columns: Columns) -> Results:
        needed = [c for c, free in zip(columns, self.nullable, strict=False) if not free]
        present = None
        for column in filter(pl.Series.has_nulls, needed):
            present = column.is_not_null() if present is None else present & column.is_not_null()
        if present is None:
            return super().run(columns)
        return super().run([column.filter(present) for column in columns]).spread(present)

    def apply(self, columns: Columns) -> Results:
        _, shapes = self.code.load()
        count, given = len(columns[0]), list(zip(columns, self.arguments, shapes, strict=False))

        def values(position: int) -> list[Any]:
            column, type_, shape = given[position]
            return to_python(_unboxed(column) if position in self.boxed else column, type_, shape)

        shared = {position: values(position) for position in self.boxed}
        arguments = [shared[n] * count if n in shared else values(n) for n in range(len(given))]
        if not shared:
            return self.call(arguments, count)
        before, tally = repr(shared), counters.current()
        counted = tally.counters.copy()
        results = self.call(arguments, count)
        if repr(shared) == before:
            return results
        # The function changes what the rows share, so each row needs a copy of its own.
        tally.counters.clear()
        tally.counters.update(counted)
        copies = {n: [values(n)[0] for _ in range(count)] for n in shared}
        return self.call([copies.get(n) or values(n) for n in range(len(given))], count)

    def call(self, arguments: list[list[Any]], count: int) -> Results:
        function, name = self.code.function(), self.code.name
        if isinstance(self.type, Bag):
            function = _draining(function)
        if self.code.concurrency > 1:
            return self._call_side_by_side(function, arguments, count)
        values: list[Any] = []
        faults: dict[int, Fault] = {}
        # These loops are as fast as `map`, which would end quietly on a stray StopIteration.
        single = len(arguments) == 1
        tuples = zip(*arguments, strict=True) if arguments else repeat((), count)
        rows = iter(arguments[0]) if single else tuples
        with running(name, count, values):
            while len(values) < count:
                try:
                    if single:
                        for value in rows:
                            values.append(function(value))
                    else:
                        for row in rows:
                            values.append(function(*row))
                except user_errors() as error:
                    given = [column[len(values)] for column in arguments]
                    faults[len(values)] = raised(name, error, given)
                    values.append(None)
        return typed(name, values, self.type, faults)

    def _call_side_by_side(
        self, function: Callable[..., Any], arguments: list[list[Any]], count: int
    ) -> Results:
        name, finished = self.code.name, list[None]()

        def answer(row: tuple[Any, ...]) -> tuple[Any, Fault | None]:
            try:
                return function(*row), None
            except user_errors() as error:
                return None, raised(name, error, row)
            finally:
                finished.append(None)

        rows = zip(*arguments, strict=True) if arguments else repeat((), count)
        with running(name, count, finished):
            answers = list(side_by_side(answer, rows, self.code.concurrency))
        faults = {row: fault for row, (_, fault) in enumerate(answers) if fault}
        return typed(name, [value for value, _ in answers], self.type, faults)


def box(values: pl.Series) -> pl.Series:
    """Each value as bytes, which any number of rows can share without a copy."""
    rows = (values.slice(n, 1) for n in range(len(values)))
    boxes = [None if row.has_nulls() else serialized(row.to_frame()) for row in rows]
    return pl.Series(boxes, dtype=pl.Binary)


def _unboxed(boxes: pl.Series) -> pl.Series:
    first = boxes.head(1)
    return first if first.has_nulls() else pl.read_ipc_stream(first[0]).to_series()


def _draining(function: Callable[..., Any]) -> Callable[..., Any]:
    def drained(*arguments: Any) -> Any:
        bag = function(*arguments)
        return list(bag) if hasattr(bag, "__next__") or type(bag) is list else bag

    return drained


@frozen
class BatchFunction(Routine):
    parameters: Schema  # The series are given their names.
    size: int | None = None  # The most rows in one call.

    def compute(self, columns: Columns) -> Results:
        height, parts = len(columns[0]), list[Results]()
        if height:
            self.code.function()  # It is set up before any threads would race to do that.
        step = self.size or -(-height // self.code.concurrency) or 1
        batches = (
            self._guarded(_slice(columns, n, step), self._call) for n in range(0, height, step)
        )
        if self.code.concurrency > 1:
            with running(self.code.name, calls=0):
                done = list(side_by_side(list, batches, self.code.concurrency))
            return Results.joined(list(chain.from_iterable(done)), self.type)
        for part in chain.from_iterable(batches):
            parts.append(part)
            if len(parts) == _HOPELESS and all(len(p.values) == len(p.faults) == 1 for p in parts):
                self._give_up_if_broken(columns, part.faults[0])
        return Results.joined(parts, self.type)

    def _give_up_if_broken(self, columns: Columns, fault: Fault) -> None:
        """A function that fails without any row would take two calls a row to fail on them all."""
        try:
            with counters.tallying(counters.Tally()):
                self._call(_slice(columns, 0, 0))
        except user_errors() as error:
            if raised(self.code.name, error).cause == fault.cause:
                raise RunError(f"{fault.cause}, whatever its rows\n{fault.detail}") from None

    def _call(self, columns: Columns) -> Results:
        function, name, height = self.code.function(), self.code.name, len(columns[0])
        given = (
            (column.cast(exposed(each.type)) if holds_vector(each.type) else column).alias(
                each.name
            )
            for column, each in zip(columns, self.parameters, strict=True)
        )
        with running(name, calls=1):
            result = function(*given)
            if isinstance(result, pl.Expr):
                result = pl.select(result).to_series()
        if isinstance(result, pl.DataFrame):
            result = result.to_struct()
        elif hasattr(result, "tolist"):  # NumPy and pandas.
            row = (self.type.length,) if isinstance(self.type, Vector) else ()
            plain = getattr(result, "shape", 0) == (height, *row) and result.dtype.kind in "biuf"
            result = pl.Series(result) if plain else result.tolist()
        if not isinstance(result, pl.Series | list) or len(result) != height:
            got = f"{len(result)} values" if isinstance(result, pl.Series | list) else brief(result)
            message = f"the batch function `{name}` returned {got} for {height} rows"
            raise RunError(message, "return a series with one value for each row")
        if isinstance(result, pl.Series) and self.type == JSON and result.dtype == pl.String:
            return _json_texts(name, result)
        if isinstance(result, pl.Series) and (column := _conformed(result, self.type)) is not None:
            return Results(column)
        return typed(name, result if isinstance(result, list) else result.to_list(), self.type, {})


def _json_texts(name: str, texts: pl.Series) -> Results:
    parsed, cause = parse(texts, JSON), f"the result of {name} is not of type json"
    wrong = (parsed.is_null() & texts.is_not_null()).arg_true()
    return Results(parsed, {row: Fault(cause, brief(texts[row])) for row in wrong})


def _conformed(column: pl.Series, type_: Type) -> pl.Series | None:
    """The column in that type, if that takes no look at each value."""
    element = column.dtype.inner if isinstance(column.dtype, pl.Array | pl.List) else None
    if isinstance(type_, Vector) and element is not None and element.is_numeric():
        vectors = to_vector(column.cast(pl.List(element)), type_)
        return vectors if isinstance(vectors, pl.Series) else None
    if column.dtype == type_.dtype and not holds_vector(type_):
        return column
    widens = column.dtype == pl.Float32 and type_.dtype == pl.Float64
    whole = column.dtype.is_integer() and (type_ in INTEGERS or type_.dtype == pl.Float64)
    if widens or whole:
        cast = column.cast(type_.dtype, strict=False)
        if cast.cast(column.dtype, strict=False).equals(column):
            return cast
    return None


def _slice(columns: Columns, start: int, length: int) -> Columns:
    return [column.slice(start, length) for column in columns]


def _chunks(columns: Columns) -> Iterator[Columns]:
    """Slices of about `AT_ONCE` values, counting the elements of bags."""
    height = len(columns[0])
    sizes = [c.list.len().fill_null(0).cast(pl.Int64) for c in columns if c.dtype == pl.List]
    if sizes:
        weight = sum(sizes[1:], sizes[0] + 1)
        ends = weight.cum_sum()
        crosses = ends // AT_ONCE != (ends - weight) // AT_ONCE
        # A big bag has a slice to itself.
        starts = (crosses | (weight.shift(1) > AT_ONCE)).arg_true().to_list()
    else:
        starts = list(range(0, height, AT_ONCE))
    for start, end in pairwise(sorted({0, *starts, height})):
        yield _slice(columns, start, end - start)
