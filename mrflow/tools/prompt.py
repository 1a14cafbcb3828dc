"""The shell on a terminal: editing, history, colours and completion."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.lexers import PygmentsLexer

from mrflow.display.text import say
from mrflow.grammar.source import without_passwords
from mrflow.runtime.driver.history import history_folder
from mrflow.tools.highlighting import MrflowLexer
from mrflow.tools.shell import Shell

_GREETING = "An alias alone shows its first rows. Tab completes, `help` explains, Ctrl-D leaves."


class _Completer(Completer):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        from mrflow.tools.completion import completions

        shell, memory = self._shell, self._shell.session.memory
        known = (memory.names, shell.schema_of, [*memory.macros, *memory.offered()], shell.pig)
        for each in completions(document.text_before_cursor, *known):
            yield Completion(each.text, -each.typed, display_meta=each.detail or each.kind)


class _Discreet(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError):
            super().store_string(without_passwords(string))


def _history() -> History:
    try:
        os.makedirs(folder := os.path.dirname(history_folder()), 0o700, exist_ok=True)
        path = os.path.join(folder, "shell-history")
        os.close(os.open(path, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600))
    except OSError:
        return InMemoryHistory()
    return _Discreet(path)


def converse(shell: Shell) -> None:
    @Condition
    def goes_on() -> bool:
        """An empty line ends a statement in any case, so that no mistake can trap the prompt."""
        text = prompt.default_buffer.text
        return not text.endswith("\n") and not shell.is_whole(text)

    name = "grunt> " if shell.pig else "mrflow> "
    prompt: PromptSession[str] = PromptSession(
        name,
        multiline=goes_on,
        prompt_continuation=".. ".rjust(len(name)),
        history=_history(),
        lexer=PygmentsLexer(MrflowLexer),
        completer=_Completer(shell),
        complete_while_typing=False,
    )
    say(_GREETING)
    while not shell.ended:
        try:
            text = prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        try:
            if text.strip():
                shell.carry_out(text)
        except KeyboardInterrupt:
            say("interrupted")
