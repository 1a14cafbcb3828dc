"""Chooses the operators of a join: the first way, in order of cost, that its inputs allow."""

from __future__ import annotations

from dataclasses import replace
from math import inf

from mrflow.planner import nodes as n
from mrflow.planner.nodes import SIDES, Side, other, passing
from mrflow.planner.physical.builder import Builder, Exchanges
from mrflow.planner.physical.fragments import Branch, Rows, can_wait, partitioning_of
from mrflow.planner.physical.joins.broadcasts import broadcast_choice, is_reused, smaller_side
from mrflow.planner.physical.joins.merges import can_be_held, cut_alike, why_not_merged
from mrflow.planner.physical.joins.operators import (
    AdaptiveJoin,
    BroadcastJoin,
    ColocatedJoin,
    HashJoin,
    MergeJoin,
    Sieve,
)
from mrflow.planner.physical.operators import ChosenExchange, HashExchange, Map
from mrflow.planner.physical.partitioning import Clustering
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.tree import Expr, substitute


def join(node: n.Join, builder: Builder) -> Rows:
    ways = _Ways(node, builder)
    for name, way in (
        ("merge_joins", ways.merge),
        ("broadcast_joins", ways.broadcast),
        ("reuse_partitioning", ways.colocated),
        ("adapt_joins", ways.adaptive),
        ("sieve_joins", ways.sieved),
    ):
        if builder.allows(name) and (rows := way()):
            return rows
    return ways.shuffled()


