"""The failures of the API: those of the runtime, and a script that is rejected."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mrflow.runtime.core.errors import Error, RunError, UsageError

if TYPE_CHECKING:
    from mrflow.grammar.diagnostics import Diagnostic

__all__ = ["Error", "RunError", "ScriptError", "ScriptWarning", "UsageError"]


class ScriptError(Error):
    """The script was rejected before any work. It prints as the line, a caret and a hint."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message, diagnostic.hint)
        self.args = (diagnostic,)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return str(self.diagnostic)


class ScriptWarning(UserWarning):
    """Something that a run got past, but that may make its answer other than the one meant."""
