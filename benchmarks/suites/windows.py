"""Windows, an as-of join and a lookup in ranges, each on 10 million rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.cases import Bench, Case, Command, mrflow, peer
from benchmarks.everyday_data import write_parts

QUERIES = ("lag", "moving_sum", "as_of", "ranges")
_USERS, _RANGES = 100_000, 100_000


def cases(bench: Bench) -> Iterator[Case]:
    for query in QUERIES:
        yield Case(query, partial(_commands, query, bench))


def _commands(query: str, bench: Bench) -> dict[str, Command]:
    inputs = {"data": events(bench)}
    theirs = {
        label: peer(f"windows_{label}", "run", {"query": query, **inputs})
        for label in bench.peers
        if label in ("duckdb", "polars")
    }
    return {"mrflow": mrflow(f"scripts/windows/{query}.mrf", inputs), **theirs}


@data.kept()
def events(path: Path, bench: Bench) -> None:
    """Events in no order and each at its own time, a tenth as many plans, and address ranges."""
    total = int(1e7 * bench.scale)
    times = np.random.default_rng(9).permutation(total)

    def draw(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        columns = {"user": _USERS, "ip": 2**32, "ms": 5000}
        drawn = {name: rng.integers(0, most, rows) for name, most in columns.items()}
        return pl.DataFrame({"time": times[start : start + rows], **drawn})

    write_parts(path / "events", total, draw)
    plans = draw(np.random.default_rng(7), 0, total // 10)
    plans.select(owner="user", since="time", plan="ms").write_parquet(path / "plans.parquet")
    edges = np.sort(np.random.default_rng(8).choice(2**32, 2 * _RANGES, replace=False))
    ranges = pl.DataFrame({"lo": edges[::2], "hi": edges[1::2], "place": np.arange(_RANGES)})
    ranges.write_parquet(path / "ranges.parquet")
