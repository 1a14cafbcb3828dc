"""Makes a stage of each fragment of a physical plan, and gathers those of each loop."""

from collections import defaultdict
from collections.abc import Sequence

from mrflow.planner.compiler.jobs import Job
from mrflow.planner.physical.fragments import Fragment, PhysicalPlan, Tree
from mrflow.planner.physical.operators import ByKey, source_of
from mrflow.planner.properties.loops import NO_LOOP
from mrflow.runtime.operators.sequence import Rank, Take
from mrflow.runtime.operators.shuffle import Write, WriteByRange
from mrflow.runtime.operators.sort.top_n import TopN
from mrflow.runtime.shuffle.job import Loop, Pipeline, Stage


def assemble(plan: PhysicalPlan, jobs: Sequence[Job]) -> tuple[Stage | Loop, ...]:
    """A loop takes the place of its last stage."""
    job_of = {fragment: job.number for job in jobs for fragment in job.fragments}
    bodies: dict[int, list[Stage | Loop]] = defaultdict(list)
    left = {number: set(loop.fragments) for number, loop in plan.loops.items()}
    for fragment in plan.fragments:
        bodies[number := fragment.loop].append(_stage(fragment, job_of[fragment]))
        while number != NO_LOOP:
            loop = plan.loops[number]
            left[number].remove(fragment)
            if not left[number]:
                body = tuple(bodies[number])
                whole = Loop(loop.name, body, loop.carries, loop.limit, loop.until, loop.site)
                bodies[loop.parent].append(whole)
            number = loop.parent
    return tuple(bodies[NO_LOOP])


def _stage(fragment: Fragment, job: int) -> Stage:
    source, pipeline = source_of(fragment.operators), _pipeline(fragment.tree())
    volatile = fragment.phase == "sample" or any(operator.volatile for operator in fragment.work)
    repeatable = not (volatile or _varies(fragment, pipeline))
    return Stage(fragment.name, job, fragment.phase, source, pipeline, repeatable, fragment.enough)


def _pipeline(tree: Tree) -> Pipeline:
    steps = tuple(operator.step() for operator in tree.line)
    return Pipeline(steps, tuple(map(_pipeline, tree.branches)))


def _varies(fragment: Fragment, pipeline: Pipeline) -> bool:
    """Whether a second attempt could put a row elsewhere.

    Groups and joins give their rows in no fixed order and their sums with no fixed rounding, which
    shows in a later step that goes by position, or in a shuffle after a reducer.
    """
    steps = list(pipeline.walk())
    if fragment.phase == "reduce" or any(isinstance(each, ByKey) for each in fragment.work):
        return any(step.writes for step in steps)
    by_position = (isinstance(s, Take | Rank | TopN | WriteByRange) for s in steps)
    unpartitioned = (type(step) is Write for step in steps)
    return any(step.regroups for step in steps) and (any(by_position) or any(unpartitioned))
