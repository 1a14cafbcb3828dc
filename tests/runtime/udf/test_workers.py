"""The user's code in other processes: how it gets there, and what happens when it crashes one."""

import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

import mrflow
from mrflow.runtime.core import counters
from mrflow.runtime.core.types import LONG
from mrflow.runtime.functions.values.shapes import ANY
from mrflow.runtime.udf import sandbox
from mrflow.runtime.udf.binding import register
from mrflow.runtime.udf.calls import RowFunction
from mrflow.runtime.udf.code import Code
from tests.support.scripts import COMMAND, rejection, rows, run, run_cli, write

NOTEBOOK = """
import dataclasses, enum, functools, pickle, sys
import mine
from mrflow.runtime.udf.code import Code

STOP = {"a", "b", "c", "d", ("e", 1)}

class Sign(enum.Enum):
    PLUS = 1

@dataclasses.dataclass
class Box:
    n: int

@functools.cache
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

def make(offset):
    return lambda n: Box(mine.twice(fib(n)) + offset + len(STOP) * Sign.PLUS.value).n

code = Code("f", make(int(sys.argv[1])))
sys.stdout.buffer.write(pickle.dumps(code))
"""


def python(*arguments, seed="0", **options):
    command, env = [sys.executable, *arguments], os.environ | {"PYTHONHASHSEED": seed}
    return subprocess.run(command, capture_output=True, check=True, env=env, **options).stdout


def test_code_travels_without_its_files_and_keeps_its_fingerprint(folder):
    write({"a/main.py": NOTEBOOK, "a/mine.py": "def twice(n):\n    return 2 * n + 0 // n\n"})
    write({"a/udfs.py": "def g(n):\n    import mine\n    return mine.twice(n)\n"})
    first, again, other = (
        pickle.loads(python("a/main.py", offset, seed=seed))
        for offset, seed in (("100", "1"), ("100", "2"), ("200", "1"))
    )
    assert first.fingerprint == again.fingerprint != other.fingerprint
    registered = [Code("g", register(Path("a/udfs.py"), None)["g"]) for _ in range(2)]
    assert registered[0].fingerprint == registered[1].fingerprint
    write({"a/mine.py": "def twice(n):\n    return n + n\n"})
    assert (
        Code("g", register(Path("a/udfs.py"), None)["g"]).fingerprint != registered[0].fingerprint
    )
    shutil.rmtree("a")
    worker = """if True:
        import pickle, sys
        from mrflow.runtime.core.user_errors import user_traceback
        for code in pickle.load(sys.stdin.buffer):
            print(code.load()[0](10))
            try:
                code.load()[0](0)
            except ZeroDivisionError as error:
                print(user_traceback(error))
    """
    lines = python("-c", worker, input=pickle.dumps([first, registered[0]])).decode().splitlines()
    assert [line for line in lines if line.isdigit()] == ["215", "20"]
    assert lines.count("    return 2 * n + 0 // n") == 2


def test_what_cannot_be_pickled_is_rejected():
    lock = threading.Lock()
    f = mrflow.udf(lambda: lock.locked(), returns="boolean")
    script = "r = FOREACH t GENERATE f(); DUMP r;"
    assert (
        "cannot be sent" in rejection(script, inputs={"t": [{"n": 1}]}, functions={"f": f}).message
    )


def test_closures_and_local_aggregates_run_on_workers(folder):
    factor = 3

    @mrflow.aggregate
    class Total:
        n = 0

        def add(self, value: int):
            self.n += value

        def merge(self, other: "Total"):
            self.n += other.n

        def result(self) -> int:
            return self.n

    write({"n.csv": "n\n" + "".join(f"{n}\n" for n in range(100))})
    script = """
        t = FOREACH (LOAD 'n.csv') GENERATE scale(n) AS n;
        r = FOREACH (GROUP t ALL) GENERATE Total(t.n);
    """
    functions = {"scale": mrflow.udf(lambda n: n * factor, returns="long"), "Total": Total}
    assert rows(script, functions=functions, workers=2, split_size="64B") == [(14850,)]


def test_a_module_that_fails_only_on_workers_fails_the_run(folder):
    source = f"import os\nassert os.getpid() == {os.getpid()}, 'not here'\ndef f(n) -> int: ...\n"
    write({"udfs.py": source})
    script = "REGISTER 'udfs.py'; r = FOREACH t GENERATE TRY(f(n));"
    with pytest.raises(mrflow.RunError, match=r'(?s)failed to load.*udfs.py", line 2.*not here'):
        rows(script, inputs={"t": [{"n": 1}]}, workers=1, max_bad_records=10)


