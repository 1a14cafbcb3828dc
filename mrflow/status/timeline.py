"""A run's history in, all that the page draws out, as JSON values.

Whatever changes during a run carries its time, in seconds from the start, so that the page can show
any moment. `assets/moment.js` reads this.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from os.path import basename
from typing import Any

from mrflow.display.text import harmless, one_line
from mrflow.runtime.events.ledger import StageRecord
from mrflow.runtime.events.types import ProgramStarted, TaskDone
from mrflow.runtime.fs.storage import redacted
from mrflow.stats.document import statistics
from mrflow.stats.history import History

_LONGEST_ERROR = 4000
_FIGURES = ("rounds", "shuffle", "combiner", "reducer", "lines", "skew", "cpu_seconds")
_COMPLEXITY = ("key", "mapper", "sequential", "estimates")


def film(history: History, status: str, now: float | None = None) -> dict[str, Any]:
    """`status` stands if the log has no ending. `now` is the Unix time, if the run is going on."""
    stats = statistics(history)
    jobs = [job for program in history.programs for job in _outlines(program, history)]
    shuffled = {name for job in jobs for name in job["exchanges"]}
    stages = history.ledger.stages
    going = bool(history.start) and not history.ended and status == "running"
    return {
        "run": stats["run"],
        "script": one_line(stats["script"] or ""),
        "status": history.ended.status if history.ended else status,
        "error": _error(stats["error"]),
        "started": history.start,
        "seconds": _at(now, history) if now and going else stats["seconds"],
        "open_ended": not history.ended and not (now and going),  # Its log stops short of its end.
        "actions": [
            [each["kind"], one_line(each["text"]), _place(each), time and _at(time, history)]
            for each, time in zip_longest(history.actions, history.reached[: len(history.actions)])
        ],
        "fatal_bad": _counts(history.bad_causes - history.ledger.bad_causes),
        "notices": [harmless(redacted(text)) for text in history.notices],
        "outputs": [[one_line(name), rows] for name, rows in history.published.items()],
        "python": [each | {"function": one_line(each["function"])} for each in stats["python"]],
        "jobs": [job | _figures(each) for job, each in zip(jobs, stats["jobs"], strict=True)],
        "stages": [_stage(stage, shuffled, history) for stage in stages],
        "attempts": list(_attempts(history)),
    }


def _outlines(program: ProgramStarted, history: History) -> Iterator[dict[str, Any]]:
    """Each job's stages, and the stages that those read from."""
    writers = {name: stage["name"] for stage in program.stages for name in stage["writes"]}
    after = {s["name"]: {writers[x] for x in s["reads"] if x in writers} for s in program.stages}
    # What a loop carries has no one writer, so the stages as they ran tell the rest.
    records = history.ledger.records
    for record in records.values():
        if record.plan.name in after:
            after[record.plan.name] |= {
                records[stage].plan.name for stage in record.plan.after if stage in records
            }
    for number, job in enumerate(program.about.get("jobs", ()), 1):
        stages = [stage for stage in program.stages if stage["job"] == number]
        yield {
            "step": program.program,
            "exchanges": job["exchanges"],
            "after": sorted(set().union(*(after[stage["name"]] for stage in stages))),
            "stages": [
                {
                    "name": stage["name"],
                    "phase": stage["phase"],
                    "source": one_line(stage["source"]),
                    "looped": bool(stage["loops"]),
                    "limits": stage.get("limits", []),
                }
                for stage in stages
            ],
        }


def _figures(job: Mapping[str, Any]) -> dict[str, Any]:
    last = job["held_up"]
    blamed = last and last["hot_key"]
    return {
        **{name: job[name] for name in ("number", *_FIGURES, *_COMPLEXITY)},
        "hot_keys": [[one_line(k["text"]), k["records"], _place(k)] for k in job["hot_keys"]],
        "held_up": last and [last["seconds"], blamed and one_line(blamed["text"])],
        "operators": [[_place(o), one_line(o["text"]), o["records_in"]] for o in job["operators"]],
    }


def _stage(stage: StageRecord, shuffled: set[str], history: History) -> dict[str, Any]:
    return {
        "id": stage.plan.stage,
        "name": stage.plan.name,
        "rounds": stage.plan.rounds,
        "tasks": stage.tasks,
        "planned": _at(history.planned.get(stage.plan.stage, 0.0), history),
        "partitions": {x: sizes for x, sizes in stage.partition_bytes.items() if x in shuffled},
        "done": [_winner(task, stage, shuffled, history) for task in stage.done.values()],
    }


def _winner(task: TaskDone, stage: StageRecord, shuffled: set[str], history: History) -> list[Any]:
    attempt = history.tries.get(task.attempt)
    counts = (task.counters, task.bad, task.warnings)
    return [
        _at(attempt.end if attempt else 0.0, history),
        0 if stage.plan.phase == "sample" else task.measurements["input_bytes"],
        sum(size for name, (_, size) in task.written.items() if name in shuffled),
        task.measurements.get("source_records", 0),  # Format 1 lacks it.
        *map(_counts, counts),
    ]


def _counts(counts: Mapping[str, int]) -> list[list[str]]:
    """As text, since a number of JavaScript's would round one past 2^53."""
    return [[one_line(name), str(count)] for name, count in counts.items()]


def _place(thing: Mapping[str, Any]) -> str:
    return f"{one_line(basename(thing['script']))}:{thing['line']}" if thing.get("line") else ""


def _attempts(history: History) -> Iterator[list[Any]]:
    """Those since the last resume."""
    for attempt in history.tries.values():
        started, ended = attempt.started, attempt.ended
        if attempt.start >= history.start:
            yield [
                started.stage,
                started.task,
                one_line(started.worker),
                "backup" if started.backup else "retry" if started.retry else "",
                _at(attempt.start, history),
                ended and _at(attempt.end, history),
                ended and ended.status,
                ended and _error(ended.error),
                [[_at(time, history), *figures[1:]] for time, figures in attempt.progress],
            ]


def _at(time: float, history: History) -> float:
    """What was done before a resume is there from the start."""
    return max(0.0, round(time - history.start, 4))


def _error(text: str | None) -> str | None:
    if text is not None and len(text := redacted(text)) > _LONGEST_ERROR:
        # A traceback says the most at its two ends.
        text = f"{text[: _LONGEST_ERROR // 2]}\n...\n{text[-_LONGEST_ERROR // 2 :]}"
    return text and harmless(text)
