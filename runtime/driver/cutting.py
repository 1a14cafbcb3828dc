"""Cuts a stage that calls a Python function finer than its bytes alone would have it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mrflow.runtime.driver.fingerprints import codes_in
from mrflow.runtime.scheduling.results import Cut
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.context import Settings
from mrflow.runtime.shuffle.files import Summary
from mrflow.runtime.shuffle.job import Program, Stage, TaskSplit

_TASKS_PER_WORKER = 8


def calls_per_row(stage: Stage) -> bool:
    """Whether more tasks would finish its calls sooner."""
    return not (stage.repeatable or stage.ends_early) and any(c.divides for c in codes_in(stage))


def cutter(program: Program, cut: Cut) -> Cut:
    slow = {stage.name for stage, _ in stages_in(program.parts) if calls_per_row(stage)}

    def finely(
        stage: Stage, exchanges: Mapping[str, Summary], settings: Settings
    ) -> Sequence[TaskSplit]:
        if stage.name in slow and settings.slots > 1 and not settings.split_size_given:
            size = sum(each.size() or 0 for each in stage.source.inputs)
            size += sum(exchanges[name].bytes for name in stage.source.reads)
            share = -(-size // (_TASKS_PER_WORKER * settings.slots)) or settings.split_size
            settings = replace(settings, split_size=min(settings.split_size, share))
        return cut(stage, exchanges, settings)

    return finely
