"""The operators of GROUP."""

from mrflow.planner import nodes as n
from mrflow.planner.nodes import passing
from mrflow.planner.physical.builder import Builder
from mrflow.planner.physical.fragments import Rows
from mrflow.planner.physical.operators import CHOICE, ByKey, Map, Operator
from mrflow.planner.physical.partitioning import Clustering, Partitioning
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.aggregates.base import Collect, Count
from mrflow.runtime.expressions.aggregates.fold import Fold, Measure
from mrflow.runtime.expressions.tree import Column, Expr, Literal, MakeTuple
from mrflow.runtime.operators.aggregate.combiner import Combine
from mrflow.runtime.operators.aggregate.reducer import GroupReducer
from mrflow.runtime.shuffle.job import Step


@frozen
class PartialAggregate(Operator):
    """The combiner: it gives one state for each key in place of a task's rows."""

    logical: n.Group
    fold: Fold

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given

    @property
    def volatile(self) -> bool:
        return _is_volatile(self.logical)

    def step(self) -> Step:
        return Combine(self.fold, site=self.logical.site)


@frozen
class FinalAggregate(ByKey):
    logical: n.Group
    combined: bool  # It takes states, and not rows.

    def gives(self, given: Partitioning | None) -> Partitioning | None:
        return given and given.renamed(lambda names: names & set(self.logical.keys))

    @property
    def volatile(self) -> bool:
        return _is_volatile(self.logical)


def group(node: n.Group, builder: Builder) -> Rows:
    combined, notes = _combiner(node) if builder.allows("insert_combiners") else (False, ())
    columns, tuples, fold = _arguments(node, combined)
    rows = builder.rows(node.input)
    if columns != passing(node.input):
        rows = builder.mapped(rows, n.Project(node.input, columns, site=node.site), node)
    if _is_volatile(node):
        rows = builder.inside(rows, builder.loop(node))
    if combined:
        rows = builder.add(rows, PartialAggregate(node, fold))
    schema = Schema.of((name, expr.type) for name, expr in columns)
    reducer = GroupReducer(fold, schema, combined, node.order, node.always_a_row, tuples)
    needs = Clustering(node.keys, node.placement)
    groups = builder.by_key(rows, FinalAggregate(node, reducer, needs, combined, notes=notes))
    if CHOICE in fold.keys:
        groups = builder.append(groups, Map(n.Project(node, passing(node), site=node.site)))
    return [groups]


def _is_volatile(node: n.Group) -> bool:
    return any(measure.aggregate.volatile for measure in node.measures)


def _combiner(node: n.Group) -> tuple[bool, tuple[str, ...]]:
    """Whether it can have one, and why."""
    for measure in node.measures:
        if isinstance(measure.aggregate, Collect):
            return False, ("no combiner: the script needs the rows of each group",)
        if not measure.aggregate.combines:
            return False, (f"no combiner: {measure.aggregate} needs all of a key's values",)
    reason = "every aggregate is algebraic" if node.measures else "duplicates need not be sent"
    return True, (f"combiner: {reason}",)


def _arguments(
    node: n.Group, combined: bool
) -> tuple[tuple[tuple[str, Expr], ...], tuple[tuple[str, MakeTuple], ...], Fold]:
    """The columns that the mappers compute, the tuples that reducers make of them, and the fold."""
    columns = dict(passing(node.input, dict.fromkeys((*node.keys, *(k.name for k in node.order)))))
    names: dict[Expr, str] = {}
    tuples: dict[str, MakeTuple] = {}

    def computed(value: Expr) -> Column:
        own = hidden(f"{node.measures[0].name}.{len(columns)}")
        name = value.name if isinstance(value, Column) else own
        columns[names.setdefault(value, name)] = value
        return Column(names[value], value.type)

    measures = []
    for measure in node.measures:
        argument, name = measure.argument, None
        constant = isinstance(argument, Literal) and argument.value is not None
        if isinstance(argument, MakeTuple) and not combined:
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
