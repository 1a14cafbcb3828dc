"""Runs the real scheduler, ledger and resume against a pretend cluster that fails at random.

    python -m tests.faults.simulation --schedules 10000

A seed fixes the program and every fault, so `--first SEED --schedules 1` repeats a failure.
"""

import argparse
from array import array
from collections import Counter
from itertools import count
from random import Random

from mrflow.runtime.core.counters import Tally
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import Place
from mrflow.runtime.driver.resume import Memory
from mrflow.runtime.events.ledger import Ledger
from mrflow.runtime.events.types import RoundDone, RunStarted, StagesReset
from mrflow.runtime.fs.failures import Setback, TransientError
from mrflow.runtime.io.base import Part
from mrflow.runtime.scheduling.results import Diverged
from mrflow.runtime.scheduling.scheduler import Scheduler
from mrflow.runtime.shuffle.context import Measurements, Outcome, Settings
from mrflow.runtime.shuffle.files import LostOutput, Segment, Written
from tests.faults.toy_programs import ROWS_PER_SPLIT, Splits, Toy

FAULTS = ("death", "io", "stall", "loss", "wipe", "kill")
TIMEOUT = 60


class Remembered(Memory):
    """Looks for files in the pretend world."""

    def __init__(self, world):
        super().__init__(world.ledger, world.settings, trust_parts=False)
        self.files = world.files

    def _measure(self, exchange, written):
        for run in written.runs:
            for n, rows in enumerate(self.files.get(run.path, ())):
                written.partition_bytes[n] += len(rows)
        return all(run.path in self.files for run in written.runs)

    def _size(self, path):
        return 0 if path in self.files else -1


class World:
    def __init__(self, program, random, slots=3, rate=0.0, faults=0):
        self.program, self.random, self.rate, self.faults_left = program, random, rate, faults
        self.settings = Settings("run", "work", 1, 1, 1, slots, max_bad_records=10**6)
        self.serials = map(str, count())
        self.files, self.log, self.running = {}, [], {}
        self.ledger = Ledger()
        self.now = 0.0
        self.seen = Counter()
        self.most_files = 0

    def strikes(self, fault, share=1.0):
        if self.faults_left and self.random.random() < self.rate * share:
            self.faults_left -= 1
            self.seen[fault] += 1
            return True
        return False

    def run(self):
        """Returns the finished scheduler. Like a user, it resumes a run that has given up."""
        for _ in range(200):
            self.record([RunStarted(1, "run", "toy", "", "", "work", bool(self.log))])
            self.running = {}
            winners = {d.attempt for r in self.ledger.records.values() for d in r.done.values()}
            for path in list(self.files):
                if "listings" in path or path.split("/")[1] not in winners:
                    del self.files[path]
            scheduler = Scheduler(
                self.program, self.settings, self.serials, Remembered(self).recall
            )
            try:
                if self.drive(scheduler):
                    return scheduler
                # The driver was killed, and its log is torn anywhere in its last few lines.
                self.log += scheduler.outbox.events
                del self.log[max(1, len(self.log) - self.random.choice((0, 1, 2, 8))) :]
                self.ledger = Ledger.of((0, event) for event in self.log)
            except Setback:
                self.seen["gave up"] += 1
                self.record(scheduler.outbox.events)
            except Diverged:
                self.seen["diverged"] += 1
                self.record([*scheduler.outbox.events, StagesReset(list(self.ledger.records), "")])
        raise AssertionError("the run never ends")

    def record(self, events):
        self.log += events
        for event in events:
            self.ledger.apply(event)

    def drive(self, scheduler):
        """Whether it finished, rather than being killed."""
        scheduler.begin()
        idle = 0
        for _ in range(100_000):
            while len(self.running) < self.settings.slots and (
                launch := scheduler.launch(self.now)
            ):
                self.start(scheduler, launch)
            if self.strikes("kill", 0.3):
                return False
            self.carry_out(scheduler.outbox)
            if scheduler.finished:
                return True
            idle = 0 if self.running else idle + 1
            assert idle < 20, "nothing runs, and nothing is left to start"
            self.damage()
            self.advance(scheduler)
        raise AssertionError("the run never ends")

    def start(self, scheduler, launch):
        for listing, runs in launch.unwritten:
            self.files[listing.path] = runs
        name, seconds = launch.attempt.name, self.random.uniform(0.1, 1)
        scheduler.started(name, "worker", self.now)
        if self.strikes("stall"):
            seconds = self.random.choice((8, 1000))
            if self.random.random() < 0.5:
                scheduler.stalled(name)
        self.running[name] = [self.now + seconds, launch, False]

    def carry_out(self, outbox):
        for name in outbox.cancels:
            if name in self.running and self.random.random() < 0.7:  # The others end as usual.
                self.running[name][::2] = self.now, True
        self.record(outbox.events)
        swept = [path for path in self.files if path.split("/")[1] in outbox.sweeps]
        for path in (*outbox.removals, *swept):
            self.files.pop(path, None)
        outbox.__init__()
        self.most_files = max(self.most_files, len(self.files))

    def damage(self):
        paths = [path for path in self.files if not path.startswith("parts/")]
        # A kept exchange is read by the caller, so no task would notice its loss.
        paths = [path for path in paths if path.split("/")[-1] not in self.program.kept]
        if paths and self.strikes("loss"):
            del self.files[self.random.choice(paths)]
        elif self.strikes("wipe", 0.1):
            for path in paths:
                del self.files[path]

    def advance(self, scheduler):
        name = min(self.running, key=lambda name: self.running[name][0], default=None)
        if name is None or self.running[name][0] > self.now + 2:
            self.now += 2
            for late in scheduler.overdue(self.now, TIMEOUT):
                self.seen["timeout"] += 1
                scheduler.timed_out(late, "it timed out")
            return
        due, launch, cancelled = self.running.pop(name)
        self.now = max(self.now, due)
        outcome = self.perform(launch.stage, launch.attempt)
        if cancelled or self.strikes("death"):
            scheduler.died(name, "its worker died")
            return
        missing = set()
        if isinstance(outcome.error, LostOutput) and self.random.random() < 0.5:
            missing = scheduler.files_read_by(name, outcome.error.exchange) - self.files.keys()
        scheduler.ended(name, outcome, self.now, missing)

    def perform(self, stage, attempt):
        outcome = Outcome(None, None, {}, {}, BadRecords(10**6, None), Tally(), Measurements())
        boundary = attempt.piece if isinstance(stage.source, Splits) else None
        try:
            if self.strikes("io"):
                raise TransientError("the connection was reset")
            rows = self.read(stage, attempt, outcome)
            for route in stage.pipeline.steps:
                self.write(route, rows, attempt, outcome)
        except (LostOutput, TransientError, RunError) as error:
            return Outcome(
                error, boundary, {}, {}, outcome.bad, outcome.tally, outcome.measurements
            )
        rest = (outcome.written, outcome.parts, outcome.bad, outcome.tally, outcome.measurements)
        return Outcome(None, boundary, *rest)

    def read(self, stage, attempt, outcome):
        if isinstance(stage.source, Splits):
            if attempt.piece[0] % ROWS_PER_SPLIT and attempt.task % 2:
                raise RunError("a wrong start made nonsense of the first record")
            rows = [(n, 0) for n in range(*attempt.piece)]
            outcome.tally.counters[stage.name] += len(rows)
            outcome.bad.add(BadRecord(stage.name, Place()) for n, _ in rows if n % 3 == 0)
            return rows
        exchange, partition = attempt.piece
        listing, rows = attempt.listings[exchange], []
        if listing.path not in self.files:
            raise LostOutput(exchange, -1, listing.path)
        for run in self.files[listing.path]:
            if run.path not in self.files:
                raise LostOutput(exchange, run.task, run.path)
            rows += self.files[run.path][partition]
        outcome.measurements.read_records[exchange] = len(rows)
        return rows

    def write(self, route, rows, attempt, outcome):
        rows = [(n, age + route.ages) for n, age in rows]
        if route.oldest == -1:
            rows = rows[: self.random.random() < 0.3]
        elif route.oldest is not None:
            rows = [row for row in rows if row[1] >= route.oldest]
        if not route.partitions:
            path = f"parts/{attempt.name}/{route.name}"
            self.files[path], outcome.parts[route.name] = [rows], Part((path,), len(rows))
            return
        spread = [[] for _ in range(route.partitions)]
        for row in rows:
            spread[(self.random.randrange(6) if route.at_random else row[0]) % len(spread)].append(
                row
            )
        path, runs = f"shuffle/{attempt.name}/{route.name}", ()
        if rows:
            self.files[path] = spread
            runs = (
                Segment(
                    attempt.task,
                    path,
                    0,
                    len(rows),
                    len(rows),
                    hash(tuple(map(tuple, spread))),
                    len(rows),
                ),
            )
        outcome.written[route.name] = Written(runs, len(rows), array("Q", map(len, spread)))


