"""The size of the largest record: exact where that is cheap, and marked where it is not."""

from datetime import date

import polars as pl
import pytest

from mrflow.runtime.shuffle.record_sizes import RecordSizeMeter


def largest(*frames):
    gauge = RecordSizeMeter(found := {}, "here")
    for frame in frames:
        gauge.see(frame)
    size, _, exact = found["here"]
    return size, exact


@pytest.mark.parametrize(
    ("columns", "size"),
    [
        ({"n": [1, None], "day": [date.min] * 2, "flag": [True] * 2, "nothing": [None] * 2}, 13),
        ({"*": ["é", None], "^b$": [None, b"x"]}, 2),
        ({"bag": [[{"*": "abc", "n": 1}] * 2, None, []]}, 22),
        ({"bags": [[["ab", "c"], None], None], "row": [{"bag": [1.0]}, None]}, 11),
        ({"map": pl.Series([{"ab": "c"}, None], dtype=pl.Map(pl.String(), pl.String()))}, 3),
    ],
)
def test_a_record_is_as_large_as_its_values(columns, size):
    assert largest(pl.DataFrame(columns)) == (size, True)


def test_lines_are_all_measured_however_many():
    lines = pl.select(line=pl.repeat("x" * 20, 100_000))
    one_longer = lines.vstack(pl.DataFrame({"line": ["x" * 21]}))
    assert largest(lines, lines, one_longer, lines) == (21, True)


@pytest.mark.parametrize(
    ("plain", "huge"), [("x" * 20, "x" * 10**6), (["x" * 20], ["xx"] * 500_000)]
)
def test_a_sample_is_marked_and_does_not_miss_a_huge_record(plain, huge):
    rows = pl.DataFrame({"a": ["key"], "b": [plain]})[[0] * 60_000]
    odd = pl.concat([rows, pl.DataFrame({"a": ["key"], "b": [huge]}), rows])
    assert largest(rows, rows, odd, rows) == (10**6 + 3, False)
