"""A small job with traps in its mappers and reducers, and ways to run it and watch it."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from mrflow.runtime.driver.history import find_run
from mrflow.runtime.events.log import read_log
from tests.support.scripts import COMMAND, run_cli

# Four mappers of ten numbers each, and four reducers, one for each last digit below 4.
JOB = """
REGISTER 'traps.py';
numbers = LOAD 'in' USING csv(header=false) AS (n: long);
mapped  = FOREACH numbers GENERATE step('map', n) AS n;
grouped = GROUP mapped BY n % 4 PARTITION BY group PARALLEL 4;
sums    = FOREACH grouped GENERATE step('reduce', group) AS key, SUM(mapped.n) AS total;
STORE sums INTO 'out.csv';
"""
SUMS = ["0,180", "1,190", "2,200", "3,210"]
COUNTERS = {"map": 40, "reduce": 4}
OPTIONS = ("--split-size", "30B", "--work-dir", "work", "--stats", "stats.json")


def lay_out():
    for name in ("in", "traps", "sprung"):
        os.mkdir(name)
    shutil.copy(Path(__file__).with_name("traps.py"), "traps.py")
    Path("job.mrf").write_text(JOB)
    for part in range(4):
        Path("in", f"{part}.csv").write_text("".join(f"{10 * part + n:02}\n" for n in range(10)))


def set_trap(place, number, trick, times=1):
    folder = Path("traps", f"{place}-{number}")
    folder.mkdir(exist_ok=True)
    for n in range(times):
        (folder / str(n)).write_text(trick)


def run_job(*options, workers=0):
    """The driver is this process."""
    return run_cli("run", "job.mrf", *OPTIONS, "--workers", workers, *options)


def interrupt_at(place, number, *options):
    set_trap(place, number, "interrupt")
    result = run_job(*options)
    assert result.code == 130, result.err


@contextmanager
def driver(*options, workers=2):
    """The driver is a process of its own, which leads a group as it would in a shell."""
    count = () if workers is None else ("--workers", str(workers))
    command = [*COMMAND, "run", "job.mrf", *OPTIONS, *count, *options]
    # Tests that a shell started in the background ignore SIGINT, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
    signal.signal(signal.SIGINT, before)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def sprung(place, number):
    """Waits for a trap to spring, and gives the process that it caught."""
    path = Path("sprung", f"{place}-{number}")
    wait_for(path.exists)
    return psutil.Process(int(path.read_text()))


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def output(path="out.csv"):
    return sorted(Path(path).read_text().splitlines()[1:])


def stats():
    return json.loads(Path("stats.json").read_text())


def events(kind):
    """Those of the latest run, with its earlier tries."""
    return [event for _, event in read_log(find_run().log) if isinstance(event, kind)]


def litter():
    """Hidden files beside the output, and work folders."""
    return [*Path().glob(".*"), *Path().glob("work/*")]


def assert_right(result):
    assert result.code == 0, result.err
    assert (output(), stats()["counters"], litter()) == (SUMS, COUNTERS, [])
