"""A cluster and an object store change no answer."""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import polars as pl
import pytest

import mrflow
from benchmarks import chaos_nights
from tests.cluster.servers import SCHEDULER, SECRET, until
from tests.examples.catalog import DATA, EXAMPLES
from tests.mrflow.status.browser import chromium
from tests.support.scripts import rows, run, run_cli, write

QUICK = {"pagerank": {"tolerance": "0.4"}}


def answer(example, data, out, capsys, **options):
    params = example.params(data, out) | QUICK.get(example.name, {})
    stats = run(example.script, params=params, **options).stats
    return example.answer(out, capsys.readouterr().out), stats


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_gives_its_local_answer(name, remote, url, s3, folder, capsys):
    expected, _ = answer(EXAMPLES[name], DATA, folder / "out", capsys)
    found, stats = answer(EXAMPLES[name], "s3://tests/data", f"{url}/out", capsys, **remote)
    assert found == expected != []
    assert set(stats["workers"]) <= {"first", "second"}
    assert [key for key in s3.find(url) if "mrflow-" in key] == []
    if name == "pagerank":
        assert stats["locality"]["local_share"] > 0


def test_the_command_line_takes_an_address_and_a_shared_folder(cluster, folder):
    write({"in.csv": "k\n" + "".join(f"{n % 3}\n" for n in range(3000))})
    script = "a = LOAD 'in.csv'; b = FOREACH (GROUP a BY k) GENERATE group, COUNT(a) AS n;"
    flags = ("--cluster", SCHEDULER, "--work-dir", "work", "--split-size", "2kB", "--stats", "s")
    result = run_cli("run", "-c", f"{script} c = ORDER b BY group; DUMP c;", *flags)
    assert (result.code, result.out) == (0, "group,n\n0,1000\n1,1000\n2,1000\n")
    assert set(json.loads((folder / "s").read_text())["workers"]) == {"first", "second"}
    assert list((folder / "work").iterdir()) == []


def test_a_large_frame_reaches_the_workers_through_the_work_folder(remote):
    inputs = {"a": pl.DataFrame({"n": range(300_000)})}
    found = rows("b = FOREACH (GROUP a ALL) GENERATE SUM(a.n);", inputs=inputs, **remote)
    assert found == [(sum(range(300_000)),)]


def test_a_listing_has_more_than_a_thousand_keys(s3, url):
    s3.pipe({f"{url}/in/{n:04}.txt": b"" if n < 1000 else b"x\n" for n in range(1005)})
    assert rows(f"a = LOAD '{url}/in/1*.txt' USING text();") == [("x",)] * 5


def test_one_file_is_joined_from_several_tasks_without_the_driver(remote, url, s3, monkeypatch):
    lines = [f"{n * 7919 % 5000}\n" for n in range(5000)]
    s3.pipe(f"{url}/in.csv", "".join(["n\n", *lines]).encode())
    monkeypatch.setattr("mrflow.runtime.io.outputs.joining.pour", None)
    run(f"a = LOAD '{url}/in.csv'; STORE a INTO '{url}/out.csv';", split_size="8kB", **remote)
    assert s3.cat(f"{url}/out.csv") == s3.cat(f"{url}/in.csv")


def test_no_credential_is_in_a_failure_or_any_log(remote, url, state, servers):
    with pytest.raises(mrflow.Error) as caught:
        run(f"a = LOAD '{url}/absent.csv'; DUMP a;", **remote)
    logs = [*state.rglob("*.jsonl"), *servers.folder.glob("[fs][iec][rch]*.log")]
    assert len(logs) == 4
    assert SECRET not in str(caught.value) + "".join(log.read_text() for log in logs)


def test_a_cache_on_the_store_serves_the_cluster(remote, url, s3):
    script = f"a = LOAD '{url}/in'; r = FOREACH (GROUP a BY k) GENERATE group, SUM(a.n);"
    options = {**remote, "cache": f"{url}/cache", "split_size": "1kB"}
    for day in range(3):
        text = "k,n\n" + f"a,{day}\nb,1\n" * 100
        s3.pipe(f"{url}/in/{day}.csv", text.encode())
        done = run(script, outputs=["r"], **options)
        assert sorted(done["r"]) == [("a", 50 * day * (day + 1)), ("b", 100 * (day + 1))]
        assert done.stats["jobs"][0]["input_bytes"] == len(text)


def test_nightly_writes_survive_kills(url, folder, state):
    seen = chaos_nights.run(folder, url, int(os.environ.get("MRFLOW_NIGHTS", 4)), Random(1))
    assert seen["drivers killed"]


def test_a_session_keeps_its_aliases(remote):
    with mrflow.Session(**remote, inputs={"a": [{"n": n} for n in range(10)]}) as session:
        session.run("odd = FILTER a BY n % 2 == 1;")
        with pytest.raises(mrflow.RunError):
            session.query("ASSERT odd BY n < 9; r = LIMIT odd 9;")
        done = session.run("r = FOREACH (GROUP odd ALL) GENERATE SUM(odd.n);", outputs=["r"])
        assert done["r"].rows() == [(25,)]
        assert {"first", "second"} >= set(done.stats["workers"]) != set()
        assert sum(map(len, session.stream("r = ORDER odd BY n;"))) == 5


def test_the_status_page_follows_the_clusters_workers(remote, folder, capsys):
    def held(n: int) -> int:
        while not (folder / "go").exists():
            time.sleep(0.05)
        return n

    options = {"inputs": {"a": [{"n": 1}]}, "functions": {"held": held}, "ui": True, **remote}
    with chromium(folder / "profile") as page, ThreadPoolExecutor() as pool:
        done, said = pool.submit(rows, "r = FOREACH a GENERATE held(n);", **options), []
        try:
            until(
                lambda: said.extend(re.findall(r"http://127\S+/", capsys.readouterr().err)) or said
            )
            page.open(said[0])
            page.wait_for(lambda: page.tiles()["Tasks done"] == "0 / 1")
            assert page.text("#status") == "running"
        finally:
            (folder / "go").touch()
        assert done.result() == [(1,)]
        page.wait_for(lambda: page.text("#status") == "succeeded")
        assert page.tiles()["Tasks done"] == "1 / 1" and page.complaints() == []


@pytest.mark.parametrize("key", ["k", "v"])
def test_a_tree_of_merges_on_the_store(remote, url, s3, key):
    """By `v`, no two files share a key, and the merges hand on the objects that they get."""
    script = f"""a = LOAD '{url}/days' USING csv() AS (k: long, v: long);
        r = FOREACH (GROUP a BY {key}) GENERATE group, COUNT(a);"""
    for days in (range(40), [40]):
        for day in days:
            s3.pipe(f"{url}/days/{day}.csv", f"k,v\n1,{2 * day}\n2,{2 * day + 1}\n".encode())
        done = mrflow.run(script, outputs="r", cache=f"{url}/cache", **remote)
        expected = (
            [(1, day + 1), (2, day + 1)] if key == "k" else [(v, 1) for v in range(2 * day + 2)]
        )
        assert sorted(done["r"].rows()) == expected
    phases = [
        task["phase"] for job in done.stats["jobs"] for task in job["tasks"] if task["worker"]
    ]
    assert phases.count("map") == 1
    assert phases.count("merge") in (1, 2)
