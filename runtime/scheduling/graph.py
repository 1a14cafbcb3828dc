"""What the scheduler knows: each run of a stage, its tasks, and the exchanges between them.

A stage stays in the graph after its files are removed, so that they can be made again.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mrflow.runtime.io.base import Part
from mrflow.runtime.shuffle.context import Outcome
from mrflow.runtime.shuffle.files import Segment, Summary, Written
from mrflow.runtime.shuffle.job import Stage, TaskSplit


class Offer(NamedTuple):
    """The outcome that a task puts forward. One from before a resume may lack files."""

    attempt: str
    outcome: Outcome
    gone: frozenset[str] = frozenset()  # The exchanges whose files are missing.
    whole: bool = True  # Whether its stored parts and kept bad records are there.


class Saved(NamedTuple):
    """What a stage had done before a resume."""

    pieces: list[TaskSplit]
    offers: Iterable[tuple[int, Offer]]


class Winner(NamedTuple):
    """What is kept of an accepted outcome. It holds nothing per partition."""

    attempt: str
    runs: Mapping[str, tuple[Segment, ...]]
    rows: Mapping[str, int]
    parts: Mapping[str, Part]
    read: Mapping[str, int]
    bad: int

    @staticmethod
    def of(offer: Offer) -> Winner:
        outcome = offer.outcome
        return Winner(
            offer.attempt,
            {name: written.runs for name, written in outcome.written.items()},
            {name: written.rows for name, written in outcome.written.items()},
            outcome.parts,
            outcome.measurements.read_records,
            outcome.bad.causes.total(),
        )


class Task:
    __slots__ = ("isolated", "losses", "number", "offer", "queued", "running", "setbacks", "winner")

    def __init__(self, number: int) -> None:
        self.number = number
        self.queued = True  # It needs an attempt, now or after a pause.
        self.running: tuple[RunningAttempt, ...] = ()
        self.offer: Offer | None = None  # Waiting for the tasks before it.
        self.winner: Winner | None = None
        self.setbacks = 0
        self.losses = 0
        self.isolated = False


class RunningAttempt:
    """An attempt that an executor has, and has not yet answered for."""

    def __init__(self, name: str, run: StageRun, task: Task, backup: bool) -> None:
        self.name = name
        self.run = run
        self.task = task
        self.backup = backup
        self.weight = run.stage.source.weight(run.pieces[task.number])
        self.listings = {name: exchange.listing for name, exchange in run.inputs.items()}
        self.started: float | None = None
        self.stalled = False
        self.moved: float | None = None  # When it last reported progress.
        self.longest_pause = 0.0  # Between two such reports.
        self.wanted = True
        self.timeout: str | None = None  # Where it hung, if that is why it is not wanted.


class Exchange:
    def __init__(self, name: str, writer: StageRun) -> None:
        self.name = name
        self.writer = writer
        self.readers: list[StageRun] = []
        self.holders: set[object] = set()  # Whatever may yet read it.
        self.listing: str | None = None
        self.verdict: bool | None = None  # Whether it had a row, if a loop has acted on that.
        self.clear()

    def clear(self) -> None:
        self.gone: set[int] = set()  # The tasks whose files are removed or lost.
        self.rows = self.partitions = 0
        self._task_bytes: dict[int, int] = {}
        self._task_checksums: dict[int, int] = {}
        self._sizes = 0

    def add(self, task: int, written: Written) -> None:
        # The sizes of all partitions are the 64-bit digits of one number, and so are added at once.
        # That is the only work per map that grows with the number of reducers.
        self._sizes += int.from_bytes(written.partition_bytes, sys.byteorder)
        self.partitions = len(written.partition_bytes)
        self.rows += written.rows
        self._task_bytes[task] = written.bytes
        self._task_checksums[task] = written.runs[-1].checksum if written.runs else 1

    def free(self) -> list[Segment]:
        """The runs that can now be removed."""
        runs = [run for run in self.runs() if run.task not in self.gone]
        self.gone.update(run.task for run in runs)
        self._sizes = 0
        return runs

    def summary(self) -> Summary:
        sizes = array("Q", self._sizes.to_bytes(8 * self.partitions, sys.byteorder))
        return Summary(self.rows, sizes.tolist(), self._task_bytes, self._task_checksums)

    def runs(self) -> list[Segment]:
        winners = (task.winner for task in self.writer.tasks)
        return [run for winner in winners if winner for run in winner.runs[self.name]]


class StageRun:
    """A stage, in one round of each loop around it."""

    def __init__(
        self, stage: Stage, rounds: tuple[int, ...], inputs: dict[str, Exchange], order: int
    ) -> None:
        self.stage = stage
        self.rounds = rounds
        self.id = stage.name + "".join(f".r{number}" for number in rounds)
        self.order = order  # Later than all that it reads from.
        self.inputs = inputs
        self.outputs = {name: Exchange(name, self) for name in stage.writes}
        self.in_order = stage.source.guesses or stage.enough is not None
        # What other attempts read again: a step's side, and what is the same in every round.
        self.reread = tuple(
            name
            for name, exchange in inputs.items()
            if name not in stage.source.reads or len(exchange.writer.rounds) < len(rounds)
        )
        self.plan([])

    def plan(self, pieces: list[TaskSplit]) -> None:
        """Starts afresh. Without pieces, it is yet to be planned."""
        self.pieces = pieces
        self.tasks = [Task(number) for number in range(len(pieces))]
        self.queue = list(range(len(pieces)))  # A heap. It may name tasks that are not `queued`.
        self.boundaries: list[Any] = []  # Of the first tasks, which have passed review.
        self.open = len(pieces)  # Tasks without a winner.
        self.redoing: set[int] = set()  # Tasks with a winner that lacks files.
        self.rows = 0
        for exchange in self.outputs.values():
            exchange.clear()

    @property
    def decided(self) -> bool:
        return bool(self.pieces) and not self.open

    @property
    def complete(self) -> bool:
        return self.decided and not self.redoing

    @property
    def can_run(self) -> bool:
        return all(exchange.writer.complete for exchange in self.inputs.values())

    def describe(self, task: Task) -> str:
        rounds = f" in round {'.'.join(map(str, self.rounds))}" if self.rounds else ""
        return f"{self.stage.phase} task {task.number} of job {self.stage.job}{rounds}"


class Holds:
    """Who needs which exchange, and for which exchanges that has changed."""

    def __init__(self) -> None:
        self.changed: dict[Exchange, None] = {}

    def take(self, holder: object, exchanges: Iterable[Exchange]) -> None:
        for exchange in exchanges:
            exchange.holders.add(holder)
            self.changed[exchange] = None

    def release(self, holder: object, exchanges: Iterable[Exchange]) -> None:
        for exchange in exchanges:
            exchange.holders.discard(holder)
            self.changed[exchange] = None


def downstream(exchanges: Iterable[Exchange]) -> list[StageRun]:
    """Every stage that depends on these exchanges, earliest first."""
    found: set[StageRun] = set()
    pending = list(exchanges)
    while pending:
        for reader in pending.pop().readers:
            if reader not in found:
                found.add(reader)
                pending += reader.outputs.values()
    return sorted(found, key=lambda run: run.order)
