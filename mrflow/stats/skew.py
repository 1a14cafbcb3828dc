"""The stages of a job in; out, how unevenly its reducers were loaded, and which it waited for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from mrflow.runtime.events.ledger import StageRecord
from mrflow.runtime.events.types import TaskDone
from mrflow.stats.history import History
from mrflow.stats.keys import hot_key

# A reducer holds its job up if it outlasts the others by this long, and by this share of the job.
_NOTICEABLE_SECONDS = 0.5
_NOTICEABLE_SHARE = 0.25
_BLAMED_SHARE = 0.01  # A key with less of the reducer's records is not why it was last.


def reducer_skew(stages: Sequence[StageRecord]) -> dict[str, Any] | None:
    """Of the stage, or the round, that has the busiest reducer."""
    loads = [[task.records_in for task in tasks] for tasks in _reducers(stages)]
    if not loads:
        return None
    records = max(loads, key=max)
    mean = sum(records) / len(records)
    return {
        "reducers": len(records),
        "max_records": max(records),
        "mean_records": round(mean, 1),
        "ratio": round(max(records) / mean, 2) if mean else 1.0,
    }


def held_up(
    stages: Sequence[StageRecord], history: History, job_seconds: float
) -> dict[str, Any] | None:
    """The reducer that the job had to wait for, if there is one, with the key to blame."""

    def seconds(task: TaskDone) -> float:
        attempt = history.tries.get(task.attempt)
        return attempt.end - attempt.start if attempt else 0.0

    waits = []
    for tasks in _reducers(stages):
        last, *others = sorted(tasks, key=seconds, reverse=True)
        text, records, _ = next(iter(last.measurements["hot_keys"]), (None, 0, 0))
        runner_up = seconds(others[0]) if others else 0.0
        # An only reducer outlasts nobody, unless one key is why there are no others.
        if seconds(last) > 2 * runner_up and (others or 2 * records > last.records_in > 1):
            waits.append((seconds(last) - runner_up, last, text, records))
    waited = sum(wait[0] for wait in waits)
    if waited < max(_NOTICEABLE_SECONDS, _NOTICEABLE_SHARE * job_seconds):
        return None
    _, last, text, records = max(waits, key=lambda wait: wait[0])
    blamed = records >= max(2, _BLAMED_SHARE * last.records_in)
    return {
        "stage": last.stage,
        "task": last.task,
        "seconds": round(waited, 4),
        "task_records": last.records_in,
        "hot_key": hot_key(text, records) if blamed and text is not None else None,
    }


def _reducers(stages: Sequence[StageRecord]) -> Iterator[list[TaskDone]]:
    return (list(s.done.values()) for s in stages if s.plan.phase == "reduce" and s.done)
