"""Chooses the executor for each program of a run, and the memory that its tasks get."""

from __future__ import annotations

import os
from collections.abc import Callable

from mrflow.runtime.core.errors import need
from mrflow.runtime.driver.options import Options
from mrflow.runtime.events.types import ProgramStarted
from mrflow.runtime.executors import machine, sizing
from mrflow.runtime.executors.base import Executor


class Placement:
    """Workers, once started, serve every later program."""

    def __init__(self, options: Options) -> None:
        self._cluster = options.cluster
        limits = (machine.processors(), machine.memory())
        self.budget = sizing.budget(options.workers, options.memory, *limits)
        if options.task_timeout is not None and not self.budget.workers:
            self.budget = sizing.budget(1, options.memory, *limits)
        # Only a task in another process can be timed out.
        self._always = options.workers is not None or options.task_timeout is not None
        self._memory = options.memory
        self._workers: Executor | None = None
        self._inline: Executor | None = None
        self.id = os.urandom(8).hex()

    def connect(self, work: str, notify: Callable[[str], None]) -> None:
        """If there is a cluster, checks its workers. The budget is then the smallest one's."""
        if self._cluster is not None:
            need("distributed", "dask", "--cluster")
            from mrflow.runtime.executors.cluster.executor import ClusterExecutor

            self._workers = cluster = ClusterExecutor(self._cluster, work, self._memory, notify)
            self.budget = cluster.start()

    def warning(self) -> str | None:
        workers = self.budget.workers if self._cluster is None else 0
        idle = sizing.idle_bytes(workers)
        if not workers or self._memory is None or self._memory >= idle:
            return None
        return f"the run will exceed --memory: its idle processes take {idle // sizing.MB} MB"

    def expect(self, input_bytes: int) -> None:
        if self._always or input_bytes >= sizing.INLINE_BYTES:
            self._start()

    def slots(self, input_bytes: int, slow: bool) -> int:
        """Those of the executor that such a program would get on this machine."""
        shared = slow or self._always or input_bytes >= sizing.INLINE_BYTES
        return max(1, self.budget.workers) if shared else 1

    def executor(
        self, input_bytes: int, earlier: ProgramStarted | None, slow: bool = False
    ) -> Executor:
        """`earlier` is the same program in the try that this one resumes.

        A small program that may be `slow` starts here, and moves to workers if it is.
        """
        self.expect(input_bytes)
        if earlier is not None and any(stage["code"] for stage in earlier.fingerprints.values()):
            self._start()  # The user's code may be what ended that try, by crashing the driver.
        if self._workers is not None:
            return self._workers
        from mrflow.runtime.executors.inline import Escalating, InlineExecutor

        self._inline = self._inline or InlineExecutor()
        if slow and self.budget.workers > 1:
            return Escalating(self._inline, self.budget.workers, self._started)
        return self._inline

    def rest(self) -> None:
        """Ends one run's attempts, and keeps the workers for the next. A cluster keeps its own."""
        for executor in filter(None, (self._inline, self._workers)):
            executor.rest()
        if self._cluster is not None:
            self._workers = None

    def close(self) -> None:
        workers, self._workers, self._inline = self._workers, None, None
        if workers is not None:
            workers.close()

    def _started(self) -> Executor:
        self._start()
        assert self._workers is not None
        return self._workers

    def _start(self) -> None:
        if self._workers is None and self._cluster is None and self.budget.workers:
            from mrflow.runtime.executors.processes import ProcessExecutor

            self._workers = processes = ProcessExecutor(self.budget.workers, self.budget.roomy)
            processes.start()
