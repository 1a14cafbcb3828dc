"""The scheduler: a state machine that hands out attempts and hears how they ended.

The driver calls `launch` for each free slot, reports back with `started`, `ended` and `died`, and
carries out what is in the outbox. Time is an argument. Each call costs about the same however many
tasks there are, and raises the run's error once the run cannot go on.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.events.types import AttemptEnded, AttemptProgress, AttemptStarted
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import Setback, TransientError
from mrflow.runtime.io.base import Part
from mrflow.runtime.scheduling.graph import Exchange, Offer, RunningAttempt, StageRun, Task
from mrflow.runtime.scheduling.results import Cut, Outbox, Recall, Results, as_its_source_would
from mrflow.runtime.scheduling.stragglers import Stragglers
from mrflow.runtime.shuffle.context import Attempt, Outcome, Settings
from mrflow.runtime.shuffle.files import Listing, LostOutput, Segment
from mrflow.runtime.shuffle.job import Program, Stage

# A task may have this many points of setbacks: six I/O errors or deaths, or three timeouts.
MOST_LOSSES = 4
_TIMEOUT_POINTS = 2


class Launch(NamedTuple):
    stage: Stage
    attempt: Attempt
    unwritten: list[tuple[Listing, list[Segment]]]  # Listings to write before it starts.
    again: bool  # What the task wrote before is lost or damaged.


class Scheduler:
    def __init__(
        self,
        program: Program,
        settings: Settings,
        serials: Iterator[str],
        recall: Recall = lambda stage: None,
        cut: Cut = as_its_source_would,
    ) -> None:
        """`serials` are unique in the run, and `recall` gives a stage's work before a resume."""
        self.outbox = Outbox()
        self._settings = settings
        self._serials = serials
        self._results = Results(program, settings, self.outbox, recall, cut)
        self._running: dict[str, RunningAttempt] = {}
        self._stalled: dict[str, RunningAttempt] = {}
        self._paused: list[tuple[float, str, StageRun, Task]] = []
        self._stragglers = Stragglers()

    def begin(self) -> None:
        self._results.begin()

    @property
    def finished(self) -> bool:
        return self._results.finished and not self._running

    def launch(self, now: float) -> Launch | None:
        """The attempt for a free slot. Earlier stages go first, since later ones wait for them."""
        while self._paused and self._paused[0][0] <= now:
            _, _, run, task = heappop(self._paused)
            if task.queued:
                heappush(run.queue, task.number)
        if stuck := self._stragglers.worst(self._stalled.values(), now, spare=False):
            return self._launch(stuck.run, stuck.task)
        for run in self._results.ready:
            if not run.pieces:
                self._results.plan(run)
            while run.queue:
                number = heappop(run.queue)
                if number < len(run.tasks) and run.tasks[number].queued:
                    return self._launch(run, run.tasks[number])
        slow = self._stragglers.worst(self._running.values(), now, spare=True)
        return None if slow is None else self._launch(slow.run, slow.task)

    def started(self, attempt: str, worker: str, now: float) -> None:
        current = self._running[attempt]
        current.started, task = now, current.task
        retry = not current.backup and bool(task.setbacks or task.winner)
        self.outbox.events.append(
            AttemptStarted(attempt, current.run.id, task.number, worker, current.backup, retry)
        )

    def progressed(self, progress: AttemptProgress, now: float) -> None:
        if (current := self._running.get(progress.attempt)) and current.started is not None:
            current.longest_pause = max(
                current.longest_pause, now - (current.moved or current.started)
            )
            current.moved = now
            self.outbox.events.append(progress)

    def stalled(self, attempt: str) -> None:
        """The attempt has stopped using its processor."""
        self._stalled[attempt] = self._running[attempt]
        self._stalled[attempt].stalled = True

    def ended(
        self, attempt: str, outcome: Outcome, now: float, missing: Collection[str] = ()
    ) -> None:
        """With a `LostOutput`, the driver may name other files that it has found `missing`."""
        error = outcome.error
        current = self._land(attempt, "succeeded" if error is None else "failed", error, outcome)
        if error is not None or not current.wanted:
            self.outbox.discard(outcome)
        if not current.wanted:
            return
        run, task = current.run, current.task
        if error is None:
            self._stragglers.note(current, now)
        if error is not None and any(
            run.inputs[name].listing != listing for name, listing in current.listings.items()
        ):
            self._retry(current)  # What it read has been replaced since.
        elif isinstance(error, LostOutput) and error.exchange in run.inputs:
            self._lose(current, error, missing)
        elif isinstance(error, TransientError | LostOutput):  # The latter, of its own spill.
            pause = thresholds.first_retry_seconds * 2**task.setbacks
            self._set_back(current, 1, error.message, "run again with --resume once that is fixed")
            self._retry(current, now + pause)
        elif isinstance(error, Setback):
            raise error
        else:
            self._results.offer(run, task, Offer(attempt, outcome))

    def reused(self, attempt: str, outcome: Outcome) -> None:
        """The attempt was not started, since the cache had its outcome."""
        self._detach(current := self._running.pop(attempt))
        self._results.offer(current.run, current.task, Offer(attempt, outcome))

    def died(self, attempt: str, reason: str, hint: str | None = None) -> None:
        current = self._land(attempt, "died", reason)
        self.outbox.sweeps.append(attempt)
        if current.wanted:
            current.task.isolated = True
            self._set_back(current, 1, reason, hint)
            self._retry(current)

    def overdue(self, now: float, seconds: float) -> list[str]:
        """The attempts that have run for longer than this."""
        return [
            current.name
            for current in self._running.values()
            if current.wanted and current.started is not None and now - current.started > seconds
        ]

    def timed_out(self, attempt: str, reason: str) -> None:
        """The attempt is cancelled, and its executor still answers for it."""
        current = self._running[attempt]
        self._detach(current)
        current.wanted, current.timeout = False, reason
        self.outbox.cancels.append(attempt)
        hint = "if it is only slow, raise --task-timeout or lower --split-size"
        self._set_back(current, _TIMEOUT_POINTS, reason, hint)
        self._retry(current)

    def files_read_by(self, attempt: str, exchange: str) -> set[str]:
        read = self._running[attempt].run.inputs.get(exchange)
        return {run.path for run in read.runs()} if read else set()

    def kept(self, exchange: str) -> list[Segment]:
        return self._results.scope.names[exchange].runs()

    def kept_so_far(self, exchanges: Sequence[str]) -> Iterator[Segment]:
        """As `kept` for one after another, up to the first task that is not done."""
        for name in exchanges:
            exchange = self._results.scope.names.get(name)
            if exchange is None or exchange.writer.rounds or not exchange.writer.tasks:
                return
            for task in exchange.writer.tasks:
                if task.winner is None or task.number in exchange.gone:
                    return
                yield from task.winner.runs[name]

    def parts(self, sink: str) -> list[Part]:
        winners = (task.winner for run in self._results.scope.runs for task in run.tasks)
        return [winner.parts[sink] for winner in winners if winner and sink in winner.parts]

    def _launch(self, run: StageRun, task: Task) -> Launch:
        unwritten = [self._list(e) for e in run.inputs.values() if e.listing is None]
        name = f"{run.id}-{task.number}-{next(self._serials)}"
        current = self._running[name] = RunningAttempt(name, run, task, backup=bool(task.running))
        task.running, task.queued = (*task.running, current), False
        listings = {name: Listing(name, path) for name, path in current.listings.items() if path}
        piece = run.pieces[task.number]
        how = (task.isolated, run.reread, len(run.tasks))
        attempt = Attempt(name, task.number, piece, listings, *how)
        return Launch(run.stage, attempt, unwritten, task.losses > 0)

    def _list(self, exchange: Exchange) -> tuple[Listing, list[Segment]]:
        exchange.listing = storage.join(self._settings.work, "listings", next(self._serials))
        return Listing(exchange.name, exchange.listing), exchange.runs()

    def _land(
        self, attempt: str, status: str, error: object, outcome: Outcome | None = None
    ) -> RunningAttempt:
        current = self._running.pop(attempt)
        self._stalled.pop(attempt, None)
        self._detach(current)
        if not current.wanted:
            status, error = "timed out" if current.timeout else "superseded", current.timeout
        seconds = outcome.measurements.cpu_seconds if outcome else 0.0
        counters = dict(outcome.tally.counters) if outcome else {}
        text = None if error is None else str(error)
        bad = dict(outcome.bad.causes) if outcome and status == "failed" else None
        self.outbox.events.append(AttemptEnded(attempt, status, seconds, text, counters, bad))
        return current

    def _detach(self, current: RunningAttempt) -> None:
        current.task.running = tuple(
            other for other in current.task.running if other is not current
        )

    def _retry(self, current: RunningAttempt, at: float | None = None) -> None:
        if current.task.running:
            return
        if at is None:
            self._results.requeue(current.run, current.task)
        else:
            current.task.queued = True
            heappush(self._paused, (at, current.name, current.run, current.task))

    def _set_back(
        self, current: RunningAttempt, points: int, reason: str, hint: str | None
    ) -> None:
        current.task.setbacks += points
        if current.task.setbacks >= thresholds.max_setbacks and not current.task.running:
            task = current.run.describe(current.task)
            raise Setback(f"{task} failed on every try, the last time because {reason}", hint)

    def _lose(self, current: RunningAttempt, error: LostOutput, missing: Collection[str]) -> None:
        exchange = current.run.inputs[error.exchange]
        lost = {
            run.task for run in exchange.runs() if run.path == error.path or run.path in missing
        }
        hint = "something removes or changes files in the work folder; try another --work-dir"
        if not lost:  # It was the listing.
            self._set_back(current, 1, error.message, hint)
        for number in lost - exchange.gone:
            task = exchange.writer.tasks[number]
            task.losses += 1
            if task.losses > MOST_LOSSES:
                writer = exchange.writer.describe(task)
                raise Setback(f"the output of {writer} was lost {task.losses} times", hint)
        self._retry(current)
        self._results.lose(exchange, lost)
