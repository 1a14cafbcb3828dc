"""What surrounds each run of the user's code: its clock, its standard output and its input."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Generic, TypeVar

from mrflow.runtime.core import counters
from mrflow.runtime.core.signals import insist

T = TypeVar("T")

_STDOUT, _STDERR = 1, 2


@contextmanager
def running(name: str, calls: int, results: Sized = (), *, stores: bool = False) -> Iterator[None]:
    """Times the user's code, and keeps what it prints out of the data on standard output.

    Code that `stores` may be writing that data, so the file descriptor is left to it. `results`
    grows as the calls return, which shows that a slow function is making progress.
    """
    counters.follow_threads()
    started, tally = time.thread_time(), counters.current()
    tally.results, began = results, time.monotonic()
    try:
        with ExitStack() as stack:
            # Threads that took turns at standard output would put back each other's streams.
            if threading.current_thread() is threading.main_thread():
                stack.callback(insist)
                stack.enter_context(redirect_stdout(sys.stderr))
                if not stores:
                    _divert_descriptor(stack)
            yield
    finally:
        tally.results = ()
        tally.python_calls[name] += calls
        tally.python_waited += time.monotonic() - began
        tally.python_seconds[name] += time.thread_time() - started


def _divert_descriptor(undo: ExitStack) -> None:
    """For what a command or a C library writes, which does not pass through `sys.stdout`."""
    with suppress(OSError):  # Either may be closed.
        saved = os.dup(_STDOUT)
        undo.callback(os.close, saved)
        os.dup2(_STDERR, _STDOUT)
        undo.callback(os.dup2, saved, _STDOUT)


class Watched(Generic[T]):
    """Rows for the user's code. A failure to read them passes through it, but is not its own."""

    def __init__(self, source: Iterable[T]) -> None:
        self._source = source
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[T]:
        try:
            yield from self._source
        except Exception as error:
            self.error = error
            raise
