"""Times mrflow inside a Python program that stays up.

python -m benchmarks.library [tpch] [tiny] [requests] [stream] [leaks]
"""

import asyncio
import gc
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import duckdb
import polars as pl
import psutil

import mrflow
from benchmarks import data
from benchmarks.answers import same_order
from benchmarks.cases import HERE, Bench
from benchmarks.measure import peak_memory
from benchmarks.peers import tpch_duckdb, tpch_polars
from benchmarks.suites.memory import keyed_rows
from benchmarks.suites.tpch import QUERIES

BENCH = Bench(HERE / "data", 1, ())
_SMALL = pl.DataFrame({"k": [n % 10 for n in range(1000)], "n": range(1000)})
_TINY = "b = FILTER a BY n > {}; r = FOREACH (GROUP b BY k) GENERATE group, SUM(b.n);"


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def tpch() -> None:
    folder, totals = str(data.tpch_parquet(BENCH)), Counter[str]()
    with mrflow.Session() as session, tempfile.TemporaryDirectory() as root:

        def ours(query: str, data: str, out: str) -> None:
            script = HERE / f"tpch/{query}.mrf"
            session.run(script, params={"data": data, "out": out}, overwrite=True)

        runs = {"mrflow": ours, "duckdb": tpch_duckdb.run, "polars": tpch_polars.run}
        for query in QUERIES:
            seconds = {}
            for label, run in runs.items():
                (out := Path(root, label)).mkdir(exist_ok=True)
                timed = [_seconds(partial(run, query, folder, str(out))) for _ in range(4)]
                seconds[label] = median(timed[1:])
                same_order(Path(root, "mrflow"), out)
            totals.update(seconds | {"the faster": min(seconds["duckdb"], seconds["polars"])})
            print(query, *(f"{label} {each:.3f}" for label, each in seconds.items()))
    for label, total in totals.items():
        print(f"TPC-H, {label}: {total:.2f} s ({totals['mrflow'] / total:.2f})")


def tiny() -> None:
    with mrflow.Session(inputs={"a": _SMALL}) as session, duckdb.connect() as database:
        database.register("a", _SMALL.to_arrow())

        def ours() -> list[object]:
            return [sorted(session.query(_TINY.format(n))) for n in range(100)]

        def theirs() -> list[object]:
            sql = "SELECT k, sum(n) FROM a WHERE n > {} GROUP BY k"
            return [sorted(database.sql(sql.format(n)).fetchall()) for n in range(100)]

        assert ours() == theirs()
        a, b = map(
            median, zip(*((_seconds(ours), _seconds(theirs)) for _ in range(5)), strict=True)
        )
    print(f"100 tiny queries: {a:.2f} s, DuckDB {b:.2f} s ({a / b:.2f})")


async def _requests(failing: Callable[[int], bool]) -> None:
    asked = Counter[int]()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        asked[n := int(await reader.readline())] += 1
        await asyncio.sleep(0.1)
        writer.write(b"busy" if failing(n) and asked[n] == 1 else b"%d" % (2 * n))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]

        @mrflow.udf(concurrency=50, retries=2)
        async def ask(n: int) -> int:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"%d\n" % n)
            reply = await reader.read()
            writer.close()
            return int(reply)

        inputs, started = {"a": pl.DataFrame({"n": range(2000)})}, time.perf_counter()
        script = "r = FOREACH a GENERATE n, ask(n);"
        rows = await asyncio.to_thread(mrflow.query, script, inputs=inputs, functions={"ask": ask})
    assert sorted(rows) == [(n, 2 * n) for n in range(2000)]
    print(f"2,000 rows: {time.perf_counter() - started:.1f} s, {asked.total():,} requests")


def requests() -> None:
    asyncio.run(_requests(lambda n: False))
    asyncio.run(_requests(lambda n: n % 20 == 0))


def stream() -> None:
    """7.5 GB go into DuckDB, with a budget of 750 MB."""
    params, ended = {"data": str(keyed_rows(BENCH))}, threading.Event()
    with ThreadPoolExecutor(1) as watcher, duckdb.connect() as database:
        peak, started = watcher.submit(peak_memory, psutil.Process(), ended), time.perf_counter()
        try:
            rows = mrflow.stream("r = LOAD '$data';", params=params, memory="750MB")
            sql = "SELECT count(*), sum(id), min(length(payload)) FROM rows"
            ((count, total, length),) = database.from_arrow(rows).query("rows", sql).fetchall()
        finally:
            ended.set()
    assert (total, length) == (count * (count - 1) // 2, 79)
    seconds = time.perf_counter() - started
    print(f"{count:,} rows streamed: {seconds:.0f} s, {peak.result() / 1e6:.0f} MB with DuckDB's")


def leaks() -> None:
    with mrflow.Session(inputs={"a": _SMALL}, workers=2) as session:
        for done in range(1201):
            session.query(_TINY.format(done))
            if done in (200, 700, 1200):
                gc.collect()
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                memory = sum(each.memory_info().rss for each in family) / 1e6
                files = sum(each.num_fds() for each in family)
                print(f"{done} queries: {memory:.0f} MB, {files} files, {len(family)} processes")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (stream, leaks, tpch, tiny, requests)}
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
