"""What each rule buys: a workload that it applies to, with the rule off and on."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.cases import Bench, Case, Command, mrflow

# A script and its data, by rule.
WORKLOADS: dict[str, tuple[str, Callable[[Bench], Path]]] = {
    "drop_unseen_sorts": ("scripts/join.pig", data.tpch_tabs),
    "push_filters": ("scripts/rules/late_filter.mrf", data.tpch_parquet),
    "count_values": ("scripts/rules/median.mrf", data.tpch_parquet),
    "keep_top_n": ("scripts/rules/top.mrf", data.records),
    "total_from_rows": ("scripts/rules/shares.mrf", data.links),
    "prune_columns": ("scripts/rules/late_projection.mrf", data.tpch_parquet),
    "fuse_maps": ("tpch/q01.mrf", data.tpch_parquet),
    "share_scans": ("scripts/rules/two_outputs.mrf", data.tpch_csv),
    "insert_combiners": ("scripts/word_count.mrf", data.text),
    "spread_values": ("scripts/tables.mrf", data.log),
    "merge_joins": ("scripts/sorted_join.mrf", data.tpch_csv),
    "broadcast_joins": ("tpch/q17.mrf", data.tpch_parquet),
    "reuse_partitioning": ("scripts/pagerank.mrf", data.links),
    "adapt_joins": ("tpch/q09.mrf", data.tpch_parquet),
    "sieve_joins": ("tpch/q04.mrf", data.tpch_parquet),
    "ride_totals": ("scripts/rules/shares.mrf", data.links),
    "gather_statistics": ("tpch/q09.mrf", data.tpch_parquet),
    "measure_join_inputs": ("scripts/rules/guessed.mrf", data.tpch_parquet),
    "order_joins": ("tpch/q09.mrf", data.tpch_parquet),
    "transfer_predicates": ("tpch/q17.mrf", data.tpch_parquet),
    "aggregate_before_joins": ("tpch/q13.mrf", data.tpch_parquet),
    "join_on_equalities": ("scripts/rules/crossed.mrf", data.tpch_parquet),
    "join_on_ranges": ("scripts/rules/crossed.mrf", data.tpch_parquet),
    "share_equal_work": ("scripts/rules/twice.mrf", data.tpch_parquet),
    "filter_scans": ("tpch/q17.mrf", data.tpch_parquet),
    "rescan_inputs": ("tpch/q21.mrf", data.tpch_parquet),
}


def cases(bench: Bench) -> Iterator[Case]:
    for rule, (script, _) in WORKLOADS.items():
        yield Case(f"{rule} on {Path(script).stem}", partial(_commands, rule, bench))


def _commands(rule: str, bench: Bench) -> dict[str, Command]:
    script, make = WORKLOADS[rule]
    inputs = {"data": make(bench)}
    return {"off": mrflow(script, inputs, f"--without={rule}"), "on": mrflow(script, inputs)}
