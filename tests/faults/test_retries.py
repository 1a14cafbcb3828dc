"""Failed attempts and lost files: the answer is that of a run without faults, or there is none."""

import errno
import os
from dataclasses import replace
from pathlib import Path

import pytest

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.driver.execution import Execution
from mrflow.runtime.events.types import AttemptEnded, AttemptStarted, StagesReset
from mrflow.runtime.executors import inline
from mrflow.runtime.executors.task import run_attempt
from mrflow.runtime.fs import storage
from mrflow.runtime.io.outputs.targets import StoredTarget
from tests.faults.rig import (
    JOB,
    SUMS,
    assert_right,
    events,
    litter,
    output,
    run_job,
    set_trap,
    stats,
)

pytestmark = pytest.mark.usefixtures("job")


def fail_shuffle_writes(monkeypatch, code, which):
    """Makes the opening of these shuffle files fail, counting from 1."""
    opened, real = [], storage.open_write

    def open_write(path):
        if "/shuffle/" in path:
            opened.append(path)
            if len(opened) in which:
                raise OSError(code, os.strerror(code))
        return real(path)

    monkeypatch.setattr(storage, "open_write", open_write)
    monkeypatch.setattr(thresholds, "first_retry_seconds", 0.001)
    return opened


def retried():
    return [(e.stage, e.task) for e in events(AttemptStarted) if e.retry]


def test_dead_workers_are_replaced():
    set_trap("map", 18, "die")
    set_trap("reduce", 2, "die")
    assert_right(run_job(workers=2))
    assert stats()["tasks"] == {"run": 8, "reused": 0, "retried": 2, "backup": 0}


def test_counters_count_once_despite_a_retry_and_a_backup(monkeypatch):
    monkeypatch.setattr(thresholds, "straggler_seconds", 0.2)
    Path("in/1.csv").write_text("10\nxx\n12\n13\nyy\n15\n16\n17\n18\n19\n")
    set_trap("map", 18, "die")
    set_trap("map", 19, "sleep")
    result = run_job("--max-bad-records", 2, "--bad-records", "bad.jsonl", workers=2)
    assert result.code == 0, result.err
    assert (stats()["counters"]["map"], stats()["bad_records"]) == (38, 2)
    assert stats()["tasks"]["retried"] == 1 and stats()["tasks"]["backup"] >= 1
    assert len(Path("bad.jsonl").read_text().splitlines()) == 2
    assert output() == ["0,180", "1,190", "2,186", "3,199"]


def test_a_frozen_attempt_loses_to_its_backup_and_never_wakes(monkeypatch):
    monkeypatch.setattr(thresholds, "straggler_seconds", 0.2)
    set_trap("reduce", 1, "freeze")
    assert_right(run_job(workers=2))
    assert "superseded" in [event.status for event in events(AttemptEnded)]
    assert not Path("/proc", Path("sprung/reduce-1").read_text()).exists()


def test_a_lone_task_that_sleeps_gets_a_backup(monkeypatch):
    monkeypatch.setattr(thresholds, "lone_straggler_seconds", 0)
    set_trap("map", 3, "sleep")
    assert_right(run_job("--split-size", "1MB", workers=2))
    assert next(event for event in events(AttemptStarted) if event.backup).task == 0


def test_an_attempt_that_writes_after_the_commit_changes_nothing(monkeypatch):
    seen = []
    monkeypatch.setattr(inline, "run_attempt", lambda *w: seen.append(w) or run_attempt(*w))
    Path("job.mrf").write_text("STORE (LOAD 'in' USING text()) INTO 'out' USING text();")
    assert run_job().code == 0
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    stage, attempt, *others = seen[0]
    for name in (attempt.name, "late"):
        run_attempt(stage, replace(attempt, name=name, piece=seen[1][1].piece), *others)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_worker_killed_between_writing_and_reporting_leaves_no_second_file(monkeypatch):
    Path("hooks").mkdir()
    Path("hooks/sitecustomize.py").write_text(
        "import os, pickle\n"
        "dumps = pickle.dumps\n"
        "def deadly(value, *rest):\n"
        "    if getattr(value, 'parts', None) and not os.path.exists('died'):\n"
        "        open('died', 'w').close()\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return dumps(value, *rest)\n"
        "pickle.dumps = deadly\n"
    )
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("hooks"), prepend=os.pathsep)
    assert_right(run_job(workers=1))
    assert stats()["tasks"]["retried"] == 1


def test_when_every_attempt_dies_the_old_output_stays(monkeypatch):
    monkeypatch.setattr(thresholds, "max_setbacks", 1)
    Path("out.csv").write_text("n\n9\n")
    set_trap("reduce", 2, "die", times=9)
    result = run_job("--overwrite", workers=1)
    assert result.code == 1
    assert "reduce task 2 of job 1" in result.err and "SIGKILL" in result.err
    assert output() == ["9"]


def test_a_record_that_crashes_the_interpreter_is_a_bad_record():
    set_trap("map", 17, "crash", times=50)
    result = run_job("--max-bad-records", 1, workers=1)
    assert result.code == 0, result.err
    assert (output(), stats()["bad_records"]) == (["0,180", "1,173", "2,200", "3,210"], 1)


