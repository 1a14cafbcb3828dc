"""Lowers a parsed script to the actions that carry it out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject, suggestion
from mrflow.planner.lowering import actions, commands, functions, loops, outputs
from mrflow.planner.lowering.context import Context, Namespace, Relation
from mrflow.planner.lowering.guesses import Guesses
from mrflow.planner.lowering.relations import relation, rowwise, sources
from mrflow.planner.lowering.review import Review
from mrflow.planner.lowering.schedule import upstream
from mrflow.planner.lowering.scope import Scope
from mrflow.planner.lowering.volatile import compute_once
from mrflow.planner.nodes import Keep, Load, Node, narrowed
from mrflow.runtime.core.errors import UsageError
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import Site
from mrflow.runtime.functions import machine_zone
from mrflow.runtime.io.base import Input

if TYPE_CHECKING:
    from mrflow.planner.lowering.tables import Tables

LATEST = "@"
"""Among `outputs`, the last relation or table."""


class Earlier(NamedTuple):
    """Statements of a script that has run before, and the caller's inputs that came with them."""

    statements: tuple[syntax.Statement, ...]
    inputs: Mapping[str, Input]
    given: tuple[tuple[str, str], ...] = ()  # Its parameters.


def lower(
    parsed: syntax.Script,
    *,
    pig: bool = False,
    inputs: Mapping[str, Input] = MappingProxyType({}),
    functions: Mapping[str, object] = MappingProxyType({}),
    outputs: Sequence[str] = (),
    started: float | None = None,
    guesses: Guesses | None = None,
    seed: int | None = None,
    earlier: Sequence[Earlier] = (),
    store: bool = True,
    review: Review | None = None,
) -> actions.Script:
    """Resolves every name and type, or raises `Rejected`. It runs nothing and changes no file.

    `inputs` are relations that exist from the start, and `outputs` the aliases to keep at the end.
    `started` is the Unix time that NOW() gives, by default the present.
    `guesses` has the inputs of the LOADs, if the script has been lowered before.
    `earlier` are definitions that it may use. Unless it may `store`, it has no STORE or command.
    A `review` takes the errors, in place of the first being raised.
    """
    now = None if started is None else datetime.fromtimestamp(started, UTC)
    context = Context(pig, machine_zone() if pig else "UTC", now)
    context.guesses = guesses or context.guesses
    context.seed = None if seed is None else seed % 2**63
    context.unstored = None if store else {}
    context.here = Site("<input>", 1, "")
    walker = _Walker(context, functions)
    context.review = review
    for each in earlier:
        walker.start_with(each.inputs)
        walker.statements(each.statements)
    context.warnings[:] = parsed.warnings
    walker.start_with(inputs)
    (walker.review if review else walker.statements)(parsed.statements)
    kept = {name: walker.keep(name) for name in outputs}
    schedule = context.schedule
    schedule.flush(last=True)
    latest = None if review else walker.latest()
    named = dict(context.namespace.aliases)
    steps = tuple(compute_once(schedule.actions))
    return actions.Script(
        steps, kept, latest, tuple(context.warnings), tuple(schedule.untouched), named
    )


