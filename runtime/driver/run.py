"""`RunContext`: the work folder, log, workers and claimed targets that a script's programs share.

This module imports Polars only when a program is executed, so that workers start while the caller
is still parsing and planning.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import count
from types import TracebackType
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_128_hexdigest

from mrflow.runtime.core.errors import RunError, UsageError
from mrflow.runtime.core.signals import Interrupts
from mrflow.runtime.driver import history
from mrflow.runtime.driver.journal import Journal
from mrflow.runtime.driver.options import Options
from mrflow.runtime.driver.placement import Placement
from mrflow.runtime.events.ledger import Ledger
from mrflow.runtime.events.log import VERSION, LogWriter, read_log
from mrflow.runtime.events.masking import mask_of
from mrflow.runtime.events.types import (
    Claimed,
    Event,
    Listener,
    Notice,
    ProgramDone,
    RunEnded,
    RunStarted,
    StagesReset,
)
from mrflow.runtime.fs import durability, storage
from mrflow.runtime.fs.failures import Setback, explained
from mrflow.runtime.fs.work_folder import bad_records_file

if TYPE_CHECKING:
    import polars as pl

    from mrflow.runtime.fs.cache import Cache
    from mrflow.runtime.io.base import Output
    from mrflow.runtime.scheduling.scheduler import Scheduler
    from mrflow.runtime.shuffle.files import Segment
    from mrflow.runtime.shuffle.job import Program


class RunContext:
    """A context manager. A run that does not succeed keeps its work folder, for a resume."""

    id: str
    work: str
    log_path: str

    def __init__(
        self,
        options: Options,
        script: str = "<script>",
        identity: str = "",
        listeners: Sequence[Listener] = (),
        placement: Placement | None = None,
    ) -> None:
        """`script` names the script, and `identity` is its text and parameters.

        The workers of a `placement` that is given outlive the run.
        """
        options.check()
        self.options = options
        self.resumable = False
        self._script = script
        self._identity = xxh3_128_hexdigest(identity.encode(errors="backslashreplace"))
        self._listeners = listeners
        self._placement = placement or Placement(options)
        self._release = self._placement.rest if placement else self._placement.close
        self._cache: Cache | None = None
        self._interrupts = Interrupts()
        self._claims: dict[str, Output] = {}
        self._kept: dict[str, list[Segment]] = {}
        self.programs = 0
        self._step: int | None = None  # The first program of the step that is under way.
        self._undone = 0  # The programs up to this one take the places of others.
        epoch = os.urandom(3).hex()  # A torn log may have lost names that an earlier try used.
        self._serials = (f"{epoch}{number}" for number in count())

    def __enter__(self) -> RunContext:
        with ExitStack() as undo:
            undo.callback(self._interrupts.restore)
            self._interrupts.install()
            undo.callback(self._release)
            self._placement.expect(0)
            resumed = self._open()
            undo.callback(self._journal.close)
            where = (os.getcwd(), storage.redacted(self.work))
            with self._worded():
                self._emit(
                    RunStarted(VERSION, self.id, self._script, self._identity, *where, resumed)
                )
                if warning := self._placement.warning():
                    self._emit(Notice(warning))
                if self.options.resume:
                    text = "there is no run to resume, so this one starts from the beginning"
                    self._emit(Notice(f"resuming run {self.id}" if resumed else text))
            undo.pop_all()
        try:
            with self._worded():
                self._placement.connect(self.work, lambda text: self._emit(Notice(text)))
        except BaseException as failure:
            self.__exit__(type(failure), failure, failure.__traceback__)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with ExitStack() as finish:
            finish.callback(self._interrupts.restore)
            finish.callback(self._journal.close)
            with self._interrupts.deferred():
                try:
                    self._release()
                    self._trim_cache()
                    if error is None:
                        with self._worded():
                            self._write_bad_records()
                except BaseException as failure:
                    error = failure
                    raise
                finally:
                    self._end(error)

    @property
    def ledger(self) -> Ledger:
        return self._journal.ledger

    @property
    def started(self) -> float:
        """When the first try began, so that a resume plans with the same NOW()."""
        return next(read_log(self.log_path))[0]

    @property
    def task_memory(self) -> int:
        return self._placement.budget.task

    def expect(self, input_bytes: int) -> None:
        """Starts the workers now, if that much input will need them."""
        self._placement.expect(input_bytes)

    def use_cache(self, place: str) -> None:
        from mrflow.runtime.fs.cache import Cache

        self._cache = Cache(place).open()
        self.options = self.options._replace(cache=place)

    def claim(self, output: Output) -> None:
        """Refuses a target that exists, or that another run is writing."""
        name = storage.redacted(str(output))
        if name not in self._claims:
            overwrite = self.options.overwrite or name in self.ledger.overwritable
            with self._worded():
                output.claim(self.id, self.work, overwrite)
                self._claims[name] = output
                self._emit(Claimed(name, overwrite))

    def once(self, label: str, action: Callable[[], object]) -> None:
        """Takes a step with side effects, unless all up to and including it was done before."""
        self._journal.once(xxh3_128_hexdigest(label.encode(errors="backslashreplace")), action)

    def tell(self, event: Event) -> None:
        with self._worded():
            self._emit(event)

    def hide(self, parameters: Mapping[str, str]) -> None:
        """Keeps these values out of the log, and so out of the statistics and the report."""
        self._journal.mask = mask_of(parameters)

    def execute(
        self,
        program: Program,
        about: Mapping[str, Any] | None = None,
        watch: Callable[[Scheduler], None] | None = None,
    ) -> None:
        """Computes the program and publishes its outputs. Its kept exchanges can then be read."""
        from mrflow.runtime.driver.execution import (
            Execution,
            input_bytes,
            is_slow,
            name_of,
            settings_for,
        )

        self.programs += 1
        replanned = self.programs <= self._undone
        options, outputs = self.options, [p.output for p in program.publications]
        for output in outputs:
            self.claim(output)
        with self._worded():
            earlier = self.ledger.programs.get(self.programs)
            executor = self._placement.executor(input_bytes(program), earlier, is_slow(program))
            how = (options, self._placement, executor.slots, self.id, self.work)
            before = range(self._step or self.programs, self.programs)
            earlier_stages = (s for s in self.ledger.stages if s.program in before)
            bad = sum(sum(done.bad.values()) for s in earlier_stages for done in s.done.values())
            settings = replace(settings_for(program, *how), earlier_bad_records=bad)
            execution = Execution(
                self.programs, program, settings, self._journal, self._serials, replanned
            )
            scheduler = execution.compute(executor, options.task_timeout, about or {}, watch)
            self._kept |= {name: scheduler.kept(name) for name in program.kept}
            if replaced := execution.replaced_input():
                self._save_skipped(replaced)
            # An interrupt should not leave some outputs new and others old.
            with self._interrupts.deferred() if len(outputs) > 1 else nullcontext():
                execution.publish(scheduler, executor)
            for output in outputs:
                if claimed := self._claims.pop(name_of(output), None):
                    claimed.release(self.id, self.work, keep_parts=False)
            self._emit(ProgramDone(self.programs))

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """Its programs share one limit of bad records, and a wrong schema undoes them all."""
        from mrflow.runtime.data.bad_records import WrongGuess

        programs, position = self.programs, self._journal.position
        self._step = programs + 1
        try:
            yield
        except WrongGuess:
            records = self.ledger.records.items()
            stages = [stage for stage, record in records if record.program > programs]
            self._emit(StagesReset(stages, "the script is planned again"))
            self._journal.forget_from(position)
            self.programs, self._undone = programs, max(self._undone, self.programs)
            raise

    def segments(self, exchanges: Sequence[str]) -> tuple[Segment, ...]:
        """Where the rows of kept exchanges are, in order."""
        return tuple(segment for name in exchanges for segment in self._kept[name])

    def read(self, exchanges: Sequence[str]) -> Iterator[pl.DataFrame]:
        from mrflow.runtime.driver.kept import kept_frames

        with self._worded():
            yield from kept_frames(self.segments(exchanges))

    def _trim_cache(self) -> None:
        if self._cache is not None:
            with suppress(OSError):
                self._cache.trim(self.options.cache_size)

    def _open(self) -> bool:
        """Finds or makes the work folder. Returns whether it is an earlier try's."""
        options = self.options
        root = history.work_root(options.work_dir)
        try:
            past = None
            if options.resume:
                past = history.resumable_run(self._script, self._identity, options.work_dir)
            if past is None:
                self.id, self.work, self.log_path = history.create(root)
            else:
                self.id, self.work, self.log_path = past.id, past.work, past.log
            log = LogWriter(self.log_path)
        except BlockingIOError:
            raise RunError(
                f"run {self.id} of this script is still running, in {storage.redacted(self.work)}",
                "wait for it to end, or leave out --resume",
            ) from None
        except OSError as error:
            raise UsageError(
                f"cannot make a work folder in {storage.redacted(root)}: {error.strerror or error}",
                "choose another place with --work-dir",
            ) from error
        self._journal = Journal(log, self._listeners)
        self._emit = self._journal.emit
        return past is not None

    @contextmanager
    def _worded(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as failure:
            raise explained(failure, self.work) from failure

    def _save_skipped(self, replaced: Output) -> None:
        if (target := self.options.bad_records) is None or replaced.replaces(target):
            raise RunError(
                f"'{replaced}' is loaded and replaced, so its skipped records would be lost",
                "keep them with --bad-records FILE, or store elsewhere",
            )
        self._write_bad_records()
        if os.path.isfile(target):
            durability.sync(target)

    def _write_bad_records(self) -> None:
        if (target := self.options.bad_records) is None or not self.programs:
            return
        from mrflow.runtime.data.bad_records import write_kept

        winners = (done for stage in self.ledger.stages for _, done in sorted(stage.done.items()))
        kept = [bad_records_file(self.work, done.attempt) for done in winners if done.bad]
        try:
            with storage.open_write(os.fspath(target)) as file:
                write_kept(kept, file)
        except OSError as failure:  # Or a full disk would be blamed on the work folder.
            failure.filename = failure.filename or os.fspath(target)
            raise

    def _end(self, error: BaseException | None) -> None:
        interrupted = isinstance(error, KeyboardInterrupt)
        ledger = self.ledger
        has_work = bool(ledger.milestones) or any(r.done for r in ledger.records.values())
        # A reader that has closed its pipe has had all that it wanted.
        self.resumable = has_work and error is not None and not isinstance(error, BrokenPipeError)
        # After a fault in the script or its data, parts staged beside a target would be litter.
        keep_parts = self.resumable and (interrupted or isinstance(error, Setback))
        for output in self._claims.values():
            with suppress(OSError):
                output.release(self.id, self.work, keep_parts)
        status = "succeeded" if error is None else "interrupted" if interrupted else "failed"
        with suppress(OSError):
            self._emit(
                RunEnded(status, storage.redacted(str(error)) if status == "failed" else None)
            )
        if not self.resumable:
            with suppress(OSError):  # `mrflow clean` removes what is left.
                self.log_path = history.retire(self.id, self.work, self.log_path)
