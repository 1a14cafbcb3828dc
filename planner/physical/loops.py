"""The fragments of REPEAT. What the body does not change was placed before the loop."""

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.physical.builder import Builder
from mrflow.planner.physical.fragments import Loop, Rows
from mrflow.planner.physical.operators import Exchange, Operator, Read
from mrflow.planner.properties.loops import NO_LOOP
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.operators.scan.exchanges import Reread
from mrflow.runtime.shuffle.job import Carry, Source


@frozen
class ReadCarried(Operator):
    carry: str

    def source(self) -> Source:
        return Reread((self.carry,))


def of_a_loop(node: n.Carried | n.EachRound | n.Repeat | n.AfterLoop, builder: Builder) -> Rows:
    match node:
        case n.Carried():
            return _carried(node, builder)
        case n.EachRound():
            return builder.inside(builder.rows(node.input), node.loop)
        case n.Repeat():
            return _repeat(node, builder)
        case n.AfterLoop():
            return _after_loop(node, builder)


def _carried(node: n.Carried, builder: Builder) -> Rows:
    source = ReadCarried(node, _carry(node.loop, node.index, builder))
    return [builder.start(source, loop=node.loop)]


def _repeat(node: n.Repeat, builder: Builder) -> Rows:
    exchanges: dict[tuple[Node, int], Exchange] = {}

    def exchange(of: Node, loop: int = node.loop) -> Exchange:
        if (of, loop) not in exchanges:
            rows = builder.rows(of)
            rows = [builder.reread(rows, loop)] if len(rows) > 1 else rows
            [exchanges[of, loop]] = builder.write(builder.inside(rows, loop))
        return exchanges[of, loop]

    pairs = zip(node.initial, node.next, strict=True)
    ends = [(exchange(initial, NO_LOOP), exchange(following)) for initial, following in pairs]
    carries = tuple(
        Carry(_carry(node.loop, index, builder), initial.name, following.name)
        for index, (initial, following) in enumerate(ends)
    )
    until = None if node.until is None else exchange(node.until).name
    results = tuple(map(exchange, node.results))
    assert node.site is not None
    name = f"{builder.prefix}loop{node.loop}"
    loop = Loop(name, builder.loop(node), node.site, node.limit, carries, until, results)
    loop.fragments = [each for each in builder.fragments if each.loop == node.loop]
    for inner in builder.loops.values():
        loop.fragments += inner.fragments if inner.parent == node.loop else []
    starters = dict.fromkeys(builder.writers(initial for initial, _ in ends))
    for fragment in loop.fragments:
        fragment.after.update(starters)
    builder.loops[node.loop] = loop
    return []


def _after_loop(node: n.AfterLoop, builder: Builder) -> Rows:
    loop = builder.loops[node.repeat.loop]
    branch = builder.start(Read(node, reads=(loop.results[node.index],)))
    branch.fragment.loop = loop.parent
    branch.fragment.after.update(dict.fromkeys(loop.fragments))
    return [branch]


def _carry(loop: int, index: int, builder: Builder) -> str:
    return f"{builder.prefix}c{loop}_{index}"
