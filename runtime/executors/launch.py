"""Starts the process of a worker: a fresh interpreter, or a fork where that is safe.

A fork spares each worker the imports, which take longer than many a job. But Polars can deadlock
after a fork once it has computed anything. So only the `mrflow` command forks, right after it has
imported Polars itself. `multiprocessing` is of no use here: it would import a user's main module.
"""

from __future__ import annotations

import gc
import os
import signal
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from mrflow.runtime.executors import worker

_BOOTSTRAP = (
    "import sys; ends = map(int, sys.argv[1:5]); sys.path[:] = sys.argv[5:]; del sys.argv[1:];"
    "from mrflow.runtime.executors.worker import main; main(*ends)"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Polars' jemalloc would soon return freed blocks, only to fault them in for the next batch.
# Keeping them longer saves 3% of the time, and takes some 50 MB more in each worker.
_ALLOCATOR, _KEEP_FREED = "_RJEM_MALLOC_CONF", "oversize_threshold:0,dirty_decay_ms:{}"
_KEPT_MS, _KEPT_LONGER_MS = "1000", "5000,thp:always"
# Importing Polars starts these. A fork does without them: jemalloc then returns memory from the
# thread that frees it, and the other only deletes files that Polars spills, which ours never does.
_SPARE_THREADS = ("jemalloc_bg_thd", "polars-ooc-clea")

_owns_process = False


def own_process() -> None:
    """Declares that this process holds nothing of a user's program that a fork would copy."""
    global _owns_process
    _owns_process = True


def owns_process() -> bool:
    return _owns_process


def environment(roomy: bool) -> dict[str, str]:
    """A worker's. It is `roomy` if the budget has memory to spare."""
    found = {**_ONE_THREAD, **os.environ, "POLARS_MAX_THREADS": "1"}
    keep_freed = _KEEP_FREED.format(_KEPT_LONGER_MS if roomy else _KEPT_MS)
    # Importing Polars sets this variable, and the last setting in it wins.
    found[_ALLOCATOR] = ",".join(filter(None, (found.get(_ALLOCATOR), keep_freed)))
    found[worker.ROOMY] = "1" * roomy
    # Dask sets this for its workers. With it, glibc faults in new pages for every block of input.
    found.pop("MALLOC_TRIM_THRESHOLD_", None)
    return found


def prepare_forks(variables: Mapping[str, str]) -> bool:
    """Imports what workers need, as a worker would, if they can then be forked."""
    if not _owns_process or sys.platform != "linux" or "polars" in sys.modules:
        return False
    ours = dict(os.environ)
    _use_environment(variables)
    try:
        worker.import_runtime()
    finally:
        _use_environment(ours)
    return True


class Fork:
    """As much of a `Popen` as the executor uses."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def poll(self) -> int | None:
        return self._collect(os.WNOHANG)

    def wait(self, timeout: float | None = None) -> int:
        deadline = time.monotonic() + (timeout or 0)
        while (status := self._collect(0 if timeout is None else os.WNOHANG)) is None:
            if timeout is not None and time.monotonic() >= deadline:
                raise subprocess.TimeoutExpired("worker", timeout)
            time.sleep(0.002)
        return status

    def _collect(self, flags: int) -> int | None:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, flags)
            except ChildProcessError:  # Whoever started us had SIGCHLD ignored.
                pid, status = self.pid, 0
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status


def launch(
    ends: Sequence[int], variables: Mapping[str, str], prepared: bool
) -> subprocess.Popen[bytes] | Fork:
    """`ends` are the worker's pipes, and `prepared` is what `prepare_forks` has just said.

    Ctrl-C does not reach the process group that a worker leads, and its children end with it.
    """
    if prepared and _other_threads_are_spare():
        return _fork(ends, variables)
    return subprocess.Popen(
        [sys.executable, "-c", _BOOTSTRAP, *map(str, ends), *map(str, sys.path)],
        stdin=subprocess.DEVNULL,
        stdout=2,
        env=variables,
        pass_fds=ends,
        process_group=0,
    )


def _other_threads_are_spare() -> bool:
    """And asleep, so that none holds a lock that the fork would wait on for ever."""
    try:
        threads = [t for t in Path("/proc/self/task").iterdir() if int(t.name) != os.getpid()]
        states = [(thread / "stat").read_text().partition(" (")[2] for thread in threads]
    except OSError:
        return False
    asleep = tuple(f"{name}) S " for name in _SPARE_THREADS)
    return all(state.startswith(asleep) for state in states)


def _fork(ends: Sequence[int], variables: Mapping[str, str]) -> Fork:
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()  # The collector would copy every page, and could close the driver's files again.
    # Until the worker has dropped the driver's handlers, no signal may reach them.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        # Python warns of any thread, and these were checked.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if not pid:
            _become_worker(ends, variables, blocked)
        os.setpgid(pid, pid)
        return Fork(pid)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _become_worker(
    ends: Sequence[int], variables: Mapping[str, str], blocked: set[int | signal.Signals]
) -> NoReturn:
    """Leaves behind what a fresh interpreter would not have. It never returns to the driver."""
    status = 1
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        for kept, following in pairwise((2, *sorted(ends), os.sysconf("SC_OPEN_MAX"))):
            os.closerange(kept + 1, following)
        _use_environment(variables)
        sys.argv[:] = ["-c"]
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            if callable(signal.getsignal(number)):
                usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
                signal.signal(number, usual)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        worker.main(*ends)
        import ctypes

        ctypes.pythonapi.Py_Exit(0)  # Python's own shutdown, but with the driver's frames left be.
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _use_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
