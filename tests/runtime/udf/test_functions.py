"""Row, generator and batch functions, given as `functions=`."""

import datetime
import functools
from asyncio import CancelledError
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl
import pytest

import mrflow
from tests.support.scripts import rejection, rows, run, write

NUMBERS = {"t": [{"n": 1}, {"n": None}, {"n": 0}, {"n": 4}]}


def each(call, f, inputs=NUMBERS, **options):
    script = f"r = FOREACH t GENERATE {call};"
    return [row[0] for row in rows(script, inputs=inputs, functions={"f": f}, **options)]


def test_a_null_is_passed_only_to_a_parameter_that_admits_it():
    def strict(n: int) -> str:
        return f"<{n}>"

    def tolerant(n: int | None) -> str:
        return f"<{n}>"

    assert each("f(n)", strict) == ["<1>", None, "<0>", "<4>"]
    assert each("f(n)", tolerant) == ["<1>", "<None>", "<0>", "<4>"]


def test_any_callable_with_a_result_type_will_do():
    class Scale:
        def __call__(self, n: int) -> int:
            return 3 * n

    def add(a: int, b: float = 0.5) -> float:
        return a + b

    assert each("f(n)", Scale()) == [3, None, 0, 12]
    assert each("f(n)", add) == [1.5, None, 0.5, 4.5]
    assert each("f(n, n)", add) == [2.0, None, 0.0, 8.0]
    assert each("f(n)", functools.partial(add, b=1)) == [2.0, None, 1.0, 5.0]
    assert each("f(n)", mrflow.udf(hex, returns=str)) == ["0x1", None, "0x0", "0x4"]
    assert each("f()", mrflow.udf(lambda: 7, returns="long")) == [7] * 4


def test_each_call_in_the_script_is_made_and_only_on_its_own_branch():
    seen = []
    f = mrflow.udf(lambda n: seen.append(n) or len(seen), returns="long")
    assert each("(n > 0 ? f(n) + f(n) : 0)", f) == [1 + 3, 0, 0, 2 + 4]
    assert seen == [1, 4, 1, 4]


def test_a_generator_gives_a_bag():
    def upto(n: int) -> Iterator[int]:
        yield from range(n)

    assert each("f(n)", upto) == [[0], None, [], [0, 1, 2, 3]]


class Point(NamedTuple):
    x: int
    y: float


@dataclass
class Labelled:
    label: str
    points: list[Point]

    def __post_init__(self):
        if not self.label:
            raise ValueError("no label")


class Entry(TypedDict):
    y: float


def test_classes_are_tuples_in_both_directions():
    def make(n: int) -> Labelled:
        return Labelled("p", [Point(i, i / 2) for i in range(n)])

    def last(value: Labelled) -> Point | None:
        return value.points[-1] if value.points else None

    def height(point: Entry) -> dict[str, float]:
        return {"height": point["y"]}

    script = "r = FOREACH t GENERATE FLATTEN(last(make(n))), height(last(make(n)))#'height';"
    functions = {"make": make, "last": last, "height": height}
    assert rows(script, inputs=NUMBERS, functions=functions) == [
        (0, 0.0, 0.0),
        (None, None, None),
        (None, None, None),
        (3, 1.5, 1.5),
    ]


def test_fields_are_found_by_name_before_position():
    def x_of(points: list[Point]) -> list[int]:
        return [point.x for point in points]

    inputs = {"t": [{"b": [{"y": 1, "z": "", "x": 2}], "c": [{"p": 3, "q": 4}]}]}
    assert each("f(b)", x_of, inputs) == [[2]]
    assert each("f(c)", x_of, inputs) == [[3]]
    swapped = {"t": [{"b": [{"y": 1, "q": 2}]}]}
    script = "r = FOREACH t GENERATE f(b); DUMP r;"
    assert "takes `points`" in rejection(script, inputs=swapped, functions={"f": x_of}).message


def test_an_argument_that_cannot_be_built_is_a_bad_record():
    def label(value: Labelled) -> str:
        return value.label

    points = [{"x": 1, "y": 1.0}]
    inputs = {"t": [{"v": {"label": text, "points": points}} for text in ("a", "", "c")]}
    assert each("TRY(f(v))", label, inputs) == ["a", None, "c"]


def test_times_are_in_utc():
    def later(at: datetime.datetime) -> datetime.datetime:
        return at.astimezone(datetime.timezone(datetime.timedelta(hours=5)))

    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
    assert each("f(at)", later, {"t": [{"at": noon}]}) == [noon]


def invert(n: int) -> float:
    mrflow.counter("calls").add()
    return 1 / n


def test_an_exception_shows_the_traceback_the_script_line_and_the_record(folder):
    write({"n.csv": "n\n1\n0\n"})
    with pytest.raises(mrflow.RunError) as caught:
        rows("t = LOAD 'n.csv';\nr = FOREACH t GENERATE f(n);", functions={"f": invert})
    message = str(caught.value)
    assert ":2: bad record at n.csv, line 3: f raised ZeroDivisionError" in message
    assert message.count('File "') == 1
    assert "return 1 / n" in message
    assert "in the call f(0)" in message


