"""One program of a run: takes up what is left of an earlier try, computes the rest, publishes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.data.bad_records import WrongGuess
from mrflow.runtime.driver import resume
from mrflow.runtime.driver.cutting import calls_per_row, cutter
from mrflow.runtime.driver.fingerprints import fingerprints, outline
from mrflow.runtime.driver.journal import Journal
from mrflow.runtime.driver.loop import Driver, with_retries
from mrflow.runtime.driver.options import Options
from mrflow.runtime.driver.placement import Placement
from mrflow.runtime.events.types import Notice, ProgramStarted, Published, StagesReset
from mrflow.runtime.executors import sizing
from mrflow.runtime.executors.base import Executor
from mrflow.runtime.executors.probe import versions
from mrflow.runtime.fs import storage
from mrflow.runtime.io.base import Output, Part
from mrflow.runtime.io.outputs.joining import delegating
from mrflow.runtime.scheduling.results import Diverged, as_its_source_would
from mrflow.runtime.scheduling.scheduler import Scheduler
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.context import Settings
from mrflow.runtime.shuffle.job import Program

if TYPE_CHECKING:
    from mrflow.runtime.driver.reuse.tasks import Reuse


def input_bytes(program: Program) -> int:
    sizes = (each.size() for each in program.inputs)
    return sum(sizing.UNKNOWN_BYTES if size is None else size for size in sizes)


def is_slow(program: Program) -> bool:
    """Whether it may take long however small its input."""
    return any(calls_per_row(stage) for stage, _ in stages_in(program.parts))


def settings_for(
    program: Program, options: Options, placement: Placement, slots: int, run: str, work: str
) -> Settings:
    size, budget = input_bytes(program), placement.budget
    growth = max((stage.pipeline.growth() for stage, _ in stages_in(program.parts)), default=1)
    split = options.split_size or sizing.split_size(size, slots)
    partitions = sizing.partitions(size * growth, split, slots, budget.task)
    return Settings(
        *(run, work, budget.task, split, partitions, slots),
        *(options.max_bad_records, options.bad_records is not None),
        reserve=budget.reserve,
        cache=options.cache and storage.absolute(options.cache),
        split_size_given=options.split_size is not None,
        placement=placement.id,
    )


class Execution:
    def __init__(
        self,
        number: int,
        program: Program,
        settings: Settings,
        journal: Journal,
        serials: Iterator[str],
        replanned: bool = False,
    ) -> None:
        self._replanned = replanned
        self._number = number
        self._program = program
        self._settings = settings
        self._journal = journal
        self._serials = serials
        self._label = f"computed program {number}"
        self._position = journal.position
        self._reuse: Reuse | None = None
        if settings.cache is None:
            self._cut = cutter(program, as_its_source_would)
        else:
            from mrflow.runtime.driver.reuse import tasks
            from mrflow.runtime.fs.cache import Cache

            self._reuse = tasks.Reuse(Cache(settings.cache), program, settings, self._notify)
            self._settings, self._program = self._reuse.settings, self._reuse.program
            self._cut = self._reuse.cut

    def _notify(self, text: str) -> None:
        self._journal.emit(Notice(text))

    def compute(
        self,
        executor: Executor,
        timeout: float | None,
        about: Mapping[str, Any],
        watch: Callable[[Scheduler], None] | None = None,
    ) -> Scheduler:
        """Returns the finished scheduler, which knows the winners."""
        scheduler = self._take_up(executor, about)
        while True:
            how = (self._settings, self._journal.emit_all, timeout, self._reuse, watch)
            driver = Driver(scheduler, executor, *how)
            try:
                scheduler.begin()
                driver.drive()
                return scheduler
            except WrongGuess as wrong:
                driver.abandon()
                self._journal.emit(Notice(f"{wrong.message}; planning again with a wider one"))
                raise
            except Diverged:
                driver.abandon()
                self._start_over()
                scheduler = Scheduler(self._program, self._settings, self._serials, cut=self._cut)

    def replaced_input(self) -> Output | None:
        """An output that replaces a file from which this program may have skipped bad records."""
        records = (r for r in self._journal.ledger.records.values() if r.program == self._number)
        if not any(done.bad for record in records for done in record.done.values()):
            return None
        paths = [path for each in self._program.inputs for path in each.paths()]
        outputs = (each.output for each in self._program.publications)
        return next((output for output in outputs if any(map(output.replaces, paths))), None)

    def publish(self, scheduler: Scheduler, executor: Executor) -> None:
        outputs = [
            (each.output, [part for sink in each.sinks for part in scheduler.parts(sink)])
            for each in self._program.publications
        ]
        if self._journal.ahead()[:1] != [self._label]:
            for output, parts in outputs:
                output.check(parts)
        self._journal.once(self._label, lambda: None)
        try:
            for output, parts in outputs:
                with delegating(executor.run_remotely):
                    self._journal.once(_published(output), partial(self._publish, output, parts))
        except RunError:
            self._journal.forget_from(self._position)  # So that a resume checks the parts.
            raise

    def _publish(self, output: Output, parts: list[Part]) -> None:
        arguments = (self._settings.run, self._settings.work, parts)
        try:
            if _path(output) is None:
                output.publish(*arguments)  # A stream would get some rows twice from a second try.
            else:
                with_retries(output.publish, *arguments)
        except OSError as failure:
            if failure.errno is not None:  # Or a full disk would be blamed on the work folder.
                failure.filename = failure.filename or name_of(output)
            raise
        self._journal.emit(Published(name_of(output), sum(part.rows for part in parts)))

    def _take_up(self, executor: Executor, about: Mapping[str, Any]) -> Scheduler:
        journal, ledger = self._journal, self._journal.ledger
        prints, sealed = fingerprints(self._program), self._is_sealed()
        if (earlier := ledger.programs.get(self._number)) is not None:
            targets = [name_of(p.output) for p in self._program.publications] if sealed else []
            changed = resume.changes(earlier, versions(), prints, targets)
            self._forget(changed)
            sealed = sealed and not changed
            if any(record.program == self._number for record in ledger.records.values()):
                self._settings = replace(self._settings, partitions=earlier.settings["partitions"])
                if self._reuse is not None:
                    self._reuse.resume(self._settings)
            resume.sweep(self._settings.work, ledger)
        shown = {**asdict(self._settings), "work": storage.redacted(self._settings.work)}
        shown["cache"] = self._settings.cache and storage.redacted(self._settings.cache)
        how = (shown, executor.name, outline(self._program))
        journal.emit(ProgramStarted(self._number, *how, versions(), prints, dict(about)))
        if sealed:
            trial = self._scheduler(trust_parts=True)
            trial.begin()
            if trial.finished:
                return trial
        journal.forget_from(self._position)
        return self._scheduler(trust_parts=False)

    def _scheduler(self, trust_parts: bool) -> Scheduler:
        memory = resume.Memory(self._journal.ledger, self._settings, trust_parts)
        return Scheduler(self._program, self._settings, self._serials, memory.recall, self._cut)

    def _is_sealed(self) -> bool:
        """Whether an earlier try began to publish, and what it published is still there."""
        ahead = self._journal.ahead()
        outputs = [p.output for p in self._program.publications]
        paths = [_path(output) for output, _ in zip(outputs, ahead[1:], strict=False)]
        return ahead[:1] == [self._label] and all(not p or storage.stat(p) for p in paths)

    def _forget(self, changed: dict[str, list[str]]) -> None:
        if not changed:
            return
        ledger = self._journal.ledger
        causes = ", ".join(dict.fromkeys(cause for found in changed.values() for cause in found))
        stale = resume.stale_stages(ledger, self._number, changed)
        self._journal.forget_from(self._position)
        self._journal.emit(StagesReset(stale, f"changed: {causes}"))
        if not self._replanned:
            text = f"changed since the last try: {causes}; the work that depends on it runs again"
            self._journal.emit(Notice(text))

    def _start_over(self) -> None:
        records = self._journal.ledger.records
        stages = [stage for stage, record in records.items() if record.program == self._number]
        reason = "lost files were made again, and a loop then needed another number of rounds"
        self._journal.emit(StagesReset(stages, reason), Notice(f"starting over: {reason}"))
        resume.sweep(self._settings.work, self._journal.ledger)


def name_of(output: Output) -> str:
    return storage.redacted(str(output))


def _published(output: Output) -> str:
    return f"published {name_of(output)}"


def _path(output: Output) -> str | None:
    """None for a stream."""
    from mrflow.runtime.io.outputs.targets import StoredTarget

    return output.path if isinstance(output, StoredTarget) else None
