"""Sessions, streams, and the kinds of value that go in and come out."""

import asyncio
import dataclasses
import gc
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.dataset
import pytest

import mrflow
from tests.support.scripts import rows, run, write

pytestmark = pytest.mark.usefixtures("folder", "state")

NUMBERS = {"a": pl.DataFrame({"n": range(1000)})}


def pid(n: int) -> int:
    return os.getpid()


def inverse(n: int) -> float:
    return 1 / n


def children():
    return {child.pid for child in psutil.Process().children(recursive=True)}


def test_definitions_stay_and_files_are_read_anew():
    write({"h.csv": "url,ms\n/a,1\n/b,2\n", "f.py": "def twice(n: int) -> int:\n  return 2 * n\n"})
    with mrflow.Session(workers=0) as session:
        session.run("""REGISTER 'f.py'; hits = LOAD 'h.csv';
            DEFINE slow(a) RETURNS b { $b = FILTER $a BY ms > 1; };
            TABLE total: sum; FOREACH hits { EMIT total <- twice(ms); } STORE hits INTO 'o.csv';""")
        chosen = "r = FILTER hits BY url IN ($urls);"
        assert session.query(chosen, params={"urls": ["/a"]}).rows() == [("/a", 1)]
        write({"h.csv": "url,ms\n/a,5\n/c,7\n"})
        assert session.query("REGISTER 'f.py'; t = FOREACH total GENERATE *;").rows() == [(24,)]
        session.run("hits = slow(hits); hits = FOREACH hits GENERATE twice(ms) AS ms;")
        with pytest.raises(mrflow.ScriptError):
            session.run("hits = LIMIT hits 0; DUMP missing;")
        assert session.query("").rows() == [(10,), (14,)]
        assert session.run("", outputs="r")["r"].rows() == [("/a", 5)]
        os.remove("h.csv")
        assert session.query("x = VALUES (1);").rows() == [(1,)]
    with pytest.raises(mrflow.UsageError, match="closed"):
        session.query("x = VALUES (1);")


def test_an_alias_keeps_the_input_that_it_was_made_of():
    with mrflow.Session(workers=0, inputs={"t": [{"n": 1}]}, functions={"f": inverse}) as session:
        session.run("old = FOREACH t GENERATE f(n) AS n;")
        found = session.query("r = CROSS old, t;", inputs={"t": [{"n": 2}]})
        assert found.rows() == [(1.0, 2)]
        write({"t.csv": "n\n3\n"})
        assert session.query("t = LOAD 't.csv';").rows() == [(3,)]


def test_an_earlier_parameter_stays_out_of_later_statistics():
    with mrflow.Session(workers=0, inputs={"t": [{"s": "x"}]}) as session:
        session.run("a = FILTER t BY s != '$key';", params={"key": "hunter2hunter2"})
        assert "hunter2" not in str(session.run("", outputs="a").stats)


def test_workers_stay_through_failures_threads_and_streams_and_then_go(folder):
    @mrflow.udf
    class Model:
        def __init__(self):
            with open(folder / "loads", "a") as file:
                file.write("x")

        def __call__(self, n: int) -> int:
            return os.getpid()

    def interrupt(driver: int) -> int:
        os.kill(driver, signal.SIGINT)
        time.sleep(60)

    before, functions = children(), {"model": Model, "inverse": inverse, "stop": interrupt}
    with mrflow.Session(workers=1, inputs=NUMBERS, functions=functions) as session:
        where = "r = DISTINCT (FOREACH a GENERATE model(n));"
        first = session.query(where).rows()
        with pytest.raises(mrflow.RunError) as caught:
            session.query("r = FOREACH a GENERATE inverse(n);")
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
        assert "max_bad_records=N" in str(caught.value) and "--" not in caught.value.hint
        with ThreadPoolExecutor(3) as pool:
            found = pool.map(lambda n: session.query(f"r = FILTER a BY n == {n};").rows(), range(6))
            assert list(found) == [[(n,)] for n in range(6)]

        async def in_a_loop():
            return session.query(where).rows()

        assert asyncio.run(in_a_loop()) == first and Path("loads").read_text() == "x"
        open_files = psutil.Process().num_fds()
        write({"below/a.csv": "n\n5\n"})
        os.chdir("below")
        for _ in range(10):
            assert session.query("r = LOAD 'a.csv';").rows() == [(5,)]
        assert psutil.Process().num_fds() <= open_files
        with pytest.raises(KeyboardInterrupt):
            session.query(f"r = FOREACH (LIMIT a 1) GENERATE stop({os.getpid()});")
        assert sum(map(len, session.stream("r = FILTER a BY n < 7;"))) == 7
    assert children() <= before


