"""How many jobs a script takes, and how much they read and shuffle."""

import polars as pl
import pytest

from tests.support.scripts import rows, run, write

WORDS = """
lines  = LOAD 'in.txt';
words  = FOREACH lines GENERATE FLATTEN(WORDS(line)) AS word;
counts = FOREACH (GROUP words BY word) GENERATE group AS word, COUNT(words) AS n;
"""


def jobs(script, **options):
    done = run(script, outputs=["out"], **options)
    return sorted(done["out"].rows(), key=repr), done.stats["jobs"]


@pytest.mark.parametrize(
    "total",
    ["(GROUP words ALL) GENERATE COUNT(words)", "(GROUP counts ALL) GENERATE SUM(counts.n)"],
)
def test_a_grand_total_takes_no_job(folder, total):
    write({"in.txt": "a b a\na\n"})
    script = f"{WORDS} all = FOREACH {total} AS n; out = FOREACH counts GENERATE word, n / all.n;"
    found, ran = jobs(script, split_size=4)
    assert (found, len(ran)) == ([("a", 0.75), ("b", 0.25)], 1)
    found, ran = jobs(script, optimize=False)
    assert found == [("a", 0.75), ("b", 0.25)] and len(ran) > 1


def test_outputs_share_a_scan(folder):
    write({"in.txt": "a b a\na\n"})
    script = WORDS + "long = FILTER lines BY SIZE(line) > 1;"

    def read(**options):
        stats = run(script, outputs=["counts", "long"], **options).stats
        return sum(job["input_bytes"] for job in stats["jobs"])

    assert (read(), read(without=["share_scans"])) == (8, 16)


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("FOREACH a GENERATE k - most.k", [(-2,), (-1,), (0,)]),
        ("JOIN a BY k SEMI, most BY k", [(3,)]),
    ],
)
def test_parquet_is_read_twice_where_its_rows_would_wait(folder, use, expected):
    pl.DataFrame({"k": ["1", "2", "bad", "3"]}).write_parquet("in.parquet")
    script = f"""
    a = LOAD 'in.parquet' AS (k: long);
    most = FOREACH (GROUP a ALL) GENERATE MAX(a.k) AS k;
    out = {use};
    """

    def read(**options):
        done = run(script, outputs=["out"], max_bad_records=1, **options)
        assert (sorted(done["out"].rows()), done.bad_records) == (expected, 1)
        return sum(job["input_records"] for job in done.stats["jobs"])

    assert (read(), read(without=["rescan_inputs"])) == (6, 3)


def test_a_group_after_a_join_on_its_key_does_not_shuffle():
    inputs = {"a": pl.DataFrame({"k": [1, 1, 2]}), "b": pl.DataFrame({"k": [1, 2, 2, 2]})}
    script = """
    j = JOIN a BY k, b BY k PARALLEL 3;
    out = FOREACH (GROUP j BY b::k) GENERATE group, COUNT(j);
    """
    found, [job] = jobs(script, inputs=inputs)
    assert (found, job["shuffle_records"]) == ([(1, 2), (2, 3)], 7)


@pytest.mark.parametrize("how", ["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
def test_a_join_after_a_group_on_its_key_shuffles_only_the_other_side(how):
    inputs = {"a": pl.DataFrame({"k": [1, 1, 2, None]}), "b": pl.DataFrame({"j": [2, 3, None]})}
    script = f"""
    n = FOREACH (GROUP a BY k) GENERATE group AS k, COUNT(a) AS n;
    out = JOIN n BY k {how}, b BY j;
    """
    found, [job] = jobs(script, inputs=inputs, without=["broadcast_joins"])
    assert job["shuffle_records"] == 6
    assert found == jobs(script, inputs=inputs, optimize=False)[0]


@pytest.mark.parametrize(("bound", "shuffled"), [(3, 3), (30_000, 30_000 + 50_000)])
def test_a_join_becomes_a_broadcast_if_a_side_turns_out_small(bound, shuffled):
    inputs = {"a": pl.DataFrame({"k": range(50_000)}), "b": pl.DataFrame({"k": range(40_000)})}
    script = f"few = FILTER b BY k + 0 < {bound}; out = JOIN a BY k, few BY k;"
    found, [job] = jobs(script, inputs=inputs, memory=600_000)
    assert (len(found), job["shuffle_records"]) == (bound, shuffled)


@pytest.mark.parametrize(("how", "count"), [("LEFT", 3), ("SEMI", 2), ("ANTI", 1)])
def test_a_small_side_that_cannot_be_broadcast_sieves_the_other(how, count):
    inputs = {"a": pl.DataFrame({"k": [1, 7, -1]}), "b": pl.DataFrame({"k": range(50_000)})}
    found, [job] = jobs(f"out = JOIN a BY k {how}, b BY k;", inputs=inputs, memory=600_000)
    assert (len(found), job["shuffle_records"]) == (count, 3 + 2)


def test_a_cross_that_is_not_broadcast_has_no_key_to_shuffle_by():
    inputs = {"a": pl.DataFrame({"k": range(50)}), "b": pl.DataFrame({"j": range(50)})}
    script = "out = CROSS a, (FILTER b BY j < 3);"
    found, _ = jobs(script, inputs=inputs, without=["broadcast_joins"], split_size=100, memory=1)
    assert set(found) == {(k, j) for k in range(50) for j in range(3)} and len(found) == 150


def test_a_loop_shuffles_what_it_does_not_change_once():
    inputs = {"steps": pl.DataFrame({"here": range(1000), "there": range(1, 1001)})}
    script = """
    out = FOREACH (FILTER steps BY here < 2) GENERATE here AS at;
    REPEAT 20 { out = FOREACH (JOIN out BY at, steps BY here PARALLEL 2) GENERATE there AS at; }
    """
    found, ran = jobs(script, inputs=inputs)
    assert found == [(20,), (21,)]
    assert sum(job["shuffle_records"] for job in ran) == 1000 + 20 * 2


def test_a_limit_stops_the_reading(folder):
    write({"in.txt": "line\n" * 1000})
    found, [job] = jobs("a = LOAD 'in.txt'; out = LIMIT a 3;", split_size=50)
    assert found == [("line",)] * 3
    assert job["input_records"] < 100


def test_a_relation_joins_its_own_summary():
    script = """
    most = FOREACH (GROUP a BY k) GENERATE group AS k, MAX(a.v) AS v;
    out = JOIN a BY (k, v) SEMI, most BY (k, v);
    """
    a = [{"k": 1, "v": 1}, {"k": 1, "v": 2}, {"k": 2, "v": 0}]
    assert jobs(script, inputs={"a": a})[0] == [(1, 2), (2, 0)]


def test_a_script_of_many_statements():
    steps = "a = FOREACH a GENERATE n + 1 AS n; a = FILTER a BY n > 0;" * 300
    assert rows(steps, inputs={"a": [{"n": 0}]}) == [(300,)]
