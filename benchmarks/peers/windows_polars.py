"""The windows suite in Polars."""

import polars as pl
from polars import col


def run(query: str, data: str, out: str) -> None:
    events = pl.scan_parquet(f"{data}/events/*.parquet")
    if query == "lag":
        before = pl.when(col.user == col.user.shift()).then(col.ms.shift())
        rows = events.sort("user", "time").select("time", before)
    elif query == "moving_sum":
        recent = col.ms.rolling_sum(10, min_samples=1).over("user")
        rows = events.sort("user", "time").select("time", recent)
    elif query == "as_of":
        plans = pl.scan_parquet(f"{data}/plans.parquet").sort("since").rename({"owner": "user"})
        joined = events.sort("time").join_asof(
            plans, left_on="time", right_on="since", by="user", check_sortedness=False
        )
        rows = joined.drop_nulls("plan").select("time", "plan")
    else:  # The ranges do not overlap.
        ranges = pl.scan_parquet(f"{data}/ranges.parquet").sort("lo")
        joined = events.sort("ip").join_asof(ranges, left_on="ip", right_on="lo")
        rows = joined.filter(col.ip <= col.hi).select("time", "place")
    rows.sink_parquet(f"{out}/r.parquet")
