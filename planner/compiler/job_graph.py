"""Which jobs wait for which. Only `explain` asks, since importing networkx would slow every run."""

from __future__ import annotations

from collections.abc import Sequence

import networkx

from mrflow.planner.compiler.jobs import Job
from mrflow.planner.physical.fragments import Fragment


class JobGraph:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = {fragment: job.number for job in jobs for fragment in job.fragments}
        self._stages: networkx.DiGraph[Fragment] = networkx.DiGraph()
        self._stages.add_nodes_from(self._jobs)
        self._stages.add_edges_from((a, b) for b in self._jobs for a in b.after)

    def awaited(self, job: Job) -> list[int]:
        """The jobs whose rows it reads."""
        before = networkx.node_boundary(self._stages.reverse(copy=False), job.fragments)
        return sorted({self._jobs[fragment] for fragment in before})

    def critical_path(self) -> list[int]:
        """The jobs on the longest line of stages that each wait for the one before."""
        line = networkx.dag_longest_path(self._stages)
        return list(dict.fromkeys(self._jobs[fragment] for fragment in line))
