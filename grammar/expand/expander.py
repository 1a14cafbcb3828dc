"""Expands a script to plain statements: macros are called and other scripts are read."""

from __future__ import annotations

import os
import re
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from mrflow.grammar import limits, syntax
from mrflow.grammar.build.statements import (
    CommandLine,
    MacroCall,
    MacroDefinition,
    StatementBuilder,
    Written,
)
from mrflow.grammar.diagnostics import Diagnostic, Rejected, reject, suggestion
from mrflow.grammar.expand import commands
from mrflow.grammar.expand.aliases import LocalAliases
from mrflow.grammar.expand.remembered import Remembered
from mrflow.grammar.lalr.reader import read_statement
from mrflow.grammar.source import Source, Span
from mrflow.grammar.syntax import Name, Statement
from mrflow.grammar.text.parameters import Parameters
from mrflow.grammar.text.recovery import broken_statement, names_defined
from mrflow.grammar.text.scanner import COMMENT, Scanner

_IMPORTABLE = (syntax.Register, syntax.DefineFunction, syntax.DefineCommand, syntax.Set)


class _Macro(NamedTuple):
    definition: MacroDefinition
    scope: Parameters
    parameters: dict[str, str]
    """As they were at the definition, since a directive applies only from its line onward."""


@dataclass(frozen=True, eq=False, repr=False)
class MacroScope:
    parameters: Parameters
    macros: dict[str, _Macro] = field(default_factory=dict)
    imported: set[Path] = field(default_factory=set)
    in_macro: bool = False
    inherited: Mapping[str, _Macro] = field(default_factory=dict)  # These may be defined anew.


