"""Maps with the same entries are one value, in whatever order the entries came."""

import pytest

from tests.support.scripts import rows

ONE, OTHER = "['a'#1, 'b'#2]", "['b'#2, 'a'#1]"
HOLDERS = ["{}", "TOTUPLE({}, 1)", "TOMAP('k', {})"]


@pytest.mark.parametrize("holder", HOLDERS)
def test_the_order_of_entries_makes_no_difference(holder):
    script = f"""
        t = VALUES ({ONE}, {OTHER}) AS (x, y);
        u = FOREACH t GENERATE {holder.format("x")} AS a, {holder.format("y")} AS b;
        r = FOREACH u GENERATE
            a == b, a != b, COUNT_DISTINCT(TOBAG(a, b)), APPROX_COUNT_DISTINCT(TOBAG(a, b)),
            SIZE(DIFF(TOBAG(a), TOBAG(b))), SIZE(SUBTRACT(TOBAG(a), TOBAG(b))),
            SIZE(VALUESET(TOMAP('p', a, 'q', b)));
    """
    assert rows(script) == [(True, False, 1, 1, 0, 0, 1)]


def test_a_group_counts_them_once():
    script = f"""
        t = VALUES ({ONE}), ({OTHER}), (['a'#2]), (null) AS (m);
        r = FOREACH (GROUP t ALL) GENERATE COUNT_DISTINCT(t.m), APPROX_COUNT_DISTINCT(t.m);
    """
    assert rows(script) == [(2, 2)]
