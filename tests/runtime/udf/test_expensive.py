"""Functions that wait, fail now and then, or are slow."""

import asyncio
import os
import threading
import time
from collections import Counter

import polars as pl
import pytest

import mrflow
from tests.support.scripts import rows, run

pytestmark = pytest.mark.usefixtures("folder", "state")

CALL = "r = FOREACH a GENERATE f(n);"


def numbers(count):
    return {"a": pl.DataFrame({"n": range(count)})}


@pytest.mark.parametrize("kind", ["plain", "async", "batch"])
def test_calls_overlap_up_to_the_limit_and_are_tried_again(kind):
    tries, under_way, most = Counter(), set(), []

    def begin(n):
        tries[n] += 1
        if n % 20 == 0 and tries[n] == 1:
            raise ConnectionError
        under_way.add(n)
        most.append(len(under_way))

    def plain(n: int) -> int:
        begin(n)
        time.sleep(0.05)
        under_way.remove(n)
        mrflow.counter("calls").add()
        return -n

    async def waiting(n: int) -> int:
        begin(n)
        await asyncio.sleep(0.05)
        under_way.remove(n)
        mrflow.counter("calls").add()
        return -n

    declare = mrflow.udf(concurrency=8, retries=1)
    batch = mrflow.udf(batch=True, batch_size=1, concurrency=8, retries=1, returns=int)
    f = {
        "plain": declare(plain),
        "async": declare(waiting),
        "batch": batch(lambda s: [plain(s[0])]),
    }
    done = run(CALL, inputs=numbers(40), functions={"f": f[kind]}, outputs="r")
    assert done["r"].rows() == [(-n,) for n in range(40)] and done.counters == {"calls": 40}
    assert tries.total() == 42 and 1 < max(most) <= 8


def test_an_async_generator_and_a_failure_inside_an_event_loop():
    async def parts(n: int):
        for part in range(2 // n):
            yield part

    async def query():
        functions = {"f": mrflow.udf(parts, returns=list[int])}
        return run(CALL, inputs=numbers(3), functions=functions, max_bad_records=1, outputs="r")

    done = asyncio.run(query())
    assert done["r"].rows() == [([0, 1],), ([0],)] and done.bad_records == 1


def test_a_class_is_set_up_once_with_the_arguments_of_define():
    made, sizes = [], []

    @mrflow.udf(batch=True, batch_size=64, returns="long")
    class Scale:
        def __init__(self, factor):
            made.append(threading.get_ident())
            self.factor = int(factor)

        def __call__(self, values):
            sizes.append(len(values))
            return values * self.factor

    options = {"inputs": numbers(300), "functions": {"Scale": Scale}, "split_size": 1200}
    assert rows(f"DEFINE f Scale('3'); {CALL}", **options) == [(3 * n,) for n in range(300)]
    assert len(made) == 1 and max(sizes) == 64
    assert Scale("2")(pl.Series([1])).to_list() == [2]


def test_failing_rows_do_not_multiply_the_calls():
    sent = []

    @mrflow.udf(batch=True, returns="long")
    def f(values):
        sent.append(len(values))
        assert not (values % 100 == 37).any()
        return values

    done = run(CALL, inputs=numbers(1000), functions={"f": f}, max_bad_records=10, outputs="r")
    assert len(done["r"]) == 990 and sum(sent) < 2300


@pytest.mark.parametrize("ending", ["r = LIMIT r 5; DUMP r;", "ILLUSTRATE r;"])
def test_few_rows_take_few_calls(ending):
    seen = []

    def f(n: int) -> int:
        seen.append(n)
        return n

    run(CALL + ending, inputs=numbers(5000), functions={"f": f})
    assert 0 < len(seen) <= 20


@pytest.mark.parametrize("before", ["", "a = FOREACH (GROUP a BY n) GENERATE group AS n;"])
def test_a_slow_function_on_a_small_input_gets_every_worker(before, monkeypatch):
    def f(n: int) -> int:
        time.sleep(0.02)
        return os.getpid()

    monkeypatch.setattr("mrflow.runtime.executors.machine.processors", lambda: 2)
    found = mrflow.query(before + CALL, inputs=numbers(100), functions={"f": f}).rows()
    assert len(found) == 100 and len(set(found) - {(os.getpid(),)}) == 2


@pytest.mark.parametrize("options", [{"concurrency": 0}, {"batch_size": 8}, {"retry": 1}])
def test_senseless_options_are_refused(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        mrflow.udf(**options)