CRASHING = """
import ctypes, resource
from collections.abc import Iterator
import mrflow

def check(n: int) -> int:
    mrflow.counter("calls").add()
    if n == 700:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    return n

@mrflow.loader
def numbers(file) -> Iterator[int]:
    return (check(int(line)) for line in file)

def total(values: Iterator[int]) -> int:
    return sum(map(check, values))
"""


def test_a_record_that_crashes_a_worker_is_a_bad_record(folder):
    write({"udfs.py": CRASHING, "n.csv": "n\n" + "".join(f"{n}\n" for n in range(1000))})
    script = "REGISTER 'udfs.py'; r = FOREACH (LOAD 'n.csv') GENERATE check(n);"
    done = run(script, outputs=["r"], workers=1, max_bad_records=1, bad_records="bad.jsonl")
    assert done["r"].rows() == [(n,) for n in range(1000) if n != 700]
    assert done.counters["calls"] == 999
    (bad,) = pl.read_ndjson("bad.jsonl").to_dicts()
    assert (bad["cause"], bad["line"]) == ("check crashed the interpreter", 702)
    assert "line 10 in check" in bad["detail"]


def test_a_crash_in_a_loader_or_a_stream_loses_only_its_file_or_key(folder):
    write({"udfs.py": CRASHING, "in/a": "700\n", "in/b": "1\n2\n" * 5000})
    script = """
        REGISTER 'udfs.py';
        t = FOREACH (LOAD 'in' USING numbers()) GENERATE value AS k, value * 350 AS v;
        r = FOREACH (GROUP t BY k) GENERATE group, total(t.v);
    """
    assert rows(script, workers=1, memory="100KB", max_bad_records=2) == [(1, 350 * 5000)]


def test_a_crash_while_loading_is_not_blamed_on_a_record(folder):
    write({"u.py": f"import os\nif os.getpid() != {os.getpid()}: os._exit(3)\ndef f(n): ...\n"})
    code = Code("f", register(Path("u.py"), None)["f"], (ANY,))
    with sandbox.isolating(), pytest.raises(mrflow.RunError, match="as it was loaded"):
        RowFunction(code, LONG, (LONG,), (False,))(pl.Series([1]))


def test_a_resumed_run_redoes_the_work_of_changed_code(folder):
    source = "def f(n: int) -> int:\n    assert n < {}\n    return n * {}\n"
    write({"n.csv": "n\n" + "".join(f"{n}\n" for n in range(20)), "udfs.py": source.format(19, 1)})
    script = "REGISTER 'udfs.py'; r = FOREACH (LOAD 'n.csv') GENERATE f(n); DUMP r;"
    assert run_cli("run", "-c", script, "--split-size", "8B").code == 1
    write({"udfs.py": source.format(20, 2)})
    resumed = run_cli("run", "-c", script, "--split-size", "8B", "--resume")
    assert resumed.out.split()[1:] == [str(2 * n) for n in range(20)]
    assert "the code of `f`" in resumed.err


def test_calls_and_time_are_tallied_by_function():
    function = RowFunction(Code("f", lambda n: sum(range(n)), (ANY,)), LONG, (LONG,), (False,))
    with counters.tallying(tally := counters.Tally()):
        function(pl.Series([100_000, None, 5]))
    assert (tally.python_calls, list(tally.python_seconds)) == ({"f": 2}, ["f"])


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_file_left_open_is_written_out(workers):
    code = "log = open('log', 'a')\ndef note(n: int) -> int:\n    return log.write(str(n))"
    write({"notes.py": code, "in.csv": "n\n1\n2\n"})
    script = "REGISTER 'notes.py'; DUMP (FOREACH (LOAD 'in.csv') GENERATE note(n));"
    subprocess.run([*COMMAND, "run", "-c", script, "--workers", workers], check=True)
    assert Path("log").read_text() == "12"


@pytest.mark.usefixtures("folder")
def test_a_crash_on_a_small_input_is_skipped_without_asking_for_workers():
    code = "import ctypes\ndef risky(n: int) -> int:\n    return n or ctypes.string_at(0)"
    write({"risky.py": code, "in.csv": "n\n1\n0\n2\n"})
    script = "REGISTER 'risky.py'; DUMP (FOREACH (LOAD 'in.csv') GENERATE risky(n) AS n);"
    command = [*COMMAND, "run", "-c", script, "--max-bad-records", "1"]
    assert subprocess.check_output(command, text=True) == "n\n1\n2\n"