class _Walker:
    def __init__(self, context: Context, python: Mapping[str, object]) -> None:
        self._context = context
        self._python = python
        self._history: list[Relation] = []
        self._given: dict[str, Node] = {}  # The caller's inputs.
        self._declared: dict[str, syntax.Name] = {}
        context.namespace = Namespace(dict(python))

    @cached_property
    def _tables(self) -> Tables:
        from mrflow.planner.lowering.tables import Tables

        return Tables(self._context)

    def _is_read(self, alias: str, node: Node) -> bool:
        """Whether the caller's input of this name has been used, if only by `node`."""
        given, schedule = self._given[alias], self._context.schedule
        if self._context.namespace.aliases.get(alias) is not given:
            return True
        others = [each.node for each in self._history if each.alias != alias]
        return given in upstream([node, *others, *schedule.outputs()])

    def start_with(self, inputs: Mapping[str, Input]) -> None:
        self._given = {}
        for alias, source in inputs.items():
            node = Load(source, site=Site(f"<input {alias}>", 1, ""), alias=alias)
            self._given[alias] = self._context.namespace.aliases[alias] = node
            self._context.namespace.latest = Relation(node, alias)
            self._history.append(Relation(node, alias))

    def statements(self, statements: Sequence[syntax.Statement]) -> None:
        for statement in statements:
            self._context.here = self._context.site(statement.span)
            try:
                self._statement(statement)
            except RecursionError:
                message = "the expressions or types of this statement are nested too deeply"
                hint = "compute the inner parts in a FOREACH of their own"
                raise reject("too-deep", message, statement.span, hint) from None
            if unchanged := self._context.review and self._context.review.unchanged:
                unchanged.passed(statement, self._context)

    def review(self, statements: Sequence[syntax.Statement]) -> None:
        context, review = self._context, self._context.review
        assert review is not None

        def schema_of(alias: str) -> Schema | None:
            node = context.namespace.aliases.get(alias)
            return None if node is None else node.schema

        if review.unchanged is not None:
            review.unchanged.begin(context.pig)
        for statement in statements:
            around = (context.loop, list(context.rounds), context.namespace)
            review.attempt(statement, partial(self.statements, [statement]), schema_of)
            context.loop, context.rounds, context.namespace = around

    def keep(self, alias: str) -> Keep:
        context = self._context
        aliases = context.namespace.aliases
        if alias in aliases:
            found: Relation | None = Relation(aliases[alias], alias)
        elif alias in self._declared:
            found = context.relation(self._declared[alias])
        elif alias == LATEST:
            found = context.latest()
        else:
            hint = suggestion(alias, [*aliases, *self._declared])
            raise UsageError(f"the script has no relation `{alias}` to keep", hint)
        if found is None:
            raise UsageError("the script has no relation to give as its result")
        kept = outputs.keep(context, found)
        context.schedule.keep(kept)
        return kept

    def latest(self) -> Node | None:
        latest = self._context.latest()
        return latest.node if latest else None

    def _statement(self, written: syntax.Statement) -> None:
        context = self._context
        match written:
            case syntax.Assign(alias, syntax.Load() as load) if alias and alias.text in self._given:
                self._assign(alias, sources.in_place_of(context, load, self._given[alias.text]))
            case syntax.Assign(alias):
                unchanged, lower = context.review and context.review.unchanged, self._assigned
                node = unchanged.node(written, context, lower) if unchanged else lower(written)
                if alias and alias.text in self._given and not self._is_read(alias.text, node):
                    message = f"this replaces the input `{alias.text}` before anything reads it"
                    hint = "an input takes the place of a plain LOAD, so give that a statement"
                    raise reject("unused-input", message, alias.span, hint)
                if alias is None:
                    context.namespace.latest = Relation(node, None)
                else:
                    self._assign(alias, node)
            case syntax.Store():
                outputs.store(context, written, relation(context, written.input))
            case syntax.Dump():
                outputs.dump(context, relation(context, written.input))
            case syntax.Inspect(verb, input_):
                outputs.inspect(context, verb, relation(context, input_), self._history)
            case syntax.Explain():
                self._explain(written)
            case syntax.Split(input_, branches):
                found = relation(context, input_)
                nodes = rowwise.split(Scope.of(context, found), written)
                for branch, node in zip(branches, nodes, strict=True):
                    context.inherit(node, found.node)
                    self._assign(branch.alias, node)
            case syntax.Assert():
                self._assert(written)
            case syntax.Table(name):
                if context.knows(name.text) and name.text not in self._declared:
                    message = f"`{name.text}` is a relation already"
                    raise reject("name-clash", message, name.span, "choose another name")
                self._tables.declare(written)
                self._declared[name.text] = name
                context.namespace.tables[name.text] = self._tables.relation
            case syntax.EmitBlock():
                self._tables.emit(written, relation(context, written.input).node)
                context.namespace.latest = _last_emitted(written.body) or context.namespace.latest
            case syntax.Repeat():
                left = loops.repeat(context, written, self.statements)
                self._history += left
            case syntax.Register():
                functions.register(context, written)
            case syntax.DefineFunction(name, function):
                context.namespace.defined[name.text] = function
            case syntax.DefineCommand(name):
                context.namespace.commands[name.text] = written
            case syntax.Set():
                commands.set_(context, written)
            case syntax.Shell() if context.unstored is not None:
                pass
            case syntax.FileCommand(command) if context.unstored is not None and command != "cd":
                pass
            case syntax.FileCommand():
                commands.file_command(context, written)
            case syntax.Shell(line):
                folder = context.schedule.folder
                context.schedule.command(actions.Shell(line.text, folder, context.here))
            case syntax.RunScript(_, statements, False):
                self.statements(statements)
            case syntax.RunScript(_, statements, True):
                own = context.namespace
                context.schedule.flush()
                _Walker(context, self._python).statements(statements)
                context.schedule.flush()
                context.namespace = own

    def _assigned(self, written: syntax.Assign) -> Node:
        node = relation(self._context, written.relation).node
        return node if written.alias is None else self._named(written.alias, node)

    def _named(self, alias: syntax.Name, node: Node) -> Node:
        if node.alias is not None:
            return node
        return self._context.inherit(replace(node, alias=alias.text), node)

    def _assign(self, alias: syntax.Name, node: Node) -> None:
        node = self._named(alias, node)
        self._context.assign(alias, node)
        self._history.append(Relation(node, alias.text))

    def _assert(self, written: syntax.Assert) -> None:
        """From here on, the alias stands for the rows that have passed the test."""
        context = self._context
        found = relation(context, written.input)
        tested = rowwise.assertion(Scope.of(context, found), written)
        tested = replace(tested, alias=found.alias)
        aliases = context.namespace.aliases
        if not found.inline and found.alias and context.knows(found.alias):
            latest = context.namespace.latest
            aliases[found.alias] = node = narrowed(tested, found.node.schema.names)
            context.inherit(node, found.node)
            if latest == found:
                context.namespace.latest = Relation(node, found.alias)
        if found.inline or not context.pig:
            loops.insist(context, tested)

    def _explain(self, written: syntax.Explain) -> None:
        """A script is lowered into a context of its own, whose actions are never carried out."""
        context = own = self._context
        steps = []
        if written.script is not None:
            context = Context(own.pig, own.zone, own.now)
            context.review = own.review
            context.schedule.folder = own.schedule.folder
            _Walker(context, self._python).statements(written.script)
            context.schedule.flush(last=True)
            steps = [each for each in context.schedule.actions if isinstance(each, actions.Compute)]
        if written.alias or not steps:
            asked = written.alias or syntax.Latest(span=written.span)
            steps = [outputs.step_for(context, relation(context, asked))]
        out = own.schedule.resolve(written.out) if written.out else None
        own.schedule.show(actions.Explain(tuple(steps), own.here, written.style, out))


def _last_emitted(body: Sequence[syntax.Action]) -> syntax.Name | None:
    for action in reversed(body):
        match action:
            case syntax.Emit(table):
                return table
            case syntax.For(_, _, inner) if found := _last_emitted(inner):
                return found
            case syntax.If(branches, otherwise):
                inner = (*(each for _, branch in branches for each in branch), *otherwise)
                if found := _last_emitted(inner):
                    return found
    return None
