"""Builds statements as they are written, which includes those that `expand` then removes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from mrflow.grammar import syntax
from mrflow.grammar.build.expressions import listed
from mrflow.grammar.build.relations import RelationBuilder, generating
from mrflow.grammar.diagnostics import reject
from mrflow.grammar.lalr.trees import Token
from mrflow.grammar.source import Span
from mrflow.grammar.syntax import Call, Expr, Name, Node, Relation, SplitBranch, Statement


class MacroDefinition(Node):
    name: Name
    parameters: tuple[Name, ...]
    returns: tuple[Name, ...]
    body: Span
    """The text between the braces, which is parsed at each call."""


class MacroCall(Node):
    name: Name
    arguments: tuple[Name | str, ...]
    targets: tuple[Name, ...] = ()


class CommandLine(Node):
    """A command such as `rmf out`. Its arguments are still in the text of its span."""

    command: str


Written = Statement | MacroDefinition | MacroCall | CommandLine


class StatementBuilder(RelationBuilder):
    def nothing(self, span: Span) -> None:
        return None

    def command_line(self, span: Span, command: Token) -> Written:
        return CommandLine(str(command), span=span)

    def assign(self, span: Span, alias: Name, relation: Relation) -> Written:
        return syntax.Assign(alias, relation, span=span)

    def anonymous(self, span: Span, relation: Relation) -> Written:
        return syntax.Assign(None, relation, span=span)

    def block_statement(
        self,
        span: Span,
        alias: Name | None,
        block: syntax.Foreach | syntax.EmitBlock,
        parallel: int | None,
    ) -> Written:
        if isinstance(block, syntax.Foreach):
            block = replace(block, parallel=parallel)
        elif alias is None:
            return block
        return syntax.Assign(alias, generating(block), span=span)

    def store(
        self,
        span: Span,
        rows: Relation,
        path: syntax.Literal,
        using: Call | None,
        partitioned_by: tuple[Expr, ...] | None,
        mode: syntax.StoreMode | None,
    ) -> Written:
        return syntax.Store(rows, path, using, listed(partitioned_by or ()), mode, span=span)

    def store_mode(self, span: Span, *words: Token) -> str:
        return " ".join(words).lower()

    def named_store(self, span: Span, alias: Name, store: syntax.Store) -> Written:
        """Pig allows the alias, though nothing can use it."""
        return store

    def inspect(self, span: Span, verb: Any, rows: Relation | None) -> Written:
        rows = rows or syntax.Latest(span=span)
        if verb == "dump":
            return syntax.Dump(rows, span=span)
        return syntax.Inspect(verb, rows, span=span)

    def branch(self, span: Span, alias: Name, condition: Expr) -> SplitBranch:
        return SplitBranch(alias, condition, span=span)

    def otherwise(self, span: Span, alias: Name, with_nulls: Token | None) -> SplitBranch:
        return SplitBranch(alias, None, with_nulls is not None, span=span)

    def split(self, span: Span, rows: Relation, *branches: SplitBranch) -> Written:
        for branch in branches[:-1]:
            if branch.condition is None:
                raise reject("syntax", "only the last branch can be OTHERWISE", branch.span)
        return syntax.Split(rows, branches, span=span)

    def assertion(self, span: Span, rows: Relation, condition: Expr, text: Token | None) -> Written:
        return syntax.Assert(rows, condition, None if text is None else str(text), span=span)

    def table(
        self,
        span: Span,
        name: Name,
        approximate: Token | None,
        kind: Name,
        size: Expr | None,
        indices: tuple[Name, ...] | None,
    ) -> Written:
        kind = replace(kind, text=kind.text.lower())
        return syntax.Table(name, kind, size, indices or (), approximate is not None, span=span)

    def body(self, span: Span, *statements: Written | None) -> tuple[Written, ...]:
        return tuple(filter(None, statements))

    def repeat(self, span: Span, limit: Expr, body: Any, until: Expr | None) -> Written:
        return syntax.Repeat(limit, body, until, span=span)

    def define_function(self, span: Span, name: Name, function: Call) -> Written:
        return syntax.DefineFunction(name, function, span=span)

    def define_command(
        self, span: Span, name: Name, command: syntax.ShellText, *clauses: syntax.CommandClause
    ) -> Written:
        return syntax.DefineCommand(name, command, clauses, span=span)

    def command_clause(self, span: Span, kind: Any, *items: Any) -> syntax.CommandClause:
        return syntax.CommandClause(kind, tuple(filter(None, items)), span=span)

    def clause_item(
        self, span: Span, path: Token, using: Call | None, *log_limit: Token
    ) -> tuple[str, Call | None]:
        return str(path), using

    def macro_definition(
        self,
        span: Span,
        name: Name,
        parameters: tuple[Name, ...] | None,
        returns: tuple[Name, ...],
        braces: Token,
    ) -> Written:
        body = replace(braces.span, start=braces.span.start + 1, end=braces.span.end - 1)
        if [each.text.lower() for each in returns] == ["void"]:
            returns = ()
        return MacroDefinition(name, parameters or (), returns, body, span=span)

    def macro_argument(self, span: Span, *parts: Any) -> Name | str:
        return parts[0] if isinstance(parts[0], Name) else "".join(map(str, parts))

    def macro_call(self, span: Span, name: Name, *arguments: Name | str | None) -> MacroCall:
        return MacroCall(name, tuple(each for each in arguments if each is not None), span=span)

    def call_for_one(self, span: Span, target: Name, call: MacroCall) -> Written:
        return replace(call, targets=(target,), span=span)

    def call_for_several(
        self, span: Span, first: Name, others: tuple[Name, ...], call: MacroCall
    ) -> Written:
        return replace(call, targets=(first, *others), span=span)
