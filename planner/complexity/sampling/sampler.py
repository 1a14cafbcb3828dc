"""A quantity in, an estimate of it out, from what two samples of the input give for it.

Row by row, a sample stays in proportion to the whole. A group or a join changes the proportion, so
its rows are estimated from the keys that go into it, and the steps after it go on from there.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple

from mrflow.planner import nodes as n
from mrflow.planner.complexity.account import Estimate
from mrflow.planner.complexity.growth import group_flattened, is_capped
from mrflow.planner.complexity.sampling.formulas import Keys, Range, joined
from mrflow.planner.complexity.sampling.samples import ROWS, Sample, in_first_round
from mrflow.planner.complexity.terms import Quantity
from mrflow.planner.nodes import Node
from mrflow.planner.optimizer import Tuning
from mrflow.planner.plan import Derived, Plan
from mrflow.planner.properties.uniqueness import Uniqueness, loops_in
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.data.keys import key_text
from mrflow.runtime.expressions.tree import Literal

_CLOSE = 1.2  # A range that is narrower is given as one figure.


class _Part(NamedTuple):
    """How a node's rows in the two samples stand to those of a real run."""

    scale: Range = Range(0.5, 0.5)  # Real rows for each row of the two together.
    whole: bool = True  # No input below it is sampled, so both have all its rows.
    distorted: frozenset[str] = frozenset()  # Columns that depend on the rows left out.


