"""Puts a tree of merges between many combining mappers and their reducers.

Each merge is a task that the cache keeps. So one new file among thousands costs a merge on each
level, and the reducers read a few states for each key.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.operators.aggregate.merging import Merged
from mrflow.runtime.operators.aggregate.reducer import GroupReducer
from mrflow.runtime.operators.scan.shuffled import Shuffled
from mrflow.runtime.operators.shuffle import Write
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.job import Loop, Pipeline, Program, Stage


def with_merge_trees(program: Program, tasks: Callable[[Stage], int]) -> Program:
    """`tasks` counts those of a stage that may be reused one by one."""
    readers = Counter(name for stage, _ in stages_in(program.parts) for name in stage.reads)
    writers = {name: s for s in program.parts if isinstance(s, Stage) for name in s.writes}
    writers = {name: stage for name, stage in writers.items() if readers[name] == 1}
    parts: list[Stage | Loop] = []
    for part in program.parts:
        parts += _fed(part, writers, tasks) if isinstance(part, Stage) else [part]
    return replace(program, parts=tuple(parts))


def _fed(stage: Stage, writers: dict[str, Stage], tasks: Callable[[Stage], int]) -> Iterator[Stage]:
    """A stage, after the merges that it reads from."""
    source = stage.source
    if not (isinstance(source, Shuffled) and isinstance(source.reducer, GroupReducer)):
        yield stage
        return
    tops = {name: name for name in source.reads}
    for name in source.reads:
        if not source.reducer.combined or (mapper := writers.get(name)) is None:
            continue
        write = next(step for step in mapper.pipeline.walk() if name in step.writes)
        assert isinstance(write, Write)
        count, level = tasks(mapper), 1
        while count > 2 * thresholds.merged_tasks:
            into = f"{name}m{level}"
            merged = Merged(tops[name], into, source.reducer.fold)
            steps = Pipeline((replace(write, exchange=into),))
            yield Stage(f"{stage.name}{into}", stage.job, "merge", merged, steps, mapper.repeatable)
            tops[name], count, level = into, count // thresholds.merged_tasks, level + 1
    yield replace(
        stage, source=replace(source, sides=(tuple(map(tops.__getitem__, source.reads)),))
    )
