"""A resumed run reuses what is still valid, and says what is not."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from mrflow.runtime.driver import execution
from mrflow.runtime.driver.history import find_run
from mrflow.runtime.events.types import RoundDone
from mrflow.runtime.executors.probe import versions
from tests.faults.rig import (
    JOB,
    OPTIONS,
    SUMS,
    assert_right,
    events,
    interrupt_at,
    output,
    run_job,
    stats,
)
from tests.support.scripts import ROOT

pytestmark = pytest.mark.usefixtures("job")

LOOP = """
REGISTER 'traps.py';
numbers = LOAD 'in' USING csv(header=false) AS (n: long);
state   = FOREACH numbers GENERATE n, 0 AS round;
REPEAT 9 {
    grouped = GROUP state BY (n, round);
    state   = FOREACH grouped GENERATE group.n AS n, step('round', group.round) + 1 AS round;
    latest  = FOREACH (GROUP state ALL) GENERATE MAX(state.round) AS round;
} UNTIL latest.round == 6;
STORE state INTO 'out.csv';
"""


def resumed(*options):
    result = run_job("--resume", *options)
    assert result.code == 0, result.err
    return result.err, stats()["tasks"]["reused"]


@pytest.mark.parametrize(("place", "number", "reused"), [("map", 25, 2), ("reduce", 3, 7)])
def test_finished_tasks_are_reused(place, number, reused):
    interrupt_at(place, number)
    assert_right(run_job("--resume"))
    assert stats()["tasks"] == {"run": 8 - reused, "reused": reused, "retried": 0, "backup": 0}


def test_a_resume_can_be_resumed_with_other_options():
    interrupt_at("map", 15)
    interrupt_at("reduce", 1, "--resume", "--split-size", "1MB", "--memory", "1GB")
    assert_right(run_job("--resume"))
    assert stats()["tasks"]["reused"] == 5


def test_a_loop_goes_on_from_the_round_that_it_was_in():
    Path("job.mrf").write_text(LOOP)
    interrupt_at("round", 4, "--split-size", "1MB")
    assert len(events(RoundDone)) == 4
    _, reused = resumed("--split-size", "1MB")
    assert output() == sorted(f"{n},6" for n in range(40))
    assert stats()["counters"] == {"round": 240}
    assert reused > stats()["tasks"]["run"] and stats()["tasks"]["retried"] == 0


def test_a_loop_is_made_again_if_its_files_are_lost():
    Path("job.mrf").write_text(LOOP)
    interrupt_at("round", 4, "--split-size", "1MB")
    for path in Path("work").glob("*/shuffle/*"):
        path.unlink()
    resumed("--split-size", "1MB")
    assert output() == sorted(f"{n},6" for n in range(40))
    assert stats()["counters"] == {"round": 240}


def test_a_changed_input_is_named():
    interrupt_at("reduce", 3)
    Path("in/0.csv").write_text("00\n")
    said, reused = resumed()
    assert "the input in" in said and reused == 0
    assert output() == ["0,168", "1,175", "2,192", "3,200"]


def test_changed_code_is_named():
    interrupt_at("reduce", 3)
    code = Path("traps.py")
    code.write_text(code.read_text().replace("    return number\n", "    return number + 4\n"))
    said, reused = resumed()
    assert "the code of `step`" in said and reused == 0
    assert output() == ["4,220", "5,230", "6,240", "7,250"]


def test_a_changed_reducer_keeps_the_mappers():
    interrupt_at("reduce", 3)
    Path("job.mrf").write_text("\n\n" + JOB.replace("SUM(mapped.n)", "SUM(mapped.n) * 2"))
    said, reused = resumed()
    assert "the script" in said and reused == 4
    assert output() == ["0,360", "1,380", "2,400", "3,420"]


@pytest.mark.parametrize("what", ["Polars", "mrflow", "the hash function"])
def test_a_changed_version_is_named(what, monkeypatch):
    interrupt_at("reduce", 3)
    monkeypatch.setattr(execution, "versions", lambda: {**versions(), what: "another"})
    said, reused = resumed()
    assert f"the version of {what}" in said and (reused, output()) == (0, SUMS)


@pytest.mark.parametrize("share", [0.0, 0.02, 0.5, 0.8, 0.97])
def test_a_log_torn_anywhere_is_handled(share):
    interrupt_at("reduce", 3)
    log = Path(find_run().log)
    text = log.read_bytes()
    log.write_bytes(text[: int(len(text) * share)] + b"\0\0")
    resumed()
    assert (output(), stats()["counters"]) == (SUMS, {"map": 40, "reduce": 4})
    assert all(json.loads(line) for line in Path(find_run().log).read_text().splitlines())


@pytest.mark.parametrize("files", ["shuffle/*", "outputs/*/*"])
def test_files_cut_short_meanwhile_are_made_again(files):
    interrupt_at("reduce", 3)
    min(Path("work").glob(f"*/{files}")).write_bytes(b"x")
    assert_right(run_job("--resume"))
    assert stats()["tasks"]["reused"] == 6


def test_bad_records_from_before_the_resume_are_kept_too():
    with open("in/0.csv", "a") as file:
        file.write("?\n")
    interrupt_at("reduce", 3, "--max-bad-records", 1)
    resumed("--max-bad-records", 1, "--bad-records", "bad.jsonl")
    assert json.loads(Path("bad.jsonl").read_text())["line"] == 11
    assert (output(), stats()["bad_records"]) == (SUMS, 1)


@pytest.mark.parametrize("removed", [False, True])
def test_commands_and_stores_that_were_done_are_not_repeated(removed):
    second = """
    sh echo ran >> commands.txt
    again = FOREACH (LOAD 'out.csv' AS (key: long, total: long)) GENERATE step('late', key), total;
    STORE again INTO 'again.csv';
    """
    Path("job.mrf").write_text(f"rmf out.csv\n{JOB}{second}")
    interrupt_at("late", 0)
    if removed:
        Path("out.csv").unlink()
    resumed()
    assert output() == output("again.csv") == SUMS
    assert Path("commands.txt").read_text() == "ran\n" * (1 + removed)
    assert stats()["counters"] == {"map": 40, "reduce": 4, "late": 4}


def test_with_nothing_to_resume_the_run_starts_afresh():
    said, reused = resumed()
    assert "no run to resume" in said and (reused, output()) == (0, SUMS)
    result = run_job("--resume")
    assert result.code == 1 and "exists already" in result.err


def test_the_work_folder_alone_is_enough(monkeypatch, tmp_path_factory):
    interrupt_at("reduce", 3)
    monkeypatch.setenv("MRFLOW_HOME", str(tmp_path_factory.mktemp("another-home")))
    assert resumed()[1] == 7


@pytest.mark.parametrize("target", ["'out.csv'", "'out' USING csv()"])
def test_a_kill_at_each_step_of_a_commit(target):
    Path("job.mrf").write_text(
        f"numbers = LOAD 'in' USING csv(header=false) AS (n: long);STORE numbers INTO {target};"
    )
    arguments = ["run", "job.mrf", *OPTIONS, "--split-size", "60B", "--overwrite"]
    command = [sys.executable, ROOT / "tests/faults/kill_each_step.py", target.split("'")[1]]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    trials = [json.loads(line) for line in done.stdout.splitlines()]
    new = sorted(map(str, range(40)))
    assert {tuple(killed) for killed, _ in trials} == {("old",), tuple(new)}
    assert all(after_resume == new for _, after_resume in trials)


def test_a_mistyped_try_in_between_does_not_hide_the_run_to_resume():
    interrupt_at("reduce", 3)
    Path("job.mrf").write_text(JOB + "DUMP nothing;")
    assert run_job().code == run_job("--resume").code == 3
    Path("job.mrf").write_text(JOB + "-- mended")
    assert resumed()[1] == 7


def test_a_file_that_is_its_own_input_is_not_changed_twice():
    Path("out.csv").write_text("n\n1\n")
    Path("job.mrf").write_text(
        """
        REGISTER 'traps.py';
        STORE (FOREACH (LOAD 'out.csv' AS (n: long)) GENERATE n + 1 AS n) INTO 'out.csv';
        sh true
        late = LOAD 'in/0.csv' USING csv(header=false) AS (n: long);
        DUMP (FOREACH late GENERATE step('late', n));
        """
    )
    interrupt_at("late", 0, "--overwrite")
    resumed()
    assert output() == ["2"]


def test_the_time_of_the_first_try_stays_now():
    Path("job.mrf").write_text(JOB.replace("step('map', ", "step(NOW() IS NULL ? '' : 'map', "))
    assert "NOW()" in Path("job.mrf").read_text()
    interrupt_at("map", 25)
    said, reused = resumed()
    assert (reused, "changed" in said) == (2, False)
