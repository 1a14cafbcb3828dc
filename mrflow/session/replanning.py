"""Carries out a script's actions, and plans the rest again when an inferred schema proves wrong.

Only the computation that met the fault starts again. It has published and printed nothing yet.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mrflow.errors import ScriptError
from mrflow.planner.lowering.actions import Action, Script
from mrflow.planner.lowering.guesses import Guess, Guesses
from mrflow.runtime.data.bad_records import WrongGuess
from mrflow.runtime.fs import storage

_VERSION = 1  # Of the files in the work folder.


class Replanner:
    def __init__(
        self, lower: Callable[[Guesses], Script], work: str, resumed: bool, guesses: Guesses
    ) -> None:
        """`lower` lowers the whole script, and `work` is the run's work folder."""
        self._lower = lower
        self._work = work
        self._resumed = resumed
        self._guesses = guesses
        self.script = lower(self._guesses)

    @property
    def revision(self) -> str:
        """Part of the names of stages, since workers know a stage by its name."""
        corrections = sum(guess.corrections for guess in self._guesses.by_load.values())
        return f"r{corrections}-" if corrections else ""

    def carry_out(self, perform: Callable[[Action], None], reach: Callable[[int], None]) -> None:
        position = 0
        while position < len(self.script.actions):
            reach(position)
            if self._resumed:
                self._recall(position)
            while wrong := _fault_of(perform, self.script.actions[position]):
                self._guesses.correct(wrong)
                self._remember(position)
                self._lower_again(wrong.message)
            position += 1

    def _lower_again(self, reason: str) -> None:
        try:
            self.script = self._lower(self._guesses)
        except ScriptError as error:
            hints = (error.diagnostic.hint, f"{reason}; AS can state the type that is meant")
            hint = "\n  hint: ".join(filter(None, hints))
            raise ScriptError(replace(error.diagnostic, hint=hint)) from None

    def _remember(self, position: int) -> None:
        """So that a resume plans each action as this try did, and can keep its work."""
        loads = [
            [number, guess.first.fingerprint(), guess.findings, guess.corrections]
            for number, guess in self._guesses.by_load.items()
            if guess.corrections
        ]
        with storage.open_write(self._path(position)) as file:
            file.write(json.dumps({"version": _VERSION, "loads": loads}).encode())

    def _recall(self, position: int) -> None:
        known, changed = self._guesses.by_load, False
        for number, fingerprint, findings, corrections in self._saved(position):
            if number in known and known[number].first.fingerprint() == fingerprint:
                known[number] = Guess(known[number].first, list(map(tuple, findings)), corrections)
                changed = True
        if changed:
            self._lower_again("an earlier try found that the inferred schema does not fit")

    def _saved(self, position: int) -> list[Any]:
        try:
            with storage.open_read(self._path(position)) as file:
                saved = json.load(file)
        except (FileNotFoundError, ValueError):  # What a crash has torn is found out again.
            return []
        return list(saved["loads"]) if saved["version"] == _VERSION else []

    def _path(self, position: int) -> str:
        return storage.join(self._work, f"schemas-{position}.json")


def _fault_of(perform: Callable[[Action], None], action: Action) -> WrongGuess | None:
    try:
        perform(action)
    except WrongGuess as wrong:
        return wrong
    return None
