"""What version 0.1.0 stored when it ran `stored/job.mrf` still opens whole."""

import json
import os
import shutil
from pathlib import Path

import pytest

from mrflow.runtime.events.log import read_log
from mrflow.stats.document import statistics
from mrflow.stats.history import History
from tests.planner.complexity.test_released_log import assert_kept
from tests.support.scripts import rows, run_cli

STORED = Path(__file__).with_name("stored")
SALES = [("2", "Lima", 12.0), ("7", "Oslo", 4.5), ("7", "Oslo", 1.5), ("5", "Pune", 3.0)]


@pytest.fixture(autouse=True)
def copies(folder):
    """A checkout does not keep the modification times that the manifests record."""
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    for manifest in folder.rglob("*.mrflow.json"):
        for name, described in json.loads(manifest.read_text())["files"].items():
            os.utime(manifest.parent / name, ns=(int(described.split()[1]),) * 2)


def test_a_sorted_output_loads_in_order():
    assert rows("a = LOAD 'sorted';") == SALES


def test_sorted_outputs_get_a_merge_join():
    script = "a = LOAD 'sorted'; b = LOAD 'sorted.csv'; j = JOIN a BY city, b BY city;"
    jobs = json.loads(run_cli("explain", "-c", script + "DUMP j;", "--format", "json").out)["jobs"]
    assert [job["joins"] for job in jobs] == [["merge"]]
    assert [row[1] for row in rows(script)] == ["Lima", *["Oslo"] * 4, "Pune"]


def test_a_partitioned_output_keeps_the_type_of_its_key():
    found = rows("a = FOREACH (LOAD 'partitioned') GENERATE code, city, amount;")
    assert sorted(found) == sorted(SALES)


def test_the_event_log_gives_every_figure_of_the_statistics_file():
    events = list(read_log("events.jsonl"))
    assert len(events) == len(Path("events.jsonl").read_text().splitlines())
    assert_kept(json.loads(Path("stats.json").read_text()), statistics(History(events)))


def test_the_event_log_gives_a_report(state):
    run = json.loads(Path("events.jsonl").read_text().splitlines()[0])["run"]
    (state / "runs").mkdir()
    shutil.copy("events.jsonl", state / "runs" / f"{run}.jsonl")
    assert "succeeded" in run_cli("runs").out
    assert run_cli("report", run, "-o", "page.html").code == 0
    page = Path("page.html").read_text()
    assert "job.mrf" in page and "partitioned" in page
