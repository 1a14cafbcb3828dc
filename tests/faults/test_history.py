"""Work folders, event logs and the list of past runs."""

import json
import os
from pathlib import Path

import pytest

from mrflow.runtime.core.errors import RunError, UsageError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.driver import history
from mrflow.runtime.driver.options import Options
from mrflow.runtime.driver.run import RunContext
from mrflow.runtime.events.ledger import Ledger
from mrflow.runtime.events.log import read_log
from tests.faults.rig import COUNTERS, assert_right, interrupt_at, run_job, stats

pytestmark = pytest.mark.usefixtures("job")


def test_a_log_outlives_its_work_folder_and_gives_the_same_totals():
    interrupt_at("reduce", 2)
    assert_right(run_job("--resume"))
    (past,) = history.past_runs()
    assert (past.script, past.status) == ("job.mrf", "succeeded") and past.ended >= past.started
    ledger = Ledger.of(read_log(past.log))
    assert (ledger.counters, ledger.tasks) == (COUNTERS, stats()["tasks"])
    assert os.stat(past.log).st_mode & 0o077 == 0


def test_a_failure_with_nothing_to_resume_leaves_no_folder():
    with pytest.raises(RunError), RunContext(Options(work_dir="work")) as run:
        raise RunError("no luck")
    assert not run.resumable and not os.listdir("work")
    assert history.find_run(run.id[-8:]).status == "failed"


def test_clean_keeps_the_log_and_whatever_is_not_a_work_folder():
    interrupt_at("reduce", 2)
    Path("work/mrflow-notes").mkdir()
    assert history.clean("elsewhere") == []
    assert [run.status for run in history.clean()] == ["interrupted"]
    assert os.listdir("work") == ["mrflow-notes"]
    assert history.find_run().status == "interrupted" and history.clean() == []


def test_only_the_latest_runs_are_listed(monkeypatch):
    monkeypatch.setattr(thresholds, "kept_runs", 2)
    for number in range(4):
        with RunContext(Options(), script=str(number)) as run:
            pass
        os.utime(run.log_path, (number, number))
    assert sorted(past.script for past in history.past_runs()) == ["2", "3"]


def test_a_log_of_another_format_is_refused():
    with RunContext(Options()) as run:
        pass
    log = Path(run.log_path)
    log.write_text(json.dumps({**json.loads(log.read_text().splitlines()[0]), "version": 9}) + "\n")
    with pytest.raises(UsageError, match="has format 9"):
        next(read_log(run.log_path))


def test_another_users_folder_is_never_resumed(monkeypatch):
    interrupt_at("reduce", 2)
    me = os.getuid()
    monkeypatch.setattr(os, "getuid", lambda: me + 1)
    assert history.resumable_run("job.mrf", "", "work") is None


def test_a_run_needs_no_history_folder(monkeypatch):
    monkeypatch.setenv("MRFLOW_HOME", "job.mrf")
    assert_right(run_job())


def test_a_work_folder_that_cannot_be_made_names_the_option():
    result = run_job("--work-dir", "job.mrf/work")
    assert result.code == 2 and "job.mrf/work" in result.err and "--work-dir" in result.err


def test_a_work_folder_at_a_url_is_resumed_and_removed():
    fsspec = pytest.importorskip("fsspec")
    interrupt_at("reduce", 2, "--work-dir", "memory://work")
    assert_right(run_job("--resume", "--work-dir", "memory://work"))
    assert stats()["tasks"]["reused"] == 6
    assert fsspec.filesystem("memory").find("/work") == []
