"""Applies a scan's predicate while it decodes, so that only the rows that pass are put together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from mrflow.runtime.data.kernels.arrow import Column as Buffers
from mrflow.runtime.data.kernels.pages import Selection
from mrflow.runtime.expressions.prepared import Prepared
from mrflow.runtime.expressions.tree import Column, Expr, all_of, conjuncts, substitute
from mrflow.runtime.io.parquet.columns import FlatColumn

_ROWS_PER_CODE = 4  # With fewer, testing the rows costs no more than testing their dictionary.


class Test:
    def __init__(self, *parts: Expr) -> None:
        self.parts = parts
        self.columns = frozenset[str]().union(*(part.columns for part in parts))
        self._prepared = Prepared({"holds": all_of(parts)})

    def holds(self, frame: pl.DataFrame) -> pl.Series:
        return self._prepared.evaluate(frame).frame.to_series().cast(pl.Boolean)


class Selector:
    """A predicate on the script's columns, for files whose columns are converted in one way."""

    def __init__(
        self, predicate: Expr | None, conversions: Mapping[str, Expr], early: bool
    ) -> None:
        """Unless `early`, every row has to be converted first, since any might be bad."""
        stored: dict[Expr, Expr] = {Column(name, e.type): e for name, e in conversions.items()}
        by_columns: dict[frozenset[str], list[Expr]] = defaultdict(list)
        late = []
        for part in conjuncts(predicate) if predicate else ():
            if early and (own := substitute(part, stored)).columns and own.movable:
                by_columns[own.columns].append(own)
            else:
                late.append(part)
        self._tests = [Test(*parts) for parts in by_columns.values()]
        self._joint: dict[tuple[Test, ...], Test] = {}
        self.late = Test(*late) if late else None  # What is left to test on converted rows.

    def select(
        self, rows: int, flat: Mapping[str, FlatColumn], others: pl.DataFrame
    ) -> tuple[Selection, dict[str, pl.Series]]:
        """The rows of a batch that pass, and any columns of theirs that it came to decode."""
        selection, left = Selection(rows), []
        for test in self._tests:
            name, *more = test.columns
            column = None if more else flat.get(name)
            values = column.dictionary(selection.count // _ROWS_PER_CODE) if column else None
            if column and values is not None:
                holds = Buffers(test.holds(values.to_frame()))
                selection = selection.coded(column.stretches(selection), holds)
            else:
                left.append(test)
        if not left or not selection.count:
            return selection, {}
        if (joint := self._joint.get(tests := tuple(left))) is None:
            joint = self._joint[tests] = Test(*(part for test in left for part in test.parts))
        tested = {name: selected(name, selection, flat, others) for name in joint.columns}
        fewer = selection.where(Buffers(joint.holds(pl.DataFrame(list(tested.values())))))
        return fewer, tested if fewer is selection else {}


def selected(
    name: str, selection: Selection, flat: Mapping[str, FlatColumn], others: pl.DataFrame
) -> pl.Series:
    if name in flat:
        return flat[name].values(selection)
    rows = selection.series()
    return others[name] if rows is None else others[name].gather(rows)
