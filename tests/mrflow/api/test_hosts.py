"""The API inside other programs: a plain script, a notebook, a thread."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

import pytest

from tests.support.scripts import rows, run, write

PROGRAM = """
import os
import polars as pl
import mrflow

print("started")
frame = pl.DataFrame({"n": range(100)}).group_by("n").len().sort("n")
step = 3

def shifted(n: int) -> int:
    assert os.getpid() != caller
    return n + step

caller = os.getpid()
script = "b = FOREACH a GENERATE shifted(n) AS m; c = FOREACH (GROUP b ALL) GENERATE SUM(b.m);"
table = mrflow.query(script, inputs={"a": frame}, functions={"shifted": shifted}, workers=2)
print(table.rows(), os.environ.get("POLARS_MAX_THREADS"))
"""


@pytest.mark.parametrize("arguments", [["program.py"], ["-"]], ids=["no main guard", "no file"])
def test_workers_run_the_caller_s_function_after_polars_has_started_threads(
    arguments, folder, monkeypatch
):
    monkeypatch.delenv("POLARS_MAX_THREADS", raising=False)
    write({"program.py": PROGRAM})
    command = [sys.executable, *arguments]
    done = subprocess.run(command, input=PROGRAM, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("started\n[(5250,)] None\n", "")


def test_a_stdout_that_takes_only_text_as_a_notebook_s_does():
    with redirect_stdout(io.StringIO()) as cell:
        run("a = VALUES ('é') AS (s); DUMP a; STORE a INTO '-' USING jsonl();")
    assert cell.getvalue().replace(" ", "") == 's\né\n{"s":"é"}\n'


def test_runs_in_several_threads_keep_apart():
    def total(n):
        script = "b = FOREACH (GROUP a ALL) GENERATE SUM(a.n);"
        return rows(script, inputs={"a": [{"n": n}, {"n": n}]})

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(total, range(6))) == [[(2 * n,)] for n in range(6)]
