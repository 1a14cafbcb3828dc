"""How fast the driver schedules a very large job whose tasks take no time.

    python -m benchmarks.scheduling --maps 100000 --reducers 1000

The scheduler, main loop, event log and ledger are the real ones. Only the executor pretends.
"""

import argparse
import resource
import sys
import tempfile
import time
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from mrflow.runtime.core.counters import Tally
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.driver.journal import Journal
from mrflow.runtime.driver.loop import Driver
from mrflow.runtime.events.log import LogWriter
from mrflow.runtime.executors.base import Ended, Executor, Report, Started
from mrflow.runtime.operators.shuffle import WriteByHash
from mrflow.runtime.scheduling.scheduler import Scheduler
from mrflow.runtime.shuffle.context import Attempt, Context, Measurements, Outcome, Settings
from mrflow.runtime.shuffle.files import Segment, Summary, Written
from mrflow.runtime.shuffle.job import Pipeline, Program, Source, Stage, TaskSplit

BLOCK_BYTES = 65_536


@dataclass(frozen=True)
class Numbered(Source):
    tasks: int
    exchanges: tuple[str, ...] = ()

    @property
    def reads(self) -> tuple[str, ...]:
        return self.exchanges

    @property
    def guesses(self) -> bool:
        return not self.exchanges

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        return range(self.tasks)

    def batches(self, piece: int, context: Context) -> Iterator[Batch]:
        return iter(())


class Instant(Executor):
    """Each map claims to have written one record for each reducer."""

    name = "instant"

    def __init__(self, slots: int, maps: int, reducers: int) -> None:
        self.slots = slots
        self._maps = maps
        self._sizes = array("Q", [BLOCK_BYTES] * reducers)
        self._reports: list[Report] = []

    def has_room(self) -> bool:
        return len(self._reports) < 2 * self.slots

    def submit(self, stage: Stage, attempt: Attempt, settings: Settings) -> None:
        written, measurements = {}, Measurements()
        if stage.phase == "map":
            size = BLOCK_BYTES * len(self._sizes)
            run = Segment(
                attempt.task, f"{settings.work}/shuffle/{attempt.name}-1", 0, size, size, 0, size
            )
            written["shuffle"] = Written((run,), len(self._sizes), self._sizes[:])
        else:
            measurements.read_records["shuffle"] = self._maps
        outcome = Outcome(None, None, written, {}, BadRecords(0, None), Tally(), measurements)
        self._reports += [Started(attempt.name, "worker"), Ended(attempt.name, outcome)]

    def wait(self, seconds: float) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    def cancel(self, attempt: str) -> None:
        """It has ended already."""

    def close(self) -> None:
        self._reports = []


def schedule(maps: int, reducers: int, slots: int, work: str) -> Journal:
    shuffle = Pipeline((WriteByHash("shuffle", ("key",)),))
    stages = (
        Stage("map", 1, "map", Numbered(maps), shuffle),
        Stage("reduce", 1, "reduce", Numbered(reducers, ("shuffle",)), Pipeline(())),
    )
    settings = Settings("run", work, 1, 1, reducers, slots)
    journal = Journal(LogWriter(f"{work}/events.jsonl"), ())
    scheduler = Scheduler(Program(stages, (), ()), settings, map(str, count()))
    scheduler.begin()
    Driver(scheduler, Instant(slots, maps, reducers), settings, journal.emit_all, None).drive()
    journal.close()
    return journal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--maps", type=int, default=100_000)
    parser.add_argument("--reducers", type=int, default=1_000)
    parser.add_argument("--slots", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        started = time.process_time()
        tasks = schedule(options.maps, options.reducers, options.slots, work).ledger.tasks["run"]
        seconds = time.process_time() - started
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    print(f"{tasks:,} tasks in {seconds:.1f} CPU-seconds: {tasks / seconds:,.0f} a second")
    print(f"peak memory {peak:,.0f} MB")


if __name__ == "__main__":
    main()
