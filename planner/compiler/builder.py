"""The state of a compilation, and the moves that every kind of node is compiled with."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count

from mrflow.planner.compiler.drafts import Cursor, StageBuilder, Stream, upstream
from mrflow.planner.nodes import Load, Node
from mrflow.planner.plan import Derived, Plan
from mrflow.planner.properties.loops import NO_LOOP, innermost, loops_of
from mrflow.planner.properties.order import order_of
from mrflow.planner.properties.partitioning import Partitioning, spread_of
from mrflow.planner.properties.sizes import Sizes
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Site
from mrflow.runtime.io.base import Request
from mrflow.runtime.operators.scan.exchanges import Reread
from mrflow.runtime.operators.scan.files import Scan
from mrflow.runtime.operators.shuffle import Write, WriteByHash
from mrflow.runtime.shuffle.job import Carry, Publication, Source, Step


@dataclass
class LoopDraft:
    name: str
    parent: int
    site: Site
    limit: int
    carries: tuple[Carry, ...]
    until: str | None
    results: tuple[str, ...]
    drafts: list[StageBuilder] = field(default_factory=list)  # Those of its inner loops too.


class Builder:
    def __init__(self, plan: Plan, prefix: str) -> None:
        self.plan = plan
        self.prefix = prefix
        self.orders = Derived(order_of)
        self.sizes = Sizes()
        self.spreads: dict[
            Node, Partitioning | None
        ] = {}  # As compiled, which may differ from the plan.
        self.drafts: list[StageBuilder] = []
        self.loops: dict[int, LoopDraft] = {}
        self.kept: dict[str, tuple[str, ...]] = {}
        self.publications: list[Publication] = []
        self._loops = Derived(loops_of)
        self._streams: dict[Node, Stream] = {}
        self._written: dict[Node, tuple[str, ...]] = {}
        self._writers: dict[str, StageBuilder] = {}
        self._stage_numbers, self._exchange_numbers = count(1), count(1)

    def loop(self, node: Node) -> int:
        return innermost(self._loops[node])

    def stream(self, node: Node) -> Stream:
        """The rows of a node, for one of its consumers."""
        if not isinstance(node, Load):
            return self._streams[node]
        earlier = self._streams[node]
        if not earlier or not (node.shared or node.source.size() is None):  # A pipe is read once.
            request = Request(node.used or (), node.predicate)
            scan = Scan(node.source, request, node.schema, node.sorted_by, node.site, bool(earlier))
            self._streams[node] = [self.stage(scan, "map")]
        return self._streams[node]

    def united(self, parts: Iterable[Node]) -> Stream:
        """Each tip gets its own copy of the later steps, so branches that multiply are ended."""
        tips = [tip for part in parts for tip in self.stream(part)]
        if len(tips) - len({tip.draft for tip in tips}) > thresholds.most_branches:
            return [self.reread(tips)]
        return tips

    def ran_as(self, node: Node, actual: Node, stream: Stream) -> Stream:
        """Records how a group, join or sort runs in the end, in the stage that does its work."""
        stream[-1].draft.nodes.append(actual)
        self.spreads[node] = spread_of(actual, self.spreads, self.plan.is_shared(node))
        return stream

    def finished(self, node: Node, stream: Stream) -> None:
        self._streams[node] = stream
        if node not in self.spreads:
            self.spreads[node] = spread_of(node, self.spreads, self.plan.is_shared(node))
        # Rows that went through a file are no longer in the tasks that made them.
        if any(isinstance(tip.draft.source, Reread) for tip in stream) or len(stream) > 1:
            self.spreads[node] = None

    def stage(
        self, source: Source, phase: str, loop: int = NO_LOOP, single: bool = False
    ) -> Cursor:
        writers = dict.fromkeys(self.writers(source.reads))
        loop = max([loop, *(writer.loop for writer in writers)])
        draft = StageBuilder(
            f"{self.prefix}s{next(self._stage_numbers)}", source, phase, loop, single
        )
        draft.after, draft.feeds = dict(writers), writers
        draft.shuffles += source.reads if phase == "reduce" else ()
        self.drafts.append(draft)
        return draft.root

    def writers(self, exchanges: Iterable[str]) -> list[StageBuilder]:
        return [self._writers[name] for name in exchanges if name in self._writers]

    def can_wait(self, draft: StageBuilder, others: Iterable[StageBuilder]) -> bool:
        """Whether a draft can read what others write: they come first, and no more often."""
        others = list(others)
        return all(o.loop <= draft.loop for o in others) and draft not in upstream(others)

    def add(self, tip: Cursor, step: Step, volatile: bool = False) -> Cursor:
        """Appends a step, in a new stage if this one cannot wait for what the step reads."""
        writers = self.writers(step.reads)
        if (writers and not self.can_wait(tip.draft, writers)) or (
            tip.length >= thresholds.longest_pipeline and not step.writes
        ):
            tip = self.reread([tip], max([NO_LOOP, *(writer.loop for writer in writers)]))
        tip.draft.after.update(dict.fromkeys(writers))
        self._writers.update(dict.fromkeys(step.writes, tip.draft))
        return tip.then(step, volatile)

    def add_to(self, stream: Stream, step: Step, volatile: bool = False) -> Stream:
        return [self.add(tip, step, volatile) for tip in stream]

    def exchange(self) -> str:
        return f"{self.prefix}x{next(self._exchange_numbers)}"

    def write(self, stream: Stream, step: Callable[[str], Step] = Write) -> tuple[str, ...]:
        """Ends each tip in an exchange of its own."""
        names = tuple(self.exchange() for _ in stream)
        for tip, name in zip(stream, names, strict=True):
            self.add(tip, step(name))
        return names

    def write_by_hash(
        self, stream: Stream, keys: tuple[str, ...], partitions: int | None = None
    ) -> tuple[str, ...]:
        """Without keys, all the rows go to one partition."""
        if not keys:
            return self.write(stream)
        return self.write(stream, lambda name: WriteByHash(name, keys, partitions))

    def written(self, node: Node) -> tuple[str, ...]:
        """The exchanges that hold the rows of a node in order. They are written once."""
        if node not in self._written:
            self._written[node] = self.write(self.stream(node))
        return self._written[node]

    def reread(self, stream: Stream, loop: int = NO_LOOP, one_task: bool = False) -> Cursor:
        """The same rows in the same order, at the start of a new stage."""
        one_task = one_task or (len(stream) == 1 and stream[0].draft.single)
        return self.stage(Reread(self.write(stream), one_task), "map", loop, one_task)

    def in_one_task(self, stream: Stream) -> Cursor:
        if len(stream) == 1 and stream[0].draft.single:
            return stream[0]
        return self.reread(stream, one_task=True)

    def inside(self, stream: Stream, loop: int) -> Stream:
        """The rows in stages that run in every round of a loop."""
        return [tip if tip.draft.loop >= loop else self.reread([tip], loop) for tip in stream]

    def absorb(self, tip: Cursor, host: StageBuilder) -> tuple[Step, ...]:
        """Removes a draft that is one line of steps, which the tasks of another will run."""
        self.drafts.remove(tip.draft)
        host.nodes += tip.draft.nodes
        host.shuffles += tip.draft.shuffles
        host.volatile |= tip.draft.volatile
        return tip.steps

    def in_order(self) -> list[StageBuilder]:
        return list(upstream(self.drafts))
