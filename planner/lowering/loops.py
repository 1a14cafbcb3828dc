"""REPEAT: a body that is lowered once, over placeholders for what each round hands to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions, names, outputs
from mrflow.planner.lowering.context import Context, Relation
from mrflow.planner.lowering.relations.sources import one_row
from mrflow.planner.lowering.schedule import upstream
from mrflow.planner.lowering.scope import Row, Scope
from mrflow.planner.lowering.spelling import spelled
from mrflow.planner.nodes import AfterLoop, Carried, EachRound, Node, Project, Repeat, passing
from mrflow.runtime.core.types import BOOLEAN, LONG, Schema
from mrflow.runtime.expressions.tree import Literal
from mrflow.runtime.functions import arithmetic


def repeat(
    context: Context,
    written: syntax.Repeat,
    lower_body: Callable[[Sequence[syntax.Statement]], None],
) -> list[Relation]:
    """Returns the relations that the loop leaves behind."""
    site, aliases, outer = context.here, context.namespace.aliases, context.loop
    limit = expressions.whole_number(context, written.limit, "the number of rounds", least=1)
    assigned = {alias.text: alias for alias in _assigned(written.body)}
    initial = {
        name: context.relation(alias).node
        for name, alias in assigned.items()
        if context.knows(name)
    }
    context.loop = loop = context.number()
    for index, (name, node) in enumerate(initial.items()):
        aliases[name] = Carried(loop, index, node.schema, site=site, alias=name)
    before = context.namespace.latest
    if isinstance(before, Relation) and before.alias in initial:
        context.namespace.latest = before = Relation(aliases[before.alias], before.alias)
    outer_checks, context.loop_checks = context.loop_checks, []
    counter = Carried(loop, len(initial), Schema.of([("round", LONG)]), site=site)
    context.rounds.append(counter)
    lower_body(written.body)
    checks, context.loop_checks = context.loop_checks, outer_checks
    context.here = site
    following = [_carried(context, assigned[name], node.schema) for name, node in initial.items()]
    until = _until(context, written.until) if written.until else None
    context.loop = outer
    context.rounds.pop()
    results = {name: aliases[name] for name in assigned}
    if counter in upstream([*results.values(), *checks, *filter(None, [until])]):
        one = Literal(1, LONG)
        initial[context.fresh("round")] = Project(one_row(context), (("round", one),), site=site)
        after = arithmetic("+", counter.column("round"), one, context.env(written.span))
        following.append(Project(counter, (("round", after),), site=site))
    # A check is handed from round to round like an alias, so that every round has to compute it.
    starts = [_no_rows(context, one_row(context)) for _ in checks]
    node = Repeat(
        loop,
        (*initial.values(), *starts),
        (*following, *checks),
        (*results.values(), *checks[:1]),
        until,
        limit,
        site=site,
    )
    if checks:
        insist(context, AfterLoop(node, len(results), site=site))
    latest = context.namespace.latest
    for index, name in enumerate(results):
        aliases[name] = AfterLoop(node, index, site=site, alias=name)
    if isinstance(latest, Relation) and latest.alias in results:
        context.namespace.latest = Relation(aliases[latest.alias], latest.alias)
    elif latest is not before:
        context.namespace.latest = None  # A relation without an alias ends with its round.
    return [Relation(aliases[name], name) for name in results]


def insist(context: Context, tested: Node) -> None:
    """Has rows computed for the sake of an ASSERT, even if no output reads them."""
    check = _no_rows(context, tested)
    if context.loop is None:
        context.schedule.check(tested, outputs.keep(context, Relation(check, tested.alias)))
    else:
        context.loop_checks.append(check)


def _no_rows(context: Context, node: Node) -> Node:
    marked = Project(node, (("tested", Literal(True, BOOLEAN)),), site=context.here)
    return Scope.over(context, marked).filter(Literal(False, BOOLEAN))


def _assigned(body: Sequence[syntax.Statement]) -> Iterator[syntax.Name]:
    """The aliases that the body assigns. It is refused if it does anything else that shows."""
    for statement in body:
        match statement:
            case syntax.Assign(alias):
                yield from [alias] if alias else []
            case syntax.Split(_, branches):
                yield from (branch.alias for branch in branches)
            case syntax.Assert(syntax.Name() as alias):
                yield alias
            case syntax.Assert():
                pass
            case syntax.Repeat(_, inner) | syntax.RunScript(_, inner, False):
                yield from _assigned(inner)
            case syntax.Inspect("describe") | syntax.Set() | syntax.Register():
                pass
            case syntax.DefineFunction() | syntax.DefineCommand():
                pass
            case _:
                word = statement.span.text.split()[0]
                word = "EMIT" if isinstance(statement, syntax.EmitBlock) else word
                hint = "move it below the loop, where the aliases of the last round are visible"
                raise reject("in-loop", f"a loop cannot hold this {word}", statement.span, hint)


def _carried(context: Context, alias: syntax.Name, before: Schema) -> Node:
    """What the round leaves, under the names that it began with. Only prefixes may differ."""
    node = context.namespace.aliases[alias.text]
    after = node.schema
    renamed = names.shortest(after.names) != names.shortest(before.names)
    if renamed or [f.type for f in after] != [f.type for f in before]:
        message = (
            f"`{alias.text}` enters the loop as {spelled(before, context.pig)},"
            f" but a round leaves it as {spelled(after, context.pig)}"
        )
        hint = "give it the same fields and types in both places, with AS"
        raise reject("loop-schema", message, alias.span, hint)
    values = [value for _, value in passing(node)]
    node = Scope.over(context, node).project(zip(before.names, values, strict=True))
    context.namespace.aliases[alias.text] = node
    return node


def _until(context: Context, written: syntax.Expr) -> Node:
    assert context.loop is not None
    start = EachRound(one_row(context), context.loop, site=context.here)
    scope = Scope.apart(context, Row("UNTIL's condition", {}), start)
    return scope.filter(expressions.condition(scope, written))
