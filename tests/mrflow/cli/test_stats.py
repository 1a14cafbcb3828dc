"""The measured figures equal the true ones, on data whose frequencies are known."""

import json
from pathlib import Path

import pytest

from mrflow.display.summary import summary
from mrflow.runtime.events.log import read_log
from mrflow.runtime.events.types import AttemptEnded, AttemptStarted, TaskDone
from mrflow.stats.document import statistics
from mrflow.stats.history import History
from tests.support.scripts import run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")

COUNT = """lines = LOAD '*.txt';
words = FOREACH lines GENERATE FLATTEN(WORDS(line)) AS word;
counts = FOREACH (GROUP words BY word) GENERATE group AS word, COUNT(words) AS n;
STORE counts INTO 'counts.csv';"""
LINE = "the the the the cat cat sat\n"
MAPPERS, LINES = 3, 10


def count_words(**options):
    write({f"{n}.txt": LINE * LINES for n in range(MAPPERS)})
    return run(COUNT, split_size=len(LINE) * LINES, **options).stats


def logged_events(state):
    (log,) = state.rglob("*.jsonl")
    return list(read_log(str(log)))


def test_without_a_combiner_a_key_is_as_large_as_its_frequency():
    (job,) = count_words(without="insert_combiners")["jobs"]
    lines = MAPPERS * LINES
    assert (job["input_bytes"], job["input_records"]) == (lines * len(LINE), lines)
    assert job["shuffle_records"] == 7 * lines
    assert (
        sum(task["records_in"] for task in job["tasks"] if task["phase"] == "reduce") == 7 * lines
    )
    hot = [(key["key"], key["records"]) for key in job["hot_keys"]]
    assert hot == [("the", 4 * lines), ("cat", 2 * lines), ("sat", lines)]
    assert job["key"]["max_records"] == 4 * lines
    assert 0 < job["key"]["max_bytes"] < job["shuffle_bytes"]
    of_reducers = ["key.max_bytes", "key.max_memory_bytes", "key.max_seconds"]
    assert job["estimates"] == [*of_reducers, "mapper.max_memory_bytes", "mapper.max_seconds"]


def test_only_a_batched_reducer_needs_memory_for_all_of_a_key():
    rows = {"r": [{"k": 1, "v": n} for n in range(100)]}
    script = "bags = GROUP r BY k; sums = FOREACH bags GENERATE SUM(r.v);"
    (bags,) = run(script, inputs=rows, outputs="bags").stats["jobs"]
    (sums,) = run(script, inputs=rows, outputs="sums", without="insert_combiners").stats["jobs"]
    assert (bags["reducer"], sums["reducer"]) == ("batched", "streaming")
    assert bags["key"]["max_memory_bytes"] == bags["key"]["max_bytes"]
    assert sums["key"]["max_memory_bytes"] == sums["key"]["max_bytes"] // 100


def test_with_a_combiner_a_key_is_as_large_as_the_number_of_mappers():
    stats = count_words()
    (job,) = stats["jobs"]
    assert (job["combiner"], job["key"]["max_records"]) == (True, MAPPERS)
    assert job["shuffle_records"] == 3 * MAPPERS
    assert stats["tasks"] == {"run": len(job["tasks"]), "reused": 0, "retried": 0, "backup": 0}
    assert stats["outputs"] == [{"target": "counts.csv", "records": 3}]


def test_sequential_figures_add_up():
    stats = count_words()
    (job,) = stats["jobs"]
    stored = job["sequential"]["bytes"] - job["input_bytes"] - 2 * job["shuffle_bytes"]
    reducers = job["skew"]["reducers"]
    assert stored == Path("counts.csv").stat().st_size + (reducers - 1) * len("word,n\n")
    cpu = pytest.approx(job["sequential"]["cpu_seconds"], abs=1e-3)
    assert sum(job["cpu_seconds"].values()) == cpu
    assert sum(worker["cpu_seconds"] for worker in stats["workers"].values()) == cpu


def test_rows_per_operator_are_tied_to_lines():
    (job,) = count_words()["jobs"]
    into = {(step["line"], step["records_in"]) for step in job["operators"]}
    assert {(2, MAPPERS * LINES), (3, 7 * MAPPERS * LINES), (4, 3)} <= into


def test_a_shuffle_belongs_to_the_job_that_reduces_it():
    script = """
        sizes = FOREACH (GROUP r BY k) GENERATE COUNT(r) AS n;
        spread = FOREACH (GROUP sizes BY n) GENERATE group, COUNT(sizes);"""
    rows = [{"k": k} for k in (1, 1, 1, 2, 3, None, None)]
    first, second = run(script, inputs={"r": rows}, outputs="spread", optimize=False).stats["jobs"]
    assert (first["shuffle_records"], second["shuffle_records"]) == (7, 4)
    assert [(key["key"], key["records"]) for key in first["hot_keys"][:2]] == [(1, 3), (None, 2)]


