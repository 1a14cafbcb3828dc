"""A run with a cache gives what one without gives, and does only the work that is new."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mrflow
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.fs.cache import Cache
from tests.support.scripts import rejection, rows, run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder", "state")

LOAD = "a = LOAD 'logs/*' USING csv() AS (k: string, v: long);\n"
SUMS = "r = FOREACH (GROUP a BY k) GENERATE group, SUM(a.v);"
ENDINGS = [
    SUMS,
    "r = DISTINCT (FOREACH a GENERATE k);",
    "r = LIMIT (ORDER a BY v DESC, k) 3;",
    "r = FILTER a BY v % 2 == 0;",
    "n = LOAD 'names.csv'; r = JOIN a BY k, n BY k;",
    "TABLE r: sum[k]; FOREACH a { EMIT r[k] <- v; }",
    "r = FOREACH a GENERATE k, v, SUM(v) OVER (PARTITION BY k);",
]


def day(number, count=20):
    return "".join(f"k{n % 5},{number * 100 + n}\n" for n in range(count))


def days(count):
    write({f"logs/{n}.csv": "k,v\n" + day(n) for n in range(count)} | {"names.csv": "k,n\nk1,x\n"})


def read_bytes(done):
    return sum(job["input_bytes"] for job in done.stats["jobs"])


def cached(script, **options):
    """The run, once its answer, counters and bad records are seen to be those of a fresh one."""
    found = []
    for cache in ("cache", None):
        done = run(script, outputs="r", cache=cache, bad_records="bad.jsonl", **options)
        kept = sorted(
            sorted(json.loads(x).items()) for x in Path("bad.jsonl").read_text().splitlines()
        )
        found.append((done, sorted(done["r"].rows(), key=repr), done.counters, kept))
    assert found[0][1:] == found[1][1:]
    return found[0][0]


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


@pytest.mark.parametrize("ending", ENDINGS)
def test_only_new_bytes_are_read(ending):
    days(3)
    script = LOAD + ending
    assert cached(script).stats["tasks"]["reused"] == 0
    assert cached(script).stats["tasks"]["run"] == 0
    write({"logs/3.csv.gz": gzip.compress(f"k,v\n{day(3)}".encode())})
    append("logs/1.csv", day(9, 2))
    os.remove("logs/0.csv")
    assert read_bytes(cached(script)) == os.path.getsize("logs/3.csv.gz") + len(day(9, 2))


def test_many_small_files_keep_their_packs():
    days(200)
    assert run(LOAD + SUMS, outputs="r", cache="cache").stats["tasks"]["run"] < 130
    write({"logs/100a.csv": "k,v\nk1,1\n"})
    assert read_bytes(cached(LOAD + SUMS)) < 1000


@pytest.mark.parametrize("seed", range(3))
def test_random_histories(seed, monkeypatch):
    monkeypatch.setattr(thresholds, "merged_tasks", 2 + seed)
    chance, ending = random.Random(seed), SUMS
    days(3)
    for step in range(12):
        file = chance.choice(files := sorted(Path("logs").iterdir()))
        match chance.choice(["add", "append", "append", "rewrite", "remove", "edit", "damage"]):
            case "add":
                write({f"logs/{chance.random()}.csv": "k,v\n" + day(step)})
            case "append":
                append(file, chance.choice(["k1,5\n", "k2,6", "7\n", "k3,x\n", '"k\n', '4",8\n']))
            case "rewrite":
                old = file.stat()
                file.write_text(file.read_text().replace("k1", "k9").replace("k2", "k1"))
                os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
            case "remove" if len(files) > 1:
                file.unlink()
            case "edit":
                ending = "\n" * chance.randrange(2) + chance.choice(ENDINGS)
            case "damage":
                damage(chance)
        cached(LOAD + ending, max_bad_records=1000, split_size=chance.choice([None, 70]))


def damage(chance, share=0.4):
    for path in sorted(Path("cache").glob("*/*")):
        if chance.random() < share and (data := bytearray(path.read_bytes())):
            data[chance.randrange(len(data))] ^= 1
            path.unlink()
            if how := chance.randrange(3):
                path.write_bytes(data if how == 1 else data[: len(data) // 2])


@pytest.mark.parametrize("target", ["'out.csv'", "'out' PARTITIONED BY k", "'out' USING jsonl()"])
def test_stored_parts_are_reused_and_a_damaged_one_is_not(target):
    days(3)
    script = f"{LOAD} STORE a INTO {target} OVERWRITE; r = LOAD {target.split()[0]};"
    expected = sorted(rows(script), key=repr)
    for attempt in range(3):
        assert sorted(rows(script, cache="cache"), key=repr) == expected
        damage(random.Random(attempt), share=attempt / 2)


def test_an_edit_after_a_function_does_not_call_it_again():
    code = "import mrflow\ndef f(v: int) -> int:\n  mrflow.counter('n').add()\n  return 9 // v\n"
    days(2)
    write({"f.py": code})
    start = f"REGISTER 'f.py'; {LOAD} b = FOREACH a GENERATE k, f(v) AS v; a = FILTER b BY v >= 0;"
    assert cached(start + SUMS, max_bad_records=1).stats["python"][0]["calls"] == 40
    edited = cached(start + ENDINGS[2], max_bad_records=1)
    assert edited.stats["python"] == [] and edited.bad_records == 1
    write({"f.py": code.replace("9", "900")})
    assert cached(start + SUMS, max_bad_records=1).stats["python"][0]["calls"] == 40


def chancy(v: int) -> float:
    return random.random()


def clock(v: int) -> float:
    return time.time()


def indirect(v: int) -> float:
    return clock(v)


def reading(v: int) -> str:
    return Path("word").read_text()


@pytest.mark.parametrize("value", ["RANDOM()", "NOW()", "chancy(v)", "indirect(v)", "opted(v)"])
def test_what_may_differ_is_never_reused(value):
    days(1)
    opted = mrflow.udf(abs, returns=int, cache=False)
    functions = {"chancy": chancy, "indirect": indirect, "opted": opted}
    for _ in range(2):
        script = f"{LOAD} r = FOREACH a GENERATE {value};"
        done = run(script, outputs="r", functions=functions, cache="cache")
        assert done.stats["tasks"]["reused"] == 0


@pytest.mark.parametrize("declared", [False, True])
def test_a_file_that_a_function_reads_is_noticed(declared):
    days(1)
    options = {"functions": {"f": mrflow.udf(reading, reads="word") if declared else reading}}
    for word in ("one", "two", None):
        write({"word": word} if word else {})
        done = cached(f"{LOAD} r = FOREACH a GENERATE f(v);", **options)
        assert bool(done.stats["tasks"]["reused"]) == (declared and not word)


def test_parameters_and_inferred_types_are_noticed():
    write({"logs/0.csv": "k,v\na,1\nb,2\n"})
    script = "SET cache 'cache'; a = LOAD 'logs/*.csv'; r = FILTER a BY v >= $least;"
    assert rows(script, params={"least": 2}) == [("b", 2)]
    assert run(script, outputs="r", params={"least": 2}).stats["tasks"]["run"] == 0
    write({"logs/1.csv": "k,v\nc,2.5\n"})
    assert repr(rows(script, params={"least": 1})) == "[('a', 1.0), ('b', 2.0), ('c', 2.5)]"


def test_explain_says_what_would_be_reused():
    days(3)
    rows(LOAD + SUMS, cache="cache")
    write({"logs/3.csv": "k,v\n" + day(3)})
    text = run_cli("explain", "--cache", "cache", "--workers", 0, "-c", LOAD + SUMS).out
    assert "job 1, map: 3 of 4 tasks reused; new or changed: " in text and "logs/3.csv" in text
    assert "RANDOM may give" in str(mrflow.explain(LOAD + "r = SAMPLE a 0.5;", cache="cache"))


def test_the_cache_is_private_and_bounded():
    days(20)
    rows(LOAD + SUMS, cache="cache", cache_size="8kB")
    (own,) = Path("cache").iterdir()
    assert 0 < sum(path.stat().st_size for path in own.iterdir()) <= 8000
    assert own.stat().st_mode & 0o777 == 0o700
    write({"cache/mine.txt": "x"})
    assert " 0 entries" not in run_cli("cache", "cache").out
    assert " 0 entries" in run_cli("cache", "clear", "cache").out and os.path.exists(
        "cache/mine.txt"
    )
    own.chmod(0o777)
    with pytest.raises(mrflow.UsageError, match="not private"):
        rows(LOAD + SUMS, cache="cache")


def test_runs_share_a_cache_while_each_evicts():
    days(6)
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda _: sorted(rows(LOAD + SUMS, cache="c", cache_size=6000)), range(6))
        assert list(found) == [sorted(rows(LOAD + SUMS))] * 6


def test_a_killed_run_leaves_its_work_and_watch_follows_changes():
    days(2)
    write(
        {"job.mrf": f"{LOAD} STORE (FOREACH (GROUP a ALL) GENERATE COUNT(a) AS n) INTO 'n.jsonl';"}
    )
    command = [sys.executable, "-m", "mrflow", "run", "job.mrf", "--watch", "--cache", "cache"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watching:
        try:
            for number in (2, 3):
                next(line for line in watching.stderr if "watching" in line)
                assert json.loads(Path("n.jsonl").read_text()) == {"n": 20 * number}
                write({"new": "k,v\n" + day(number)})
                os.rename("new", f"logs/{number}.csv")
        finally:
            watching.send_signal(signal.SIGKILL)
    assert run(Path("job.mrf"), cache="cache", overwrite=True).stats["tasks"]["reused"] >= 3
    assert json.loads(Path("n.jsonl").read_text()) == {"n": 80}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("test", ["day == 2", "path LIKE '%day=2%' AND v > 0"])
def test_a_filter_on_a_folder_or_path_skips_files(test, optimize):
    write({"t/day=1/a.csv": "v\nx\n", "t/day=2/a.csv": "v\n7\n"})
    load = "a = LOAD 't' USING csv(with_path=true) AS (v: long, day: long);"
    script = f"{load} b = FILTER a BY {test}; r = FOREACH b GENERATE v;"
    assert rows(script, optimize=optimize) == [(7,)]
    with pytest.raises(mrflow.RunError, match="bad record"):
        rows(f"{script} DUMP a;", optimize=optimize)


@pytest.mark.parametrize("using", ["jsonl(", "csv(compression='gzip', ", "parquet("])
@pytest.mark.parametrize("folders", ["", "PARTITIONED BY k"])
def test_max_file_size(using, folders):
    given = [{"k": n % 2, "text": f"{n * 7919**5:x}"} for n in range(4000)]
    run(f"STORE a INTO 'o' USING {using}max_file_size='20kB') {folders};", inputs={"a": given})
    sizes = [path.stat().st_size for path in Path("o").rglob("part-*")]
    assert len(sizes) > 1 and max(sizes) <= 20_000
    assert sorted(rows("a = LOAD 'o'; b = FOREACH a GENERATE k, text;")) == sorted(
        tuple(row.values()) for row in given
    )
    script = "STORE (VALUES (1)) INTO 'o.csv' USING csv(max_file_size='1MB');"
    assert "is one" in rejection(script).message


def ran(done, phase):
    tasks = (task for job in done.stats["jobs"] for task in job["tasks"])
    return [task for task in tasks if task["phase"] == phase and task["worker"]]


@pytest.mark.parametrize("key", ["k", "v", "ALL"])
def test_a_new_or_removed_file_costs_a_few_merges(key, monkeypatch):
    """By `v`, no two files share a key, and the merges hand on what they get."""
    monkeypatch.setattr(thresholds, "merged_tasks", 3)
    days(60)
    script = LOAD + SUMS.replace("BY k", key if key == "ALL" else f"BY {key}")
    merges = len(ran(cached(script), "merge"))
    assert merges > 12
    assert cached(script).stats["tasks"]["run"] == 0
    write({"logs/30a.csv": "k,v\n" + day(99)})
    assert 2 <= len(ran(cached(script), "merge")) < merges / 2
    os.remove("logs/0.csv")
    assert 2 <= len(ran(cached(script), "merge")) < merges / 2
    damage(random.Random(1), share=0.1)
    write({"logs/99.csv": "k,v\n" + day(98)})
    cached(script)


def test_reducers_read_few_states_of_many_files():
    days(64)
    done = cached(LOAD + SUMS)
    assert sum(task["records_in"] for task in ran(done, "reduce")) < 64 * 5 // 4


def test_a_file_that_two_entries_share_counts_once():
    cache = Cache("cache").open()
    Path(cache.path("a-1")).write_bytes(bytes(1000))
    os.link(cache.path("a-1"), cache.path("b-1"))
    assert [entry.size for entry in cache.usage()] == [0, 1000]


@pytest.mark.parametrize("how", ["APPEND", "PARTITIONED BY d OVERWRITE PARTITIONS"])
def test_the_old_parts_of_a_folder_that_grows_are_not_read_again(how):
    days(4)
    script = "a = LOAD 'all';\n" + SUMS
    for night in range(4):
        rows = f"FOREACH (LOAD 'logs/{night}.csv') GENERATE *, {night} AS d"
        run(f"STORE ({rows}) INTO 'all' USING csv() {how};")
        parts = sorted(Path("all").rglob("part-*"))
        assert read_bytes(cached(script)) == parts[-1].stat().st_size
    old = parts[0].stat()
    parts[0].write_text(parts[0].read_text().replace("k1", "k9"))
    os.utime(parts[0], ns=(old.st_atime_ns, old.st_mtime_ns))
    run(f"STORE ({rows}) INTO 'all' USING csv() {how};")
    assert "k9" in dict(cached(script)["r"].rows())


def test_a_cache_alone_does_not_count_as_user_code():
    """The command would then take Python apart as it ends, which is a third of a small run."""
    days(1)
    program = (
        f"import mrflow; mrflow.run({LOAD + SUMS!r}, outputs='r', cache='cache');"
        "from mrflow.runtime.udf import has_user_code; print(has_user_code())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
