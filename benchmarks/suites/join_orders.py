"""Four queries of TPC-H, each with its tables in ten random orders."""

import re
from collections.abc import Iterator
from functools import partial
from random import Random

from benchmarks import data
from benchmarks.answers import same_order
from benchmarks.cases import HERE, Bench, Case, Command, mrflow


def cases(bench: Bench) -> Iterator[Case]:
    for query in ("q05", "q07", "q08", "q09"):
        yield Case(query, partial(_commands, query, bench), same_order)


def _commands(query: str, bench: Bench) -> dict[str, Command]:
    inputs, text = {"data": data.tpch_parquet(bench)}, (HERE / f"tpch/{query}.mrf").read_text()
    (listed,) = re.findall(r"\(CROSS ([^)]*)\)", text)
    tables, commands = listed.split(", "), {}
    for seed in range(10):
        Random(seed).shuffle(tables)
        script = bench.data / f"{query}-{seed}.mrf"
        script.write_text(text.replace(listed, ", ".join(tables)))
        commands[f"order {seed}"] = mrflow(str(script), inputs)
    return commands