def test_a_table_goes_to_other_libraries():
    table = mrflow.query("a = VALUES (1, 'x'), (2, null) AS (n, s);")
    assert list(table) == pl.DataFrame(table).rows() == [(1, "x"), (2, None)]
    assert duckdb.sql('SELECT sum(n) FROM "table"').fetchall() == [(3,)]
    assert pa.table(table).to_pydict() == {"n": [1, 2], "s": ["x", None]}
    assert pd.DataFrame(table).shape == (2, 2)


def test_a_stream_is_in_order_and_is_an_arrow_stream():
    options = {"inputs": NUMBERS, "split_size": 1000, "workers": 0}
    batches = list(mrflow.stream("r = ORDER a BY n DESC;", **options))
    assert pl.concat(batches)["n"].to_list() == list(range(999, -1, -1))
    numbers = mrflow.stream("r = FILTER a BY n > 0;", **options)
    assert duckdb.sql("SELECT count(*) FROM numbers").fetchall() == [(999,)]
    assert numbers.run.stats["status"] == "succeeded"
    with pytest.raises(duckdb.Error, match="only once"):
        duckdb.sql("SELECT count(*) FROM numbers").fetchall()
    assert pa.table(mrflow.stream("r = LIMIT a 0;", **options)).column_names == ["n"]
    with pytest.raises(mrflow.ScriptError):
        mrflow.stream("r = LIMIT b 1;")


def test_a_run_stops_when_its_stream_is_dropped(state):
    seen = []

    def note(n: int) -> int:
        seen.append(n)
        return n

    script = "r = FOREACH a GENERATE note(n); STORE r INTO 'out.csv';"
    for _ in mrflow.stream(
        script, inputs=NUMBERS, functions={"note": note}, split_size=80, workers=0
    ):
        break
    gc.collect()
    assert 0 < len(seen) < 100 and os.listdir() == []


def test_a_late_fault_is_raised_by_the_stream():
    options = {"functions": {"f": inverse}, "split_size": 800, "workers": 0}
    stream = mrflow.stream("r = FOREACH a GENERATE f(n - 999);", inputs=NUMBERS, **options)
    with pytest.raises(mrflow.RunError, match="ZeroDivisionError"):
        list(stream)


@dataclasses.dataclass
class Point:
    n: int


@pytest.mark.parametrize(
    "make",
    [
        lambda: ({"n": n} for n in range(2)),
        lambda: map(Point, range(2)),
        lambda: (pl.DataFrame({"n": [n]}) for n in range(2)),
        lambda: pyarrow.dataset.dataset(pa.table({"n": [0, 1]})),
        lambda: mrflow.stream("a = VALUES (0), (1) AS (n);"),
    ],
)
def test_kinds_of_input(make):
    assert rows("r = FOREACH a GENERATE n + 1;", inputs={"a": make()}) == [(1,), (2,)]


def test_a_script_runs_without_its_stores_and_commands():
    write({"keep": "x"})
    script = """hits = LOAD 's3://logs/*'; rmf keep; sh touch made;
        STORE hits INTO 'out'; again = LOAD 'out'; slow = FILTER again BY ms > 1;"""
    done = run(script, inputs={"hits": [{"ms": 1}, {"ms": 2}]}, outputs=["slow"], store=False)
    assert done["slow"].rows() == [(2,)] and os.listdir() == ["keep"]


def test_every_option_has_a_type():
    from mrflow import options

    assert set(options.Keywords.__annotations__) == set(options._READERS)
