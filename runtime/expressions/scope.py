"""Evaluates expressions over one frame: values and error masks come out, and nothing raises.

Each call into Polars has a fixed cost, so a scope builds one lazy query and runs it once. Only an
eager kernel, such as a user's function, makes it run early.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import NamedTuple

import polars as pl

from mrflow.runtime.core import counters
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Site, hidden, pick, places
from mrflow.runtime.expressions.tree import Call, Checked, Column, Expr, Literal, walk

_AS_WRITTEN = pl.QueryOptFlags.none()


def collect(query: pl.LazyFrame) -> pl.DataFrame:
    """Runs a query on one batch. Our own planner has done the optimizing."""
    return query.collect(engine="in-memory", optimizations=_AS_WRITTEN)


@frozen
class Failure:
    """The rows on which one call failed."""

    mask: pl.Expr
    cause: str | pl.Expr
    detail: pl.Expr | None = None
    hint: str | None = None
    site: Site | None = None


@frozen
class Rejection:
    """One row that failed, and the first thing that went wrong on it."""

    row: int
    cause: str
    detail: str | None
    hint: str | None
    site: Site | None


@frozen
class Evaluated:
    frame: pl.DataFrame  # Every row; those that failed hold arbitrary values.
    failed: pl.Series | None  # None if no row did.
    rejections: Iterable[Rejection] = ()


def repeated(roots: Sequence[Expr]) -> frozenset[Expr]:
    """The subtrees that occur more than once, and so are worth keeping."""
    uses = Counter(roots)
    for expr in walk(*roots):
        uses.update(expr.children)
    return frozenset(e for e, n in uses.items() if n > 1 and not isinstance(e, Column | Literal))


class Evaluator:
    """The state of evaluation over one frame."""

    def __init__(self, frame: pl.DataFrame, shared: frozenset[Expr] = frozenset()) -> None:
        self._frame = frame
        self._pending: list[pl.Expr] = []
        self._names = (hidden(f"t{frame.width}.{n}") for n in count())
        self._shared = shared
        # What is kept for a failing expression holds only under the guard that it was made in.
        self._kept: dict[Expr, pl.Expr] = {}
        self._guard: pl.Expr | None = None
        self._failures: list[Failure] = []
        self._warnings: list[Failure] = []
        self.saw_rows = False  # Some value so far depends on the rows of this very frame.

    @property
    def height(self) -> int:
        self.saw_rows = True
        return self._frame.height

    def value(self, expr: Expr) -> pl.Expr:
        if expr not in self._shared:
            return expr.evaluate(self)
        if expr not in self._kept:
            self._kept[expr] = self.share(expr.evaluate(self))
        return self._kept[expr]

    def share(self, value: pl.Expr | pl.Series) -> pl.Expr:
        """Computes a value once, however often the result is mentioned."""
        if isinstance(value, pl.Expr) and value.meta.is_column():
            return value
        name = next(self._names)
        if isinstance(value, pl.Series):
            self.saw_rows = True
            self._frame = self._frame.hstack([value.alias(name)])
        else:
            self._pending.append(value.alias(name))
        return pl.col(name)

    def series(self, *values: pl.Expr) -> list[pl.Series]:
        """Computes values now, at full height."""
        names = [self.share(value).meta.output_name() for value in values]
        self._frame, self._pending = _extended(self._frame, _layers(self._pending)), []
        self.saw_rows = True
        return [self._frame.get_column(name) for name in names]

    @contextmanager
    def narrowing(self) -> Iterator[Callable[[pl.Expr], None]]:
        """Yields a function that confines failures and calls to the rows where a mask holds."""
        guard, kept = self._guard, dict(self._kept)

        def narrow(mask: pl.Expr) -> None:
            self._guard = mask if self._guard is None else self.share(self._guard & mask)

        try:
            yield narrow
        finally:
            self._guard = guard
            self._kept = {e: v for e, v in self._kept.items() if e in kept or self._unguarded(e)}

    def _unguarded(self, expr: Expr) -> bool:
        """Whether its value is the same on every row under any guard, with no failure to note."""
        calls = (part for part in walk(expr) if isinstance(part, Call))
        return not any(c.function.can_fail or self._is_confined(c) for c in calls)

    def _is_confined(self, call: Call) -> bool:
        """One that is used again runs on all rows if that does no harm, and so runs just once."""
        harmless = call.movable and not call.warns
        return call.function.eager and not (harmless and call in self._shared)

    def live(self) -> pl.Expr | None:
        """The rows that reach this point and have not failed; None for all of them."""
        masks = [~failure.mask for failure in self._failures]
        if self._guard is not None:
            masks.append(self._guard)
        return pl.all_horizontal(masks) if masks else None

    def attempt(self, expr: Expr) -> pl.Expr:
        """The value, with null on the rows where it fails."""
        first = len(self._failures)
        with self.narrowing():
            value = self.value(expr)
        caught, self._failures = self._failures[first:], self._failures[:first]
        if not caught:
            return value
        return pl.when(~pl.any_horizontal(failure.mask for failure in caught)).then(value)

    def accept(self, result: pl.Expr | pl.Series | Checked, site: Site | None) -> pl.Expr:
        """Takes what a kernel returned, at full height, and notes the rows that failed."""
        if not isinstance(result, Checked):
            return self._lazy(result)
        mask = self._lazy(result.failed).fill_null(False)
        failure = Failure(
            self.share(mask if self._guard is None else mask & self._guard),
            result.cause if isinstance(result.cause, str) else self.share(result.cause),
            None if result.detail is None else self._lazy(result.detail),
            result.hint,
            site,
        )
        (self._warnings if result.warning else self._failures).append(failure)
        return self._lazy(result.value)

    def call_eagerly(self, call: Call) -> pl.Expr:
        """Runs a kernel on series, over the live rows alone."""
        values = [self.value(argument) for argument in call.arguments] or [pl.lit(None)]
        live, function = self.live() if self._is_confined(call) else None, call.function
        *arguments, mask = self.series(*values, values[0] if live is None else live)
        if live is None or mask.all():
            return self.accept(function.kernel(*arguments, *function.options), call.site)
        result = function.kernel(*(a.filter(mask) for a in arguments), *function.options)
        positions = places(mask)

        def spread(part: object) -> object:
            return part.gather(positions) if isinstance(part, pl.Series) else part

        if not isinstance(result, Checked):
            return self.accept(result.gather(positions), call.site)
        parts = {name: spread(getattr(result, name)) for name in Checked.__dataclass_fields__}
        return self.accept(replace(result, **parts), call.site)  # type: ignore[arg-type]

    def finish(self, outputs: Mapping[str, pl.Expr]) -> Evaluated:
        return self.query(outputs).run(self._frame)

    def query(self, outputs: Mapping[str, pl.Expr]) -> Query:
        """What is left to compute. Unless it `saw_rows`, that suits any frame of these columns."""

        def name(value: pl.Expr) -> str:
            return self.share(value).meta.output_name()

        names = {output: name(value) for output, value in outputs.items()}
        failures = [(each, name(each.mask)) for each in self._failures]
        warnings = [(each, name(each.mask)) for each in self._warnings]
        return Query(_layers(self._pending), names, failures, warnings)

    def _lazy(self, value: pl.Expr | pl.Series) -> pl.Expr:
        return self.share(value) if isinstance(value, pl.Series) else value


class Query(NamedTuple):
    """Columns to add to a frame, and which of them are the outputs and the masks of failures."""

    layers: list[list[pl.Expr]]
    outputs: dict[str, str]
    failures: list[tuple[Failure, str]]
    warnings: list[tuple[Failure, str]]

    def run(self, frame: pl.DataFrame) -> Evaluated:
        """Computes the outputs, counts the warnings, and finds the rows that failed."""
        frame = _extended(frame, self.layers)
        named = [frame.get_column(own).alias(name) for name, own in self.outputs.items()]
        outputs = pl.DataFrame(named) if named else pick(frame, ())
        for warning, name in self.warnings:
            counters.warn(str(warning.cause), int(frame.get_column(name).sum()))
        hit = [(f, mask) for f, name in self.failures if (mask := frame.get_column(name)).any()]
        if not hit:
            return Evaluated(outputs, None)
        failed = reduce(operator.or_, (mask for _, mask in hit))
        return Evaluated(outputs, failed, _rejections(frame, [f for f, _ in hit], failed))


def _extended(frame: pl.DataFrame, layers: list[list[pl.Expr]]) -> pl.DataFrame:
    if not layers:
        return frame
    query = frame.lazy()
    for layer in layers:
        query = query.with_columns(layer)
    return collect(query)


def _rejections(
    frame: pl.DataFrame, failures: list[Failure], failed: pl.Series
) -> Iterator[Rejection]:
    columns = [
        (pl.lit(part) if part is None or isinstance(part, str) else part).alias(f"{n}.{i}")
        for n, f in enumerate(failures)
        for i, part in enumerate((f.mask, f.cause, f.detail))
    ]
    rows = _extended(frame.filter(failed), [columns])
    details = pick(rows, (column.meta.output_name() for column in columns))
    for row, parts in zip(failed.arg_true(), details.iter_rows(), strict=True):
        n = parts[::3].index(True)
        _, cause, detail = parts[3 * n : 3 * n + 3]
        text = None if detail is None else str(detail)
        yield Rejection(row, cause, text, failures[n].hint, failures[n].site)


def _layers(pending: list[pl.Expr]) -> list[list[pl.Expr]]:
    """Groups columns so that each is computed after those that it reads."""
    layers: list[list[pl.Expr]] = []
    depths: dict[str, int] = {}
    for value in pending:
        depth = max((depths.get(name, -1) for name in value.meta.root_names()), default=-1) + 1
        depths[value.meta.output_name()] = depth
        if depth == len(layers):
            layers.append([])
        layers[depth].append(value)
    return layers


def evaluate(frame: pl.DataFrame, outputs: Mapping[str, Expr]) -> Evaluated:
    """Evaluates named expressions over a frame."""
    scope = Evaluator(frame, repeated(list(outputs.values())))
    return scope.finish({name: scope.value(expr) for name, expr in outputs.items()})
