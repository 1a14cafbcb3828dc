"""The use of a relation as a scalar."""

from collections.abc import Sequence

from mrflow.planner import nodes as n
from mrflow.planner.physical.builder import Builder
from mrflow.planner.physical.fragments import Branch, Rows
from mrflow.planner.physical.groups import FinalAggregate
from mrflow.planner.physical.operators import Operator, names
from mrflow.planner.physical.partitioning import Partitioning
from mrflow.planner.physical.rows import rows_for
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.operators import sides
from mrflow.runtime.shuffle.job import Step


@frozen
class AppendScalar(Operator):
    logical: n.WithScalar
    # The operator that gives the scalar, if each task finishes it from the mappers' states.
    total: Operator | None = None

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given

    @property
    def embedded(self) -> Sequence[Operator]:
        return self.total.chain if self.total else ()

    def step(self) -> Step:
        side, scalar = sides.BroadcastInput(names(self.reads)), self.logical.scalar
        if self.embedded:
            aggregate, *later = self.embedded
            assert isinstance(aggregate, FinalAggregate)
            steps = tuple(operator.step() for operator in later)
            side = sides.FinalAggregateInput(side.exchanges, aggregate.reducer, steps)
        return sides.AppendScalar(side, scalar.schema, scalar.alias, site=self.logical.site)


def with_scalar(node: n.WithScalar, builder: Builder) -> Rows:
    rows, scalar = rows_for(node, builder), builder.rows(node.scalar)
    total = scalar[0]
    # A bad record of the total is reported by one task of one stage, in each round that has it.
    once = len(rows) == len(scalar) == 1 and total.fragment.loop == builder.loop(node)
    if not (once and _can_ride(node.scalar, total, builder)):
        return builder.add(rows, AppendScalar(node, reads=builder.written(node.scalar, scalar)))
    builder.fragments.remove(total.fragment)
    reads, note = total.fragment.operators[0].reads, "the total rides along to every task"
    return builder.add(rows, AppendScalar(node, total.operator, reads=reads, notes=(note,)))


def _can_ride(node: n.Node, total: Branch, builder: Builder) -> bool:
    """Whether it is a grand total that each task can add up for itself, which spares a job."""
    while isinstance(node, n.Project) and not builder.is_shared(node):
        node = node.input
    aggregate = total.fragment.operators[0]
    if not isinstance(aggregate, FinalAggregate) or aggregate.logical is not node:
        return False
    alone = not builder.is_shared(node) and not any(o.volatile for o in total.operator.chain)
    grand = aggregate.combined and not aggregate.needs.keys
    return alone and grand and builder.allows("ride_totals")
