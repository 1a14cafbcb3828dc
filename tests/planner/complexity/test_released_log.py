"""A log from before mappers were measured, and the statistics that its release gave for it."""

import json
from pathlib import Path

import pytest

from mrflow.display.summary import summary
from mrflow.runtime.events.log import read_log
from mrflow.runtime.events.types import TaskDone
from mrflow.runtime.shuffle.context import Measurements
from mrflow.stats.document import statistics
from mrflow.stats.history import History
from mrflow.status.timeline import film

LOG = Path(__file__).with_name("released") / "events.jsonl"


def assert_kept(old, new):
    if isinstance(old, dict):
        for name in old:
            assert_kept(old[name], new[name])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:  # The log rounds times.
        assert new == (pytest.approx(old, abs=1e-3) if isinstance(old, float) else old)


def test_it_opens_whole_and_gives_the_same_figures():
    events = list(read_log(str(LOG)))
    assert len(events) == len(LOG.read_text().splitlines())
    stats = statistics(history := History(events))
    assert_kept(json.loads(LOG.with_name("stats.json").read_text()), stats)
    assert stats["jobs"][0]["mapper"] is None
    assert "'the' (3)" in "".join(summary(stats))
    assert film(history, "killed")["status"] == "succeeded"
    mapper, _ = (event for _, event in events if isinstance(event, TaskDone))
    assert Measurements(**mapper.measurements).input_records == 2
