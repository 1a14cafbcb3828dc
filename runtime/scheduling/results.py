"""Decides which outcomes count, and what must run again when files are lost.

Outcomes go in. Out come the tasks to queue, the attempts to cancel, the files to remove, and
events. Which task gets the next slot is left to the scheduler.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import heappush

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.data.bad_records import BadRecordError
from mrflow.runtime.events.types import (
    Event,
    StageDone,
    StagePlanned,
    StageReused,
    StagesReset,
    TasksUndone,
)
from mrflow.runtime.scheduling.checkpoints import packed, task_done
from mrflow.runtime.scheduling.graph import (
    Exchange,
    Holds,
    Offer,
    Saved,
    StageRun,
    Task,
    Winner,
    downstream,
)
from mrflow.runtime.scheduling.unrolling import LoopScope, Producer
from mrflow.runtime.shuffle.context import Outcome, Settings
from mrflow.runtime.shuffle.files import Segment, Summary
from mrflow.runtime.shuffle.job import Program, Stage, TaskSplit

Recall = Callable[[str], Saved | None]
Cut = Callable[[Stage, Mapping[str, Summary], Settings], Sequence[TaskSplit]]


def as_its_source_would(
    stage: Stage, exchanges: Mapping[str, Summary], settings: Settings
) -> Sequence[TaskSplit]:
    return stage.source.pieces(exchanges, settings)


class Diverged(Exception):
    """A loop's condition came out differently when recomputed, so the program must start over."""