def test_a_hung_task_is_ended_and_tried_again():
    set_trap("map", 5, "sleep_with_the_gil")
    assert_right(run_job("--task-timeout", 1.5, workers=1))
    (hung, *_) = [event for event in events(AttemptEnded) if event.status == "timed out"]
    assert 'traps.py", line' in hung.error and "in _sleep_with_the_gil" in hung.error


def test_a_task_that_always_hangs_fails_the_run_and_says_where(monkeypatch):
    monkeypatch.setattr(thresholds, "max_setbacks", 2)
    set_trap("map", 5, "sleep", times=9)
    result = run_job("--task-timeout", 1.5, workers=1)
    assert result.code == 1
    assert "--task-timeout (1.5 s)" in result.err and "in _sleep" in result.err


@pytest.mark.parametrize("trick", ["lose_a_file", "corrupt_a_file"])
def test_only_the_task_of_a_damaged_file_runs_again(trick):
    set_trap("reduce", 1, trick)
    assert_right(run_job())
    assert [task for _, task in retried()] == [0]
    assert not events(StagesReset)


def test_files_lost_together_are_found_together():
    set_trap("reduce", 1, "lose_every_file")
    assert_right(run_job())
    assert len(retried()) == 4
    assert [event.status for event in events(AttemptEnded)].count("failed") == 1


def test_a_lost_listing_is_written_again():
    set_trap("reduce", 1, "lose_the_listings")
    assert_right(run_job())


def test_a_result_damaged_before_it_is_shown_fails_the_run_and_can_be_resumed(monkeypatch):
    Path("job.mrf").write_text(JOB.replace("STORE sums INTO 'out.csv'", "DUMP sums"))

    def damage(*arguments):
        path = min(Path("work").glob("*/shuffle/*"))
        path.write_bytes(b"?" + path.read_bytes()[1:])

    with monkeypatch.context() as patch:
        patch.setattr(Execution, "publish", damage)
        result = run_job()
    assert result.code == 1 and "missing or corrupt" in result.err
    assert sorted(run_job("--resume").out.splitlines()[1:]) == SUMS


def test_readers_of_a_random_stage_run_again_with_it():
    Path("in/0.csv").write_text("".join(f"{n}\n" for n in range(40, 1010)))
    Path("job.mrf").write_text(
        """
        REGISTER 'traps.py';
        numbers = LOAD 'in' USING csv(header=false) AS (n: long);
        keyed   = FOREACH numbers GENERATE n, (long) FLOOR(RANDOM() * 4) AS key;
        grouped = GROUP keyed BY key PARTITION BY group PARALLEL 4;
        back    = FOREACH grouped GENERATE step('reduce', group), FLATTEN(keyed.n) AS n;
        STORE back INTO 'out.csv';
        """
    )
    set_trap("reduce", 1, "lose_a_file")
    result = run_job("--split-size", "2KB")
    assert result.code == 0, result.err
    assert sorted(int(row.split(",")[1]) for row in output()) == list(range(10, 1010))
    assert events(StagesReset)


def test_passing_io_errors_are_retried(monkeypatch):
    fail_shuffle_writes(monkeypatch, errno.EIO, {2, 3})
    assert_right(run_job())
    assert stats()["tasks"]["retried"] == 2


def test_an_io_error_that_never_passes_fails_the_run(monkeypatch):
    fail_shuffle_writes(monkeypatch, errno.EIO, range(100))
    result = run_job()
    assert result.code == 1 and "failed on every try" in result.err
    assert "Input/output error" in result.err and "Traceback" not in result.err


def test_a_deterministic_error_is_not_retried():
    Path("in/2.csv").write_text("oops\n")
    result = run_job()
    assert result.code == 1 and "2.csv, line 1" in result.err
    assert not retried()
    assert not list(Path().glob(".*")) and not Path("out.csv").exists()


def test_the_limit_on_bad_records_is_for_the_whole_run():
    for part in range(3):
        with open(f"in/{part}.csv", "a") as file:
            file.write("?\n")
    result = run_job("--max-bad-records", 2)
    assert result.code == 1 and "2.csv, line 11" in result.err
    assert_right(run_job("--max-bad-records", 3, "--resume"))


def test_a_full_disk_names_the_folder_and_can_be_resumed(monkeypatch):
    Path("out.csv").write_text("n\n9\n")
    opened = fail_shuffle_writes(monkeypatch, errno.ENOSPC, {2})
    result = run_job("--overwrite")
    assert (result.code, len(opened), output()) == (1, 2, ["9"])
    assert f"work folder {litter()[0].resolve()}" in result.err and "--work-dir" in result.err
    assert_right(run_job("--resume"))
    assert stats()["tasks"]["reused"] == 1


def test_a_full_disk_under_the_target_names_the_target(monkeypatch):
    def publish(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(StoredTarget, "publish", publish)
        result = run_job()
    assert result.code == 1 and "no room to write out.csv" in result.err
    assert_right(run_job("--resume"))
    assert stats()["tasks"]["run"] == 0


def test_overwriting_leaves_no_old_parts():
    Path("out").mkdir()
    for part in range(10):
        Path("out", f"part-{part:05}.csv").write_text("key,total\n9,9\n")
    Path("job.mrf").write_text(JOB.replace("'out.csv'", "'out' USING csv()"))
    assert run_job("--overwrite").code == 0
    assert sorted(row for part in Path("out").glob("part-*") for row in output(part)) == SUMS
