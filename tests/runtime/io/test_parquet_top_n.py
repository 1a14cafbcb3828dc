"""A top-N over Parquet reads few of its row groups, however they are ordered."""

import polars as pl
import pytest

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.keys import SortKey
from mrflow.runtime.operators.sort.top_n import TopN, _Leaders
from tests.support.scripts import run

pytestmark = pytest.mark.usefixtures("folder", "state")

ROWS = 2_000_000


@pytest.fixture
def log(folder, monkeypatch):
    monkeypatch.setattr(thresholds, "paged_rows", 1)
    n = pl.int_range(ROWS)
    frame = pl.select(n=n, at=n // 3, kind=n % 7, gap=pl.when(n % 999_983 > 0).then(n))
    frame.write_parquet("log.parquet", row_group_size=100_000)
    return frame


@pytest.mark.parametrize("key", ["at DESC", "at", "gap DESC", "gap", "kind DESC"])
@pytest.mark.parametrize("test", ["true", "kind == 3", "n < 1900005", "n + 1 < 1000"])
def test_the_rows_are_those_of_a_stable_sort(log, key, test):
    done = run(
        f"r = LIMIT (ORDER (FILTER (LOAD 'log.parquet') BY {test}) BY {key}) 10;", outputs="r"
    )
    kept = log.filter(pl.sql_expr(test.replace("==", "=")))
    down = key.endswith("DESC")
    ordered = kept.sort(key.split()[0], descending=down, nulls_last=down, maintain_order=True)
    assert done["r"].rows() == ordered.head(10).rows()


def test_the_end_of_a_log_is_found_without_reading_the_rest(log):
    script = "r = LIMIT (ORDER (FILTER (LOAD 'log.parquet') BY kind == 3) BY at DESC) 10;"
    done = run(script, outputs="r", workers=0, split_size="1GB")
    assert done.stats["jobs"][0]["input_records"] <= 200_000


def test_a_second_attempt_does_not_count_its_rows_twice():
    leaders = _Leaders(TopN((SortKey("n"),), 4))
    for _ in range(2):
        leaders.update(0, pl.DataFrame({"n": [1, 2]}))
    assert leaders.bar is None
    leaders.update(1, pl.DataFrame({"n": [0, 7, 8, 9]}))
    assert leaders.bar["n"].to_list() == [7]
