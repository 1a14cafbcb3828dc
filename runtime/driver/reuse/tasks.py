"""`Reuse`: the driver asks it before each task, and tells it of each task that succeeds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mrflow.runtime.core.errors import Error
from mrflow.runtime.driver.fingerprints import Digester, hashed
from mrflow.runtime.driver.reuse import entries
from mrflow.runtime.driver.reuse.keys import StageKey, exchange_key
from mrflow.runtime.executors.probe import versions
from mrflow.runtime.fs.cache import Cache
from mrflow.runtime.io.files.steady import Layout, steady_splits
from mrflow.runtime.operators.scan.files import Scan
from mrflow.runtime.scheduling.scheduler import Launch
from mrflow.runtime.shuffle.context import Outcome, Settings
from mrflow.runtime.shuffle.files import Summary
from mrflow.runtime.shuffle.job import Program, Stage, TaskSplit

_FEWEST_PARTITIONS = 16
_OUTGROWN = 8  # Times too few partitions, at which a run starts again with more.


class Reuse:
    def __init__(
        self,
        cache: Cache,
        program: Program,
        settings: Settings,
        notify: Callable[[str], None] | None,
    ) -> None:
        """Without `notify`, it only looks, and changes nothing."""
        self._cache = cache
        self._program = program
        self._notify = notify
        self._writing = notify is not None
        self._stages: dict[str, StageKey] = {}
        self._listings: dict[str, str] = {}
        self._missed: dict[str, tuple[str, Launch]] = {}  # By attempt, with its key.
        self.settings = replace(settings, partitions=self._partitions(settings.partitions))

    def _partitions(self, wanted: int) -> int:
        """As many as when the largest input was last read, so that its states still fit."""
        largest = max(self._program.inputs, key=lambda each: each.size() or 0, default=None)
        key = hashed(f"partitions of {largest}")
        if (known := self._cache.get(key)) is None or wanted > _OUTGROWN * known:
            self._write(self._cache.put, key, known := max(wanted, _FEWEST_PARTITIONS))
        return int(known)

    def key_of(self, stage: Stage) -> StageKey:
        if stage.name not in self._stages:
            self._stages[stage.name] = StageKey(stage, self.settings)
        return self._stages[stage.name]

    def pieces(
        self, stage: Stage, exchanges: Mapping[str, Summary], settings: Settings
    ) -> Sequence[TaskSplit]:
        source, files = stage.source, self.key_of(stage).files
        if files is None or not isinstance(source, Scan):
            return source.pieces(exchanges, settings)
        request = replace(source.request, slots=settings.slots)
        # Such a reader leaves out the pieces that a predicate rules out.
        skipping = source.request if files.reader.columnar and request.predicate else None
        key = Digester().digest((versions(), str(files), files.reader, skipping))
        earlier = self._cache.get(key) or Layout()
        splits, layout = steady_splits(files, settings.split_size, request, earlier)
        if layout != earlier:
            self._write(self._cache.put, key, layout)
        return [*splits] or [None]

    def find(self, launch: Launch) -> Outcome | None:
        for listing, runs in launch.unwritten:
            self._listings[listing.path] = exchange_key(runs)
        stage, attempt = self.key_of(launch.stage), launch.attempt
        read = [self._listings[attempt.listings[name].path] for name in launch.stage.reads]
        if (key := stage.task(attempt.task, attempt.piece, read)) is None:
            return None
        entry = None if launch.again else self._cache.get(key)
        if entry is not None and self._fits(entry, launch):
            if self._notify is None:
                return entries.renamed(entry, stage, attempt.task)
            with suppress(OSError, Error, entries.Damaged):
                results = self._program.kept
                return entries.restore(self._cache, entry, stage, attempt, self.settings, results)
            # Or the task would write through a link, into the cache.
            entries.remove_links(entry, attempt, self.settings.work)
        self._missed[attempt.name] = key, launch
        return None

    def keep(self, attempt: str, outcome: Outcome) -> None:
        if (missed := self._missed.pop(attempt, None)) and outcome.error is None:
            key, launch = missed
            stage = self.key_of(launch.stage)
            if not (outcome.bad.causes and stage.waits):  # A service may be back next time.
                what = (stage, launch.attempt, outcome, self.settings.work)
                self._write(entries.save, self._cache, key, *what)

    def _fits(self, entry: entries.Entry, launch: Launch) -> bool:
        bad = entry.outcome.bad.causes.total()
        if not bad and not entry.outcome.tally.warnings:
            return True
        wording = self.key_of(launch.stage).wording(launch.attempt.piece)
        if bad and self.settings.keep_bad_records and entry.bad_records is None:
            return False
        return bad <= self.settings.max_bad_records and entry.wording == wording

    def _write(self, action: Callable[..., None], *arguments: object) -> None:
        """A cache that cannot be written costs later runs time, and this one nothing."""
        if self._writing and self._notify is not None:
            try:
                action(*arguments)
            except OSError as error:
                self._writing = False
                self._notify(f"nothing more is added to the cache: {error.strerror or error}")
