"""The share of each of the nine workloads that goes to always-on measurement.

Measurement has no switch, and two whole runs differ by more than it costs. So each workload runs
in this process under the profiler, which times the code that only measures: the search for hot
keys, the sizing of records, the event log and the statistics. The profiler slows that code more
than it does a kernel. It cannot tell apart the additions to counters, or the count of each key's
records that a reducer takes in the same pass as the script's aggregates.
"""

import argparse
import cProfile
import os
import pstats
from pathlib import Path
from tempfile import TemporaryDirectory

import mrflow
from benchmarks.cases import HERE, Bench
from benchmarks.suites.nine import WORKLOADS

_FILES = ("operators/hot_keys.py", "shuffle/record_sizes.py", "runtime/events/", "mrflow/stats/")
_FUNCTIONS = ("hottest", "counting_from_one")
_WRAPPER = "gauged"  # It measures a batch and then writes it.

Function = tuple[str, int, str]  # The profiler's: a file, a line and a name.


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overhead", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the data; 1 is the stated size")
    parser.add_argument("--data", type=Path, default=Path("benchmarks/data"), help="kept there")
    options = parser.parse_args()
    bench = Bench(options.data.resolve(), options.scale, ())
    print("| | run | measuring | share |\n| --- | --- | --- | --- |")
    for name in WORKLOADS:
        total, part = _profile(name, bench)
        print(f"| {name} | {total:.2f} s | {part:.3f} s | {part / total:.1%} |", flush=True)


def _profile(name: str, bench: Bench) -> tuple[float, float]:
    """The seconds of the run, and those below a call from other code into measuring code."""
    data = WORKLOADS[name](bench)
    with TemporaryDirectory(prefix="out-", dir=bench.data) as out, cProfile.Profile() as profile:
        os.environ["MRFLOW_HOME"] = out
        params = {"data": str(data), "out": out}
        assert mrflow.run(HERE / "scripts" / f"{name}.mrf", params=params, workers=0).stats
    stats = pstats.Stats(profile)
    entries = [
        cumulative
        for function, (*_, callers) in stats.stats.items()
        for caller, (*_, cumulative) in callers.items()
        if _measures(function) and not _measures(caller)
    ]
    return stats.total_tt, sum(entries)


def _measures(function: Function) -> bool:
    file, _, name = function
    return name in _FUNCTIONS or (name != _WRAPPER and any(part in file for part in _FILES))


if __name__ == "__main__":
    main()
