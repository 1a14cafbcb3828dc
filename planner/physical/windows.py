"""The operators of windows."""

from mrflow.planner import nodes as n
from mrflow.planner.physical.builder import Builder
from mrflow.planner.physical.fragments import Rows
from mrflow.planner.physical.operators import ByKey, Operator, names
from mrflow.planner.physical.partitioning import Clustering
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.operators.window import contenders
from mrflow.runtime.operators.window.reducer import OnePartition, WindowReducer
from mrflow.runtime.shuffle.job import Source, Step


@frozen
class Window(ByKey):
    @property
    def volatile(self) -> bool:
        return not self.logical.movable


@frozen
class WholeWindow(Operator):
    """Its one partition is all the rows, which are already in order."""

    reducer: WindowReducer

    def source(self) -> Source:
        return OnePartition(names(self.reads), self.reducer)


@frozen
class Contenders(Operator):
    """Drops the rows that cannot be among the first of their partition."""

    logical: n.Window
    limit: int

    def step(self) -> Step:
        node = self.logical
        first = node.order[0] if node.order else None
        return contenders.Contenders(node.keys, first, self.limit, site=node.site)


def window(node: n.Window, builder: Builder) -> Rows:
    reducer = WindowReducer(node.input.schema, node.keys, node.order, node.calls, node.limit)
    rows, needs = builder.rows(node.input), Clustering(node.keys)
    if not node.keys:
        return [builder.start(WholeWindow(node, reducer, reads=builder.written(node.input, rows)))]
    shuffled = not builder.stays_for(needs, rows)
    if shuffled and node.limit is not None and node.limit <= contenders.MOST_CONTENDERS:
        rows = builder.add(rows, Contenders(node, node.limit))
    return [builder.by_key(rows, Window(node, reducer, needs))]
