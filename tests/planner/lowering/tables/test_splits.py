"""Faults that show only when a table's input is cut in an unlucky place."""

import pytest

from tests.support.scripts import rows, run_cli, write


def split_sizes(*texts):
    """Lines have one length, so these are all the sizes that cut the input differently."""
    width = texts[0].index("\n") + 1
    return [1, *range(width, sum(map(len, texts)) + width, width)]


def loaded(tmp_path, *texts):
    write({tmp_path / "in" / f"{n}.txt": text for n, text in enumerate(texts)})
    return f"r = LOAD '{tmp_path}/in' USING text();"


@pytest.mark.parametrize("texts", [("a\nb\nc\n", "d\n"), ("d\n", "a\nb\nc\n"), ("a\nb\n", "c\n")])
def test_an_overflowed_set_stays_overflowed(tmp_path, texts):
    script = f"{loaded(tmp_path, *texts)} TABLE t: set(2); FOREACH r {{ EMIT t <- line; }} DUMP t;"
    for size in split_sizes(*texts):
        result = run_cli("run", "-c", script, "--split-size", f"{size}B", "--workers", 0)
        assert (result.code, result.out) == (0, "value\n")
        assert "more than 2 distinct values" in result.err


def test_a_full_set_does_not_overflow(tmp_path):
    texts = ("b\na\n", "a\nb\n")
    script = f"{loaded(tmp_path, *texts)} TABLE t: set(2); FOREACH r {{ EMIT t <- line; }}"
    for size in split_sizes(*texts):
        assert rows(script, split_size=size) == [("a",), ("b",)]


@pytest.mark.parametrize("size", [2, 4, 42, 80, 82, 84, 1000])
def test_a_value_that_leads_no_split_can_win(tmp_path, size):
    own = ["".join(f"{chr(first + n)}\n" * 2 for n in range(20)) for first in (33, 53, 73)]
    script = f"""
        {loaded(tmp_path, *(text + "w" + chr(10) for text in own))}
        TABLE exact: top(1); TABLE sketch: APPROX top(1);
        FOREACH r {{ EMIT exact <- line; EMIT sketch <- line; }}
        both = UNION exact, sketch;
    """
    assert rows(script, split_size=size) == [("w", 3)] * 2


@pytest.mark.parametrize("size", [300, 2500])
def test_a_sample_does_not_favour_a_small_split(tmp_path, size):
    """Each of the 1,000 indices is a draw of its own, which the lone row wins once in 1,000."""
    script = f"""
        {loaded(tmp_path, "lone" + chr(10), ("x" + chr(10)) * 999)}
        TABLE t: sample(1)[draw];
        FOREACH r {{ FOR (n IN RANGE(1000)) {{ EMIT t[n] <- line; }} }}
    """
    winners = [value for _, value in rows(script, split_size=size)]
    assert len(winners) == 1000
    assert winners.count("lone") <= 12  # More has a chance of 1 in 10^10.
