"""REPEAT: what carries over, when it ends, and what is left afterwards."""

import pytest

import mrflow
from tests.support.scripts import rows, run

START = "a = VALUES (1) AS (n);"
DOUBLE = "a = FOREACH a GENERATE n * 2 AS n;"


def test_an_alias_carries_into_the_next_round():
    assert rows(f"{START} REPEAT 2 + 3 {{ {DOUBLE} }}") == [(32,)]


def test_until_is_tested_after_each_round():
    assert rows(f"{START} REPEAT 50 {{ {DOUBLE} }} UNTIL a.n > 10;") == [(16,)]
    assert rows(f"{START} REPEAT 50 {{ {DOUBLE} }} UNTIL true;") == [(2,)]


def test_reaching_the_limit_first_fails_the_run():
    with pytest.raises(mrflow.Error, match="3 rounds"):
        rows(f"{START} REPEAT 3 {{ {DOUBLE} }} UNTIL a.n > 10;")


def test_the_aliases_of_the_last_round_stay_visible():
    result = run(f"{START} REPEAT 3 {{ before = a; {DOUBLE} }}", outputs=["before", "a"])
    assert (result["before"].rows(), result["a"].rows()) == ([(4,)], [(8,)])


def test_loops_nest():
    script = f"{START} REPEAT 2 {{ REPEAT 3 {{ {DOUBLE} }} a = FOREACH a GENERATE n + 1 AS n; }}"
    assert rows(script) == [(73,)]


def test_a_prefix_is_no_change_of_columns():
    script = f"""{START} steps = VALUES (1, 2), (2, 3), (3, 4) AS (source, n);
        REPEAT 2 {{ a = FOREACH (JOIN a BY n, steps BY source) GENERATE steps::n; }}"""
    assert rows(script) == [(3,)]


def test_a_random_value_is_drawn_in_every_round():
    script = f"""{START} drawn = VALUES (-1.0) AS (x);
        REPEAT 3 {{ one = FOREACH a GENERATE RANDOM() AS x; drawn = UNION drawn, one; }}"""
    assert len(set(rows(script))) == 4


@pytest.mark.parametrize(
    "body",
    [
        "side = FOREACH a GENERATE n * 10 AS m; ASSERT side BY m != $bad, 'seen';",
        "ASSERT (FOREACH a GENERATE n * 10 AS m) BY m != $bad, 'seen';",
        "REPEAT 2 { side = FOREACH a GENERATE n * 10 AS m; ASSERT side BY m != $bad, 'seen'; }",
    ],
)
@pytest.mark.parametrize("result", ["a", "VALUES (4)"])
def test_an_assertion_is_tested_in_every_round_even_if_nothing_reads_its_rows(body, result):
    script = f"""a = VALUES (1) AS (n);
        REPEAT 3 {{ {body} a = FOREACH a GENERATE n + 1 AS n; }}
        result = {result};"""
    assert rows(script, params={"bad": 40}) == [(4,)]
    with pytest.raises(mrflow.Error, match="Assertion violated: seen"):
        rows(script, params={"bad": 20})