class Expander:
    def __init__(
        self,
        *,
        pig: bool,
        errors: list[Diagnostic] | None = None,
        remembered: Remembered | None = None,
    ) -> None:
        """Given a list for `errors`, it goes on after each."""
        self._remembered = remembered
        self._errors = errors
        self._broken: set[str] = set()  # Macros, or `*` after an IMPORT that failed.
        self._pig = pig
        self._open: list[object] = []
        """The files and macro bodies being expanded, outermost first."""
        self._seen: set[object] = set()
        self._expansions = 0
        self._repeated_characters = 0
        self._calls: Counter[str] = Counter()

    def script(self, source: Source, scope: MacroScope, at: Span | None = None) -> list[Statement]:
        whole = Span(source, 0, len(source.text))
        identity = source.path.resolve() if source.path else source
        with self._expanding(identity, f"`{source.name}`", whole, at or whole):
            return self._expand(self._written(whole, scope), scope)

    def _written(self, text: Span, scope: MacroScope) -> Iterator[Written]:
        """Lazily, so that each statement has taken effect before the next is scanned."""
        scanner = Scanner(text, scope.parameters)
        while True:
            rest = scanner.rest
            if self._remembered and (known := self._remembered.at(rest, self._pig)):
                scanner = Scanner(replace(rest, start=known[1]), scope.parameters)
                yield known[0]
                continue
            try:
                if spliced := scanner.take_spliced_commands():
                    yield from self._written(spliced, scope)
                    continue
                if not (tree := read_statement(scanner, pig=self._pig)):
                    return
                statement = StatementBuilder(tree, pig=self._pig).build()
                if self._remembered:
                    self._remembered.keep(rest, scanner.rest.start, self._pig, statement)
            except Rejected as rejected:
                if self._errors is None or scope.in_macro:
                    raise
                self._errors.append(found := rejected.diagnostic)
                here = found.span is not None and found.span.source is rest.source
                span = broken_statement(rest, found.span.start if found.span and here else 0)
                self._broken.update(names := names_defined(span))
                statement = syntax.Broken(tuple(Name(n, span=span) for n in names), span=span)
                scanner = Scanner(replace(rest, start=span.end), scope.parameters)
            if _is_quit(statement) and not scope.in_macro:
                return
            if statement:
                yield statement

    def _expand(self, written: Iterable[Written], scope: MacroScope) -> list[Statement]:
        plain: list[Statement] = []
        for statement in written:
            depth = len(self._open)
            try:
                plain += self._expanded(statement, scope)
            except Rejected as rejected:
                if self._errors is None or depth > 1:
                    raise
                del self._open[depth:]
                plain.append(self._give_up(statement, rejected.diagnostic, self._errors))
        return plain

    def _expanded(self, statement: Written, scope: MacroScope) -> list[Statement]:
        match statement:
            case MacroDefinition():
                _define(statement, scope)
                return []
            case MacroCall():
                return self._call(statement, scope)
            case CommandLine():
                return self._command(statement, scope)
            case syntax.Repeat():
                with self._deeper(object(), statement.span):
                    return [replace(statement, body=tuple(self._expand(statement.body, scope)))]
        return [statement]

    def _give_up(
        self, statement: Written, error: Diagnostic, errors: list[Diagnostic]
    ) -> Statement:
        """The call of a macro that could not be read is no second error."""
        if not isinstance(statement, MacroCall):
            errors.append(error)
            self._broken |= {"*"} if isinstance(statement, CommandLine) else set()
            return syntax.Broken((), span=statement.span)
        if error.code != "unknown-macro" or not self._broken & {"*", statement.name.text}:
            errors.append(error)
        return syntax.Broken(statement.targets, span=statement.span)

    def _call(self, call: MacroCall, scope: MacroScope) -> list[Statement]:
        macro = _called(call, scope)
        definition, name = macro.definition, call.name.text
        formals = (each.text for each in definition.parameters + definition.returns)
        traced = scope.parameters.evaluation.traced
        actuals = [
            traced(each, call.span) if isinstance(each, str) else _spelled(each)
            for each in call.arguments + call.targets
        ]
        arguments = dict(zip(formals, actuals, strict=True))
        values = ChainMap(arguments, macro.parameters, macro.scope.values)
        inner = replace(scope, parameters=replace(scope.parameters, values=values), in_macro=True)
        aliases = LocalAliases(definition, self._calls[name])
        self._calls[name] += 1
        body = replace(definition.body, called_at=call.span)
        with self._expanding(definition.body, f"the macro `{name}`", body, call.span):
            statements = self._expand(map(aliases.rename, self._written(body, inner)), inner)
        for formal, target in zip(definition.returns, call.targets, strict=True):
            if target.text not in aliases.assigned:
                message = f"the macro `{name}` never assigns what it returns"
                hint = f"its body needs a `${formal.text} = ..;`"
                raise reject("bad-macro", message, formal.span, hint)
        return statements

    def _command(self, line: CommandLine, scope: MacroScope) -> list[Statement]:
        if scope.in_macro and line.command not in ("register", "set"):
            raise reject("bad-macro", f"`{line.command}` cannot stand in a macro", line.span)
        if line.command == "quit":
            raise reject("syntax", "QUIT takes no argument, and cannot stand in a loop", line.span)
        if line.command == "explain":
            return [self._explain(line, scope)]
        if line.command == "import":
            return self._import(line, scope)
        if line.command in ("run", "exec"):
            return [self._run(line, scope)]
        return [commands.plain_command(line, scope.parameters)]

    def _import(self, line: CommandLine, scope: MacroScope) -> list[Statement]:
        words = commands.words_of(line, scope.parameters)
        if len(words) != 1:
            raise commands.misused(line)
        path = _locate(words[0])
        source = read_source(path, words[0].span)
        # Two files may both import a third.
        if path.resolve() in scope.imported:
            return []
        statements = self.script(source, scope, line.span)
        scope.imported.add(path.resolve())
        for statement in statements:
            if not isinstance(statement, _IMPORTABLE):
                message = "an imported file can hold only definitions"
                hint = "RUN carries out the statements of another script"
                raise reject("bad-import", message, statement.span, hint)
        return statements

    def _run(self, line: CommandLine, scope: MacroScope) -> Statement:
        isolated = line.command == "exec"
        words = commands.words_of(line, scope.parameters)
        if isolated and not words:
            return syntax.RunScript(None, (), isolated, span=line.span)
        call = commands.invocation(line, words)
        statements = self._invoked(call, line, scope, isolated)
        return syntax.RunScript(call.script.text, statements, isolated, span=line.span)

    def _explain(self, line: CommandLine, scope: MacroScope) -> Statement:
        asked = commands.explanation(line, commands.words_of(line, scope.parameters))
        script = self._invoked(asked.script, line, scope, isolated=True) if asked.script else None
        style: Literal["text", "dot"] = "dot" if asked.dot else "text"
        return syntax.Explain(asked.alias, script, style, asked.out, span=line.span)

    def _invoked(
        self, call: commands.Invocation, line: CommandLine, scope: MacroScope, isolated: bool
    ) -> tuple[Statement, ...]:
        files = [read_source(_locate(file), file.span) for file in call.parameter_files]
        traced = scope.parameters.evaluation.traced
        given = {name: traced(value, line.span) for name, value in call.parameters.items()}
        parameters = scope.parameters.scope(given, files)
        inner = MacroScope(parameters) if isolated else replace(scope, parameters=parameters)
        source = read_source(_locate(call.script), call.script.span)
        return tuple(self.script(source, inner, line.span))

    @contextmanager
    def _expanding(self, identity: object, what: str, text: Span, at: Span) -> Iterator[None]:
        if identity in self._open:
            raise reject("recursion", f"{what} is recursive: it is used within itself", at)
        self._expansions += 1
        self._repeated_characters += text.end - text.start if identity in self._seen else 0
        self._seen.add(identity)
        if self._expansions > limits.EXPANSIONS:
            message = f"macros and scripts are expanded more than {limits.EXPANSIONS:,} times"
            raise reject("too-large", message, at)
        if self._repeated_characters > limits.REPEATED_CHARACTERS:
            message = f"macros and scripts expand to over {limits.REPEATED_CHARACTERS:,} characters"
            raise reject("too-large", message, at)
        with self._deeper(identity, at):
            yield

    @contextmanager
    def _deeper(self, identity: object, at: Span) -> Iterator[None]:
        if len(self._open) > limits.EXPANSION_DEPTH:
            message = f"macros, scripts and loops nest more than {limits.EXPANSION_DEPTH} deep"
            raise reject("too-deep", message, at)
        self._open.append(identity)
        yield
        self._open.pop()


