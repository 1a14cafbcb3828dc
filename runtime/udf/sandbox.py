"""Runs the user's code in a child process, so that a crash can be pinned on a record.

It is slower, so only an attempt whose predecessor died asks for it, with `isolating`.
"""

from __future__ import annotations

import faulthandler
import os
import pickle
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, BinaryIO

from mrflow.runtime.core import counters
from mrflow.runtime.core.counters import Tally
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.user_errors import HEADING, Fault, is_ours
from mrflow.runtime.udf.code import Code

Work = Callable[[Iterator[Any]], Iterator[Any]]  # Picklable, as are its inputs and outputs.

_START = f"import sys; sys.path[:] = sys.argv[4:]; from {__name__} import serve; serve()"
_idle: ContextVar[list[_Child] | None] = ContextVar("idle children", default=None)


class Crash(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


@contextmanager
def isolating() -> Iterator[None]:
    children: list[_Child] = []
    token = _idle.set(children)
    try:
        yield
    finally:
        _idle.reset(token)
        for child in children:
            child.stop()


def is_isolating() -> bool:
    return _idle.get() is not None


def piped(code: Code, work: Work, inputs: Iterable[Any]) -> Iterator[Any]:
    """`work(inputs)`, here or in a child. If that dies, what it last counted is lost with it."""
    if (idle := _idle.get()) is None:
        yield from work(iter(inputs))
        return
    child = idle.pop() if idle else _Child()
    try:
        yield from child.run(code, work, iter(inputs))
    except BaseException:
        child.stop()
        raise
    idle.append(child)


class _Child:
    def __init__(self) -> None:
        import subprocess
        import tempfile

        (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
        self._report = tempfile.TemporaryFile()  # noqa: SIM115
        passed = (their_in, their_out, self._report.fileno())
        command = [sys.executable, "-c", _START, *map(str, passed), *sys.path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=passed)
        os.close(their_in)
        os.close(their_out)
        self._in, self._out = os.fdopen(our_in, "rb"), our_out

    def run(self, code: Code, work: Work, inputs: Iterator[Any]) -> Iterator[Any]:
        reply: Any = (code, work)
        loaded = False
        while True:
            try:
                _send(self._out, reply)
                kind, value, tally = pickle.load(self._in)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                raise self._death(code.name, loaded) from None
            loaded, reply = True, None
            if tally is not None:
                counters.current().add(tally)
            if kind == "input":
                reply = [item] if (item := next(inputs, self)) is not self else []
            elif kind == "output":
                yield value
            elif kind == "error":
                raise value
            elif kind == "done":
                return

    def stop(self) -> None:
        with self._process, self._in, self._report:
            self._process.kill()
            os.close(self._out)

    def _death(self, name: str, loaded: bool) -> Exception:
        status = self._process.wait()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._report.seek(0)
        stack = self._report.read().decode(errors="replace")
        frames = re.finditer(r'^  File "(.*)", line \d+ in .*', stack, re.MULTILINE)
        theirs = [f[0] for f in frames if not is_ours(f[1]) and f[1] != "<string>"]
        detail = HEADING * bool(theirs) + "\n".join([*reversed(theirs), str(how)])
        if not loaded:
            return RunError(f"`{name}` crashed the interpreter as it was loaded\n{detail}")
        return Crash(Fault(f"{name} crashed the interpreter", detail))


def _send(pipe: int, message: object) -> None:
    data = memoryview(pickle.dumps(message))
    while data:
        data = data[os.write(pipe, data) :]


def serve() -> None:
    """The child's main function."""
    source, sink, report = map(int, sys.argv[1:4])
    faulthandler.enable(report, all_threads=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with os.fdopen(source, "rb") as requests:
        while requests.peek(1):
            _serve_one(requests, sink)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _serve_one(requests: BinaryIO, sink: int) -> None:
    def ask(kind: str, value: object = None, tally: Tally | None = None) -> Any:
        _send(sink, (kind, value, tally))
        return pickle.load(requests)

    def inputs() -> Iterator[Any]:
        while items := ask("input"):
            yield items[0]

    code, work = pickle.load(requests)
    try:
        code.load()
        ask("loaded")
        outputs = work(inputs())
        while True:
            with counters.tallying(tally := Tally()):
                output = next(outputs, outputs)
            if output is outputs:
                break
            ask("output", output, tally)
    except Exception as error:
        _send(sink, ("error", error, None))
    else:
        _send(sink, ("done", None, tally))
