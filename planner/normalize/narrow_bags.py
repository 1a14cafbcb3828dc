"""A bag that is only flattened holds just the fields that are read afterwards.

Before: Group(k; BAG((k, ms, url)) AS b, AVG(ms)) -> Flatten(b) -> Project(b.ms)
After:  Group(k; BAG((ms)) AS b, AVG(ms)) -> Flatten(b) -> Project(b.ms)
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mrflow.planner.nodes import Filter, Flatten, Group, Limit, Measure, Node, Project, WithScalar
from mrflow.planner.plan import Plan
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.tree import (
    Case,
    Column,
    Expr,
    GetField,
    Literal,
    MakeTuple,
    only_if,
    substitute,
    walk,
)


def narrow_bags(plan: Plan) -> Plan:
    def build(old: Node, done: Mapping[Node, Node]) -> Node:
        node = old.map_inputs(done.__getitem__)
        if isinstance(node, Group):
            measures = tuple(_narrowed(measure, old, plan) for measure in node.measures)
            return node if measures == node.measures else replace(node, measures=measures)
        if node is old or not isinstance(node, Project | Filter):
            return node
        before, after = old.inputs[0], node.input
        retyped: dict[Expr, Expr] = {
            before.column(f.name): after.column(f.name)
            for f in before.schema
            if f.type != after.schema[f.name]
        }
        if isinstance(node, Filter):
            return replace(node, predicate=substitute(node.predicate, retyped))
        columns = tuple((name, substitute(expr, retyped)) for name, expr in node.columns)
        return replace(node, columns=columns)

    return plan.rebuilt(build)


def _narrowed(measure: Measure, group: Node, plan: Plan) -> Measure:
    match measure.argument:
        case MakeTuple() as row:
            present = None
        case Case((present,), (MakeTuple() as row,), Literal(None)):  # As in a COGROUP.
            pass
        case _:
            return measure
    if type(measure.aggregate) is not Collect or not row.movable:
        return measure
    read = _fields_read(group, measure.name, plan)
    if read is None or read == set(row.names):
        return measure
    # With no field left, the rows could not be counted.
    names = tuple(filter(read.__contains__, row.names)) or row.names[:1]
    row = MakeTuple(names, tuple(row.values[row.names.index(name)] for name in names))
    bag = replace(measure.aggregate.bag, element=row.type)
    return Measure(measure.name, Collect(bag), row if present is None else only_if(present, row))


def _fields_read(node: Node, name: str, plan: Plan) -> set[str] | None:
    """Follows the column upwards until it is dropped. None if anything takes it whole."""
    read: set[str] = set()
    while len(plan.consumers[node]) == 1:
        below, node = node, plan.consumers[node][0]
        if not isinstance(node, Project | Filter | Flatten | WithScalar | Limit):
            return None
        if node.input is not below:
            return None
        column = below.column(name)
        for reader in _readers(node, column):
            if not isinstance(reader, GetField):
                return None
            read.add(reader.name)
        if isinstance(node, Project):
            copies = [copy for copy, expr in node.columns if expr == column]
            if len(copies) != 1:
                return None if copies else read
            name = copies[0]
    return None


def _readers(node: Node, column: Column) -> Iterator[Expr]:
    return (expr for expr in walk(*node.expressions) if column in expr.children)
