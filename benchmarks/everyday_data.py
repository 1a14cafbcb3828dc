"""The inputs of the everyday suite: folders of files that share a schema."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from isal import igzip

from benchmarks import data
from benchmarks.cases import Bench
from benchmarks.data import kept, letters, zipf

_FILES = 4
Draw = Callable[[np.random.Generator, int, int], pl.DataFrame]


def write_parts(folder: Path, rows: float, draw: Draw) -> None:
    """`draw` takes a generator, the number of the file's first row and the number of its rows."""
    folder.mkdir(parents=True)
    each = max(1, int(rows) // _FILES)
    for number in range(_FILES):
        frame = draw(np.random.default_rng(number), number * each, each)
        frame.write_parquet(folder / f"{number}.parquet")


def repeated(folder: Path, times: int) -> Path:
    """A folder with that many links to each file, for the queries that cost little for each row."""
    copy = folder.with_name(f"{folder.name}-x{times}")
    copy.mkdir(exist_ok=True)
    for file in folder.iterdir():
        for turn in range(times):
            if not (link := copy / f"{turn}-{file.name}").exists():
                link.hardlink_to(file)
    return copy


def _labels(numbers: np.ndarray, digits: int) -> pl.Series:
    return "id" + pl.Series(numbers).cast(pl.String).str.zfill(digits)


@kept()
def groups(path: Path, bench: Bench) -> None:
    """20 million rows with the columns of the H2O benchmark's group-bys, and its K of 100."""
    total = int(2e7 * bench.scale)

    def draw(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        def upto(most: int) -> np.ndarray:
            return rng.integers(1, most + 1, rows)

        many = max(1, total // 100)
        texts = {"id1": _labels(upto(100), 3), "id2": _labels(upto(100), 3)}
        keys = {"id3": _labels(upto(many), 10), "id4": upto(100), "id5": upto(100)}
        values = {"v1": upto(5), "v2": upto(15), "v3": (rng.random(rows) * 100).round(6)}
        return pl.DataFrame({**texts, **keys, "id6": upto(many), **values})

    write_parts(path, total, draw)


@kept()
def joins(path: Path, bench: Bench) -> None:
    """The tables of the H2O benchmark's joins, for 12 million rows. A tenth of the keys miss."""
    total = int(1.2e7 * bench.scale)
    sizes = {"small": max(4, total // 10**6), "medium": max(4, total // 1000), "big": total}

    def keyed(numbers: list[np.ndarray], value: str, rng: np.random.Generator) -> pl.DataFrame:
        keys = {f"id{n}": each for n, each in enumerate(numbers, 1)}
        texts = {f"id{n}": _labels(each, 1) for n, each in enumerate(numbers, 4)}
        return pl.DataFrame({**keys, **texts, value: (rng.random(len(numbers[0])) * 100).round(6)})

    def facts(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        return keyed([rng.integers(0, size, rows) for size in sizes.values()], "v1", rng)

    write_parts(path / "x", total, facts)
    for depth, (name, size) in enumerate(sizes.items()):
        rng = np.random.default_rng(size)
        coarser = [rng.integers(0, each, size) for each in [*sizes.values()][:depth]]
        table = keyed([*coarser, rng.permutation(size) + size // 10], "v2", rng)
        write_parts(path / name, size, lambda _, at, rows, t=table: t.slice(at, rows))


@kept()
def clicks(path: Path, bench: Bench) -> None:
    """20 million page views, with skewed users, URLs and search phrases, as ClickBench has."""
    total = int(2e7 * bench.scale)
    fixed, pages = np.random.default_rng(99), max(100, total // 5)
    sites = ("http://" + letters(fixed, 5000, 8) + ".example/").gather(zipf(fixed, pages, 5000))
    paths = letters(fixed, pages, 48).str.head(pl.Series(fixed.integers(8, 49, pages)))
    urls, phrases = sites + paths, letters(fixed, pages, 9) + " " + letters(fixed, pages, 12)

    def draw(rng: np.random.Generator, start: int, rows: int) -> pl.DataFrame:
        users = (rng.random(rows) ** 2 * pages).astype(np.int64)
        seconds = 1_700_000_000 + rng.integers(0, 30 * 86400, rows)
        searched = pl.Series(rng.random(rows) < 0.2)
        columns = {
            "id": rng.integers(0, 2**62, rows),
            "at": (seconds * 1000).astype("M8[ms]"),
            "user": users * 0x9E3779B97F4B % 2**61,
            "ip": rng.integers(0, 2**32, rows),
            "region": zipf(rng, rows, 5000),
            "engine": zipf(rng, rows, 30),
            "width": rng.choice([360, 768, 1366, 1920, 2560], rows),
            "url": urls.gather(zipf(rng, rows, pages)),
            "phrase": phrases.gather(zipf(rng, rows, pages)).set(~searched, ""),
        }
        return pl.DataFrame(columns).with_columns(pl.col.at.dt.replace_time_zone("UTC"))

    write_parts(path, total, draw)


@kept()
def orders(path: Path, bench: Bench) -> None:
    """2 million lines of JSON, each with an object and an array of one to four objects: 600 MB."""
    path.mkdir()
    rows = max(1, int(2e6 * bench.scale) // _FILES)
    for number in range(_FILES):
        rng = np.random.default_rng(number)
        counts = rng.integers(1, 5, rows)
        sold = int(counts.sum())
        items = {
            "order": np.repeat(np.arange(rows), counts),
            "sku": letters(rng, sold, 10),
            "quantity": rng.integers(1, 10, sold),
            "price": rng.integers(100, 10_000, sold) / 100,
        }
        lists = pl.DataFrame(items).group_by("order", maintain_order=True)
        customer = {"name": letters(rng, rows, 14), "country": letters(rng, rows, 2)}
        lists.agg(items=pl.struct("sku", "quantity", "price")).with_columns(
            customer=pl.DataFrame(customer).to_struct(), note=letters(rng, rows, 80)
        ).write_ndjson(path / f"{number}.jsonl")


@kept()
def packed_logs(path: Path, bench: Bench) -> None:
    """The web server's log of the nine workloads, in eight gzipped files."""
    path.mkdir()
    lines = data.log(bench).read_bytes().splitlines(keepends=True)
    for number in range(8):
        part = lines[len(lines) * number // 8 : len(lines) * (number + 1) // 8]
        (path / f"{number}.log.gz").write_bytes(igzip.compress(b"".join(part), 3))
