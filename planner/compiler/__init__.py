"""A physical plan in, a program of stages out, with the MapReduce jobs that they make up."""

from mrflow.planner.compiler.assembly import assemble
from mrflow.planner.compiler.document import Remark, jobs_text
from mrflow.planner.compiler.jobs import Job as Job
from mrflow.planner.compiler.jobs import find_jobs
from mrflow.planner.nodes import Node
from mrflow.planner.optimizer import Tuning, optimize
from mrflow.planner.physical import physical_plan
from mrflow.planner.plan import Plan
from mrflow.planner.spellings import spellings
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import spelling
from mrflow.runtime.shuffle.job import Program


@frozen
class Compiled:
    optimized: Plan
    program: Program
    kept: dict[str, tuple[str, ...]]  # The exchanges of each `Keep`, by its name.
    jobs: tuple[Job, ...]

    @property
    def nodes(self) -> list[Node]:
        """Those of the optimized plan, and those that its operators made up."""
        made_up = (operator.logical for job in self.jobs for operator in job.work)
        return list(dict.fromkeys([*self.optimized.nodes, *made_up]))

    def text(self, remark: Remark = lambda _: "") -> str:
        with spelling(spellings(self.nodes)):
            return jobs_text(self.jobs, self.program, remark)

    __str__ = text


def compile_plan(plan: Plan, tuning: Tuning, prefix: str = "") -> Compiled:
    """Takes a plan as written all the way."""
    return compile_optimized(optimize(plan, tuning), tuning, prefix)


def compile_optimized(optimized: Plan, tuning: Tuning, prefix: str) -> Compiled:
    """`prefix` starts the names of stages and exchanges."""
    physical = physical_plan(optimized, tuning, prefix)
    jobs = find_jobs(physical.fragments)
    kept = tuple(name for names in physical.kept.values() for name in names)
    program = Program(assemble(physical, jobs), physical.publications, kept)
    return Compiled(optimized, program, physical.kept, jobs)
