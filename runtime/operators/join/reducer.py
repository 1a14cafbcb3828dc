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
from mrflow.runtime.data.buffer import coalesced
from mrflow.runtime.data.keys import SortKey, keyed
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.operators.hot_keys import HotKeyTracker, note_hot_keys
from mrflow.runtime.operators.join.conditions import inequalities
from mrflow.runtime.operators.join.ordered import OrderedTable, no_rows
from mrflow.runtime.operators.join.table import LEFT, RIGHT, JoinTable
from mrflow.runtime.operators.reducer import Reducer, commonest_key, split_apart
from mrflow.runtime.operators.sort.reducer import in_order
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.rows import Rows

How = Literal["inner", "left", "right", "full", "semi", "anti"]


@frozen
class JoinReducer(Reducer):
    """Keys with a null part match nothing. Without keys, every row matches every row."""

    schemas: tuple[Schema, Schema]
    keys: tuple[tuple[str, ...], tuple[str, ...]]
    how: How
    condition: Expr | None = None  # Of a match, beside the keys.
    nearest: bool = (
        False  # The condition is one comparison, and only the nearest right row matches.
    )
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

    @property
    def needs_all_rights(self) -> bool:
        """Whether the rows that a left row gives depend on all of its matches together."""
        return self.filters or self.nearest

    @cached_property
    def names(self) -> tuple[str, ...]:
        left, right = self.schemas
        return left.names if self.filters else left.names + right.names

    def reduce(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        return self._reduce(sides, context, depth=0)

    def _reduce(self, sides: Sequence[Rows], context: Context, depth: int) -> Iterator[Batch]:
        held = RIGHT if self.nearest else _smaller(sides)
        if sides[held].fits:
            yield from self._stream(sides, held, context)
            return
        if not self.keys[LEFT]:
            yield from self._one_key(sides, context)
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
                yield from self._one_key(one_key, context)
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
            yield from table.probe(frame, context.bad)
        tracker.note((streamed.bytes + sides[held].bytes) / max(1, rows))
        yield from table.leftovers()

    def _one_key(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        """For sides that no key can cut any further."""
        if self.condition is None:
            return self._all_pairs(sides, context)
        if sides[RIGHT].fits:
            return self._stream(sides, RIGHT, context)
        return self._merged(sides, context) if self.nearest else self._by_blocks(sides, context)

    def _merged(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        """Sorts both sides of an as-of join, so that each left row needs one block of the right."""
        assert self.condition is not None
        [order] = inequalities(self.condition, self.schemas[RIGHT].names).values()
        [right], [left], down = order.own.columns, order.other.columns, not order.own_is_less
        rights = in_order(sides[RIGHT], [SortKey(right, down)], context)
        blocks = filter(len, (block.filter(block[right].is_not_null()) for block in rights))
        table = OrderedTable(self, self.schemas[RIGHT].empty(), RIGHT)
        following = next(blocks, None)
        for frame in in_order(sides[LEFT], [SortKey(left, down)], context):
            while following is not None:
                first = OrderedTable(replace(self, how="semi"), following.head(1), RIGHT)
                later = no_rows(frame.height)
                list(first.pairs(frame, later, context.bad))
                if not later.any():
                    break
                yield from table.probe(frame.filter(~later), context.bad)
                frame, table = frame.filter(later), OrderedTable(self, following, RIGHT)
                following = next(blocks, None)
            yield from table.probe(frame, context.bad)

    def _by_blocks(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        """Holds a block of the smaller side at a time, and reads all of the other for each."""
        held = _smaller(sides)
        streamed = sides[1 - held].chunks()
        matched = [no_rows(chunk.count) for chunk in streamed]
        for block in coalesced(sides[held].batches(), context.settings.operator_memory):
            table = OrderedTable(self, block, held)
            for chunk, flags in zip(streamed, matched, strict=True):
                yield from table.pairs(chunk.load(), flags, context.bad)
            yield from table.leftovers()
        for chunk, flags in zip(streamed, matched, strict=True) if self.tracks(1 - held) else ():
            yield from self.by_matches(chunk.load(), 1 - held, flags)

    def _all_pairs(self, sides: Sequence[Rows], context: Context) -> Iterator[Batch]:
        if self.filters:
            for frame in sides[LEFT].batches() if self.how == "semi" and self.pairs else ():
                yield keyed(frame, self.keys[LEFT])
            return
        held = _smaller(sides)
        for block in sides[held].batches() if self.pairs else ():
            table = JoinTable(replace(self, how="inner"), block, held)
            for frame in sides[1 - held].batches():
                yield from table.probe(frame, context.bad)

    def hold(self, rows: Rows, side: int) -> JoinTable | OrderedTable:
        frame = rows.load() if rows.count else self.schemas[side].empty()
        return (JoinTable if self.condition is None else OrderedTable)(self, frame, side)

    def by_matches(self, frame: pl.DataFrame, side: int, matched: pl.Series) -> Iterator[Batch]:
        """What the rows of one side give besides their pairs, once it is known which have any."""
        if self.keeps_unmatched(side):
            yield self.unmatched(frame.filter(~matched), side)
        elif self.how == "semi" and side == LEFT:
            yield keyed(frame.filter(matched), self.keys[side])

    def unmatched(self, frame: pl.DataFrame, side: int) -> Batch:
        if not self.filters:
            frame = pick(
                frame.hstack(self.schemas[1 - side].empty().clear(frame.height)), self.names
            )
        return keyed(frame, self.keys[side])

    def __str__(self) -> str:
        parts = [f"{shown(a)} == {shown(b)}" for a, b in zip(*self.keys, strict=True)]
        if self.condition is not None:
            parts.append(f"{'nearest' if self.nearest else 'on'} {self.condition}")
        return f"Join({self.how}: {', '.join(parts)})" if parts else "Cross"


def _smaller(sides: Sequence[Rows]) -> int:
    return LEFT if sides[LEFT].bytes < sides[RIGHT].bytes else RIGHT
