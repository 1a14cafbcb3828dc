"""Functions that SQL has as well give DuckDB's answers, on columns with awkward values."""

import itertools
from datetime import UTC, date, datetime
from decimal import Decimal as D

import duckdb
import polars as pl
import pytest

from mrflow.runtime.core.types import DATE, DATETIME, DOUBLE, LONG, STRING, Decimal
from tests.support.expressions import values

DOMAINS = {
    "s": (STRING, ["", "a", "  Ab ", "a,b,,a", "naïve café", "100%_", "aaa", None]),
    "t": (STRING, ["a", ",", "aa", "é", None]),
    "p": (STRING, ["%", "a%", "%a", "%b%", "_", "a_a", "%a%a%", "%_", "", "%%é", "a%a", None]),
    "n": (LONG, [-13, -2, -1, 0, 1, 2, 5, 40, None]),
    "k": (LONG, [0, 1, 3, 40, None]),
    "x": (DOUBLE, [-2.5, -0.125, 0.0, 0.75, 3.0, 1e10, None]),
    "m": (Decimal(15, 2), [D("-7.35"), D("0.00"), D("0.05"), D("1234.50"), None]),
    "q": (Decimal(9, 3), [D("-0.125"), D("0.050"), D("2.000"), None]),
    "d": (DATE, [date(2024, 1, 31), date(2024, 2, 29), date(2021, 1, 3), date(1969, 12, 31), None]),
    "w": (
        DATETIME,
        [datetime(2024, 12, 30, 17, 45, 9, 250, UTC), datetime(1960, 5, 31, 1, 2, 3, 0, UTC), None],
    ),
}

# The columns, our expression, and DuckDB's where it is another.
CASES = [
    ("s", "LOWER(s)"),
    ("s", "LENGTH(s)"),
    ("s", "REVERSE(s)"),
    ("s", "MD5(s)"),
    ("s", "URL_ENCODE(s)"),
    ("st", "TRIM(s, t)"),
    ("st", "LTRIM(s, t)"),
    ("st", "RTRIM(s, t)"),
    ("st", "CONTAINS(s, t)"),
    ("st", "STARTS_WITH(s, t)"),
    ("st", "ENDS_WITH(s, t)"),
    ("st", "SPLIT(s, t)", "IF(t IS NULL, NULL, SPLIT(s, t))"),
    ("st", "INDEXOF(s, t)", "STRPOS(s, t) - 1"),
    ("st", "CONCAT(s, t)", "s || t"),
    ("stp", "CONCAT_WS(t, s, p)"),
    ("stp", "REPLACE_TEXT(s, t, p)", "REPLACE(s, t, p)"),
    ("sp", "s LIKE p"),
    ("sn", "LEFT(s, n)"),
    ("sn", "RIGHT(s, n)"),
    ("sn", "REPEAT(s, n)"),
    ("sn", "SUBSTR(s, n)"),
    ("snk", "SUBSTR(s, n, k)"),
    ("snt", "LPAD(s, n, t)", "LPAD(s, n::INT, t)"),
    ("snt", "RPAD(s, n, t)", "RPAD(s, n::INT, t)"),
    ("st", "GREATEST(s, t)"),
    ("nk", "NULLIF(n, k)"),
    ("nk", "n DIV k", "n // NULLIF(k, 0)"),
    ("nk", "TRY(n % k)", "n % NULLIF(k, 0)"),
    ("nx", "n / x", "n / NULLIF(x, 0)"),
    ("nx", "n <= x"),
    ("nx", "LEAST(n, x)"),
    ("nk", "n IN (1, 2, 5, 7, k)"),
    ("x", "ROUND(x, 2)"),
    ("x", "TRUNC(x)"),
    ("x", "SIGN(x)"),
    ("mq", "m + q"),
    ("mq", "m * (1 - q) * (1 + m)"),
    ("mq", "TRY(m % q)"),
    ("mq", "m >= q"),
    ("mq", "COALESCE(m, q)"),
    ("mn", "m * n"),
    ("mn", "m < n"),
    ("m", "m BETWEEN 0.05 AND 7"),
    ("m", "m IN (0.05, 0, 1234.5, 0.051, 8)"),
    ("m", "ROUND(m, 1)"),
    ("m", "ABS(-m)"),
    ("q", "CAST(q AS decimal(5,2))"),
    ("dn", "d + n", "d + n::INT"),
    ("dn", "DATE_ADD('month', n, d)", "(d + to_months(n))::DATE"),
    ("wn", "DATE_ADD('year', n, w)", "w + to_years(n)"),
    ("dw", "DATE_DIFF('month', d, w)", "date_sub('month', d::TIMESTAMP, w)"),
    ("dw", "DATE_DIFF('hour', d, w)", "date_sub('hour', d::TIMESTAMP, w)"),
    ("dw", "d < w"),
    ("d", "LAST_DAY(d)"),
    ("d", "d IN ('2024-01-31', '2024-01-30', '2021-01-03', '2000-01-01')"),
    ("d", "YEAR(d) * 1000 + WEEK(d) * 10 + QUARTER(d)"),
    ("d", "WEEKDAY(d)", "isodow(d)"),
    ("d", "DATE_TRUNC('week', d)", "DATE_TRUNC('week', d)::DATE"),
    ("w", "DATE_TRUNC('quarter', w)"),
    ("w", "DATE_TRUNC('hour', w)"),
    ("w", "STRFTIME(w, '%j %a %I:%M:%S.%f %p')"),
]


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


def without_zone(value):
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1])
def test_the_same_answer(database, case):
    names, ours, theirs = case[0], case[1], case[-1]
    combinations = list(itertools.product(*(DOMAINS[name][1] for name in names)))
    columns = {
        name: (DOMAINS[name][0], data)
        for name, data in zip(names, zip(*combinations, strict=True), strict=True)
    }
    frame = pl.DataFrame(pl.Series(n, data, dtype=t.dtype) for n, (t, data) in columns.items())
    database.register("given", frame.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None)))
    expected = [value for (value,) in database.sql(f"SELECT {theirs} FROM given").fetchall()]
    found = map(without_zone, values(ours, **columns))
    compared = zip(combinations, found, expected, strict=True)
    assert [(row, a, b) for row, a, b in compared if a != b] == []
