"""A nested DISTINCT becomes a group, so that no key's distinct values need fit in memory.

Before: Group(host; DISTINCT BAG(user))
After:  Group(host, user) -> Group(host; BAG(user))

With other measures beside it, the upper group takes a union of those rows and the plain ones.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mrflow.planner.nodes import Group, Measure, Node, Placement, Project, Union, passing
from mrflow.planner.normalize.views import CollectDistinct, View
from mrflow.planner.plan import Plan
from mrflow.runtime.core.types import BOOLEAN
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.tree import Column, Expr, Literal, MakeTuple, only_if


def has_distinct(plan: Plan) -> bool:
    return any(map(_has_distinct, plan.nodes))


def split_distinct(plan: Plan, names: Iterator[str]) -> Plan:
    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        node = node.map_inputs(done.__getitem__)
        return _split(node, names) if isinstance(node, Group) and _has_distinct(node) else node

    return plan.rebuilt(build)


def _has_distinct(node: Node) -> bool:
    measures = node.measures if isinstance(node, Group) else ()
    return any(isinstance(measure.aggregate, CollectDistinct) for measure in measures)


def _split(group: Group, names: Iterator[str]) -> Group:
    if alone := len(group.measures) == 1:
        group = replace(group, order=())  # Distinct values come in none.
    plain = [key.name for key in group.order]
    columns = dict(passing(group.input, [*group.keys, *plain]))
    distinct: list[list[str]] = []

    def computed(value: Expr, part: list[str]) -> Column:
        part.append(next(names))
        columns[part[-1]] = value
        return Column(part[-1], value.type)

    measures = []
    for measure in group.measures:
        if not isinstance(measure.aggregate, CollectDistinct):
            measures.append(replace(measure, argument=computed(measure.argument, plain)))
            continue
        view = View.of(measure.argument)
        assert isinstance(view.element, MakeTuple)
        distinct.append([])
        values = tuple(computed(view.guarded(value), distinct[-1]) for value in view.element.values)
        argument: Expr = MakeTuple(view.element.names, values)
        if view.present is not None or not alone:
            present = computed(view.present or Literal(True, BOOLEAN), distinct[-1])
            argument = only_if(present, argument)
        measures.append(Measure(measure.name, Collect(measure.aggregate.bag), argument))

    rows = Project(group.input, tuple(columns.items()), site=group.site, alias=group.input.alias)
    placement = Placement(keys=group.keys if alone and group.keys else None)
    parts: list[Node] = [
        Group(rows, (*group.keys, *part), placement=placement, site=group.site) for part in distinct
    ]
    if not alone:
        parts = [_padded(part, part.schema.names, rows) for part in parts]
        parts += [_padded(rows, (*group.keys, *plain), rows)] if plain else []
        parts = [Union(tuple(parts), site=group.site)]
    return replace(group, input=parts[0], measures=tuple(measures))


def _padded(node: Node, names: tuple[str, ...], like: Node) -> Node:
    columns = tuple(
        (f.name, Column(f.name, f.type) if f.name in names else Literal(None, f.type))
        for f in like.schema
    )
    return Project(node, columns, site=node.site)
