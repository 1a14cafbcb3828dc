"""A worker process: it says what its probe is, then runs each attempt that it is sent.

Requests are a stream of pickles, which None ends. A string names a module to import. Each reply is
a pickle after its length, so that the driver never waits on a worker that stopped in the middle.
"""

import faulthandler
import fcntl
import gc
import os
import pickle
import signal
import struct
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO

LENGTH = struct.Struct("<Q")
SHOW_STACK = signal.SIGUSR1
PROGRESS_SECONDS = 0.5
ROOMY = "_MRFLOW_ROOMY"  # A variable that is set if the budget has memory to spare.
_RETAINED_BYTES = 512 << 20

# Most stages need these. They are imported before the driver has a plan.
_COMMON = (
    "executors.task",
    "executors.probe",
    "operators.scan.files",
    "operators.scan.shuffled",
    "operators.rowwise",
    "operators.shuffle",
    "operators.aggregate.combiner",
    "operators.store",
    "io.loaders",
    "io.csv.reader",
    "io.outputs.targets",
)


def import_runtime() -> None:
    for module in _COMMON:
        import_module(f"mrflow.runtime.{module}")


def main(requests: int, replies: int, stacks: int, lifeline: int) -> None:
    for descriptor in (requests, replies, stacks, lifeline):
        os.set_inheritable(descriptor, False)
    _die_with_driver(lifeline)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(SHOW_STACK, stacks)
    with open(requests, "rb") as incoming, open(replies, "wb") as outgoing, suppress(EOFError):
        _serve(incoming, outgoing)


def _die_with_driver(lifeline: int) -> None:
    """Only the driver has the other end of this pipe, so it closes however the driver ends.

    The worker leads a process group, which takes the commands that it started with it.
    """
    if sys.platform == "linux":
        # The kernel does it, even while this process is stopped, or stuck in C code with the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _serve(incoming: BinaryIO, outgoing: BinaryIO) -> None:
    gc.disable()  # Imports make many objects and no garbage.
    import_runtime()
    from mrflow.runtime.data.kernels.arrow import retain_memory
    from mrflow.runtime.executors.probe import probe
    from mrflow.runtime.executors.task import Memo, not_run, progress, run_attempt
    from mrflow.runtime.fs.failures import explained
    from mrflow.runtime.shuffle.job import Stage

    def reply(message: object) -> None:
        data = pickle.dumps(message)
        outgoing.write(LENGTH.pack(len(data)) + data)
        outgoing.flush()

    def report_progress() -> None:
        last = None
        with suppress(OSError, ValueError):  # The pipe is closed.
            while True:
                time.sleep(PROGRESS_SECONDS)
                with replying:
                    if (now := progress()) not in (None, last):
                        reply(last := now)

    if os.environ.pop(ROOMY, None):
        retain_memory(_RETAINED_BYTES)
    replying = threading.Lock()
    reply(probe())
    threading.Thread(target=report_progress, daemon=True).start()
    gc.freeze()
    gc.set_threshold(2000)  # A fork has the driver's, which would keep much garbage.
    gc.enable()
    shipped: dict[str, bytes] = {}
    stages: dict[str, Stage] = {}
    serving, memo = None, Memo()
    while order := pickle.load(incoming):
        name, pickled, work, request = order
        if work != serving:  # On a cluster, a worker serves one run after another.
            serving, shipped, stages = work, {}, {}
        if pickled is not None:
            shipped[name] = pickled
        try:
            if name not in stages:
                stages[name] = pickle.loads(shipped[name])
                del shipped[name]
            attempt, settings = pickle.loads(request)
            outcome = run_attempt(stages[name], attempt, settings, memo)
        except Exception as failure:
            outcome = not_run(explained(failure, work))
        # The worker may be killed when the run ends, so what a user's function printed must be out.
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        with replying:
            reply(outcome)
