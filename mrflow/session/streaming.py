"""`Stream`: a result in batches, from a run that goes on in a thread while they are read."""

from __future__ import annotations

import queue
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, Self

from mrflow.errors import RunError
from mrflow.results import Run, Table
from mrflow.runtime.core.errors import need

if TYPE_CHECKING:
    import polars as pl

    from mrflow.runtime.core.types import Schema
    from mrflow.runtime.shuffle.files import Segment

_TICK = 0.05


class Outlet:
    """The run's end of a stream. It waits for the reader, and raises once that has left."""

    def __init__(self) -> None:
        self.items: queue.Queue[pl.DataFrame | Run | BaseException] = queue.Queue(1)
        self.closed = threading.Event()
        self.schema: Schema | None = None
        self._given: list[tuple[int, int]] = []

    @property
    def has_rows(self) -> bool:
        return bool(self._given)

    def offer(self, schema: Schema, segments: Iterable[Segment]) -> None:
        """Takes all of the result that is known so far, and hands on what is new."""
        from mrflow.runtime.data.buffer import coalesced
        from mrflow.runtime.driver.kept import kept_frames

        known = list(segments)
        marks = [(each.task, each.checksum) for each in known]
        count = min(len(marks), len(self._given))
        if marks[:count] != self._given[:count] or (self._given and schema != self.schema):
            raise RunError(
                "rows that the stream has already given had to be computed again, and differ",
                "if an inferred type proved wrong, state the types with AS; or use query()",
            )
        self.schema, fresh = schema, tuple(known[len(self._given) :])
        self._given += marks[len(self._given) :]
        for frame in coalesced(kept_frames(fresh)):
            self.put(frame)
        self._check_open()

    def put(self, item: pl.DataFrame | Run | BaseException) -> None:
        while True:
            self._check_open()
            with suppress(queue.Full):
                return self.items.put(item, timeout=_TICK)

    def _check_open(self) -> None:
        if self.closed.is_set():
            raise BrokenPipeError


class Stream:
    """Polars frames in the order of the result, which can be read once. It is an Arrow stream too.

    The run stops when the stream is closed or dropped. Afterwards `run` has its counters.
    """

    def __init__(self, work: Callable[[Outlet], Run], finish: Callable[[Run], None]) -> None:
        self.run: Run | None = None
        self._outlet, self._finish = Outlet(), finish
        arguments = (_produce, work, self._outlet)
        thread = threading.Thread(target=copy_context().run, args=arguments, daemon=True)
        thread.start()
        self.close = weakref.finalize(self, _stop, self._outlet, thread)
        self._first = self._take()  # So that a script's faults are raised here.

    @property
    def schema(self) -> dict[str, str]:
        return self._empty().schema

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pl.DataFrame:
        frame, self._first = self._first if self.close.alive else None, None
        if frame is None and (frame := self._take()) is None:
            raise StopIteration
        return self._empty().with_rows(frame).to_polars()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        pyarrow, empty = need("pyarrow", "arrow", "an Arrow stream"), self._empty()

        def batches() -> Iterator[Any]:
            if self._first is None and self.run is not None and self._outlet.has_rows:
                raise RunError("a stream can be read only once", "query() gives a table that stays")
            for frame in self:
                yield from empty.with_rows(frame).to_arrow().to_batches()

        reader = pyarrow.RecordBatchReader.from_batches(empty.to_arrow().schema, batches())
        return reader.__arrow_c_stream__(requested_schema)

    def _empty(self) -> Table:
        assert self._outlet.schema is not None
        return Table(self._outlet.schema.empty(), self._outlet.schema)

    def _take(self) -> pl.DataFrame | None:
        try:
            while self.close.alive:
                try:
                    item = self._outlet.items.get(timeout=_TICK)
                except queue.Empty:
                    continue
                if isinstance(item, BaseException):
                    raise item
                if not isinstance(item, Run):
                    return item
                self.run = item
                self.close()
                self._finish(item)
        except BaseException:
            self.close()
            raise
        return None


def _produce(work: Callable[[Outlet], Run], outlet: Outlet) -> None:
    with suppress(BrokenPipeError):
        try:
            outlet.put(work(outlet))
        except BaseException as error:
            outlet.put(error)


def _stop(outlet: Outlet, thread: threading.Thread) -> None:
    outlet.closed.set()
    if thread is not threading.current_thread():
        thread.join()
