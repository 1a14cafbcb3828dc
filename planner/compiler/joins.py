"""Compiles JOIN and CROSS. A way that the plan chose but the stages rule out becomes a shuffle."""

from dataclasses import replace
from functools import partial
from math import inf

from mrflow.planner.compiler.builder import Builder
from mrflow.planner.compiler.drafts import Cursor, Stream
from mrflow.planner.compiler.ranges import keep_together, key_ranges
from mrflow.planner.compiler.rows import projected
from mrflow.planner.nodes import SIDES, Join, Side, other, passing
from mrflow.planner.properties.partitioning import merged
from mrflow.runtime.core.types import LONG, Field, Schema
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.tree import Expr, substitute
from mrflow.runtime.operators.join.adaptive import IfSmall, JoinOrShuffle
from mrflow.runtime.operators.join.map_side import MapSideJoin
from mrflow.runtime.operators.join.reducer import JoinReducer
from mrflow.runtime.operators.rowwise import Project
from mrflow.runtime.operators.scan.ranges import SameRange
from mrflow.runtime.operators.scan.shuffled import SamePartitions, Shuffled
from mrflow.runtime.operators.shuffle import WriteByChoice, WriteByHash
from mrflow.runtime.operators.sides import BroadcastInput

Streams = dict[Side, Stream]


def join(node: Join, builder: Builder) -> Stream:
    if node.strategy == "broadcast":
        assert node.stays is not None
        side = BroadcastInput(builder.written(node.side(other(node.stays))))
        step = MapSideJoin(_reducer(node), SIDES.index(node.stays), side, site=node.site)
        return builder.ran_as(
            node, node, builder.add_to(builder.stream(node.side(node.stays)), step)
        )
    streams = {side: builder.stream(node.side(side)) for side in SIDES}
    if node.stays is not None:
        way = {"merge": _merge, "adaptive": _adaptive, "shuffle": _beside}[node.strategy]
        if stream := way(node, node.stays, streams, builder):
            return builder.ran_as(node, node, stream)
    plain = replace(node, strategy="shuffle", stays=None)
    if node.stays is not None:
        plain = plain.noting("a plain shuffle after all: one input has to wait for the other")
    return builder.ran_as(node, plain, [_shuffle(node, streams, builder)])


def _reducer(node: Join) -> JoinReducer:
    schemas = (node.left.schema, node.right.schema)
    return JoinReducer(
        schemas, (node.left_keys, node.right_keys), node.how, node.condition, node.nearest
    )


def _reduce(node: Join, names: dict[Side, tuple[str, ...]], builder: Builder) -> Cursor:
    """The stage that joins the exchanges of the two sides."""
    one_each = node.placement.parallel is not None
    source = Shuffled((names["left"], names["right"]), _reducer(node), one_each, site=node.site)
    return builder.stage(source, "reduce")


def _merge(node: Join, stays: Side, streams: Streams, builder: Builder) -> Stream | None:
    spreads = merged(node, builder.spreads[node.left], builder.spreads[node.right])
    if spreads is None:
        return None
    [host], [guest] = streams[stays], streams[other(stays)]
    ranges = key_ranges(host.draft, spreads[0])
    [scan] = key_ranges(guest.draft, spreads[0]).scans
    side = SameRange(scan, len(ranges.scans), builder.absorb(guest, host.draft))
    host.draft.source = replace(ranges, scans=(*ranges.scans, scan))
    return [host.then(MapSideJoin(_reducer(node), SIDES.index(stays), side, site=node.site))]


