"""Compiles the nodes that make or depend on an order: ORDER, LIMIT and RANK."""

from functools import partial

from mrflow.planner import nodes as n
from mrflow.planner.compiler.builder import Builder
from mrflow.planner.compiler.drafts import Cursor, Stream
from mrflow.planner.nodes import passing
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import LONG
from mrflow.runtime.expressions.tree import Literal
from mrflow.runtime.operators.in_place import MapSideReduce
from mrflow.runtime.operators.rowwise import Filter, Flatten, Project
from mrflow.runtime.operators.scan.exchanges import ExchangeSample, Reread
from mrflow.runtime.operators.scan.files import Scan, ScanSample
from mrflow.runtime.operators.scan.shuffled import Shuffled
from mrflow.runtime.operators.sequence import Rank, SampleRows, Take
from mrflow.runtime.operators.shuffle import WriteByRange
from mrflow.runtime.operators.sort.reducer import SortReducer
from mrflow.runtime.operators.sort.top_n import TopN

_ROWS_PER_SAMPLE = 256


def sort(node: n.Sort, builder: Builder) -> Stream:
    stream, reducer = builder.stream(node.input), SortReducer(node.keys)
    if node.within_parts:
        return builder.add_to(stream, MapSideReduce(reducer, site=node.site))
    if node.limit is not None:
        stream = builder.add_to(stream, TopN(node.keys, node.limit, site=node.site))
    small = node.parallel is None and builder.sizes[node.input].most <= thresholds.one_reducer_bytes
    if small or node.limit is not None or node.parallel == 1:
        tip = builder.stage(Shuffled((builder.write(stream),), reducer), "reduce", single=True)
    else:
        stream, samples = _sampled(stream, node, builder)
        by_range = partial(WriteByRange, keys=node.keys, samples=samples, partitions=node.parallel)
        source = Shuffled((builder.write(stream, by_range),), reducer, node.parallel is not None)
        tip = builder.stage(source, "reduce")
    if node.limit is not None:
        tip = tip.then(Take(Literal(node.limit, LONG), stops=True, site=node.site))
    return builder.ran_as(node, node, [tip])


def _sampled(stream: Stream, node: n.Sort, builder: Builder) -> tuple[Stream, tuple[str, ...]]:
    """The rows, and the exchanges that hold a sample of their keys."""
    keys = tuple(dict.fromkeys(key.name for key in node.keys))
    if not all(map(_can_sample_input, stream)):
        names = builder.write(stream)
        sample = builder.stage(ExchangeSample(names, keys), "sample")
        return [builder.stage(Reread(names), "map")], builder.write([sample])
    samples = []
    for tip in stream:
        assert isinstance(tip.draft.source, Scan)
        sample = builder.stage(ScanSample(tip.draft.source), "sample")
        for step in (*tip.steps, Project(passing(node, keys)), SampleRows(_ROWS_PER_SAMPLE)):
            sample = sample.then(step)
        samples.append(sample)
    return stream, builder.write(samples)


def _can_sample_input(tip: Cursor) -> bool:
    """Whether the steps so far can be run on bits of the input, with nothing to show for it."""
    source = tip.draft.source
    plain = all(isinstance(step, Project | Filter | Flatten) for step in tip.steps)
    return isinstance(source, Scan) and source.input.can_cut() and plain and not tip.volatile


def limit(node: n.Limit, builder: Builder) -> Stream:
    stream, alone = builder.stream(node.input), _can_stop(node, builder)
    stops = alone or _all_stop(node, builder)
    if len(stream) == 1 and stream[0].draft.single:
        return builder.add_to(stream, Take(node.count, stops, site=node.site))
    stream = builder.add_to(stream, Take(node.count, stops, site=node.site))
    if alone and isinstance(node.count, Literal):
        stream[0].draft.enough = node.count.value
    return [builder.in_one_task(stream).then(Take(node.count, site=node.site))]


def _can_stop(node: n.Limit, builder: Builder) -> bool:
    """Whether nothing else needs the rest of the rows, and no rule could change where they end."""
    below, movable = node.input, True
    while not builder.plan.is_shared(below):
        if not isinstance(below, n.RowWise) or isinstance(below, n.Apply) or not below.fused:
            sorts = isinstance(below, n.Sort) and not below.within_parts
            return isinstance(below, n.Load) or (sorts and movable)
        below, movable = below.input, movable and below.movable
    return False


def _all_stop(node: n.Limit, builder: Builder) -> bool:
    """Whether every row of its LOAD is on its way to some LIMIT, as under ILLUSTRATE."""
    below = node.input
    while isinstance(below, n.RowWise):
        below = below.input
    waiting = list(builder.plan.consumers[below])
    for each in waiting:
        if isinstance(each, n.Project | n.Filter | n.Flatten) and each.fused:
            waiting += builder.plan.consumers[each]
        elif not isinstance(each, n.Limit):
            return False
    return isinstance(below, n.Load)


def rank(node: n.Rank, builder: Builder) -> Stream:
    tip = builder.in_one_task(builder.stream(node.input))
    return [builder.add(tip, Rank(node.name, node.ties, node.dense, site=node.site))]
