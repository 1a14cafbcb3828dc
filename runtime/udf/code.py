"""`Code`: one of the user's callables as a stage carries it, loaded when a task first needs it."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from xxhash import xxh3_64_hexdigest

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.user_errors import user_errors, user_traceback
from mrflow.runtime.fs.listing import NoSuchInput, list_files
from mrflow.runtime.functions.values.shapes import Shape
from mrflow.runtime.udf import hosting, patience
from mrflow.runtime.udf.declare import Declaration, declaration_of, undecorated
from mrflow.runtime.udf.running import running
from mrflow.runtime.udf.shipping.library import Member, remember_source

_MOST_INSTANCES = 8


class Code:
    """Equal only to itself, so that two calls that look alike are both made.

    The shapes of the arguments travel with the callable, since they name the user's classes.
    """

    def __init__(
        self,
        name: str,
        thing: object,
        shapes: tuple[Shape, ...] = (),
        constructor: tuple[str, ...] | None = None,
        divides: bool = False,
    ) -> None:
        """With `constructor` arguments, `thing` is a class, and its instance is what is called.

        If it `divides`, its calls are independent of each other, so more tasks would be quicker.
        """
        from mrflow.runtime.udf.shipping.pickling import pack

        self.name = name
        target = thing.get() if isinstance(thing, Member) else thing
        declared = declaration_of(target) or Declaration()
        try:
            self._payload, self._sources, digest = pack((thing, shapes))
        except Exception as error:
            raise BindError(
                f"`{name}` cannot be sent to a worker: {error}",
                "create that object inside the function, or put both in a file and REGISTER it",
            ) from error
        self.fingerprint = digest
        if constructor or declared.reads:
            given = ascii((constructor, _versions(declared.reads)))
            self.fingerprint += xxh3_64_hexdigest(given.encode())
        self.obstacle = _obstacle(name, thing, declared)
        self._is_async, self._retries = patience.is_async(target, constructor), declared.retries
        usual = patience.ASYNC_CONCURRENCY if self._is_async else 1
        self.concurrency = declared.concurrency or usual
        self.divides = divides and declared.concurrency is None and not self._is_async
        self._constructor = constructor
        # What the code remembers must not reach another run, unless a session holds both.
        self._token = hosting.kept("token", os.urandom(8))
        # This process runs the original, where breakpoints and closures work.
        self._loaded: tuple[Any, tuple[Shape, ...]] | None = (undecorated(target), shapes)

    @property
    def waits(self) -> bool:
        """Whether it seems to ask a service, which may fail now and answer later."""
        return self._is_async or self._retries > 0 or self.concurrency > 1

    def load(self) -> tuple[Any, tuple[Shape, ...]]:
        if self._loaded is None:
            for filename, lines in self._sources.items():
                remember_source(filename, lines)
            with self._starting("failed to load on a worker"):
                target, shapes = _unpickled(self._token, self._payload)
            self._loaded = (undecorated(target), shapes)
        return self._loaded

    def function(self) -> Callable[..., Any]:
        """A plain function that makes one call, with its retries."""
        function: Callable[..., Any] = self.load()[0]
        if self._constructor is not None:
            instances = hosting.current().instances
            if self.fingerprint not in instances:
                for oldest in list(instances)[: 1 - _MOST_INSTANCES]:
                    del instances[oldest]
                with self._starting("failed to set up"):
                    instances[self.fingerprint] = function(*self._constructor)
            function = instances[self.fingerprint]
        function = patience.awaiting(function) if self._is_async else function
        return patience.retrying(function, self._retries) if self._retries else function

    @contextmanager
    def _starting(self, failure: str) -> Iterator[None]:
        try:
            with running(self.name, calls=0):
                yield
        except user_errors() as error:
            missing = isinstance(error, ModuleNotFoundError)
            hint = "install the module on every worker" if missing else None
            raise RunError(f"`{self.name}` {failure}\n{user_traceback(error)}", hint) from None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None}

    def __repr__(self) -> str:
        return f"Code({self.name!r}, {self.fingerprint!r})"


def _versions(paths: tuple[str, ...]) -> list[object]:
    try:
        return [(file.name, file.identity) for path in paths for file in list_files(path)]
    except NoSuchInput as error:
        raise BindError(f"a function `reads` what is not there: {error.message}") from None


def _obstacle(name: str, thing: object, declared: Declaration) -> str | None:
    """Why its results are never taken from the cache."""
    from mrflow.runtime.udf.purity import FILES, impurities

    if declared.cache is not None:
        return None if declared.cache else f"`{name}` says cache=False"
    if signs := sorted(impurities(thing) - ({FILES} if declared.reads else set())):
        advice = "reads=[..]" if signs == [FILES] else "cache=True"
        return f"`{name}` {' and '.join(signs)}, by the look of it (mrflow.udf takes {advice})"
    return None


@lru_cache(maxsize=64)
def _unpickled(token: bytes, payload: bytes) -> Any:
    return pickle.loads(payload)
