"""Python values into a script, and tables out of it."""

import datetime
import pickle
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mrflow
from tests.support.scripts import rows, run, write

COLUMNS = {"k": ["a", "b", "a"], "v": [1.5, None, 2.0]}
TOTALS = "t = ORDER (FOREACH (GROUP r BY k) GENERATE group AS k, COUNT(r.v) AS n) BY k;"


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).set_index("k"),
        pa.table(COLUMNS),
        [{"k": "a", "v": 1.5}, {"k": "b"}, {"v": 2, "k": "a"}],
    ],
    ids=["polars", "lazy", "pandas", "indexed", "arrow", "dicts"],
)
def test_kinds_of_input(table):
    assert rows(TOTALS, inputs={"r": table}) == [("a", 2), ("b", 0)]


def test_a_result_is_an_input_too():
    first = mrflow.query("a = VALUES (1), (2) AS (n);")
    assert rows("b = FILTER a BY n > 1;", inputs={"a": first}) == [(2,)]


def test_a_key_that_comes_late_in_a_list_of_dicts_is_kept():
    table = [{"a": 1}] * 500 + [{"a": 2.5, "b": "x"}]
    assert rows("s = FILTER r BY b IS NOT NULL;", inputs={"r": table}) == [(2.5, "x")]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ([], "no columns"),
        ([{"a": 1}, {"a": "x"}], "`a` mixes int and str"),
        ([{"a": 2}, {"a": True}], "`a` mixes bool and int"),
        ([{"t": [{"d": 1}]}, {"t": [{"d": datetime.date.min}]}], "`t.d` mixes date and int"),
        ("r.csv", "list of dicts"),
    ],
)
def test_an_input_that_is_no_table_is_refused(table, words):
    with pytest.raises(mrflow.UsageError, match=words):
        rows("s = r;", inputs={"r": table})


def test_a_table_converts_without_losing_values():
    large = 2**62 + 1
    table = mrflow.query(f"a = VALUES ({large}, 'x'), (null, null) AS (n, s);")
    assert (table.columns, table.schema) == (["n", "s"], {"n": "long", "s": "string"})
    assert table.rows() == table.to_polars().rows() == [(large, "x"), (None, None)]
    assert table.to_arrow().to_pydict() == {"n": [large, None], "s": ["x", None]}
    assert table.to_pandas()["n"].tolist() == [large, pd.NA]


def test_an_empty_result_keeps_its_columns():
    table = mrflow.query("a = FILTER (VALUES (1) AS (n)) BY n > 1;")
    assert (len(table), table.to_polars().schema) == (0, {"n": pl.Int64})


def test_a_table_prints_its_first_rows():
    lines = repr(mrflow.query("b = a;", inputs={"a": pl.DataFrame({"n": range(99)})})).splitlines()
    assert (lines[0], lines[-2], lines[-1]) == ("n", "9", "(the first 10 of 99 rows)")


def test_order_survives_many_tasks():
    numbers = pl.DataFrame({"n": [n * 37 % 500 for n in range(500)]})
    ordered = rows("b = ORDER a BY n DESC;", inputs={"a": numbers}, split_size="400B")
    assert ordered == [(n,) for n in reversed(range(500))]


def test_parameters_are_python_values():
    params = {"n": 7, "yes": True, "day": datetime.date(2020, 1, 2), "path": Path("it's")}
    assert rows("a = VALUES ($n, $yes, DATE '$day', '$path');", params=params) == [
        (7, True, datetime.date(2020, 1, 2), "it's")
    ]


def test_run_stores_dumps_and_keeps(folder, capsys):
    def double(n: int) -> int:
        mrflow.counter("calls").add(1)
        return 2 * n

    script = (
        "a = VALUES (1), (2) AS (n); DUMP a;\n"
        "b = FOREACH a GENERATE double(n) AS m; STORE b INTO 'b.csv'; c = LIMIT a 1;"
    )
    write({"job.mrf": script.replace("double", "twice")})
    done = run(Path("job.mrf"), functions={"twice": double}, outputs=["b", "c"])
    assert (done["b"].rows(), done["c"].rows()) == ([(2,), (4,)], [(1,)])
    assert (Path("b.csv").read_text(), capsys.readouterr()) == ("m\n2\n4\n", ("n\n1\n2\n", ""))
    assert done.counters == done.stats["counters"] == {"calls": 2}
    with pytest.raises(KeyError, match="outputs="):
        done["a"]


def test_a_pig_file_gets_pig_s_behaviour(folder):
    write({"job.pig": "a = VALUES (7 / 2);"})
    assert (rows(Path("job.pig")), rows("a = VALUES (7 / 2);")) == ([(3,)], [(3.5,)])


def test_rows_without_a_schema_keep_their_own_widths(folder):
    write({"a.tsv": "a\tb\nc\n"})
    assert rows("a = LOAD 'a.tsv';", pig=True) == [("a", "b"), ("c",)]


def test_warnings_reach_the_caller(folder):
    write({"n.tsv": "1\nx\n"})
    with pytest.warns(mrflow.ScriptWarning) as caught:
        assert rows("REGISTER a.jar; a = LOAD 'n.tsv' AS (n: int);", pig=True) == [(1,), (None,)]
    assert len(caught) == 2


@pytest.mark.parametrize(
    ("script", "options", "error", "words"),
    [
        ("a = b;", {}, mrflow.ScriptError, r"<script>:1:5: error.*\n.*a = b;\n.*\^"),
        ("a = LOAD 'n.csv' AS (n: int);", {}, mrflow.RunError, "n.csv, line 2"),
        ("a = VALUES (1);", {"worker": 1}, mrflow.UsageError, "did you mean `workers`"),
        ("a = VALUES (1);", {"workers": 1.5}, mrflow.UsageError, "whole number"),
        ("a = VALUES (1);", {"outputs": ["b"]}, mrflow.UsageError, "`b`"),
        ("a = VALUES (1);", {"inputs": [1]}, mrflow.UsageError, "`inputs` takes a dict"),
        ("job.mrf", {}, mrflow.UsageError, "Path"),
        (Path("absent.mrf"), {}, mrflow.UsageError, "absent.mrf"),
        ("", {}, mrflow.Error, "relation"),
    ],
)
def test_failures_are_errors_of_mrflow(script, options, error, words, folder):
    write({"n.csv": "n\nx\n"})
    with pytest.raises(error, match=words) as caught:
        rows(script, **options)
    assert isinstance(caught.value, mrflow.Error)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_biginteger_goes_to_arrow_at_any_depth():
    table = mrflow.query("VALUES ((1BI, 'x'), {(2BI)}, ['k'#3BI]) AS (t, b, m);")
    (row,) = table.to_arrow().to_pylist()
    assert row == {"t": {"$0": 1, "$1": "x"}, "b": [2], "m": [("k", 3)]}
    assert table.to_pandas().shape == (1, 3)


@pytest.mark.parametrize("value", ["{}BI", "({}BI, 1)", "['k'#{}BI]"])
def test_a_biginteger_that_arrow_cannot_hold_is_refused(value):
    table = mrflow.query(f"VALUES ({value.format(10**38)});")
    with pytest.raises(mrflow.UsageError, match="38 digits"):
        table.to_arrow()
