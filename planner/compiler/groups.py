"""Compiles GROUP."""

from dataclasses import replace
from functools import partial

from mrflow.planner import nodes as n
from mrflow.planner.compiler.builder import Builder
from mrflow.planner.compiler.drafts import Cursor, Stream
from mrflow.planner.compiler.ranges import keep_together
from mrflow.planner.compiler.rows import projected
from mrflow.planner.nodes import passing
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.aggregates.fold import Fold, Measure
from mrflow.runtime.expressions.tree import Column, Expr, Literal, MakeTuple
from mrflow.runtime.operators.aggregate.combiner import Combine
from mrflow.runtime.operators.aggregate.reducer import GroupReducer
from mrflow.runtime.operators.in_place import MapSideReduce
from mrflow.runtime.operators.rowwise import Project
from mrflow.runtime.operators.scan.exchanges import Reread
from mrflow.runtime.operators.scan.shuffled import Shuffled
from mrflow.runtime.operators.shuffle import WriteByChoice

CHOICE = hidden("reducer")


def group(node: n.Group, builder: Builder) -> Stream:
    columns, tuples, fold = _arguments(node)
    stream = builder.stream(node.input)
    if columns != passing(node.input):
        stream = projected(stream, node, columns, builder)
    volatile = any(measure.aggregate.volatile for measure in node.measures)
    if volatile:
        stream = builder.inside(stream, builder.loop(node))
    if node.combined:
        stream = builder.add_to(stream, Combine(fold, site=node.site), volatile)
    rows = Schema.of((name, expr.type) for name, expr in columns)
    reducer = GroupReducer(fold, rows, node.combined, node.order, node.always_a_row, tuples)

    spread = builder.spreads[node.input] if node.in_place else None
    spread = spread and spread.within(node.keys)
    if spread and not isinstance(stream[0].draft.source, Reread):
        keep_together(stream[0].draft, spread)
        stream = [stream[0].then(MapSideReduce(reducer, site=node.site), volatile)]
        return builder.ran_as(node, node, stream)
    tip = _shuffled(stream, node, reducer, builder)
    tip.draft.volatile |= volatile
    if CHOICE in fold.keys:
        tip = tip.then(Project(passing(node), site=node.site))
    return builder.ran_as(node, replace(node, in_place=False), [tip])


def _arguments(
    node: n.Group,
) -> tuple[tuple[tuple[str, Expr], ...], tuple[tuple[str, MakeTuple], ...], Fold]:
    """The columns that the mappers compute, the tuples that reducers make of them, and the fold."""
    columns = dict(passing(node.input, dict.fromkeys((*node.keys, *(k.name for k in node.order)))))
    names: dict[Expr, str] = {}
    tuples: dict[str, MakeTuple] = {}

    def computed(value: Expr) -> Column:
        name = value.name if isinstance(value, Column) else hidden(f"a{len(columns)}")
        columns[names.setdefault(value, name)] = value
        return Column(names[value], value.type)

    measures = []
    for measure in node.measures:
        argument, name = measure.argument, None
        constant = isinstance(argument, Literal) and argument.value is not None
        if isinstance(argument, MakeTuple) and not node.combined:
            name = hidden(f"tuple{len(tuples)}")
            tuples[name] = argument.map(computed)
        elif not (constant and measure.aggregate == Count()):
            name = computed(argument).name
        measures.append(Measure(measure.name, measure.aggregate, name))
    keys = node.keys
    # The choice follows from the keys, so as one more key it survives the combiner.
    if keys and node.placement.chooser is not None:
        keys, columns[CHOICE] = (*keys, CHOICE), node.placement.chooser
    given = passing(node.input)
    needed = given if dict(given) == columns else tuple(columns.items())
    return needed, tuple(tuples.items()), Fold(keys, tuple(measures))


def _shuffled(stream: Stream, node: n.Group, reducer: GroupReducer, builder: Builder) -> Cursor:
    parallel = node.placement.parallel
    keys = node.keys if node.placement.keys is None else node.placement.keys
    if CHOICE in reducer.fold.keys:
        names = builder.write(stream, partial(WriteByChoice, column=CHOICE, partitions=parallel))
    else:
        names = builder.write_by_hash(stream, keys, parallel)
    source = Shuffled(
        (names,), reducer, one_each=parallel is not None, whole=not keys, site=node.site
    )
    return builder.stage(source, "reduce", single=not keys or parallel == 1)
