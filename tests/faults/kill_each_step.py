"""Kills a run before each change that it makes to the disk while it commits, and resumes it.

Usage: kill_each_step.py TARGET ARGUMENT... It prints the target's rows after each kill and each
resume. It forks for speed, which is safe because this process never runs a query.
"""

import json
import os
import shutil
import signal
import sys
from importlib import import_module
from itertools import count
from pathlib import Path

from mrflow.cli import exit_code_of
from mrflow.runtime.events.log import LogWriter
from mrflow.runtime.events.types import ProgramDone, StageDone

CHANGES = {"os.rename", "os.link", "os.truncate", "ctypes.call_function", "log"}
PRELOADED = ("cli.commands", "cli.running", "session.performer", "runtime.driver.execution")


def die_before(step):
    steps, append = None, LogWriter.append

    def on_audit(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if steps is not None and (writes or event in CHANGES) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def logging(self, time, events):
        nonlocal steps
        if any(isinstance(event, StageDone) for event in events):
            steps = count()
        sys.audit("log")
        append(self, time, events)
        if any(isinstance(event, ProgramDone) for event in events):
            steps = None

    sys.addaudithook(on_audit)
    LogWriter.append = logging


def run(arguments, step=None):
    if (child := os.fork()) == 0:
        if step is not None:
            die_before(step)
        os._exit(exit_code_of(arguments))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def rows(target):
    files = sorted(target.glob("part-*")) if target.is_dir() else [target]
    return sorted(row for file in files for row in file.read_text().splitlines()[1:])


def main(target, *arguments):
    target = Path(target)
    for module in PRELOADED:
        import_module(f"mrflow.{module}")
    for step in count():
        shutil.rmtree(target, ignore_errors=True)
        old = target if target.suffix else target / "part-00007.csv"
        old.parent.mkdir(exist_ok=True)
        old.write_text("n\nold\n")
        if (code := run(arguments, step)) == 0:
            return
        assert code == -signal.SIGKILL
        killed = rows(target)
        assert run([*arguments, "--resume"]) == 0
        print(json.dumps([killed, rows(target)]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
