"""Runs each attempt as a Dask task, on a worker that is chosen here.

Dask is told exactly where a task must run, so it never moves or repeats one: retries and backups
stay with mrflow's scheduler. An attempt is given up without waiting for its worker, which may be
out of reach. That is safe because all that it could still write is under its own name.
"""

from __future__ import annotations

import errno
import io
import os
import random
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from queue import Empty
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from mrflow.runtime.core.errors import Error, RunError
from mrflow.runtime.events.types import AttemptProgress
from mrflow.runtime.executors.base import Died, Ended, Executor, Report, Stalled, Started
from mrflow.runtime.executors.cluster import agent
from mrflow.runtime.executors.cluster.link import Link
from mrflow.runtime.executors.cluster.locality import Locality, Need
from mrflow.runtime.executors.cluster.messages import NeedsShipment, Order, Sealed, Shipment, Terms
from mrflow.runtime.executors.cluster.roster import Roster, Worker
from mrflow.runtime.executors.probe import versions
from mrflow.runtime.executors.sizing import Budget
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import Setback, TransientError
from mrflow.runtime.io.frames import FrameInput
from mrflow.runtime.shuffle.context import Attempt, Settings
from mrflow.runtime.shuffle.job import Stage

_CHOICES_PER_SLOT = 4  # Attempts that may wait here, so that a free host finds one of its own.
_TICK = 0.1
_STACK_SECONDS = 3.0
_GOODBYE_SECONDS = 5.0


@dataclass(eq=False)
class _Ticket:
    stage: Stage
    attempt: Attempt
    settings: Settings
    worker: Worker | None = None
    future: Future[Any] | None = None

    @property
    def need(self) -> Need:
        return Need(self.stage.name, self.attempt.task)


