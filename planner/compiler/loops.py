"""Compiles REPEAT. What the body does not change was compiled into stages before the loop."""

from mrflow.planner import nodes as n
from mrflow.planner.compiler.builder import Builder, LoopDraft
from mrflow.planner.compiler.drafts import Stream
from mrflow.planner.nodes import Node
from mrflow.planner.properties.loops import NO_LOOP
from mrflow.runtime.operators.scan.exchanges import Reread
from mrflow.runtime.shuffle.job import Carry


def carried(node: n.Carried, builder: Builder) -> Stream:
    return [builder.stage(Reread((_carry(node.loop, node.index, builder),)), "map", node.loop)]


def repeat(node: n.Repeat, builder: Builder) -> Stream:
    exchanges: dict[tuple[Node, int], str] = {}

    def exchange(rows: Node, loop: int = node.loop) -> str:
        if (rows, loop) not in exchanges:
            stream = builder.stream(rows)
            stream = [builder.reread(stream, loop)] if len(stream) > 1 else stream
            [exchanges[rows, loop]] = builder.write(builder.inside(stream, loop))
        return exchanges[rows, loop]

    carries = tuple(
        Carry(_carry(node.loop, index, builder), exchange(initial, NO_LOOP), exchange(following))
        for index, (initial, following) in enumerate(zip(node.initial, node.next, strict=True))
    )
    until = None if node.until is None else exchange(node.until)
    results = tuple(map(exchange, node.results))
    assert node.site is not None
    name = f"{builder.prefix}loop{node.loop}"
    loop = LoopDraft(name, builder.loop(node), node.site, node.limit, carries, until, results)
    loop.drafts = [draft for draft in builder.drafts if draft.loop == node.loop]
    loop.drafts += [
        draft
        for inner in builder.loops.values()
        if inner.parent == node.loop
        for draft in inner.drafts
    ]
    starters = dict.fromkeys(builder.writers(carry.initial for carry in carries))
    for draft in loop.drafts:
        draft.after.update(starters)
    builder.loops[node.loop] = loop
    return []


def after_loop(node: n.AfterLoop, builder: Builder) -> Stream:
    loop = builder.loops[node.repeat.loop]
    tip = builder.stage(Reread((loop.results[node.index],)), "map")
    tip.draft.loop = loop.parent
    tip.draft.after.update(dict.fromkeys(loop.drafts))
    return [tip]


def _carry(loop: int, index: int, builder: Builder) -> str:
    return f"{builder.prefix}c{loop}_{index}"
