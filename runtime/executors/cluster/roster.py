"""Dask's members in, the workers that may be given attempts out. Each is checked first."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mrflow.runtime.core.errors import Error, RunError
from mrflow.runtime.executors import sizing
from mrflow.runtime.executors.cluster import agent
from mrflow.runtime.executors.cluster.link import Link, Member
from mrflow.runtime.executors.cluster.messages import Sealed, Terms
from mrflow.runtime.executors.probe import check_worker, versions
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import Setback, TransientError

_SECONDS_WITHOUT_WORKERS = 300.0
_SECONDS_BEFORE_NOTICE = 3.0
_SECONDS_BETWEEN_CHECKS = 1.0
_MOST_CHECKS_AT_START = 3


@dataclass(eq=False)
class Worker:
    address: str
    member: Member
    budget: sizing.Budget
    attempts: set[str] = field(default_factory=set)
    stages: set[str] = field(default_factory=set)  # Those that it is known to have.

    @property
    def free(self) -> int:
        return self.member.threads - len(self.attempts) if self.member.open else 0


class Roster:
    def __init__(
        self, link: Link, terms: Terms, memory: int | None, notify: Callable[[str], None]
    ) -> None:
        """`memory` is the user's limit for each worker."""
        self.workers: dict[str, Worker] = {}  # By address.
        self.started = False
        self._link = link
        self._terms = terms
        self._memory = memory
        self._notify = notify
        self._checks: dict[str, Future[Any]] = {}
        self._failed: dict[str, tuple[int, float]] = {}  # How often, and when last.
        self._members: Mapping[str, Member] | None = None
        self._staffed = time.monotonic()  # When there last was a worker.
        self._warned = False

    @property
    def complete(self) -> bool:
        """Whether there are workers, and all have passed."""
        return bool(self.workers) and self.workers.keys() == self._link.members.keys()

    def update(self) -> list[Worker]:
        """Starts to check newcomers, and returns those that have gone or fallen silent."""
        members, now, gone = self._link.members, time.monotonic(), []
        if self._link.closed:
            raise Setback(
                f"lost the Dask scheduler at {self._link.address}",
                "start it again, and run with --resume",
            )
        if members is not self._members:
            self._members = members
            gone = [self.workers.pop(address) for address in self.workers.keys() - members.keys()]
            for address in self._checks.keys() - members.keys():
                self._checks.pop(address).cancel()
            for address, member in members.items():
                if address in self.workers:
                    self.workers[address].member = member
                elif address not in self._checks and self._is_due(address, now):
                    # Any version of mrflow can answer this, which is not so for the next question.
                    self._ask(address, self._compare, versions)
        for worker in gone:
            self._notify(f"lost worker {worker.member.name}; its tasks will run elsewhere")
        self._mind_vacancy(now)
        return gone

    def close(self) -> list[str]:
        """The addresses of those that may hold something of the run."""
        for check in self._checks.values():
            check.cancel()
        return [*self.workers, *self._checks]

    def _is_due(self, address: str, now: float) -> bool:
        count, last = self._failed.get(address, (0, 0.0))
        return not count or now - last > _SECONDS_BETWEEN_CHECKS

    def _ask(self, address: str, hear: Callable[[str, Any], None], *question: Any) -> None:
        check = self._checks[address] = self._link.call(address, *question)
        self._link.then(check, partial(self._hear, address, hear))

    def _hear(self, address: str, hear: Callable[[str, Any], None], check: Future[Any]) -> None:
        if self._checks.get(address) is not check:
            return
        del self._checks[address]
        try:
            answer = check.result()
        except (OSError, KeyError) as failure:  # The latter, if the scheduler has just dropped it.
            self._put_off(address, TransientError(f"worker {address} does not answer: {failure}"))
        except Exception as failure:
            raise RunError(
                f"worker {address} is refused: it cannot load mrflow:"
                f" {storage.redacted(f'{type(failure).__name__}: {failure}')}",
                "install the same mrflow on every worker, and restart it",
            ) from None
        else:
            hear(address, answer)

    def _compare(self, address: str, theirs: dict[str, str]) -> None:
        check_worker(f"worker {address}", theirs, self._terms.versions)
        self._ask(address, self._enrol, agent.admit, Sealed(self._terms))

    def _enrol(self, address: str, sealed: Sealed) -> None:
        answer, member = sealed.open(), self._link.members.get(address)
        if isinstance(answer, TransientError):
            self._put_off(address, answer)
        elif isinstance(answer, Error):
            raise answer
        elif member is not None:
            # The Dask worker's own process takes the place of a local run's driver.
            memory = self._memory and min(self._memory, answer)
            budget = sizing.budget(member.threads, memory, member.threads, answer)
            self.workers[address] = Worker(address, member, budget)
            self._failed.pop(address, None)
            if self.started:
                self._notify(f"worker {member.name} has joined")

    def _put_off(self, address: str, fault: TransientError) -> None:
        count = self._failed.get(address, (0, 0.0))[0] + 1
        self._failed[address] = (count, time.monotonic())
        if count == _MOST_CHECKS_AT_START and not self.started:
            raise fault
        if count == 1 and self.started:
            self._notify(f"{fault.message}; it gets no tasks for now")

    def _mind_vacancy(self, now: float) -> None:
        if self.workers or self._checks:
            self._staffed, self._warned = now, False
        elif now - self._staffed > _SECONDS_WITHOUT_WORKERS:
            raise Setback(
                f"the cluster at {self._link.address} has had no workers"
                f" for {_SECONDS_WITHOUT_WORKERS:g} s",
                f"start some with `dask worker {self._link.address}`, and run with --resume",
            )
        elif now - self._staffed > _SECONDS_BEFORE_NOTICE and not self._warned:
            self._warned = True
            self._notify(f"waiting for workers to join the cluster at {self._link.address}")