def simulate(seed):
    """Checks one schedule, and returns how often each kind of thing happened in it."""
    random = Random(seed)
    toy = Toy(random)
    faults = random.choice((0, 2, 5, 20, 40))
    world = World(
        toy.program, random, random.randint(1, 5), random.choice((0.02, 0.1, 0.3)), faults
    )
    scheduler, ledger = world.run(), world.ledger
    kept = set()
    for name, expected in toy.expected.items():
        if name in toy.program.kept:
            paths = [run.path for run in scheduler.kept(name)]
            kept.update(paths)
        else:
            paths = [path for part in scheduler.parts(name) for path in part.files]
        if name == "chancy":
            ends = [e for e in world.log if isinstance(e, RoundDone) and e.loop == toy.chancy]
            expected = [(n, age + ends[-1].rounds[0]) for n, age in expected]
        found = [row for path in paths for rows in world.files[path] for row in rows]
        assert sorted(found) == sorted(expected), f"{name} has the wrong rows"
    for part in toy.program.parts:
        if isinstance(getattr(part, "source", None), Splits):
            rows = len(toy.rows[part.writes[0]])
            assert (ledger.counters[part.name], ledger.bad_causes[part.name]) == (rows, rows // 3)
    left = {path for path in world.files if path.startswith("shuffle/")}
    assert left == kept, f"files were left behind: {left - kept}"
    if not world.seen:
        assert ledger.tasks["retried"] == ledger.tasks["backup"] == 0, "work was done in vain"
    resets = sum(isinstance(event, StagesReset) for event in world.log)
    return world.seen + Counter(ledger.tasks) + Counter(reset=resets)


def simulate_many(seeds):
    total = Counter()
    for seed in seeds:
        try:
            total += simulate(seed)
        except Exception as failure:
            failure.add_note(f"in the schedule with seed {seed}")
            raise
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--schedules", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    total = simulate_many(range(options.first, options.first + options.schedules))
    print(f"{options.schedules:,} schedules passed")
    for what, times in sorted(total.items()):
        print(f"{times:>10,}  {what}")
