"""The events of a run with many tasks, made by repeating those of a small one."""

import random

from mrflow.runtime.events import types as events


def enlarged(small, tasks, workers=16):
    """Each stage gets `tasks`. Every 1,000th task fails once, and its last has a backup."""
    chance, found = random.Random(1), []
    now = small[0][0]
    winners = {event.stage: event for _, event in small if isinstance(event, events.TaskDone)}
    for _, event in small:
        if isinstance(event, events.StagePlanned):
            found.append((now, event._replace(tasks=tasks)))
            timed = _stage(winners[event.stage], tasks, [now] * workers, chance)
            found += sorted(timed, key=lambda pair: pair[0])
            now = found[-1][0]
        elif isinstance(event, events.StageDone):
            sizes = [round(chance.gauss(4e6, 4e5)) * (9 if n == 300 else 1) for n in range(512)]
            partitions = dict.fromkeys(event.partition_bytes, sizes)
            found.append((now, event._replace(tasks=tasks, partition_bytes=partitions)))
        elif not isinstance(event, events.AttemptStarted | events.AttemptEnded | events.TaskDone):
            found.append((now, event))
    return found


def _stage(winner, tasks, free, chance):
    def attempt(task, status, seconds, backup=False, retry=False):
        worker = free.index(min(free))
        name, start = f"{winner.stage}-{task}-{status}", free[worker]
        free[worker] = end = start + seconds
        error = "the disk is full" if status == "failed" else None
        yield start, events.AttemptStarted(name, winner.stage, task, f"w{worker}", backup, retry)
        yield end, events.AttemptEnded(name, status, seconds, error, {})
        if status == "succeeded":
            yield end, winner._replace(task=task, attempt=name)

    for task in range(tasks):
        fails, straggles = task % 1000 == 500, task == tasks - 1
        if fails or straggles:
            yield from attempt(task, *(("failed", 0.5) if fails else ("superseded", 20)))
        yield from attempt(task, "succeeded", chance.uniform(0.5, 1.5), straggles, fails)
