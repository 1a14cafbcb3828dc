"""A run corrects an inferred schema, and gives what a sample of the whole input would have."""

import json
from pathlib import Path

import pytest

import mrflow
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.executors.processes import ProcessExecutor
from mrflow.runtime.io.json.reader import JsonLines
from tests.support.scripts import write

pytestmark = pytest.mark.usefixtures("folder")
USUAL = {"n": 1, "x": 0.5, "none": None, "o": {"k": 1}, "items": []}
LOAD = "a = LOAD 'in.jsonl';"
SUM = f"{LOAD} DUMP (FOREACH (GROUP a ALL) GENERATE SUM(a.n) AS n);"


@pytest.fixture(autouse=True)
def corrections(monkeypatch):
    """Has the sample miss the late records, and lists the findings that readers are given."""
    monkeypatch.setattr(thresholds, "json_sample_bytes", 2000)
    seen, real = [], JsonLines.corrected
    monkeypatch.setattr(JsonLines, "corrected", lambda *given: seen.append(given) or real(*given))
    return seen


def late(*changes, usual=USUAL):
    """The first is on line 21. Each lies between two of the windows that are sampled."""
    records = [usual] * 700
    for number, change in enumerate(changes):
        records[20 + 100 * number] = usual | change
    write({"in.jsonl": "".join(json.dumps(each) + "\n" for each in records)})


@pytest.mark.parametrize(
    "changes",
    [
        [{"new": "a"}],
        [{"n": 0.334}],
        [{"n": 2**63}],
        [{"x": 2**53 + 1}],
        [{"none": [1]}],
        [{"o": {"k": 1.5, "new": True}}],
        [{"items": [{"a": 1}]}, {"items": [{"b": "x", "a": 0.5}]}],
        [{"none": "text"}, {"none": 5}],
        [{"n": 2**60}, {"n": 0.5}],
        [{"z": 1}, {"y": {}}, {"z": "1"}, {"y": {"a": 1}}, {"w": None}, {"n": 0.5}],
    ],
    ids=json.dumps,
)
def test_the_answer_is_that_of_inference_over_the_whole_input(changes, monkeypatch, corrections):
    late(*changes)
    script = f"{LOAD} STORE a INTO 'out.jsonl';"
    table, stored = mrflow.query(script, split_size=5000), Path("out.jsonl").read_text()
    assert 1 <= len(corrections) <= 3
    monkeypatch.setattr(thresholds, "json_sample_bytes", 1 << 20)
    whole = mrflow.query(script, overwrite=True)
    assert (table.to_polars().schema, table.rows()) == (whole.to_polars().schema, whole.rows())
    assert stored == Path("out.jsonl").read_text()


def test_a_key_that_the_script_cannot_see_costs_nothing(corrections, capfd):
    late({"new": 1}, usual={"n": 1})
    mrflow.run(SUM)
    assert (capfd.readouterr().out, corrections) == ("n\n700\n", [])


def test_a_script_may_name_a_key_that_the_sample_missed():
    late({"rare": 7})
    assert mrflow.query(f"{LOAD} b = FOREACH (FILTER a BY rare > 0) GENERATE rare;").rows() == [
        (7,)
    ]
    with pytest.raises(mrflow.ScriptError, match="did you mean `rare`"):
        mrflow.query(f"{LOAD} b = FOREACH a GENERATE rarr;")


def test_junk_stays_a_bad_record_and_counts_once(capfd):
    late({"n": "oops"}, {"n": 0.5})
    with pytest.raises(mrflow.RunError, match=r"bad record at in\.jsonl, line 21: `n` is not a"):
        mrflow.run(SUM)
    mrflow.run(SUM, max_bad_records=1, bad_records="bad.jsonl", split_size=5000)
    assert capfd.readouterr().out == "n\n698.5\n"
    assert len(Path("bad.jsonl").read_text().splitlines()) == 1


def test_a_script_that_the_wider_type_does_not_suit_is_told_why():
    late({"x": 2**53 + 1})
    with pytest.raises(mrflow.ScriptError, match=r"does not fit in\.jsonl, line 21: `x`"):
        mrflow.query(f"{LOAD} b = FOREACH (GROUP a ALL) GENERATE SUM(a.x);")


def test_only_the_input_that_was_wrong_is_widened():
    late()
    Path("in.jsonl").rename("other.jsonl")
    late({"n": 0.5})
    done = mrflow.run(f"{LOAD} b = LOAD 'other.jsonl';", outputs=["b", "a"])
    assert [repr(done[name].rows()[0][0]) for name in "ab"] == ["1.0", "1"]


STEPS = f"""
    {LOAD} gone = LOAD 'gone.jsonl';
    DUMP gone;
    STORE (FOREACH a GENERATE x) INTO 'first.csv';
    sh echo ran >> trace; rm gone.jsonl
    total = FOREACH (GROUP a ALL) GENERATE SUM(a.n) AS n;
    STORE total INTO 'total.csv';
"""


def test_earlier_steps_are_not_taken_again(capfd):
    late({"n": 0.5})
    write({"gone.jsonl": '{"g": 1}\n'})
    mrflow.run(STEPS, workers=2, split_size=5000)
    assert (capfd.readouterr().out, Path("trace").read_text()) == ("g\n1\n", "ran\n")
    assert Path("total.csv").read_text() == "n\n699.5\n"


def test_a_resume_remembers_the_correction(state):
    late({"n": 0.5})
    script = f"{LOAD} STORE a INTO 'out.jsonl';\nsh echo ran >> trace\nsh test -e ready\n"
    with pytest.raises(mrflow.RunError, match="test -e"):
        mrflow.run(script)
    write({"ready": ""})
    mrflow.run(script, resume=True)
    assert Path("trace").read_text() == "ran\n"


def test_two_tasks_that_end_together_do_not_hang_the_correction(monkeypatch):
    wait = ProcessExecutor.wait

    def together(executor, seconds):
        reports = wait(executor, seconds)
        while any(worker.attempt for worker in executor._workers):
            reports += wait(executor, seconds)
        return reports

    monkeypatch.setattr(ProcessExecutor, "wait", together)
    late({"n": 0.5})
    script = f"{LOAD} STORE a INTO 'x.jsonl'; r = FOREACH (GROUP a ALL) GENERATE SUM(a.n);"
    with mrflow.Session(workers=2, split_size=5000) as session:
        session.query("warm = VALUES (1);")
        assert session.query(script).rows() == [(699.5,)]
