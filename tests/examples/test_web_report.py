"""The web-log report against the same questions in SQL."""

import duckdb
import pytest

from tests.examples.catalog import EXAMPLES, make_data
from tests.support.scripts import rows, run

VIEWS = r"""
    SET TimeZone = 'UTC';
    CREATE MACRO number(ip) AS string_split(ip, '.')::INT[];
    CREATE TABLE hits AS
    SELECT ip, strptime(stamp, '[%d/%b/%Y:%H:%M:%S') AS time, time::DATE AS day,
        regexp_extract(request, ' ([^? ]*)', 1) AS page, status, ms
    FROM read_csv('{data}/shop/*.log', delim=' ', header=false, names=[
        'ip', 'a', 'b', 'stamp', 'zone', 'request', 'status', 'bytes', 'c', 'd', 'ms']);
"""
REPORTS = {
    "traffic": """
        SELECT day, count(*), avg(count(*)) OVER (ORDER BY day RANGE INTERVAL 6 DAY PRECEDING)
        FROM hits GROUP BY day""",
    "latency": "SELECT page, quantile_cont(ms, 0.95) FROM hits GROUP BY page",
    "countries": """
        SELECT country, count(*) FROM hits LEFT JOIN '{data}/networks.csv'
        ON number(ip) BETWEEN number(first) AND number(last) GROUP BY country""",
    "releases": """
        SELECT version, count(*), count(*) FILTER (status >= 500)
        FROM hits ASOF JOIN '{data}/deploys.csv' ON time >= since::TIMESTAMP GROUP BY version""",
    "funnel": """
        WITH gaps AS (SELECT *, time - lag(time) OVER (PARTITION BY ip ORDER BY time) AS gap
            FROM hits),
        visits AS (SELECT *, count(*) FILTER (gap > INTERVAL 30 MINUTE)
            OVER (PARTITION BY ip ORDER BY time) AS visit FROM gaps),
        sessions AS (SELECT min(time) FILTER (page = '/item') AS item,
            min(time) FILTER (page = '/cart') AS cart, min(time) FILTER (page = '/pay') AS pay
            FROM visits GROUP BY ip, visit)
        SELECT count(*), count(item), count_if(item <= cart), count_if(item <= cart AND cart <= pay)
        FROM sessions""",
    "retention": """
        SELECT cohort, day - cohort, count(DISTINCT ip)
        FROM hits JOIN (SELECT ip, min(day) AS cohort FROM hits GROUP BY ip) USING (ip)
        GROUP BY ALL""",
}


def comparable(found):
    return sorted(repr([round(v, 6) if type(v) is float else v for v in row]) for row in found)


@pytest.mark.parametrize("options", [{}, {"split_size": "2KB", "cache": "cache"}], ids=str)
def test_its_answers_are_duckdbs(folder, options):
    data, example = make_data(folder / "data", scale=8), EXAMPLES["web_report"]
    run(example.script, params=example.params(data, "out"), **options)
    with duckdb.connect() as connection:
        connection.execute(VIEWS.format(data=data))
        for name, sql in REPORTS.items():
            expected = connection.sql(sql.format(data=data)).fetchall()
            assert comparable(rows(f"r = LOAD 'out/{name}.csv';")) == comparable(expected) != []
    assert len(example.script.read_text().splitlines()) < 60
