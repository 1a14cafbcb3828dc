"""Streaming functions and aggregates, on keys that fit in memory and on keys that do not."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import polars as pl
import pytest

import mrflow
from tests.support.scripts import rejection, rows, run, run_cli, write

# Key 0 holds nine rows in ten, and comes in no order.
SKEWED = pl.DataFrame({"k": [0 if n % 10 else 1 + n % 7 for n in range(20_000)]}).with_columns(
    v=pl.int_range(20_000) * 7919 % 20_011
)
BY_KEY = {
    k: sorted(part["v"]) for (k,), part in sorted(SKEWED.partition_by("k", as_dict=True).items())
}
SMALL = {"t": [{"k": "a", "v": 1}, {"k": "a", "v": None}, {"k": "b", "v": None}]}
WAYS = pytest.mark.parametrize(
    "options", [{}, {"memory": "200KB", "split_size": "100KB"}, {"optimize": False}], ids=str
)


def per_key(call, f, inputs=SMALL, **options):
    script = f"r = FOREACH (GROUP t BY k) {{ o = ORDER t BY v; GENERATE group, {call}; }}"
    return dict(rows(script, inputs=inputs, functions={"f": f}, **options))


def gaps(values: Iterator[int], least: int, key: int) -> tuple[int, int]:
    return key, sum(b - a >= least for a, b in pairwise(values))


@WAYS
def test_a_streaming_function_sees_the_nested_order_and_its_other_arguments(options):
    assert per_key("f(o.v, 2, group)", gaps, {"t": SKEWED}, **options) == {
        k: {"$0": k, "$1": gaps(values, 2, k)[1]} for k, values in BY_KEY.items()
    }


@WAYS
def test_a_streaming_function_may_stop_early_and_yield(options):
    def f(values: Iterator[int]) -> Iterator[int]:
        yield from (next(values), next(values))

    expected = {k: values[:2] for k, values in BY_KEY.items()}
    assert per_key("f(o.v)", f, {"t": SKEWED}, **options) == expected


@WAYS
def test_a_streaming_function_that_raises_loses_only_its_key(options):
    def f(values: Iterator[int], key: int) -> float:
        return sum(values) / key

    found = per_key("f(o.v, group)", f, {"t": SKEWED}, max_bad_records=1, **options)
    assert found == {k: sum(values) / k for k, values in BY_KEY.items() if k}
    with pytest.raises(mrflow.RunError, match=r"key .*0.*: f raised ZeroDivisionError"):
        per_key("f(o.v, group)", f, {"t": SKEWED}, **options)


def test_nulls_are_left_out_of_a_bag_unless_its_elements_admit_them():
    def strict(values: Iterator[int]) -> int:
        return len(list(values))

    def tolerant(values: Iterator[int | None]) -> int:
        return len(list(values))

    def listed(values: list[int]) -> int:
        return len(values)

    assert per_key("f(t.v)", strict) == per_key("f(t.v)", listed) == {"a": 1, "b": 0}
    assert per_key("f(t.v)", tolerant) == {"a": 2, "b": 1}


@mrflow.aggregate
class Commonest:
    """The most frequent last digits."""

    def __init__(self, count: int = 1):
        self.count, self.digits = count, Counter()

    def add(self, value: int) -> None:
        self.digits[value % 10] += 1

    def merge(self, other: "Commonest") -> None:
        self.digits += other.digits

    def result(self) -> list[int]:
        return sorted(self.digits, key=lambda d: (-self.digits[d], d))[: self.count]


@WAYS
def test_an_aggregate_gives_the_same_however_its_values_are_divided(options):
    expected = {}
    for k, values in BY_KEY.items():
        digits = [value % 10 for value in values]
        expected[k] = sorted(range(10), key=lambda d: -digits.count(d))[:3]
    assert per_key("f(t.v, 3)", Commonest, {"t": SKEWED}, **options) == expected


def test_an_aggregate_of_no_values_is_asked_for_its_result():
    assert per_key("f(t.v)", Commonest) == {"a": [1], "b": []}


@mrflow.aggregate
class Ratios:
    total = 0.0

    def add(self, value: int, divisor: float) -> None:
        mrflow.counter("added").add()
        self.total += value // divisor

    def merge(self, other):
        self.total += other.total

    def result(self) -> float:
        return self.total


@WAYS
def test_an_aggregate_takes_several_fields_and_fails_by_key(options):
    script = "r = FOREACH (GROUP t BY k) GENERATE group, f(t.(v, k));"
    given = {"inputs": {"t": SKEWED}, "functions": {"f": Ratios}, **options}
    found = dict(rows(script, max_bad_records=1, **given))
    assert found == {k: sum(v // k for v in values) for k, values in BY_KEY.items() if k}
    with pytest.raises(mrflow.RunError, match=r"f\.add raised ZeroDivisionError"):
        rows(script, **given)


def test_each_value_is_added_once():
    script = "r = FOREACH (GROUP t ALL) GENERATE f(t.(v, d));"
    inputs = {"t": [{"v": 4, "d": 2}, {"v": None, "d": 2}, {"v": 9, "d": 3}]}
    done = run(script, inputs=inputs, functions={"f": Ratios}, outputs=["r"], split_size="1B")
    assert (done["r"].rows(), done.counters["added"]) == ([(5.0,)], 2)


class Summing:
    def add(self, value: int) -> None:
        self.keep(value)

    def merge(self, other) -> None:
        self.keep(other.result())


@mrflow.aggregate
class Listed(Summing, list):
    keep = list.append

    def result(self) -> int:
        return sum(self)


@mrflow.aggregate
class Tangled(Summing):
    def __init__(self):
        self.total, self.keep = 0, self.grow

    def grow(self, value):
        self.total += value

    def result(self) -> int:
        return self.total


@pytest.mark.parametrize("cls", [Listed, Tangled])
def test_a_state_need_not_be_plain_attributes(cls):
    found = per_key("f(t.v)", cls, {"t": SKEWED}, split_size="100KB")
    assert found == {k: sum(values) for k, values in BY_KEY.items()}


def test_an_aggregate_needs_its_three_methods():
    @mrflow.aggregate
    class Lacking:
        def add(self, value): ...

    script = "r = FOREACH (GROUP t ALL) GENERATE f(t.v); DUMP r;"
    assert "no method `merge`" in rejection(script, inputs=SMALL, functions={"f": Lacking}).message


UDFS = """
from collections.abc import Iterator
import mrflow

