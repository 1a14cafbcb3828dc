"""The events of a run. Each holds only JSON values, so it is the same live and read from a log.

A stage in a loop runs once per round, so `stage` is an id that includes the rounds, and `name` is
the stage's name in its program. Fields called `saved` hold pickles, which only a resume opens.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

SOURCE = ""  # In measurements, stands for a task's source among the names of exchanges and sinks.


class RunStarted(NamedTuple):
    """The first event of a log. Each resume appends another."""

    version: int  # Of the log's format.
    run: str
    script: str
    identity: str  # A digest of the script's text and parameters.
    folder: str  # The current one.
    work: str
    resumed: bool


class ScriptPlanned(NamedTuple):
    """The actions that the run will take in turn, so that a page can show what is still to come."""

    # For each: `kind` ("compute", "command" or "print"), `text`, and its `script` and `line`.
    actions: list[dict[str, Any]]


class ActionStarted(NamedTuple):
    """The run has reached this action of `ScriptPlanned`, and so those before it are done."""

    action: int  # From 0.


class ProgramStarted(NamedTuple):
    program: int  # From 1.
    settings: dict[str, Any]
    executor: str
    # For each: name, job, phase, source with its script and line, steps (text, script, line),
    # reads, writes, loops and their limits. A log of format 1 has no limits, and places only steps.
    stages: list[dict[str, Any]]
    versions: dict[str, str]
    fingerprints: dict[str, dict[str, Any]]  # By stage name.
    about: dict[str, Any]  # The caller's own.


class StagePlanned(NamedTuple):
    stage: str
    name: str
    job: int
    phase: str
    rounds: list[int]  # Of the loops around it, outermost first, each from 1.
    tasks: int
    after: list[str]  # The stages that it reads from.
    saved: str


class StageReused(NamedTuple):
    """A resumed run has taken up a stage's plan, and the tasks that were done."""

    stage: str
    tasks: int


class AttemptStarted(NamedTuple):
    attempt: str
    stage: str
    task: int
    worker: str
    backup: bool
    retry: bool  # An earlier attempt failed, or its output was lost.


class AttemptProgress(NamedTuple):
    """How far a running attempt is. The figures are totals, and replace its earlier ones."""

    attempt: str
    records: int  # Taken from its source.
    input_bytes: int  # Of files, as far as it has read them.
    calls: int = 0  # Of the user's Python functions, which may be slow within one batch.
    bad: int = 0


class AttemptEnded(NamedTuple):
    attempt: str
    status: str  # "succeeded", "failed", "died", "timed out" or "superseded".
    cpu_seconds: float
    error: str | None
    counters: dict[str, int]
    bad: dict[str, int] | None = None  # By cause. A failed attempt has no `TaskDone` to tell them.


class TaskDone(NamedTuple):
    """The task's winner so far. It replaces any earlier one."""

    stage: str
    task: int
    attempt: str
    counters: dict[str, int]
    warnings: dict[str, int]
    bad: dict[str, int]  # By cause.
    python: dict[str, list[float]]  # Calls and CPU seconds, by function.
    measurements: dict[str, Any]  # The log of an earlier release lacks the newer ones.
    written: dict[str, list[int]]  # Rows and bytes, by exchange.
    stored: dict[str, list[int]]  # The same, by sink.
    saved: str

    @property
    def records_in(self) -> int:
        read = self.measurements["read_records"]
        return int(self.measurements["input_records"] + sum(read.values()))


class TasksUndone(NamedTuple):
    """These tasks count for nothing. If they are to run again, `saved` has their new pieces."""

    stage: str
    tasks: list[int]
    reason: str
    saved: str | None


class StagesReset(NamedTuple):
    """These stages are forgotten, plans and all."""

    stages: list[str]
    reason: str


class StageDone(NamedTuple):
    stage: str
    tasks: int  # Fewer than planned, if the first ones wrote enough.
    partition_bytes: dict[str, list[int]]  # By exchange.


class RoundDone(NamedTuple):
    loop: str
    rounds: list[int]
    last: bool


class Claimed(NamedTuple):
    target: str
    overwrite: bool


class Published(NamedTuple):
    target: str
    rows: int


class Milestone(NamedTuple):
    """Step `number` of those that a resume must not repeat; without a label, it is not done.

    Either way, it cancels the steps that an earlier try took after it.
    """

    number: int
    label: str | None


class ProgramDone(NamedTuple):
    program: int


class Notice(NamedTuple):
    """Something that the user should hear at once."""

    text: str


class RunEnded(NamedTuple):
    status: str  # "succeeded", "failed" or "interrupted".
    error: str | None


Event = (
    RunStarted
    | ScriptPlanned
    | ActionStarted
    | ProgramStarted
    | StagePlanned
    | StageReused
    | AttemptStarted
    | AttemptProgress
    | AttemptEnded
    | TaskDone
    | TasksUndone
    | StagesReset
    | StageDone
    | RoundDone
    | Claimed
    | Published
    | Milestone
    | ProgramDone
    | Notice
    | RunEnded
)

Listener = Callable[[float, Event], None]  # It gets the Unix time too.
