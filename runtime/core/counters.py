"""Counts and warnings of the running attempt, reachable from any kernel or user function."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from contextvars import Context, ContextVar
from dataclasses import field
from functools import cache, wraps
from typing import Any

from mrflow.runtime.core.frozen import record


@record
class Tally:
    counters: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    task: int = 0  # The position of the attempt's piece in its stage.
    ids: int = 0  # How many `take_ids` has given out.
    # By the name of the user's function. The seconds are CPU time inside it.
    python_calls: Counter[str] = field(default_factory=Counter)
    python_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    python_waited: float = 0.0  # By the clock, in all of them.

    # For watching a running attempt: bytes of files, and the results of the calls under way.
    bytes_read: int = 0
    results: Sized = ()

    def add(self, other: "Tally") -> None:
        self.counters.update(other.counters)
        self.warnings.update(other.warnings)
        self.python_calls.update(other.python_calls)
        self.python_waited += other.python_waited
        for name, seconds in other.python_seconds.items():
            self.python_seconds[name] += seconds


_current: ContextVar[Tally | None] = ContextVar("tally", default=None)
_open: dict[object, tuple[int, Tally]] = {}  # The running attempts' tallies, with their threads.
_lock = threading.Lock()


@contextmanager
def tallying(tally: Tally) -> Iterator[None]:
    token, key = _current.set(tally), object()
    with _lock:
        _open[key] = threading.get_ident(), tally
    try:
        yield
    finally:
        with _lock:
            del _open[key]
        _current.reset(token)


def calls_under_way() -> int:
    """The calls of users' functions that have returned, in this process's running attempt."""
    with _lock:
        tallies = [tally for _, tally in _open.values()]
    return sum(len(each.results) + sum(list(each.python_calls.values())) for each in tallies)


def current() -> Tally:
    """The tally of the running attempt or, outside a task, one that nobody reads."""
    return _current.get() or Tally()


def count(name: str, amount: int = 1) -> None:
    """Adds to a counter. Outside a task, as in a unit test of a user's function, it is a no-op."""
    with _lock:
        if (tally := _current.get() or _inherited()) is not None:
            tally.counters[name] += amount


def _inherited() -> Tally | None:
    """For a thread of the user's: the tally that is open in the thread that started it.

    A thread that was there before counts for the running attempt, if there is only one.
    """
    by_thread = dict(_open.values())
    if (parent := getattr(threading.current_thread(), "_mrflow_parent", None)) in by_thread:
        return by_thread[parent]
    return by_thread.popitem()[1] if len(by_thread) == 1 and parent is None else None


@cache
def follow_threads() -> None:
    """Lets the threads and pools of a user's function count for the attempt that uses them.

    Python gives neither any context, and two runs may share a process, so both are wrapped.
    """
    from concurrent.futures import ThreadPoolExecutor

    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(start)
    def starting(thread: threading.Thread) -> None:
        inherited = getattr(threading.current_thread(), "_mrflow_parent", None)
        vars(thread)["_mrflow_parent"] = threading.get_ident() if _current.get() else inherited
        start(thread)

    @wraps(submit)
    def submitting(pool: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if (tally := _current.get()) is None:
            return submit(pool, function, *arguments, **keywords)
        context = Context()
        context.run(_current.set, tally)
        return submit(pool, context.run, function, *arguments, **keywords)

    threading.Thread.start = starting  # type: ignore[assignment]
    ThreadPoolExecutor.submit = submitting  # type: ignore[method-assign]


def warn(message: str, times: int = 1) -> None:
    """Counts a warning for the closing summary. The message holds no data, so that they add up."""
    if times and (tally := _current.get()) is not None:
        tally.warnings[message] += times


def take_ids(amount: int) -> tuple[int, int]:
    """The number of the running task, and the first of so many numbers that it has not used."""
    tally = current()
    tally.ids += amount
    return tally.task, tally.ids - amount
