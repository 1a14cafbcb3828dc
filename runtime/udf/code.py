"""`Code`: one of the user's callables as a stage carries it, loaded when a task first needs it."""

from __future__ import annotations

import os
import pickle
from functools import lru_cache
from typing import Any

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.user_errors import user_errors, user_traceback
from mrflow.runtime.functions.values.shapes import Shape
from mrflow.runtime.udf.declare import undecorated
from mrflow.runtime.udf.running import running
from mrflow.runtime.udf.shipping.library import Member, remember_source


class Code:
    """Equal only to itself, so that two calls that look alike are both made.

    The shapes of the arguments travel with the callable, since they name the user's classes.
    """

    def __init__(self, name: str, thing: object, shapes: tuple[Shape, ...] = ()) -> None:
        from mrflow.runtime.udf.shipping.pickling import pack

        self.name = name
        try:
            self._payload, self._sources, self.fingerprint = pack((thing, shapes))
        except Exception as error:
            raise BindError(
                f"`{name}` cannot be sent to a worker: {error}",
                "create that object inside the function, or put both in a file and REGISTER it",
            ) from error
        self._token = os.urandom(8)  # What the code remembers must not reach another run.
        target = thing.get() if isinstance(thing, Member) else thing
        # This process runs the original, where breakpoints and closures work.
        self._loaded: tuple[Any, tuple[Shape, ...]] | None = (undecorated(target), shapes)

    def load(self) -> tuple[Any, tuple[Shape, ...]]:
        if self._loaded is None:
            for filename, lines in self._sources.items():
                remember_source(filename, lines)
            try:
                with running(self.name, calls=0):
                    target, shapes = _unpickled(self._token, self._payload)
            except user_errors() as error:
                message = f"`{self.name}` failed to load on a worker\n{user_traceback(error)}"
                missing = isinstance(error, ModuleNotFoundError)
                hint = "install the module on every worker" if missing else None
                raise RunError(message, hint) from None
            self._loaded = (undecorated(target), shapes)
        return self._loaded

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None}

    def __repr__(self) -> str:
        return f"Code({self.name!r}, {self.fingerprint!r})"


@lru_cache(maxsize=64)
def _unpickled(token: bytes, payload: bytes) -> Any:
    return pickle.loads(payload)
