"""The syntax of a relational operator in, the nodes that compute it out."""

from __future__ import annotations

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering.context import Context, Relation
from mrflow.planner.lowering.relations import (
    groups,
    joins,
    ordering,
    pivots,
    rowwise,
    sources,
    streams,
    unions,
)
from mrflow.planner.lowering.scope import Scope
from mrflow.planner.lowering.types import check_size
from mrflow.planner.nodes import Node

_MAP_SIDE = ("replicated", "repl", "merge", "merge-sparse", "collected")


def relation(context: Context, written: syntax.Relation) -> Relation:
    """An operator in parentheses goes by the alias of its input, if it has just one."""
    match written:
        case syntax.Name():
            return context.relation(written)
        case syntax.Latest():
            if latest := context.latest():
                return latest
            raise reject("unknown-relation", "no relation comes before this", written.span)
        case syntax.BagInput():
            raise reject("not-a-relation", "this is a bag, not a relation", written.span)
    inputs = [relation(context, each) for each in _inputs(written)]
    alias = inputs[0].alias if len(inputs) == 1 else None
    node = _operator(context, written, inputs)
    check_size(node.schema, written.span)
    if context.pig and _ends_in_reducers(written, [i.node in context.reduced for i in inputs]):
        context.reduced.add(node)
    return Relation(node, alias, inline=True)


def _ends_in_reducers(written: syntax.Operator, inputs: list[bool]) -> bool:
    """In the plan that Pig makes. Its part files are named after that, whatever our plan is."""
    match written:
        case syntax.Load() | syntax.Values() | syntax.Union() | syntax.Rank():
            return False
        case syntax.Filter() | syntax.Foreach() | syntax.Sample() | syntax.Stream():
            return inputs[0]
    hint = str(written.hint.value).lower() if written.hint else None
    return inputs[0] if hint in _MAP_SIDE else True


def _inputs(written: syntax.Operator) -> list[syntax.Relation]:
    match written:
        case syntax.Load() | syntax.Values():
            return []
        case syntax.Group() | syntax.Join():
            return [each.input for each in written.inputs]
        case syntax.Cross() | syntax.Union():
            return list(written.inputs)
    return [written.input]  # type: ignore[attr-defined]


def _operator(context: Context, written: syntax.Operator, inputs: list[Relation]) -> Node:
    match written:
        case syntax.Load():
            return sources.load(context, written)
        case syntax.Values():
            return sources.values(context, written)
        case syntax.Group():
            return groups.group(context, written, inputs)
        case syntax.Join():
            return joins.join(context, written, inputs)
        case syntax.Cross():
            return joins.cross(context, written, inputs)
        case syntax.Union():
            return unions.union(context, written, inputs)
        case syntax.Pivot():
            return pivots.pivot(context, written, inputs[0])
    scope = Scope.of(context, inputs[0])
    match written:
        case syntax.Unpivot():
            return pivots.unpivot(scope, written)
        case syntax.Distinct(keys=[_, *_]):
            return ordering.first_of_each(scope, written)
        case syntax.Filter():
            return rowwise.filter_(scope, written)
        case syntax.Foreach():
            return rowwise.foreach(scope, written)
        case syntax.Sample():
            return rowwise.sample(scope, written)
        case syntax.Order():
            return ordering.order(scope, written)
        case syntax.Limit():
            return ordering.limit(scope, written)
        case syntax.Rank():
            return ordering.rank(scope, written, inputs[0].alias)
        case syntax.Distinct():
            return groups.distinct(scope, written)
        case syntax.Cube():
            return groups.cube(scope, written)
    assert isinstance(written, syntax.Stream)
    return streams.stream(scope, written)
