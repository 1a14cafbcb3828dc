"""A physical plan under construction. It places operators, and puts in the exchanges they need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.physical.fragments import (
    Branch,
    Fragment,
    Loop,
    PhysicalPlan,
    Rows,
    can_wait,
    in_one_task,
    partitioning_of,
    upstream,
)
from mrflow.planner.physical.operators import (
    CHOICE,
    ByKey,
    ChosenExchange,
    Exchange,
    HashExchange,
    Map,
    Operator,
    Read,
    Scan,
)
from mrflow.planner.physical.partitioning import Clustering, Partitioning
from mrflow.planner.plan import Derived, Plan
from mrflow.planner.properties.facts import Facts, Tuning
from mrflow.planner.properties.loops import NO_LOOP
from mrflow.planner.properties.order import order_of
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.shuffle.job import Publication

Exchanges = tuple[Exchange, ...]


class Builder(Facts):
    def __init__(self, plan: Plan, tuning: Tuning, prefix: str) -> None:
        super().__init__(plan, tuning)
        self.plan = plan
        self.prefix = prefix
        self.orders = Derived(order_of)
        self.fragments: list[Fragment] = []
        self.loops: dict[int, Loop] = {}
        self.kept: dict[str, tuple[str, ...]] = {}
        self.publications: list[Publication] = []
        self._rows: dict[Node, Rows] = {}
        self._written: dict[Node, Exchanges] = {}
        self._writers: dict[Operator, Fragment] = {}
        self._fragment_numbers, self._exchange_numbers = count(1), count(1)

    @cached_property
    def near_readers(self) -> set[Node]:
        return _near_readers(self.plan)

    def allows(self, choice: str) -> bool:
        return choice not in self.tuning.disabled

    def rows(self, node: Node) -> Rows:
        """The rows of a node, for one of its consumers."""
        earlier = self._rows[node]
        if not isinstance(node, n.Load):
            return earlier
        # A pipe can be read only once.
        if not (
            self.is_shared(node) and (self.allows("share_scans") or node.source.size() is None)
        ):
            self._rows[node] = [self.start(Scan(node, again=bool(earlier)))]
        elif not earlier:
            scan = Scan(node, notes=("one scan serves all of its consumers",))
            self.finished(node, [self.start(scan)])
        return self._rows[node]

    def finished(self, node: Node, rows: Rows) -> None:
        self._rows[node] = list(map(_shared, rows)) if self.is_shared(node) else rows

    def united(self, union: n.Union) -> Rows:
        """Each branch gets its own copy of the later steps, so many are ended, scans aside."""
        rows = [branch for part in union.parts for branch in self.rows(part)]
        scans = {branch.fragment for branch in rows if branch.fragment.phase == "map"}
        if len(rows) - len(scans) > thresholds.most_branches:
            return [self.reread(rows)]
        return rows

    def whole(self) -> PhysicalPlan:
        for fragment in self.fragments:
            fragment.prune()
        fragments = list(upstream(each for each in self.fragments if each.operators))
        return PhysicalPlan(fragments, self.loops, tuple(self.publications), self.kept)

    def start(
        self,
        source: Operator,
        given: Partitioning | None = None,
        loop: int = NO_LOOP,
        single: bool = False,
    ) -> Branch:
        """A new fragment. `given` is the partitioning of the exchanges that its source reads."""
        writers = dict.fromkeys(self.writers(source.reads))
        name = f"{self.prefix}s{next(self._fragment_numbers)}"
        loop = max([loop, *(writer.loop for writer in writers)])
        self.fragments.append(Fragment(name, [source], loop, single, dict(writers), writers))
        return Branch(source, self.fragments[-1], source.gives(given), source.traced({}))

    def append(self, branch: Branch, operator: Operator) -> Branch:
        """Places an operator in the very tasks of a branch."""
        operator, fragment = replace(operator, input=branch.operator), branch.fragment
        keys = operator.selects_by
        if keys and self.allows("filter_scans") and all(key in branch.scanned for key in keys):
            operator = replace(operator, scanned_as=tuple(branch.scanned[key] for key in keys))
        if isinstance(operator, Exchange):
            operator = replace(operator, name=f"{self.prefix}x{next(self._exchange_numbers)}")
            self._writers[operator] = fragment
        fragment.operators.append(operator)
        fragment.after.update(dict.fromkeys(self.writers(operator.reads)))
        given = operator.relies_on or branch.partitioning
        scanned = operator.traced(branch.scanned)
        return Branch(operator, fragment, operator.gives(given), scanned, branch.length + 1)

    def add(self, rows: Rows, operator: Operator) -> Rows:
        """Places an operator after each branch, in new tasks if those cannot wait for its reads."""
        writers, added = self.writers(operator.reads), []
        loop = max([NO_LOOP, *(writer.loop for writer in writers)])
        for branch in rows:
            [ready] = self.waiting([branch], writers) or [self.reread([branch], loop)]
            if ready.length >= thresholds.longest_pipeline and not isinstance(operator, Exchange):
                ready = self.reread([ready])
            added.append(self.append(ready, operator))
        return added

    def stays_for(self, needs: Clustering, rows: Rows) -> Partitioning | None:
        """The partitioning by which rows are already together, if they are."""
        return needs.met_by(partitioning_of(rows)) if self.allows("reuse_partitioning") else None

    def by_key(self, rows: Rows, operator: ByKey) -> Branch:
        """Places an operator where the rows are, or behind a shuffle if they are not together."""
        needs, parallel = operator.needs, operator.needs.placement.parallel
        if given := self.stays_for(needs, rows):
            note = f"no shuffle: already {'sorted' if given.by_range else 'partitioned'} by the key"
            in_place = replace(operator, relies_on=given, notes=(*operator.notes, note))
            return self.append(rows[0], in_place)
        exchange: Exchange = HashExchange(operator.logical, needs.hashed, parallel)
        if needs.keys and needs.placement.chooser is not None:
            exchange = ChosenExchange(operator.logical, CHOICE, parallel)
        source = replace(operator, reads=self.write(rows, exchange))
        return self.start(source, needs.after_shuffle, single=not needs.hashed or parallel == 1)

    def write(self, rows: Rows, exchange: Exchange | None = None) -> Exchanges:
        """Ends each branch in an exchange of its own."""
        ends = self.add(rows, exchange or Exchange(rows[0].operator.logical))
        return tuple(end.operator for end in ends if isinstance(end.operator, Exchange))

    def written(self, node: Node, rows: Rows) -> Exchanges:
        """The exchanges that hold the rows of a node in order. They are written once."""
        if node not in self._written:
            self._written[node] = self.write(rows)
        return self._written[node]

    def writers(self, exchanges: Iterable[Exchange]) -> list[Fragment]:
        return [self._writers[exchange] for exchange in exchanges]

    def reread(self, rows: Rows, loop: int = NO_LOOP, one_task: bool = False) -> Branch:
        """The same rows in the same order, at the start of a new fragment."""
        one_task = one_task or in_one_task(rows)
        source = Read(rows[0].operator.logical, one_task, reads=self.write(rows))
        return self.start(source, loop=loop, single=one_task)

    def inside(self, rows: Rows, loop: int) -> Rows:
        """The rows in fragments that run in every round of a loop."""
        return [b if b.fragment.loop >= loop else self.reread([b], loop) for b in rows]

    def waiting(self, rows: Rows, awaited: Sequence[Fragment]) -> Rows | None:
        """The rows in tasks that can wait for some fragments, if that takes no copy on disk."""
        stuck = [branch for branch in rows if not can_wait(branch.fragment, awaited)]
        if stuck and any(each.loop != NO_LOOP for each in awaited):
            return None
        if not all(map(self._can_rescan, stuck)):
            return None
        return [self._rescanned(branch) if branch in stuck else branch for branch in rows]

    def _can_rescan(self, branch: Branch) -> bool:
        """Decoding a columnar input again costs less than writing many of its rows out to wait."""
        scan, *steps = branch.operator.chain
        if not (isinstance(scan, Scan) and scan.logical.source.columnar):
            return False
        nodes = [step.logical for step in steps]
        plain = all(isinstance(node, n.Project | n.Filter) and node.movable for node in nodes)
        filters = (node for node in nodes if isinstance(node, n.Filter))
        most = all(8 * self.sizes[f].likely > self.sizes[f.input].likely for f in filters)
        return plain and most and self.allows("rescan_inputs")

    def _rescanned(self, branch: Branch) -> Branch:
        scan, *steps = branch.operator.chain
        assert isinstance(scan, Scan)
        note = "scanned twice: one consumer has to wait for the other"
        branch = replace(self.start(Scan(scan.logical, True, notes=(note,))), partitioning=None)
        for step in steps:
            branch = self.append(branch, step)
        return branch

    def mapped(self, rows: Rows, node: n.RowWise, within: Node) -> Rows:
        """Places a step that a group or a join makes up for itself."""
        if not node.movable:
            rows = self.inside(rows, self.loop(within))
        return self.add(rows, Map(node))


def _shared(branch: Branch) -> Branch:
    """Two consumers might want other rows, or the input cut at different keys."""
    given = None if branch.partitioning and branch.partitioning.by_range else branch.partitioning
    return replace(branch, partitioning=given, scanned={})


def _near_readers(plan: Plan) -> set[Node]:
    """The steps that stay in the task of their reader even if maps are not to be fused.

    A step that can fail names the file and line of its row, and a LIMIT stops the reading.
    """
    found: set[Node] = set()
    for node in reversed(plan.nodes):
        if isinstance(node, n.Limit) or (
            isinstance(node, n.RowWise | n.Group) and not node.movable
        ):
            found.add(node)
        if node in found:
            sources = node.inputs if isinstance(node, n.Union) else node.inputs[:1]
            found.update(source for source in sources if isinstance(source, n.RowWise | n.Union))
    return found
