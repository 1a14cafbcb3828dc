"""A nested DISTINCT becomes a group, so that no key's distinct values need fit in memory.

Before: Group(host; DISTINCT BAG(user))
After:  Group(host, user) -> Group(host; BAG(user))

With other measures beside it, the upper group takes a union of those rows and the plain ones. A tag
says which measure a row is for, and values of one type share a column, so the union stays narrow.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

from mrflow.planner.nodes import Group, Measure, Node, Placement, Project, Union, passing
from mrflow.planner.normalize.views import CollectDistinct, View
from mrflow.planner.plan import Plan
from mrflow.runtime.core.types import LONG, Type
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.tree import Column, Expr, Literal, MakeTuple, all_of, only_if
from mrflow.runtime.functions import Env, compare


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
    tag = Column(next(names), LONG)
    slots: dict[tuple[int, Type], Column] = {}
    distinct: list[dict[Column, Column]] = []  # For each such measure, the column in each slot.

    def computed(value: Expr) -> Column:
        columns[name := next(names)] = value
        return Column(name, value.type)

    def in_slot(value: Expr) -> Column:
        own, place = computed(value), (len(distinct[-1]), value.type)
        slots[place] = slots.get(place) or own
        distinct[-1][slots[place]] = own
        return slots[place]

    measures = []
    for measure in group.measures:
        if not isinstance(measure.aggregate, CollectDistinct):
            measures.append(replace(measure, argument=(own := computed(measure.argument))))
            plain.append(own.name)
            continue
        view = View.of(measure.argument)
        assert isinstance(view.element, MakeTuple)
        distinct.append({})
        values = tuple(in_slot(view.guarded(value)) for value in view.element.values)
        tests = [] if alone else [compare("==", tag, Literal(len(distinct), LONG), Env())]
        tests += [] if view.present is None else [in_slot(view.present)]
        argument: Expr = MakeTuple(view.element.names, values)
        argument = only_if(all_of(tuple(tests)), argument) if tests else argument
        measures.append(Measure(measure.name, Collect(measure.aggregate.bag), argument))

    rows = Project(group.input, tuple(columns.items()), site=group.site, alias=group.input.alias)
    placement = Placement(keys=group.keys if alone and group.keys else None)
    parts = [
        Group(rows, (*group.keys, *(c.name for c in own.values())), (), placement, site=group.site)
        for own in distinct
    ]
    if alone:
        return replace(group, input=parts[0], measures=tuple(measures))
    keys = [rows.column(key) for key in group.keys]
    shared = dict.fromkeys([*keys, *map(rows.column, plain), tag, *slots.values()])

    def padded(node: Node, given: Mapping[Column, Expr]) -> Node:
        values = {key: key for key in keys} | dict(given)
        pairs = ((each.name, values.get(each) or Literal(None, each.type)) for each in shared)
        return Project(node, tuple(pairs), site=group.site)

    tagged = zip(count(1), parts, distinct)
    united = [padded(part, {**own, tag: Literal(number, LONG)}) for number, part, own in tagged]
    united += [padded(rows, {c: c for c in map(rows.column, plain)})] if plain else []
    return replace(group, input=Union(tuple(united), site=group.site), measures=tuple(measures))
