"""The operators that make or depend on an order: those of ORDER, LIMIT and RANK."""

from mrflow.planner import nodes as n
from mrflow.planner.nodes import passing
from mrflow.planner.physical.builder import Builder, Exchanges
from mrflow.planner.physical.fragments import Branch, Rows, in_one_task
from mrflow.planner.physical.operators import Exchange, Map, Operator, Read, Scan, names
from mrflow.planner.physical.partitioning import Partitioning
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import LONG
from mrflow.runtime.expressions.tree import Expr, Literal
from mrflow.runtime.operators import sequence
from mrflow.runtime.operators.in_place import MapSideReduce
from mrflow.runtime.operators.scan.exchanges import ExchangeSample
from mrflow.runtime.operators.scan.files import ScanSample
from mrflow.runtime.operators.scan.shuffled import Shuffled
from mrflow.runtime.operators.shuffle import WriteByRange
from mrflow.runtime.operators.sort import top_n
from mrflow.runtime.operators.sort.reducer import SortReducer
from mrflow.runtime.shuffle.job import Source, Step

_ROWS_PER_SAMPLE = 256


@frozen
class Sort(Operator):
    """Sorts the rows of each task."""

    logical: n.Sort
    one_each: bool = False  # The script chose the number of tasks.

    phase = "reduce"

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given

    def source(self) -> Source:
        return Shuffled((names(self.reads),), SortReducer(self.logical.keys), self.one_each)

    def step(self) -> Step:
        return MapSideReduce(SortReducer(self.logical.keys), site=self.logical.site)


@frozen
class TopN(Operator):
    logical: n.Sort
    count: int

    @property
    def selects_by(self) -> tuple[str, ...]:
        return (self.logical.keys[0].name,)

    def step(self) -> Step:
        sort, between = self.logical, self.chain[1:-1]
        sees_all = all(isinstance(step.logical, n.Project) for step in between)
        return top_n.TopN(sort.keys, self.count, self.scanned_as, sees_all, site=sort.site)


@frozen
class RangeExchange(Exchange):
    """It reads a sample of the keys, from which it takes the ends of the ranges."""

    logical: n.Sort

    def step(self) -> Step:
        return WriteByRange(self.name, self.logical.keys, names(self.reads), self.logical.parallel)


@frozen
class SampleScan(Operator):
    scan: Scan

    phase = "sample"

    def source(self) -> Source:
        return ScanSample(self.scan.source())


@frozen
class SampleRows(Operator):
    """A few keys of an exchange, or of the rows that it is given."""

    keys: tuple[str, ...]

    phase = "sample"

    def source(self) -> Source:
        return ExchangeSample(names(self.reads), self.keys)

    def step(self) -> Step:
        return sequence.SampleRows(_ROWS_PER_SAMPLE)


@frozen
class Limit(Operator):
    """The first rows of each task."""

    count: Expr
    stops: bool = False  # The task need not read the rest.

    def step(self) -> Step:
        return sequence.Take(self.count, self.stops, site=self.logical.site)


@frozen
class Rank(Operator):
    logical: n.Rank

    def step(self) -> Step:
        node = self.logical
        return sequence.Rank(node.name, node.ties, node.dense, site=node.site)


def sort(node: n.Sort, builder: Builder) -> Rows:
    rows = builder.rows(node.input)
    if node.within_parts:
        return builder.add(rows, Sort(node))
    if node.limit is not None:
        best = builder.write(builder.add(rows, TopN(node, node.limit)))
        merged = builder.start(Sort(node, reads=best), single=True)
        return [builder.append(merged, Limit(node, Literal(node.limit, LONG), stops=True))]
    small = node.parallel is None and builder.sizes[node.input].most <= thresholds.one_reducer_bytes
    if small or node.parallel == 1:
        return [builder.start(Sort(node, reads=builder.write(rows)), single=True)]
    rows, samples = _sampled(rows, node, builder)
    ranges = builder.write(rows, RangeExchange(node, reads=samples))
    return [builder.start(Sort(node, node.parallel is not None, reads=ranges))]


def _sampled(rows: Rows, node: n.Sort, builder: Builder) -> tuple[Rows, Exchanges]:
    """The rows, and the exchanges that hold a sample of their keys."""
    keys = tuple(dict.fromkeys(key.name for key in node.keys))
    if not all(map(_can_sample_input, rows)):
        whole = builder.write(rows)
        sample = builder.start(SampleRows(node, keys, reads=whole))
        return [builder.start(Read(node.input, reads=whole))], builder.write([sample])
    samples, only_keys = [], Map(n.Project(node.input, passing(node, keys)))
    for branch in rows:
        scan, *steps = branch.operator.chain
        assert isinstance(scan, Scan)
        sample = builder.start(SampleScan(scan.logical, scan))
        for step in (*steps, only_keys, SampleRows(node, keys)):
            sample = builder.append(sample, step)
        samples.append(sample)
    return rows, builder.write(samples)


def _can_sample_input(branch: Branch) -> bool:
    """Whether the steps so far can be run on bits of the input, with nothing to show for it."""
    scan, *steps = branch.operator.chain
    plain = all(isinstance(step, Map) and not step.volatile for step in steps)
    return isinstance(scan, Scan) and scan.logical.source.can_cut() and plain


def limit(node: n.Limit, builder: Builder) -> Rows:
    rows, alone = builder.rows(node.input), _can_stop(node, builder)
    rows = builder.add(rows, Limit(node, node.count, alone or _all_stop(node, builder)))
    if in_one_task(rows):
        return rows
    if alone and isinstance(node.count, Literal):
        rows[0].fragment.enough = node.count.value
    return [builder.append(builder.reread(rows, one_task=True), Limit(node, node.count))]


def _can_stop(node: n.Limit, builder: Builder) -> bool:
    """Whether nothing else needs the rest of the rows, and no rule could change where they end."""
    below, movable = node.input, True
    while not builder.is_shared(below):
        if not isinstance(below, n.RowWise) or isinstance(below, n.Apply):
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
        if isinstance(each, n.Project | n.Filter | n.Flatten):
            waiting += builder.plan.consumers[each]
        elif not isinstance(each, n.Limit):
            return False
    return isinstance(below, n.Load)


def rank(node: n.Rank, builder: Builder) -> Rows:
    rows = builder.rows(node.input)
    rows = rows if in_one_task(rows) else [builder.reread(rows, one_task=True)]
    return builder.add(rows, Rank(node))
