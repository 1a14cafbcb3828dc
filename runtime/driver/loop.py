"""The main loop: it carries messages between a scheduler and an executor, and does their I/O."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from mrflow.runtime.events.types import AttemptProgress, Event
from mrflow.runtime.executors.base import Died, Ended, Executor, Report, Stalled, Started
from mrflow.runtime.executors.task import scratch_folder
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import TransientError, explained
from mrflow.runtime.fs.work_folder import attempt_of, shuffle_folder
from mrflow.runtime.scheduling.scheduler import Scheduler
from mrflow.runtime.shuffle.context import Outcome, Settings
from mrflow.runtime.shuffle.files import Listing, LostOutput

if TYPE_CHECKING:
    from mrflow.runtime.driver.reuse.tasks import Reuse

T = TypeVar("T")

_TICK = 0.1  # Seconds between looks for stragglers, timeouts and retries that are due.
_PAUSES = (0.25, 0.5, 1, 2, 4)
_REMOVERS = 8


class Driver:
    def __init__(
        self,
        scheduler: Scheduler,
        executor: Executor,
        settings: Settings,
        emit: Callable[[Sequence[Event]], None],
        timeout: float | None,
        reuse: Reuse | None = None,
        watch: Callable[[Scheduler], None] | None = None,
    ) -> None:
        """`watch` may read what is done so far, between one report and the next."""
        self._reuse = reuse
        self._watch = watch
        self._scheduler = scheduler
        self._executor = executor
        self._settings = settings
        self._emit = emit
        self._timeout = timeout
        self._running: set[str] = set()
        # Each removal from an object store is a round trip, for which no task should wait.
        self._remover = ThreadPoolExecutor(_REMOVERS) if storage.is_url(settings.work) else None

    def drive(self) -> None:
        """Until the scheduler has finished. What was done is logged however it ends."""
        try:
            while True:
                # Free slots are filled first, so that no worker waits for the log or a listener.
                self._fill()
                self._carry_out()
                if self._watch is not None:
                    self._watch(self._scheduler)
                if self._scheduler.finished:
                    return
                for report in self._wait():
                    self._hear(report)
                self._end_overdue()
        except BaseException:
            with suppress(OSError):
                self._log()
            raise
        finally:
            if self._remover is not None:
                self._remover.shutdown(cancel_futures=True)

    def abandon(self) -> None:
        """Ends the attempts in flight, so that the executor can serve another scheduler."""
        for attempt in self._running:
            self._executor.cancel(attempt)
        while self._running:
            self._wait()

    def _wait(self) -> list[Report]:
        """Notes every ending at once, since hearing of the first may raise."""
        reports = self._executor.wait(_TICK)
        self._running -= {r.attempt for r in reports if isinstance(r, Ended | Died)}
        return reports

    def _fill(self) -> None:
        while self._executor.has_room() and (launch := self._scheduler.launch(time.monotonic())):
            for listing, runs in launch.unwritten:
                with_retries(Listing.write, listing.exchange, listing.path, runs)
            if self._reuse is not None and (outcome := self._reuse.find(launch)) is not None:
                self._scheduler.reused(launch.attempt.name, outcome)
                continue
            self._executor.submit(launch.stage, launch.attempt, self._settings)
            self._running.add(launch.attempt.name)

    def _hear(self, report: Report) -> None:
        scheduler, now = self._scheduler, time.monotonic()
        match report:
            case Started(attempt, worker):
                scheduler.started(attempt, worker, now)
            case AttemptProgress():
                scheduler.progressed(report, now)
            case Stalled(attempt):
                scheduler.stalled(attempt)
            case Ended(attempt, outcome):
                if self._reuse is not None:
                    self._reuse.keep(attempt, outcome)
                scheduler.ended(attempt, outcome, now, self._missing(attempt, outcome))
            case Died(attempt, reason, hint):
                scheduler.died(attempt, reason, hint)

    def _missing(self, attempt: str, outcome: Outcome) -> set[str]:
        """One lost file is seldom alone, and readers would find the others one at a time."""
        if not isinstance(outcome.error, LostOutput):
            return set()
        present = {storage.name(path) for path in self._shuffle_files()}
        needed = self._scheduler.files_read_by(attempt, outcome.error.exchange)
        return {path for path in needed if storage.name(path) not in present}

    def _shuffle_files(self) -> list[str]:
        folder = shuffle_folder(self._settings.work)
        return [entry.path for entry in with_retries(storage.children, folder)]

    def _end_overdue(self) -> None:
        if self._timeout is None:
            return
        for attempt in self._scheduler.overdue(time.monotonic(), self._timeout):
            reason = f"it timed out: it ran for longer than --task-timeout ({self._timeout:g} s)"
            stack = self._executor.stack(attempt)
            self._scheduler.timed_out(attempt, f"{reason}\n{stack}" if stack else reason)

    def _carry_out(self) -> None:
        outbox = self._scheduler.outbox
        while outbox.cancels:
            self._executor.cancel(outbox.cancels.pop())
        self._log()
        removals, outbox.removals = outbox.removals, []
        if outbox.sweeps:
            dead, outbox.sweeps = set(outbox.sweeps), []
            removals += [scratch_folder(self._settings, attempt) for attempt in dead]
            removals += [path for path in self._shuffle_files() if attempt_of(path) in dead]
        for path in removals:
            if self._remover is None:
                _remove(path)
            else:
                self._remover.submit(_remove, path)

    def _log(self) -> None:
        outbox = self._scheduler.outbox
        events, outbox.events = outbox.events, []
        self._emit(events)


def with_retries(action: Callable[..., T], *arguments: object) -> T:
    """For the driver's own I/O, which must be safe to repeat."""
    for pause in _PAUSES:
        try:
            return action(*arguments)
        except OSError as failure:
            if not isinstance(explained(failure, ""), TransientError):
                raise
        time.sleep(pause)
    return action(*arguments)


def _remove(path: str) -> None:
    with suppress(OSError):  # It goes with the work folder at the latest.
        (storage.remove_file if storage.is_url(path) else storage.remove)(path)
