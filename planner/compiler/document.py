"""Jobs in, what the plan says of them out: as text or data, for `explain` and statistics."""

from collections.abc import Iterator, Sequence
from typing import Any

from mrflow.planner.compiler.jobs import Job
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.job import Pipeline, Program


def job_document(job: Job) -> dict[str, Any]:
    return {
        "shuffle": job.shuffle,
        "combiner": job.combiner,
        "joins": list(job.joins),
        "reducer": job.reducer,
        "lines": sorted({node.site.line for node in job.nodes if node.site}),
        "notes": list(job.notes),
    }


def jobs_text(jobs: Sequence[Job], program: Program) -> str:
    stages = {stage.name: (stage, loops) for stage, loops in stages_in(program.parts)}
    lines = []
    for job in jobs:
        loops = stages[job.stages[-1]][1]
        lines.append(
            f"job {job.number}" + (f", in each round of {loops[-1].site}" if loops else "")
        )
        for name in job.stages:
            stage = stages[name][0]
            lines.append(f"  {stage.phase}: {stage.source}")
            lines += _pipeline_lines(stage.pipeline, "    ", "-> ")
        lines += [f"  # {note}" for note in job.notes]
    return "\n".join(lines)


def _pipeline_lines(pipeline: Pipeline, indent: str, first: str) -> Iterator[str]:
    for index, step in enumerate(pipeline.steps):
        yield f"{indent}{'-> '.rjust(len(first)) if index else first}{step}"
    for branch in pipeline.branches:
        yield from _pipeline_lines(branch, indent + " " * (len(first) - 3), "+ -> ")
