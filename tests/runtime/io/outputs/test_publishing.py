"""A target changes whole or not at all, whatever happens to attempts and runs on the way."""

import errno
import os
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import fsspec
import pytest

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.fs import locks, storage
from mrflow.runtime.io.outputs import joining, publishing, staging
from mrflow.runtime.io.storers import open_output
from tests.support.inputs import load, read
from tests.support.outputs import numbers, store, write_part
from tests.support.scripts import write

SCHEMA, _ = numbers([])
LOCAL = ["out.csv", "out.parquet", "out"]
REMOTE = ["memory://bucket/out.csv", "memory://bucket/out"]


class Crash(BaseException):
    pass


@pytest.fixture(autouse=True)
def work(folder, tmp_path_factory):
    yield str(tmp_path_factory.mktemp("work"))
    storage.remove("memory://bucket")


def stored(target):
    return [n for (n,) in read(load(target)).rows]


def claimed(target, work, overwrite=False, run="run"):
    output = open_output(target, SCHEMA)
    output.claim(run, work, overwrite)
    return output


def parts_of(output, work, *lists, name="a"):
    return [
        write_part(output, "run", work, f"{name}{n}", numbers(v)[1]) for n, v in enumerate(lists)
    ]


def everything(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("target", LOCAL + REMOTE)
def test_a_target_that_exists_is_refused_unless_it_is_to_be_overwritten(target):
    store(target, numbers(range(20)))
    with pytest.raises(RunError, match="exists already"):
        store(target, numbers([1]))
    assert stored(target) == list(range(20))
    store(target, numbers(range(5)), overwrite=True)
    assert stored(target) == list(range(5))
    assert len(storage.children(storage.parent(target))) == 1


def test_overwriting_leaves_no_old_part(folder):
    store("out", numbers(range(10)), rows=1)
    store("out", numbers(range(3)), rows=1, overwrite=True)
    assert sorted(os.listdir("out")) == ["_SUCCESS", *(f"part-0000{n}.parquet" for n in range(3))]


def test_a_folder_of_parts_and_an_empty_file_give_way_to_the_other_kind():
    write({"out.csv/part-00000": "", "out": ""})
    for target in ("out.csv", "out"):
        store(target, numbers([1]), overwrite=True)
        assert stored(target) == [1]


def test_a_link_is_written_through_and_a_mode_is_kept(folder):
    write({"real.csv": "n\n9\n"})
    os.chmod("real.csv", 0o600)
    os.symlink("real.csv", "link.csv")
    store("link.csv", numbers([1]), overwrite=True)
    assert os.path.islink("link.csv")
    assert (stored("real.csv"), os.stat("real.csv").st_mode & 0o777) == ([1], 0o600)


@pytest.mark.parametrize("target", [".", "..", "~"])
def test_the_current_and_home_folders_are_never_replaced(target, work, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder / "home"))
    with pytest.raises(RunError, match="is or holds"):
        claimed(target, work, overwrite=True)


def test_one_target_cannot_be_inside_another(work):
    outer = claimed("out", work)
    with pytest.raises(RunError, match="one is inside the other"):
        claimed("out/inner.csv", work)
    outer.release("run", work, False)


@pytest.mark.parametrize("target", LOCAL + REMOTE)
def test_two_live_runs_cannot_share_a_target(target, work):
    first = claimed(target, work, run="first")
    with pytest.raises(RunError, match="another run is writing"):
        store(target, numbers([1]), overwrite=True)
    first.release("first", work, False)
    store(target, numbers([1]))


def test_a_killed_run_holds_nothing(folder):
    lock = f".mrflow-{staging.digest('out.csv')}.lock"
    holder = f"import fcntl; fcntl.flock(f := open('{lock}', 'w'), fcntl.LOCK_EX); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", holder], **pipes) as process:
        process.stdout.readline()
        with pytest.raises(RunError, match="another run"):
            store("out.csv", numbers([1]))
        process.kill()
    store("out.csv", numbers([1]))
    assert everything(folder) == ["out.csv"]


def test_a_lease_lapses(monkeypatch):
    dead = locks.Lease("memory://bucket/lock", "dead")
    now = locks.time.time()
    monkeypatch.setattr(locks.time, "time", lambda: now + locks.LEASE_SECONDS + 1)
    locks.Lease("memory://bucket/lock", "next").release()
    dead.release()
    assert storage.children("memory://bucket/lock") == []


@pytest.mark.parametrize("keep_parts", [False, True])
def test_a_run_that_fails_leaves_nothing_beside_the_target(folder, work, keep_parts):
    output = claimed("new/deep/out.csv", work)
    parts_of(output, work, [1])
    output.release("run", work, keep_parts)
    assert everything(folder) == []


@pytest.mark.parametrize("target", LOCAL + REMOTE)
def test_attempts_that_lost_change_nothing(target, work):
    output = claimed(target, work)
    paused = output.writer("run", work, "paused")
    paused.write(numbers([7])[1])
    parts_of(output, work, [1, 2], name="unreported")
    output.publish("run", work, parts_of(output, work, [1, 2], [3]))
    output.release("run", work, False)
    paused.write(numbers([8])[1])
    paused.close()
    assert stored(target) == [1, 2, 3]


def test_a_target_that_appears_during_the_run_is_not_replaced(work):
    output = claimed("out.csv", work)
    write({"out.csv": "n\n9\n"})
    with pytest.raises(RunError, match="exists already"):
        output.publish("run", work, parts_of(output, work, [1]))
    output.release("run", work, False)
    assert stored("out.csv") == [9]


