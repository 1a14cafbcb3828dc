"""`runs`, `clean`, and what the command line says about resuming."""

import json
from pathlib import Path

import pytest

from tests.support.scripts import run_cli, write

pytestmark = pytest.mark.usefixtures("folder", "state")

SCRIPT = """sh echo once >> log
STORE (VALUES (1) AS (n)) INTO 'one.csv';
sh test -e ready
DUMP (LOAD 'one.csv');"""


def statuses():
    return [line.split()[-2:] for line in run_cli("runs").out.splitlines()[1:]]


def test_runs_are_listed_and_clean_removes_what_a_failed_one_left():
    assert run_cli("runs") == (0, "", "there are no past runs\n")
    write({"bad\x1b.mrf": SCRIPT})
    assert run_cli("run", "-c", "DUMP (VALUES (1));", "--work-dir", "work").code == 0
    assert run_cli("run", "bad\x1b.mrf", "--work-dir", "work").code == 1
    assert statuses() == [["failed", r"bad\x1b.mrf"], ["succeeded", "<script>"]]
    assert len(list(Path("work").iterdir())) == 1
    assert run_cli("clean").err.endswith("cleaned up after 1 run\n")
    assert (list(Path("work").iterdir()), len(statuses())) == ([], 2)


def test_a_resumed_run_repeats_no_command_and_its_statistics_are_whole():
    failed = run_cli("run", "-c", SCRIPT)
    assert (failed.code, "--resume" in failed.err) == (1, True)
    write({"ready": ""})
    resumed = run_cli("run", "-c", SCRIPT, "--resume", "--stats", "s.json")
    assert (resumed.code, resumed.out, Path("log").read_text()) == (0, "n\n1\n", "once\n")
    assert "1 task run, 1 reused" in resumed.err
    stats = json.loads(Path("s.json").read_text())
    assert [job["input_records"] for job in stats["jobs"]] == [1, 1]
    assert stats["outputs"] == [{"target": "one.csv", "records": 1}]
