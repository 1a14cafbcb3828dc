"""Which stages make up each MapReduce job.

A job is a round of shuffles with the stages that map for it: shuffles that start from the same scan
are one job. A reducer that also maps for the next job counts in its own, and stages that lead to no
shuffle count with the reducer that they follow, or else as a job that only maps.
"""

from collections.abc import Sequence
from functools import cached_property

from mrflow.planner.physical.fragments import Fragment
from mrflow.planner.physical.groups import FinalAggregate
from mrflow.planner.physical.joins.operators import Join
from mrflow.planner.physical.operators import ByKey, Operator, names
from mrflow.planner.physical.sorts import Sort
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.expressions.aggregates.base import Aggregate, Collect


@frozen
class Job:
    number: int
    fragments: tuple[Fragment, ...]

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(fragment.name for fragment in self.fragments)

    @cached_property
    def work(self) -> list[Operator]:
        return [operator for fragment in self.fragments for operator in fragment.work]

    @property
    def exchanges(self) -> tuple[str, ...]:
        """Those that it shuffles."""
        return names(x for each in self.work if each.phase == "reduce" for x in each.reads)

    @cached_property
    def reducers(self) -> list[Operator]:
        """Its groups, windows, joins and sorts. One that runs on several branches counts once."""
        found = (
            each
            for each in self.work
            if isinstance(each, ByKey | Join) or (isinstance(each, Sort) and each.reads)
        )
        return list({operator.logical: operator for operator in found}.values())

    @property
    def shuffle(self) -> bool:
        return bool(self.exchanges)

    @property
    def combiner(self) -> bool:
        return any(isinstance(each, FinalAggregate) and each.combined for each in self.reducers)

    @property
    def joins(self) -> list[str]:
        return [each.strategy for each in self.reducers if isinstance(each, Join)]

    @property
    def reducer(self) -> str | None:
        """A batched reducer holds all the values of a key in memory."""
        groups = (each.logical for each in self.reducers if isinstance(each, FinalAggregate))
        measures = [measure for group in groups for measure in group.measures]
        if not all(streams(measure.aggregate) for measure in measures):
            return "batched"
        return "streaming" if self.shuffle or measures else None

    @property
    def notes(self) -> tuple[str, ...]:
        notes: list[str] = []
        for each in self.work:
            notes += each.logical.notes if each in self.reducers else ()
            notes += each.notes
        return tuple(dict.fromkeys(notes))


def streams(aggregate: Aggregate) -> bool:
    sliced = isinstance(aggregate, Collect) and aggregate.sliced
    return aggregate.combines or aggregate.streams or sliced


def find_jobs(fragments: Sequence[Fragment]) -> tuple[Job, ...]:
    """The fragments come after those that they wait for."""
    rounds: dict[Fragment, int] = {}  # How many shuffles lie before the fragment's steps.
    readers: dict[Fragment, list[Fragment]] = {fragment: [] for fragment in fragments}
    for fragment in fragments:
        before = max((rounds[f] for f in fragment.after), default=0)
        rounds[fragment] = before + (fragment.phase == "reduce")
        for earlier in fragment.after:
            readers[earlier].append(fragment)

    groups = {fragment: [fragment] for fragment in fragments}

    def unite(first: Fragment, *others: Fragment) -> None:
        for other in others:
            if groups[other] is not groups[first]:
                groups[first] += groups[other]
                groups.update(dict.fromkeys(groups[other], groups[first]))

    maps_for: dict[Fragment, set[Fragment]] = {}  # The reducers of the next round.
    for fragment in reversed(fragments):
        near = [r for r in readers[fragment] if r.loop == fragment.loop]
        reducers = {r for r in near if r.phase == "reduce" and fragment in r.feeds}
        reducers |= {r for r in near if r.phase == "reduce" and fragment.phase != "reduce"}
        reducers = reducers.union(*(maps_for[r] for r in near if r.phase != "reduce"))
        first = min((rounds[reducer] for reducer in reducers), default=0)
        maps_for[fragment] = {reducer for reducer in reducers if rounds[reducer] == first}
        if maps_for[fragment]:
            unite(*maps_for[fragment], *([] if fragment.phase == "reduce" else [fragment]))
    for fragment in fragments:
        if fragment.phase != "reduce" and not maps_for[fragment]:
            near = [f for f in fragment.after if f.loop == fragment.loop]
            fed = [f for f in fragment.feeds if f in near and fragment.after == fragment.feeds]
            alone = [f for f in near if all(each.phase != "reduce" for each in groups[f])]
            unite(fragment, *alone)
            if not alone:
                unite(fragment, *sorted(fed, key=rounds.__getitem__)[-1:])

    position = {fragment: index for index, fragment in enumerate(fragments)}
    found = {id(group): sorted(group, key=position.__getitem__) for group in groups.values()}
    ordered = sorted(found.values(), key=lambda group: max((rounds[f], position[f]) for f in group))
    return tuple(Job(number, tuple(group)) for number, group in enumerate(ordered, 1))
