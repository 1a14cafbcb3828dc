"""Small inputs that turn into gigabytes, under `--memory 500MB`. The peak is what matters."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cases import HERE, Bench, Case, Command, mrflow
from benchmarks.data import kept, letters

_LENGTH = "FOREACH (GROUP b ALL) GENERATE SUM(b.size)"
_ROWS = "LIMIT (LOAD '$data/numbers.csv') {}"
# Each makes `b`, whose field `size` is summed.
SCRIPTS = {
    "flatten": f"b = FOREACH ({_ROWS.format(20_000)}) GENERATE FLATTEN(RANGE(5000)) AS size;",
    "joined_text": "a = CROSS (LOAD '$data/numbers.csv'), (LOAD '$data/5000.csv');"
    "b = FOREACH a GENERATE SIZE(LOWER(CONCAT(s, (string) n))) AS size;",
    "flattened_text": "a = LOAD '$data/1000000.csv';"
    "a = FOREACH a GENERATE s, FLATTEN(RANGE(1500)) AS n;"
    "b = FOREACH a GENERATE SIZE(CONCAT(s, (string) n)) AS size;",
    "crossed_text": f"a = CROSS (LOAD '$data/1000000.csv'), ({_ROWS.format(1500)});"
    "b = FOREACH a GENERATE SIZE(CONCAT(s, (string) n)) AS size;",
    "dictionary": "b = FOREACH (LOAD '$data/dictionary.parquet') GENERATE SIZE(UPPER(s)) AS size;",
    "row_group": "b = FOREACH (LOAD '$data/group.parquet') GENERATE SIZE(s) AS size;",
    "long_keys": "a = ORDER (LOAD '$data/long.csv') BY s; STORE a INTO '$out/sorted/';"
    "b = FOREACH a GENERATE SIZE(s) AS size;",
    "python_scalar": f"REGISTER '{HERE}/scripts/functions.py' AS my; s = LOAD '$data/256000.csv';"
    f"b = FOREACH ({_ROWS.format(10_000)}) GENERATE my.longer(s.s, n) AS size;",
    "partitions": "b = FOREACH (LOAD '$data/numbers.csv') GENERATE n % 20000 AS key, n AS size;"
    "STORE b INTO '$out/parts' USING csv() PARTITIONED BY key;",
    "long_line": "b = FOREACH (LOAD '$data/line.txt') GENERATE SIZE(line) AS size;",
}


def cases(bench: Bench) -> Iterator[Case]:
    for name in SCRIPTS:
        yield Case(name, partial(_commands, name, bench), check=None)


def _commands(name: str, bench: Bench) -> dict[str, Command]:
    inputs, script = {"data": swelling(bench)}, bench.data / f"{name}.mrf"
    script.write_text(f"{SCRIPTS[name]}\nSTORE ({_LENGTH}) INTO '$out/r.csv';")
    return {"mrflow": mrflow(str(script), inputs, "--memory=500MB")}


@kept()
def swelling(path: Path, bench: Bench) -> None:
    path.mkdir()
    rng = np.random.default_rng(0)
    pl.DataFrame({"n": np.arange(1_400_000)}).write_csv(path / "numbers.csv")
    for size in (5000, 256_000, 1_000_000):
        (path / f"{size}.csv").write_text(f"s\n{'X' * size}\n")
    five = pl.Series("s", [letter * 10_000 for letter in "abcde"], pl.Categorical)
    five.gather(rng.integers(0, 5, 120_000)).to_frame().write_parquet(path / "dictionary.parquet")
    texts = letters(rng, 3_000_000, 200).alias("s")
    texts.to_frame().write_parquet(path / "group.parquet", row_group_size=len(texts))
    long = pl.select(s=pl.concat_str([pl.lit(texts.head(600)), pl.lit("x" * 1_000_000)]))
    long.write_csv(path / "long.csv")
    (path / "line.txt").write_text("x" * 60_000_000 + "\n")
