"""The operators of JOIN and CROSS."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from typing import ClassVar

from mrflow.planner import nodes as n
from mrflow.planner.nodes import SIDES, Side, other
from mrflow.planner.physical.operators import (
    Exchange,
    Operator,
    Scanned,
    key_ranges,
    names,
    source_of,
)
from mrflow.planner.physical.partitioning import Names, Partitioning, singly
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.operators import sides
from mrflow.runtime.operators.join.adaptive import IfSmall, JoinOrShuffle
from mrflow.runtime.operators.join.map_side import MapSideJoin
from mrflow.runtime.operators.join.reducer import JoinReducer
from mrflow.runtime.operators.scan.files import Scan
from mrflow.runtime.operators.scan.ranges import SameRange
from mrflow.runtime.operators.scan.shuffled import SamePartitions, Shuffled
from mrflow.runtime.operators.shuffle import WriteByHash
from mrflow.runtime.shuffle.job import Source, Step


@frozen
class Join(Operator):
    logical: n.Join

    strategy: ClassVar[str]


@frozen
class HashJoin(Join):
    """Joins the partitions of two shuffled sides. It reads the left one's exchanges first."""

    lefts: int
    schemas: tuple[Schema, Schema]  # As shuffled.

    phase, strategy = "reduce", "shuffle"

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given and joined(self.logical, "left", given, singly(self.logical.right_keys))

    def source(self) -> Source:
        node, read = self.logical, names(self.reads)
        reducer = replace(_reducer(node), schemas=self.schemas)
        both = (read[: self.lefts], read[self.lefts :])
        return Shuffled(both, reducer, node.placement.parallel is not None, site=node.site)


@frozen
class ColocatedJoin(Join):
    """One side is already partitioned by the key, and the other is shuffled to match."""

    stays: Side
    placed_by: tuple[str, ...]  # The keys by which the other side is shuffled.

    phase, strategy = "reduce", "shuffle"

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given and joined(self.logical, self.stays, given, singly(self.placed_by))

    def adapted(self, source: Source) -> Source:
        assert isinstance(source, Shuffled)
        return replace(source, whole=True, beside=source.beside + names(self.reads))

    def step(self) -> Step:
        return _probing(self.logical, self.stays, SamePartitions(names(self.reads)))


@frozen
class Probe(Operator):
    """Looks up the rows of one side in all of the other, which every task reads."""

    logical: n.Join
    stays: Side = field(kw_only=True)

    @property
    def selects_by(self) -> tuple[str, ...]:
        drops = not _reducer(self.logical).keeps_unmatched(SIDES.index(self.stays))
        return self.logical.keys(self.stays) if drops else ()

    def traced(self, scanned: Scanned) -> Scanned:
        return scanned if self.logical.movable else {}

    def probing(self) -> MapSideJoin:
        step = _probing(self.logical, self.stays, sides.BroadcastInput(names(self.reads)))
        return replace(step, scanned_as=self.scanned_as)


@frozen
class BroadcastJoin(Probe, Join):
    strategy = "broadcast"

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given

    def step(self) -> Step:
        return self.probing()


@frozen
class MergeJoin(Join):
    """Both sides are cut at the same keys. Each task holds its range of one of them in memory."""

    stays: Side
    held: Operator  # It gives the other side.
    placed_by: tuple[Names, ...]  # The key by which that one is cut.

    strategy = "merge"

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given and joined(self.logical, self.stays, given, self.placed_by)

    @property
    def embedded(self) -> Sequence[Operator]:
        return self.held.chain

    @property
    def _scan(self) -> Scan:
        [scan] = key_ranges(source_of(self.embedded), len(self.placed_by)).scans
        return scan

    def adapted(self, source: Source) -> Source:
        ranges = key_ranges(source, len(self.placed_by))
        return replace(ranges, scans=(*ranges.scans, self._scan))

    def step(self) -> Step:
        index = sum(isinstance(operator, MergeJoin) for operator in self.chain)
        steps = tuple(operator.step() for operator in self.embedded[1:])
        return _probing(self.logical, self.stays, SameRange(self._scan, index, steps))


@frozen
class AdaptiveJoin(Probe, Exchange):
    """Joins in its own tasks if the side that it reads proves small, and else shuffles its rows."""

    streamed_bytes: int

    def step(self) -> Step:
        otherwise = WriteByHash(self.name, self.logical.keys(self.stays))
        return JoinOrShuffle(self.probing(), self.streamed_bytes, otherwise, site=self.logical.site)


@frozen
class Sieve(Probe):
    """Keeps rows without a match out of a shuffle, if the side that it reads proves small."""

    streamed_bytes: int

    def step(self) -> Step:
        node, small = self.logical, other(self.stays)
        schemas = (node.side(self.stays).schema, node.side(small).schema)
        matching = JoinReducer(schemas, (node.keys(self.stays), node.keys(small)), "semi")
        here = replace(self.probing(), join=matching, position=0)
        return IfSmall(here, self.streamed_bytes, site=node.site)


def joined(
    node: n.Join, side: Side, given: Partitioning, placed_by: tuple[Names, ...]
) -> Partitioning | None:
    """From the partitioning of one side, and the key by which the other got to the same tasks."""
    if not given.keys or node.how == "full":
        return None
    # The keys of a side are null in the rows that an outer join makes up, wherever those are.
    if not node.can_stay(other(side)) and node.how != "inner":
        return given
    if not node.can_stay(side) and node.how != "inner":
        return replace(given, keys=placed_by)
    return replace(given, keys=tuple(map(frozenset.union, given.keys, placed_by)))


def _reducer(node: n.Join) -> JoinReducer:
    schemas, keys = (node.left.schema, node.right.schema), (node.left_keys, node.right_keys)
    return JoinReducer(schemas, keys, node.how, node.condition, node.nearest)


def _probing(node: n.Join, stays: Side, side: sides.Side) -> MapSideJoin:
    return MapSideJoin(_reducer(node), SIDES.index(stays), side, site=node.site)
