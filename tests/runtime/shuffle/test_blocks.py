"""Partitions that share an Arrow stream each come back whole and alone."""

import polars as pl
import pytest

from mrflow.runtime.shuffle.files import SegmentWriter, blocks_of, joined, read_blocks
from tests.support.scripts import run


@pytest.mark.parametrize(
    ("wanted", "frames"),
    [
        (range(9), [[0, 1, 2, 3, 4, 5, 6, 7], [8]]),
        (range(1), [[0]]),
        (range(1, 4), [[1, 2, 3, 4, 5, 6]]),
        (range(4, 9), [[7], [8]]),
        (range(5, 8), []),
    ],
)
def test_any_partitions_of_a_shared_stream(tmp_path, wanted, frames):
    writer = SegmentWriter(str(tmp_path / "file"), task=0, partitions=9)
    writer.write(pl.DataFrame({"n": range(8)}), {0: 1, 1: 2, 3: 4, 4: 1})
    writer.write(pl.DataFrame({"n": [8]}), {8: 1})
    written = writer.close()
    blocks = joined(blocks_of("x", written.runs[0], wanted))
    assert [frame["n"].to_list() for frame in read_blocks(blocks)] == frames
    assert sum(block.size for block in blocks) == sum(written.partition_bytes[n] for n in wanted)
    assert sum(written.partition_bytes) == written.bytes


def test_a_partition_that_takes_less_than_a_byte_is_not_lost():
    a = pl.DataFrame({"k": [False] * 20_000 + [True, None]})
    script = "out = FOREACH (GROUP a BY k) GENERATE group, COUNT(a);"
    done = run(script, inputs={"a": a}, outputs=["out"], optimize=False, split_size=500)
    assert set(done["out"].rows()) == {(False, 20_000), (True, 1), (None, 1)}
