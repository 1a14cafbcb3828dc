"""Works out what an earlier try has left that is still valid, and hands it to the scheduler."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from mrflow.runtime.events.ledger import Ledger, StageRecord
from mrflow.runtime.events.types import ProgramStarted
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.work_folder import attempt_of, bad_records_file, shuffle_folder
from mrflow.runtime.io.base import Part
from mrflow.runtime.scheduling.checkpoints import outcome_of, unpacked
from mrflow.runtime.scheduling.graph import Offer, Saved
from mrflow.runtime.shuffle.context import Outcome, Settings
from mrflow.runtime.shuffle.files import LostOutput, Written, blocks_of


def changes(
    earlier: ProgramStarted,
    versions: Mapping[str, str],
    fingerprints: Mapping[str, Mapping[str, Any]],
    replaced: Collection[str],
) -> dict[str, list[str]]:
    """By stage name, what is not as it was. The run itself has changed the inputs in `replaced`."""
    general = [what for what, version in versions.items() if earlier.versions.get(what) != version]
    found = {}
    for name in {**earlier.fingerprints, **fingerprints}:
        old, new = earlier.fingerprints.get(name), fingerprints.get(name)
        causes = [f"the version of {what}" for what in general]
        if old is None or new is None or old["plan"] != new["plan"]:
            causes.append("the script (or its plan)")
        if old is not None and new is not None:
            code, inputs = (_differing(old[kind], new[kind]) for kind in ("code", "inputs"))
            causes += [f"the code of `{function}`" for function in code]
            causes += [f"the input {path}" for path in inputs if path not in replaced]
        if causes:
            found[name] = causes
    return found


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [name for name in new if old.get(name, new[name]) != new[name]]


def stale_stages(ledger: Ledger, program: int, changed: Collection[str]) -> list[str]:
    """The ids of the changed stages, and of all that follow from them."""
    valid: set[str] = set()
    stale = []
    for stage, record in ledger.records.items():
        if record.program == program:
            if record.plan.name not in changed and valid.issuperset(record.plan.after):
                valid.add(stage)
            else:
                stale.append(stage)
    return stale


def sweep(work: str, ledger: Ledger) -> None:
    """Removes the files of attempts that won nothing."""
    winners = {done.attempt for record in ledger.records.values() for done in record.done.values()}
    for entry in storage.children(shuffle_folder(work)):
        if attempt_of(entry.path) not in winners:
            storage.remove(entry.path)
    for entry in storage.children(work):
        if storage.name(entry.path).startswith("spill-"):
            storage.remove(entry.path)


class Memory:
    """Gives the scheduler the tasks that were done, and says which of their files are missing."""

    def __init__(self, ledger: Ledger, settings: Settings, trust_parts: bool) -> None:
        """Parts must be trusted once publishing has begun, since that moves them."""
        self._records = dict(ledger.records)
        self._settings = settings
        self._trust_parts = trust_parts
        self._folders: dict[str, dict[str, int]] = {}

    def recall(self, stage: str) -> Saved | None:
        if (record := self._records.pop(stage, None)) is None:
            return None
        pieces = unpacked(record.plan.saved)
        for saved in record.corrections:
            for task, piece in unpacked(saved).items():
                pieces[task] = piece
        return Saved(pieces, self._offers(record))

    def _offers(self, record: StageRecord) -> Iterator[tuple[int, Offer]]:
        for task, done in sorted(record.done.items()):
            outcome = outcome_of(done)
            gone = [name for name, w in outcome.written.items() if not self._measure(name, w)]
            whole = self._is_whole(done.attempt, outcome)
            yield task, Offer(done.attempt, outcome, frozenset(gone), whole)

    def _measure(self, exchange: str, written: Written) -> bool:
        """Fills in the sizes of the partitions from the indexes. False if one is lost."""
        try:
            for run in written.runs:
                if self._size(run.path) < run.end:
                    return False
                for block in blocks_of(exchange, run):
                    written.partition_bytes[block.partition] += block.size
        except LostOutput:
            return False
        return True

    def _is_whole(self, attempt: str, outcome: Outcome) -> bool:
        kept = bad_records_file(self._settings.work, attempt)
        if self._settings.keep_bad_records and outcome.bad.causes and self._size(kept) < 0:
            return False
        return self._trust_parts or all(map(self._is_there, outcome.parts.values()))

    def _is_there(self, part: Part) -> bool:
        sizes = part.sizes or [0] * len(part.files)
        return all(self._size(path) >= size for path, size in zip(part.files, sizes, strict=True))

    def _size(self, path: str) -> int:
        """From one listing of its folder; -1 if it is not there."""
        folder = storage.parent(path)
        if folder not in self._folders:
            entries = storage.children(folder)
            self._folders[folder] = {storage.name(entry.path): entry.size for entry in entries}
        return self._folders[folder].get(storage.name(path), -1)