class _Ways:
    """Each gives the rows of the join, or else None and perhaps a note of what is in its way."""

    def __init__(self, node: n.Join, builder: Builder) -> None:
        self._node = node
        self._builder = builder
        self._rows = {side: builder.rows(node.side(side)) for side in SIDES}
        self._likely = {side: builder.sizes[node.side(side)].likely for side in SIDES}
        self._notes: tuple[str, ...] = ()

    def merge(self) -> Rows | None:
        node, rows = self._node, self._rows
        if not node.left_keys or node.hint == "broadcast":
            return None
        if node.placement.chooser is not None:
            self._note("no merge join: PARTITION BY chooses the reducers")
            return None
        given = {side: partitioning_of(rows[side]) for side in SIDES}
        if (cut := cut_alike(node, given)) is None:
            self._note(f"no merge join: {why_not_merged(node, given, self._builder)}")
            return None
        movable = (side for side in reversed(SIDES) if can_be_held(rows[side][0].operator))
        if (moves := min(movable, key=self._likely.__getitem__, default=None)) is None:
            self._note("no merge join: both inputs already read other relations")
            return None
        stays, [held] = other(moves), rows[moves]
        self._builder.fragments.remove(held.fragment)
        notes = self._note("merge join: both inputs are sorted by the key")
        merge = MergeJoin(
            node, stays, held.operator, cut[moves].keys, relies_on=cut[stays], notes=notes
        )
        return [self._builder.append(rows[stays][0], merge)]

    def broadcast(self) -> Rows | None:
        node, builder = self._node, self._builder
        small, certain, reason = broadcast_choice(node, builder)
        if small is None:
            self._note(f"no broadcast: {reason}")
            return None
        if not certain:
            return self._adapted(small)
        notes = self._note(f"broadcast of the {small} input: {reason}")
        reads = builder.written(node.side(small), self._rows[small])
        probe = BroadcastJoin(node, stays=other(small), reads=reads, notes=notes)
        return builder.add(self._rows[other(small)], probe)

    def colocated(self) -> Rows | None:
        node = self._node
        for stays in sorted(SIDES, key=lambda side: -self._likely[side]):
            rows, moves = self._rows[stays], other(stays)
            given = Clustering(node.keys(stays), node.placement).met_by(partitioning_of(rows))
            if not given or not given.keys or given.by_range or self._sieve_pays(stays):
                continue
            if can_wait(rows[0].fragment, (branch.fragment for branch in self._rows[moves])):
                keys = tuple(node.keys(moves)[at] for at in given.positions(node.keys(stays)))
                exchange = HashExchange(node, keys, given.parallel)
                reads = self._builder.write(self._rows[moves], exchange)
                why = f"the {stays} input is not shuffled: already partitioned by the key"
                probe = ColocatedJoin(
                    node, stays, keys, reads=reads, relies_on=given, notes=self._note(why)
                )
                return [self._builder.append(rows[0], probe)]
        return None

    def adaptive(self) -> Rows | None:
        """Not if a later node could use the partitions of a shuffle, which this way loses."""
        node, builder = self._node, self._builder
        small = smaller_side(node, builder)
        if small is None or not node.left_keys or node.placement.stated:
            return None
        size, larger = builder.sizes[node.side(small)], self._likely[other(small)]
        certain = size.likely == size.most < inf
        if size.likely > (larger / 2 if certain else larger * 2) or is_reused(node, builder):
            return None
        return self._adapted(small)

    def sieved(self) -> Rows | None:
        node = self._node
        if node.placement.stated or not node.left_keys:
            return None
        for small in filter(node.can_stay, SIDES):  # Then the other's unmatched rows are dropped.
            large = other(small)
            if 2 * self._likely[small] < self._likely[large] and (rows := self._waiting(large)):
                self._note(
                    f"rows without a match in the {small} input are dropped before the shuffle"
                )
                keys = self._shuffle(small)
                sieve = Sieve(node, self._bytes(large), stays=large, reads=keys)
                self._rows[large] = self._builder.add(rows, sieve)
                return [self._reduced({small: keys, large: self._shuffle(large)})]
        return None

    def _sieve_pays(self, small: Side) -> bool:
        """Whether to shuffle a side once more, so that a far larger one need not be in full."""
        node, builder, large = self._node, self._builder, other(small)
        rows, sieved = (builder.estimates[node.side(side)] for side in (small, large))
        if rows is None or sieved is None or not node.can_stay(small) or node.placement.stated:
            return False
        few = 4 * rows.distinct(node.keys(small)) < sieved.distinct(node.keys(large))
        return few and 4 * rows.bytes < sieved.bytes and builder.allows("sieve_joins")

    def shuffled(self) -> Rows:
        if (chooser := self._node.placement.chooser) is not None and self._node.left_keys:
            return [self._by_choice(chooser)]
        return [self._reduced({side: self._shuffle(side) for side in SIDES})]

    def _adapted(self, small: Side) -> Rows | None:
        """The rows come out of the mappers or the reducers, so what follows is put on both."""
        node, stays = self._node, other(small)
        if (rows := self._waiting(stays)) is None:
            return None
        self._note(f"a shuffle, which becomes a broadcast if the {small} input turns out small")
        reads = self._shuffle(small)
        probe = AdaptiveJoin(node, self._bytes(stays), stays=stays, reads=reads)
        mapped = self._builder.add(rows, probe)
        ends = tuple(b.operator for b in mapped if isinstance(b.operator, AdaptiveJoin))
        return [*mapped, self._reduced({small: reads, stays: ends})]

    def _by_choice(self, chooser: Expr) -> Branch:
        node, builder, written, schemas = self._node, self._builder, {}, []
        for side in SIDES:
            rows, name = node.side(side), hidden(f"{side} reducer")
            pairs = zip(node.left_keys, node.keys(side), strict=True)
            choice = substitute(chooser, {node.left.column(a): rows.column(b) for a, b in pairs})
            chosen = n.Project(rows, (*passing(rows), (name, choice)), site=node.site)
            exchange = ChosenExchange(node, name, node.placement.parallel)
            written[side] = builder.write(builder.mapped(self._rows[side], chosen, node), exchange)
            schemas.append(chosen.schema)
        joined = builder.start(replace(self._hash_join(written), schemas=(schemas[0], schemas[1])))
        return builder.append(joined, Map(n.Project(node, passing(node), site=node.site)))

    def _shuffle(self, side: Side) -> Exchanges:
        exchange = HashExchange(self._node, self._node.keys(side), self._node.placement.parallel)
        return self._builder.write(self._rows[side], exchange)

    def _reduced(self, written: dict[Side, Exchanges]) -> Branch:
        given = Clustering(self._node.left_keys, self._node.placement).after_shuffle
        return self._builder.start(self._hash_join(written), given)

    def _hash_join(self, written: dict[Side, Exchanges]) -> HashJoin:
        node, reads = self._node, written["left"] + written["right"]
        schemas = (node.left.schema, node.right.schema)
        return HashJoin(node, len(written["left"]), schemas, reads=reads, notes=self._notes)

    def _waiting(self, side: Side) -> Rows | None:
        """The rows of a side, in tasks that start once the other side is complete."""
        awaited = [branch.fragment for branch in self._rows[other(side)]]
        return self._builder.waiting(self._rows[side], awaited)

    def _bytes(self, side: Side) -> int:
        return int(self._likely[side]) if self._likely[side] < inf else 0

    def _note(self, note: str) -> tuple[str, ...]:
        self._notes += (note,)
        return self._notes
