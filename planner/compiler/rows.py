"""Compiles the nodes that take one row at a time, and STORE."""

from mrflow.planner import nodes as n
from mrflow.planner.compiler.builder import Builder
from mrflow.planner.compiler.drafts import Cursor, Stream
from mrflow.planner.nodes import Node
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.operators.rowwise import Filter, Flatten, Project
from mrflow.runtime.operators.scan.exchanges import Reread
from mrflow.runtime.operators.store import Store
from mrflow.runtime.shuffle.job import Publication, Step


def row_wise(node: n.RowWise, builder: Builder) -> Stream:
    volatile = isinstance(node, n.Apply) or any(expr.volatile for expr in node.expressions)
    return builder.add_to(rows_for(node, builder), _step(node, builder), volatile)


def rows_for(node: n.RowWise, builder: Builder) -> Stream:
    """Its input, in the stage where it is to run."""
    stream = builder.stream(node.input)
    if not node.movable:
        stream = builder.inside(stream, builder.loop(node))
    return stream if node.fused else [_alone(tip, builder) for tip in stream]


def projected(
    stream: Stream, node: Node, columns: tuple[tuple[str, Expr], ...], builder: Builder
) -> Stream:
    """What a group or a join computes from the rows of an input, before it shuffles them."""
    if not all(expr.movable for _, expr in columns):
        stream = builder.inside(stream, builder.loop(node))
    volatile = any(expr.volatile for _, expr in columns)
    return builder.add_to(stream, Project(columns, site=node.site), volatile)


def store(node: n.Store, builder: Builder) -> Stream:
    stream = builder.stream(node.input)
    output = node.output.planned(builder.orders[node])
    sinks = tuple(builder.exchange() for _ in stream)
    for tip, sink in zip(stream, sinks, strict=True):
        builder.add(tip, Store(sink, output, site=node.site))
    builder.publications.append(Publication(output, sinks))
    return []


def _step(node: n.RowWise, builder: Builder) -> Step:
    match node:
        case n.Project():
            return Project(node.columns, site=node.site)
        case n.Filter():
            return Filter(node.predicate, _read_later(node, builder), site=node.site)
        case n.Flatten():
            return Flatten(node.bag, site=node.site)
    assert isinstance(node, n.Apply)
    return node.step


def _read_later(node: n.Filter, builder: Builder) -> tuple[str, ...]:
    """A column that only the predicate reads is not worth filtering."""
    consumers = builder.plan.consumers[node]
    if not all(isinstance(consumer, n.Project) for consumer in consumers):
        return node.schema.names
    read = {name for each in consumers for expr in each.expressions for name in expr.columns}
    return tuple(filter(read.__contains__, node.schema.names))


def _alone(tip: Cursor, builder: Builder) -> Cursor:
    """Without fusion, each step reads a file. Its tasks stay as they were, as do its parts."""
    if tip.step is None and tip.draft.phase == "map":
        return tip
    source = Reread(builder.write([tip]), task_for_task=True)
    return builder.stage(source, "map", single=tip.draft.single)
