"""The winning tasks of a program in, the figures of each of its jobs out.

A job in a loop is one job: its totals are over all rounds, and its worst key is of any one round.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mrflow.runtime.events.ledger import StageRecord
from mrflow.runtime.events.types import ProgramStarted, TaskDone
from mrflow.stats.history import History
from mrflow.stats.keys import key_figures
from mrflow.stats.skew import held_up, reducer_skew


def job_figures(program: ProgramStarted, history: History) -> Iterator[dict[str, Any]]:
    by_job: dict[int, list[StageRecord]] = defaultdict(list)
    # A shuffle is often written by the stage that reduces for the job before it.
    records_out: Counter[str] = Counter()
    bytes_out: Counter[str] = Counter()
    writers: dict[str, dict[StageRecord, None]] = defaultdict(dict)
    for stage in history.ledger.stages:
        if stage.program == program.program:
            by_job[stage.plan.job].append(stage)
            for task in stage.done.values():
                for exchange, (records, size) in task.written.items():
                    records_out[exchange] += records
                    bytes_out[exchange] += size
                    writers[exchange][stage] = None
    steps = {stage["name"]: stage["steps"] for stage in program.stages}
    places = {s["name"]: {k: s.get(k) for k in ("script", "line")} for s in program.stages}
    for number, planned in enumerate(program.about.get("jobs", ()), 1):
        exchanges = planned["exchanges"]
        stages = by_job[number]
        # What a sample reads is read again in full.
        working = [stage for stage in stages if stage.plan.phase != "sample"]
        tasks = _tasks(working)
        seconds = _seconds(_tasks(stages), history)
        yield {
            "step": program.program,
            **planned["plan"],
            "rounds": len({tuple(stage.plan.rounds) for stage in stages}),
            "seconds": seconds,
            "input_bytes": _total(tasks, "input_bytes"),
            "input_records": _total(tasks, "input_records"),
            "shuffle_records": sum(records_out[name] for name in exchanges),
            "shuffle_bytes": sum(bytes_out[name] for name in exchanges),
            "spilled_bytes": _total(tasks, "spilled_bytes"),
            "combiner_stepped_aside": _total(tasks, "stepped_aside"),
            **key_figures(
                working,
                {name: writers[name].keys() for name in exchanges},
                batched=planned["plan"]["reducer"] == "batched",
                places=places,
            ),
            "sequential": {
                "bytes": sum(map(_bytes_in_and_out, tasks)),
                "cpu_seconds": round(_total(_tasks(stages), "cpu_seconds"), 6),
            },
            "cpu_seconds": _cpu_by_phase(stages),
            "skew": reducer_skew(working),
            "held_up": held_up(working, history, seconds),
            "operators": _operators(working, steps),
            "tasks": [_task(stage, t, history) for stage in stages for t in _tasks([stage])],
        }


def _tasks(stages: Iterable[StageRecord]) -> list[TaskDone]:
    return [stage.done[number] for stage in stages for number in sorted(stage.done)]


def _total(tasks: Iterable[TaskDone], measurement: str) -> Any:
    return sum(task.measurements[measurement] for task in tasks)


def _bytes_in_and_out(task: TaskDone) -> int:
    read = task.measurements["input_bytes"] + sum(task.measurements["read_bytes"].values())
    return int(read + sum(size for _, size in (*task.written.values(), *task.stored.values())))


def _seconds(tasks: Iterable[TaskDone], history: History) -> float:
    """The time during which any of the tasks ran."""
    total = reached = 0.0
    tries = (history.tries[task.attempt] for task in tasks if task.attempt in history.tries)
    for start, end in sorted((each.start, each.end) for each in tries):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return round(total, 4)


def _cpu_by_phase(stages: Iterable[StageRecord]) -> dict[str, float]:
    phases = {"map": 0.0, "shuffle": 0.0, "reduce": 0.0}
    for stage in stages:
        shuffle = _total(stage.done.values(), "shuffle_cpu_seconds")
        own = _total(stage.done.values(), "cpu_seconds") - shuffle
        phases["shuffle"] += shuffle
        phases["reduce" if stage.plan.phase in ("merge", "reduce") else "map"] += max(0.0, own)
    return {phase: round(seconds, 6) for phase, seconds in phases.items()}


def _operators(
    stages: Iterable[StageRecord], steps: Mapping[str, Sequence[Mapping[str, Any]]]
) -> list[dict[str, Any]]:
    rows: Counter[tuple[str, int]] = Counter()
    for stage in stages:
        for task in stage.done.values():
            for index, count in enumerate(task.measurements["step_rows"]):
                rows[stage.plan.name, index] += count
    return [
        {"stage": name, **steps[name][index], "records_in": count}
        for (name, index), count in rows.items()
    ]


def _task(stage: StageRecord, task: TaskDone, history: History) -> dict[str, Any]:
    attempt = history.tries.get(task.attempt)
    return {
        "stage": task.stage,
        "phase": stage.plan.phase,
        "task": task.task,
        "worker": attempt and attempt.started.worker,
        "seconds": attempt and round(attempt.end - attempt.start, 4),
        "cpu_seconds": round(task.measurements["cpu_seconds"], 6),
        "records_in": task.records_in,
        "records_out": sum(rows for rows, _ in (*task.written.values(), *task.stored.values())),
        "bad_records": sum(task.bad.values()),
        "counters": task.counters,
    }
