"""Where runs keep their files, the list of past runs, and the removal of what they left.

A local work folder holds its run's log, so the folder alone is enough to resume from. The history
folder has a link to that log, and gets the log itself when the work folder is removed.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

from mrflow.runtime.core.errors import UsageError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.events.log import LogWriter, is_locked, last_event, read_log
from mrflow.runtime.events.types import RunEnded, RunStarted
from mrflow.runtime.executors import machine
from mrflow.runtime.fs import storage

_LOG = "events.jsonl"
_WORK = re.compile(r"mrflow-\d{8}-\d{6}-[0-9a-f]{8}")
_SECONDS_TO_START = 60  # A folder without a log is not touched until it is this old.


class PastRun(NamedTuple):
    id: str
    script: str
    started: float
    ended: float | None
    status: str  # "running", "succeeded", "failed", "interrupted" or "killed".
    log: str
    work: str
    identity: str
    folder: str


def history_folder() -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.abspath(
        os.path.join(os.environ.get("MRFLOW_HOME") or os.path.join(state, "mrflow"), "runs")
    )


def work_root(work_dir: str | None) -> str:
    if work_dir is not None:
        return storage.absolute(os.fspath(work_dir))
    folder = tempfile.gettempdir()
    chosen = "TMPDIR" in os.environ
    if not chosen and machine.is_in_memory(folder) and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return folder


def create(root: str) -> tuple[str, str, str]:
    """A new run's id, its work folder and the path for its log."""
    run = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"
    work, entry = storage.join(root, f"mrflow-{run}"), _entry(run)
    if storage.is_url(work):
        os.makedirs(history_folder(), 0o700, exist_ok=True)
        return run, work, entry
    os.makedirs(root, exist_ok=True)
    os.mkdir(work, 0o700)
    log = os.path.join(work, _LOG)
    with suppress(OSError):  # A run does not need a home folder that it can write to.
        os.makedirs(history_folder(), 0o700, exist_ok=True)
        os.symlink(log, entry)
    return run, work, log


def retire(run: str, work: str, log: str) -> str:
    """Removes a work folder, and what its run staged elsewhere. Returns where the log now is."""
    from mrflow.runtime.io.outputs.staging import discard

    entry = _entry(run)
    discard(work)
    with suppress(OSError):
        if log != entry:
            os.replace(shutil.move(log, f"{entry}.new"), entry)
        _forget_oldest()
    storage.remove(work)
    return entry


def past_runs(work_dir: str | None = None) -> list[PastRun]:
    """Newest first: those of this user's history, and any others with a folder in `work_dir`."""
    logs = [entry.path for entry in _scan(history_folder()) if entry.name.endswith(".jsonl")]
    logs += [os.path.join(folder, _LOG) for folder in _work_folders(work_dir)]
    found = {run.id: run for log in logs if (run := _past_run(log))}
    return sorted(found.values(), key=lambda run: run.started, reverse=True)


def find_run(prefix: str | None = None, work_dir: str | None = None) -> PastRun:
    """The latest run whose id starts or ends with this text."""
    for run in past_runs(work_dir):
        if prefix is None or run.id.startswith(prefix) or run.id.endswith(prefix):
            return run
    if prefix is None:
        raise UsageError("there are no past runs")
    raise UsageError(f"there is no run {prefix}", "`mrflow runs` lists them")


def resumable_run(script: str, identity: str, work_dir: str | None) -> PastRun | None:
    """The latest unfinished run of this script from this folder, with the same text if any has."""
    same: list[PastRun] = []
    others: list[PastRun] = []
    for run in _runs_in(work_dir):
        if (run.script, run.folder) != (script, os.getcwd()):
            continue
        if run.status != "succeeded" and not _has_work(run):
            continue
        if run.identity == identity:
            same.append(run)
        elif run.status != "running":
            others.append(run)
    latest = next(iter(same or others), None)
    return None if latest is None or latest.status == "succeeded" else latest


def clean(work_dir: str | None = None) -> list[PastRun]:
    """Removes the work folder of every run that is not running, or of those in `work_dir`."""
    removed = []
    for run in _runs_in(work_dir):
        if run.status == "running" or not _has_work(run):
            continue
        with suppress(BlockingIOError):
            lock = LogWriter(run.log)
            try:
                retire(run.id, run.work, run.log)
            finally:
                lock.close()
            removed.append(run)
    for folder in _work_folders(work_dir):
        log = os.path.join(folder, _LOG)
        with suppress(FileNotFoundError):
            old = time.time() - os.stat(folder).st_mtime > _SECONDS_TO_START
            if old and not (os.path.exists(log) and is_locked(log)):
                storage.remove(folder)
    return removed


def _runs_in(work_dir: str | None) -> list[PastRun]:
    """Those with a folder there, or all. They get its URL's password, which no log has."""
    runs = [run for run in past_runs(work_dir) if _WORK.fullmatch(storage.name(run.work))]
    if work_dir is None:
        return runs
    root = work_root(work_dir)
    moved = [run._replace(work=storage.join(root, storage.name(run.work))) for run in runs]
    return [new for new, old in zip(moved, runs, strict=True) if _same_place(new.work, old.work)]


def _same_place(given: str, logged: str) -> bool:
    if storage.is_url(given):
        return storage.redacted(given) == logged
    return os.path.realpath(given) == os.path.realpath(logged)


def _entry(run: str) -> str:
    return os.path.join(history_folder(), f"{run}.jsonl")


def _has_work(run: PastRun) -> bool:
    if storage.is_url(run.work) and run.status == "succeeded":
        return False
    return storage.stat(run.work) is not None


def _scan(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _work_folders(work_dir: str | None) -> list[str]:
    named = (entry.path for entry in _scan(work_root(work_dir)) if _WORK.fullmatch(entry.name))
    return list(filter(_is_own, named))


def _is_own(path: str) -> bool:
    """A resume unpickles its log, so one that another user has put in /tmp must never be read."""
    with suppress(OSError):
        return os.lstat(path).st_uid == os.getuid()
    return False


def _past_run(log: str) -> PastRun | None:
    with suppress(OSError, UsageError):
        log = os.readlink(log) if os.path.islink(log) else log
        if not _is_own(os.path.dirname(log)):
            return None
        match next(read_log(log), None):
            case (started, RunStarted() as first):
                ended, status = None, "killed"
                if is_locked(log):
                    status = "running"
                elif (last := last_event(log)) and isinstance(last[1], RunEnded):
                    ended, status = last[0], last[1].status
                whose = (first.work, first.identity, first.folder)
                return PastRun(first.run, first.script, started, ended, status, log, *whose)
    return None


def _forget_oldest() -> None:
    """A link to a log that is still in its work folder stays, so that `clean` finds the folder."""
    entries = _scan(history_folder())
    entries.sort(key=lambda entry: entry.stat(follow_symlinks=False).st_mtime_ns)
    for entry in entries[: -thresholds.kept_runs]:
        if not os.path.exists(entry.path) or not (entry.is_symlink() or is_locked(entry.path)):
            os.unlink(entry.path)
