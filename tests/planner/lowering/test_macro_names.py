"""In a macro, a name means what it would outside one, though the aliases there are renamed."""

import pytest

from tests.support.scripts import rejection, rows

A = "a = VALUES (0, 1), (0, 2), (1, 4) AS (k, v);"
X = "x = FILTER $r BY v > 1;"
PAIRS = "p = FOREACH $r GENERATE (k, v) AS x;"


def called(body):
    return f"{A} DEFINE m(r) RETURNS o {{ {body} }} b = m(a);"


@pytest.mark.parametrize(
    "body",
    [
        "$o = FOREACH (GROUP (FILTER x BY v > 2) BY k) GENERATE COUNT(x);",
        "$o = FOREACH (GROUP @ BY k) GENERATE COUNT(x);",
        "$o = FOREACH (RANK x) GENERATE rank_x;",
        "$o = ORDER (FOREACH (GROUP x BY k) GENERATE SUM(x.v) AS x) BY x;",
        "g = GROUP x BY k; $o = FOREACH (GROUP g ALL) GENERATE COUNT(g.x);",
        "$o = FOREACH (JOIN x BY k, $r BY k) GENERATE x::v, $r::v;",
        "$o = FOREACH $r { x = (k, v); GENERATE x.v; }",
        f"{PAIRS} $o = FOREACH p GENERATE x.v;",
        f"{PAIRS} $o = FOREACH (FOREACH p GENERATE FLATTEN(x)) GENERATE x::v;",
        f"{PAIRS} $o = FOREACH (CROSS p, x) GENERATE p::x.v, x::v;",
        "$o = FOREACH (FOREACH $r GENERATE {k, k} AS x) { d = DISTINCT x; GENERATE COUNT(d); }",
        "TABLE t: sum; FOREACH (GROUP $r ALL) { FOR (x IN $r) { EMIT t <- x.v; } } $o = t;",
    ],
)
def test_a_body_gives_the_rows_that_it_would_alone(body):
    alone = f"{A} {X} {body}".replace("$r", "a").replace("$o", "b")
    assert sorted(rows(called(X + body))) == sorted(rows(alone))


def test_a_field_of_the_caller_does_not_hide_a_scalar():
    body = "v = FOREACH (GROUP $r ALL) GENERATE MAX($r.v) AS n; $o = FOREACH $r GENERATE v / v.n;"
    assert rows(called(body)) == [(0.25,), (0.5,), (1.0,)]


def test_a_message_has_the_name_as_it_was_written():
    assert "has no field `x`" in rejection(called(X + "$o = FOREACH $r GENERATE x;")).message
