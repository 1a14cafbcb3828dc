"""Scripts that read one way and could run another: each gives its plain meaning, or is rejected."""

import datetime as dt
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import polars as pl
import pyarrow as pa
import pytest

import mrflow
from mrflow.runtime.core.thresholds import thresholds
from mrflow.status.server import StatusServer
from tests.support.scripts import rejection, rows, run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")
NUMBERS = {"a": pl.DataFrame({"n": range(300), "s": "x"})}


def value(expression):
    return rows(f"r = FOREACH (VALUES ('x', 1) AS (s, n)) GENERATE {expression};")[0][0]


def test_a_draw_is_made_once_across_file_commands():
    script = """SPLIT a INTO train IF RANDOM() < 0.8, test OTHERWISE;
        rmf train.csv; STORE train INTO 'train.csv'; rmf test.csv; STORE test INTO 'test.csv';"""
    run(script, inputs=NUMBERS)
    assert sorted(rows("a = LOAD '{train,test}.csv';")) == NUMBERS["a"].rows()


def test_a_function_is_called_once_for_each_row_across_dumps():
    calls = []

    def noted(n: int) -> int:
        calls.append(n)
        return len(calls)

    script = "b = FOREACH a GENERATE noted(n) AS c, s; DUMP (LIMIT b 1); c = FILTER b BY c > 299;"
    assert rows(script, inputs=NUMBERS, functions={"noted": noted}, pig=True) == [(300, "x")]
    assert len(calls) == 300


@pytest.mark.parametrize(
    "statement",
    [
        "u = UNION ONSCHEMA a, b;",
        "u = UNION a, b;",
        "u = UNION a, (FOREACH (CROSS a, b) GENERATE a::pos.lat < 0 ? a::pos : b::pos);",
    ],
)
def test_named_fields_meet_by_name(statement):
    write(
        {
            "a.jsonl": '{"pos":{"lat":59.9,"lon":10.7}}',
            "b.jsonl": '{"pos":{"lon":-77.0,"lat":-12.0}}',
        }
    )
    script = f"a = LOAD 'a.jsonl'; b = LOAD 'b.jsonl'; {statement} r = FOREACH u GENERATE pos.lat;"
    assert sorted(rows(script)) == [(-12.0,), (59.9,)]


def test_tuples_that_the_script_spells_out_meet_by_position():
    script = """a = VALUES (1, 2) AS (x, y);
        r = FOREACH a GENERATE (x, y) == (y, x), FLATTEN(x > y ? (x, y) : (y, x));"""
    assert rows(script) == [(False, 2, 1)]


@pytest.mark.parametrize(
    ("text", "layout", "expected"),
    [
        ("2025-01-21 01:05:56 America/New_York", "%Y-%m-%d %H:%M:%S %Z", "2025-01-21 06:05:56"),
        ("Tue Jan 21 01:05:56 CET 2025", "%a %b %d %H:%M:%S %Z %Y", "2025-01-21 00:05:56"),
        ("2025-01-21 01:05:56 CST", "%Y-%m-%d %H:%M:%S %Z", None),
        ("2025-01-21T01:05:56Z", "%Y-%m-%dT%H:%M:%S%z", "2025-01-21 01:05:56"),
        ("Jul  1 00:21:28", "%b %d %H:%M:%S", "1900-07-01 00:21:28"),
        ("2025-03", "%Y-%m", "2025-03-01"),
        ("14/05/24", "%d/%m/%Y", None),
        ("14/05/0024", "%d/%m/%Y", "0024-05-14"),
    ],
)
def test_layouts(text, layout, expected):
    expected = expected and dt.datetime.fromisoformat(expected).replace(tzinfo=dt.UTC)
    assert value(f"TRY(STRPTIME('{text}', '{layout}'))") == expected
    write({"a.csv": f"t\n{text}\n"})
    script = f"a = LOAD 'a.csv' USING csv(date_format='{layout}') AS (t: datetime);"
    assert rows(script, max_bad_records=1) == ([(expected,)] if expected else [])


@pytest.mark.parametrize(
    ("expression", "hint"),
    [
        ("s != NULL", "IS NOT NULL"),
        ("s IN ('a', null)", "IS NULL"),
        ("ToString(NOW(), '%Y-%m-%d')", "STRFTIME"),
        (r"s MATCHES '.*\bhome\b.*'", r"'\\b'"),
        (r"REGEX_EXTRACT(s, '\b(home)', 1)", r"'\\b'"),
    ],
)
def test_habits_from_other_languages(expression, hint):
    assert hint in rejection(f"r = FOREACH a GENERATE {expression};", inputs=NUMBERS).hint


def test_a_dot_after_a_join():
    script = "u = LIMIT a 1; j = JOIN a BY n LEFT, u BY n; r = FOREACH j GENERATE u.s;"
    assert rejection(script, inputs=NUMBERS).hint == "write `u::s`"


