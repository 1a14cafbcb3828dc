"""Times the commands of a case in turns, so that a slow minute of the machine hits all alike."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import psutil

from benchmarks.cases import HERE, OUT, Bench, Case, Command

_SAMPLE_SECONDS = 0.02
_SAMPLES_PER_SEARCH = 5  # Finding the descendants reads every process of the machine.
_SLOW_SECONDS = 30  # A command that takes longer runs once more, and not `repeat` times.


@dataclass(frozen=True)
class Figures:
    seconds: float
    peak_bytes: int  # Resident, summed over the process and all its descendants.


@dataclass(frozen=True)
class Result:
    name: str
    figures: dict[str, Figures]


def measure(case: Case, bench: Bench, repeat: int) -> Result:
    """The first run of each warms the caches, is watched for memory and gives the answer.

    With a `repeat` of 0, it gives the time too.
    """
    commands = case.commands()
    with TemporaryDirectory(prefix="out-", dir=bench.data) as out:
        folders = {label: Path(out, str(n)) for n, label in enumerate(commands)}
        first = {label: _run(commands[label], folders[label], watch=True) for label in commands}
        _compare(case, folders)
        times: dict[str, list[float]] = {label: [] for label in commands}
        for turn in range(repeat):
            for label, command in commands.items():
                if turn == 0 or first[label].seconds < _SLOW_SECONDS:
                    times[label].append(_run(command, folders[label], watch=False).seconds)
    seconds = {label: median(times[label] or [first[label].seconds]) for label in commands}
    return Result(case.name, {k: Figures(seconds[k], first[k].peak_bytes) for k in commands})


def _compare(case: Case, folders: dict[str, Path]) -> None:
    ours, *others = (label for label in folders if label not in case.unchecked)
    for label in others:
        try:
            if case.check:
                case.check(folders[ours], folders[label])
        except AssertionError as error:
            raise SystemExit(f"{case.name}: {ours} and {label} disagree: {error}") from None


def _run(command: Command, out: Path, watch: bool) -> Figures:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    arguments = [argument.replace(OUT, str(out)) for argument in command]
    environment = {**os.environ, "PYTHONPATH": str(HERE.parent), "MRFLOW_HOME": f"{out}-home"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    log, ended = out.with_suffix(".log"), Event()
    with log.open("wb") as messages, ThreadPoolExecutor(1) as watcher:
        started = time.perf_counter()
        process = subprocess.Popen(arguments, env=environment, stdout=messages, stderr=messages)
        peak = watcher.submit(peak_memory, psutil.Process(process.pid), ended) if watch else None
        try:
            code, seconds = process.wait(), time.perf_counter() - started
        finally:
            ended.set()
    if code:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{log.read_text()[-4000:]}")
    return Figures(seconds, peak.result() if peak else 0)


def peak_memory(root: psutil.Process, ended: Event) -> int:
    peak, samples, family = 0, 0, [root]
    while not ended.wait(_SAMPLE_SECONDS):
        if samples % _SAMPLES_PER_SEARCH == 0:
            with suppress(psutil.NoSuchProcess):
                family = [root, *root.children(recursive=True)]
        peak, samples = max(peak, sum(map(_resident, family))), samples + 1
    return peak


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
