"""How rows are spread over tasks, and how an operator needs them to be."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import takewhile

from mrflow.planner import nodes as n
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

    def within(self, columns: Collection[str]) -> Partitioning | None:
        """The partitioning that keeps together rows that are equal in these columns, if any."""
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

    def after(self, node: n.RowWise) -> Partitioning | None:
        match node:
            case n.Project():
                copies = [(e.name, name) for name, e in node.columns if isinstance(e, Column)]
                return self.renamed(lambda names: frozenset(b for a, b in copies if a in names))
            case n.Flatten():
                return self.renamed(lambda names: names - {node.bag})
            case n.Apply():
                return None
        return self


@frozen
class Clustering:
    """The need to have all the rows of one key in one task."""

    keys: tuple[str, ...]
    placement: n.Placement = n.Placement()

    @property
    def hashed(self) -> tuple[str, ...]:
        """The keys that choose the task, if the rows have to be shuffled."""
        return self.keys if self.placement.keys is None else self.placement.keys

    @property
    def after_shuffle(self) -> Partitioning | None:
        if self.placement.chooser is not None:
            return None
        return Partitioning(singly(self.hashed), parallel=self.placement.parallel)

    def met_by(self, given: Partitioning | None) -> Partitioning | None:
        """What of `given` an operator relies on if it leaves the rows where they are."""
        if given is None or self.placement.chooser is not None:
            return None
        agrees = self.placement.parallel in (None, given.parallel)
        return given.within(self.keys) if agrees else None


def singly(names: tuple[str, ...]) -> tuple[Names, ...]:
    """A key of which each part is in one column."""
    return tuple(frozenset({name}) for name in names)
