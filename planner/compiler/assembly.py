"""Finished drafts in, the stages and loops of a program out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mrflow.planner.compiler.builder import LoopDraft
from mrflow.planner.compiler.drafts import Cursor, StageBuilder
from mrflow.planner.compiler.jobs import Job
from mrflow.planner.nodes import Group, Window
from mrflow.planner.properties.loops import NO_LOOP
from mrflow.runtime.operators.sequence import Rank, Take
from mrflow.runtime.operators.shuffle import Write, WriteByRange
from mrflow.runtime.operators.sort.top_n import TopN
from mrflow.runtime.shuffle.job import Loop, Pipeline, Stage


def assemble(
    drafts: Sequence[StageBuilder], jobs: Sequence[Job], loops: Mapping[int, LoopDraft]
) -> tuple[Stage | Loop, ...]:
    """The drafts come after those that they wait for. A loop takes the place of its last one."""
    job_of = {name: job.number for job in jobs for name in job.stages}
    bodies: dict[int, list[Stage | Loop]] = defaultdict(list)
    left = {number: set(loop.drafts) for number, loop in loops.items()}
    for draft in drafts:
        pipeline = _pipeline(draft.root)
        repeatable = not (draft.volatile or draft.phase == "sample" or _varies(draft, pipeline))
        job = job_of[draft.name]
        stage = Stage(
            draft.name, job, draft.phase, draft.source, pipeline, repeatable, draft.enough
        )
        bodies[number := draft.loop].append(stage)
        while number != NO_LOOP:
            loop = loops[number]
            left[number].remove(draft)
            if not left[number]:
                body = tuple(bodies[number])
                whole = Loop(loop.name, body, loop.carries, loop.limit, loop.until, loop.site)
                bodies[loop.parent].append(whole)
            number = loop.parent
    return tuple(bodies[NO_LOOP])


def _pipeline(tip: Cursor) -> Pipeline:
    steps = [] if tip.step is None else [tip.step]
    while len(tip.children) == 1:
        tip = tip.children[0]
        steps += [] if tip.step is None else [tip.step]
    return Pipeline(tuple(steps), tuple(map(_pipeline, tip.children)))


def _varies(draft: StageBuilder, pipeline: Pipeline) -> bool:
    """Whether a second attempt could put a row elsewhere.

    Groups and joins give their rows in no fixed order and their sums with no fixed rounding, which
    shows in a later step that goes by position, or in a shuffle after a reducer.
    """
    steps = list(pipeline.walk())
    if draft.phase == "reduce" or any(isinstance(node, Group | Window) for node in draft.nodes):
        return any(step.writes for step in steps)
    by_position = (isinstance(s, Take | Rank | TopN | WriteByRange) for s in steps)
    unpartitioned = (type(step) is Write for step in steps)
    return any(step.regroups for step in steps) and (any(by_position) or any(unpartitioned))
