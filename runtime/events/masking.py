"""Hides the values of parameters in the free text of events, before they are logged or shown."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from mrflow.runtime.events import types as events

Mask = Callable[[str], str]
_SHORTEST = 4  # A shorter value would match all over, and keeps no secret.


def mask_of(parameters: Mapping[str, str]) -> Mask | None:
    """Replaces each value by `$name`, also where it is escaped for Python or a shell."""
    names: dict[str, str] = {}
    for name, value in parameters.items():
        if len(value) >= _SHORTEST and value not in ("true", "false", "null"):
            in_shell = value.replace("'", "'\"'\"'"), value.replace("'", "'\\''")
            in_python = repr(str(value))[1:-1], repr(f'{value}"')[1:-2]
            names |= dict.fromkeys(map(str.lower, (value, *in_shell, *in_python)), f"${name}")
    if not names:
        return None
    longest_first = sorted(names, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE)
    return partial(pattern.sub, lambda found: names.get(found[0].lower(), "$"))


def masked(event: events.Event, mask: Mask) -> events.Event:
    """Ids, states and targets stay as they are, since a resume and the statistics go by them."""
    match event:
        case events.ScriptPlanned(actions):
            return event._replace(actions=[_with_text(each, "text", mask) for each in actions])
        case events.ProgramStarted():
            jobs = [_job(job, mask) for job in event.about.get("jobs", ())]
            stages = [_stage(stage, mask) for stage in event.stages]
            return event._replace(stages=stages, about=event.about | {"jobs": jobs})
        case events.AttemptEnded():
            bad = event.bad and _counts(event.bad, mask)
            return event._replace(error=event.error and mask(event.error), bad=bad)
        case events.TaskDone():
            keys = [(mask(text), *rest) for text, *rest in event.measurements["hot_keys"]]
            return event._replace(
                warnings=_counts(event.warnings, mask),
                bad=_counts(event.bad, mask),
                measurements=event.measurements | {"hot_keys": keys},
            )
        case events.TasksUndone() | events.StagesReset():
            return event._replace(reason=mask(event.reason))
        case events.Notice(text):
            return events.Notice(mask(text))
        case events.RunEnded(error=str(error)):
            return event._replace(error=mask(error))
    return event


def _job(job: dict[str, Any], mask: Mask) -> dict[str, Any]:
    return job | {"plan": job["plan"] | {"notes": list(map(mask, job["plan"]["notes"]))}}


def _stage(stage: dict[str, Any], mask: Mask) -> dict[str, Any]:
    steps = [_with_text(step, "text", mask) for step in stage["steps"]]
    return _with_text(stage, "source", mask) | {"steps": steps}


def _with_text(fields: dict[str, Any], name: str, mask: Mask) -> dict[str, Any]:
    return fields | {name: mask(fields[name])}


def _counts(counts: Mapping[str, int], mask: Mask) -> dict[str, int]:
    merged: Counter[str] = Counter()
    for text, count in counts.items():
        merged[mask(text)] += count
    return dict(merged)
