"""Sample values in, the one type that holds them all unchanged out."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from mrflow.runtime.core.types import (
    BIGINTEGER,
    BOOLEAN,
    DOUBLE,
    JSON,
    LONG,
    STRING,
    Bag,
    Tuple,
    Type,
)
from mrflow.runtime.io.base import Gaps, KeyPath
from mrflow.runtime.io.json.values import Number
from mrflow.runtime.io.values import EXACT_DOUBLES

MOST_FIELDS = 256  # An inner object with more keys than this is a dictionary, and stays `json`.
DEEPEST = 16


def members(objects: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """The values under each key, in the order in which the keys are first met."""
    found: dict[str, list[Any]] = {}
    for each in objects:
        for key, value in each.items():
            found.setdefault(key, []).append(value)
    return found


def infer(values: list[Any], depth: int = 0) -> Type:
    values = [value for value in values if value is not None]
    kinds = set(map(type, values)) or {str}
    if len(kinds) > 1 or depth == DEEPEST:
        return JSON
    kind = kinds.pop()
    if kind is list:
        return Bag(infer([item for items in values for item in items], depth + 1))
    if kind is dict:
        found = members(values)
        if not 0 < len(found) <= MOST_FIELDS or "" in found:  # A field needs a name.
            return JSON
        return Tuple.of((key, infer(items, depth + 1)) for key, items in found.items())
    if kind is Number:
        return _number_type(values)
    return BOOLEAN if kind is bool else STRING


def find_gaps(objects: list[dict[str, Any]], row: Tuple) -> Gaps:
    found = list(_keys(objects, row, ()))
    return Gaps(
        tuple(path for path, present, count in found if len(present) < count),
        tuple(path for path, present, _ in found if None in present),
    )


def _keys(
    values: list[Any], type_: Type, path: KeyPath
) -> Iterator[tuple[KeyPath, list[Any], int]]:
    """Each key that has a field, with its values and the number of objects that could have it."""
    if isinstance(type_, Bag):
        items = [item for value in values if type(value) is list for item in value]
        yield from _keys(items, type_.element, path)
    elif isinstance(type_, Tuple):
        objects = [value for value in values if type(value) is dict]
        found = members(objects)
        for field in type_:
            present, inner = found.get(field.name, []), (*path, field.name)
            yield inner, present, len(objects)
            yield from _keys(present, field.type, inner)


def _number_type(numbers: list[Number]) -> Type:
    whole = [number for number in numbers if number.lstrip("-").isdigit()]
    if any(len(number) > 38 for number in whole):
        return JSON
    long_ones = [int(number) for number in whole if len(number) > 15]
    if len(whole) < len(numbers):
        rounded = any(abs(number) >= EXACT_DOUBLES for number in long_ones)
        too_large = any(number[-1].isdigit() and math.isinf(float(number)) for number in numbers)
        return JSON if rounded or too_large else DOUBLE
    return LONG if all(-(2**63) <= number < 2**63 for number in long_ones) else BIGINTEGER