class ClusterExecutor(Executor):
    name = "dask"

    def __init__(
        self, cluster: Any, work: str, memory: int | None, notify: Callable[[str], None]
    ) -> None:
        """`cluster` is an address or a client, and `memory` the user's limit for each worker."""
        token = f"mrflow-{os.urandom(8).hex()}"
        marker = storage.join(work, "checks", token)
        self._terms = Terms(token, versions(), work, marker, os.getcwd())
        self._link = Link(cluster, token, self._heard)
        self._roster = Roster(self._link, self._terms, memory, notify)
        self._locality = Locality()
        self._shipments: dict[str, Shipment] = {}
        self._tickets: dict[str, _Ticket] = {}  # By attempt.
        self._waiting: list[_Ticket] = []
        self._reports: list[Report] = []
        self._keys = count()
        self._threads = 0  # Of the workers that take tasks.

    def start(self) -> Budget:
        """Waits until every worker has passed its check. Returns the smallest one's budget."""
        storage.write_bytes(self._terms.marker, self._terms.token.encode())
        while not self._roster.complete:
            self.wait(_TICK)
        self._roster.started = True
        return min((w.budget for w in self._roster.workers.values()), key=lambda b: b.task)

    def has_room(self) -> bool:
        if len(self._tickets) < self._threads:
            return True
        choosy = bool(self._waiting) and self._locality.has_home(self._waiting[-1].need)
        return choosy and len(self._waiting) < _CHOICES_PER_SLOT * self._threads

    def submit(self, stage: Stage, attempt: Attempt, settings: Settings) -> None:
        ticket = self._tickets[attempt.name] = _Ticket(stage, attempt, settings)
        self._waiting.append(ticket)

    def wait(self, seconds: float) -> list[Report]:
        self._take_stock()
        self._dispatch()
        with suppress(Empty):
            self._link.answers.get(timeout=0 if self._reports else seconds)()
            while True:
                self._link.answers.get_nowait()()
        self._take_stock()
        reports, self._reports = self._reports, []
        return reports

    def cancel(self, attempt: str) -> None:
        if ticket := self._tickets.get(attempt):
            self._answer(ticket, Died(attempt, "it was cancelled"))

    def stack(self, attempt: str) -> str | None:
        if (ticket := self._tickets.get(attempt)) and ticket.worker:
            call = self._link.call(ticket.worker.address, agent.stack, self._terms.token, attempt)
            with suppress(Exception):
                found: str | None = call.result(_STACK_SECONDS)
                return found
            call.cancel()
        return None

    def run_remotely(self, action: Callable[[], None]) -> None:
        self._take_stock()
        while not (workers := self._roster.workers):
            self.wait(_TICK)
        address = random.choice(list(workers))
        call = self._link.call(address, agent.run_remotely, Sealed(action))
        self._link.then(call, lambda _: None)  # It ends the wait.
        while not call.done() and address in workers:
            self.wait(_TICK)
        if call.cancel() or call.exception():
            raise ConnectionError(f"worker {address} was lost while it joined an output")
        if isinstance(failure := call.result().open(), TransientError):
            raise ConnectionError(failure.message)
        if failure is not None:
            raise failure

    def close(self) -> None:
        """A worker that is out of reach ends its attempts once it hears from Dask again."""
        for attempt in list(self._tickets):
            self.cancel(attempt)
        self._link.call_all(self._roster.close(), _GOODBYE_SECONDS, agent.leave, self._terms.token)
        self._link.close()

    def _take_stock(self) -> None:
        gone, workers = self._roster.update(), self._roster.workers.values()
        for worker in gone:
            reason = f"its worker {worker.member.name} left the cluster, or fell silent"
            for attempt in list(worker.attempts):
                self._answer(self._tickets[attempt], Died(attempt, reason))
            if all(other.member.host != worker.member.host for other in workers):
                self._locality.forget(worker.member.host)
        self._threads = sum(w.member.threads for w in workers if w.member.open)
        self.slots = max(1, self._threads)

    def _dispatch(self) -> None:
        if not self._waiting:
            return
        hosts: dict[str, list[Worker]] = {}
        free: Counter[str] = Counter()
        for worker in self._roster.workers.values():
            if worker.free > 0:
                hosts.setdefault(worker.member.host, []).append(worker)
                free[worker.member.host] += worker.free
        running = {t.need: t.worker.member.host for t in self._tickets.values() if t.worker}
        for position, host in self._locality.match([t.need for t in self._waiting], free, running):
            ticket = self._waiting[position]
            worker = ticket.worker = max(hosts[host], key=lambda each: each.free)
            worker.attempts.add(ticket.attempt.name)
            self._reports.append(Started(ticket.attempt.name, worker.member.name))
            self._send(ticket, worker)
        self._waiting = [ticket for ticket in self._waiting if ticket.worker is None]

    def _send(self, ticket: _Ticket, worker: Worker) -> None:
        stage, budget = ticket.stage, worker.budget
        if stage.name not in self._shipments:
            self._shipments[stage.name] = _Packer(self._terms.work).pack(stage)
        shipment = None if stage.name in worker.stages else self._shipments[stage.name]
        settings = replace(ticket.settings, memory=budget.task, reserve=budget.reserve)
        order = Sealed(Order(self._terms, stage.name, shipment, ticket.attempt, settings))
        # Dask's dashboard groups tasks by the words before the first number.
        key = f"mrflow_{stage.phase}-{next(self._keys)}-{self._terms.token}"
        ticket.future = self._link.task(worker.address, key, agent.attend, order)
        self._link.then(ticket.future, partial(self._hear, ticket, worker))

    def _hear(self, ticket: _Ticket, worker: Worker, future: Future[Any]) -> None:
        name = ticket.attempt.name
        if name not in self._tickets:
            return
        try:
            answer = future.result().open()
        except Exception as failure:
            cause = storage.redacted(f"{type(failure).__name__}: {failure}")
            answer = Died(name, f"Dask could not run it on {worker.member.name}: {cause}")
        match answer:
            case NeedsShipment():
                worker.stages.clear()
                self._send(ticket, worker)
            case TransientError():
                self._answer(ticket, Died(name, answer.message, answer.hint))
            case Error():
                raise answer
            case Ended():
                worker.stages.add(ticket.stage.name)
                if ticket.attempt.cached and answer.outcome.error is None:
                    self._locality.note(ticket.need, worker.member.host)
                self._answer(ticket, _hinted(answer, worker))
            case Died():
                self._answer(ticket, answer)

    def _heard(self, news: str | Sequence[Any]) -> None:
        """An agent sends the name of an attempt that has stalled, or the fields of its progress."""
        report = Stalled(news) if isinstance(news, str) else AttemptProgress(*news)
        if report.attempt in self._tickets:
            self._reports.append(report)

    def _answer(self, ticket: _Ticket, report: Ended | Died) -> None:
        del self._tickets[report.attempt]
        if ticket.worker is None:
            self._waiting.remove(ticket)
        else:
            ticket.worker.attempts.remove(report.attempt)
        if ticket.future is not None:
            ticket.future.cancel()
        self._reports.append(report)


def _hinted(ended: Ended, worker: Worker) -> Ended:
    """The likeliest slip on a cluster is a path that only the driver has."""
    error = ended.outcome.error
    if error is None or type(error) not in (RunError, Setback) or error.hint:
        return ended
    if os.strerror(errno.ENOENT) not in error.message:
        return ended
    hint = "inputs and targets must be URLs, or on a mount that every worker has"
    error = type(error)(f"on worker {worker.member.name}: {error.message}", hint)
    return ended._replace(outcome=replace(ended.outcome, error=error))


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a stage for other machines."""

    def __init__(self, work: str) -> None:
        self._file, self._work, self._has_code = io.BytesIO(), work, False
        super().__init__(self._file)

    def pack(self, stage: Stage) -> Shipment:
        self.dump(stage)
        return Shipment(self._file.getvalue(), self._has_code)

    def reducer_override(self, thing: object) -> Any:
        if isinstance(thing, FrameInput):
            thing.share(self._work)
        # By name, since most runs never import that package.
        self._has_code |= type(thing).__module__ == "mrflow.runtime.udf.code"
        return super().reducer_override(thing)
