"""What went wrong in the user's code, told as a bad record tells it."""

from __future__ import annotations

import importlib
import os
import pickle
import re
import reprlib
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from mrflow.runtime.core.errors import Error

HEADING = "Traceback (most recent call last):\n"  # A bad record shows such a detail whole.

_OURS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    "<frozen importlib",
    importlib.__file__,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 120
_MOST_KEPT = 256
_worded: dict[str, BaseException] = {}  # The running attempt's exceptions, by their tracebacks.


class Fault(NamedTuple):
    cause: str  # Free of the row's data.
    detail: str | None


def user_errors() -> tuple[type[BaseException], ...]:
    """For an `except` clause: whatever is being raised, unless it is Ctrl-C.

    No tuple of classes can say that, and the user's code may raise any `BaseException`.
    """
    return () if isinstance(sys.exception(), KeyboardInterrupt) else (BaseException,)


def brief(value: object) -> str:
    return _printable(_SHORT.repr(value))


def raised(name: str, error: BaseException, arguments: Sequence[Any] = ()) -> Fault:
    call = f"\nin the call {name}({', '.join(map(brief, arguments))})" if arguments else ""
    return Fault(f"{name} raised {type(error).__name__}", user_traceback(error) + call)


class Original:
    """An exception of the user's, which may come from a worker if it can be pickled."""

    def __init__(self, error: BaseException | None, pickled: bytes = b"") -> None:
        self._error, self._pickled = error, pickled

    def get(self) -> BaseException | None:
        with suppress(Exception):
            self._error = self._error or pickle.loads(self._pickled)
        return self._error

    def __reduce__(self) -> tuple[Any, ...]:
        with suppress(Exception):
            self._pickled = self._pickled or import_module("cloudpickle").dumps(self._error)
        return Original, (None, self._pickled)


def attach(failure: Error) -> None:
    """Gives a failure the user's exception whose traceback it shows."""
    shown = getattr(getattr(failure, "record", None), "detail", None) or failure.message
    found = (error for text, error in list(_worded.items()) if text in shown)
    failure.original = failure.original or Original(next(found, None))


def forget() -> None:
    _worded.clear()


def user_traceback(error: BaseException) -> str:
    """As Python prints it, without the frames of mrflow."""
    text = _traceback(error)
    if len(_worded) < _MOST_KEPT:
        _worded.setdefault(text, error)
    return text


def _traceback(error: BaseException) -> str:
    if error.__cause__ or error.__context__ or isinstance(error, BaseExceptionGroup):
        whole = traceback.TracebackException.from_exception(error)
        link: traceback.TracebackException | None = whole
        while link is not None:
            link.stack[:] = [frame for frame in link.stack if not is_ours(frame.filename)]
            link = link.__cause__ or link.__context__
        return _printable(HEADING + "".join(whole.format()).removeprefix(HEADING).rstrip())
    frames = traceback.walk_tb(error.__traceback__)
    stack = _stack(tuple((frame.f_code, frame.f_code.co_filename, line) for frame, line in frames))
    return _printable(HEADING + stack + "".join(traceback.format_exception_only(error)).rstrip())


def is_ours(filename: str) -> bool:
    return filename.startswith(_OURS)


@lru_cache(maxsize=256)  # Under TRY, every row may fail at the same line.
def _stack(frames: tuple[tuple[Any, str, int], ...]) -> str:
    theirs = [(path, line, code.co_name, None) for code, path, line in frames if not is_ours(path)]
    return "".join(traceback.StackSummary.from_list(theirs).format())


def _printable(text: str) -> str:
    """A column cannot hold a lone surrogate, and a terminal would obey a control character."""
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    return text.encode(errors="backslashreplace").decode()