def test_a_loop_s_jobs_add_up_their_rounds_and_keep_the_worst_key_of_one():
    script = """REPEAT 3 {
        ranks = FOREACH (GROUP ranks BY page) GENERATE group AS page, FLATTEN(ranks.rank) AS rank;
    }"""
    ranks = [{"page": page, "rank": 1.0} for page in "aaaab"]
    stats = run(script, inputs={"ranks": ranks}, outputs="ranks", optimize=False).stats
    (job,) = (job for job in stats["jobs"] if job["rounds"] == 3 and job["shuffle"])
    assert (job["shuffle_records"], job["key"]["max_records"]) == (15, 4)


@pytest.mark.parametrize("degree", [5, 50])
def test_the_key_of_a_pagerank_round_is_the_greatest_degree_or_the_number_of_mappers(degree):
    script = """links = LOAD '*.csv' AS (source: long, target: long, vote: double);
        ranks = FOREACH (GROUP links BY target) GENERATE group, SUM(links.vote);"""
    edges = "source,target,vote\n" + "".join(f"{n},0,0.5\n{n},{n + 1},0.5\n" for n in range(degree))
    write({"a.csv": edges, "b.csv": edges})
    options = {"outputs": "ranks", "split_size": len(edges)}
    (plain,) = run(script, without="insert_combiners", **options).stats["jobs"]
    (combined,) = run(script, **options).stats["jobs"]
    assert (plain["key"]["max_records"], plain["shuffle_records"]) == (2 * degree, 4 * degree)
    assert (combined["key"]["max_records"], combined["shuffle_records"]) == (2, 2 * (degree + 1))


def test_the_log_gives_the_same_figures(state):
    stats = count_words(stats="stats.json")
    assert json.loads(Path("stats.json").read_text()) == stats
    replayed = statistics(History(logged_events(state)))
    for document in (stats, replayed):  # The log rounds times.
        del document["seconds"], document["jobs"][0]["seconds"]
        for task in document["jobs"][0]["tasks"]:
            del task["seconds"]
    assert replayed == stats


def test_a_job_held_up_by_a_reducer_names_the_key(state):
    rows = [{"k": "hot"}] * 90 + [{"k": str(n)} for n in range(10)]
    script = "g = GROUP r BY k PARALLEL 2;"
    assert run(script, inputs={"r": rows}, outputs="g").stats["jobs"][0]["skew"]["ratio"] >= 1.8
    events = [event for _, event in logged_events(state)]
    done = (event for event in events if isinstance(event, TaskDone))
    (slow,) = (task.attempt for task in done if "'hot'" in str(task.measurements["hot_keys"]))

    def replayed(slow_seconds):
        history, now = History(), 0.0
        for event in events:
            if isinstance(event, AttemptEnded):
                now += slow_seconds if event.attempt == slow else 1
            history(now, event)
            now += isinstance(event, AttemptStarted) / 1000
        return statistics(history)

    assert replayed(1.5)["jobs"][0]["held_up"] is None
    assert "held up for 8.00 s by its last reducer: key 'hot' had 90 of its 9" in "".join(
        summary(replayed(9))
    )
    late = next(e for e in events if isinstance(e, TaskDone) and e.attempt == slow)
    late.measurements["input_records"] += 100_000
    assert "held up for 8.00 s by its last reducer" in map(str.strip, summary(replayed(9)))


def test_a_failed_run_writes_its_statistics_too():
    write({"n.csv": "n\nx\n"})
    assert run_cli("run", "--stats", "s.json", "-c", "DUMP (LOAD 'n.csv' AS (n: int));").code == 1
    stats = json.loads(Path("s.json").read_text())
    assert stats["status"] == "failed"
    assert "n.csv" in stats["error"]


def test_the_summary_counts_bad_records_by_cause():
    write({"n.csv": "n,m\n1,1\nx,1\ny,1\n2\n"})
    arguments = ("--max-bad-records", 3, "-c", "DUMP (LOAD 'n.csv' AS (n: int, m: int));")
    result = run_cli("run", "--stats", "s.json", "--bad-records", "bad.jsonl", *arguments)
    assert result[:2] == (0, "n,m\n1,1\n")
    stats = json.loads(Path("s.json").read_text())
    (first, two), (second, one) = stats["bad_record_causes"].items()
    assert (stats["bad_records"], two, one) == (3, 2, 1)
    told = f"skipped 3 bad records:\n  2  {first}\n  1  {second}\n"
    assert told in result.err
    assert run_cli("run", "--quiet", *arguments).err == told
    assert len(Path("bad.jsonl").read_text().splitlines()) == 3
