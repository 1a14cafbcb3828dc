"""The inputs, each made once from a fixed seed. A size is that of scale 1."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.cases import Bench

_VOCABULARY = 200_000
_CHUNK = 250_000


def kept(suffix: str = "") -> Callable[[Callable[[Path, Bench], None]], Callable[[Bench], Path]]:
    """Makes a file or folder under a temporary name, so that one that exists is whole."""

    def decorate(make: Callable[[Path, Bench], None]) -> Callable[[Bench], Path]:
        @wraps(make)
        def made(bench: Bench) -> Path:
            path = bench.data / f"{make.__name__}-{bench.scale:g}{suffix}"
            if not path.exists():
                bench.data.mkdir(parents=True, exist_ok=True)
                with TemporaryDirectory(prefix="partial-", dir=bench.data) as folder:
                    make(partial := Path(folder, path.name), bench)
                    partial.rename(path)
            return path

        return made

    return decorate


def _chunks(rows: float) -> Iterator[tuple[np.random.Generator, int, int]]:
    """A generator, the first row's number and the number of rows."""
    for start in range(0, int(rows), _CHUNK):
        yield np.random.default_rng(start), start, min(_CHUNK, int(rows) - start)


def letters(rng: np.random.Generator, rows: int, length: int) -> pl.Series:
    codes = rng.integers(ord("a"), ord("z") + 1, (rows, length), dtype=np.uint8)
    return pl.Series(codes.view(f"S{length}").ravel()).cast(pl.String)


def zipf(rng: np.random.Generator, rows: int, values: int) -> np.ndarray:
    """From 0, with the frequency of each about inversely proportional to its rank."""
    return np.exp(rng.random(rows) * np.log(values + 1)).astype(np.int64) - 1


def _sentences(rng: np.random.Generator, rows: int, words: int) -> pl.Series:
    """Common words are short, and a tenth of all start with a capital."""
    fixed = np.random.default_rng(1)
    lengths = np.log2(np.arange(_VOCABULARY) + 4) // 2 + fixed.integers(1, 4, _VOCABULARY)
    vocabulary = letters(fixed, _VOCABULARY, 12).str.head(pl.Series(lengths).cast(pl.Int64))
    both = pl.concat([vocabulary, vocabulary.str.to_titlecase()])
    chosen = zipf(rng, rows * words, _VOCABULARY) + _VOCABULARY * (rng.random(rows * words) < 0.1)
    return both.gather(chosen).reshape((rows, words)).arr.join(" ")


def write_csv(path: Path, frames: Iterator[pl.DataFrame], header: bool = True) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            frame.write_csv(file, include_header=header and not number, quote_style="never")


@kept(".txt")
def text(path: Path, bench: Bench) -> None:
    """300 MB, in lines of twelve words."""
    lines = (_sentences(rng, rows, 12).to_frame() for rng, _, rows in _chunks(3.75e6 * bench.scale))
    write_csv(path, lines, header=False)


@kept(".csv")
def pages(path: Path, bench: Bench) -> None:
    """200,000 pages of 60 words, in no order of their URLs: 85 MB."""

    def chunk(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        urls = (
            "site.example/"
            + letters(rng, rows, 6)
            + pl.Series(range(start, start + rows)).cast(str)
        )
        return pl.DataFrame({"url": urls, "body": _sentences(rng, rows, 60)})

    write_csv(path, (chunk(*each) for each in _chunks(2e5 * bench.scale)))


@kept(".csv")
def records(path: Path, bench: Bench) -> None:
    """500 MB in lines of 100 bytes: a random key, a serial number and a payload."""

    def chunk(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        serial = np.arange(start, start + rows) + 10**9
        columns = {"key": letters(rng, rows, 14), "id": serial, "payload": letters(rng, rows, 73)}
        return pl.DataFrame(columns)

    write_csv(path, (chunk(*each) for each in _chunks(5e6 * bench.scale)))


@kept(".csv")
def links(path: Path, bench: Bench) -> None:
    """10 million links among a million pages. Each page has a link, and a few get most."""
    count = int(1e6 * bench.scale)

    def chunk(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        serial = np.arange(start, start + rows)
        sources = np.where(serial < count, serial, rng.integers(0, count, rows))
        return pl.DataFrame({"src": sources, "dst": (rng.random(rows) ** 3 * count).astype(int)})

    write_csv(path, (chunk(*each) for each in _chunks(10 * count)))


@kept(".log")
def log(path: Path, bench: Bench) -> None:
    """4 million lines of a web server's log: 400 MB."""

    def chunk(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        fields = {
            "host": zipf(rng, rows, 1000),
            "user": zipf(rng, rows, 500_000),
            "time": (np.arange(start, start + rows) * 20 + 1_700_000_000_000).astype("M8[ms]"),
            "section": letters(rng, rows, 2),
            "page": letters(rng, rows, 9),
            "status": rng.choice([200, 304, 404, 500], rows, p=[0.9, 0.05, 0.04, 0.01]),
            "bytes": rng.integers(100, 100_000, rows),
            "ms": rng.integers(1, 10_000_000, rows),
        }
        time = pl.col("time").dt.strftime("%d/%b/%Y:%H:%M:%S")
        shape = 'host{}.example - user{} [{} +0000] "GET /{}/{}.html HTTP/1.1" {} {} {}'
        parts = ("host", "user", time, "section", "page", "status", "bytes", "ms")
        return pl.DataFrame(fields).select(pl.format(shape, *parts))

    write_csv(path, (chunk(*each) for each in _chunks(4e6 * bench.scale)), header=False)


def _tpchgen(path: Path, scale: float, *arguments: str) -> None:
    program = Path(sys.executable).with_name("tpchgen-cli")
    command = [program, *arguments, "-s", str(scale), "--output-dir", path]
    subprocess.run(command, check=True, capture_output=True)


@kept()
def tpch_csv(path: Path, bench: Bench) -> None:
    """lineitem.csv (770 MB) and orders.csv (170 MB), both sorted by order key."""
    _tpchgen(path, bench.scale, "csv", "--tables", "lineitem,orders")


@kept()
def tpch_parquet(path: Path, bench: Bench) -> None:
    _tpchgen(path, bench.scale, "parquet")


@kept()
def tpch_tabs(path: Path, bench: Bench) -> None:
    """The rows of `tpch_csv` as PigStorage reads them: parted by tabs, with no header or quotes."""
    source = tpch_csv(bench)
    path.mkdir()
    for table in ("lineitem", "orders"):
        rows = pl.scan_csv(source / f"{table}.csv", infer_schema=False)
        rows.sink_csv(path / table, separator="\t", include_header=False, quote_style="never")
