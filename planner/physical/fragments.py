"""A physical plan as a whole: its operators, in fragments that exchanges lie between."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mrflow.planner.physical.operators import Exchange, Operator, Scanned
from mrflow.planner.physical.partitioning import Partitioning
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.data.batches import Site
from mrflow.runtime.shuffle.job import Carry, Publication


class Tree(NamedTuple):
    """A line of operators, and the branches that each take all of its rows."""

    line: list[Operator]
    branches: list[Tree]


@dataclass(eq=False)
class Fragment:
    """The operators that run in the same tasks. It can grow at any of them."""

    name: str
    operators: list[Operator]  # The source first, and each other one after its input.
    loop: int
    single: bool  # It has one task.
    after: dict[Fragment, None]  # The fragments that it waits for.
    feeds: dict[Fragment, None]  # Those of them that write its source.
    enough: int | None = None  # It may stop once it has given so many rows.

    @property
    def phase(self) -> str:
        return self.operators[0].phase

    @property
    def work(self) -> list[Operator]:
        """Its operators, with those that they run for their second inputs."""
        return [each for operator in self.operators for each in (*operator.embedded, operator)]

    def prune(self) -> None:
        """Drops the operators whose rows lead to no exchange."""
        needed: set[Operator | None] = set()
        for operator in reversed(self.operators):
            if operator in needed or isinstance(operator, Exchange):
                needed |= {operator, operator.input}
        self.operators = [operator for operator in self.operators if operator in needed]

    def tree(self) -> Tree:
        """Of what follows its source."""
        readers: dict[Operator | None, list[Operator]] = defaultdict(list)
        for operator in self.operators:
            readers[operator.input].append(operator)

        def grown(first: Operator) -> Tree:
            line = [first]
            while len(readers[line[-1]]) == 1:
                line += readers[line[-1]]
            return Tree(line, [grown(each) for each in readers[line[-1]]])

        line, branches = grown(self.operators[0])
        return Tree(line[1:], branches)


@frozen
class Branch:
    """The rows that one operator gives."""

    operator: Operator
    fragment: Fragment
    partitioning: Partitioning | None
    scanned: Scanned
    length: int = 0  # The steps on the way here.


Rows = list[Branch]  # All the rows of a node, in order. A union has a branch for each part.


def partitioning_of(rows: Rows) -> Partitioning | None:
    return rows[0].partitioning if len(rows) == 1 else None


def in_one_task(rows: Rows) -> bool:
    return len(rows) == 1 and rows[0].fragment.single


@record
class Loop:
    name: str
    parent: int
    site: Site
    limit: int
    carries: tuple[Carry, ...]
    until: str | None
    results: tuple[Exchange, ...]
    fragments: list[Fragment] = field(default_factory=list)  # Those of its inner loops too.


@frozen
class PhysicalPlan:
    fragments: list[Fragment]  # Each after those that it waits for.
    loops: dict[int, Loop]
    publications: tuple[Publication, ...]
    kept: dict[str, tuple[str, ...]]  # The exchanges of each `Keep`, by its name.


def upstream(fragments: Iterable[Fragment]) -> Iterator[Fragment]:
    """These fragments and all that they wait for, each after those that it waits for."""
    seen: set[Fragment] = set()
    stack = list(fragments)[::-1]
    while stack:
        if waiting := [fragment for fragment in stack[-1].after if fragment not in seen]:
            stack += reversed(waiting)
        elif (fragment := stack.pop()) not in seen:
            seen.add(fragment)
            yield fragment


def can_wait(fragment: Fragment, others: Iterable[Fragment]) -> bool:
    """Whether a fragment can read what others write: they come first, and no more often."""
    others = list(others)
    return all(o.loop <= fragment.loop for o in others) and fragment not in upstream(others)