class Outbox:
    """For the driver to carry out. The events are logged before any file is removed."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.cancels: list[str] = []  # Attempts.
        self.removals: list[str] = []  # Files.
        self.sweeps: list[str] = []  # Attempts that ended without saying what they wrote.

    def remove(self, runs: Iterable[Segment]) -> None:
        self.removals += dict.fromkeys(run.path for run in runs)

    def discard(self, outcome: Outcome) -> None:
        for written in outcome.written.values():
            self.remove(written.runs)


class Results:
    def __init__(
        self, program: Program, settings: Settings, outbox: Outbox, recall: Recall, cut: Cut
    ) -> None:
        self._cut = cut
        self.ready: list[StageRun] = []  # Those of the active that can run, earliest first.
        self._active: set[StageRun] = set()  # Those that are not complete.
        self._settings = settings
        self._outbox = outbox
        self._recall = recall
        self._holds = Holds()
        self._count = 0
        self._bad = settings.earlier_bad_records
        builder = Producer(self._add, self._holds, self._emit)
        self.scope = LoopScope(builder, program.parts, {}, set(program.kept))
        self._unrolled = self._may_unroll = False

    @property
    def finished(self) -> bool:
        return self._unrolled and not self._active

    def begin(self) -> None:
        self._may_unroll = True
        self.settle()

    def plan(self, run: StageRun) -> None:
        stage = run.stage
        summaries = {name: exchange.summary() for name, exchange in run.inputs.items()}
        run.plan(list(self._cut(stage, summaries, self._settings)))
        assert run.pieces, "a source has at least one piece"
        after = list(dict.fromkeys(exchange.writer.id for exchange in run.inputs.values()))
        identity = (run.id, stage.name, stage.job, stage.phase, list(run.rounds))
        self._emit(StagePlanned(*identity, len(run.pieces), after, packed(run.pieces)))

    def offer(self, run: StageRun, task: Task, offer: Offer) -> None:
        """Takes a success, or a failure that would happen again. The task's other attempts end."""
        self._withdraw(task)
        error = offer.outcome.error
        if task.winner is not None:
            if error is not None:
                raise error
            self._replace(run, task, offer)
        else:
            if error is None:
                self._emit(task_done(run.id, task.number, offer.attempt, offer.outcome))
            self._consider(run, task, offer)
        if run.complete:
            self._complete(run)
        self.settle()

    def lose(self, exchange: Exchange, tasks: Iterable[int]) -> None:
        exchange.gone.update(tasks)
        self._unlist(exchange)
        self._holds.changed[exchange] = None
        self.settle()

    def requeue(self, run: StageRun, task: Task) -> None:
        task.queued = True
        heappush(run.queue, task.number)

    def settle(self) -> None:
        """Unrolls first, so that a resume does not remake files for rounds that it skips."""
        while self._may_unroll:
            self._may_unroll = False
            self._unrolled = self.scope.advance()
        changed = self._holds.changed
        while changed:
            exchange, _ = changed.popitem()
            if exchange.holders:
                for number in sorted(exchange.gone):
                    self._redo(exchange.writer, exchange.writer.tasks[number])
            elif exchange.writer.complete:
                self._outbox.remove(exchange.free())
                self._unlist(exchange)

    def _emit(self, event: Event) -> None:
        self._outbox.events.append(event)

    def _add(self, stage: Stage, rounds: tuple[int, ...], inputs: dict[str, Exchange]) -> StageRun:
        self._count += 1
        run = StageRun(stage, rounds, inputs, self._count)
        for exchange in inputs.values():
            exchange.readers.append(run)
        self._activate(run)
        if (saved := self._recall(run.id)) is not None:
            self._take_up(run, saved)
        return run

    def _take_up(self, run: StageRun, saved: Saved) -> None:
        run.plan(list(saved.pieces))
        self._emit(StageReused(run.id, len(saved.pieces)))
        for number, offer in saved.offers:
            # The log may end just before what one outcome meant for the tasks after it.
            if number >= len(run.tasks) or run.pieces[number] is not saved.pieces[number]:
                self._outbox.discard(offer.outcome)
            else:
                run.tasks[number].queued = False
                self._consider(run, run.tasks[number], offer)
        if run.complete:
            self._complete(run, announce=False)

    def _activate(self, run: StageRun) -> None:
        if run not in self._active:
            self._active.add(run)
            self._holds.take(run, run.inputs.values())
            self._update_ready(run)

    def _update_ready(self, changed: StageRun) -> None:
        readers = (reader for exchange in changed.outputs.values() for reader in exchange.readers)
        candidates = {changed, *readers, *self.ready} & self._active
        self.ready = sorted((run for run in candidates if run.can_run), key=lambda run: run.order)

    def _consider(self, run: StageRun, task: Task, offer: Offer) -> None:
        if not run.in_order:
            self._accept(run, task, offer)
            return
        task.offer = offer
        while run.open and (waiting := (task := run.tasks[len(run.boundaries)]).offer) is not None:
            run.boundaries.append(waiting.outcome.boundary)
            if corrections := run.stage.source.review(run.pieces, run.boundaries):
                run.boundaries.pop()
                self._correct(run, corrections)
                continue
            task.offer = None
            self._accept(run, task, waiting)
            if run.stage.enough is not None and run.rows >= run.stage.enough:
                self._cut_short(run)

    def _accept(self, run: StageRun, task: Task, offer: Offer) -> None:
        if offer.outcome.error is not None:
            raise offer.outcome.error
        run.open -= 1
        self._enter(run, task, offer)
        for name in offer.gone:
            run.outputs[name].gone.add(task.number)
            self._holds.changed[run.outputs[name]] = None
        if not offer.whole:
            self._redo(run, task)

    def _enter(self, run: StageRun, task: Task, offer: Offer) -> None:
        outcome = offer.outcome
        task.winner = Winner.of(offer)
        for name, exchange in run.outputs.items():
            exchange.add(task.number, outcome.written[name])
        run.rows += _rows(task.winner)
        self._bad += task.winner.bad
        if self._bad > self._settings.max_bad_records and outcome.bad.last is not None:
            raise BadRecordError(outcome.bad.last, self._settings.max_bad_records)

    def _strike(self, run: StageRun, task: Task) -> None:
        """Takes back all that a task has done.

        Its bytes stay in the summaries. They only size the readers' tasks, so too many do no harm.
        """
        self._withdraw(task)
        if task.offer is not None:
            self._outbox.discard(task.offer.outcome)
        if (winner := task.winner) is not None:
            run.rows -= _rows(winner)
            self._bad -= winner.bad
            for name, exchange in run.outputs.items():
                exchange.rows -= winner.rows[name]
                exchange.gone.discard(task.number)
                self._outbox.remove(winner.runs[name])
                self._unlist(exchange)
        run.redoing.discard(task.number)
        task.offer = task.winner = None

    def _withdraw(self, task: Task) -> None:
        for current in task.running:
            current.wanted = False
            self._outbox.cancels.append(current.name)
        task.running, task.queued = (), False

    def _correct(self, run: StageRun, corrections: Mapping[int, TaskSplit]) -> None:
        first = min(corrections)
        # Those that were judged against a task that is now corrected run again too.
        numbers = sorted({*corrections, *range(first, len(run.boundaries))})
        del run.boundaries[first:]
        for number in numbers:
            task = run.tasks[number]
            run.open += task.winner is not None
            run.pieces[number] = corrections.get(number, run.pieces[number])
            self._strike(run, task)
            self.requeue(run, task)
        if first == 0:
            for exchange in run.outputs.values():
                exchange.clear()
        saved = packed(dict(corrections))
        self._emit(TasksUndone(run.id, numbers, "it started in the wrong place", saved))

    def _cut_short(self, run: StageRun) -> None:
        count = len(run.boundaries)
        if rest := run.tasks[count:]:
            for task in rest:
                self._strike(run, task)
            numbers = [task.number for task in rest]
            self._emit(TasksUndone(run.id, numbers, "earlier tasks wrote enough rows", None))
        del run.tasks[count:]
        run.queue, run.open = sorted(run.redoing), 0

    def _redo(self, run: StageRun, task: Task) -> None:
        if task.number not in run.redoing:
            run.redoing.add(task.number)
            self.requeue(run, task)
            self._activate(run)

    def _replace(self, run: StageRun, task: Task, offer: Offer) -> None:
        """A task was done again. Whatever read its first output stands only if this one agrees."""
        old, new = task.winner, Winner.of(offer)
        assert old is not None
        differing = [
            exchange
            for name, exchange in run.outputs.items()
            if old.rows[name] != new.rows[name]
            or (
                [r.checksum for r in old.runs[name]] != [r.checksum for r in new.runs[name]]
                # Readers of a single partition may rely on its order, or cut it by position.
                and (not run.stage.repeatable or exchange.partitions == 1)
            )
        ]
        if run.stage.enough is not None and _rows(new) < _rows(old):
            self._outbox.discard(offer.outcome)
            self._reset([run, *downstream(run.outputs.values())], run, task)
            return
        self._reset(downstream(differing), run, task)
        self._emit(task_done(run.id, task.number, offer.attempt, offer.outcome))
        self._strike(run, task)
        self._enter(run, task, offer)

    def _reset(self, runs: list[StageRun], origin: StageRun, cause: Task) -> None:
        if planned := [run for run in runs if run.pieces]:
            reason = f"{origin.describe(cause)} wrote other rows when it ran again"
            self._emit(StagesReset([run.id for run in planned], reason))
        for run in planned:
            for task in run.tasks:
                self._strike(run, task)
            run.plan([])
            self._activate(run)

    def _complete(self, run: StageRun, announce: bool = True) -> None:
        self._check_records(run)
        self._active.remove(run)
        self._update_ready(run)
        self._holds.release(run, run.inputs.values())
        for exchange in run.outputs.values():
            if exchange.verdict not in (None, exchange.rows > 0):
                raise Diverged
            self._holds.changed[exchange] = None
        if announce:
            sizes = {name: e.summary().partition_bytes for name, e in run.outputs.items()}
            self._emit(StageDone(run.id, len(run.tasks), sizes))
        self._may_unroll = True

    def _check_records(self, run: StageRun) -> None:
        source = run.stage.source
        if not source.reads_all or len(run.tasks) < len(run.pieces):
            return
        for name, times in Counter(source.reads).items():
            exchange = run.inputs[name]
            read = sum(task.winner.read.get(name, 0) for task in run.tasks if task.winner)
            if read != times * exchange.rows:
                raise RunError(
                    f"job {run.stage.job} read {read:,} records of {name}, where"
                    f" {times * exchange.rows:,} were written",
                    "this is a fault in mrflow itself; nothing was published",
                )

    def _unlist(self, exchange: Exchange) -> None:
        if exchange.listing is not None:
            self._outbox.removals.append(exchange.listing)
        exchange.listing = None


def _rows(winner: Winner) -> int:
    """Toward a stage's `enough`: every exchange and sink must have that many."""
    return min((*winner.rows.values(), *(part.rows for part in winner.parts.values())), default=0)
