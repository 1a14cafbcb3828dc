"""The settings that a run chooses for itself."""

import os

import pytest

from mrflow.runtime.core.errors import UsageError
from mrflow.runtime.driver.options import Options
from mrflow.runtime.driver.placement import Placement
from mrflow.runtime.executors import machine, sizing
from mrflow.runtime.executors.sizing import MB
from tests.support.scripts import rows, write

GB = 1024 * MB


@pytest.mark.parametrize("memory", [250 * MB, 400 * MB, 750 * MB, 2 * GB, 64 * GB])
@pytest.mark.parametrize("processors", [1, 2, 64])
def test_all_processes_fit_the_budget(memory, processors):
    workers, task, reserve = sizing.budget(None, memory, processors, 128 * GB)
    assert workers <= processors and task >= 96 * MB
    assert sizing.idle_bytes(workers) + max(1, workers) * (task + reserve) <= memory


def test_by_default_tasks_get_only_what_makes_them_faster():
    workers, task, reserve = sizing.budget(None, None, 2, 24 * GB)
    assert workers == 2 and sizing.idle_bytes(2) + 2 * task < 10**9
    assert reserve > 7 * GB


@pytest.mark.parametrize(("memory", "milliseconds"), [(None, 5000), ("750MB", 1000)])
def test_workers_keep_freed_memory_longer_only_with_some_to_spare(
    memory, milliseconds, monkeypatch
):
    def allocator(_: int) -> str:
        return os.environ["_RJEM_MALLOC_CONF"]

    monkeypatch.setattr(machine, "memory", lambda: 24 * GB)
    script = "a = FOREACH (VALUES (1)) GENERATE allocator($0);"
    [(settings,)] = rows(script, functions={"allocator": allocator}, workers=1, memory=memory)
    assert settings.rpartition("dirty_decay_ms:")[2].split(",")[0] == str(milliseconds)


def test_the_smallest_budget_is_a_byte():
    assert sizing.budget(3, 1, 2, GB) == (3, 1, 0)
    assert sizing.budget(None, 1, 2, GB) == (0, 1, 0)


def test_one_worker_takes_larger_splits_of_a_large_input_too():
    sizes = [sizing.split_size(size, 1) for size in (40 * MB, 2 * GB, 4 * GB, 100 * GB)]
    assert sizes == [32 * MB, 256 * MB, 256 * MB, 256 * MB]


@pytest.mark.parametrize("size", [40 * MB, 333 * MB, 7_500 * MB, 10**13])
@pytest.mark.parametrize("slots", [2, 3, 8])
def test_splits_come_in_whole_waves_and_partitions_stay_small(size, slots):
    split = sizing.split_size(size, slots)
    assert split <= 256 * MB and -(-size // split) % slots == 0
    count = sizing.partitions(size, split, slots, 288 * MB)
    assert slots <= count <= 512 and (count == 512 or size / count <= 12 * MB)


def test_small_inputs_run_inline_unless_they_can_time_out():
    assert Placement(Options()).executor(MB, None).name == "inline"
    assert Placement(Options(workers=0)).executor(GB, None).name == "inline"
    placement = Placement(Options(task_timeout=5))
    try:
        assert placement.executor(0, None).name == "processes"
    finally:
        placement.close()


def test_limits_of_a_cgroup_and_of_those_above_it(folder):
    write(
        {
            "proc/self/cgroup": "0::/jobs/mine\n",
            "sys/fs/cgroup/jobs/memory.max": "300000000\n",
            "sys/fs/cgroup/jobs/cpu.max": "50000 100000\n",
            "sys/fs/cgroup/jobs/mine/memory.max": "max\n",
            "sys/fs/cgroup/jobs/mine/cpu.max": "max 100000\n",
        }
    )
    assert (machine.memory(str(folder)), machine.processors(str(folder))) == (300_000_000, 1)


def test_limits_of_a_version_1_cgroup_seen_from_a_container(folder):
    write(
        {
            "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "200000000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        }
    )
    assert (machine.memory(str(folder)), machine.processors(str(folder))) == (200_000_000, 1)


def test_a_folder_in_memory_is_recognized(folder):
    write({"proc/self/mounts": "/dev/vda / ext4 rw 0 0\ntmpfs /scratch tmpfs rw 0 0\n"})
    assert machine.is_in_memory("/scratch/a", str(folder))
    assert not machine.is_in_memory("/scratchy", str(folder))


@pytest.mark.parametrize(
    "options",
    [
        Options(workers=-1),
        Options(workers=10**6),
        Options(memory=0),
        Options(split_size=1.5),
        Options(task_timeout=float("nan")),
        Options(task_timeout=1, workers=0),
    ],
)
def test_nonsense_is_refused(options):
    with pytest.raises(UsageError):
        options.check()
