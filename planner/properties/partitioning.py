"""How a node's rows are spread over tasks: which rows are sure to meet without a shuffle."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import takewhile

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node, Side, other
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.expressions.tree import Column

Names = frozenset[str]


@frozen
class Partitioning:
    """All the rows of one key are in one task. Without keys, there is only one task."""

    keys: tuple[Names, ...]  # For each part of the key, the columns that hold it.
    by_range: bool = False  # Tasks take ranges of sorted inputs, and not partitions by hash.
    uncut: bool = False  # The ranges are yet to be chosen, so any leading part of the key will do.
    parallel: int | None = None
    scans: int = 1  # Of the sorted inputs that each task reads.
    # Whether the steps so far read nothing else, so that they can become the side of a join.
    portable: bool = True

    def within(self, columns: Collection[str]) -> Partitioning | None:
        """The spread that keeps together the rows that are equal in these columns, if any does."""
        keys = tuple(takewhile(lambda names: not names.isdisjoint(columns), self.keys))
        return replace(self, keys=keys, uncut=False) if self._holds_with(keys) else None

    def renamed(self, rename: Callable[[Names], Names]) -> Partitioning | None:
        keys = tuple(takewhile(bool, map(rename, self.keys)))
        return replace(self, keys=keys) if self._holds_with(keys) else None

    def _holds_with(self, leading: tuple[Names, ...]) -> bool:
        return len(leading) == len(self.keys) or (self.uncut and bool(leading))

    def positions(self, keys: tuple[str, ...]) -> list[int]:
        """Where each part of its key is among some keys that it is `within`."""
        return [next(i for i, key in enumerate(keys) if key in names) for names in self.keys]


def sorted_columns(load: n.Load) -> tuple[str, ...]:
    """What the script claims or else a manifest records, as far as the scan reads it."""
    used = load.source.schema.names if load.used is None else load.used
    return tuple(takewhile(used.__contains__, load.sorted_by or load.source.sorted_by))


def spread_of(
    node: Node, known: Mapping[Node, Partitioning | None], shared: bool
) -> Partitioning | None:
    spread = _spread(node, known)
    # Two consumers might want the input cut at different keys.
    return None if shared and spread is not None and spread.by_range else spread


def _spread(node: Node, known: Mapping[Node, Partitioning | None]) -> Partitioning | None:
    match node:
        case n.Load():
            keys = _each(sorted_columns(node))
            return (
                Partitioning(keys, by_range=True, uncut=True)
                if keys and node.source.can_cut()
                else None
            )
        case n.Group(in_place=True):
            spread = known[node.input]
            spread = spread and spread.within(node.keys)
            return spread and spread.renamed(lambda names: names & set(node.keys))
        case n.Group() if node.placement.chooser is None:
            keys = _each(node.keys if node.placement.keys is None else node.placement.keys)
            return Partitioning(keys, parallel=node.placement.parallel)
        case n.Window(in_place=True):
            spread = known[node.input]
            return spread and spread.within(node.keys)
        case n.Window() if node.keys:
            return Partitioning(_each(node.keys))
        case n.Join():
            return _joined(node, known)
        case n.RowWise(fused=True) | n.Sort(within_parts=True):
            spread = known[node.input]
            return spread and _after_step(node, spread)
    return None


def _after_step(node: Node, spread: Partitioning) -> Partitioning | None:
    match node:
        case n.Project():
            copies = [(e.name, name) for name, e in node.columns if isinstance(e, Column)]
            return spread.renamed(lambda names: frozenset(b for a, b in copies if a in names))
        case n.Flatten():
            return spread.renamed(lambda names: names - {node.bag})
        case n.WithScalar():
            return replace(spread, portable=False)
        case n.Apply():
            return None
    return spread


def merged(
    join: n.Join, left: Partitioning | None, right: Partitioning | None
) -> tuple[Partitioning, Partitioning] | None:
    """The two sides cut at the same keys, if they are sorted by the same join keys."""
    if not (left and left.by_range and right and right.by_range):
        return None
    pairs = list(zip(join.left_keys, join.right_keys, strict=True))
    width = 0
    for lefts, rights in zip(left.keys, right.keys, strict=False):
        if not any(a in lefts and b in rights for a, b in pairs):
            break
        width += 1
    if not width or any(width < len(side.keys) and not side.uncut for side in (left, right)):
        return None
    left, right = (replace(side, keys=side.keys[:width], uncut=False) for side in (left, right))
    return left, right


def _joined(join: n.Join, known: Mapping[Node, Partitioning | None]) -> Partitioning | None:
    if join.strategy == "adaptive" or join.placement.chooser is not None:
        return None
    stays: Side = join.stays or "left"
    spread, moved = known[join.side(stays)], other(stays)
    if join.strategy == "broadcast":
        return spread and replace(spread, portable=False)
    # For each part of the key, the columns by which the rows of the other side got to their task.
    placed_by = _each(join.keys(moved))
    if join.strategy == "merge":
        if not (sides := merged(join, known[join.left], known[join.right])):
            return None
        spread = replace(sides[stays == "right"], scans=sides[0].scans + sides[1].scans)
        placed_by = sides[moved == "right"].keys
    elif join.stays is None:
        spread = Partitioning(_each(join.left_keys), parallel=join.placement.parallel)
    elif spread := spread and spread.within(join.keys(stays)):
        placed_by = tuple(placed_by[i] for i in spread.positions(join.keys(stays)))
    if not spread or not spread.keys or join.how == "full":
        return None
    # The keys of a side are null in the rows that an outer join makes up, wherever those are.
    if not join.can_stay(moved) and join.how != "inner":
        return spread
    if not join.can_stay(stays) and join.how != "inner":
        return replace(spread, keys=placed_by)
    return replace(spread, keys=tuple(map(frozenset.union, spread.keys, placed_by)))


def _each(names: tuple[str, ...]) -> tuple[Names, ...]:
    return tuple(frozenset({name}) for name in names)
