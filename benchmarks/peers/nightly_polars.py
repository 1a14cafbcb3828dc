"""The nightly suite in Polars, which reads a log as fields that are parted by blanks."""

import polars as pl
from polars import col

_NAMES = ("ip", "a", "b", "stamp", "zone", "request", "status", "bytes", "c", "d", "ms")
_SCHEMA = {name: pl.Int32 if name in ("status", "ms") else pl.String for name in _NAMES}


def _hits(data: str) -> pl.LazyFrame:
    lines = pl.scan_csv(f"{data}/*.gz", separator=" ", has_header=False, schema=_SCHEMA)
    time = col.stamp.str.to_datetime("[%d/%b/%Y:%H:%M:%S")
    return lines.with_columns(time=time, day=time.dt.date())


def aggregates(data: str, out: str) -> None:
    page = col.request.str.extract(" ([^? ]*)")
    hits = _hits(data).select("day", "status", "ms", page=page).collect(engine="streaming")
    days = hits.group_by("day").len().sort("day")
    week = col.len.rolling_mean(7, min_samples=1)
    days.with_columns(week=week).write_parquet(f"{out}/traffic.parquet")
    pages = hits.group_by("page").agg((col.status >= 500).sum(), col.ms.quantile(0.95, "linear"))
    pages.write_parquet(f"{out}/pages.parquet")


def sessions(data: str, out: str) -> None:
    begins = (col.ip != col.ip.shift()) | (col.time.diff() > pl.duration(minutes=30))
    starts = (
        _hits(data).select("ip", "time", "day").sort("ip", "time").filter(begins.fill_null(True))
    )
    starts.group_by("day").len().sink_parquet(f"{out}/sessions.parquet")
