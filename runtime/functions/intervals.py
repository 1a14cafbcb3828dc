"""Reads the text of an interval, such as `1 hour 30 minutes`."""

import re

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.functions.times import DAYS, MICROSECONDS, MONTHS, unit_named
from mrflow.runtime.functions.zones import DAY

_PART = r"\s*([0-9]{1,12})\s*([A-Za-z]+)\s*"


def interval_parts(text: str) -> list[tuple[str, int]]:
    """Each unit, with its count."""
    if not re.fullmatch(f"(?:{_PART})+", text):
        hint = "write whole numbers and units, as in '5 minutes' or '1 day 12 hours'"
        raise BindError(f"{text!r} is not an interval", hint)
    return [(unit_named(unit), int(count)) for count, unit in re.findall(_PART, text)]


def fixed_length(text: str) -> int:
    """In microseconds."""
    parts = interval_parts(text)
    if any(unit in MONTHS for unit, _ in parts):
        raise BindError(f"{text!r} has no fixed length", "give it in days")
    return sum(count * (MICROSECONDS.get(unit) or DAYS[unit] * DAY) for unit, count in parts)
