"""The jobs of a plan in, the bounds of each and of the whole script out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from mrflow.planner import nodes as n
from mrflow.planner.compiler import Compiled, Job
from mrflow.planner.complexity.glossary import Glossary, key_words
from mrflow.planner.complexity.holding import why_held
from mrflow.planner.complexity.terms import CONSTANT, Bound, Quantity, Term
from mrflow.planner.nodes import Node
from mrflow.planner.physical.groups import FinalAggregate
from mrflow.planner.physical.joins.operators import BroadcastJoin, Join
from mrflow.planner.physical.operators import Operator
from mrflow.planner.plan import Plan
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.expressions.aggregates.base import Aggregate
from mrflow.runtime.operators.scan.files import Scan
from mrflow.runtime.operators.window.calls import Frame
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.job import Loop, Stage

MAPPERS = Quantity("k", "the mappers of a job")


class Key(NamedTuple):
    size: Bound = CONSTANT
    time: Bound = CONSTANT
    memory: Bound = CONSTANT


class Sequential(NamedTuple):
    size: Bound
    time: Bound


@frozen
class Reducer:
    """A group, join or sort."""

    line: int | None
    text: str
    key: Key = Key()
    held_because: str | None = None  # None if it streams.
    uncombined: Bound | None = None  # The size of a key before the combiner.


@frozen
class Cost:
    key: Key
    sequential: Sequential


@frozen
class JobCost(Cost):
    """Of one round, for a job in a loop."""

    reducers: tuple[Reducer, ...]
    shuffles: bool
    loops: tuple[Loop, ...]


@frozen
class ScriptCost(Cost):
    rounds: Counter[Term]  # The jobs that shuffle, by how often each runs.
    most_rounds: int


def job_costs(compiled: Compiled, glossary: Glossary) -> Iterator[JobCost]:
    stages = {stage.name: (stage, loops) for stage, loops in stages_in(compiled.program.parts)}
    for job in compiled.jobs:
        reducers = tuple(_reducer(each, compiled.optimized, glossary) for each in job.reducers)
        sequential = _sequential(job, [stages[name][0] for name in job.stages], glossary)
        key = _worst([reducer.key for reducer in reducers])
        yield JobCost(key, sequential, reducers, job.shuffle, stages[job.stages[-1]][1])


def script_cost(jobs: Sequence[JobCost]) -> ScriptCost:
    repeated = [(job, Term(tuple(map(_rounds_of, job.loops)))) for job in jobs]
    sequential = Sequential(
        Bound.total(Bound((times,)) * job.sequential.size for job, times in repeated),
        Bound.total(Bound((times,)) * job.sequential.time for job, times in repeated),
    )
    rounds = Counter(times for job, times in repeated if job.shuffles)
    most = sum(prod(loop.limit for loop in job.loops) for job in jobs if job.shuffles)
    return ScriptCost(_worst([job.key for job in jobs]), sequential, rounds, most)


def _rounds_of(loop: Loop) -> Quantity:
    limit = f"{'at most ' if loop.until else ''}{loop.limit:,}"
    return Quantity("r", f"the rounds of the loop on line {loop.site.line}, {limit}")


def _worst(keys: Sequence[Key]) -> Key:
    return Key(*map(Bound.total, zip(*keys, strict=True)))


def _sequential(job: Job, stages: Sequence[Stage], glossary: Glossary) -> Sequential:
    sites = [stage.source.site for stage in stages if isinstance(stage.source, Scan)]
    sites += [step.site for stage in stages for step in stage.pipeline.walk()]
    reducers = [operator.logical for operator in job.reducers]
    sites += [node.site for node in reducers]
    nodes = [node for site in sites if (node := glossary.written(site))]
    # A filter may have been pushed far below where it was written, and adds no rows.
    nodes = [node for node in nodes if not isinstance(node, n.Filter)] or nodes
    size = Bound.total(glossary.growth(each) for node in nodes for each in (*node.inputs, node))
    sorting = [
        glossary.growth(_as_written(node, glossary).inputs[0]).to_sort
        for node in reducers
        if (isinstance(node, n.Sort) and node.limit is None)
        or (isinstance(node, n.Group | n.Window) and node.order)
        or (isinstance(node, n.Join) and node.condition is not None)
    ]
    return Sequential(size, Bound.total([size, *sorting]))


def _as_written(node: Node, glossary: Glossary) -> Node:
    """A node that a rule has made up stands for itself."""
    written = glossary.written(node.site)
    return written if written is not None and type(written) is type(node) else node


def _reducer(operator: Operator, plan: Plan, glossary: Glossary) -> Reducer:
    node = operator.logical
    written, line = _as_written(node, glossary), node.site.line if node.site else None
    if isinstance(operator, FinalAggregate) and isinstance(written, n.Group):
        return _group(operator, written, plan, glossary)
    if isinstance(operator, Join) and isinstance(written, n.Join):
        return _join(operator, written, glossary)
    if isinstance(node, n.Window) and isinstance(written, n.Window):
        return _window(node, written, glossary)
    # A sort shares a frequent key among its reducers.
    return Reducer(line, f"sorts {glossary.name(written.inputs[0])}")


def _group(operator: FinalAggregate, written: n.Group, plan: Plan, glossary: Glossary) -> Reducer:
    node, rows = operator.logical, written.input
    if isinstance(below := _source(rows), n.Group) and not node.keys:
        # The total of the groups may be taken from their rows.
        taken_from = glossary.written(_source(node.input).site)
        rows = rows if taken_from is below else below.input
    words = key_words(rows, written.keys)
    text = f"groups {glossary.name(rows)} " + (f"by {words}" if words else "under one key")
    line, size = node.site.line if node.site else None, glossary.hottest(rows, written.keys)
    if operator.combined and size != CONSTANT:
        return Reducer(line, text, Key(Bound.of(MAPPERS), Bound.of(MAPPERS)), uncombined=size)
    held = why_held(node, plan)
    key = Key(size, size.to_sort if node.order else size, size if held else CONSTANT)
    return Reducer(line, text, key, held)


def _window(node: n.Window, written: n.Window, glossary: Glossary) -> Reducer:
    rows, size = written.input, glossary.hottest(written.input, written.keys)
    text = f"runs a window over {glossary.name(rows)} by {key_words(rows, written.keys)}"
    time, held = size.to_sort if node.order else size, None
    for call in node.calls:
        if isinstance(call.function, Aggregate) and not call.function.combines:
            sliding = call.frame != Frame()
            time = size * size if sliding else time
            if sliding or not call.function.streams:
                held = f"{call.function} needs all the values of a frame at once"
    line = node.site.line if node.site else None
    return Reducer(line, text, Key(size, time, size if held else CONSTANT), held)


def _source(node: Node) -> Node:
    while isinstance(node, n.RowWise):
        node = node.input
    return node


def _join(operator: Join, written: n.Join, glossary: Glossary) -> Reducer:
    node = operator.logical
    left, right = (glossary.hottest(written.side(side), written.keys(side)) for side in n.SIDES)
    names = f"{glossary.name(written.left)} with {glossary.name(written.right)}"
    words = key_words(written.left, written.left_keys)
    text = f"joins {names} by {words}" if words else f"crosses {names}"
    if node.condition is not None and not words:
        text = f"joins {names} on a condition"
    memory = CONSTANT
    if isinstance(operator, BroadcastJoin):
        small = written.side(n.other(operator.stays))
        text += f"; every task holds {glossary.name(small)}"
        memory = glossary.rows(small)
    time = left * right
    if node.nearest:
        time = (left + right).to_sort
    elif node.how in ("semi", "anti") and node.condition is None:
        time = left + right
    return Reducer(node.site.line if node.site else None, text, Key(left + right, time, memory))
