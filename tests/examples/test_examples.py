"""Each classic program against an answer that is worked out without mrflow."""

import csv
import json
import math
import re
import runpy
import shlex
from collections import Counter, defaultdict
from datetime import UTC
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
import pytest
from PIL import Image

from tests.examples.catalog import DATA, EXAMPLES, FOLDER, make_data
from tests.support.scripts import run, run_cli


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("data"), scale=8)


def result(name, data, **params):
    example = EXAMPLES[name]
    run(example.script, params=example.params(data, "out") | params, split_size="8KB")
    return example.stored("out")


def table(path):
    with open(path) as file:
        return list(csv.reader(file))[1:]


def crawl(data):
    pages = map(json.loads, (data / "crawl.jsonl").read_text().splitlines())
    return {page["url"]: page["text"].lower().split() for page in pages}


def test_every_script_is_listed():
    scripts = set(FOLDER.rglob("*.mrf"))
    assert scripts == {example.script for example in EXAMPLES.values()}
    readme = (FOLDER / "README.md").read_text()
    assert [s for s in scripts if f"({s.relative_to(FOLDER)})" not in readme] == []


@pytest.mark.parametrize("name", [name for name, e in EXAMPLES.items() if e.loader])
def test_the_command_in_its_heading_runs(folder, name):
    Path("examples").symlink_to(FOLDER)
    (command,) = re.findall(r"^-- +mrflow (.*)", EXAMPLES[name].script.read_text(), re.MULTILINE)
    done = run_cli(*shlex.split(command), "--workers", "0")
    assert done.code == 0, done.err
    assert done.out or list(folder.glob("*/part-*")) or list(folder.glob("report/*.csv"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_answer_does_not_depend_on_the_plan(folder, name):
    example, answers = EXAMPLES[name], []
    for out, flags in (("a", []), ("b", ["--no-optimize", "--split-size", "2KB"])):
        quick = ["--workers", "0", *["-p", "tolerance=0.2"] * (name == "pagerank")]
        done = run_cli(*example.arguments(DATA, out), *quick, *flags)
        assert done.code == 0, done.err
        answers.append(example.answer(out, done.out))
    assert answers[0] == answers[1] != []


def test_word_probability_in_one_job(folder, data):
    words = [w for path in (data / "pages").iterdir() for w in path.read_text().lower().split()]
    expected = {word: n / len(words) for word, n in Counter(words).items()}
    assert dict(result("word_probability", data)) == pytest.approx(expected)
    _, *arguments = EXAMPLES["word_probability"].arguments(data, "other")
    assert len(json.loads(run_cli("explain", *arguments, "--format", "json").out)["jobs"]) == 1


def test_inverted_index(folder, data):
    expected = defaultdict(list)
    for url, words in sorted(crawl(data).items()):
        for position, word in enumerate(words):
            expected[word].append({"url": url, "position": position})
    assert dict(result("inverted_index", data)) == expected


def test_tf_idf(folder, data):
    pages, expected = crawl(data), {}
    having = Counter(word for words in pages.values() for word in set(words))
    for url, words in pages.items():
        scores = {w: words.count(w) / len(words) * math.log(len(pages) / having[w]) for w in words}
        expected |= {(url, w): scores[w] for w in sorted(scores, key=lambda w: (-scores[w], w))[:3]}
    assert {(url, w): score for url, w, score in result("tf_idf", data)} == pytest.approx(expected)


def test_three_undamped_rounds_give_the_textbook_figures(folder):
    ranks = {page: round(rank, 2) for page, rank in result("pagerank_rounds", DATA)}
    assert ranks == {"A": 0.06, "B": 0.47, "C": 0.24, "D": 0.01, "E": 0.06, "F": 0.01}


def test_pagerank_equals_networkx(folder, data):
    graph = nx.DiGraph(table(data / "links.csv"))
    assert any(degree == 0 for _, degree in graph.out_degree)
    expected = nx.pagerank(graph, alpha=0.6, tol=1e-14, max_iter=1000)
    ranks = dict(result("pagerank", data, damping="0.6", tolerance="1e-9"))
    assert ranks == pytest.approx(expected, abs=1e-8)


def test_components_equal_networkx(folder, data):
    graph = nx.Graph((int(a), int(b)) for a, b in table(data / "friends.csv"))
    expected = {person: min(part) for part in nx.connected_components(graph) for person in part}
    assert dict(result("components", data)) == expected


def test_fleet_health_finds_the_batch_in_one_scan(folder, data, capsys):
    batches = dict(table(data / "inventory.csv"))
    daily, hosts, halves = Counter(), Counter(), Counter()
    for path in (data / "machines").iterdir():
        for time, host, *message in map(str.split, path.read_text().splitlines()):
            if message[1] == "EDAC":
                daily[time[:10]] += int(message[3])
                hosts[host] += int(message[3])
                halves[batches[host], time >= "2024-03-15"] += int(message[3])
    rows = result("fleet_health", data)
    assert rows[0][0] == "B7"
    assert {row[0]: row[1:] for row in rows} == {
        batch: pytest.approx((n, halves[batch, False] / n, halves[batch, True] / n))
        for batch, n in Counter(batches.values()).items()
    }
    dumped = {tuple(line.split(",")) for line in capsys.readouterr().out.splitlines()}
    worst = sorted(hosts.items(), key=lambda pair: (-pair[1], pair[0]))[:3]
    assert {(key, str(n)) for key, n in (*daily.items(), *worst)} <= dumped
    example = EXAMPLES["fleet_health"]
    stats = run(example.script, params=example.params(data, "again")).stats
    size = sum(path.stat().st_size for path in (data / "machines").iterdir())
    assert size <= sum(job["input_bytes"] for job in stats["jobs"]) < 2 * size


SESSIONS = r"""
    WITH clicks AS (
        SELECT column0 AS visitor, strptime(column3, '[%d/%b/%Y:%H:%M:%S') AS time,
               split_part(column5, ' ', 2) AS page
        FROM read_csv($log, delim=' ', header=false, quote='"') WHERE column6 < 400
    ), marked AS (
        SELECT *, coalesce(epoch(time - lag(time) OVER (PARTITION BY visitor ORDER BY time)) > 1800,
                           false) AS begins
        FROM clicks
    ), numbered AS (
        SELECT *, sum(begins::int) OVER (PARTITION BY visitor ORDER BY time) AS number FROM marked
    )
    SELECT visitor, min(time), max(time), arg_min(page, time), count(*)
    FROM numbered GROUP BY visitor, number
"""


def test_sessions_equal_duckdb(folder, data):
    found = duckdb.execute(SESSIONS, {"log": str(data / "access.log")}).fetchall()
    expected = [
        (v, a.replace(tzinfo=UTC), b.replace(tzinfo=UTC), *rest) for v, a, b, *rest in found
    ]
    assert sorted(result("sessions", data)) == sorted(expected)


def test_terasort_and_its_validator(folder, data):
    source = data / "records.bin"
    whole = source.read_bytes()
    records = sorted(whole[at : at + 100] for at in range(0, len(whole), 100))
    assert [record for (record,) in result("terasort", data)] == records
    problem = runpy.run_path(str(FOLDER / "terasort/validate.py"))["problem"]
    assert problem(source, Path("out")) is None
    assert "out of order" in problem(source, source)
    Path("changed").write_bytes(b"".join([records[0], *records[:-1]]))
    assert "changed" in problem(source, Path("changed"))


def test_the_mosaic_equals_the_whole_map_painted_at_once(folder):
    scenes = [
        (int(metres), taken, int(west), int(north), DATA / "aerial" / name)
        for name, west, north, metres, taken in table(DATA / "aerial.csv")
    ]
    for path in (DATA / "orbit").iterdir():
        with Image.open(path) as image:
            west, north, metres = (int(image.info[key]) for key in ("west", "north", "metres"))
            scenes.append((metres, image.info["taken"], west, north, path))
    world = np.zeros((768, 1024, 3))
    for metres, _, west, north, path in sorted(scenes, key=lambda scene: (-scene[0], scene[1])):
        with Image.open(path) as image:
            pixels = np.asarray(image).repeat(metres, 0).repeat(metres, 1)
        world[north : north + pixels.shape[0], west : west + pixels.shape[1]] = pixels
    expected = world.reshape(384, 2, 512, 2, 3).mean(axis=(1, 3))
    assert len(result("satellite", DATA)) == 12
    mosaic = np.asarray(runpy.run_path(str(FOLDER / "satellite/mosaic.py"))["mosaic"]("out"))
    assert (mosaic[..., 3] == 255).all()
    assert np.abs(mosaic[..., :3] - expected).max() <= 1


def test_k_means_against_numpy(folder, data):
    lines = (data / "points.jsonl").read_text().splitlines()
    points = np.array([json.loads(line)["at"] for line in lines])
    centres = points[:3]
    for _ in range(100):
        nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        centres = np.array([points[nearest == n].mean(axis=0) for n in range(3)])
    assert np.allclose([centre for _, centre in result("k_means", data)], centres, atol=1e-4)


def test_minhash_drops_what_comparing_all_pairs_would(folder, data):
    lines = (data / "articles.jsonl").read_text().splitlines()
    texts = [json.loads(line)["text"].split() for line in lines]
    runs = [set(zip(words, words[1:], words[2:], strict=False)) for words in texts]
    kept = [n for n, a in enumerate(runs) if all(len(a & b) < 0.8 * len(a | b) for b in runs[:n])]
    assert sorted(n for n, _ in result("minhash", data)) == kept
    assert len(kept) == len(texts) * 2 // 3
