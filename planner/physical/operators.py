"""What all physical operators share, and those that scan, map and exchange rows.

The operators of groups, joins, sorts and windows are beside the code that chooses them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import ClassVar

from mrflow.planner import nodes as n
from mrflow.planner.physical.partitioning import Clustering, Partitioning, singly
from mrflow.planner.properties.order import sorted_columns
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.tree import Column
from mrflow.runtime.io.base import Request
from mrflow.runtime.operators import rowwise
from mrflow.runtime.operators.in_place import MapSideReduce
from mrflow.runtime.operators.reducer import Reducer
from mrflow.runtime.operators.scan import files
from mrflow.runtime.operators.scan.exchanges import Reread
from mrflow.runtime.operators.scan.ranges import KeyRanges
from mrflow.runtime.operators.scan.shuffled import Shuffled
from mrflow.runtime.operators.shuffle import Write, WriteByChoice, WriteByHash
from mrflow.runtime.shuffle.job import Source, Step

CHOICE = hidden("reducer")  # The column that holds the value of a PARTITION BY.
Scanned = Mapping[str, str]  # For the columns that come straight from a scan, their names there.


@frozen
class Operator:
    """One with an `input` is a step in that one's tasks. One without is the source of its tasks."""

    logical: n.Node  # The node whose work it does, or whose rows it moves.
    input: Operator | None = field(default=None, kw_only=True)
    reads: tuple[Exchange, ...] = field(default=(), kw_only=True)
    # The partitioning of its input, if it would be wrong without it.
    relies_on: Partitioning | None = field(default=None, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # Why it was chosen.
    # The names that the scan has for `selects_by`, if it can drop rows on this one's behalf.
    scanned_as: tuple[str, ...] = field(default=(), kw_only=True)

    phase: ClassVar[str] = "map"  # Of the tasks that it is the source of.

    def __eq__(self, other: object) -> bool:
        return self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.logical!r}>"

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        """The partitioning of its rows, from that of the rows that it takes."""
        return None

    @property
    def selects_by(self) -> tuple[str, ...]:
        """The columns by which it drops rows, if it can tell a scan as it runs."""
        return ()

    def traced(self, scanned: Scanned) -> Scanned:
        """From the same for its input. Empty if the scan must not drop rows before it."""
        return {}

    @property
    def volatile(self) -> bool:
        return False

    @property
    def embedded(self) -> Sequence[Operator]:
        """The operators that it runs itself, for a second input."""
        return ()

    @property
    def chain(self) -> list[Operator]:
        """From the source of its tasks to itself."""
        found = [self]
        while (before := found[-1].input) is not None:
            found.append(before)
        return found[::-1]

    def source(self) -> Source:
        raise AssertionError(f"{type(self).__name__} needs an input")

    def step(self) -> Step:
        raise AssertionError(f"{type(self).__name__} takes no input")

    def adapted(self, source: Source) -> Source:
        """The source of its tasks, made to keep together the rows that it relies on."""
        if self.relies_on is None:
            return source
        if self.relies_on.by_range:
            return key_ranges(source, len(self.relies_on.keys))
        assert isinstance(source, Shuffled)
        return replace(source, whole=True)


def source_of(operators: Sequence[Operator]) -> Source:
    """Of the tasks that run these operators, each of which comes after its input."""
    source = operators[0].source()
    for operator in operators[1:]:
        source = operator.adapted(source)
    return source


def key_ranges(scan: Source, width: int) -> KeyRanges:
    """The scan of a sorted input as tasks that each hold a range of its keys."""
    if isinstance(scan, KeyRanges):
        return scan
    assert isinstance(scan, files.Scan)
    # An order that comes from a manifest is verified too, now that the answer depends on it.
    order = scan.sorted_by or scan.input.sorted_by[:width]
    request = replace(scan.request, predicate=None)
    return KeyRanges((replace(scan, sorted_by=order, request=request),), width)


@frozen
class Scan(Operator):
    logical: n.Load
    again: bool = False  # An earlier scan reports the bad records.

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        keys = singly(sorted_columns(self.logical))
        cuts = keys and self.logical.source.can_cut()
        return Partitioning(keys, by_range=True, uncut=True) if cuts else None

    def traced(self, scanned: Scanned) -> Scanned:
        load = self.logical
        filters = load.source.columnar and not sorted_columns(load)
        return {name: name for name in load.used or ()} if filters else {}

    def source(self) -> files.Scan:
        load = self.logical
        request = Request(load.used or (), load.predicate)
        return files.Scan(load.source, request, load.schema, load.sorted_by, load.site, self.again)


@frozen
class Map(Operator):
    logical: n.RowWise
    read_later: tuple[str, ...] = ()  # The columns that are worth filtering, for a filter.

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given and given.after(self.logical)

    def traced(self, scanned: Scanned) -> Scanned:
        node = self.logical
        if not (scanned and node.movable and isinstance(node, n.Project | n.Filter)):
            return {}
        if isinstance(node, n.Filter):
            return scanned
        copies = ((name, e.name) for name, e in node.columns if isinstance(e, Column))
        return {name: scanned[old] for name, old in copies if old in scanned}

    @property
    def volatile(self) -> bool:
        node = self.logical
        return not node.movable and (
            isinstance(node, n.Apply) or any(expr.volatile for expr in node.expressions)
        )

    @property
    def _follows_a_projection(self) -> bool:
        """Then it gets just the columns of its input. Others may give more or fewer."""
        below = self.input.logical if isinstance(self.input, Map) else None
        return isinstance(below, n.Project) and below.schema == self.logical.input.schema

    def step(self) -> Step:
        match node := self.logical:
            case n.Project(extends=True) if self._follows_a_projection:
                return rowwise.Project(node.own_columns, extends=True, site=node.site)
            case n.Project():
                return rowwise.Project(node.columns, site=node.site)
            case n.Filter():
                return rowwise.Filter(node.predicate, self.read_later, site=node.site)
            case n.Flatten():
                return rowwise.Flatten(node.bag, site=node.site)
        assert isinstance(node, n.Apply)
        return node.step


@frozen
class ByKey(Operator):
    """Works on all the rows of a key at once: where they are, or else after a shuffle."""

    reducer: Reducer
    needs: Clustering

    phase = "reduce"

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given

    def source(self) -> Source:
        one_each, whole = self.needs.placement.parallel is not None, not self.needs.hashed
        return Shuffled((names(self.reads),), self.reducer, one_each, whole, site=self.logical.site)

    def step(self) -> Step:
        return MapSideReduce(self.reducer, site=self.logical.site)


@frozen
class Exchange(Operator):
    """Writes rows to disk in their order, for the tasks of other fragments."""

    name: str = field(default="", kw_only=True)  # Given when it is placed.

    def step(self) -> Step:
        return Write(self.name)


@frozen
class HashExchange(Exchange):
    keys: tuple[str, ...]
    partitions: int | None = None

    def step(self) -> Step:
        # Without keys, all the rows go to one partition.
        return WriteByHash(self.name, self.keys, self.partitions) if self.keys else super().step()


@frozen
class ChosenExchange(Exchange):
    """The script's PARTITION BY chooses each row's partition."""

    column: str
    partitions: int | None

    def step(self) -> Step:
        return WriteByChoice(self.name, self.column, self.partitions)


@frozen
class Read(Operator):
    """The rows of some exchanges, in their order."""

    one_task: bool = False
    task_for_task: bool = False

    def source(self) -> Source:
        return Reread(names(self.reads), self.one_task, self.task_for_task)


def names(exchanges: Iterable[Exchange]) -> tuple[str, ...]:
    return tuple(exchange.name for exchange in exchanges)
