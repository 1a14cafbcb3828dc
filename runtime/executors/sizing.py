"""Shares out the memory budget, and sizes splits and partitions from the input."""

from typing import NamedTuple

MB = 1 << 20

INLINE_BYTES = 16 * MB  # Less input than this is done before a worker could start.
UNKNOWN_BYTES = 256 * MB  # Assumed of an input that cannot tell its size.

_DRIVER_BYTES = 130 * MB
_IDLE_WORKER_BYTES = 85 * MB
_LEAST_TASK_BYTES = 96 * MB  # With less, fewer workers are faster than more.
_USEFUL_TASK_BYTES = 288 * MB  # With more, a task is no faster: its rows no longer fit the cache.

_LEAST_SPLIT, _LONE_SPLIT, _LARGEST_SPLIT = 1 * MB, 32 * MB, 256 * MB
_FEWEST_WAVES = 4
_PARTITION_BYTES = 12 * MB
_MOST_PARTITIONS = 512  # Beyond this, what a map writes for each is too small to be efficient.


class Budget(NamedTuple):
    workers: int  # For an input that is not small. It is 0 if none fit, or none are wanted.
    task: int  # Bytes that a task works with.
    reserve: int  # The rest of its share.

    @property
    def roomy(self) -> bool:
        """Whether a worker can afford to keep what it has freed for a while."""
        return self.reserve >= self.task


def budget(workers: int | None, memory: int | None, processors: int, machine: int) -> Budget:
    """The first two are the user's. The default memory leaves a third of the machine free."""
    total = memory or machine * 2 // 3
    if workers is None:
        fitting = (total - _DRIVER_BYTES) // (_IDLE_WORKER_BYTES + _LEAST_TASK_BYTES)
        workers = max(0, min(processors, fitting))
    tasks = max(1, workers)
    # A budget that idle processes alone would use up still gives each task something to work with.
    share = max(total - idle_bytes(workers), total // 8, tasks) // tasks
    task = share if memory else min(share, _USEFUL_TASK_BYTES)
    return Budget(workers, task, share - task)


def idle_bytes(workers: int) -> int:
    return _DRIVER_BYTES + workers * _IDLE_WORKER_BYTES


def split_size(input_bytes: int, slots: int) -> int:
    """Equal splits in whole waves, enough of them that the last leaves no slot idle for long.

    Otherwise they are as large as may be, since each task's combiner starts with no keys.
    """
    per_slot = _ceil(input_bytes, slots)
    waves = max(_FEWEST_WAVES, _ceil(per_slot, _LARGEST_SPLIT))
    return max(_LONE_SPLIT if slots == 1 else _LEAST_SPLIT, _ceil(per_slot, waves))


def partitions(input_bytes: int, split: int, slots: int, task_memory: int) -> int:
    """Small ones are merged later, so too many cost little. Reducers split large ones again."""
    size = max(MB, min(_PARTITION_BYTES, task_memory // 16))
    count = min(_ceil(input_bytes, size), _MOST_PARTITIONS)
    # A small input may grow on its way to the shuffle, and every slot should then get some of it.
    spread = 4 * slots if slots > 1 else min(4, _ceil(input_bytes, split))
    return max(1, count, spread)


def _ceil(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
