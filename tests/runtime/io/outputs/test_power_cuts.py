"""Cuts a recorded trace of file operations at every point, as a power cut would.

In the model, a file's bytes and a folder's names last only once they are synced, while any rename
or removal may reach the device at once.
"""

import os
from pathlib import Path

import pytest

from mrflow.runtime.fs import durability
from mrflow.runtime.io.outputs import publishing
from tests.support.outputs import numbers, store


def contents(path):
    """What each file and folder at or below a path holds, by inode."""
    if not path.exists():
        return None
    return {each.stat().st_ino: held(each) for each in (path, *path.rglob("*"))}


def held(path):
    return {e.name: e.stat().st_ino for e in path.iterdir()} if path.is_dir() else path.read_bytes()


def traced(target, patch, action):
    """After each operation: what is at the target, what is synced, and the inodes that exist."""
    synced, trace = {}, []

    def record(name):
        original = getattr(os, name)

        def operation(*arguments, **keywords):
            result = original(*arguments, **keywords)
            if name == "fsync":
                path = Path(os.readlink(f"/proc/self/fd/{arguments[0]}"))
                synced[path.stat().st_ino] = held(path)
            trace.append((name, contents(target), dict(synced)))
            return result

        patch.setattr(os, name, operation)

    patch.setattr(durability, "sync_all", lambda paths: list(map(durability.sync, paths)))
    for name in ("fsync", "rename", "replace", "unlink", "rmdir", "link", "open"):
        record(name)
    action()
    return trace


@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="names a descriptor through /proc")
@pytest.mark.parametrize("exchange", [True, False], ids=["exchange", "two renames"])
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out"])
def test_the_old_output_or_the_new_is_whole_at_every_point(name, exchange, folder, monkeypatch):
    target = folder / name
    store(target, numbers(range(5)))
    old = contents(target)
    if not exchange:
        monkeypatch.setattr(publishing, "_exchange", lambda one, other: False)
    with monkeypatch.context() as patch:
        trace = traced(target, patch, lambda: store(target, numbers(range(9)), overwrite=True))
    new, has_moved = contents(target), False
    for operation, now, synced in trace:
        named = synced.get(folder.stat().st_ino, {}).get(name) == target.stat().st_ino
        has_moved |= now != old
        assert now in (old, new) or (now is None and not exchange)
        if has_moved:
            assert new.items() <= synced.items(), "the name changed before the bytes were synced"
        if has_moved and operation in ("unlink", "rmdir"):
            assert named, "something was removed before the new name was synced"
    assert has_moved and named


def test_parts_from_before_a_restart_are_not_trusted(folder, monkeypatch):
    from mrflow.runtime.io.outputs.staging import Staging

    staging = Staging(str(folder / "out"), "key", "run", str(folder / "work"))
    for boot, survives in (("one", False), ("one", True), ("two", False)):
        monkeypatch.setattr(durability, "boot_id", lambda boot=boot: boot)
        staging.prepare()
        assert Path(staging.folder, "part").exists() == survives
        Path(staging.folder, "part").touch()
