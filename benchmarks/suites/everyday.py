"""Group-bys and joins after H2O's benchmark, queries after ClickBench's, JSON and logs."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import everyday_data as data
from benchmarks.cases import Bench, Case, Command, mrflow, peer

# Each query's input, and how many times it is read, so that the faster peer takes 2 s or more.
_GROUPS, _CLICKS = (32, 10, 2, 10, 3, 3, 2, 3, 8, 1), (48, 3, 2, 7, 1, 3, 1, 80, 1, 1)
QUERIES: dict[str, tuple[Callable[[Bench], Path], int]] = {
    **{f"group_{n:02}": (data.groups, x) for n, x in enumerate(_GROUPS, 1)},
    **{f"join_{n}": (data.joins, 1) for n in range(1, 6)},
    **{f"click_{n:02}": (data.clicks, x) for n, x in enumerate(_CLICKS, 1)},
    "latest_row": (data.clicks, 1),
    "nested_json": (data.orders, 3),
    "gzipped_logs": (data.packed_logs, 2),
}


def cases(bench: Bench) -> Iterator[Case]:
    for query in QUERIES:
        yield Case(query, partial(_commands, query, bench))


def _commands(query: str, bench: Bench) -> dict[str, Command]:
    make, times = QUERIES[query]
    inputs = {"data": data.repeated(make(bench), times) if times > 1 else make(bench)}
    peers = [label for label in bench.peers if label in ("duckdb", "polars")]
    theirs = {each: peer(f"everyday_{each}", "run", {"query": query, **inputs}) for each in peers}
    return {"mrflow": mrflow(f"everyday/{query}.mrf", inputs), **theirs}