def read_source(path: Path, named_at: Span | None) -> Source:
    try:
        return Source.read(path)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise reject("unreadable-file", f"cannot read `{path}`: {cause}", named_at) from None


def _is_quit(statement: Written | None) -> bool:
    """Nothing after it is read, so what follows need not even be a script."""
    if not isinstance(statement, CommandLine) or statement.command != "quit":
        return False
    return re.fullmatch(rf"(?:\s|{COMMENT})*+", statement.span.text[len("quit") :]) is not None


def _locate(file: Name) -> Path:
    """Beside the script that names it; failing that in the current folder, where Pig looks."""
    beside = file.span.source.folder / file.text
    return beside if os.path.exists(beside) or not os.path.exists(file.text) else Path(file.text)


def _define(definition: MacroDefinition, scope: MacroScope) -> None:
    name = definition.name
    if scope.in_macro:
        raise reject("bad-macro", "a macro cannot be defined inside another", name.span)
    earlier = scope.macros.get(name.text)
    # A script that is RUN twice defines its macros twice, at the same place.
    if earlier and earlier.definition.span != definition.span:
        hint = f"the first is at {earlier.definition.span}"
        raise reject("bad-macro", f"there is already a macro `{name.text}`", name.span, hint)
    formals = definition.parameters + definition.returns
    for index, formal in enumerate(formals):
        if formal in formals[:index]:
            raise reject("bad-macro", f"`{formal.text}` is listed twice", formal.span)
    scope.macros[name.text] = _Macro(definition, scope.parameters, dict(scope.parameters.values))


def _called(call: MacroCall, scope: MacroScope) -> _Macro:
    name = call.name.text
    macros = ChainMap(scope.macros, dict(scope.inherited))
    if name not in macros:
        hint = suggestion(name, macros) or "DEFINE or IMPORT it before this line"
        raise reject("unknown-macro", f"there is no macro `{name}`", call.name.span, hint)
    macro = macros[name]
    for verb, formals, actuals in (
        ("takes", macro.definition.parameters, call.arguments),
        ("returns", macro.definition.returns, call.targets),
    ):
        if len(formals) != len(actuals):
            listed = ", ".join(formal.text for formal in formals)
            message = f"the macro `{name}` {verb} ({listed}), but this call has {len(actuals)}"
            raise reject("bad-macro", message, call.span)
    return macro


def _spelled(argument: Name) -> str:
    """The text that `$parameter` stands for in the body."""
    plain = re.fullmatch(r"(?!\d)\w+(::\w+)*", argument.text)
    return argument.text if plain else '"{}"'.format(argument.text.replace('"', '""'))
