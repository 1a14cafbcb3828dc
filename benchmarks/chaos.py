"""Runs the examples while killing workers and the driver at random, and checks every answer.

    python -m benchmarks.chaos --runs 200

A killed run is resumed until it succeeds. Its rows and counters must then be those of a run that
was left alone, and no process or file of it may remain.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import psutil

EXAMPLES = Path(__file__).parents[1] / "examples"
SCRIPTS = (
    "word_count.mrf",
    "average_income.mrf",
    "inverted_index.mrf",
    "tf_idf.mrf",
    "word_probability.mrf",
    "fleet_health.mrf",
    "pagerank_rounds.mrf",
    "components.mrf",
    "sessions/sessions.mrf",
    "terasort/sort.mrf",
)
MOST_DRIVER_KILLS = 3
_FRACTION = re.compile(rb"(\d+\.\d+(?:e-?\d+)?)")


class Answer(NamedTuple):
    printed: bytes
    stored: bytes
    counts: dict[str, Any]


class Trial:
    """One script, run to its end in a folder of its own."""

    def __init__(self, script: str, data: Path, folder: Path, split_size: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        self._folder = folder
        self.tasks: dict[str, int] = {}  # Of its last try.
        text = (EXAMPLES / script).read_text()
        parameters = {"data": data, "docs": data / "pages", "out": "out"}
        command = [
            str(EXAMPLES / script),
            *(f"-p{name}={value}" for name, value in parameters.items() if f"${name}" in text),
            *("--workers", "2", "--split-size", split_size),
            *("--work-dir", "work", "--stats", "stats.json"),
        ]
        self._start = partial(start_in, folder, command)

    def undisturbed(self) -> Answer:
        process = self._start()
        if process.wait():
            raise SystemExit(self._read("errors").decode())
        return self._answer()

    def disturbed(self, random: Random, seconds: float, seen: Counter[str]) -> Answer | None:
        """None if a kill came just after the run had succeeded, and before it wrote its stats."""
        *_, killed = disturb(self._start, self._folder, random, seconds, seen)
        return None if killed else self._answer()

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()

    def _answer(self) -> Answer:
        stats = json.loads(self._read("stats.json"))
        left = [*self._folder.glob(".*"), *self._folder.glob("work/*/*/*")]
        assert not left, f"files were left behind: {left}"
        self.tasks = stats["tasks"]
        counts = {name: stats[name] for name in ("counters", "bad_records")}
        counts["input_bytes"] = [job["input_bytes"] for job in stats["jobs"]]
        stored = b"".join(part.read_bytes() for part in sorted(self._folder.glob("out/part-*")))
        return Answer(self._read("printed"), stored, counts)


def disturb(
    start: Callable[..., subprocess.Popen[bytes]],
    folder: Path,
    random: Random,
    seconds: float,
    seen: Counter[str],
) -> Iterator[bool]:
    """Starts a run in the folder, and resumes it to its end. Yields whether each try was killed."""
    kills = random.randint(0, MOST_DRIVER_KILLS)
    for number in range(kills + 1):
        process = start(*(["--resume"] if number else []))
        # Late kills are the likelier, since an early one finds only imports under way.
        lifetime = random.triangular(0, seconds, seconds) if number < kills else math.inf
        _wait_until_gone(_harass(process, time.monotonic() + lifetime, random, seconds, seen))
        assert process.returncode <= 0, f"the run failed: {(folder / 'errors').read_text()}"
        seen["drivers killed"] += process.returncode < 0
        yield process.returncode < 0
        logs = (log.read_bytes() for log in folder.glob("home/runs/*.jsonl") if log.exists())
        if process.returncode == 0 or any(b'"succeeded","error":null}\n' in log for log in logs):
            return


def start_in(folder: Path, command: list[str], *options: str) -> subprocess.Popen[bytes]:
    environment = {**os.environ, "MRFLOW_HOME": str(folder / "home")}
    with open(folder / "printed", "wb") as out, open(folder / "errors", "wb") as err:
        arguments = [sys.executable, "-m", "mrflow", "run", *command, *options]
        return subprocess.Popen(arguments, cwd=folder, env=environment, stdout=out, stderr=err)


def _harass(
    process: subprocess.Popen[bytes],
    deadline: float,
    random: Random,
    seconds: float,
    seen: Counter[str],
) -> set[psutil.Process]:
    """Kills only processes that this run started. Returns all the workers that it saw."""
    workers: set[psutil.Process] = set()
    victims = random.randint(0, 4)
    while True:
        pause = random.expovariate(3 / seconds)
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, min(pause, deadline - time.monotonic())))
            return workers
        children = psutil.Process(process.pid).children()
        workers.update(children)
        if time.monotonic() >= deadline:
            process.kill()
            process.wait()
            return workers
        if children and victims:
            with suppress(psutil.NoSuchProcess):
                random.choice(children).kill()
                victims -= 1
                seen["workers killed"] += 1


def _wait_until_gone(workers: set[psutil.Process]) -> None:
    deadline = time.monotonic() + 5
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"worker {worker.pid} outlived its driver"
                time.sleep(0.01)


def _rows(data: bytes) -> list[bytes]:
    """In no order, and with fractions rounded, since sums of them depend on the order."""
    return sorted(_FRACTION.sub(lambda found: b"%.7g" % float(found[1]), data).splitlines())


def check(found: Answer, expected: Answer) -> None:
    assert _rows(found.printed) == _rows(expected.printed), "it printed other rows"
    assert _rows(found.stored) == _rows(expected.stored), "it stored other rows"
    assert found.counts == expected.counts, f"it counted {found.counts}, not {expected.counts}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=int, default=200, help="of the examples' data")
    parser.add_argument("--split-size", default="16KB")
    options = parser.parse_args()
    random, seen = Random(options.seed), Counter[str]()
    with tempfile.TemporaryDirectory(prefix="mrflow-chaos-") as root:
        data, folder = Path(root, "data"), Path(root, "trial")
        make = [sys.executable, str(EXAMPLES / "make_data.py"), str(data), str(options.scale)]
        subprocess.run(make, check=True)
        known: dict[str, tuple[Answer, float]] = {}
        while seen["runs"] < options.runs:
            script = SCRIPTS[seen["runs"] % len(SCRIPTS)]
            if script not in known:
                started = time.monotonic()
                answer = Trial(script, data, folder, options.split_size).undisturbed()
                known[script] = (answer, time.monotonic() - started)
            expected, seconds = known[script]
            trial = Trial(script, data, folder, options.split_size)
            try:
                if (found := trial.disturbed(random, seconds, seen)) is None:
                    continue
                check(found, expected)
            except AssertionError as error:
                kept = shutil.copytree(folder, f"{root}-failed", symlinks=True)
                raise SystemExit(f"{script}: {error}\nits files are in {kept}") from None
            seen.update(runs=1, **{f"tasks {kind}": n for kind, n in trial.tasks.items()})
            print(f"{seen['runs']:>4} {script:<24} {trial.tasks}", file=sys.stderr)
    print("every run gave the rows and counters of an undisturbed one")
    for what, times in sorted(seen.items()):
        print(f"{times:>8,}  {what}")


if __name__ == "__main__":
    main()
