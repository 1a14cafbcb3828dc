"""Steps that look at one row at a time: project, filter and flatten."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.bad_records import BadRecord
from mrflow.runtime.data.batches import ORIGIN, Batch, pick, shown
from mrflow.runtime.data.buffer import cut_by_weight, size_of
from mrflow.runtime.expressions.prepared import Prepared
from mrflow.runtime.expressions.scope import Evaluated
from mrflow.runtime.expressions.tree import Call, Column, Expr, walk
from mrflow.runtime.operators.wiring import Each
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step

Change = Callable[[Batch], Iterator[pl.DataFrame]]

_FIRST_ROWS, _SPEEDUP = 128, 32
_GROWTH = 6  # Each element of a flattened bag gets the other fields of its row.


def columns_text(columns: tuple[tuple[str, Expr], ...]) -> str:
    return ", ".join(named(str(expr), name) for name, expr in columns)


def named(value: str, name: str) -> str:
    return value if value == shown(name) else f"{value} AS {shown(name)}"


@frozen
class _Evaluating(Step):
    @property
    def outputs(self) -> Mapping[str, Expr]:
        raise NotImplementedError

    @property
    def can_fail(self) -> bool:
        return any(expr.can_fail for expr in self.outputs.values())

    def evaluate(self, batch: Batch, prepared: Prepared, context: Context) -> Evaluated:
        """Reports the rows that fail, and leaves dropping them to the caller."""
        result = prepared.evaluate(batch.frame)
        if result.failed is not None:
            origins = batch.frame[ORIGIN]
            context.bad.add(
                BadRecord(
                    r.cause, batch.locate(origins[r.row]), r.detail, r.site or self.site, r.hint
                )
                for r in result.rejections
            )
        return result


@frozen
class Project(_Evaluating):
    columns: tuple[tuple[str, Expr], ...]
    extends: bool = False  # The columns that it is given stay, before these.

    @property
    def outputs(self) -> Mapping[str, Expr]:
        return {name: expr for name, expr in self.columns if not isinstance(expr, Column)}

    def coded_keys(self, later: Mapping[str, str]) -> Mapping[str, str]:
        uses = Counter(column for _, expr in self.columns for column in expr.columns)
        if self.extends:
            touched = {*uses, *dict(self.columns)}
            return {name: key for name, key in later.items() if name not in touched}
        return {
            expr.name: later[name]
            for name, expr in self.columns
            if name in later and isinstance(expr, Column) and uses[expr.name] == 1
        }

    def open(self, context: Context, then: Operator) -> Operator:
        prepared = Prepared(self.outputs)
        dtypes = {name: expr.type.dtype for name, expr in self.outputs.items()}

        def project(batch: Batch) -> Iterator[pl.DataFrame]:
            frame = batch.frame
            result = self.evaluate(batch, prepared, context) if dtypes else Evaluated(frame, None)
            columns = [
                _renamed(frame.get_column(expr.name), name)
                if isinstance(expr, Column)
                else result.frame[name].cast(dtypes[name])  # An all-null result has no type yet.
                for name, expr in self.columns
            ]
            if self.extends:
                frame = frame.hstack(columns)
            else:
                columns += [frame[ORIGIN]] if ORIGIN in frame.columns else []
                frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)
            yield frame if result.failed is None else frame.filter(~result.failed)

        grows = any(e.type.dtype.is_nested() and _makes_values(e) for e in self.outputs.values())
        return Each(_by_output_size(project) if grows else project, then)

    def __str__(self) -> str:
        return f"Project({'*, ' * self.extends}{columns_text(self.columns)})"


def _renamed(values: pl.Series, name: str) -> pl.Series:
    return values if values.name == name else values.alias(name)


def _makes_values(expr: Expr) -> bool:
    """Python sees the size of a batch, and so its batches are left alone."""
    return not expr.volatile and any(isinstance(part, Call) for part in walk(expr))


def _by_output_size(change: Change) -> Change:
    """Gives `change` as many rows at a time as turn into a batch, starting with a few."""
    step = _FIRST_ROWS

    def paced(batch: Batch) -> Iterator[pl.DataFrame]:
        nonlocal step
        start = 0
        while start < batch.frame.height:
            rows = batch.frame.slice(start, step)
            made = list(change(Batch(rows, batch.locate)))
            fitting = 3 * thresholds.batch_bytes * rows.height // max(1, sum(map(size_of, made)))
            start, step = start + rows.height, max(1, min(fitting, _SPEEDUP * step))
            yield from made

    return paced


@frozen
class Filter(_Evaluating):
    predicate: Expr
    keeps: tuple[str, ...]  # The columns that later steps read.

    @property
    def outputs(self) -> Mapping[str, Expr]:
        return {"keep": self.predicate}

    def coded_keys(self, later: Mapping[str, str]) -> Mapping[str, str]:
        return {name: key for name, key in later.items() if name not in self.predicate.columns}

    def open(self, context: Context, then: Operator) -> Operator:
        prepared = Prepared(self.outputs)

        def keep(batch: Batch) -> Iterator[pl.DataFrame]:
            result = self.evaluate(batch, prepared, context)
            mask = result.frame.to_series().cast(pl.Boolean)
            if result.failed is not None:
                mask &= ~result.failed
            kept = int(mask.sum())
            frame = pick(batch.frame, (*self.keeps, *[ORIGIN] * (ORIGIN in batch.frame.columns)))
            if kept == frame.height or not frame.width:
                yield frame.slice(0, kept)
            elif kept:
                yield frame.filter(mask)

        return Each(keep, then)

    def __str__(self) -> str:
        return f"Filter({self.predicate})"


@frozen
class Flatten(Step):
    """An empty bag gives no row, and a null bag one row with a null element."""

    bag: str

    def growth(self, before: int) -> int:
        return _GROWTH

    def open(self, context: Context, then: Operator) -> Operator:
        def flatten(batch: Batch) -> Iterator[pl.DataFrame]:
            most = max(1, thresholds.batch_cells // batch.frame.width)
            lengths = batch.frame[self.bag].list.len().cast(pl.Int64)
            for part in cut_by_weight(batch.frame, lengths, most):
                rows = part.explode(
                    pl.selectors.by_name(self.bag), empty_as_null=False, keep_nulls=True
                )
                yield from rows.iter_slices(2 * most)

        return Each(flatten, then)

    def __str__(self) -> str:
        return f"Flatten({shown(self.bag)})"