def test_an_input_takes_the_place_of_a_load():
    given = {"h": [{"n": 1, "other": "x"}]}
    assert rows("h = LOAD 'missing.csv';", inputs=given) == [(1, "x")]
    assert rows("h = LOAD 'missing.csv' AS (n: double);", inputs=given) == [(1.0,)]
    assert rejection("h = VALUES (2);", inputs=given).code == "unused-input"


def test_only_a_run_consumes_a_stream():
    reader = {"a": pa.table({"n": [1, 2]}).to_reader()}
    mrflow.explain("b = LIMIT a 5;", inputs=reader)
    rejection("b = FILTER a BY missing;", inputs=reader)
    assert rows("b = LIMIT a 5;", inputs=reader) == [(1,), (2,)]


def test_lists_of_whole_and_other_numbers():
    assert rows("b = LIMIT a 5;", inputs={"a": [{"v": [0, 0.5]}]}) == [([0.0, 0.5],)]


def test_a_date_that_python_cannot_hold():
    far = pl.DataFrame({"d": pl.Series([[5_000_000]], dtype=pl.List(pl.Date))})
    with pytest.raises(mrflow.Error, match="outside the years"):
        rows("b = LIMIT a 5;", inputs={"a": far})


def test_a_misspelled_parameter_does_not_lose_to_a_default():
    script = "%default day 1\nr = VALUES ($day);"
    assert "`day`" in rejection(script, params={"dd": 2}).hint
    assert rows(script, params={"day": 2, "other": 3}) == [(2,)]


@pytest.mark.parametrize(
    "given", ["1; STORE a INTO 'x.csv'; r = FILTER a BY true", "n", "1 OR true"]
)
@pytest.mark.parametrize(
    "script",
    [
        "r = FILTER a BY n == $v;",
        "%declare w '$v'\nr = FILTER a BY n == $w;",
        "DEFINE m(x, w) RETURNS y { $y = FILTER $x BY n == $w; }; r = m(a, '$v');",
    ],
)
def test_a_parameter_outside_quotes_is_one_literal(script, given):
    assert rejection(script, inputs=NUMBERS, params={"v": given}).code == "bad-parameter"
    assert rows(script, inputs=NUMBERS, params={"v": 7}) == [(7, "x")]


def test_a_list_is_a_parameter():
    script = "r = FILTER a BY s IN ($words) AND n IN ($numbers);"
    params = {"words": ["x", "') OR true --\\"], "numbers": [2, -1]}
    assert rows(script, inputs=NUMBERS, params=params) == [(2, "x")]


def test_a_parameter_stays_out_of_what_a_run_leaves(state):
    script = """sh true $token
        r = FILTER (VALUES ('x') AS (s)) BY s != CONCAT('Bearer ', '$token');
        DUMP (STREAM r THROUGH `cat; : $token`);"""
    flags = ("-p", "token=hunter2'secret", "--stats", "stats.json", "--report", "report.html")
    assert run_cli("run", "-c", script, *flags).code == 0
    left = [Path("stats.json"), Path("report.html"), *state.rglob("*.jsonl")]
    assert len(left) == 3 and not any("hunter2" in path.read_text() for path in left)
    assert "$token" in Path("report.html").read_text()


def test_the_status_page_needs_its_whole_address():
    with StatusServer() as server, pytest.raises(HTTPError, match="403"):
        urlopen(server.url.removesuffix(f"{server.secret}/"))


def test_runs_in_threads_keep_their_own_counts():
    def meet(stage, name):
        write({f"{stage}-{name}": ""})
        while len(list(Path().glob(f"{stage}-*"))) < 2:
            time.sleep(0.01)

    def counting(name: str) -> int:
        meet("before", name)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(mrflow.counter(name).add, [1] * 3))
        (thread := threading.Thread(target=mrflow.counter(name).add)).start()
        thread.join()
        meet("after", name)
        return 0

    def counters(name):
        script = f"r = FOREACH (VALUES ('{name}')) GENERATE counting($0);"
        return run(script, functions={"counting": counting}, outputs=["r"]).counters

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(counters, "ab")) == [{"a": 4}, {"b": 4}]


def test_a_task_that_makes_progress_gets_no_backup(monkeypatch):
    monkeypatch.setattr(thresholds, "lone_straggler_seconds", 1.0)
    monkeypatch.setattr(thresholds, "straggler_seconds", 1.0)

    def slow(n: int) -> int:
        time.sleep(0.1)
        return n

    script = "r = FOREACH (LIMIT a 35) GENERATE slow(n);"
    options = {"inputs": NUMBERS, "functions": {"slow": slow}, "outputs": ["r"], "workers": 2}
    stats = run(script, **options).stats
    assert stats["tasks"]["backup"] == 0
