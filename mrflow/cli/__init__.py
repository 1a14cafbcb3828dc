"""The `mrflow` command.

Data alone goes to standard output. Libraries are imported by the command that needs them, since
for a small input the imports are most of the run.
"""

from __future__ import annotations

import atexit
import faulthandler
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from mrflow import UNSUPPORTED
from mrflow.display.text import say
from mrflow.errors import Error, ScriptError, UsageError
from mrflow.runtime.udf import has_user_code

DONE, FAILED, USAGE, REJECTED = 0, 1, 2, 3
# As a shell reports a process that a signal ended.
INTERRUPTED, CLOSED_PIPE = 128 + signal.SIGINT, 128 + getattr(signal, "SIGPIPE", 0)


def main() -> NoReturn:
    if os.name != "posix":
        sys.exit(f"error: {UNSUPPORTED}")
    from mrflow.runtime.executors.launch import own_process

    # Imports make many objects and next to no garbage, so the collector would only slow them.
    gc.set_threshold(300_000)
    own_process()
    settled: list[int] = []
    atexit.register(_leave, settled)  # The first to be registered runs last.
    _fill_closed_streams()
    faulthandler.enable(all_threads=False)  # For a function that crashes this process.
    code = exit_code_of(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and then change the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    # Python's taking apart of its modules would add a quarter to a small run. But that is what
    # closes the files that a user's module has left open.
    if not has_user_code():
        settled.append(code)
    sys.exit(code)


def _leave(settled: list[int]) -> None:
    for code in settled:
        os._exit(code)


def _fill_closed_streams() -> None:
    """Or the first files to be opened would take their descriptors, as under some daemons."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # Rows that are written to a closed output must fail, and not vanish.
            handle = os.open(os.devnull, os.O_RDONLY if name == "stdout" else os.O_RDWR)
            setattr(sys, name, stream := open(handle, mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)


def exit_code_of(arguments: Sequence[str]) -> int:
    """Carries out a command line, and words whatever ends it."""
    try:
        from mrflow.cli.commands import dispatch

        dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return CLOSED_PIPE
    except KeyboardInterrupt as error:
        return _ending(INTERRUPTED, "interrupted", error)
    except ScriptError as error:
        return _ending(REJECTED, str(error), error)
    except Error as error:
        return _ending(USAGE if isinstance(error, UsageError) else FAILED, f"error: {error}", error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _ending(FAILED, f"error: {place}{error.strerror or error}", error)
    return DONE


def _ending(code: int, message: str, error: BaseException) -> int:
    say("\n".join([message, *getattr(error, "__notes__", ())]))
    return code
