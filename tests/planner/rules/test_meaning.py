"""Rewrites that other engines got wrong. Each has one right answer, with any rule off."""

import pytest

from mrflow.planner.optimizer import RULE_NAMES
from tests.support.scripts import rows, run, write

WAYS = [{}, {"optimize": False}, {"split_size": 1}, *({"without": [rule]} for rule in RULE_NAMES)]
pytestmark = pytest.mark.parametrize("options", WAYS, ids=str)


def test_merged_jobs_with_keys_of_different_types(options):
    script = """
    by_n = FOREACH (GROUP a BY n) GENERATE group, COUNT(a);
    by_s = FOREACH (GROUP a BY s) GENERATE group, COUNT(a);
    """
    a = [{"n": 1, "s": "1"}, {"n": 1, "s": "2"}]
    done = run(script, inputs={"a": a}, outputs=["by_n", "by_s"], **options)
    assert done["by_n"].rows() == [(1, 2)]
    assert sorted(done["by_s"].rows()) == [("1", 1), ("2", 1)]


def test_a_filter_stays_above_an_outer_join(options):
    inputs = {"a": [{"k": 1}, {"k": 2}], "b": [{"k": 1, "v": "x"}]}
    script = "j = JOIN a BY k LEFT, b BY k; f = FILTER j BY v IS NULL;"
    assert rows(script, inputs=inputs, **options) == [(2, None, None)]


def test_a_failing_filter_sees_only_joined_rows(options):
    inputs = {"a": [{"k": "x"}, {"k": "2"}], "b": [{"k": "2"}]}
    script = "j = JOIN a BY k, b BY k; f = FILTER j BY (int) a::k > 0;"
    assert rows(script, inputs=inputs, **options) == [("2", "2")]


def test_top_n_leaves_a_stored_sort_whole(folder, options):
    write({"a.csv": "n\n3\n1\n2\n"})
    script = """
    a = LOAD 'a.csv'; s = ORDER a BY n; STORE s INTO 'all.csv';
    t = LIMIT s 1; STORE t INTO 'one.csv';
    """
    run(script, **options)
    assert (folder / "all.csv").read_text() == "n\n1\n2\n3\n"
    assert (folder / "one.csv").read_text() == "n\n1\n"


def test_the_same_records_are_bad(folder, options):
    write({"a.csv": "k,n,s,unused\n1,x,1,x\n2,2,x,x\n3,3,3,x\n4,4\n5,5,5,x\n"})
    script = """
    a = LOAD 'a.csv' AS (k: long, n: long, s: string, unused: long);
    b = FOREACH a GENERATE k, n, (long) s AS never_read;
    c = FILTER b BY k > 2;
    d = FOREACH c GENERATE n;
    e = FOREACH a GENERATE k;
    """
    done = run(script, outputs=["d", "e"], max_bad_records=9, **options)
    assert (done["d"].rows(), done["e"].rows()) == ([(3,), (5,)], [(2,), (3,), (5,)])
    assert done.bad_records == 3
