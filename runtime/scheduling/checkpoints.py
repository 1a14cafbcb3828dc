"""Puts an outcome into an event, and takes it out again for a resume."""

import io
import pickle
from array import array
from binascii import a2b_base64, b2a_base64
from collections import Counter
from dataclasses import fields
from itertools import starmap
from operator import attrgetter
from typing import Any

from mrflow.runtime.core.counters import Tally
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.events.types import TaskDone
from mrflow.runtime.fs import storage
from mrflow.runtime.shuffle.context import Measurements, Outcome
from mrflow.runtime.shuffle.files import Segment, Written

_RUN_FIELDS = attrgetter(*(field.name for field in fields(Segment)))


def packed(value: object) -> str:
    """Without the passwords and signatures of URLs, which a resume is given again."""
    if not storage.has_secrets():  # This is several times faster.
        return b2a_base64(pickle.dumps(value), newline=False).decode()
    _Discreet(file := io.BytesIO()).dump(value)
    return b2a_base64(file.getvalue(), newline=False).decode()


def unpacked(text: str) -> Any:
    return _Restoring(io.BytesIO(a2b_base64(text))).load()


class _Discreet(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        if type(value) is str and storage.is_url(value):
            shown = storage.redacted(value)
            return shown if shown != value and storage.restored(shown) == value else None
        return None


class _Restoring(pickle.Unpickler):
    def persistent_load(self, shown: str) -> str:
        return storage.restored(shown)


def task_done(stage: str, task: int, attempt: str, outcome: Outcome) -> TaskDone:
    """Sizes per partition are left out: they would grow the log as maps times reducers."""
    tally, written = outcome.tally, outcome.written
    # Tuples pickle several times faster than dataclasses.
    files = {
        name: (list(map(_RUN_FIELDS, w.runs)), len(w.partition_bytes))
        for name, w in written.items()
    }
    return TaskDone(
        stage,
        task,
        attempt,
        dict(tally.counters),
        dict(tally.warnings),
        dict(outcome.bad.causes),
        {name: [calls, tally.python_seconds[name]] for name, calls in tally.python_calls.items()},
        vars(outcome.measurements),
        {name: [w.rows, w.bytes] for name, w in written.items()},
        {sink: [part.rows, sum(part.sizes)] for sink, part in outcome.parts.items()},
        packed((outcome.boundary, files, outcome.parts, outcome.bad.last)),
    )


def outcome_of(done: TaskDone) -> Outcome:
    """With zeros for the sizes per partition, and no tally, which stays in the ledger."""
    boundary, files, parts, last = unpacked(done.saved)
    bad = BadRecords(0, None, Counter(done.bad), last)
    written = {
        name: Written(
            tuple(starmap(Segment, runs)), done.written[name][0], array("Q", bytes(8 * partitions))
        )
        for name, (runs, partitions) in files.items()
    }
    return Outcome(None, boundary, written, parts, bad, Tally(), Measurements(**done.measurements))