def _beside(node: Join, stays: Side, streams: Streams, builder: Builder) -> Stream | None:
    """One side is already partitioned by the key, and the other is partitioned to match."""
    spread, moves = builder.spreads[node.side(stays)], other(stays)
    spread = spread and spread.within(node.keys(stays))
    host = streams[stays][0]
    if not spread or not spread.keys or spread.by_range:
        return None
    if not _can_wait(streams[stays], streams[moves], builder):
        return None
    keys = tuple(node.keys(moves)[position] for position in spread.positions(node.keys(stays)))
    names = builder.write_by_hash(streams[moves], keys, spread.parallel)
    keep_together(host.draft, spread)
    source = host.draft.source
    assert isinstance(source, Shuffled)
    host.draft.source = replace(source, beside=source.beside + names)
    host.draft.shuffles += names
    host.draft.after.update(dict.fromkeys(builder.writers(names)))
    step = MapSideJoin(_reducer(node), SIDES.index(stays), SamePartitions(names), site=node.site)
    return [host.then(step)]


def _adaptive(node: Join, stays: Side, streams: Streams, builder: Builder) -> Stream | None:
    """The rows come out of the mappers or out of the reducers, so what follows is put on both."""
    moves = other(stays)
    if not _can_wait(streams[stays], streams[moves], builder):
        return None
    names = {moves: builder.write_by_hash(streams[moves], node.keys(moves))}
    names[stays] = tuple(builder.exchange() for _ in streams[stays])
    here = MapSideJoin(
        _reducer(node), SIDES.index(stays), BroadcastInput(names[moves]), site=node.site
    )
    size = _likely_bytes(node, stays, builder)
    joined = [
        builder.add(
            tip, JoinOrShuffle(here, size, WriteByHash(name, node.keys(stays)), site=node.site)
        )
        for tip, name in zip(streams[stays], names[stays], strict=True)
    ]
    return [*joined, _reduce(node, names, builder)]


def _likely_bytes(node: Join, side: Side, builder: Builder) -> int:
    size = builder.sizes[node.side(side)].likely
    return int(size) if size < inf else 0


def _can_wait(stream: Stream, others: Stream, builder: Builder) -> bool:
    return all(builder.can_wait(tip.draft, (o.draft for o in others)) for tip in stream)


def _shuffle(node: Join, streams: Streams, builder: Builder) -> Cursor:
    parallel, chooser = node.placement.parallel, node.placement.chooser
    if chooser is not None and node.left_keys:
        return _shuffle_by_choice(node, chooser, streams, builder)
    if node.sieve and _can_wait(streams[other(node.sieve)], streams[node.sieve], builder):
        return _sieved(node, node.sieve, streams, builder)
    names = {s: builder.write_by_hash(streams[s], node.keys(s), parallel) for s in SIDES}
    return _reduce(node, names, builder)


def _sieved(node: Join, small: Side, streams: Streams, builder: Builder) -> Cursor:
    large = other(small)
    names = {small: builder.write_by_hash(streams[small], node.keys(small))}
    schemas = (node.side(large).schema, node.side(small).schema)
    matching = JoinReducer(schemas, (node.keys(large), node.keys(small)), "semi")
    here = MapSideJoin(matching, 0, BroadcastInput(names[small]))
    sieve = IfSmall(here, _likely_bytes(node, large, builder), site=node.site)
    stream = builder.add_to(streams[large], sieve)
    names[large] = builder.write_by_hash(stream, node.keys(large))
    return _reduce(node, names, builder)


def _shuffle_by_choice(node: Join, chooser: Expr, streams: Streams, builder: Builder) -> Cursor:
    parallel, sides, schemas = node.placement.parallel, [], []
    for side in SIDES:
        rows, name = node.side(side), hidden(f"{side} reducer")
        pairs = zip(node.left_keys, node.keys(side), strict=True)
        choice = substitute(chooser, {node.left.column(a): rows.column(b) for a, b in pairs})
        stream = projected(streams[side], node, (*passing(rows), (name, choice)), builder)
        sides.append(
            builder.write(stream, partial(WriteByChoice, column=name, partitions=parallel))
        )
        schemas.append(Schema((*rows.schema.fields, Field(name, LONG))))
    reducer = replace(_reducer(node), schemas=(schemas[0], schemas[1]))
    source = Shuffled(tuple(sides), reducer, parallel is not None, site=node.site)
    tip = builder.stage(source, "reduce")
    return tip.then(Project(passing(node), site=node.site))
