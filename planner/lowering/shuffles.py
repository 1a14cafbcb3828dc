"""The clauses that choose how a shuffle runs: PARALLEL, PARTITION BY and USING."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.scope import Row, Scope
from mrflow.planner.lowering.spelling import spelled
from mrflow.planner.nodes import Placement
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import INTEGERS, LONG
from mrflow.runtime.expressions.tree import Call, Expr, walk

MOST_REDUCERS = 10_000


def parallel(context: Context, written: syntax.Operator) -> int | None:
    if written.parallel is not None and not 1 <= written.parallel <= MOST_REDUCERS:
        raise reject("bad-parallel", f"PARALLEL takes 1 to {MOST_REDUCERS:,}", written.span)
    return written.parallel or context.default_parallel


def placement(context: Context, written: syntax.Operator, keys: Mapping[str, Expr]) -> Placement:
    """`keys` are the names that PARTITION BY may use."""
    chooser, count = written.partition_by, parallel(context, written)
    if chooser is None:
        return Placement(count)
    if context.pig and isinstance(chooser, syntax.Name | syntax.Project):
        message = "mrflow runs no Java, so keys go to reducers by their hash"
        context.warn("partitioner-ignored", message, chooser.span)
        return Placement(count)
    value = expressions.value(Scope.apart(context, Row("the key", keys)), chooser)
    if value.type not in INTEGERS:
        message = f"PARTITION BY needs a whole number, not a {spelled(value.type, context.pig)}"
        raise reject("bad-partition", message, chooser.span, "HASH(x) makes one of any value")
    if any(isinstance(e, Call) and e.function.volatile and not e.arguments for e in walk(value)):
        message = "this PARTITION BY could send the rows of one key to different reducers"
        raise reject("bad-partition", message, chooser.span, "compute it from the key alone")
    with located(chooser.span):
        return Placement(count, builtins.cast(value, LONG, context.env(chooser.span)))


def hint_of(written: syntax.Operator, known: Sequence[str]) -> str | None:
    if written.hint is None:
        return None
    hint = str(written.hint.value).lower()
    if hint not in known:
        choices = ", ".join(f"'{each}'" for each in known)
        raise reject("bad-hint", f"there is no hint '{hint}'", written.hint.span, f"use {choices}")
    return hint
