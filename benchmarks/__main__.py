"""Makes the data, runs each case as whole processes, compares the answers and prints the ratios."""

import argparse
import fnmatch
import os
import platform
from importlib import import_module
from pathlib import Path

from benchmarks.cases import HERE, Bench
from benchmarks.measure import measure
from benchmarks.report import print_suite

SUITES = tuple(sorted(path.stem for path in (HERE / "suites").glob("[a-z]*.py")))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", default=["nine"], help=f"of {', '.join(SUITES)}")
    parser.add_argument("--only", default="*", help="a pattern for the names of cases")
    parser.add_argument("--peers", default="duckdb,polars", help="also pyspark, dask, mrjob")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs; 0 times the warm-up")
    parser.add_argument("--scale", type=float, default=1, help="of the data; 1 is the stated size")
    parser.add_argument("--data", type=Path, default=Path("benchmarks/data"), help="kept there")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")

    peers = tuple(filter(None, options.peers.split(",")))
    bench = Bench(options.data.resolve(), options.scale, peers)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for suite in options.suites:
        cases = import_module(f"benchmarks.suites.{suite}").cases(bench)
        chosen = [case for case in cases if fnmatch.fnmatch(case.name, options.only)]
        print_suite(suite, (measure(case, bench, options.repeat) for case in chosen))


if __name__ == "__main__":
    main()