def test_a_part_that_was_cut_short_is_not_published(work):
    output = claimed("out.csv", work)
    parts = parts_of(output, work, [1], [2, 3])
    os.truncate(parts[1].files[0], 4)
    with pytest.raises(RunError, match="missing or cut short"):
        output.publish("run", work, parts)
    output.release("run", work, False)
    assert not os.path.exists("out.csv")


def crash_at(patch, step):
    """Fails the step-th change to any file system, and all after it."""
    calls = count()
    memory = type(fsspec.filesystem("memory"))
    changes = [
        (os, n)
        for n in ("rename", "replace", "link", "mkdir", "unlink", "truncate", "copy_file_range")
    ]
    changes += [(memory, n) for n in ("pipe_file", "cp_file", "rm")]
    for owner, name in changes:
        if original := getattr(owner, name, None):

            def change(*arguments, original=original, **keywords):
                if next(calls) >= step:
                    raise Crash
                return original(*arguments, **keywords)

            patch.setattr(owner, name, change)


@pytest.mark.parametrize("exchange", [True, False], ids=["exchange", "two renames"])
@pytest.mark.parametrize("old", [None, [9, 9, 9]], ids=["new", "overwrite"])
@pytest.mark.parametrize("target", LOCAL + REMOTE)
def test_publishing_survives_a_crash_at_each_step(target, old, exchange, work, monkeypatch):
    monkeypatch.setattr(thresholds, "kernel_copy_bytes", 0)
    if not exchange:
        monkeypatch.setattr(publishing, "_exchange", lambda one, other: False)
    for step in count():
        storage.remove(target)
        os.mkdir(own := f"{work}/{step}")
        if old:
            store(target, numbers(old))
        output = claimed(target, own, overwrite=bool(old))
        parts, finished = parts_of(output, own, [1], [], [2], [3]), False
        with monkeypatch.context() as patch, suppress(Crash):
            crash_at(patch, step)
            output.publish("run", own, parts)
            finished = True
        output.release("run", own, keep_parts=True)
        try:
            assert stored(target) in (old, [1, 2, 3])
        except BindError:  # There is nothing to load, or it says that it is not whole.
            assert not old
        output = claimed(target, own, overwrite=bool(old))
        output.publish("run", own, parts)
        output.release("run", own, keep_parts=False)
        assert stored(target) == [1, 2, 3]
        if finished:
            break
    assert step > 2


@pytest.mark.parametrize("target", ["out.csv", "out.json", "out.parquet"])
def test_a_join_that_stopped_at_any_byte_goes_on_from_there(target, work, monkeypatch):
    finish = joining.finish
    store(f"expected.{target}", numbers([1, 2, 3]), rows=1)
    expected = Path(f"expected.{target}").read_bytes()
    for size in range(0, len(expected), 1 + len(expected) // 20):

        def stop(segments, whole, size=size):
            begun = os.path.getsize(whole)
            finish(segments, whole)
            os.truncate(whole, max(size, begun))
            raise Crash

        output = claimed(target, work, overwrite=True)
        parts = parts_of(output, work, [1], [2], [3], name=f"{size}-")
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(joining, "finish", stop)
            output.publish("run", work, parts)
        output.publish("run", work, parts)
        output.release("run", work, False)
        assert Path(target).read_bytes() == expected


def test_publishing_other_parts_does_not_write_into_the_live_target(work):
    output = claimed("out.csv", work)
    first, second, third = parts_of(output, work, [1], [2], [3])
    output.publish("run", work, [first, second])
    with open("out.csv") as reader:
        output.publish("run", work, [first, third])
        assert reader.read() == "n\n1\n2\n"
    output.release("run", work, False)
    assert stored("out.csv") == [1, 3]


@pytest.mark.parametrize("target", LOCAL)
def test_another_file_system_without_links_or_kernel_copies(folder, work, monkeypatch, target):
    def refuse(*arguments):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    rename = os.rename
    monkeypatch.setattr(os, "rename", lambda a, b: refuse() if a.startswith(work) else rename(a, b))
    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "copy_file_range", refuse, raising=False)
    output = claimed(target, work)
    parts = parts_of(output, work, [1], [2])
    assert Path(parts[0].files[0]).parent.stat().st_mode & 0o077 == 0
    output.publish("run", work, parts)
    output.release("run", work, keep_parts=True)
    assert stored(target) == [1, 2] and len(os.listdir()) == 2
    staging.discard(work)
    assert os.listdir() == [target]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_keeps_its_error_number():
    storer = open_output("out.csv", SCHEMA, options={"header": False}).storer
    with open("/dev/full", "wb") as file, pytest.raises(OSError) as caught:
        storer.open(file).write(numbers(range(100_000))[1])
    assert caught.value.errno == errno.ENOSPC


def test_standard_output_and_devices_are_streams(capfdbinary):
    store("-", numbers(range(3)))
    store(os.devnull, numbers(range(3)), "jsonl")
    assert capfdbinary.readouterr().out == b"n\n0\n1\n2\n"
    assert not os.path.isfile(os.devnull)


def test_a_password_is_not_shown():
    output = open_output("ftp://me:secret@host/out.csv?token=secret", SCHEMA)
    assert "secret" not in str(output) + repr(output)
