"""The order of execution: outputs wait, to be computed together, until something needs them done.

Statements go in as they are lowered, and the script's actions come out.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering.actions import Action, Compute, FileCommand, Shell
from mrflow.planner.lowering.paths import Paths, fixed_part
from mrflow.planner.nodes import Keep, Node, Repeat, Store
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.listing import is_pipe
from mrflow.runtime.io.base import Output

_STANDARD = "-"
_LISTED_PATH = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_FILE_SCHEME = re.compile(r"\Afile:(?://)?(?=/)")
_REMOVING = ("rm", "rmdir", "rmf", "unlink", "unlinkf", "mv")


@frozen
class Written:
    """What a STORE leaves at its target."""

    statement: syntax.Store
    schema: Schema
    partitioned_by: tuple[str, ...]
    target: str


class Schedule:
    def __init__(self) -> None:
        self.folder: str | None = None  # Where `cd` has led.
        self.has_commands = False
        self.actions: list[Action] = []
        self.untouched: list[Output] = []
        self._outputs: list[Store | Keep] = []
        self._afterwards: list[Action] = []
        self._checks: dict[Node, Keep] = {}
        self._written: dict[str, Written] = {}
        self._targets = Paths()  # The keys of `_written`.
        self._waiting = Paths()  # Those among them that no `Compute` writes yet.
        self._removed = Paths()
        self._removals: list[str] = []  # The patterns themselves.
        self._ran_shell = False

    def resolve(self, path: str) -> str:
        """A path as the current folder of the process sees it."""
        path = _FILE_SCHEME.sub("", path)
        rooted = storage.is_url(path) or os.path.isabs(os.path.expanduser(path))
        if self.folder is None or path == _STANDARD or rooted:
            return path
        return storage.join(self.folder, path)

    def resolve_list(self, paths: str) -> str:
        return _LISTED_PATH.sub(lambda found: self.resolve(found[0]), paths)

    def outputs(self) -> list[Store | Keep]:
        done = (each.outputs for each in self.actions if isinstance(each, Compute))
        return [*chain.from_iterable(done), *self._outputs]

    def keep(self, keep: Keep) -> None:
        self._outputs.append(keep)

    def store(self, node: Store, target: str, written: Written) -> None:
        if not is_pipe(target):
            target = _absolute(target)
            earlier = self._written.get(target)
            if earlier and not self._ran_shell and written.statement.mode is None:
                message = f"line {earlier.statement.span.line} already stores into this target"
                hint = "store one UNION of both, or end this STORE with APPEND or OVERWRITE"
                raise reject("same-target", message, written.statement.path.span, hint)
            self._wait_for(target)
            if not (earlier or self._ran_shell or self._removed.holding(target)):
                self.untouched.append(node.output)
            self._written[target] = written
            self._targets.add(target)
            self._waiting.add(target)
        elif self._afterwards:
            self.flush()  # What is to be shown first must not be overtaken.
        self._outputs.append(node)

    def before_load(self, paths: str) -> Written | None:
        """Has earlier STOREs that the paths reach run first, and tells what one of them writes."""
        found = None
        for path in map(_absolute, _LISTED_PATH.findall(paths) if self._written else ()):
            self._wait_for(path)
            for target in self._targets.reached_by(path)[:1]:
                found = self._written[target]
        return found

    def has_removed(self, path: str) -> bool:
        """Whether a command has removed this, and nothing can have made it again."""
        path, alone = _absolute(path), Paths()
        alone.add(path)
        remade = self._ran_shell or self._targets.reached_by(path)
        return not remade and any(map(alone.within, self._removals))

    def check(self, assertion: Node, keep: Keep) -> None:
        """Has an ASSERT tested along with the next outputs, even if none of them reads its rows."""
        self._checks[assertion] = keep

    def show(self, action: Action) -> None:
        """Adds an action that prints, to follow the outputs that are waiting."""
        (self._afterwards if self._outputs else self.actions).append(action)

    def command(self, action: FileCommand | Shell) -> None:
        self.flush()
        self.actions.append(action)
        self.has_commands = True
        if isinstance(action, Shell):
            self._ran_shell = True
            return
        paths = [_absolute(path) for path in action.arguments]
        if action.command in ("cp", "cpf", "mv"):
            copy = paths.pop()
            self._removals = [each for each in self._removals if each != copy]
            if written := self._written.get(paths[0]):
                self._written[copy] = replace(written, target=copy)
                self._targets.add(copy)
        for path in paths if action.command in _REMOVING else ():
            self._removals.append(path)
            self._removed.add(fixed_part(path))
            for target in self._targets.within(path):
                self._targets.remove(target)
                del self._written[target]

    def flush(self, last: bool = False) -> None:
        if self._checks and (self._outputs or last):
            read = upstream([*self._outputs, *(node.inputs[0] for node in self._checks)])
            self._outputs += [keep for node, keep in self._checks.items() if node not in read]
            self._checks = {}
        if self._outputs:
            self.actions += [Compute(tuple(self._outputs)), *self._afterwards]
        self._outputs, self._afterwards, self._waiting = [], [], Paths()

    def _wait_for(self, path: str) -> None:
        if self._waiting.reached_by(path):
            self.flush()


def upstream(nodes: Iterable[Node], into_loops: bool = True) -> set[Node]:
    """These nodes, and all that they are computed from."""
    stack = list(nodes)
    seen = set(stack)
    while stack:
        node = stack.pop()
        inputs = node.initial if isinstance(node, Repeat) and not into_loops else node.inputs
        stack += [each for each in inputs if each not in seen]
        seen.update(inputs)
    return seen


def _absolute(path: str) -> str:
    return storage.absolute(path).rstrip("/")
