"""The part of mrflow in a Dask worker: orders come in as Dask tasks, and reports go out.

An attempt does not run in the Dask thread, which could be neither ended nor shielded from a crash,
but in a child process like those of a local run. Children stay warm from one run to the next.
"""

from __future__ import annotations

import asyncio
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from distributed import get_worker

from mrflow.runtime.core.errors import Error, RunError
from mrflow.runtime.events.types import AttemptProgress
from mrflow.runtime.executors import machine
from mrflow.runtime.executors.base import Died, Ended, Stalled
from mrflow.runtime.executors.cluster.messages import NeedsShipment, Order, Sealed, Shipment, Terms
from mrflow.runtime.executors.processes import ProcessExecutor
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import TransientError, explained

_TICK = 0.05  # Seconds between looks at whether an attempt is still wanted.
_IDLE_SECONDS = 600  # Then a child is ended, and a run whose driver never said goodbye forgotten.
_STALE_SECONDS = 24 * 3600  # Then a local folder is taken to be that of a worker that was killed.
_PREFIX = "mrflow-local-"


class _Child:
    def __init__(self) -> None:
        self.process = ProcessExecutor(1)
        self.process.start()
        self.owner: str | None = None  # The token of the run whose code it has loaded.
        self.used = time.monotonic()


class _Visit:
    """What a worker keeps for one run."""

    def __init__(self, folder: str) -> None:
        self.folder = folder  # For spills and the cache. The workers of a host share it.
        self.shipments: dict[str, Shipment] = {}
        self.running: dict[str, _Child] = {}  # By attempt.
        self.used = time.monotonic()
        self.over = False


_lock = threading.Lock()
_idle: list[_Child] = []
_visits: dict[str, _Visit] = {}
_tidying = threading.Event()


async def admit(terms: Sealed, dask_worker: Any) -> Sealed:
    """Answers with the bytes of memory that the worker may use, or with why it cannot serve."""

    def check() -> int:
        _visit(terms.open(), dask_worker)
        with _lock:
            busy = sum(len(visit.running) for visit in _visits.values())
            _idle.extend(_Child() for _ in range(dask_worker.state.nthreads - busy - len(_idle)))
        return min(dask_worker.memory_manager.memory_limit or machine.memory(), machine.memory())

    return await asyncio.to_thread(_answer, check)


def attend(order: Sealed) -> Sealed:
    """The Dask task. It answers with `Ended`, `Died`, `NeedsShipment` or an `Error`."""
    return _answer(lambda: _attend(order.open(), get_worker()))


async def run_remotely(action: Sealed) -> Sealed:
    return await asyncio.to_thread(_answer, lambda: action.open()())


async def stack(token: str, attempt: str) -> str | None:
    visit = _visits.get(token)
    child = visit.running.get(attempt) if visit else None
    return await asyncio.to_thread(child.process.stack, attempt) if child else None


async def leave(token: str) -> None:
    """Returns once nothing of the run is left on this worker."""
    await asyncio.to_thread(_leave, token)


def _answer(action: Callable[[], object]) -> Sealed:
    """Nothing is raised, since Dask would log it as it is."""
    try:
        return Sealed(action())
    except Exception as failure:
        return Sealed(explained(failure, ""))


def _visit(terms: Terms, worker: Any) -> _Visit:
    if (visit := _visits.get(terms.token)) is None:
        _check(terms, f"worker {worker.address}")
        root = os.path.dirname(worker.local_directory)
        _remove_stale(root)
        with _lock:
            visit = _visits.setdefault(terms.token, _Visit(f"{root}/{_PREFIX}{terms.token}"))
            if not _tidying.is_set():
                _tidying.set()
                threading.Thread(target=_tidy, daemon=True).start()
    visit.used = time.monotonic()
    os.makedirs(visit.folder, 0o700, exist_ok=True)
    return visit


