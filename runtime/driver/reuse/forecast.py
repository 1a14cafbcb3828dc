"""Tells which tasks of a program a run would take from the cache, without running any."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from mrflow.runtime.driver.reuse.tasks import Reuse
from mrflow.runtime.fs.cache import Cache
from mrflow.runtime.io.files.input import FileSplit
from mrflow.runtime.scheduling.scheduler import Scheduler
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.context import Settings
from mrflow.runtime.shuffle.job import Program


class Forecast(NamedTuple):
    job: int
    phase: str
    reused: int
    tasks: int | None  # None while that depends on tasks that have to run first.
    reason: str | None  # Why the rest would run.

    def __str__(self) -> str:
        share = "nothing" if self.tasks is None else f"{self.reused:,} of {self.tasks:,} tasks"
        return f"job {self.job}, {self.phase}: {share} reused" + (
            f"; {self.reason}" if self.reason else ""
        )


def forecast(cache: Cache, program: Program, settings: Settings) -> Iterator[Forecast]:
    reuse = Reuse(cache, program, settings, notify=None)
    scheduler = Scheduler(reuse.program, reuse.settings, map(str, count()), cut=reuse.cut)
    scheduler.begin()
    reused: Counter[str] = Counter()
    missed: dict[str, list[object]] = {}
    while launch := scheduler.launch(0.0):
        if (outcome := reuse.find(launch)) is None:
            missed.setdefault(launch.stage.name, []).append(launch.attempt.piece)
        else:
            reused[launch.stage.name] += 1
            scheduler.reused(launch.attempt.name, outcome)
    for stage, _ in stages_in(reuse.program.parts):
        rest, found = missed.get(stage.name, []), reused[stage.name]
        reason = reuse.key_of(stage).obstacle
        if reason is None and not rest and not found:
            reason = "it reads what other tasks have yet to write"
        elif reason is None and rest and found and isinstance(rest[0], FileSplit):
            more = f" and {len(rest) - 1:,} more splits" if rest[1:] else ""
            reason = f"new or changed: {rest[0]}{more}"
        elif reason is None and rest and stage.phase == "merge":
            reason = "the states that they merge are new to the cache"
        elif reason is None and rest:
            reason = "its statements, code, parameters, schema or inputs are new to the cache"
        yield Forecast(stage.job, stage.phase, found, found + len(rest) or None, reason)
