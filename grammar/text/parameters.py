"""The values of `$name`: from the caller, parameter files, `%declare` and `%default`."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mrflow.grammar import limits
from mrflow.grammar.diagnostics import Diagnostic, reject, suggestion
from mrflow.grammar.source import Source, Span
from mrflow.grammar.text.shell import output_of, shell_command
from mrflow.grammar.text.strings import (
    BACK_TICKED,
    DOUBLE_QUOTED,
    PARAMETER_NAME,
    SINGLE_QUOTED,
    substitute,
    unquote,
    within,
)

QUOTED_VALUE = rf"{SINGLE_QUOTED}|{DOUBLE_QUOTED}|{BACK_TICKED}"

# It reads as a number, as the end of a name and as a part of a path.
_PLACEHOLDER = "0"
_FILE_LINE = re.compile(
    rf"\s*({PARAMETER_NAME})\s*=\s*+(?:({QUOTED_VALUE})\s*;?\s*(?:#.*)?|((?!['\"`]).*))"
)


class Given(str):
    """A value that comes from outside the script, in whole or in part."""


class Literals(str):
    """A list that the caller has given, spelled as literals with commas between them."""


@dataclass(eq=False, repr=False)
class Evaluation:
    """What all the scopes of one parse share."""

    run_commands: bool
    warnings: list[Diagnostic] = field(default_factory=list)
    substituted: int = 0
    pig: bool = False
    used: set[str] = field(default_factory=set)
    defaults: dict[str, Span] = field(default_factory=dict)  # Those that were taken.
    given_at: list[tuple[Span, str]] = field(default_factory=list)  # Each use of a `Given`.
    missing: set[str] | None = None  # If there is a set, a parameter without a value is no error.

    def traced(self, text: str, span: Span) -> str:
        """The text, as a `Given` if one that was used within the span is part of it."""
        for place, value in reversed(self.given_at):
            if place.source is not span.source or place.start < span.start:
                break
            if place.end <= span.end and value in text:
                return value if text == value else Given(text)
        return text


@dataclass(frozen=True, eq=False, repr=False)
class Parameters:
    """One scope: a script's, or that of a macro's body."""

    evaluation: Evaluation
    values: ChainMap[str, str] = field(default_factory=ChainMap)

    def scope(self, given: Mapping[str, str], files: Iterable[Source] = ()) -> Parameters:
        """A scope within this one, in which what is `given` outranks the files."""
        inner = Parameters(self.evaluation, self.values.new_child(dict(given)))
        for file in files:
            for name, value in _assignments(file):
                if name not in given:
                    inner.declare(name, value)
        return inner

    def lookup(self, reference: str, span: Span) -> str:
        name = reference.strip("${}")
        if name not in self.values and self.evaluation.missing is not None:
            self.evaluation.missing.add(name)
            return reference
        if name not in self.values:
            advice = f"pass `-p {name}=VALUE` or add `%default {name} VALUE`; `\\$` is a plain `$`"
            hint = suggestion(name, (f"${each}" for each in self.values)) or advice
            raise reject("undefined-parameter", f"the parameter `{name}` has no value", span, hint)
        self.evaluation.substituted += len(self.values[name])
        if self.evaluation.substituted > limits.SUBSTITUTED_CHARACTERS:
            message = f"parameters expand to more than {limits.SUBSTITUTED_CHARACTERS:,} characters"
            raise reject("too-large", message, span)
        self.evaluation.used.add(name)
        if isinstance(value := self.values[name], Given | Literals):
            self.evaluation.given_at.append((span, value))
        return value

    def declare(self, name: str, value: Span) -> None:
        self.values[name] = self.evaluation.traced(self.evaluate(value), value)

    def default(self, name: str, value: Span) -> None:
        if name not in self.values:
            self.declare(name, value)
            self.evaluation.defaults[name] = value

    def evaluate(self, value: Span) -> str:
        """The meaning of a bare word, a quoted text or a back-ticked command."""
        text = value.text
        if text.startswith(("'", '"')):
            return unquote(text, value, self.lookup, strict=False)
        if not text.startswith("`"):
            return substitute(text, value, self.lookup)
        command = shell_command(text[1:-1], within(value, 1, len(text) - 1), self.lookup)
        if self.evaluation.run_commands:
            return output_of(command, value)
        message = f"this command runs only with the script; `{_PLACEHOLDER}` stands for its output"
        warning = Diagnostic("command-not-run", message, value, severity="warning")
        self.evaluation.warnings.append(warning)
        return _PLACEHOLDER


def _assignments(file: Source) -> Iterable[tuple[str, Span]]:
    for line in re.finditer(r"(?m)^[ \t]*+[^#\s].*", file.text):
        end = line.start() + len(line[0].rstrip())
        found = _FILE_LINE.fullmatch(file.text, line.start(), end)
        if found is None:
            place = Span(file, line.start(), end)
            raise reject("bad-parameter", "expected `name = value`", place)
        yield found[1], Span(file, *found.span(2 if found[2] else 3))
