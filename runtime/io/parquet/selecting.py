"""Applies a scan's predicate while it decodes, so that only the rows that pass are put together."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter

import polars as pl

from mrflow.runtime.data.kernels.arrow import Column as Buffers
from mrflow.runtime.data.kernels.pages import Codes, Selection
from mrflow.runtime.expressions.prepared import Prepared
from mrflow.runtime.expressions.tree import Column, Expr, all_of, conjuncts, substitute
from mrflow.runtime.io.base import Request, RuntimeFilter
from mrflow.runtime.io.parquet.columns import FlatColumn

_TRIAL_ROWS = 200_000  # After which a runtime filter is dropped if it lets through over half.


class Condition:
    """Parts of a predicate."""

    def __init__(self, *parts: Expr) -> None:
        self.columns = tuple(sorted({name for part in parts for name in part.columns}))
        self._prepared = Prepared({"holds": all_of(parts)})

    def holds(self, frame: pl.DataFrame) -> pl.Series:
        return self._prepared.evaluate(frame).frame.to_series().cast(pl.Boolean)

    def passes(self, columns: list[pl.Series]) -> pl.Series:
        return self.holds(pl.DataFrame(columns))


@dataclass
class _Test:
    """A condition or a runtime filter on the file's columns, and how much it has been worth."""

    by: Condition | RuntimeFilter
    columns: tuple[str, ...]
    batches: int = 0
    seconds: float = 0
    tested: int = 0
    passed: int = 0

    @property
    def rank(self) -> float:
        """Those come first that take least time for the share of rows that they remove."""
        removed = (self.tested - self.passed + 1) / (self.tested + 1)
        return self.seconds / (self.batches + 1) / removed

    @property
    def is_idle(self) -> bool:
        """The step that made a runtime filter tests the rows again, so one can be dropped."""
        optional = isinstance(self.by, RuntimeFilter)
        return optional and self.tested >= _TRIAL_ROWS and 2 * self.passed > self.tested


class Selector:
    """What a request says of rows, for files whose columns are converted in one way."""

    def __init__(self, request: Request, conversions: Mapping[str, Expr], early: bool) -> None:
        """Unless `early`, every row has to be converted first, since any might be bad."""
        stored: dict[Expr, Expr] = {Column(name, e.type): e for name, e in conversions.items()}
        by_columns: dict[frozenset[str], list[Expr]] = defaultdict(list)
        late = []
        for part in conjuncts(request.predicate) if request.predicate else ():
            if (
                early
                and part.movable
                and (own := substitute(part, stored)).columns
                and not own.warns
            ):
                by_columns[own.columns].append(own)
            else:
                late.append(part)
        self.late = Condition(*late) if late else None  # What is left to test on converted rows.
        conditions = (Condition(*parts) for parts in by_columns.values())
        self._tests = [_Test(each, each.columns) for each in conditions]
        for each in request.filters if early else ():
            names = tuple(e.name for n in each.columns if isinstance(e := conversions[n], Column))
            self._tests += [_Test(each, names)] if len(names) == len(each.columns) else []
        self._batches = self._empty = 0
        # Those of the file's columns that may stay codes, with their names in the request.
        uses = Counter(name for value in conversions.values() for name in value.columns)
        self.coded = {
            value.name: name
            for name in (request.coded if early and not late else ())
            if isinstance(value := conversions[name], Column) and uses[value.name] == 1
        }

    @property
    def columns(self) -> set[str]:
        return {name for test in self._tests for name in test.columns}

    @property
    def finds_none(self) -> bool:
        """Whether no row has passed in most batches."""
        return 2 * self._empty > self._batches

    def select(
        self, rows: int, flat: Mapping[str, FlatColumn], others: pl.DataFrame
    ) -> tuple[Selection, dict[str, pl.Series]]:
        """The rows of a batch that pass, and any columns of theirs that it came to decode."""
        selection, known = Selection(rows), dict[str, pl.Series]()
        self._tests = sorted((t for t in self._tests if not t.is_idle), key=lambda t: t.rank)
        for test in self._tests:
            started, column = perf_counter(), flat.get(test.columns[0])
            if column and len(test.columns) == 1 and column.is_coded(selection.count):
                codes = Codes(column.stretches(selection))
                if (holds := test.by.passes([column.dictionary(codes)])) is None:
                    continue
                fewer = selection.coded(codes, Buffers(holds))
            else:
                for name in set(test.columns) - set(known):
                    known[name] = selected(name, selection, flat, others)
                if (holds := test.by.passes([known[name] for name in test.columns])) is None:
                    continue
                fewer = selection.where(Buffers(holds))
            test.batches, test.seconds = test.batches + 1, test.seconds + perf_counter() - started
            test.tested, test.passed = test.tested + selection.count, test.passed + fewer.count
            selection, known = fewer, known if fewer is selection else {}
            if not selection.count:
                break
        self._batches, self._empty = self._batches + 1, self._empty + (not selection.count)
        return selection, known


def selected(
    name: str, selection: Selection, flat: Mapping[str, FlatColumn], others: pl.DataFrame
) -> pl.Series:
    if name in flat:
        return flat[name].values(selection)
    rows = selection.series()
    return others[name] if rows is None else others[name].gather(rows)
