"""The failures that mrflow reports to its user. Each has a message that stands on its own."""

from importlib import import_module
from typing import Any


class Error(Exception):
    """The base of every failure that mrflow raises on purpose."""

    original: Any = None  # The exception of the user's that caused it, as `user_errors.Original`.

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n  hint: {self.hint}" if self.hint else self.message

    def _render_traceback_(self) -> list[str]:
        """What IPython shows. The frames of mrflow would say nothing that the message does not."""
        return f"mrflow.{type(self).__name__}: {self}".splitlines()


class UsageError(Error):
    """An option or argument makes no sense."""


class RunError(Error):
    """The run failed, and running the same task again would fail in the same way."""


class BindError(Error):
    """A function, operator or format does not accept what it was given.

    It is raised while a script is planned, and the planner adds the place in the script.
    """


def need(module: str, extra: str, purpose: str) -> Any:
    """Imports a module that only an extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{purpose} needs the `{module}` package",
            f"install mrflow with its `{extra}` extra",
        ) from error
