"""A cluster and an object store change no answer."""

import json

import polars as pl
import pytest

import mrflow
from tests.cluster.servers import SCHEDULER, SECRET
from tests.examples.catalog import DATA, EXAMPLES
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
