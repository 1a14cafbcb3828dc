"""`mrflow shell`: statements one by one, in a session."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import click

from mrflow.api import Session
from mrflow.display.summary import cautions
from mrflow.display.text import counted, harmless, one_line, say
from mrflow.errors import Error, RunError, ScriptError, ScriptWarning
from mrflow.grammar.lexemes import is_unfinished
from mrflow.grammar.source import Source, Span
from mrflow.grammar.text.recovery import names_defined
from mrflow.runtime.core.types import Schema

_PREVIEWED = 10
_WORDS = re.compile(r"\s*(?:(help|\?)(?![^\s;])([^=\n]*?)|(\w+|@))\s*;?\s*", re.IGNORECASE)
_OWN = ("quit", "exit", "aliases")


class Shell:
    def __init__(self, keywords: Mapping[str, Any]) -> None:
        self.pig = bool(keywords.get("pig"))
        self.session = Session(**keywords)
        self.session.memory.declared = {}
        self.session.speaks_of_flags = True
        self.ended = False

    def is_whole(self, text: str) -> bool:
        return self._own(text) is not None or not is_unfinished(text, self.pig)

    def schema_of(self, alias: str) -> Schema | None:
        from mrflow.tools.analysis import analysed

        source = Source(f"schema_of = FOREACH {alias} GENERATE *;")
        found = analysed(source, self.session.options, self.session.memory, inert=True)
        return found.definitions[-1][1] if found.definitions else None

    def carry_out(self, text: str) -> Error | None:
        """Reports a failure, and returns it."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", ScriptWarning)
                warnings.showwarning = lambda message, *_, **__: say(str(message))
                (self._own(text) or (lambda: self._run(text)))()
        except Error as error:
            say(str(error) if isinstance(error, ScriptError) else f"error: {error}")
            return error
        finally:
            sys.stdout.flush()
        return None

    def _own(self, text: str) -> Callable[[], None] | None:
        """What the shell itself does with a line that is no statement."""
        if not (found := _WORDS.fullmatch(text)):
            return None
        asks, topic, word = found.groups()
        if word in self.session.memory.names or word == "@":
            return lambda: self._preview(word)
        if asks:
            return lambda: _help(topic.strip())
        if word.lower() == "aliases":
            return lambda: click.echo(harmless(" ".join(self.session.memory.names)))
        return (lambda: setattr(self, "ended", True)) if word.lower() in _OWN else None

    def _run(self, text: str) -> None:
        stats = self.session.run(Source(text, "<shell>")).stats
        for output in stats["outputs"]:
            if output["target"] != "-":
                say(f"stored {counted(output['records'], 'row')} in {one_line(output['target'])}")
        for line in cautions(stats | {"warnings": {}}):
            say(line)

    def _preview(self, alias: str) -> None:
        source = Source(f"LIMIT {alias} {_PREVIEWED + 1};", "<shell>")
        table = self.session.query(source)
        click.echo(table.preview(_PREVIEWED).encode())


def _help(words: str) -> None:
    from mrflow.tools.topics import help_on

    click.echo(help_on(words))


def run_shell(keywords: Mapping[str, Any]) -> None:
    shell = Shell(keywords)
    with shell.session:
        if sys.stdin.isatty():
            from mrflow.tools.prompt import converse

            converse(shell)
        else:
            _follow(shell, sys.stdin)


def _follow(shell: Shell, lines: Iterable[str]) -> None:
    """Nobody is there to see an error, so an alias that failed does not keep its old meaning."""
    failures = []
    for text in _statements(shell, lines):
        if error := shell.carry_out(text):
            failures.append(error)
            whole = text.strip()
            shell.session.memory.forget(["@", *names_defined(Span(Source(whole), 0, len(whole)))])
        if shell.ended:
            break
    if failures:
        raise RunError(f"{counted(len(failures), 'statement')} failed")


def _statements(shell: Shell, lines: Iterable[str]) -> Iterator[str]:
    held = ""
    for line in lines:
        goes_on = re.match(r"\s*(until\b|$)", line, re.IGNORECASE)
        if held.rstrip().endswith("}") and not goes_on and shell.is_whole(held + ";"):
            yield held
            held = ""
        held += line
        # Only a line that may end it is worth a parse, or a long statement would take its square.
        if (held == line or re.search("[;}/]", line)) and shell.is_whole(held):
            if held.strip():
                yield held
            held = ""
    if held.strip():
        yield held