def test_bad_records_are_dropped_and_counters_count_each_call():
    script = "r = FOREACH t GENERATE f(n);"
    done = run(script, inputs=NUMBERS, functions={"f": invert}, outputs=["r"], max_bad_records=1)
    assert done["r"].rows() == [(1.0,), (None,), (0.25,)]
    assert done.counters["calls"] == 3


@pytest.mark.parametrize(
    "error",
    [
        *(StopIteration, SystemExit, MemoryError, pl.exceptions.PanicException),
        *(GeneratorExit, CancelledError, BaseException),
    ],
)
def test_no_exception_ends_a_batch_early(error):
    def f(n: int) -> int:
        if n == 0:
            raise error
        return n

    assert each("TRY(f(n))", f) == [1, None, None, 4]


def test_generator_exit_is_reported_like_any_other_exception():
    def row(n: int) -> int:
        raise GeneratorExit

    def bag(n: int) -> Iterator[int]:
        yield row(n)

    for f in (row, bag, mrflow.udf(row, batch=True)):
        with pytest.raises(mrflow.RunError, match=r"bad record .* f raised GeneratorExit"):
            each("f(n)", f)


def test_ctrl_c_is_no_fault_of_a_record():
    def f(n: int) -> int:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        each("TRY(f(n))", f)


def test_a_message_cannot_steer_the_terminal():
    def f(n: int) -> int:
        raise ValueError("\x1b[2J") from KeyError("\ud800")

    with pytest.raises(mrflow.RunError, match=r"ValueError: \\x1b\[2J"):
        each("f(n)", f)


def test_a_thread_of_the_function_can_count():
    def f(n: int) -> int:
        with ThreadPoolExecutor(2) as pool:
            return len(list(pool.map(mrflow.counter("sum").add, range(n))))

    done = run("r = FOREACH t GENERATE f(n);", inputs=NUMBERS, functions={"f": f}, outputs=["r"])
    assert done.counters["sum"] == 6


def test_a_result_of_the_wrong_type_is_a_bad_record():
    def f(n: int) -> int:
        return n or "zero"

    assert each("f(n)", f, max_bad_records=1) == [1, None, 4]
    with pytest.raises(mrflow.RunError, match=r"f is not of type long: 'zero' \(str\)"):
        each("f(n)", f)


def test_what_a_function_prints_is_not_data(capsys):
    f = mrflow.udf(lambda n: print("noise"), returns="long")
    each("f(n)", f)
    captured = capsys.readouterr()
    assert (captured.out, captured.err.count("noise")) == ("", 3)


def text(s: str) -> str:
    return s


@pytest.mark.parametrize(
    ("call", "f", "expected"),
    [
        ("f(n)", lambda n: n, "result type of `f` is not known"),
        ("f(n)", text, "`f` takes `s` as string, but is given long"),
        ("f(n, n)", invert, "too many"),
    ],
)
def test_a_call_that_cannot_work_is_rejected(call, f, expected):
    script = f"r = FOREACH t GENERATE {call}; DUMP r;"
    assert expected in rejection(script, inputs=NUMBERS, functions={"f": f}).message


@pytest.mark.parametrize(
    "f",
    [
        lambda n: n * 2,
        lambda n: (n * 2).cast(pl.Int16),
        lambda n: pl.lit(n) * 2,
        lambda n: [x and x * 2 for x in n],
    ],
)
def test_a_batch_function_takes_and_gives_columns(f):
    assert each("f(n)", mrflow.udf(f, returns="double", batch=True)) == [2.0, None, 0.0, 8.0]


def test_a_batch_function_may_give_an_array():
    f = mrflow.udf(lambda n: np.sqrt(n.fill_null(9).to_numpy()), returns="double", batch=True)
    assert each("f(n)", f) == [1.0, 3.0, 0.0, 2.0]


def test_json_from_a_batch_function_is_checked():
    f = mrflow.udf(lambda text: text, returns="json", batch=True)
    inputs = {"t": [{"s": "[1]"}, {"s": "[1"}]}
    assert each("f(s)", f, inputs, max_bad_records=1) == ["[1]"]


def test_a_batch_that_raises_is_narrowed_to_its_rows_and_counted_once():
    @mrflow.udf(returns="long", batch=True)
    def f(n):
        mrflow.counter("rows").add(len(n))
        if (n % 400 == 7).any():
            raise ValueError("seven")
        return n

    inputs = {"t": pl.DataFrame({"n": range(1000)})}
    script = "r = FOREACH t GENERATE f(n);"
    done = run(script, inputs=inputs, functions={"f": f}, outputs=["r"], max_bad_records=3)
    assert done["r"].rows() == [(n,) for n in range(1000) if n % 400 != 7]
    assert done.counters["rows"] == 997


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda n: n.head(1), "returned 1 values for 500 rows"),
        (lambda n: n / 3, "is not of type long"),
        (lambda n: n.misspelt(), "raised AttributeError, whatever its rows"),
    ],
)
def test_a_broken_batch_function_fails_the_run(f, expected):
    inputs = {"t": pl.DataFrame({"n": range(500)})}
    with pytest.raises(mrflow.RunError, match=expected):
        each("f(n)", mrflow.udf(f, returns="long", batch=True), inputs)
