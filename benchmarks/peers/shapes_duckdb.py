"""The operators of the grid of shapes in DuckDB."""

import duckdb

QUERIES = {
    "sum": "SELECT k, sum(v), count(*) FROM x GROUP BY k",
    "distinct": "SELECT DISTINCT k, v % 4 FROM x",
    "count_distinct": "SELECT k, count(DISTINCT p) FROM x GROUP BY k",
    "median": "SELECT k, median(v) FROM x GROUP BY k",
    "first_row": "FROM x QUALIFY row_number() OVER (PARTITION BY k ORDER BY v, id) = 1",
    "join": "SELECT id, p, total FROM x JOIN (SELECT k, sum(v) total FROM x GROUP BY k) USING (k)",
    "sort": "FROM x ORDER BY k NULLS FIRST, id",
    "top": "FROM x ORDER BY k DESC NULLS LAST, id LIMIT 1000",
}


def run(operator: str, data: str, out: str) -> None:
    duckdb.execute(f"SET preserve_insertion_order={operator == 'sort'}")
    duckdb.execute(f"CREATE VIEW x AS FROM '{data}/*.parquet'")
    duckdb.execute(f"COPY ({QUERIES[operator]}) TO '{out}/r.parquet'")
