"""Crosses operators with shapes of data, at two sizes, against DuckDB, to find cliffs.

Every table has a key `k`, a unique `id`, a number `v` and a payload `p`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cases import Bench, Case, Command, mrflow, peer
from benchmarks.data import kept, letters, zipf
from benchmarks.everyday_data import write_parts

_ROWS = {"small": 1e6, "large": 4e6}
_K, _P = pl.col.k, pl.col.p
_SPREAD = _K * 0x9E3779B97F4B % 2**61
# The number of keys for so many rows, whether they are skewed, and what becomes of the columns.
SHAPES: dict[str, tuple[Callable[[int], int], bool, dict[str, pl.Expr]]] = {
    "few_integers": (lambda rows: 100, False, {}),
    "sparse_integers": (lambda rows: rows // 4, False, {"k": _SPREAD}),
    "skewed_text": (lambda rows: rows // 4, True, {"k": "user" + _K.cast(str)}),
    "long_text": (lambda rows: rows // 4, False, {"k": _SPREAD.cast(str).str.zfill(64)}),
    "doubles_and_nulls": (lambda rows: rows // 40, False, {"k": pl.when(_K % 3 > 0).then(_K / 8)}),
    "wide_rows": (lambda rows: rows // 40, False, {"p": pl.concat_str([_P] * 25)}),
    "nested_rows": (lambda rows: rows // 40, False, {"p": pl.concat_list(pl.struct(_P, "v"))}),
}
OPERATORS = ("sum", "distinct", "count_distinct", "median", "first_row", "join", "sort", "top")


def cases(bench: Bench) -> Iterator[Case]:
    for operator in OPERATORS:
        for shape in SHAPES:
            for size in _ROWS:
                commands = partial(_commands, operator, shape, size, bench)
                yield Case(f"{operator} {shape} {size}", commands)


def _commands(operator: str, shape: str, size: str, bench: Bench) -> dict[str, Command]:
    inputs = {"data": tables(bench) / f"{shape}-{size}"}
    theirs = peer("shapes_duckdb", "run", {"operator": operator, **inputs})
    return {"mrflow": mrflow(f"shapes/{operator}.mrf", inputs), "duckdb": theirs}


@kept()
def tables(path: Path, bench: Bench) -> None:
    for shape in SHAPES:
        for size, rows in _ROWS.items():
            total = max(400, int(rows * bench.scale))
            write_parts(path / f"{shape}-{size}", total, partial(_drawn, shape, total))


def _drawn(shape: str, total: int, rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
    count, skewed, changes = SHAPES[shape]
    columns = {
        "k": zipf(rng, rows, count(total)) if skewed else rng.integers(0, count(total), rows),
        "id": np.arange(start, start + rows),
        "v": rng.integers(0, 10**6, rows),
        "p": letters(rng, rows, 10),
    }
    return pl.DataFrame(columns).with_columns(**changes)
