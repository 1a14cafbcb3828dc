"""Rows come back from a file as they went in, whatever their types and partitions."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest

from mrflow.runtime.data.kernels import packing
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.packed import compacted
from mrflow.runtime.shuffle.files import SegmentWriter, blocks_of, read_blocks

VALUES = [
    pl.Series([1, None, -(2**63)]),
    pl.Series([2**100, None, 0], dtype=pl.Int128),
    pl.Series([1, 2, None], dtype=pl.Int16),
    pl.Series([1.5, None, -0.0], dtype=pl.Float32),
    pl.Series([True, None, False]),
    pl.Series(["", None, "é" * 30]),
    pl.Series([b"\xff" * 13, b"a", None]),
    pl.Series([Decimal("1.50"), None, Decimal(0)]),
    pl.Series([dt.datetime(2024, 2, 29, tzinfo=dt.UTC), None, None]),
    pl.Series([None, None, None]),
    pl.Series([[["a", None], None, []], None, []]),
    pl.Series([[None], None, []]),
    pl.Series([{"a": None, "^b$": [1]}, None, {"a": "x", "^b$": None}]),
    pl.Series([{}, None, {}], dtype=pl.Struct({})),
    pl.Series([[{"key": "k", "value": 1}], None, []]).list.to_map(),
]


@pytest.mark.parametrize("size", [0, 1 << 20])
@pytest.mark.parametrize("wanted", [range(5), range(1, 3), range(4, 5)], ids=str)
def test_partitions_keep_their_rows_in_order(tmp_path, wanted, size):
    rows = pl.DataFrame({str(n): values for n, values in enumerate(VALUES)})
    rows = rows[[n * n % 7 % 3 for n in range(103)]].with_row_index().slice(3)
    partitions = rows["index"] ** 2 % 5
    writer = SegmentWriter(str(tmp_path / "file"), task=0, partitions=5)
    writer.write(rows, *packing.cut(Column(partitions), 5, 16))
    blocks = list(blocks_of("x", writer.close().runs[0], wanted))
    assert max(block.rows for block in blocks) == 16
    frames = list(read_blocks(blocks, size))
    assert len(frames) == (1 if size else len(blocks))
    assert frames[0].schema == rows.schema
    expected = [row for n in wanted for row in rows.filter(partitions == n).rows()]
    assert [row for frame in frames for row in frame.rows()] == expected


def test_rows_without_columns_keep_their_number():
    assert compacted(pl.DataFrame(height=3)).shape == (3, 0)
