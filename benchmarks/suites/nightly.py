"""A run with a cache, against a peer's full run and against a run without the cache."""

from __future__ import annotations

import shlex
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from isal import igzip

from benchmarks import data
from benchmarks.cases import OUT, Bench, Case, Command, mrflow, peer
from benchmarks.suites.reading import small_files

_DAYS = 100
_LINE = '10.{}.{}.{} - - [{} +0000] "GET /{}?from={} HTTP/1.1" {} {} "-" "curl/8.5" {}'


def cases(bench: Bench) -> Iterator[Case]:
    yield Case("one_more_day", partial(_one_more_day, "aggregates", bench))
    yield Case("first_run", partial(_first_run, bench))
    yield Case("sessions", partial(_one_more_day, "sessions", bench))
    yield Case("nothing_new", partial(_nothing_new, bench), check=None)


def _one_more_day(script: str, bench: Bench) -> dict[str, Command]:
    """Each run starts from a copy of the cache that the other hundred days have left."""
    inputs, last = {"data": days(bench)}, days(bench) / f"{_DAYS:03}.log.gz"
    run = partial(mrflow, f"scripts/nightly/{script}.mrf", inputs)
    cache = bench.data / f"cache-{script}-{bench.scale:g}"
    with TemporaryDirectory(dir=bench.data) as aside:
        moved = last.rename(Path(aside, f".{last.name}"))
        try:
            yesterday = [each.replace(OUT, aside) for each in run(f"--cache={cache}", "--quiet")]
            subprocess.run(yesterday, check=True)
        finally:
            moved.rename(last)
    commands = (["cp", "-al", str(cache), f"{OUT}/.cache"], run(f"--cache={OUT}/.cache"))
    theirs = {
        label: peer(f"nightly_{label}", script, inputs)
        for label in bench.peers
        if label in ("duckdb", "polars")
    }
    return {"mrflow": ["sh", "-c", " && ".join(map(shlex.join, commands))], **theirs}


def _first_run(bench: Bench) -> dict[str, Command]:
    run = partial(mrflow, "scripts/nightly/aggregates.mrf", {"data": days(bench)})
    return {"an empty cache": run(f"--cache={OUT}/.cache"), "no cache": run()}


def _nothing_new(bench: Bench) -> dict[str, Command]:
    files, cache = small_files(bench), bench.data / f"cache-files-{bench.scale:g}"
    run = partial(mrflow, "scripts/reading/small_files.mrf")
    (single := bench.data / "one-file").mkdir(exist_ok=True)
    shutil.copy(files / "00000.csv", single)
    return {
        "10,000 cached files": run({"data": files}, f"--cache={cache}"),
        "one file": run({"data": single}),
        "the listing": ["sh", "-c", f"ls -l {shlex.quote(str(files))} > /dev/null"],
    }


@data.kept()
def days(path: Path, bench: Bench) -> None:
    """101 gzipped logs of a day each, 5 GB when unpacked."""
    path.mkdir()
    rows = int(500_000 * bench.scale)
    pages = data.letters(np.random.default_rng(0), 200, 8)
    for day in range(_DAYS + 1):
        rng = np.random.default_rng(day)
        visitor, seconds = data.zipf(rng, rows, 2**20), np.sort(rng.integers(0, 86400, rows))
        times = pl.Series(((seconds + (19_700 + day) * 86400) * 1000).astype("M8[ms]"))
        fields = (
            *(visitor >> shift & 255 for shift in (16, 8, 0)),
            times.dt.strftime("%d/%b/%Y:%H:%M:%S"),
            pages.gather(data.zipf(rng, rows, len(pages))),
            rng.integers(0, 1000, rows),
            rng.choice([200, 304, 404, 500], rows, p=[0.9, 0.05, 0.04, 0.01]),
            rng.integers(100, 100_000, rows),
            rng.exponential(100, rows).astype(int),
        )
        lines = pl.select(pl.format(f"{_LINE}\n", *map(pl.Series, fields)).str.join()).item()
        (path / f"{day:03}.log.gz").write_bytes(igzip.compress(lines.encode(), 2))
