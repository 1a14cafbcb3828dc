"""What a session remembers from one script for the next.

An alias is remembered as its statement, with the statements that it needs. A later script replays
those that it mentions, so it sees the files as they then are, and costs no more for a long history.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any

from mrflow.grammar import syntax
from mrflow.grammar.syntax.names import defined, mentioned
from mrflow.runtime.core.errors import BindError

if TYPE_CHECKING:
    from mrflow.planner.lowering.guesses import Inferred
    from mrflow.planner.lowering.statements import Earlier
    from mrflow.runtime.io.base import Input

_LATEST = "@"
_FOLDER = ("cd",)
_RELATIONS = (syntax.Assign, syntax.Split, syntax.EmitBlock, syntax.Repeat)


@dataclass(eq=False)
class _Definition:
    serial: int
    statements: tuple[syntax.Statement, ...]
    inputs: Mapping[str, Input]
    needs: list[_Definition]
    given: tuple[tuple[str, str], ...] = ()


class Memory:
    def __init__(self) -> None:
        self.macros: dict[str, Any] = {}
        self.declared: dict[str, str] | None = None  # Parameters, which only the shell keeps.
        self.functions: dict[str, Any] = {}
        self.inferred: Inferred = {}
        self.code: dict[str, Any] = {}  # For `hosting.keeping`.
        self._names: dict[str, _Definition] = {}
        self._settings: dict[tuple[object, ...], _Definition] = {}  # Every statement needs these.
        self._serials = count()
        self._lock = threading.Lock()

    @property
    def names(self) -> list[str]:
        return [name for name in list(self._names) if name != _LATEST]

    @property
    def given(self) -> set[str]:
        """The names that stand for a caller's inputs."""
        return {name for name, each in list(self._names.items()) if not each.statements}

    def offered(self) -> list[str]:
        """The names of the Python functions that it knows."""
        from mrflow.planner.lowering.unread import outline

        names = list(self.functions)
        for statement in (s for each in self._settings.values() for s in each.statements):
            if isinstance(statement, syntax.Register):
                prefix = f"{statement.namespace.text}." if statement.namespace else ""
                with suppress(BindError):
                    file = statement.span.source.folder / str(statement.path.value)
                    names += (prefix + name for name in outline(file))
        return names

    def forget(self, names: Iterable[str]) -> None:
        with self._lock:
            for name in names:
                self._names.pop(name, None)

    def setting(self, key: str) -> str | None:
        found = self._settings.get(("set", key))
        statement = found.statements[0] if found else None
        return statement.value if isinstance(statement, syntax.Set) else None

    def recall(
        self, script: syntax.Script, inputs: Iterable[str], outputs: Iterable[str]
    ) -> list[Earlier]:
        from mrflow.planner.lowering.statements import Earlier

        if not (self._names or self._settings):
            return []
        wanted, own = set[str](), set(inputs)
        for statement in _flat(script.statements):
            wanted |= mentioned(statement) - own
            own |= _made_by(statement)
        wanted |= set(outputs) - own
        with self._lock:
            waiting = self._needed(wanted)
        found = set()
        while waiting:
            if (definition := waiting.pop()) not in found:
                found.add(definition)
                waiting += definition.needs
        in_order = sorted(found, key=lambda each: each.serial)
        return [Earlier(each.statements, each.inputs, each.given) for each in in_order]

    def learn(
        self, script: syntax.Script, inputs: Mapping[str, Input], functions: Mapping[str, Any]
    ) -> None:
        with self._lock:
            self.macros |= dict(script.macros)
            self.functions |= functions
            if self.declared is not None:
                self.declared |= dict(script.declared)
            for name, source in inputs.items():
                given = _Definition(next(self._serials), (), {name: source}, [])
                self._names[name] = self._names[_LATEST] = given
            for statement in _flat(script.statements):
                self._learn(statement, inputs, script.given)

    def _learn(
        self,
        statement: syntax.Statement,
        inputs: Mapping[str, Input],
        parameters: tuple[tuple[str, str], ...],
    ) -> None:
        serial = next(self._serials)
        if (setting := _setting(statement)) is not None:
            folder = [self._settings[_FOLDER]] if _FOLDER in self._settings else []
            self._settings[setting] = _Definition(serial, (statement,), {}, folder, parameters)
            return
        names, given = _made_by(statement), {}
        if isinstance(statement, syntax.Assign) and isinstance(statement.relation, syntax.Load):
            given = {name: inputs[name] for name in names if name in inputs}
        declares = isinstance(statement, syntax.Table | syntax.DefineFunction)
        needs = self._needed(mentioned(statement) - (names if declares else set()))
        definition = _Definition(serial, (statement,), given, needs, parameters)
        self._names |= dict.fromkeys(names, definition)

    def _needed(self, names: Iterable[str]) -> list[_Definition]:
        return [*self._settings.values(), *(self._names[n] for n in names if n in self._names)]


def _flat(statements: Sequence[syntax.Statement]) -> Iterator[syntax.Statement]:
    for statement in statements:
        if isinstance(statement, syntax.RunScript) and not statement.isolated:
            yield from _flat(statement.statements)
        else:
            yield statement


def _made_by(statement: syntax.Statement) -> set[str]:
    latest = {_LATEST} if isinstance(statement, _RELATIONS) else set()
    return {name.text for name in defined(statement)} | latest


def _setting(statement: syntax.Statement) -> tuple[object, ...] | None:
    """What a later statement of the same kind takes the place of."""
    match statement:
        case syntax.Set(key):
            return "set", key
        case syntax.Register(path, _, namespace):
            return "register", statement.span.source.folder, path, namespace
        case syntax.FileCommand("cd"):
            return _FOLDER
    return None
