"""Compiles windows."""

from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.compiler.builder import Builder
from mrflow.planner.compiler.drafts import Stream
from mrflow.planner.compiler.ranges import keep_together
from mrflow.runtime.operators.in_place import MapSideReduce
from mrflow.runtime.operators.scan.shuffled import Shuffled
from mrflow.runtime.operators.window.contenders import MOST_CONTENDERS, Contenders
from mrflow.runtime.operators.window.reducer import OnePartition, WindowReducer


def window(node: n.Window, builder: Builder) -> Stream:
    reducer = WindowReducer(node.input.schema, node.keys, node.order, node.calls, node.limit)
    if not node.keys:
        return [builder.stage(OnePartition(builder.written(node.input), reducer), "map")]
    stream = builder.stream(node.input)
    spread = builder.spreads[node.input] if node.in_place else None
    if spread := spread and spread.within(node.keys):
        keep_together(stream[0].draft, spread)
        stream = [stream[0].then(MapSideReduce(reducer, site=node.site), not node.movable)]
        return builder.ran_as(node, node, stream)
    if node.limit is not None and node.limit <= MOST_CONTENDERS:
        first = node.order[0] if node.order else None
        stream = builder.add_to(stream, Contenders(node.keys, first, node.limit, site=node.site))
    source = Shuffled((builder.write_by_hash(stream, node.keys),), reducer, site=node.site)
    tip = builder.stage(source, "reduce")
    tip.draft.volatile |= not node.movable
    return builder.ran_as(node, replace(node, in_place=False), [tip])
