"""Each operator that spills, on ten times its memory budget and on a tenth of that input.

Every field of a row follows from its id, so an answer is checked a batch at a time, against
totals that do not depend on the order of rows.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.cases import Bench, Case, Command, mrflow

_BUDGET = "750MB"
_FILES = 10
_BATCH = 500_000
_ID_DIGITS, _PAYLOAD = 10, 79
_STRIDE = 1_000_000_007  # A prime above any number of rows, so multiplying by it permutes them.
_STREAMED_KEYS = 10_000  # As in stream.mrf: this many keys make one group.


def cases(bench: Bench) -> Iterator[Case]:
    for key in ("spread", "skewed"):
        for job in ("sort", "group", "join", "stream"):
            commands = partial(_commands, job, key, bench)
            yield Case(f"{job}_{key}", commands, partial(_check_both, job, key, _per_file(bench)))
    check = partial(_check_both, "window", "spread", _per_file(bench))
    yield Case("window", partial(_commands, "window", "spread", bench), check)


def _commands(job: str, key: str, bench: Bench) -> dict[str, Command]:
    inputs = {"all": keyed_rows(bench), "a tenth": keyed_rows(bench) / "0.csv"}
    return {
        label: mrflow(f"scripts/memory/{job}.mrf", {"data": path, "key": key}, "--memory", _BUDGET)
        for label, path in inputs.items()
    }


def _per_file(bench: Bench) -> int:
    return int(750_000 * bench.scale) * 10


def _ids(file: int, per_file: int) -> Iterator[np.ndarray]:
    """The files take ids in turn, so that each covers the whole range of keys."""
    for start in range(0, per_file, _BATCH):
        yield np.arange(start, min(start + _BATCH, per_file)) * _FILES + file


def _keys(key: str, ids: np.ndarray, per_file: int) -> np.ndarray:
    """The id of a row of the same file.

    Every tenth `spread` key repeats the one before it. Nine in ten `skewed` keys are 0.
    """
    row, file = np.divmod(ids, _FILES)
    spread = (row - (row % 10 == 9)) * _STRIDE % per_file * _FILES + file
    return spread if key == "spread" else spread * (row % 10 == 0)


@data.kept()
def keyed_rows(path: Path, bench: Bench) -> None:
    """7.5 GB in ten files, in lines of about 100 bytes. A payload starts with its row's id."""
    path.mkdir()
    per_file = _per_file(bench)
    filler = data.letters(np.random.default_rng(0), _BATCH, _PAYLOAD - _ID_DIGITS)
    for file in range(_FILES):
        frames = (
            pl.DataFrame(
                {
                    "id": ids,
                    **{key: _keys(key, ids, per_file) for key in ("spread", "skewed")},
                    "payload": pl.Series(ids).cast(str).str.zfill(_ID_DIGITS) + filler[: len(ids)],
                }
            )
            for ids in _ids(file, per_file)
        )
        data.write_csv(path / f"{file}.csv", frames)


def _check_both(job: str, key: str, per_file: int, everything: Path, tenth: Path) -> None:
    _check(job, key, per_file, _FILES, everything)
    _check(job, key, per_file, 1, tenth)


def _check(job: str, key: str, per_file: int, files: int, out: Path) -> None:
    expected = np.zeros(2, np.uint64)
    for file in range(files):
        for ids in _ids(file, per_file):
            keys = _keys(key, ids, per_file)
            expected += _digest(keys // _STREAMED_KEYS if job == "stream" else keys, 1, ids)

    found, rows, last = np.zeros(2, np.uint64), 0, 0
    parts = sorted((out / "answer").glob("part*"))
    for batch in pl.scan_parquet(parts).collect_batches(chunk_size=_BATCH):
        column = {name: batch[name].to_numpy() for name in batch.columns if name != "payload"}
        keys, rows = column["key"], rows + batch.height
        found += _digest(keys, column.get("n", 1), column["total" if "n" in column else "id"])
        if job != "stream":
            starts = batch["payload"].str.head(_ID_DIGITS).cast(pl.Int64)
            whole = batch["payload"].str.len_bytes() == _PAYLOAD
            assert ((starts == batch["id"]) & whole).all(), "a payload is not its row's"
        if job == "join":
            assert (column["next"] == _keys("spread", keys, per_file)).all(), "a wrong match"
        if job == "window":
            step = _FILES // files
            assert (batch["before"].fill_null(-step) + step == batch["id"]).all(), "a wrong LAG"
        if job == "sort" and len(keys):
            assert (np.diff(keys, prepend=last) >= 0).all(), "the keys do not ascend"
            last = keys[-1]

    assert (found == expected).all(), "a row is lost, doubled or under another key"
    if job == "group":
        distinct = files * per_file // 10 * (9 if key == "spread" else 1)
        assert rows == distinct, f"{rows} groups for {distinct} keys"


def _digest(keys: np.ndarray, counts: np.ndarray | int, ids: np.ndarray) -> np.ndarray:
    """Sums that wrap around, and are the same for rows as for their totals by key."""
    hashes = pl.Series(keys).hash().to_numpy()
    return np.array([(hashes * np.asarray(each).astype(np.uint64)).sum() for each in (counts, ids)])
