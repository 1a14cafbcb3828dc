"""Makes SIGTERM and SIGHUP interrupts like Ctrl-C, and puts interrupts off during brief steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_raised = threading.Event()


def insist() -> None:
    """Raises an interrupt again, in case a bare `except:` in the user's code has caught it."""
    if _raised.is_set():
        raise KeyboardInterrupt


class Interrupts:
    """Leaves a signal alone if the caller handles it, or if this is not the main thread."""

    def __init__(self) -> None:
        self._replaced: dict[int, Any] = {}
        self._deferring = self._pending = False

    def install(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    self._replaced[number] = signal.signal(number, self._handle)

    def restore(self) -> None:
        while self._replaced:
            signal.signal(*self._replaced.popitem())
            _raised.clear()

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """A first interrupt is raised when the block ends, and a second at once."""
        self._deferring, self._pending = True, False
        try:
            yield
        finally:
            self._deferring = False
        if self._pending:
            raise KeyboardInterrupt

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._pending or not self._deferring:
            _raised.set()
            raise KeyboardInterrupt
        self._pending = True
