"""Runs a cached nightly job that writes in each of the three ways, while killing its processes.

    python -m benchmarks.chaos_nights --nights 100 [--place s3://bucket/folder]

After every kill, a reader must find each target as it was last night or as it should be tonight.
"""

import argparse
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random

import mrflow
from benchmarks.chaos import disturb, start_in

SCRIPT = """
hits   = LOAD '../hits' AS (day: long, k: long, n: long);
today  = FILTER hits BY day == $day;
recent = FOREACH (FILTER hits BY day >= $day - 1) GENERATE k, n + $day AS n, day;
totals = FOREACH (GROUP hits BY k) GENERATE group AS k, SUM(hits.n) AS n;
STORE today INTO '$place/added' USING csv() APPEND;
STORE recent INTO '$place/days' USING parquet() PARTITIONED BY day OVERWRITE PARTITIONS;
STORE totals INTO '$place/totals' USING jsonl() OVERWRITE;
"""
Rows = list[tuple[int, ...]]


def _expected(hits: Rows, today: int) -> dict[str, Rows]:
    totals = Counter[int]()
    for _, k, n in hits:
        totals[k] += n
    days = [(k, n + min(day + 1, today), day) for day, k, n in hits]
    return {"added": sorted(hits), "days": sorted(days), "totals": sorted(totals.items())}


def _stored(target: str) -> Rows:
    return sorted(mrflow.query("r = LOAD '$target';", params={"target": target}, workers=0))


def run(root: Path, place: str, nights: int, random: Random) -> Counter[str]:
    """The input and the logs go in `root`; the outputs, the cache and the work in `place`."""
    seen, seconds = Counter[str](), 0.0
    hits: Rows = []
    (root / "hits").mkdir()
    for day in range(nights):
        before = _expected(hits, day - 1)
        new = [(day, random.randrange(50), random.randrange(1000)) for _ in range(2000)]
        hits += new
        after = _expected(hits, day)
        lines = "".join(f"{day},{k},{n}\n" for _, k, n in new)
        (root / "hits" / f"{day}.csv").write_text(f"day,k,n\n{lines}")
        (folder := root / f"night{day}").mkdir()
        command = ["-c", SCRIPT, f"-pday={day}", f"-pplace={place}", "--workers=2"]
        command += [f"--cache={place}/cache", f"--work-dir={place}/work", "--split-size=16KB"]
        start, started = partial(start_in, folder, command), time.monotonic()
        if not day:
            assert start().wait() == 0, (folder / "errors").read_text()
            seconds = 1.5 * (time.monotonic() - started)
        for _ in disturb(start, folder, random, seconds, seen) if day else ():
            for name in after:
                whole = _stored(f"{place}/{name}") in (before[name], after[name])
                assert whole, f"night {day}: a reader found half a change in {name}"
        for name, rows in after.items():
            assert _stored(f"{place}/{name}") == rows, f"night {day}: {name} has other rows"
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nights", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--place", help="an empty folder or URL; a temporary folder by default")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="mrflow-chaos-") as root:
        seen = run(Path(root), options.place or root, options.nights, Random(options.seed))
    print(f"every target was whole and right, with {dict(seen)}")


if __name__ == "__main__":
    main()
