"""Parses the text of a script to a syntax tree, or raises `Rejected`.

text/      cuts the text into lexemes, filling in parameters
lalr/      parses one statement at a time by lark's tables, and words the syntax errors
build/     turns parse trees into the nodes of syntax/
expand/    calls macros, and reads the files of IMPORT, RUN and EXEC
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mrflow.grammar.build.schemas import bare_word_as_type
from mrflow.grammar.build.statements import StatementBuilder
from mrflow.grammar.diagnostics import Diagnostic, reject
from mrflow.grammar.expand.expander import Expander, MacroScope, read_source
from mrflow.grammar.expand.remembered import Remembered
from mrflow.grammar.lalr.reader import read_whole
from mrflow.grammar.source import Source, Span
from mrflow.grammar.syntax import Expr, Schema, Script
from mrflow.grammar.text.parameters import Evaluation, Given, Literals, Parameters
from mrflow.grammar.text.scanner import Scanner


def parse(
    source: Source,
    *,
    pig: bool = False,
    parameters: Mapping[str, str] | None = None,
    parameter_files: Iterable[Path] = (),
    run_commands: bool = False,
    macros: Mapping[str, Any] | None = None,
    declared: Mapping[str, str] | None = None,
    errors: list[Diagnostic] | None = None,
    missing: set[str] | None = None,
    remembered: Remembered | None = None,
) -> Script:
    """Parses a script, with its parameters filled in and its macros expanded.

    The values in `parameters` are taken as they are. A back-ticked value in the script or in a
    parameter file runs only if `run_commands` is set; otherwise it gives a warning. `macros` and
    `declared` values are those of an earlier script.

    Given a list for `errors`, it goes on after each. Given a set for the names of `missing`
    parameters, it leaves their references as they are.
    """
    evaluation = Evaluation(run_commands, pig=pig, missing=missing)
    files = [read_source(Path(file), None) for file in parameter_files]
    outermost = Parameters(evaluation, ChainMap(dict(declared or {}))).scope(
        parameters or {}, files
    )
    given = {
        n: v if isinstance(v, Literals) else Given(v) for n, v in outermost.values.maps[0].items()
    }
    outermost.values.update(given)
    scope = MacroScope(outermost, inherited=macros or {})
    statements = Expander(pig=pig, errors=errors, remembered=remembered).script(source, scope)
    if not pig and errors is None:
        _refuse_misspelled(parameters or {}, evaluation)
    own = tuple(pair for pair in outermost.values.maps[0].items() if pair[0] not in given)
    warnings, defined = tuple(evaluation.warnings), tuple(scope.macros.items())
    return Script(tuple(statements), warnings, tuple(given.items()), defined, own)


def _refuse_misspelled(given: Iterable[str], evaluation: Evaluation) -> None:
    """An unused parameter beside a default that was taken was likely meant for it."""
    defaults = {n: span for n, span in evaluation.defaults.items() if n in evaluation.used}
    for name in given:
        if name not in evaluation.used and defaults:
            meant = next(iter(get_close_matches(name, defaults, 1, cutoff=0)))
            message = (
                f"the parameter `{name}` is given and never used, while `{meant}` is not given"
            )
            hint = f"did you mean `{meant}`? If its default is meant, leave `{name}` out"
            raise reject("unused-parameter", message, defaults[meant], hint)


def parse_schema(text: str) -> Schema:
    """Parses `a: int, b: {(x: long)}`. A bare type, such as `double`, is a field without a name."""
    return tuple(map(bare_word_as_type, _parse_whole(Source(text, "<schema>"), "fields", False)))


def parse_expression(text: str, *, pig: bool = False) -> Expr:
    expression: Expr = _parse_whole(Source(text, "<expression>"), "expr", pig)
    return expression


def _parse_whole(source: Source, rule: str, pig: bool) -> Any:
    scanner = Scanner(Span(source, 0, len(source.text)), None)
    return StatementBuilder(read_whole(scanner, rule, pig=pig), pig=pig).build()
