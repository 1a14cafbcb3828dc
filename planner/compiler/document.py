"""Jobs in, what the plan says of them out: as text or data, for `explain` and statistics."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mrflow.planner.compiler.jobs import Job
from mrflow.planner.physical.fragments import Tree
from mrflow.planner.physical.operators import Operator
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.job import Program

Remark = Callable[[Operator], str]  # What follows an operator on its line.


def job_document(job: Job) -> dict[str, Any]:
    return {
        "shuffle": job.shuffle,
        "combiner": job.combiner,
        "joins": list(job.joins),
        "reducer": job.reducer,
        "lines": sorted({each.logical.site.line for each in job.reducers if each.logical.site}),
        "notes": list(job.notes),
    }


def jobs_text(jobs: Sequence[Job], program: Program, remark: Remark) -> str:
    stages = {stage.name: (stage, loops) for stage, loops in stages_in(program.parts)}
    lines = []
    for job in jobs:
        loops = stages[job.stages[-1]][1]
        lines.append(
            f"job {job.number}" + (f", in each round of {loops[-1].site}" if loops else "")
        )
        for fragment in job.fragments:
            stage = stages[fragment.name][0]
            lines.append(f"  {stage.phase}: {stage.source}{remark(fragment.operators[0])}")
            lines += _tree_lines(fragment.tree(), "    ", "-> ", remark)
        lines += [f"  # {note}" for note in job.notes]
    return "\n".join(lines)


def _tree_lines(tree: Tree, indent: str, first: str, remark: Remark) -> Iterator[str]:
    for index, operator in enumerate(tree.line):
        arrow = "-> ".rjust(len(first)) if index else first
        yield f"{indent}{arrow}{operator.step()}{remark(operator)}"
    for branch in tree.branches:
        yield from _tree_lines(branch, indent + " " * (len(first) - 3), "+ -> ", remark)
