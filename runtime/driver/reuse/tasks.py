"""`Reuse`: the driver asks it before each task, and tells it of each task that succeeds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mrflow.runtime.core.errors import Error
from mrflow.runtime.driver.cutting import cutter
from mrflow.runtime.driver.fingerprints import Digester, hashed
from mrflow.runtime.driver.reuse import entries
from mrflow.runtime.driver.reuse.keys import StageKey, exchange_key
from mrflow.runtime.driver.reuse.trees import with_merge_trees
from mrflow.runtime.executors.probe import versions
from mrflow.runtime.fs.cache import Cache
from mrflow.runtime.io.files.input import FileInput, FileSplit
from mrflow.runtime.io.files.steady import Layout, steady_splits
from mrflow.runtime.operators.aggregate.merging import Neighbours
from mrflow.runtime.operators.scan.files import Scan
from mrflow.runtime.scheduling.scheduler import Launch
from mrflow.runtime.shuffle.context import Outcome, Settings
from mrflow.runtime.shuffle.files import Segment, Summary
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
        self._notify = notify
        self._writing = notify is not None
        self._stages: dict[str, StageKey] = {}
        self._splits: dict[str, list[FileSplit]] = {}
        self._listings: dict[str, tuple[str, list[Segment]]] = {}
        self._missed: dict[str, tuple[str, Launch]] = {}  # By attempt, with its key.
        self.settings = replace(settings, partitions=self._partitions(program, settings.partitions))
        self.cut = cutter(program, self._pieces)
        self.program = with_merge_trees(program, self._reusable_tasks)

    def resume(self, settings: Settings) -> None:
        """Takes those of an earlier try, whose number of partitions may be another."""
        self.settings, self._stages = settings, {}

    def _reusable_tasks(self, stage: Stage) -> int:
        if self.key_of(stage).files is not None and not self.key_of(stage).obstacle:
            with suppress(Error, OSError):  # It is reported when the stage is to run.
                return len(self.cut(stage, {}, self.settings))
        return 0

    def _partitions(self, program: Program, wanted: int) -> int:
        """As many as when the largest input was last read, so that its states still fit."""
        largest = max(program.inputs, key=lambda each: each.size() or 0, default=None)
        key = hashed(f"partitions of {largest}")
        if (known := self._cache.get(key)) is None or wanted > _OUTGROWN * known:
            self._write(self._cache.put, key, known := max(wanted, _FEWEST_PARTITIONS))
        return int(known)

    def key_of(self, stage: Stage) -> StageKey:
        if stage.name not in self._stages:
            self._stages[stage.name] = StageKey(stage, self.settings)
        return self._stages[stage.name]

    def _pieces(
        self, stage: Stage, exchanges: Mapping[str, Summary], settings: Settings
    ) -> Sequence[TaskSplit]:
        source, files = stage.source, self.key_of(stage).files
        if files is None or not isinstance(source, Scan):
            return source.pieces(exchanges, settings)
        if stage.name not in self._splits:
            self._splits[stage.name] = self._steady(source, files, settings)
        return [*self._splits[stage.name]] or [None]

    def _steady(self, source: Scan, files: FileInput, settings: Settings) -> list[FileSplit]:
        request = replace(source.request, slots=settings.slots)
        # Such a reader leaves out the pieces that a predicate rules out.
        skipping = source.request if files.reader.columnar and request.predicate else None
        key = Digester().digest((versions(), str(files), files.reader, skipping))
        earlier = self._cache.get(key) or Layout()
        splits, layout = steady_splits(files, settings.split_size, request, earlier)
        if layout != earlier:
            self._write(self._cache.put, key, layout)
        return splits

    def find(self, launch: Launch) -> Outcome | None:
        for listing, runs in launch.unwritten:
            self._listings[listing.path] = exchange_key(runs), runs
        stage, attempt = self.key_of(launch.stage), launch.attempt
        listed = [self._listings[attempt.listings[name].path] for name in launch.stage.reads]
        some = attempt.piece.tasks if isinstance(attempt.piece, Neighbours) else None
        read = [whole if some is None else exchange_key(runs, some) for whole, runs in listed]
        if (key := stage.task(attempt.task, attempt.piece, read)) is None:
            return None
        entry = None if launch.again else self._cache.get(key)
        if entry is not None and self._fits(entry, launch):
            if self._notify is None:
                return entries.renamed(entry, stage, attempt.task)
            with suppress(OSError, Error, entries.Damaged):
                results = self.program.kept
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
