"""The driver's line to Dask: calls go out without waiting, and their answers come to a queue.

All that touches the client runs in the client's event loop, so no slow worker holds up the driver.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from distributed import Client

from mrflow.runtime.core.errors import RunError, UsageError
from mrflow.runtime.fs import storage

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5
# Dask itself gives up on a worker after five minutes. It asks for a heartbeat every 0.5 s, and less
# often the more workers there are.
_SILENT_SECONDS = 10.0
_SILENT_SECONDS_PER_WORKER = 0.05


class Member(NamedTuple):
    """A worker from which the scheduler has heard lately."""

    name: str
    host: str
    threads: int
    open: bool  # Neither paused nor retiring.


_NOBODY: Mapping[str, Member] = {}


class Link:
    def __init__(self, cluster: Any, topic: str, on_event: Callable[[Any], None]) -> None:
        """`on_event`, like every callback, is called by whoever takes it from `answers`."""
        self._own = not isinstance(cluster, Client)
        self._client: Any = _connect(cluster) if self._own else cluster
        if self._client.status != "running" or self._client.asynchronous:
            raise UsageError("`cluster` takes a Client that is open and not asynchronous")
        self.address = storage.redacted(self._client.scheduler.address)
        self.answers: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._members = _NOBODY
        self._heard: dict[str, tuple[float, float]] = {}  # By the scheduler's clock, and by ours.
        self._topic = topic
        self._client.subscribe_topic(topic, lambda e: self.answers.put(partial(on_event, e[1])))
        self._start(self._poll()).result()
        self._watcher = self._start(self._watch())

    @property
    def members(self) -> Mapping[str, Member]:
        """By address. It is the same object until there is news."""
        return self._members if self._client.status == "running" else _NOBODY

    @property
    def closed(self) -> bool:
        """The client has given up on the scheduler."""
        return self._client.status in ("closing", "closed")

    def call(self, worker: str, function: Any, *arguments: Any) -> Future[Any]:
        """Beside the worker's tasks, without waiting for a thread."""

        async def call() -> Any:
            return (await self._client.run(function, *arguments, workers=[worker]))[worker]

        return self._start(call())

    def call_all(self, workers: Sequence[str], seconds: float, function: Any, *given: Any) -> None:
        """Waits this long at the most, and ignores failures."""
        deadline = time.monotonic() + seconds
        for call in [] if self.closed else [self.call(w, function, *given) for w in workers]:
            with suppress(Exception):
                call.result(max(0, deadline - time.monotonic()))
            call.cancel()

    def task(self, worker: str, key: str, function: Any, argument: Any) -> Future[Any]:
        """A Dask task that only this worker may run. Cancelling the future cancels the task."""

        async def task() -> Any:
            future = self._client.submit(function, argument, key=key, workers=[worker])
            # Dask fetches several results at once, and cancelling one fetch would cancel them all.
            fetch = asyncio.ensure_future(self._client.gather(future, asynchronous=True))
            fetch.add_done_callback(lambda done: done.cancelled() or done.exception())
            try:
                return await asyncio.shield(fetch)
            finally:
                future.release()

        return self._start(task())

    def then(self, future: Future[Any], callback: Callable[[Future[Any]], None]) -> None:
        future.add_done_callback(lambda done: self.answers.put(partial(callback, done)))

    def close(self) -> None:
        """A client that the caller gave stays open."""
        self._watcher.cancel()
        with suppress(Exception):  # The scheduler may be gone.
            self._client.unsubscribe_topic(self._topic)
        if self._own:
            with suppress(OSError):
                self._client.close(_CONNECT_SECONDS)

    def _start(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    async def _watch(self) -> None:
        while not self.closed:
            await asyncio.sleep(_POLL_SECONDS * (1 + len(self.members) / 50))
            await self._poll()

    async def _poll(self) -> None:
        workers = {}
        if self._client.status == "running":
            with suppress(OSError):
                asking = self._client.scheduler.identity(n_workers=-1)
                workers = (await asyncio.wait_for(asking, _SILENT_SECONDS))["workers"]
        now, patience = time.monotonic(), _SILENT_SECONDS
        patience += _SILENT_SECONDS_PER_WORKER * len(workers)
        heard, members = {}, {}
        for address, facts in workers.items():
            seen, since = self._heard.get(address, (None, now))
            heard[address] = (facts["last_seen"], since if seen == facts["last_seen"] else now)
            if now - heard[address][1] < patience:
                name = facts["name"] if isinstance(facts["name"], str) else address
                is_open = facts["status"] == "running"
                members[address] = Member(name, facts["host"], facts["nthreads"], is_open)
        self._heard, self._members = heard, members


def _connect(cluster: Any) -> Any:
    address = storage.redacted(str(cluster))
    try:
        return Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False, name="mrflow")  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise UsageError(
            f"--cluster cannot use `{address}`: {storage.redacted(str(error))}",
            "an address looks like tcp://scheduler:8786",
        ) from None
    except OSError:
        raise RunError(
            f"no Dask scheduler answered at {address} within {_CONNECT_SECONDS} s",
            "`dask scheduler` prints its address as it starts",
        ) from None
