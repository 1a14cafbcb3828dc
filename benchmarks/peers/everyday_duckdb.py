"""The everyday suite in DuckDB. `{x}` is the input, and `{data}` its folder."""

import duckdb

_JOIN = """SELECT x.id1, x.id2, x.id3, x.id4, x.id5, x.id6, v1, v2
    FROM '{{data}}/x/*.parquet' x {how} JOIN '{{data}}/{side}/*.parquet' y USING ({key})"""
_LINES = """read_csv('{data}/*.gz', header=false, auto_detect=false, delim='\x01', quote='',
    escape='', columns={{line: 'VARCHAR'}})"""
QUERIES = {
    "group_01": "SELECT id1, sum(v1) FROM {x} GROUP BY ALL",
    "group_02": "SELECT id1, id2, sum(v1) FROM {x} GROUP BY ALL",
    "group_03": "SELECT id3, sum(v1), avg(v3) FROM {x} GROUP BY ALL",
    "group_04": "SELECT id4, avg(v1), avg(v2), avg(v3) FROM {x} GROUP BY ALL",
    "group_05": "SELECT id6, sum(v1), sum(v2), sum(v3) FROM {x} GROUP BY ALL",
    "group_06": "SELECT id4, id5, quantile_cont(v3, 0.5), stddev(v3) FROM {x} GROUP BY ALL",
    "group_07": "SELECT id3, max(v1) - min(v2) FROM {x} GROUP BY ALL",
    "group_08": "SELECT id6, unnest(top) FROM (SELECT id6, max(v3, 2) top FROM {x} GROUP BY ALL)",
    "group_09": "SELECT id2, id4, 1 + pow(corr(v1, v2), 2) FROM {x} GROUP BY ALL",
    "group_10": "SELECT id1, id2, id3, id4, id5, id6, sum(v3), count(*) FROM {x} GROUP BY ALL",
    "join_1": _JOIN.format(how="", side="small", key="id1"),
    "join_2": _JOIN.format(how="", side="medium", key="id2"),
    "join_3": _JOIN.format(how="LEFT", side="medium", key="id2"),
    "join_4": _JOIN.format(how="", side="medium", key="id5"),
    "join_5": _JOIN.format(how="", side="big", key="id3"),
    "click_01": "SELECT sum(engine), count(*), avg(width) FROM {x}",
    "click_02": "SELECT count(DISTINCT user) FROM {x}",
    "click_03": """SELECT region, count(DISTINCT user) n FROM {x}
        GROUP BY ALL ORDER BY n DESC, 1 LIMIT 10""",
    "click_04": """SELECT phrase, count(*) n FROM {x} WHERE phrase <> ''
        GROUP BY ALL ORDER BY n DESC, 1 LIMIT 10""",
    "click_05": """SELECT user, phrase, count(*) n FROM {x}
        GROUP BY ALL ORDER BY n DESC, 1, 2 LIMIT 10""",
    "click_06": "SELECT count(*) FROM {x} WHERE contains(url, 'abc')",
    "click_07": "SELECT url, count(*) n FROM {x} GROUP BY ALL ORDER BY n DESC, 1 LIMIT 10",
    "click_08": """SELECT "at", phrase FROM {x} WHERE phrase <> '' ORDER BY 1, 2 LIMIT 10""",
    "click_09": """SELECT regexp_extract(url, '^https?://([^/]+)/', 1), avg(length(url)), count(*) n
        FROM {x} GROUP BY ALL ORDER BY n DESC, 1 LIMIT 25""",
    "click_10": """SELECT id, ip, count(*) n, avg(width) FROM {x}
        GROUP BY ALL ORDER BY n DESC, 1, 2 LIMIT 10""",
    "latest_row": """SELECT * FROM {x}
        QUALIFY row_number() OVER (PARTITION BY user ORDER BY "at" DESC, id DESC) = 1""",
    "nested_json": """SELECT country, sum(item.quantity * item.price)
        FROM (SELECT customer.country, unnest(items) item FROM '{data}/*.jsonl') GROUP BY ALL""",
    "gzipped_logs": "SELECT split_part(line, ' ', 1), count(*),"
    f" sum(split_part(line, ' ', 10)::BIGINT) FROM {_LINES} GROUP BY ALL",
}


def run(query: str, data: str, out: str) -> None:
    sql = QUERIES[query].format(x=f"'{data}/*.parquet'", data=data)
    duckdb.execute(f"SET preserve_insertion_order=false; COPY ({sql}) TO '{out}/r.parquet'")
