"""Real drivers, workers and signals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mrflow.runtime.driver.history import find_run
from mrflow.runtime.executors import launch, probe
from tests.faults.rig import (
    assert_right,
    driver,
    is_gone,
    litter,
    run_job,
    set_trap,
    sprung,
    stats,
    wait_for,
)
from tests.support.scripts import COMMAND, run_cli, write

pytestmark = pytest.mark.usefixtures("job")


def test_no_worker_outlives_a_killed_driver_and_the_run_resumes():
    set_trap("reduce", 2, "sleep_with_the_gil")
    with driver(workers=1) as process:
        worker = sprung("reduce", 2)
        process.kill()
        wait_for(lambda: is_gone(worker))
    assert find_run().status == "killed"
    assert_right(run_job("--resume"))
    assert stats()["tasks"]["reused"] >= 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_ends_the_run_cleanly(number):
    set_trap("reduce", 1, "sleep", times=2)
    with driver() as process:
        sprung("reduce", 1)
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, number)
        assert process.wait(60) == 130
        assert len(children) == 2 and all(map(is_gone, children))
        assert "Traceback" not in process.stderr.read()
    assert not Path("out.csv").exists() and find_run().status == "interrupted"
    for trap in Path("traps").glob("*/*"):
        trap.unlink()
    assert_right(run_job("--resume"))


def test_a_live_run_keeps_its_folder_and_its_target():
    set_trap("reduce", 0, "sleep")
    with driver(workers=0):
        sprung("reduce", 0)
        assert find_run().status == "running"
        resumed, second = run_job("--resume"), run_job()
        assert resumed.code == 1 and "still running" in resumed.err
        assert second.code == 1 and "another run is writing 'out.csv'" in second.err
        assert run_cli("clean", "--work-dir", "work").code == 0
        (work,) = Path("work").iterdir()
        assert work.stat().st_mode & 0o777 == 0o700
    assert run_cli("clean").code == 0
    assert not list(Path("work").iterdir())
    assert_right(run_job())
    assert litter() == []


def test_a_caller_needs_no_main_guard_and_may_have_used_polars():
    Path("caller.py").write_text(
        "import mrflow, os, polars as pl\n"
        "print(pl.DataFrame({'n': [1, 1]}).group_by('n').len().height)\n"
        "def where(n: int) -> str:\n"
        "    print('noise')\n"
        "    return f'{os.getppid()} {pl.thread_pool_size()}'\n"
        "script = 'b = FOREACH a GENERATE where(n);'\n"
        "given = dict(inputs={'a': [{'n': 1}]}, functions={'where': where})\n"
        "table = mrflow.query(script, workers=1, **given)\n"
        "print(table.rows() == [(f'{os.getpid()} 1',)])\n"
    )
    done = subprocess.run([sys.executable, "caller.py"], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("1\nTrue\n", "noise\n")


def test_code_that_fails_to_load_on_a_worker_fails_the_run_at_once():
    with open("traps.py", "a") as file:
        file.write(f"\nif os.getpid() != {os.getpid()}:\n    raise ImportError('not on workers')\n")
    result = run_job(workers=1)
    assert result.code == 1
    assert "ImportError: not on workers" in result.err and "traps.py" in result.err
    assert stats()["tasks"]["retried"] == 0


def test_a_worker_that_hashes_differently_is_refused(monkeypatch):
    ours = {**probe.probe(), "the hash function": "another"}
    monkeypatch.setattr(probe, "probe", lambda: ours)
    result = run_job(workers=1)
    assert result.code == 1 and "worker 1 is refused: the hash function" in result.err


def test_a_worker_that_cannot_start_fails_the_run(monkeypatch):
    monkeypatch.setattr(launch, "_BOOTSTRAP", "raise SystemExit(7)")
    result = run_job(workers=2)
    assert result.code == 1 and "a worker exited with status 7 as it started" in result.err


def test_a_run_leaves_no_handler_descriptor_or_child_in_its_caller():
    me = psutil.Process()
    run_job()
    before = (signal.getsignal(signal.SIGTERM), me.num_fds(), me.children())
    assert_right(run_job("--overwrite", workers=1))
    assert (signal.getsignal(signal.SIGTERM), me.num_fds(), me.children()) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
@pytest.mark.parametrize(("options", "forked"), [((), True), (("--ui",), False)])
def test_the_command_forks_its_workers_unless_it_has_threads(options, forked):
    set_trap("map", 3, "sleep")
    with driver(*options, workers=None) as process:
        worker, parent = sprung("map", 3), psutil.Process(process.pid)
        assert (worker.cmdline() == parent.cmdline()) == forked
        # The driver's files carry its locks, which must end with it.
        assert parent.open_files()
        assert not {f.path for f in parent.open_files()} & {f.path for f in worker.open_files()}
        process.kill()
        wait_for(lambda: is_gone(worker))


def test_a_forked_worker_ends_as_python_does():
    Path("notes.py").write_text(
        "import atexit\n"
        "notes = open('notes.txt', 'a')\n"
        "def note(n: int) -> int:\n"
        "    atexit.register(print, 'ended', file=notes)\n"
        "    print('noted', file=notes)\n"
        "    return n\n"
    )
    script = (
        "REGISTER 'notes.py'; n = LOAD 'one.csv' AS (n: long); DUMP (FOREACH n GENERATE note(n));"
    )
    write({"one.csv": "n\n1\n", "notes.mrf": script})
    assert subprocess.run([*COMMAND, "run", "notes.mrf"], capture_output=True).returncode == 0
    assert Path("notes.txt").read_text() == "noted\nended\n"


@pytest.mark.parametrize("crash", ["os._exit(0)", "os.kill(os.getpid(), 11)"])
def test_the_command_names_a_record_that_crashes_even_in_a_small_input(crash):
    function = f"import os\ndef f(n: int) -> int:\n    return {crash} if n == 7 else n\n"
    script = "REGISTER 'f.py'; n = LOAD 'n.csv' AS (n: long); DUMP (FOREACH n GENERATE f(n));"
    write({"f.py": function, "n.csv": "n\n6\n7\n8\n", "f.mrf": script})
    done = subprocess.run([*COMMAND, "run", "f.mrf"], capture_output=True, text=True)
    assert done.returncode == 1 and "n.csv" in done.stderr and "line 3" in done.stderr
