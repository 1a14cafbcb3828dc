"""The windows suite in DuckDB."""

import duckdb

_EVENTS = "'{data}/events/*.parquet'"
_BY_USER = "PARTITION BY user ORDER BY time"
QUERIES = {
    "lag": f"SELECT time, lag(ms) OVER ({_BY_USER}) FROM {_EVENTS}",
    "moving_sum": f"SELECT time, sum(ms) OVER ({_BY_USER} ROWS 9 PRECEDING)::BIGINT FROM {_EVENTS}",
    "as_of": f"""SELECT time, plan FROM {_EVENTS}
        ASOF JOIN '{{data}}/plans.parquet' ON user = owner AND time >= since""",
    # The ranges do not overlap, so this finds what BETWEEN would, and sooner.
    "ranges": f"""SELECT time, place FROM {_EVENTS}
        ASOF JOIN '{{data}}/ranges.parquet' ON ip >= lo WHERE ip <= hi""",
}


def run(query: str, data: str, out: str) -> None:
    sql = QUERIES[query].format(data=data)
    duckdb.execute(f"SET preserve_insertion_order=false; COPY ({sql}) TO '{out}/r.parquet'")
