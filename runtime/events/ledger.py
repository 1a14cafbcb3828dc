"""Folds events into what counts: one winner per task, however many attempts and resumes it took."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from mrflow.runtime.events.types import (
    AttemptStarted,
    Claimed,
    Event,
    Milestone,
    ProgramStarted,
    RunStarted,
    StageDone,
    StagePlanned,
    StageReused,
    StagesReset,
    TaskDone,
    TasksUndone,
)


class StageRecord:
    def __init__(self, plan: StagePlanned, program: int) -> None:
        self.plan = plan
        self.program = program
        self.tasks = plan.tasks
        self.done: dict[int, TaskDone] = {}
        self.reused: set[int] = set()  # Those from the cache, or from before the last resume.
        self.corrections: list[str] = []  # The `saved` of each `TasksUndone`.
        self.partition_bytes: dict[str, list[int]] = {}
        self.current = True  # If not, it is from before a resume, and not yet taken up.


class Ledger:
    def __init__(self) -> None:
        self.started: RunStarted | None = None
        self.programs: dict[int, ProgramStarted] = {}
        self.records: dict[str, StageRecord] = {}  # By stage id, each after those it reads from.
        self.milestones: list[str] = []
        self.overwritable: set[str] = set()
        self._program = 0
        self._retried = self._backups = 0

    @staticmethod
    def of(events: Iterable[tuple[float, Event]]) -> Ledger:
        ledger = Ledger()
        for _, event in events:
            ledger.apply(event)
        return ledger

    def apply(self, event: Event) -> None:
        match event:
            case AttemptStarted():
                self._retried += event.retry
                self._backups += event.backup
            case TaskDone():
                record = self.records[event.stage]
                record.done[event.task] = event
                record.reused.discard(event.task)
                if event.measurements.get("reused"):
                    record.reused.add(event.task)
            case RunStarted():
                self.started = event
                self._retried = self._backups = 0
                for record in self.records.values():
                    record.current, record.reused = False, set(record.done)
            case ProgramStarted():
                self._program = event.program
                self.programs[event.program] = event
            case StagePlanned():
                self.records[event.stage] = StageRecord(event, self._program)
            case StageReused():
                self.records[event.stage].current = True
            case TasksUndone():
                record = self.records[event.stage]
                for task in event.tasks:
                    record.done.pop(task, None)
                    record.reused.discard(task)
                record.corrections += [event.saved] if event.saved else []
            case StagesReset():
                for stage in event.stages:
                    self.records.pop(stage, None)
            case StageDone():
                record = self.records[event.stage]
                record.tasks, record.partition_bytes = event.tasks, event.partition_bytes
            case Claimed(overwrite=True):
                self.overwritable.add(event.target)
            case Milestone():
                self.milestones[event.number :] = [] if event.label is None else [event.label]

    @property
    def stages(self) -> list[StageRecord]:
        return [record for record in self.records.values() if record.current]

    @property
    def counters(self) -> Counter[str]:
        return self._total(lambda done: done.counters)

    @property
    def warnings(self) -> Counter[str]:
        return self._total(lambda done: done.warnings)

    @property
    def bad_causes(self) -> Counter[str]:
        return self._total(lambda done: done.bad)

    @property
    def tasks(self) -> dict[str, int]:
        """Tasks done since the last resume and before it, and the extra attempts since."""
        done = sum(len(record.done) for record in self.stages)
        reused = sum(len(record.reused) for record in self.stages)
        return {
            "run": done - reused,
            "reused": reused,
            "retried": self._retried,
            "backup": self._backups,
        }

    def _total(self, counts: Callable[[TaskDone], Mapping[str, int]]) -> Counter[str]:
        total: Counter[str] = Counter()
        for record in self.stages:
            for done in record.done.values():
                total.update(counts(done))
        return total