class Sampler:
    """An estimator for the quantities of these plans."""

    def __init__(self, plans: Sequence[Plan], tuning: Tuning) -> None:
        self._loops = loops_in(*plans)
        self._samples = (Sample(0, self._loops, tuning), Sample(1, self._loops, tuning))
        self._unique = Uniqueness(Plan(tuple(out for plan in plans for out in plan.outputs)))
        self._written = {node for plan in plans for node in plan.nodes}
        self._parts: Derived[_Part] = Derived(self._part)
        self._own_rows = cache(self._estimated_rows)

    def __call__(self, quantity: Quantity) -> Estimate | str:
        node = quantity.node
        if node is None or node not in self._written:
            return "not estimated"
        try:
            if quantity.keys:
                return self._hottest(node, quantity.keys)
            while same := in_first_round(node, self._loops):
                node = same
            return _estimate(self._rows(node), self._is_whole(node))
        except RunError as error:
            return f"not estimated: {error.message.splitlines()[0]}"

    def _hottest(self, node: Node, names: tuple[str, ...]) -> Estimate:
        if self._parts[node].whole:
            counts = self._samples[0].counts(node, names)
            *values, rows = counts.row(counts[ROWS].arg_max() or 0) if counts.height else (0,)
            return Estimate(rows, rows, exact=True, key=key_text(values) if rows > 1 else None)
        (low, key), (high, _) = (keys.hottest() for keys in self._keys(node, names))
        return _estimate(Range.over([*low, *high]), False, key_text(key) if key else None)

    def _rows(self, node: Node) -> Range:
        return self._own_rows(node) or self._scaled(node)

    def _estimated_rows(self, node: Node) -> Range | None:
        """None for a node that keeps the proportion of its input."""
        if self._is_whole(node):  # A join is counted without being made, since it may be huge.
            return self._joined(node) if isinstance(node, n.Join) else None
        match node:
            case n.Join(how="left" | "right" as side) if self._unique.matches_once(node, side):
                return self._rows(node.side(side))
            case n.Join():
                return self._joined(node)
            case n.Group() if self._is_distorted(node.input, node.keys):
                return Range(1, self._rows(node.input).high)
            case n.Group():
                return Range.over(x for k in self._keys(node.input, node.keys) for x in k.distinct)
            case n.Filter() if self._is_distorted(node.input, node.predicate.columns):
                return Range(0, self._rows(node.input).high)
            case n.Limit(count=Literal(value=int(most))):
                return Range.over(min(most, rows) for rows in self._rows(node.input))
            case n.Limit():
                return Range(0, self._rows(node.input).high)
            case n.Flatten() if group := group_flattened(node):
                rows, kept = self._rows(group.input), self._sampled_rows(node)
                if kept == self._sampled_rows(group.input) and not is_capped(node):
                    return rows
                return Range.over([kept * self._parts[node.input].scale.low, rows.high])
            case n.Union():
                return reduce(Range.plus, map(self._rows, node.parts))
        return None

    def _joined(self, join: n.Join) -> Range:
        if join.condition is not None:
            raise RunError("the rows of a join with a condition are not estimated")
        lefts, rights = (self._keys(join.side(s), join.keys(s), nulls=False) for s in n.SIDES)
        figures: list[float] = []
        for end, (left, right) in enumerate(zip(lefts, rights, strict=True)):
            with_nulls = (self._scaled(join.left)[end], self._scaled(join.right)[end])
            figures += joined(join.how, left, right, *with_nulls)
        return Range.over(figures)

    def _part(self, node: Node, known: Mapping[Node, _Part]) -> _Part:
        if same := in_first_round(node, self._loops):
            return self._parts[same]
        if isinstance(node, n.Repeat):
            return _Part()
        self._samples[0].over_sample(node)
        if isinstance(node, n.Load) and node in self._samples[0].shares:
            self._samples[1].over_sample(node)
            scale = 1 / sum(sample.shares[node] for sample in self._samples)
            return _Part(Range(scale, scale), whole=False)
        parts = [known[source] for source in node.inputs]
        if all(part.whole for part in parts):
            return _Part()
        scale_range = parts[0].scale
        if isinstance(node, n.Union):  # The steps after it may keep the rows of any one part.
            scale_range = Range.over(end for part in parts for end in part.scale)
        elif (rows := self._own_rows(node)) is not None:
            if not (sampled := self._sampled_rows(node)) and rows.high:
                raise RunError("no row of the sample gets that far")
            scale_range = rows.times(1 / max(1, sampled))
        return _Part(scale_range, False, _distorted(node, parts))

    def _keys(self, node: Node, names: tuple[str, ...], nulls: bool = True) -> list[Keys]:
        """At the two ends of its scale."""
        if self._is_distorted(node, names):
            raise RunError("its key depends on rows that a sample leaves out")
        part, unique = self._parts[node], self._unique.holds(node, names)
        halves = [sample.counts(node, names) for sample in self._samples_of(node)]
        halves = halves if nulls else [counts.drop_nulls() for counts in halves]
        return [Keys(halves, scale, part.whole, unique) for scale in part.scale]

    def _scaled(self, node: Node) -> Range:
        return self._parts[node].scale.times(self._sampled_rows(node))

    def _sampled_rows(self, node: Node) -> int:
        return sum(sample.rows(node) for sample in self._samples_of(node))

    def _samples_of(self, node: Node) -> tuple[Sample, Sample]:
        return (self._samples[0], self._samples[0]) if self._is_whole(node) else self._samples

    def _is_whole(self, node: Node) -> bool:
        """Known without the node's own rows, of which a sample may have too many or none."""
        below = node.inputs if node.inputs and not in_first_round(node, self._loops) else (node,)
        return all(self._parts[each].whole for each in below)

    def _is_distorted(self, node: Node, names: Iterable[str]) -> bool:
        return not self._parts[node].distorted.isdisjoint(names)


def _distorted(node: Node, parts: Sequence[_Part]) -> frozenset[str]:
    below = frozenset[str]().union(*(part.distorted for part in parts))
    match node:
        case n.Project():
            return frozenset(name for name, expr in node.columns if below & expr.columns)
        case n.Group():
            return below.union(measure.name for measure in node.measures)
        case n.Window():
            return below.union(call.name for call in node.calls)
        case n.Rank():
            return below | {node.name}
        case n.Flatten() if group_flattened(node):
            return below - {node.bag}
        case n.Join():  # A row whose match was not sampled gets nulls.
            for side, part in zip(n.SIDES, parts, strict=True):
                if node.how in (n.other(side), "full") and not part.whole:
                    below = below.union(node.side(side).schema.names)
    return below


def _estimate(rows: Range, exact: bool, key: str | None = None) -> Estimate:
    if exact:
        return Estimate(round(rows.low), round(rows.high), exact, key)
    if rows.high <= _CLOSE * rows.low:
        rows = Range(middle := (rows.low + rows.high) / 2, middle)
    low, high = (round(float(f"{end:.2g}")) for end in rows)
    return Estimate(low, high, exact, key)
