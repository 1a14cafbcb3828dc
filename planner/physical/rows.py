"""The operators of the nodes that take one row at a time, and of a script's outputs."""

from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.physical.builder import Builder
from mrflow.planner.physical.fragments import Branch, Rows
from mrflow.planner.physical.operators import Exchange, Map, Read, names
from mrflow.planner.properties.order import sorted_columns
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.expressions.tree import Expr, all_of, conjuncts
from mrflow.runtime.io.base import Output
from mrflow.runtime.operators import store as running
from mrflow.runtime.shuffle.job import Publication, Step


@frozen
class Store(Exchange):
    """Its exchange holds the parts of an output until they are published."""

    output: Output

    def step(self) -> Step:
        return running.Store(self.name, self.output, site=self.logical.site)


def row_wise(node: n.RowWise, builder: Builder) -> Rows:
    if not isinstance(node, n.Filter):
        return builder.add(rows_for(node, builder), Map(node))
    applied = _applied(node.input)
    left = tuple(part for part in conjuncts(node.predicate) if part not in applied)
    if not left:
        return builder.rows(node.input)
    rest = replace(node, predicate=all_of(left)) if applied else node
    return builder.add(rows_for(node, builder), Map(rest, _read_later(node, builder)))


def rows_for(node: n.RowWise, builder: Builder) -> Rows:
    """Its input, where it is to run: in the task that makes it, unless maps are not fused."""
    rows = builder.rows(node.input)
    if not node.movable:
        rows = builder.inside(rows, builder.loop(node))
    if builder.allows("fuse_maps") or node in builder.near_readers:
        return rows
    return [_alone(branch, builder) for branch in rows]


def store(node: n.Store, builder: Builder) -> Rows:
    output = node.output.planned(builder.orders[node])
    sinks = builder.write(builder.rows(node.input), Store(node, output))
    builder.publications.append(Publication(output, names(sinks)))
    return []


def keep(node: n.Keep, builder: Builder) -> Rows:
    builder.kept[node.name] = names(builder.written(node.input, builder.rows(node.input)))
    return []


def _applied(node: n.Node) -> tuple[Expr, ...]:
    """What its reader tests as it decodes. One that may be cut by key has to give every row."""
    if not isinstance(node, n.Load) or node.predicate is None or sorted_columns(node):
        return ()
    return node.source.applied(node.predicate)


def _read_later(node: n.Filter, builder: Builder) -> tuple[str, ...]:
    """A column that only the predicate reads is not worth filtering."""
    consumers = builder.plan.consumers[node]
    if not all(isinstance(consumer, n.Project) for consumer in consumers):
        return node.schema.names
    read = {name for each in consumers for expr in each.expressions for name in expr.columns}
    return tuple(filter(read.__contains__, node.schema.names))


def _alone(branch: Branch, builder: Builder) -> Branch:
    """Without fusion, each step reads a file. Its tasks stay as they were, as do its parts."""
    if not branch.length and branch.fragment.phase == "map":
        return branch
    source = Read(branch.operator.logical, task_for_task=True, reads=builder.write([branch]))
    return builder.start(source, single=branch.fragment.single)
