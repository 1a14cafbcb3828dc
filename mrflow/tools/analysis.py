"""A script in; out, all of its independent errors, and the fields of each alias."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Diagnostic, Rejected
from mrflow.grammar.expand.remembered import Remembered
from mrflow.grammar.parser import parse
from mrflow.grammar.source import Source, Span
from mrflow.options import Options
from mrflow.planner.lowering import lower
from mrflow.planner.lowering.guesses import Guesses
from mrflow.planner.lowering.review import Review
from mrflow.planner.lowering.unchanged import Unchanged
from mrflow.runtime.core.types import Schema
from mrflow.runtime.fs import listing
from mrflow.session.memory import Memory
from mrflow.session.preparation import is_pig

_remembered = Remembered()


@dataclass
class Analysis:
    source: Source
    diagnostics: list[Diagnostic]
    definitions: list[tuple[syntax.Name, Schema | None]]
    places: dict[str, Span]  # Of macros and Python functions.

    def before(self, offset: int) -> dict[str, tuple[syntax.Name, Schema | None]]:
        """What each alias stands for at a position in the text."""
        return {
            name.text: (name, schema)
            for name, schema in self.definitions
            if not name.in_macro and ((own := self.own(name.span)) is None or own.start <= offset)
        }

    def own(self, span: Span | None) -> Span | None:
        """The place in this text: the span itself, or the call of the macro that it is in."""
        while span is not None and span.source is not self.source:
            span = span.called_at
        return span


def analysed(
    source: Source,
    options: Options,
    memory: Memory,
    inert: bool,
    unchanged: Unchanged | None = None,
) -> Analysis:
    """If it is `inert`, the script's Python is not run, and parameters need no values."""
    errors: list[Diagnostic] = []
    pig, missing = is_pig(source, options), set[str]() if inert else None
    review, warnings, tree = Review(inert, unchanged), tuple[Diagnostic, ...](), syntax.Script(())
    try:
        tree = parse(
            source,
            pig=pig,
            parameters=options.params,
            parameter_files=options.param_files,
            macros=memory.macros,
            declared=memory.declared,
            errors=errors,
            missing=missing,
            remembered=_remembered,
        )
        with listing.snapshot():
            warnings = lower(
                tree,
                pig=pig,
                functions=memory.functions,
                guesses=Guesses(memory.inferred),
                earlier=memory.recall(tree, (), ()),
                review=review,
            ).warnings
    except Rejected as rejected:
        errors.append(rejected.diagnostic)
    found = _sorted([*errors, *review.errors, *warnings], missing or ())
    places = review.functions | {name: macro.definition.name.span for name, macro in tree.macros}
    return Analysis(source, found, review.definitions, places)


def _sorted(diagnostics: Iterable[Diagnostic], missing: Iterable[str]) -> list[Diagnostic]:
    """Without those about a parameter whose value is not known."""
    references = [form for name in missing for form in (f"${name}", f"${{{name}}}")]
    kept = [
        each
        for each in dict.fromkeys(diagnostics)
        if not any(form in (each.span.line_text if each.span else "") for form in references)
    ]
    return sorted(
        kept, key=lambda each: (each.span.called_at or each.span).start if each.span else 0
    )
