"""The scheduler alone, with a pretend executor and clock."""

from collections import Counter
from itertools import count
from random import Random

import pytest

from benchmarks.scheduling import schedule
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.data.batches import Site
from mrflow.runtime.events.types import AttemptStarted, TaskDone
from mrflow.runtime.scheduling.results import Results
from mrflow.runtime.scheduling.scheduler import Scheduler
from mrflow.runtime.shuffle.job import Carry, Loop, Program
from tests.faults.simulation import FAULTS, World, simulate_many
from tests.faults.toy_programs import Partitions, Route, Splits, stage


def program(*parts):
    return Program(parts, (), ())


def begun(*parts):
    world = World(program(*parts), Random(0))
    scheduler = Scheduler(world.program, world.settings, map(str, count()))
    scheduler.begin()
    return world, scheduler


def start(scheduler, now):
    launch = scheduler.launch(now)
    scheduler.started(launch.attempt.name, "worker", now)
    return launch


def finish(world, scheduler, launch, now):
    scheduler.ended(launch.attempt.name, world.perform(launch.stage, launch.attempt), now)


def counting(limit, oldest=None):
    routes = [Route("next", 2, ages=True)]
    routes += [] if oldest is None else [Route("done", 1, ages=True, oldest=oldest)]
    body = (stage("round", Partitions(("state",)), *routes),)
    carries, until = (Carry("state", "first", "next"),), oldest and "done"
    return program(
        stage("scan", Splits(2), Route("first", 2)),
        Loop("loop", body, carries, limit, until, Site("count.mrf", 3, "REPEAT")),
        stage("store", Partitions(("next",)), Route("out")),
    )


def test_random_schedules_of_faults():
    seen = simulate_many(range(400))
    assert all(seen[what] for what in (*FAULTS, "timeout", "backup", "reused", "reset", "diverged"))


def test_the_simulation_notices_stale_readers(monkeypatch):
    monkeypatch.setattr(Results, "_reset", lambda *arguments: None)
    with pytest.raises((AssertionError, RunError)):
        simulate_many(range(400))


def test_independent_stages_run_side_by_side():
    _, scheduler = begun(
        stage("left", Splits(1), Route("a", 1)),
        stage("after", Partitions(("a",)), Route("out")),
        stage("right", Splits(1), Route("b", 1)),
    )
    assert [scheduler.launch(0).stage.name for _ in range(2)] == ["left", "right"]
    assert scheduler.launch(0) is None


def test_a_stage_ends_once_its_first_tasks_have_written_enough():
    world = World(program(stage("scan", Splits(1000), Route("out"), enough=5)), Random(0), slots=2)
    assert [part.rows for part in world.run().parts("out")] == [3, 3]
    assert sum(isinstance(event, AttemptStarted) for event in world.log) < 10


def test_a_loop_takes_no_more_disk_or_work_in_later_rounds():
    short, long = (World(counting(rounds), Random(0)) for rounds in (3, 1200))
    short.run(), long.run()
    assert long.most_files == short.most_files
    per_stage = Counter(event.stage for event in long.log if isinstance(event, TaskDone))
    assert len(per_stage) == 1202 and set(per_stage.values()) == {2}


def test_a_loss_late_in_a_long_loop_is_made_good_from_the_input():
    world = World(counting(1200), Random(0))
    perform = world.perform

    def wiping(stage, attempt):
        if stage.name == "store" and not world.seen:
            world.seen["wipe"] += 1
            world.files.clear()
        return perform(stage, attempt)

    world.perform = wiping
    parts = world.run().parts("out")
    rows = [row for part in parts for row in world.files[part.files[0]][0]]
    assert sorted(rows) == [(n, 1200) for n in range(6)]


def test_a_loop_that_reaches_its_limit_fails():
    World(counting(4, oldest=4), Random(0)).run()
    with pytest.raises(RunError, match=r"count\.mrf:3: .* limit of 3 rounds"):
        World(counting(3, oldest=4), Random(0)).run()


def test_records_read_must_equal_records_written():
    world = World(counting(1), Random(0))
    read = world.read

    def miscounting(stage, attempt, outcome):
        rows = read(stage, attempt, outcome)
        outcome.measurements.read_records["state"] -= attempt.task
        return rows

    world.read = miscounting
    with pytest.raises(RunError, match="read 5 records of state, where 6 were written"):
        world.run()


def test_a_slow_attempt_gets_a_spare_slot_and_the_first_to_finish_wins():
    world, scheduler = begun(stage("scan", Splits(2), Route("out")))
    slow, quick = start(scheduler, 0), start(scheduler, 0)
    finish(world, scheduler, quick, 1)
    assert scheduler.launch(2.9) is None
    backup = start(scheduler, 3.1)
    assert backup.attempt.task == 0 and scheduler.launch(99) is None
    finish(world, scheduler, backup, 4)
    assert scheduler.outbox.cancels == [slow.attempt.name]
    finish(world, scheduler, slow, 5)
    assert scheduler.finished and backup.attempt.name in scheduler.parts("out")[0].files[0]


def test_a_task_with_more_to_do_is_late_only_for_its_size_or_if_it_stalls(monkeypatch):
    monkeypatch.setattr(Splits, "weight", lambda self, piece: 1 if piece[0] else 10)
    for stalls in (False, True):
        world, scheduler = begun(stage("scan", Splits(2), Route("out")))
        heavy, light = start(scheduler, 0), start(scheduler, 0)
        finish(world, scheduler, light, 1)
        assert scheduler.launch(29) is None
        if stalls:
            scheduler.stalled(heavy.attempt.name)
        assert scheduler.launch(29 if stalls else 31).attempt.task == 0


def test_only_a_stalled_attempt_jumps_the_queue():
    world, scheduler = begun(stage("scan", Splits(9), Route("out")))
    slow, quick = start(scheduler, 0), start(scheduler, 0)
    finish(world, scheduler, quick, 1)
    assert scheduler.launch(10).attempt.task == 2
    scheduler.stalled(slow.attempt.name)
    assert scheduler.launch(10).attempt.task == 0


def test_a_task_without_peers_gets_a_backup_only_if_it_stalls():
    _, scheduler = begun(stage("scan", Splits(1), Route("out")))
    only = start(scheduler, 0)
    assert scheduler.launch(1000) is None
    scheduler.stalled(only.attempt.name)
    assert scheduler.launch(1000).attempt.task == 0


def test_the_log_does_not_grow_with_maps_times_reducers(tmp_path):
    sizes = {}
    for reducers in (2, 1000):
        (work := tmp_path / str(reducers)).mkdir()
        assert schedule(1000, reducers, 50, str(work)).ledger.tasks["run"] == 1000 + reducers
        sizes[reducers] = (work / "events.jsonl").stat().st_size
    assert sizes[1000] < 2.5 * sizes[2]
