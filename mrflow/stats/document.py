"""A run's history in, the document of `--stats` and `Run.stats` out. docs/cli.md lists its keys."""

from __future__ import annotations

from collections import Counter
from typing import Any

from mrflow.stats.history import History
from mrflow.stats.jobs import job_figures

VERSION = 1


def statistics(history: History) -> dict[str, Any]:
    """A run that failed or is still going has the figures of the tasks that are done."""
    ledger, started = history.ledger, history.ledger.started
    jobs = [job for program in history.programs for job in job_figures(program, history)]
    return {
        "version": VERSION,
        "run": started.run if started else None,
        "script": started.script if started else None,
        "status": history.ended.status if history.ended else "unfinished",
        "error": history.ended.error if history.ended else None,
        "seconds": round(history.latest - history.start, 4),
        "jobs": [{"number": number, **job} for number, job in enumerate(jobs, 1)],
        "outputs": [{"target": name, "records": n} for name, n in history.published.items()],
        "counters": dict(sorted(ledger.counters.items())),
        "bad_records": history.bad_causes.total(),
        "bad_record_causes": dict(history.bad_causes.most_common()),
        "warnings": dict(ledger.warnings.most_common()),
        "tasks": ledger.tasks,
        "workers": _workers(history),
        "locality": _locality(history),
        "python": _functions(history),
    }


def _locality(history: History) -> dict[str, Any]:
    """Of the intermediate rows that a cluster's tasks read from an object store."""
    done = [task.measurements for stage in history.ledger.stages for task in stage.done.values()]
    local, remote = (sum(m.get(key, 0) for m in done) for key in ("local_bytes", "remote_bytes"))
    share = round(local / (local + remote), 4) if local + remote else None
    return {"local_bytes": local, "remote_bytes": remote, "local_share": share}


def _functions(history: History) -> list[dict[str, Any]]:
    """The user's own, the costliest first."""
    totals: dict[str, tuple[float, float]] = {}
    for stage in history.ledger.stages:
        for task in stage.done.values():
            for name, (calls, seconds) in task.python.items():
                before = totals.get(name, (0, 0.0))
                totals[name] = (before[0] + calls, before[1] + seconds)
    return [
        {"function": name, "calls": calls, "cpu_seconds": round(seconds, 6)}
        for name, (calls, seconds) in sorted(totals.items(), key=lambda pair: -pair[1][1])
    ]


def _workers(history: History) -> dict[str, dict[str, Any]]:
    """Every attempt counts here, also one that failed or lost to its backup."""
    workers: dict[str, dict[str, Any]] = {}
    for attempt in history.tries.values():
        idle = {"attempts": Counter(), "cpu_seconds": 0.0, "counters": Counter()}
        worker = workers.setdefault(attempt.started.worker, idle)
        worker["attempts"][attempt.ended.status if attempt.ended else "unfinished"] += 1
        if attempt.ended:
            worker["cpu_seconds"] = round(worker["cpu_seconds"] + attempt.ended.cpu_seconds, 6)
            worker["counters"].update(attempt.ended.counters)
    return workers
