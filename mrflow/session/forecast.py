"""Tells what a parsed script will touch, as far as that shows before Polars is imported.

Workers take as long to start as the driver takes to import Polars and plan. With a guess at the
bytes that are loaded, the two overlap. The run makes the real choice later, so a guess that is too
low costs only time.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mrflow.grammar import syntax
from mrflow.runtime.core.errors import Error
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.file import File
from mrflow.runtime.fs.listing import is_pipe, list_files

_HOLDING_RELATIONS = ("statements", "body", "relation", "input", "inputs")


def loaded_bytes(script: syntax.Script) -> int:
    files: list[File] = []
    for path in set(_paths(script, syntax.Load)):
        if not (storage.is_url(path) or is_pipe(path)):
            with suppress(Error, OSError, ValueError):  # Planning words what is wrong with a path.
                files += list_files(path)
    return sum(file.weight for file in files)


def registers_python(script: syntax.Script) -> bool:
    return any(
        isinstance(statement, syntax.Register) and str(statement.path.value).endswith(".py")
        for statement in script.statements
    )


def data_paths(script: syntax.Script) -> Iterator[str]:
    return _paths(script, syntax.Load, syntax.Store)


def _paths(script: syntax.Script, *kinds: type[syntax.Load | syntax.Store]) -> Iterator[str]:
    pending: list[Any] = [script]
    while pending:
        if isinstance(node := pending.pop(), kinds):
            yield str(node.path.value)
        if isinstance(node, tuple):
            pending += node
        else:
            pending += [getattr(node, n) for n in _HOLDING_RELATIONS if hasattr(node, n)]
