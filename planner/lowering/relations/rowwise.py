"""Operators that look at one row at a time: FOREACH, FILTER, SAMPLE, SPLIT and ASSERT."""

from __future__ import annotations

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import blocks, expressions, functions, generate, names
from mrflow.planner.lowering.context import located
from mrflow.planner.lowering.scope import Row, Scope
from mrflow.planner.nodes import Flatten, Node, narrowed
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import BOOLEAN, Bag, is_number
from mrflow.runtime.expressions.internal import asserted
from mrflow.runtime.expressions.tree import Case, Column, Expr, Literal, Or


def foreach(scope: Scope, written: syntax.Foreach) -> Node:
    context = scope.context
    scope = blocks.with_locals(scope, written.locals)
    values = generate.values_of(scope, written.items)
    if not generate.multiplies(written.items, values):
        return scope.project(generate.row_of(context, written.items, values, lambda bag: bag))
    held: dict[str, Expr] = {}
    bags = []

    def hold(value: Expr) -> Expr:
        name = value.name if isinstance(value, Column) else context.fresh("v")
        held[name] = value
        return Column(name, value.type)

    def each_element(bag: Expr) -> Expr:
        assert isinstance(bag.type, Bag)
        bags.append(context.fresh("each"))
        held[bags[-1]] = bag
        return Column(bags[-1], bag.type.element)

    row = generate.row_of(context, written.items, values, each_element, hold)
    node = scope.project(held.items())
    for bag in bags:
        node = Flatten(node, bag, site=context.here)
    return scope.at(node).project(row)


def filter_(scope: Scope, written: syntax.Filter) -> Node:
    columns = scope.node.schema.names
    predicate = expressions.condition(scope, written.condition)
    return narrowed(scope.filter(predicate), columns)


def sample(scope: Scope, written: syntax.Sample) -> Node:
    context, columns, span = scope.context, scope.node.schema.names, written.share.span
    scope = Scope.apart(context, Row("SAMPLE's share", {}), scope.node)
    share = expressions.value(scope, written.share)
    if isinstance(share, Literal) and not (is_number(share.type) and 0 <= (share.value or 0) <= 1):
        raise reject("bad-sample", "SAMPLE takes a share from 0 to 1", span, "10% is 0.1")
    env = context.env(span)
    if written.seed is not None:
        draw = expressions.seeded(scope, written.seed % 2**63, 0, span)
    elif context.seed is not None:
        draw = expressions.seeded(scope, context.seed, next(context.draws), span)
    else:
        draw = functions.builtin("RANDOM", [], env)
    with located(span):
        drawn = builtins.compare("<", draw, share, env)
    return narrowed(scope.filter(drawn), columns)


def split(scope: Scope, written: syntax.Split) -> list[Node]:
    """A relation for each branch."""
    context, columns = scope.context, scope.node.schema.names
    tests: dict[int, Expr] = {}
    for index, branch in enumerate(written.branches):
        if any(branch.alias == earlier.alias for earlier in written.branches[:index]):
            raise reject("name-clash", f"`{branch.alias.text}` is listed twice", branch.alias.span)
        if branch.condition is not None:
            test = expressions.condition(scope, branch.condition)
            # Evaluated once, so that OTHERWISE sees the same draw, and a bad row counts once.
            tests[index] = test if test.movable else scope.computed(test)
    taken = Or(tuple(tests.values()))
    found = []
    for index, branch in enumerate(written.branches):
        if index in tests:
            test = tests[index]
        elif context.pig and not branch.all:
            test = builtins.logical_not(taken)
        else:
            test = Case((taken,), (Literal(False, BOOLEAN),), Literal(True, BOOLEAN))
        found.append(narrowed(scope.filter(test), columns))
    return found


def assertion(scope: Scope, written: syntax.Assert) -> Node:
    """The filter that tests the rows. It may have more columns than they do."""
    holds = expressions.condition(scope, written.condition)
    message = written.message or names.label(written.condition.span)
    return scope.filter(asserted(holds, message, scope.context.here))
