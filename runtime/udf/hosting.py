"""What a process lends to the user's functions, and what a session keeps of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Hosting(NamedTuple):
    instances: dict[str, Any]  # Of classes that are set up once, by the version of their code.
    side_by_side: int = 1  # The tasks that share a function's `concurrency`.
    cache: str | None = None


_hosting: ContextVar[Hosting] = ContextVar("hosting")
_session: ContextVar[dict[str, Any]] = ContextVar("session")
host, leave = _hosting.set, _hosting.reset


def current() -> Hosting:
    return _hosting.get(None) or Hosting({})


@contextmanager
def keeping(values: dict[str, Any]) -> Iterator[None]:
    token = _session.set(values)
    try:
        yield
    finally:
        _session.reset(token)


def kept(name: str, value: T) -> T:
    """The first value of this name in the session, if there is a session."""
    first: T = _session.get({}).setdefault(name, value)
    return first
