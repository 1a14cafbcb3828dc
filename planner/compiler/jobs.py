"""Which stages make up each MapReduce job.

A job is a round of shuffles with the stages that map for it: shuffles that start from the same scan
are one job. A reducer that also maps for the next job counts in its own, and stages that lead to no
shuffle count with the reducer that they follow, or else as a job that only maps.
"""

from collections.abc import Sequence

from mrflow.planner.compiler.drafts import StageBuilder
from mrflow.planner.nodes import Group, Join, Node
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.expressions.aggregates.base import Aggregate, Collect


@frozen
class Job:
    number: int
    stages: tuple[str, ...]
    exchanges: tuple[str, ...]  # Those that it shuffles.
    nodes: tuple[Node, ...]  # Its groups, joins and sorts, as they run.

    @property
    def shuffle(self) -> bool:
        return bool(self.exchanges)

    @property
    def combiner(self) -> bool:
        return any(isinstance(node, Group) and node.combined for node in self.nodes)

    @property
    def joins(self) -> list[str]:
        ways = (node.strategy for node in self.nodes if isinstance(node, Join))
        return ["shuffle" if way == "adaptive" else way for way in ways]

    @property
    def reducer(self) -> str | None:
        """A batched reducer holds all the values of a key in memory."""
        measures = [m for node in self.nodes if isinstance(node, Group) for m in node.measures]
        if not all(streams(measure.aggregate) for measure in measures):
            return "batched"
        return "streaming" if self.shuffle or measures else None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for node in self.nodes for note in node.notes))


def streams(aggregate: Aggregate) -> bool:
    sliced = isinstance(aggregate, Collect) and aggregate.sliced
    return aggregate.combines or aggregate.streams or sliced


def find_jobs(drafts: Sequence[StageBuilder]) -> tuple[Job, ...]:
    """The drafts come after those that they wait for."""
    rounds: dict[StageBuilder, int] = {}  # How many shuffles lie before the draft's steps.
    readers: dict[StageBuilder, list[StageBuilder]] = {draft: [] for draft in drafts}
    for draft in drafts:
        rounds[draft] = max((rounds[d] for d in draft.after), default=0) + (draft.phase == "reduce")
        for earlier in draft.after:
            readers[earlier].append(draft)

    groups = {draft: [draft] for draft in drafts}

    def unite(first: StageBuilder, *others: StageBuilder) -> None:
        for other in others:
            if groups[other] is not groups[first]:
                groups[first] += groups[other]
                groups.update(dict.fromkeys(groups[other], groups[first]))

    maps_for: dict[StageBuilder, set[StageBuilder]] = {}  # The reducers of the next round.
    for draft in reversed(drafts):
        near = [r for r in readers[draft] if r.loop == draft.loop]
        reducers = {r for r in near if r.phase == "reduce" and draft in r.feeds}
        reducers |= {r for r in near if r.phase == "reduce" and draft.phase != "reduce"}
        reducers = reducers.union(*(maps_for[r] for r in near if r.phase != "reduce"))
        first = min((rounds[reducer] for reducer in reducers), default=0)
        maps_for[draft] = {reducer for reducer in reducers if rounds[reducer] == first}
        if maps_for[draft]:
            unite(*maps_for[draft], *([] if draft.phase == "reduce" else [draft]))
    for draft in drafts:
        if draft.phase != "reduce" and not maps_for[draft]:
            near = [d for d in draft.after if d.loop == draft.loop]
            fed = [d for d in draft.feeds if d in near and draft.after == draft.feeds]
            alone = [d for d in near if all(each.phase != "reduce" for each in groups[d])]
            unite(draft, *alone)
            if not alone:
                unite(draft, *sorted(fed, key=rounds.__getitem__)[-1:])

    position = {draft: index for index, draft in enumerate(drafts)}
    found = {id(group): sorted(group, key=position.__getitem__) for group in groups.values()}
    ordered = sorted(found.values(), key=lambda group: max((rounds[d], position[d]) for d in group))
    return tuple(
        Job(
            number,
            tuple(draft.name for draft in group),
            tuple(name for draft in group for name in draft.shuffles),
            tuple(node for draft in group for node in draft.nodes),
        )
        for number, group in enumerate(ordered, 1)
    )
