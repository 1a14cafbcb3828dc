"""How much memory and how many processors this process may use, inside a container too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress


def memory(root: str = "/") -> int:
    found = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for folder in _cgroups("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            found = min([found, *_numbers(folder, name)])
    return found


def processors(root: str = "/") -> int:
    found = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for folder in _cgroups("cpu", root):
        version_1 = _numbers(folder, "cpu.cfs_quota_us") + _numbers(folder, "cpu.cfs_period_us")
        match _numbers(folder, "cpu.max") or version_1:
            case [quota, period]:
                found = min(found, math.ceil(quota / period))
    return max(1, found)


def is_in_memory(folder: str, root: str = "/") -> bool:
    """Whether its files take up memory, as those in /tmp do on many systems."""
    path, mounts = os.path.realpath(folder) + "/", []
    for line in _lines(os.path.join(root, "proc/self/mounts")):
        _, point, kind, *_ = line.split()
        if path.startswith(point.rstrip("/") + "/"):
            mounts.append((point, kind))
    return bool(mounts) and sorted(mounts, key=lambda m: len(m[0]))[-1][1] in ("tmpfs", "ramfs")


def _cgroups(controller: str, root: str) -> Iterator[str]:
    """The folder of this process's group and of each above it, since any may set a limit."""
    for line in _lines(os.path.join(root, "proc/self/cgroup")):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            names = [name for name in path.split("/") if name]
            for depth in range(len(names) + 1):
                yield os.path.join(root, "sys/fs/cgroup", controllers, *names[:depth])


def _numbers(folder: str, name: str) -> list[int]:
    """No limit is spelled `max` or -1, and is left out."""
    words = " ".join(_lines(os.path.join(folder, name))).split()
    return [int(word) for word in words if word.isdigit()]


def _lines(path: str) -> list[str]:
    with suppress(OSError), open(path, "rb") as file:
        return [os.fsdecode(line) for line in file.read().splitlines()]
    return []
