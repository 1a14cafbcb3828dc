"""An optimized plan in, a program of stages out, with the MapReduce jobs that they make up."""

from mrflow.planner import nodes as n
from mrflow.planner.compiler import groups, joins, loops, rows, scalars, sorts
from mrflow.planner.compiler.assembly import assemble
from mrflow.planner.compiler.builder import Builder
from mrflow.planner.compiler.document import jobs_text
from mrflow.planner.compiler.drafts import Stream
from mrflow.planner.compiler.jobs import Job as Job
from mrflow.planner.compiler.jobs import find_jobs
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Plan
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.shuffle.job import Program


@frozen
class Compiled:
    program: Program
    kept: dict[str, tuple[str, ...]]  # The exchanges of each `Keep`, by its name.
    jobs: tuple[Job, ...]

    def __str__(self) -> str:
        return jobs_text(self.jobs, self.program)


def compile_plan(plan: Plan, prefix: str = "") -> Compiled:
    """`prefix` starts the names of its stages and exchanges."""
    builder = Builder(plan, prefix)
    for node in plan.nodes:
        builder.finished(node, _compile(node, builder))
    drafts = builder.in_order()
    jobs = find_jobs(drafts)
    kept = tuple(name for names in builder.kept.values() for name in names)
    parts = assemble(drafts, jobs, builder.loops)
    return Compiled(Program(parts, tuple(builder.publications), kept), builder.kept, jobs)


def _compile(node: Node, builder: Builder) -> Stream:
    match node:
        case n.Load():
            return []  # Each consumer asks the builder for a scan.
        case n.WithScalar():
            return scalars.with_scalar(node, builder)
        case n.RowWise():
            return rows.row_wise(node, builder)
        case n.Union():
            return builder.united(node.parts)
        case n.Group():
            return groups.group(node, builder)
        case n.Join():
            return joins.join(node, builder)
        case n.Sort():
            return sorts.sort(node, builder)
        case n.Limit():
            return sorts.limit(node, builder)
        case n.Rank():
            return sorts.rank(node, builder)
        case n.Window():
            from mrflow.planner.compiler.windows import window

            return window(node, builder)
        case n.Carried():
            return loops.carried(node, builder)
        case n.EachRound():
            return builder.inside(builder.stream(node.input), node.loop)
        case n.Repeat():
            return loops.repeat(node, builder)
        case n.AfterLoop():
            return loops.after_loop(node, builder)
        case n.Store():
            return rows.store(node, builder)
        case n.Keep():
            builder.kept[node.name] = builder.written(node.input)
            return []
    raise AssertionError(f"no way to compile {type(node).__name__}")
