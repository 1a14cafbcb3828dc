"""The everyday suite in Polars, as lazy queries over the folder of the input."""

from collections.abc import Callable
from typing import Literal

import polars as pl
from polars import col

Query = Callable[[str], pl.LazyFrame]


def _scan(folder: str) -> pl.LazyFrame:
    return pl.scan_parquet(f"{folder}/*.parquet")


def _grouped(keys: str, *measures: pl.Expr) -> Query:
    return lambda data: _scan(data).group_by(keys.split()).agg(*measures)


def _joined(side: str, key: str, how: Literal["inner", "left"] = "inner") -> Query:
    return lambda data: _scan(f"{data}/x").join(_scan(f"{data}/{side}").select(key, "v2"), key, how)


def _commonest(rows: pl.LazyFrame, keys: str, *measures: pl.Expr, count: int = 10) -> pl.LazyFrame:
    names = keys.split()
    groups = rows.group_by(names).agg(*measures or [pl.len()])
    return groups.sort("len", *names, descending=[True] + [False] * len(names)).head(count)


def _sites(data: str) -> pl.LazyFrame:
    rows = _scan(data).select(
        site=col.url.str.extract("^https?://([^/]+)/"), length=col.url.str.len_chars()
    )
    return _commonest(rows, "site", col.length.mean(), pl.len(), count=25)


def _latest_row(data: str) -> pl.LazyFrame:
    rows = _scan(data)
    late = rows.filter(col.at == col.at.max().over("user"))
    return late.filter(col.id == col.id.max().over("user"))


def _nested_json(data: str) -> pl.LazyFrame:
    orders = pl.scan_ndjson(f"{data}/*.jsonl").select(col.customer.struct["country"], "items")
    items = orders.explode("items").unnest("items")
    return items.group_by("country").agg((col.quantity * col.price).sum())


def _gzipped_logs(data: str) -> pl.LazyFrame:
    words = col.line.str.split(" ")
    hits = pl.scan_lines(f"{data}/*.gz").select(
        host=words.list.get(0), bytes=words.list.get(9).cast(pl.Int64)
    )
    return hits.group_by("host").agg(pl.len(), col.bytes.sum())


_SEARCHED = col.phrase != ""
QUERIES: dict[str, Query] = {
    "group_01": _grouped("id1", col.v1.sum()),
    "group_02": _grouped("id1 id2", col.v1.sum()),
    "group_03": _grouped("id3", col.v1.sum(), col.v3.mean()),
    "group_04": _grouped("id4", col("v1", "v2", "v3").mean()),
    "group_05": _grouped("id6", col("v1", "v2", "v3").sum()),
    "group_06": _grouped("id4 id5", col.v3.median().alias("median"), col.v3.std()),
    "group_07": _grouped("id3", col.v1.max() - col.v2.min()),
    "group_08": lambda data: _grouped("id6", col.v3.top_k(2))(data).explode("v3"),
    "group_09": _grouped("id2 id4", 1 + pl.corr("v1", "v2") ** 2),
    "group_10": _grouped("id1 id2 id3 id4 id5 id6", col.v3.sum(), pl.len()),
    "join_1": _joined("small", "id1"),
    "join_2": _joined("medium", "id2"),
    "join_3": _joined("medium", "id2", "left"),
    "join_4": _joined("medium", "id5"),
    "join_5": _joined("big", "id3"),
    "click_01": lambda data: _scan(data).select(col.engine.sum(), pl.len(), col.width.mean()),
    "click_02": lambda data: _scan(data).select(col.user.n_unique()),
    "click_03": lambda data: _commonest(_scan(data), "region", col.user.n_unique().alias("len")),
    "click_04": lambda data: _commonest(_scan(data).filter(_SEARCHED), "phrase"),
    "click_05": lambda data: _commonest(_scan(data), "user phrase"),
    "click_06": lambda data: _scan(data).select(col.url.str.contains("abc", literal=True).sum()),
    "click_07": lambda data: _commonest(_scan(data), "url"),
    "click_08": lambda data: (
        _scan(data).filter(_SEARCHED).select("at", "phrase").sort("at", "phrase").head(10)
    ),
    "click_09": _sites,
    "click_10": lambda data: _commonest(_scan(data), "id ip", pl.len(), col.width.mean()),
    "latest_row": _latest_row,
    "nested_json": _nested_json,
    "gzipped_logs": _gzipped_logs,
}


def run(query: str, data: str, out: str) -> None:
    QUERIES[query](data).sink_parquet(f"{out}/r.parquet")
