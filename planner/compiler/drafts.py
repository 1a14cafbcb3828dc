"""Stages under construction. A stage grows as a tree of steps, and stays open at every point."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mrflow.planner.nodes import Node
from mrflow.runtime.shuffle.job import Source, Step


@dataclass(eq=False)
class StageBuilder:
    name: str
    source: Source
    phase: str
    loop: int
    single: bool = False  # It has one task.
    volatile: bool = False
    enough: int | None = None
    after: dict[StageBuilder, None] = field(default_factory=dict)  # The drafts that it waits for.
    feeds: dict[StageBuilder, None] = field(
        default_factory=dict
    )  # Those of them that write its source.
    nodes: list[Node] = field(default_factory=list)  # Its groups, joins and sorts, as they run.
    shuffles: list[str] = field(default_factory=list)  # The exchanges that it reduces.
    root: Cursor = field(init=False)

    def __post_init__(self) -> None:
        self.root = Cursor(self)


@dataclass(eq=False)
class Cursor:
    """The rows at one point of a draft. Steps that follow the same tip share them."""

    draft: StageBuilder
    step: Step | None = None
    parent: Cursor | None = None
    length: int = 0
    volatile: bool = False  # Some step on the way here is.
    children: list[Cursor] = field(default_factory=list)

    def then(self, step: Step, volatile: bool = False) -> Cursor:
        self.children.append(
            Cursor(self.draft, step, self, self.length + 1, self.volatile or volatile)
        )
        self.draft.volatile |= volatile
        return self.children[-1]

    @property
    def steps(self) -> tuple[Step, ...]:
        """From the source to here."""
        steps, tip = [], self
        while tip.parent is not None and tip.step is not None:
            steps.append(tip.step)
            tip = tip.parent
        return tuple(reversed(steps))


Stream = list[Cursor]  # All the rows of a node, in order. A union has a tip for each part.


def upstream(drafts: Iterable[StageBuilder]) -> Iterator[StageBuilder]:
    """These drafts and all that they wait for, each after those that it waits for."""
    seen: set[StageBuilder] = set()
    stack = list(drafts)[::-1]
    while stack:
        if waiting := [draft for draft in stack[-1].after if draft not in seen]:
            stack += reversed(waiting)
        elif (draft := stack.pop()) not in seen:
            seen.add(draft)
            yield draft
