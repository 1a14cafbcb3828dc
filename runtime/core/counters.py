"""Counts and warnings of the running attempt, reachable from any kernel or user function."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Tally:
    counters: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    task: int = 0  # The position of the attempt's piece in its stage.
    ids: int = 0  # How many `take_ids` has given out.
    # By the name of the user's function. The seconds are CPU time inside it.
    python_calls: Counter[str] = field(default_factory=Counter)
    python_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, other: "Tally") -> None:
        self.counters.update(other.counters)
        self.warnings.update(other.warnings)
        self.python_calls.update(other.python_calls)
        for name, seconds in other.python_seconds.items():
            self.python_seconds[name] += seconds


_current: ContextVar[Tally | None] = ContextVar("tally", default=None)
# A thread that the user's code starts has no context, and counts for the newest attempt here.
_open: dict[object, Tally] = {}
_lock = threading.Lock()


@contextmanager
def tallying(tally: Tally) -> Iterator[None]:
    token, key = _current.set(tally), object()
    with _lock:
        _open[key] = tally
    try:
        yield
    finally:
        with _lock:
            del _open[key]
        _current.reset(token)


def current() -> Tally:
    """The tally of the running attempt or, outside a task, one that nobody reads."""
    return _current.get() or Tally()


def count(name: str, amount: int = 1) -> None:
    """Adds to a counter. Outside a task, as in a unit test of a user's function, it is a no-op."""
    if (tally := _current.get()) is not None:
        tally.counters[name] += amount
        return
    with _lock:
        if _open:
            next(reversed(_open.values())).counters[name] += amount


def warn(message: str, times: int = 1) -> None:
    """Counts a warning for the closing summary. The message holds no data, so that they add up."""
    if times and (tally := _current.get()) is not None:
        tally.warnings[message] += times


def take_ids(amount: int) -> tuple[int, int]:
    """The number of the running task, and the first of so many numbers that it has not used."""
    tally = current()
    tally.ids += amount
    return tally.task, tally.ids - amount