def total(values: Iterator[int], key: int) -> int: ...
def whole(values: list[int]) -> int: ...

@mrflow.aggregate
class Total:
    def add(self, value: int): ...
    def merge(self, other): ...
    def result(self) -> int: ...
"""


@pytest.mark.parametrize(
    ("call", "combiner", "reducer"),
    [
        ("total(o.v, group)", False, "streaming"),
        ("whole(o.v)", False, "batched"),
        ("Total(t.v)", True, "streaming"),
    ],
)
def test_the_plan_streams_and_combines(folder, call, combiner, reducer):
    write({"udfs.py": UDFS})
    script = f"""
        REGISTER 'udfs.py';
        t = LOAD 't.csv' AS (k: long, v: long);
        r = FOREACH (GROUP t BY k) {{ o = ORDER t BY v; GENERATE {call}; }}
        DUMP r;
    """
    (job,) = json.loads(run_cli("explain", "-c", script, "--format", "json").out)["jobs"]
    assert (job["combiner"], job["reducer"]) == (combiner, reducer)


def test_a_second_pass_over_a_stream_is_not_silently_empty():
    def once(values: Iterable[int]) -> int:
        return sum(values)

    def twice(values: Iterable[int]) -> int:
        return sum(values) + sum(values)

    script, given = "r = FOREACH (GROUP a ALL) GENERATE f(a.n);", {"a": [{"n": 1}, {"n": 2}]}
    assert rows(script, inputs=given, functions={"f": once}) == [(3,)]
    with pytest.raises(mrflow.RunError, match="only once"):
        rows(script, inputs=given, functions={"f": twice})
