"""Joins neighbouring projections where one only renames, and drops those that do nothing."""

from dataclasses import replace

from mrflow.planner.nodes import Node, Project, passing
from mrflow.planner.plan import Plan
from mrflow.planner.properties.facts import Facts, Tuning, rewrite
from mrflow.runtime.expressions.tree import Column, Expr, GetField, Literal, MakeTuple, substitute

_DEEPEST = 8


def merge_projections(plan: Plan) -> Plan:
    return rewrite(plan, _merge, Tuning())


def is_free(expr: Expr, depth: int = _DEEPEST) -> bool:
    """Whether it only arranges values, so that repeating it costs nothing."""
    if isinstance(expr, MakeTuple | GetField):
        return depth > 0 and all(is_free(child, depth - 1) for child in expr.children)
    return isinstance(expr, Column | Literal)


def in_terms_of_input(expr: Expr, project: Project) -> Expr:
    columns = project.columns
    return substitute(expr, {Column(n, e.type): e for n, e in columns if n in expr.columns})


def _merge(node: Node, facts: Facts) -> Node:
    if not isinstance(node, Project):
        return node
    below = node.input
    if isinstance(below, Project) and not facts.is_shared(below) and _can_merge(node, below):
        columns = tuple((name, in_terms_of_input(expr, below)) for name, expr in node.columns)
        site = node.site if below.movable else below.site
        node = replace(node, input=below.input, columns=columns, site=site)
    return node.input if node.columns == passing(node.input) else node


def _can_merge(above: Project, below: Project) -> bool:
    if all(is_free(expr) for _, expr in below.own_columns):
        return True
    if not all(isinstance(expr, Column) for _, expr in above.own_columns):
        return False
    kept = {expr.name for expr in above.expressions if isinstance(expr, Column)}
    return all(name in kept or expr.movable for name, expr in below.own_columns)
