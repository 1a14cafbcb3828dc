"""The nightly suite in DuckDB, which reads a log as fields that are parted by blanks."""

import duckdb

_NAMES = ("ip", "a", "b", "stamp", "zone", "request", "status", "bytes", "c", "d", "ms")
_COLUMNS = {name: "INT" if name in ("status", "ms") else "VARCHAR" for name in _NAMES}


def _hits(data: str) -> str:
    return f"""SELECT ip, strptime(stamp, '[%d/%b/%Y:%H:%M:%S') AS time, status, ms,
        split_part(split_part(request, ' ', 2), '?', 1) AS page
    FROM read_csv('{data}/*.gz', delim=' ', header=false, auto_detect=false, columns={_COLUMNS})"""


def aggregates(data: str, out: str) -> None:
    duckdb.execute(f"""
        SET preserve_insertion_order=false;
        CREATE TABLE hits AS SELECT time::DATE AS day, page, status, ms FROM ({_hits(data)});
        COPY (SELECT day, count(*), avg(count(*)) OVER (ORDER BY day ROWS 6 PRECEDING)
            FROM hits GROUP BY day) TO '{out}/traffic.parquet';
        COPY (SELECT page, count(*) FILTER (status >= 500), quantile_cont(ms, 0.95)
            FROM hits GROUP BY page) TO '{out}/pages.parquet'""")


def sessions(data: str, out: str) -> None:
    duckdb.execute(f"""
        SET preserve_insertion_order=false;
        COPY (SELECT time::DATE, count(*) FROM (
            SELECT time, time - lag(time) OVER (PARTITION BY ip ORDER BY time) AS gap
            FROM ({_hits(data)})
        ) WHERE gap IS NULL OR gap > INTERVAL 30 MINUTE GROUP BY ALL)
        TO '{out}/sessions.parquet'""")
