"""The stages of a job in, its measured key complexity out: the worst key, and the worst record.

Tasks work on many keys and records at once, so the time of one is its share of the task's.
"""

from __future__ import annotations

import re
from ast import literal_eval
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mrflow.runtime.events.ledger import StageRecord
from mrflow.runtime.events.types import SOURCE, TaskDone

_HOT_KEYS = 5
_PLAIN_KEY = re.compile(r"""-?[0-9]+|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class _Key(NamedTuple):
    records: int
    bytes: int
    seconds: float
    tasks: int


class _Record(NamedTuple):
    """The largest that passed some point of a task."""

    bytes: int = 0
    of_all: int = 0
    exact: bool = True


def key_figures(
    stages: Sequence[StageRecord],
    writers: Mapping[str, Iterable[StageRecord]],
    batched: bool,
    places: Mapping[str, Mapping[str, Any]],
) -> dict[str, Any]:
    """`writers` has the stages that write each of its shuffles, often the job before's reducers."""
    hot_keys, key, estimates = _of_reducers(stages, batched, places)
    mapper, more = _of_mappers(stages, writers)
    return {"hot_keys": hot_keys, "key": key, "mapper": mapper, "estimates": estimates + more}


def hot_key(text: str, records: int) -> dict[str, Any]:
    """A key that is one string, integer or null is given as that value, and any other as text."""
    value: object = None if text == "null" else text
    if _PLAIN_KEY.fullmatch(text):
        value = literal_eval(text)
    return {"key": value, "text": text, "records": records}


def _of_reducers(
    stages: Sequence[StageRecord], batched: bool, places: Mapping[str, Mapping[str, Any]]
) -> tuple[list[dict[str, Any]], dict[str, Any], list[str]]:
    found = [((text, s.plan.name), key) for s in stages for text, key in _keys_of(s).items()]
    hottest: dict[tuple[str, str], dict[str, Any]] = {}
    for (text, stage), key in sorted(found, key=lambda pair: (-pair[1].records, pair[0])):
        hottest.setdefault((text, stage), hot_key(text, key.records) | {**places[stage]})
    keys = [key for _, key in found]
    tasks = [(stage.plan.phase, task) for stage in stages for task in stage.done.values()]
    # A batched reducer holds all the records of a key, and a streaming one a record's worth.
    held = (key.bytes if batched else key.bytes // max(1, key.records) for key in keys)
    made = _largest(_record(task, SOURCE) for phase, task in tasks if phase == "reduce")
    figures = {
        "max_records": max((key.records for key in keys), default=0),
        "max_bytes": max((key.bytes for key in keys), default=0),
        "max_bytes_out": made.bytes,
        "max_memory_bytes": max(held, default=0),
        "max_seconds": round(max((key.seconds for key in keys), default=0.0), 6),
    }
    sampled = not all(task.measurements["hot_keys_exact"] for _, task in tasks)
    # Each reducer that shares a key of a join gets the other side's rows, which so count again.
    shared = any(key.tasks > 1 for key in keys)
    estimates = ["hot_keys", "key.max_records"] if sampled or shared else []
    estimates += ["key.max_bytes", "key.max_memory_bytes", "key.max_seconds"] if keys else []
    estimates += [] if made.exact else ["key.max_bytes_out"]
    return list(hottest.values())[:_HOT_KEYS], figures, estimates


def _keys_of(stage: StageRecord) -> dict[str, _Key]:
    keys: dict[str, _Key] = {}
    for task in stage.done.values():
        for text, records, size in task.measurements["hot_keys"]:
            seconds = task.measurements["cpu_seconds"] * records / max(records, task.records_in, 1)
            sums = keys.get(text, _Key(0, 0, 0.0, 0))
            keys[text] = _Key(
                sums.records + records, sums.bytes + size, sums.seconds + seconds, sums.tasks + 1
            )
    return keys


def _of_mappers(
    stages: Sequence[StageRecord], writers: Mapping[str, Iterable[StageRecord]]
) -> tuple[dict[str, Any] | None, list[str]]:
    """None if no mapper has been measured, as in the log of an earlier release."""
    own = {stage for stage in stages if stage.plan.phase == "map"}
    pairs: list[tuple[_Record, _Record]] = []
    seconds = 0.0
    for stage in own.union(*writers.values()):
        for task in stage.done.values():
            points = task.measurements.get("largest", {})
            outputs = [p for p in points if p in writers or (stage in own and p != SOURCE)]
            if SOURCE in points:
                into = _record(task, SOURCE)
                pairs.append((into, _largest(_record(task, point) for point in outputs)))
                share = into.bytes / max(into.bytes, into.of_all, 1)
                seconds = max(seconds, share * task.measurements["cpu_seconds"])
    if not pairs:
        return None, []
    into, out = map(_largest, zip(*pairs, strict=True))
    figures = {
        "max_bytes_in": into.bytes,
        "max_bytes_out": out.bytes,
        "max_memory_bytes": max(one.bytes + other.bytes for one, other in pairs),
        "max_seconds": round(seconds, 9),
    }
    exact = {"max_bytes_in": into.exact, "max_bytes_out": out.exact}
    return figures, [f"mapper.{name}" for name in figures if not exact.get(name)]


def _record(task: TaskDone, point: str) -> _Record:
    return _Record(*task.measurements.get("largest", {}).get(point, ()))


def _largest(records: Iterable[_Record]) -> _Record:
    found = list(records)
    return max(found, default=_Record())._replace(exact=all(each.exact for each in found))
