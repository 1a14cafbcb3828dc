"""Applies a scan's predicate while it decodes, so that only the rows that pass are put together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from mrflow.runtime.data.kernels.arrow import Column as Buffers
from mrflow.runtime.data.kernels.pages import Selection
from mrflow.runtime.expressions.prepared import Prepared
from mrflow.runtime.expressions.tree import Column, Expr, all_of, conjuncts, substitute
from mrflow.runtime.io.base import Request, RuntimeFilter
from mrflow.runtime.io.parquet.columns import FlatColumn

_ROWS_PER_CODE = 4  # With fewer, testing the rows costs no more than testing their dictionary.
_TRIAL_ROWS = 200_000  # After which a runtime filter is dropped if it lets through over half.


class Test:
    """Parts of a predicate."""

    def __init__(self, *parts: Expr) -> None:
        self.columns = tuple(sorted({name for part in parts for name in part.columns}))
        self._prepared = Prepared({"holds": all_of(parts)})

    def holds(self, frame: pl.DataFrame) -> pl.Series:
        return self._prepared.evaluate(frame).frame.to_series().cast(pl.Boolean)

    def on(self, columns: list[pl.Series]) -> pl.Series | None:
        return self.holds(pl.DataFrame(columns))


class _Trial:
    """A runtime filter, whose step tests the rows again, and how much it has been worth."""

    def __init__(self, wanted: RuntimeFilter, columns: tuple[str, ...]) -> None:
        self.on, self.columns = wanted.passes, columns
        self.tested = self.passed = 0


class Selector:
    """What a request says of rows, for files whose columns are converted in one way."""

    def __init__(self, request: Request, conversions: Mapping[str, Expr], early: bool) -> None:
        """Unless `early`, every row has to be converted first, since any might be bad."""
        stored: dict[Expr, Expr] = {Column(name, e.type): e for name, e in conversions.items()}
        by_columns: dict[frozenset[str], list[Expr]] = defaultdict(list)
        late = []
        for part in conjuncts(request.predicate) if request.predicate else ():
            if early and (own := substitute(part, stored)).columns and own.movable:
                by_columns[own.columns].append(own)
            else:
                late.append(part)
        self.late = Test(*late) if late else None  # What is left to test on converted rows.
        self._tests: list[Test | _Trial] = [Test(*parts) for parts in by_columns.values()]
        for each in request.filters if early else ():
            names = tuple(e.name for n in each.columns if isinstance(e := conversions[n], Column))
            self._tests += [_Trial(each, names)] if len(names) == len(each.columns) else []

    def select(
        self, rows: int, flat: Mapping[str, FlatColumn], others: pl.DataFrame
    ) -> tuple[Selection, dict[str, pl.Series]]:
        """The rows of a batch that pass, and any columns of theirs that it came to decode."""
        selection, known = Selection(rows), dict[str, pl.Series]()
        coded = {t: flat[t.columns[0]] for t in self._tests if _by_codes(t.columns, flat, rows)}
        for test in sorted(self._tests, key=lambda test: test not in coded):
            if column := coded.get(test):
                if (holds := test.on([column.dictionary()])) is None:
                    continue
                fewer = selection.coded(column.stretches(selection), Buffers(holds))
            else:
                for name in set(test.columns) - set(known):
                    known[name] = selected(name, selection, flat, others)
                if (holds := test.on([known[name] for name in test.columns])) is None:
                    continue
                fewer = selection.where(Buffers(holds))
            if isinstance(test, _Trial):
                test.tested, test.passed = test.tested + selection.count, test.passed + fewer.count
                if test.tested >= _TRIAL_ROWS and 2 * test.passed > test.tested:
                    self._tests.remove(test)
            selection, known = fewer, known if fewer is selection else {}
            if not selection.count:
                break
        return selection, known


def _by_codes(columns: tuple[str, ...], flat: Mapping[str, FlatColumn], rows: int) -> bool:
    column = flat.get(columns[0]) if len(columns) == 1 else None
    return column is not None and column.is_coded(rows // _ROWS_PER_CODE)


def selected(
    name: str, selection: Selection, flat: Mapping[str, FlatColumn], others: pl.DataFrame
) -> pl.Series:
    if name in flat:
        return flat[name].values(selection)
    rows = selection.series()
    return others[name] if rows is None else others[name].gather(rows)
