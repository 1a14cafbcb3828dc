"""Joins two inputs of any size: one is held in memory, and the other streams past it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import Batch, pick, shown
from mrflow.runtime.data.keys import keyed
from mrflow.runtime.operators.hot_keys import HotKeyTracker, note_hot_keys
from mrflow.runtime.operators.join.table import LEFT, RIGHT, JoinTable
from mrflow.runtime.operators.reducer import Reducer, commonest_key, split_apart
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.rows import Rows

How = Literal["inner", "left", "right", "full", "semi", "anti"]


@frozen
class JoinReducer(Reducer):
    """Keys with a null part match nothing. Without keys, every row matches every row."""

    schemas: tuple[Schema, Schema]
    keys: tuple[tuple[str, ...], tuple[str, ...]]
    how: How
    # Cleared in the tasks that share a hot partition: there, pairs come from each share, and the
    # unmatched rows of the side that every share reads come from one task of their own.
    pairs: bool = True
    silent: int | None = None  # The side whose unmatched rows are left out.

    def keeps_unmatched(self, side: int) -> bool:
        kinds = ("left", "full", "anti") if side == LEFT else ("right", "full")
        return self.how in kinds and side != self.silent

    def tracks(self, side: int) -> bool:
        """Whether a side that is held gives rows at the end, by whether any batch matched them."""
        return self.keeps_unmatched(side) or (self.filters and side == LEFT)

    @property
    def filters(self) -> bool:
        return self.how in ("semi", "anti")

    @cached_property
    def names(self) -> tuple[str, ...]:
        left, right = self.schemas
        return left.names if self.filters else left.names + right.names

    def reduce(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        return self._reduce(sides, context, depth=0)

    def _reduce(self, sides: Sequence[Rows], context: Context, depth: int) -> Iterator[Batch]:
        held = _smaller(sides)
        if sides[held].fits:
            yield from self._stream(sides, held, context)
            return
        if not self.keys[LEFT]:
            yield from self._all_pairs(sides)
            return
        hot, count = commonest_key(sides[held], self.keys[held]), 1 + sides[held].parts_to_fit()
        left, right = (
            split_apart(side, keys, hot, count, depth, context)
            for side, keys in zip(sides, self.keys, strict=True)
        )
        with left as lefts, right as rights:
            one_key = (lefts[0], rights[0])
            records = lefts[0].count + rights[0].count
            row_bytes = (lefts[0].bytes + rights[0].bytes) / records
            note_hot_keys(context, [(*hot.row(0), records)], row_bytes)
            if None in hot.row(0) or not (lefts[0].count and rights[0].count):
                for side in (LEFT, RIGHT):
                    for frame in one_key[side].batches() if self.keeps_unmatched(side) else ():
                        yield self.unmatched(frame, side)
            else:
                yield from self._all_pairs(one_key)
            for pair in zip(lefts[1:], rights[1:], strict=True):
                yield from self._reduce(pair, context, depth + 1)

    def _stream(self, sides: Sequence[Rows], held: int, context: Context) -> Iterator[Batch]:
        if any(not sides[side].count and not self.keeps_unmatched(1 - side) for side in (0, 1)):
            return
        table, streamed = self.hold(sides[held], held), sides[1 - held]
        rows = streamed.count + sides[held].count
        tracker = HotKeyTracker(context, [table.frame[key] for key in self.keys[held]], rows)
        for frame in streamed.batches():
            tracker.add([frame[key] for key in self.keys[1 - held]])
            yield from table.probe(frame)
        tracker.note((streamed.bytes + sides[held].bytes) / max(1, rows))
        yield from table.leftovers()

    def _all_pairs(self, sides: Sequence[Rows]) -> Iterator[Batch]:
        """For sides in which every row matches every row of the other."""
        if self.filters:
            for frame in sides[LEFT].batches() if self.how == "semi" and self.pairs else ():
                yield keyed(frame, self.keys[LEFT])
            return
        held = _smaller(sides)
        for block in sides[held].batches() if self.pairs else ():
            table = JoinTable(replace(self, how="inner"), block, held)
            for frame in sides[1 - held].batches():
                yield from table.probe(frame)

    def hold(self, rows: Rows, side: int) -> JoinTable:
        frame = rows.load() if rows.count else self.schemas[side].empty()
        return JoinTable(self, frame, side)

    def unmatched(self, frame: pl.DataFrame, side: int) -> Batch:
        if not self.filters:
            frame = pick(
                frame.hstack(self.schemas[1 - side].empty().clear(frame.height)), self.names
            )
        return keyed(frame, self.keys[side])

    def __str__(self) -> str:
        pairs = (f"{shown(a)} == {shown(b)}" for a, b in zip(*self.keys, strict=True))
        return f"Join({self.how}: {', '.join(pairs)})" if self.keys[LEFT] else "Cross"


def _smaller(sides: Sequence[Rows]) -> int:
    return LEFT if sides[LEFT].bytes < sides[RIGHT].bytes else RIGHT
