"""Runs one attempt: a piece of the source is pushed through the pipeline, batch by batch."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from mrflow.runtime.core import user_errors
from mrflow.runtime.core.counters import Tally, calls_under_way, tallying
from mrflow.runtime.core.errors import Error
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, Locate, Place
from mrflow.runtime.events.types import SOURCE, AttemptProgress
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.failures import explained
from mrflow.runtime.fs.work_folder import bad_records_file, shuffle_folder
from mrflow.runtime.operators.wiring import open_pipeline
from mrflow.runtime.shuffle.context import Attempt, Context, Measurements, Outcome, Settings
from mrflow.runtime.shuffle.job import Stage
from mrflow.runtime.shuffle.record_sizes import RecordSizeMeter
from mrflow.runtime.shuffle.remote import Cache, caching
from mrflow.runtime.udf import hosting

_FEW_ROWS = 8
_running: dict[str, tuple[Context, Tally]] = {}


class Memo:
    """What a process keeps from one attempt of a stage for the next, such as a broadcast table."""

    def __init__(self) -> None:
        self._stage: Stage | None = None
        self._listings: object = None
        self._kept: dict[object, Any] = {}
        self._instances: dict[str, dict[str, Any]] = {}

    def instances(self, placement: str) -> dict[str, Any]:
        """Of the user's classes. They last from run to run, as long as the session does."""
        self._instances = {placement: self._instances.get(placement, {})}
        return self._instances[placement]

    def of(self, stage: Stage, attempt: Attempt) -> dict[object, Any]:
        if stage is not self._stage or attempt.listings != self._listings:
            self._stage, self._listings, self._kept = stage, attempt.listings, {}
        return self._kept


def progress() -> AttemptProgress | None:
    """Of the attempt that this process is running. Any thread may ask."""
    for context, tally in list(_running.values()):
        measured = context.measurements
        bad = sum(list(context.bad.causes.values()))
        read = min(tally.bytes_read, measured.input_bytes)
        return AttemptProgress(
            context.attempt.name, measured.source_records, read, calls_under_way(), bad
        )
    return None


def run_attempt(stage: Stage, attempt: Attempt, settings: Settings, memo: Memo) -> Outcome:
    """A failure comes back in the outcome as an `Error`. Only an interrupt is raised."""
    started = time.process_time()
    kept = bad_records_file(settings.work, attempt.name) if settings.keep_bad_records else None
    bad, tally = BadRecords(settings.max_bad_records, kept), Tally(task=attempt.task)
    # What a sample meets is met again, and counted, when the rows are read in full.
    counts = stage.phase != "sample"
    scratch = scratch_folder(settings, attempt.name)
    context = Context(settings, attempt, bad if counts else BadRecords.ignored(), scratch)
    context.memo = memo.of(stage, attempt)
    error = None
    _running[attempt.name] = context, tally
    together = min(settings.slots, attempt.siblings)
    hosted = hosting.host(
        hosting.Hosting(memo.instances(settings.placement), together, settings.cache)
    )
    try:
        with (
            _hosted(context),
            _isolation(attempt),
            tallying(tally if counts else Tally()),
            closing(bad),
        ):
            head = open_pipeline(stage.pipeline, context)
            meter = RecordSizeMeter(context.measurements.largest, SOURCE)
            batches = stage.source.batches(attempt.piece, context)
            paced = stage.ends_early and not stage.repeatable
            for batch in _paced(batches, stage.enough or _FEW_ROWS) if paced else batches:
                meter.see(batch.frame, batch.dictionaries)
                context.measurements.source_records += batch.frame.height
                head.push(batch)
                if head.satisfied:
                    break
            head.finish()
    except KeyboardInterrupt:
        raise
    except BaseException as failure:  # A panic in Polars is not an `Exception`.
        error = explained(failure, settings.work)
        user_errors.attach(error)
        _remove_files(context)
    finally:
        del _running[attempt.name]
        hosting.leave(hosted)
        user_errors.forget()
        shutil.rmtree(scratch, ignore_errors=True)
    context.measurements.cpu_seconds = time.process_time() - started
    written = {} if error else context.written
    return Outcome(
        error, context.boundary, written, context.parts, bad, tally, context.measurements
    )


def _paced(batches: Iterator[Batch], wanted: int) -> Iterator[Batch]:
    """Small ones first, so that few rows go through a function if only few are wanted."""
    given = 0
    for batch in batches:
        start = 0
        while start < batch.frame.height:
            frame = batch.frame.slice(start, max(wanted, given // 2))
            yield Batch(frame, partial(_shifted, batch.locate, start), batch.dictionaries)
            start, given = start + frame.height, given + frame.height


def _shifted(locate: Locate, start: int, row: int) -> Place:
    return locate(start + row)


def not_run(error: Error) -> Outcome:
    """The outcome of an attempt that could not begin."""
    return Outcome(error, None, {}, {}, BadRecords(0, None), Tally(), Measurements())


def scratch_folder(settings: Settings, attempt: str) -> str:
    local = tempfile.gettempdir() if storage.is_url(settings.work) else settings.work
    local = settings.host.local if settings.host else local
    return storage.join(local, f"spill-{settings.run}-{attempt}")


@contextmanager
def _hosted(context: Context) -> Iterator[None]:
    """Goes to the driver's current folder and, on a cluster, reads through the host's cache."""
    host, attempt, measured = context.settings.host, context.attempt, context.measurements
    if host is not None:
        os.chdir(host.current)
    elif context.settings.current is not None:
        os.chdir(context.settings.current)
    if host is None or not storage.is_url(context.settings.work):
        yield
        return
    listings = {name: listing.path for name, listing in attempt.listings.items()}
    cache = Cache(os.path.join(host.local, "cache"), listings, attempt.cached)
    with caching(cache):
        yield
    measured.local_bytes, measured.remote_bytes = cache.local_bytes, cache.remote_bytes


def _isolation(attempt: Attempt) -> AbstractContextManager[None]:
    if not attempt.isolated:
        return nullcontext()
    from mrflow.runtime.udf.sandbox import isolating

    return isolating()


def _remove_files(context: Context) -> None:
    """The driver knows only of the files that were finished."""
    for number in range(1, context.files + 1):
        with suppress(OSError):
            name = f"{context.attempt.name}-{number}"
            storage.remove(storage.join(shuffle_folder(context.settings.work), name))
