"""Runs attempts in worker processes on this machine, and replaces those that die.

This module does not import Polars, so that workers can start first.
"""

from __future__ import annotations

import os
import pickle
import select
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.events.types import AttemptProgress
from mrflow.runtime.executors.base import Died, Ended, Executor, Report, Stalled, Started
from mrflow.runtime.executors.launch import environment, launch, prepare_forks
from mrflow.runtime.executors.worker import LENGTH, SHOW_STACK
from mrflow.runtime.udf import has_user_code

if TYPE_CHECKING:
    from mrflow.runtime.shuffle.context import Attempt, Settings
    from mrflow.runtime.shuffle.job import Stage

_MOST_FALSE_STARTS = 10  # For each slot, in a row.
_STALL_SECONDS = 1.0
_STACK_SECONDS = 1.0
_EXIT_SECONDS = 5.0


class _Worker:
    def __init__(self, name: str, variables: dict[str, str], prepared: bool) -> None:
        self.name = name
        self.ready = False
        self.attempt: str | None = None
        self.work: str | None = None  # The folder of the run whose stages it has.
        self.stages: set[str] = set()
        self.unsent = memoryview(b"")
        self.progress: tuple[float, int | None] = (0.0, None)  # When, and CPU ticks by then.
        self._received = bytearray()
        requests, self.requests = os.pipe()
        self.replies, replies = os.pipe()
        self._stacks, stacks = os.pipe()
        lifeline, self._lifeline = os.pipe()
        theirs = (requests, replies, stacks, lifeline)
        try:
            self.process = launch(theirs, variables, prepared)
        except BaseException:
            self._close()
            raise
        finally:
            for end in theirs:
                os.close(end)
        for end in (self.requests, self.replies, self._stacks):
            os.set_blocking(end, False)

    def send(self) -> None:
        try:
            self.unsent = self.unsent[os.write(self.requests, self.unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.unsent = memoryview(b"")

    def receive(self) -> list[Any]:
        """The replies that have arrived whole. Raises `EOFError` if it has died."""
        if not (data := os.read(self.replies, 1 << 16)):
            raise EOFError
        self._received += data
        replies = []
        while len(self._received) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            replies.append(pickle.loads(self._received[LENGTH.size : end]))
            del self._received[:end]
        return replies

    def stack(self, seconds: float = 0.0) -> str | None:
        """The frames of its main thread, from what `faulthandler` has written."""
        poll, data = select.poll(), b""
        poll.register(self._stacks, select.POLLIN)
        while poll.poll(1000 * seconds) and (more := os.read(self._stacks, 1 << 16)):
            data, seconds = data + more, min(seconds, 0.05)
        main = data.decode(errors="replace").rpartition("(most recent call first):\n")[2]
        frames = [line for line in main.splitlines() if line.startswith("  File")]
        inner = next((n for n, line in enumerate(frames) if line.endswith(" run_attempt")), None)
        return "\n".join(["  most recent call first:", *frames[:inner]]) if frames else None

    def ticks(self) -> int | None:
        """Its CPU time. None if that is unknown, or if a child may be doing its work."""
        pid = self.process.pid
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            with suppress(OSError), open(f"/proc/{pid}/task/{pid}/children", "rb") as children:
                if children.read():
                    return None
            return int(fields[11]) + int(fields[12])
        return None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def reap(self) -> tuple[int, str | None]:
        """Its exit status, and where it crashed."""
        self.kill()
        status, stack = self.process.wait(), self.stack()
        self._close()
        return status, stack

    def _close(self) -> None:
        for end in (self.requests, self.replies, self._stacks, self._lifeline):
            os.close(end)


class ProcessExecutor(Executor):
    name = "processes"

    def __init__(self, slots: int, roomy: bool = False) -> None:
        self.slots = slots
        self._roomy = roomy
        self._workers: list[_Worker] = []
        self._numbers = count(1)
        self._pickles: dict[str, bytes] = {}
        self._reports: list[Report] = []
        self._false_starts = 0

    def start(self) -> None:
        """Does not wait for the workers, which may take a few tenths of a second to be ready."""
        variables = environment(self._roomy)
        prepared = prepare_forks(variables)
        while len(self._workers) < self.slots:
            self._workers.append(_Worker(f"worker {next(self._numbers)}", variables, prepared))

    def has_room(self) -> bool:
        return self._idle() is not None

    def submit(self, stage: Stage, attempt: Attempt, settings: Settings) -> None:
        # The caller may have changed folder since the worker started.
        settings = replace(settings, current=os.getcwd())
        self.send(stage.name, self._pickled(stage), attempt, settings)

    def send(self, stage: str, pickled: bytes, attempt: Attempt, settings: Settings) -> None:
        """Submits a stage that is pickled already. It may be of another run than the last."""
        worker = self._idle()
        assert worker is not None
        if worker.work != settings.work:
            worker.work, worker.stages = settings.work, set()
        shipment = None if stage in worker.stages else pickled
        request = (stage, shipment, settings.work, pickle.dumps((attempt, settings)))
        worker.unsent = memoryview(pickle.dumps(request))
        worker.send()
        worker.stages.add(stage)
        worker.attempt, worker.progress = attempt.name, (time.monotonic(), None)
        self._reports.append(Started(attempt.name, worker.name))

    def wait(self, seconds: float) -> list[Report]:
        if not self._reports:
            self.start()
        poll = select.poll()
        for worker in self._workers:
            poll.register(worker.replies, select.POLLIN)
            if worker.unsent:
                poll.register(worker.requests, select.POLLOUT)
        ready = dict(poll.poll(0 if self._reports else 1000 * seconds))
        for worker in list(self._workers):
            if worker.requests in ready:
                worker.send()
            if worker.replies in ready:
                self._hear(worker)
            elif worker.attempt is not None:
                self._watch(worker, worker.attempt)
        reports, self._reports = self._reports, []
        return reports

    def cancel(self, attempt: str) -> None:
        if worker := self._running(attempt):
            self._bury(worker)

    def stack(self, attempt: str) -> str | None:
        if (worker := self._running(attempt)) is None:
            return None
        os.kill(worker.process.pid, SHOW_STACK)
        os.kill(worker.process.pid, signal.SIGCONT)
        return worker.stack(_STACK_SECONDS)

    def rest(self) -> None:
        for worker in [each for each in self._workers if each.attempt is not None]:
            self._bury(worker)
        self._pickles, self._reports = {}, []

    def close(self) -> None:
        try:
            if has_user_code():
                self.let_exit()
        finally:
            self._kill_all()

    def let_exit(self) -> None:
        """Python's own shutdown closes the files that a user's code has left open."""
        idle = [worker for worker in self._workers if worker.stages and worker.attempt is None]
        for worker in idle:
            worker.unsent = memoryview(pickle.dumps(None))
            worker.send()
        deadline = time.monotonic() + _EXIT_SECONDS
        for worker in idle:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(0.0, deadline - time.monotonic()))

    def _kill_all(self) -> None:
        for worker in self._workers:
            worker.kill()
        while self._workers:
            self._workers.pop().reap()

    def _idle(self) -> _Worker | None:
        return next((w for w in self._workers if w.ready and w.attempt is None), None)

    def _running(self, attempt: str) -> _Worker | None:
        return next((w for w in self._workers if w.attempt == attempt), None)

    def _pickled(self, stage: Stage) -> bytes:
        import cloudpickle  # type: ignore[import-untyped]

        if stage.name not in self._pickles:
            self._pickles[stage.name] = cloudpickle.dumps(stage)
        return self._pickles[stage.name]

    def _hear(self, worker: _Worker) -> None:
        from mrflow.runtime.executors.probe import check_worker, probe

        try:
            messages = worker.receive()
        except EOFError:
            self._bury(worker)
            return
        for message in messages:
            if isinstance(message, AttemptProgress):
                self._reports.append(message)
            elif worker.attempt is not None:
                self._reports.append(Ended(worker.attempt, message))
                worker.attempt = None
            else:
                check_worker(worker.name, message, probe())
                worker.ready, self._false_starts = True, 0

    def _watch(self, worker: _Worker, attempt: str) -> None:
        now, (then, before) = time.monotonic(), worker.progress
        if now - then < _STALL_SECONDS / 2:
            return
        # A process that it forked may keep its pipe open after it is dead.
        if worker.process.poll() is not None:
            self._bury(worker)
            return
        ticks = worker.ticks()
        if ticks is None or before is None or ticks > before + 1:
            worker.progress = (now, ticks)
        elif now - then >= _STALL_SECONDS:
            worker.progress = (now, ticks)
            self._reports.append(Stalled(attempt))

    def _bury(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        status, stack = worker.reap()
        how = f"exited with status {status}" if status >= 0 else f"was ended by {_signal(-status)}"
        if worker.attempt is not None:
            reason = f"its worker {how}" + (f"\n{stack}" if stack else "")
            killed = status == -signal.SIGKILL
            hint = (
                "the system may be out of memory: lower --memory or --workers" if killed else None
            )
            self._reports.append(Died(worker.attempt, reason, hint))
        elif not worker.ready:
            self._false_starts += 1
            if status >= 0 or self._false_starts > _MOST_FALSE_STARTS * self.slots:
                raise RunError(
                    f"a worker {how} as it started",
                    "its own message is on standard error; --workers 0 runs without workers",
                )


def _signal(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
