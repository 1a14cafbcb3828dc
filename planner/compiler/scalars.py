"""Compiles the use of a relation as a scalar."""

from mrflow.planner import nodes as n
from mrflow.planner.compiler.builder import Builder
from mrflow.planner.compiler.drafts import Stream
from mrflow.planner.compiler.rows import rows_for
from mrflow.runtime.operators.scan.shuffled import Shuffled
from mrflow.runtime.operators.sides import AppendScalar, BroadcastInput, FinalAggregateInput, Side


def with_scalar(node: n.WithScalar, builder: Builder) -> Stream:
    stream = rows_for(node, builder)
    side = _riding(node, stream, builder) if node.rides_along else None
    if side is None:
        side = BroadcastInput(builder.written(node.scalar))
    step = AppendScalar(side, node.scalar.schema, node.scalar.alias, site=node.site)
    stream = builder.add_to(stream, step)
    if isinstance(side, FinalAggregateInput):
        builder.absorb(builder.stream(node.scalar)[0], stream[0].draft)
    return stream


def _riding(node: n.WithScalar, stream: Stream, builder: Builder) -> Side | None:
    """The reducer of a total and the steps after it, for the tasks that use it to run."""
    total = builder.stream(node.scalar)[0]
    source = total.draft.source
    # A bad record of the total is reported by one task of one stage, in each round that has it.
    if (
        len(stream) > 1
        or total.draft.loop != builder.loop(node)
        or not isinstance(source, Shuffled)
    ):
        return None
    return FinalAggregateInput(source.reads, source.reducer, total.steps)
