"""A node of a plan in; out, the rows of each of its keys when the plan runs on a sample.

A large input is sampled twice, in small blocks from all over it. A loop runs one round.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from mrflow.planner import nodes as n
from mrflow.planner.compiler import compile_plan
from mrflow.planner.nodes import Node
from mrflow.planner.optimizer import Tuning
from mrflow.planner.plan import Derived, Plan
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.types import LONG, Schema
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, hidden
from mrflow.runtime.data.buffer import coalesced
from mrflow.runtime.driver.options import Options
from mrflow.runtime.driver.run import RunContext
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.tree import Literal
from mrflow.runtime.io.base import Extent, Input, Request, Split

ROWS, OTHERS = hidden("rows"), hidden("others")

_BLOCKS, _BLOCK_BYTES = 128, 32 << 10  # Of both samples together.
_LARGEST_WHOLE = 32 << 20  # Of a file that cannot be cut, as stored.
_MOST_JOINED = 5_000_000


class Sample:
    """One of the two. It writes no output and runs no command."""

    def __init__(self, half: int, loops: Mapping[int, n.Repeat], tuning: Tuning) -> None:
        self.shares: dict[Node, float] = {}  # Of the bytes of each load that has been sampled.
        self._half = half
        self._loops = loops
        self._tuning = tuning
        self._nodes: Derived[Node] = Derived(self._sampled)
        self._counted: dict[tuple[Node, tuple[str, ...]], pl.DataFrame] = {}

    def over_sample(self, node: Node) -> Node:
        """Raises `RunError` with the reason if its rows cannot be had."""
        return self._nodes[node]

    def rows(self, node: Node) -> int:
        counted_by = next((keys for each, keys in self._counted if each is node), ())
        return total(self.counts(node, counted_by))

    def counts(self, node: Node, keys: tuple[str, ...]) -> pl.DataFrame:
        """Each key, in columns named by position, and then its rows."""
        if (node, keys) not in self._counted:
            count = n.Measure(ROWS, Count(), Literal(1, LONG))
            group = n.Group(self._nodes[node], keys, (count,), always_a_row=not keys)
            counts = _computed(n.Keep(group, "counts"), self._tuning)
            names = [*map(str, range(len(keys))), ROWS]
            self._counted[node, keys] = pl.DataFrame(
                [column.alias(name) for column, name in zip(counts, names, strict=True)]
            )
        return self._counted[node, keys]

    def _sampled(self, node: Node, known: Mapping[Node, Node]) -> Node:
        if same := in_first_round(node, self._loops):
            return self._nodes[same]
        match node:
            case n.Load():
                return self._load(node)
            case n.Repeat():
                return node
            case n.Apply():
                raise RunError("it comes out of a command")
            case n.Join() if node.how not in ("semi", "anti") and self._pairs(node) > _MOST_JOINED:
                raise RunError("a join before it is too large even for the sample")
        return node.map_inputs(known.__getitem__)

    def _pairs(self, join: n.Join) -> int:
        left, right = (self.counts(join.side(side), join.keys(side)) for side in n.SIDES)
        return products(side_by_side(left, right))

    def _load(self, node: n.Load) -> Node:
        source, size = node.source, node.source.size()
        if size is None:
            raise RunError(f"`{source}` is a pipe, or is not there yet")
        if size <= _BLOCKS * _BLOCK_BYTES:
            return node
        splits = source.splits(_BLOCK_BYTES * _BLOCKS // 2, Request(source.schema.names))
        if source.can_cut():
            chosen = source.samples(_BLOCKS, _BLOCK_BYTES)
        else:
            chosen = splits[len(splits) // 4 :: max(1, len(splits) // 2)][:2]
        if any(split.size > _LARGEST_WHOLE for split in chosen):
            raise RunError(f"`{source}` can only be read whole")
        own = tuple(chosen[self._half :: 2])
        if len(chosen) < 2 or len(splits) < 2:
            return node
        self.shares[node] = sum(split.size for split in own) / sum(split.size for split in splits)
        return replace(node, source=_Blocks(source, own), sorted_by=())


def in_first_round(node: Node, loops: Mapping[int, n.Repeat]) -> Node | None:
    """The node whose rows a part of a loop stands for; None for any other node."""
    match node:
        case n.Carried():
            return loops[node.loop].initial[node.index]
        case n.EachRound():
            return node.input
        case n.AfterLoop():
            return node.repeat.results[node.index]
    return None


def total(counts: pl.DataFrame) -> int:
    return int(counts[ROWS].sum())


def products(both: pl.DataFrame) -> int:
    """The pairs of rows with equal keys, of counts that are side by side."""
    return int((both[ROWS] * both[OTHERS]).sum())


def side_by_side(
    counts: pl.DataFrame, other: pl.DataFrame, nulls_equal: bool = False
) -> pl.DataFrame:
    """The keys that both have, and then their `ROWS` in the first and `OTHERS` in the second."""
    other, keys = other.rename({ROWS: OTHERS}), counts.columns[:-1]
    return counts.join(other, keys, nulls_equal=nulls_equal) if keys else counts.hstack(other)


def _computed(keep: n.Keep, tuning: Tuning) -> pl.DataFrame:
    compiled = compile_plan(Plan((keep,)), tuning)
    run, failure = RunContext(Options(workers=0, max_bad_records=sys.maxsize)), None
    with run:
        try:
            run.execute(compiled.program)
            rows = pl.concat([keep.schema.empty(), *run.read(compiled.kept[keep.name])])
        except RunError as error:  # Caught in here, or the run would keep its files for a resume.
            failure = error
    with suppress(OSError):
        os.unlink(run.log_path)  # It is no run of the user's.
    if failure is not None:
        raise failure
    return rows


class _Blocks(Input):
    """Some splits of an input, as one. They are kept, since each quantity reads them again."""

    def __init__(self, whole: Input, blocks: Sequence[Split]) -> None:
        self._whole = whole
        self._blocks = blocks
        self._read: dict[tuple[str, ...], list[pl.DataFrame]] = {}

    def __str__(self) -> str:
        return str(self._whole)

    @property
    def schema(self) -> Schema:
        return self._whole.schema

    def size(self) -> int:
        return sum(block.size for block in self._blocks)

    def splits(self, size: int, request: Request) -> list[Split]:
        return [self._blocks[0]]

    def read(
        self, split: Any, request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Batch]:
        if (columns := request.columns) not in self._read:
            frames: list[pl.DataFrame] = []
            for block in self._blocks:
                # A block whose start was guessed wrong only makes the sample less even.
                with suppress(RunError):
                    batches = self._whole.read(block, Request(columns), bad, Extent())
                    frames += (batch.frame for batch in batches)
            self._read[columns] = list(coalesced(frames)) if columns else frames
        return map(Batch, self._read[columns])

    def fingerprint(self) -> str:
        return self._whole.fingerprint()
