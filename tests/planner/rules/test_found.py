"""Plans that went wrong once, or that the generated scripts seldom reach."""

import pytest

import mrflow
from tests.support.scripts import rows, run, write

WAYS = [{}, {"optimize": False}, {"split_size": 8, "without": ["broadcast_joins"]}]
pytestmark = pytest.mark.parametrize("options", WAYS, ids=str)


def test_a_bag_that_is_its_own_sorted_view_outlives_a_renaming(options):
    script = """
    g = GROUP a BY k;
    out = FOREACH g { s = ORDER a BY n; GENERATE FLATTEN(s); }
    """
    a = [{"k": 1, "n": 2}, {"k": 1, "n": 1}]
    done = run(script, inputs={"a": a}, outputs=["g", "out"], **options)
    assert done["out"].rows() == [(1, 1), (1, 2)]


@pytest.mark.parametrize("left", ["a", "FOREACH (GROUP a BY k) GENERATE group AS k"])
@pytest.mark.parametrize("how", ["l BY (k, k) RIGHT, b BY (x, y)", "b BY (x, y) ANTI, l BY (k, k)"])
def test_unmatched_rows_are_partitioned_by_their_own_key(folder, options, left, how):
    write({"a.csv": "k\n" + "".join(f"{k}\n" for k in range(100, 400, 10))})
    write({"b.csv": "x,y\n" + "".join(f"{x},7\n" for x in range(105, 400, 25))})
    script = f"""
    a = LOAD 'a.csv' SORTED BY k;
    b = LOAD 'b.csv' SORTED BY x;
    l = {left};
    j = JOIN {how};
    out = FOREACH (GROUP j BY y) GENERATE group, COUNT(j);
    """
    assert rows(script, **options) == [(7, 12)]


def test_a_bag_sorted_twice_by_one_key_spills(options):
    script = """
    out = FOREACH (GROUP a ALL) { s = ORDER a BY n; t = ORDER s BY n DESC; GENERATE FLATTEN(t); }
    """
    a = [{"n": n} for n in (2, 3, 1)]
    assert rows(script, inputs={"a": a}, memory=1, **options) == [(3,), (2,), (1,)]


@pytest.mark.parametrize("how", ["RIGHT", "FULL"])
def test_the_padding_of_an_outer_join_is_one_group(options, how):
    script = f"""
    j = JOIN a BY k {how}, b BY x PARALLEL 3;
    out = FOREACH (GROUP j BY k) GENERATE group, COUNT(j);
    """
    inputs = {"a": [{"k": 0}], "b": [{"x": x} for x in range(12)]}
    assert sorted(rows(script, inputs=inputs, **options), key=repr) == [(0, 1), (None, 11)]


def test_a_scalar_of_several_rows_fails_though_a_later_filter_drops_every_row(options):
    script = "b = FOREACH a GENERATE n, many.n AS m; c = FILTER b BY n > 100;"
    inputs = {"a": [{"n": 1}], "many": [{"n": 1}, {"n": 2}]}
    with pytest.raises(mrflow.RunError, match="more than one row"):
        rows(script, inputs=inputs, **options)


def test_a_distinct_count_beside_an_ordered_bag_that_nothing_reads(options):
    script = """a = VALUES (1, 2), (1, 3) AS (k, n);
        b = FOREACH (GROUP a BY k) { o = ORDER a BY n; GENERATE COUNT_DISTINCT(a.n) AS m, o; }
        r = FOREACH b GENERATE m;"""
    assert rows(script, **options) == [(2,)]