def _check(terms: Terms, name: str) -> None:
    from mrflow.runtime.executors.probe import check_worker, versions

    check_worker(name, versions(), terms.versions)
    try:
        if storage.read_bytes(terms.marker) != terms.token.encode():
            raise OSError("it sees other files there than the driver does")
        storage.write_bytes(f"{terms.marker}.{os.urandom(4).hex()}", b"")
    except (OSError, Error) as failure:
        passing = isinstance(explained(failure, terms.work), TransientError)
        cause = failure.strerror or failure if isinstance(failure, OSError) else failure
        raise (TransientError if passing else RunError)(
            storage.redacted(f"{name} cannot use the work folder {terms.work}: {cause}"),
            "--work-dir must be a URL or a mount that every worker can read and write",
        ) from None


def _attend(order: Order, worker: Any) -> Ended | Died | NeedsShipment:
    from mrflow.runtime.shuffle.context import Host

    terms, name, key = order.terms, order.attempt.name, worker.get_current_task()
    visit = _visit(terms, worker)
    if order.shipment is not None:
        visit.shipments[order.stage] = order.shipment
    if (shipment := visit.shipments.get(order.stage)) is None:
        return NeedsShipment(name)

    def is_wanted() -> bool:
        # Dask cancels a task that no client wants, also when the driver has been killed.
        task = worker.state.tasks.get(key)
        return not visit.over and task is not None and task.state != "cancelled"

    # Without the driver's folder, a relative path must find nothing rather than some other file.
    host = Host(visit.folder, terms.current if os.path.isdir(terms.current) else visit.folder)
    child = visit.running[name] = _take(terms.token)
    child.owner = terms.token if shipment.has_code else child.owner
    process = child.process
    try:
        process.wait(0)  # It may have died while it was idle.
        while not process.has_room() and is_wanted():
            process.wait(_TICK)
        if is_wanted():
            stage = f"{terms.token}/{order.stage}"
            process.send(stage, shipment.pickled, order.attempt, replace(order.settings, host=host))
        while is_wanted():
            for report in process.wait(_TICK):
                if isinstance(report, Ended | Died):
                    return report
                if isinstance(report, Stalled):
                    worker.log_event(terms.token, name)
                elif isinstance(report, AttemptProgress):
                    worker.log_event(terms.token, list(report))
        process.close()
        return Died(name, "it was cancelled")
    except BaseException:
        process.close()
        raise
    finally:
        with _lock:
            child.used = visit.used = time.monotonic()
            _idle.append(child)
            del visit.running[name]


def _take(token: str) -> _Child:
    with _lock:
        child = next((each for each in reversed(_idle) if each.owner in (None, token)), None)
        if child is not None:
            _idle.remove(child)
            return child
    _end_children(lambda each: each is _idle[0])  # There are never more children than threads.
    return _Child()


def _end_children(chosen: Callable[[_Child], bool]) -> None:
    with _lock:
        ending = list(filter(chosen, _idle))
        _idle[:] = (child for child in _idle if child not in ending)
    for child in ending:
        child.process.let_exit()
        child.process.close()


def _leave(token: str) -> None:
    if (visit := _visits.pop(token, None)) is not None:
        visit.over = True
        while visit.running:
            time.sleep(_TICK / 5)
        _end_children(lambda child: child.owner == token)
        shutil.rmtree(visit.folder, ignore_errors=True)


def _tidy() -> None:
    def is_old(thing: _Child | _Visit) -> bool:
        return time.monotonic() - thing.used > _IDLE_SECONDS

    while True:
        time.sleep(_IDLE_SECONDS / 10)
        _end_children(is_old)
        for token, visit in list(_visits.items()):
            if is_old(visit) and not visit.running:
                _leave(token)


def _remove_stale(root: str) -> None:
    for name in os.listdir(root):
        with suppress(OSError):
            path = os.path.join(root, name)
            if name.startswith(_PREFIX) and time.time() - os.stat(path).st_mtime > _STALE_SECONDS:
                shutil.rmtree(path)
