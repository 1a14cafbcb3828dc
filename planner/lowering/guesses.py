"""Remembers what each LOAD has opened, so that a script can be lowered again with better schemas.

By then, earlier statements may have replaced or removed the files, so no LOAD is opened twice.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from mrflow.grammar.diagnostics import Rejected
from mrflow.planner.lowering.actions import Compute, Script
from mrflow.planner.nodes import Load
from mrflow.planner.plan import Plan
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import record
from mrflow.runtime.core.types import STRING, Field, Schema
from mrflow.runtime.data.bad_records import Finding, WrongGuess
from mrflow.runtime.io.base import Input
from mrflow.runtime.io.files.input import FileInput
from mrflow.runtime.io.guesses import Guessing, OpenEnded, corrected, survey

MOST_CORRECTIONS = 6  # Of one LOAD. No type can be widened that often, so its files are changing.
# A rejected script may need a key that the sample missed. It more often has a typing error, for
# which nobody wants to wait until a large input has been read.
SURVEYED_WHEN_REJECTED = 256 << 20
_MOST_INFERRED = 256
Inferred = dict[Hashable, tuple[FileInput, str]]  # Inputs of earlier scripts, with fingerprints.
_PROBE = Field("a column that the sample missed", STRING)


@record
class Guess:
    """One LOAD's input as its sample showed it, and as it is now known."""

    first: FileInput
    findings: Sequence[Finding] = ()
    corrections: int = 0

    def __post_init__(self) -> None:
        self.current = corrected(self.first, self.findings)

    @property
    def may_lack_columns(self) -> bool:
        return isinstance(reader := self.first.reader, OpenEnded) and reader.may_lack_columns


class Guesses:
    def __init__(self, inferred: Inferred | None = None) -> None:
        self._inferred = inferred
        self.by_load: dict[int, Guess] = {}  # The LOADs are numbered as they are lowered.
        self._others: dict[int, Input] = {}
        self._numbers = count()
        self._probing = False
        self._probed = False

    def input(self, open_: Callable[[], Input], spelling: Hashable = None) -> Input:
        """The input of the next LOAD. Those of one `spelling` open alike while the files last."""
        number = next(self._numbers)
        if number not in self.by_load and number not in self._others:
            source = open_() if spelling is None else self._recalled(open_, spelling)
            if isinstance(source, FileInput) and isinstance(source.reader, Guessing):
                self.by_load[number] = Guess(source)
            else:
                self._others[number] = source
        if (guess := self.by_load.get(number)) is None:
            return self._others[number]
        return (
            _with_probe(guess.first) if self._probing and guess.may_lack_columns else guess.current
        )

    def _recalled(self, open_: Callable[[], Input], spelling: Hashable) -> Input:
        if (known := self._inferred) is None:
            return open_()
        if (found := known.pop(spelling, None)) is None or found[0].fingerprint() != found[1]:
            source = open_()
            if not (isinstance(source, FileInput) and isinstance(source.reader, Guessing)):
                return source
            found = source, source.fingerprint()
        known[spelling] = found
        for oldest in list(known)[:-_MOST_INFERRED]:
            known.pop(oldest, None)
        return replace(found[0])

    def lower(self, lower: Callable[[], Script]) -> Script:
        """`lower` lowers the script, with these as the guesses of its context."""
        if not self._probed and (script := self._probe(lower)) is not None:
            return script
        while True:
            self._numbers = count()
            try:
                return lower()
            except Rejected:
                if not self._survey_small_inputs():
                    raise

    def correct(self, wrong: WrongGuess) -> None:
        """Takes a reader's word the first time. After that, reads the input to learn the rest."""
        numbers = [n for n, guess in self.by_load.items() if _has_raised(guess.current, wrong)]
        if not numbers:
            raise wrong
        for number in numbers:
            guess = self.by_load[number]
            if guess.corrections == MOST_CORRECTIONS:
                raise RunError(wrong.message, f"'{guess.first}' seems to change while it is read")
            if guess.corrections == 0:
                findings = list(wrong.findings)
            elif guess.corrections == 1:  # Afresh, so that it does not matter which task was first.
                findings = [*survey(guess.first), *guess.findings, *wrong.findings]
            else:
                findings = [*guess.findings, *wrong.findings, *survey(guess.current)]
            self.by_load[number] = Guess(guess.first, findings, guess.corrections + 1)

    def _probe(self, lower: Callable[[], Script]) -> Script | None:
        """Lowers the script with one more column in each input that may lack some.

        Where nothing reads that column, as `*` or a STORE would, a new one need not be reported.
        Returns the script if it has no such input.
        """
        self._probing = self._probed = True
        try:
            script = lower()
        except Rejected:
            if any(guess.may_lack_columns for guess in self.by_load.values()):
                return None
            raise
        finally:
            self._probing = False
        open_ended = {n: guess for n, guess in self.by_load.items() if guess.may_lack_columns}
        if not open_ended:
            return script
        seen = list(_probes_read(script))
        for number, guess in open_ended.items():
            if _with_probe(guess.first) not in seen:
                assert isinstance(guess.first.reader, OpenEnded)
                reader = guess.first.reader.ignoring_new_columns()
                self.by_load[number] = Guess(replace(guess.first, reader=reader))
        return None

    def _survey_small_inputs(self) -> bool:
        """Returns whether any schema has changed."""
        changed = False
        for number, guess in self.by_load.items():
            size = guess.first.size() if guess.may_lack_columns and not guess.corrections else None
            if size is not None and size <= SURVEYED_WHEN_REJECTED:
                with suppress(RunError, OSError):  # The fault in the script is told first.
                    self.by_load[number] = Guess(guess.first, survey(guess.first), 1)
                    changed |= self.by_load[number].current != guess.current
        return changed


def _with_probe(source: FileInput) -> FileInput:
    schema = Schema((*source.reader.schema, _PROBE))
    return replace(source, reader=replace(source.reader, schema=schema))


def _probes_read(script: Script) -> Iterator[Input]:
    from mrflow.planner.normalize import normalize

    for action in script.actions:
        for node in normalize(Plan(action.outputs)).nodes if isinstance(action, Compute) else ():
            if isinstance(node, Load) and _PROBE.name in (node.used or ()):
                yield node.source


def _has_raised(source: FileInput, wrong: WrongGuess) -> bool:
    path = wrong.record.place.path or ""
    return source.reader == wrong.reader and any(path.startswith(f.name) for f in source.files())
