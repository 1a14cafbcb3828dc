"""Copies a task's outcome and files into the cache, and out again for another run."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from mrflow.runtime.core.counters import Tally
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.driver.reuse.keys import StageKey
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.cache import Cache, copy_checked, link
from mrflow.runtime.fs.work_folder import bad_records_file, shuffle_folder
from mrflow.runtime.shuffle.context import Attempt, Measurements, Outcome, Settings
from mrflow.runtime.shuffle.files import blocks_of, verify_blocks

T = TypeVar("T")


class Entry(NamedTuple):
    outcome: Outcome  # Its paths are the names of files in the cache.
    names: tuple[str, ...]  # What the run that made it called its exchanges and sinks.
    checksums: dict[str, int]  # Of all but the files of exchanges, which have their own.
    bad_records: str | None
    wording: str


class Damaged(Exception):
    """A file of an entry is not as it was written."""


def save(
    cache: Cache, key: str, stage: StageKey, attempt: Attempt, outcome: Outcome, work: str
) -> None:
    saved: dict[str, str] = {}
    checksums: dict[str, int] = {}

    def kept(path: str, linked: bool = False) -> str:
        if path not in saved:
            name = saved[path] = f"{key}-{os.urandom(6).hex()}"
            if linked:
                link(path, cache.path(name))
            else:
                checksums[name] = copy_checked(path, cache.path(name))
        return saved[path]

    written = {
        name: replace(each, runs=tuple(replace(r, path=kept(r.path, True)) for r in each.runs))
        for name, each in outcome.written.items()
    }
    parts = {sink: replace(p, files=tuple(map(kept, p.files))) for sink, p in outcome.parts.items()}
    bad, tally = outcome.bad, outcome.tally
    bad_file = kept(bad_records_file(work, attempt.name)) if bad.keep_in and bad.causes else None
    plain = replace(
        outcome,
        written=written,
        parts=parts,
        bad=BadRecords(0, None, bad.causes, bad.last),
        tally=Tally(tally.counters, tally.warnings),
    )
    cache.put(key, Entry(plain, stage.names, checksums, bad_file, stage.wording(attempt.piece)))


def renamed(entry: Entry, stage: StageKey, task: int) -> Outcome:
    """In the names of this run, as a task that took no time and read no input."""
    names, old = dict(zip(entry.names, stage.names, strict=True)), entry.outcome

    def own(by_name: Mapping[str, T]) -> dict[str, T]:
        return {names.get(name, name): value for name, value in by_name.items()}

    was = old.measurements
    kept: dict[str, Any] = {"hot_keys": was.hot_keys, "hot_keys_exact": was.hot_keys_exact}
    measured = Measurements(
        read_records=Counter(own(was.read_records)),
        source_records=was.source_records,
        step_rows=was.step_rows,
        largest=own(was.largest),
        reused=True,
        **kept,
    )
    written = {
        name: replace(each, runs=tuple(replace(run, task=task) for run in each.runs))
        for name, each in own(old.written).items()
    }
    return replace(old, written=written, parts=own(old.parts), measurements=measured)


def restore(
    cache: Cache,
    entry: Entry,
    stage: StageKey,
    attempt: Attempt,
    settings: Settings,
    results: Collection[str],
) -> Outcome:
    """Puts the files where the attempt would have written them.

    A task that meets a damaged exchange has it made again. The caller, who reads `results`, could
    not, so those are checked here.
    """
    outcome, run, work = renamed(entry, stage, attempt.task), settings.run, settings.work
    placed: dict[str, str] = {}

    def next_name() -> str:
        return f"{attempt.name}-{len(placed) + 1}"

    def linked(name: str) -> str:
        if name not in placed:
            placed[name] = storage.join(shuffle_folder(work), next_name())
            link(cache.path(name), placed[name])
        return placed[name]

    def copied(name: str, target: str) -> str:
        placed[name] = target
        if copy_checked(cache.path(name), target) != entry.checksums[name]:
            raise Damaged
        return target

    written, parts = {}, {}
    for name, each in outcome.written.items():
        runs = tuple(replace(segment, path=linked(segment.path)) for segment in each.runs)
        written[name] = replace(each, runs=runs)
        for segment in runs if name in results else ():
            verify_blocks(list(blocks_of(name, segment)))
    for sink, part in outcome.parts.items():
        files = (copied(f, stage.outputs[sink].staged(run, work, next_name())) for f in part.files)
        parts[sink] = replace(part, files=tuple(files))
    if entry.bad_records is not None and settings.keep_bad_records:
        copied(entry.bad_records, bad_records_file(work, attempt.name))
    return replace(outcome, written=written, parts=parts)


def remove_links(entry: Entry, attempt: Attempt, work: str) -> None:
    """Undoes a `restore` that failed."""
    files = {run.path for each in entry.outcome.written.values() for run in each.runs}
    for number in range(1, len(files) + 1):
        storage.remove(storage.join(shuffle_folder(work), f"{attempt.name}-{number}"))
