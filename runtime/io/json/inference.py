"""Infers the types of JSON values, and widens them when later records call for it.

In a guess, NULL stands where only nulls have been seen, and an empty tuple where no key has.
`settled` turns a guess into the type of a column.
"""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from mrflow.runtime.core.types import (
    BIGINTEGER,
    BOOLEAN,
    DOUBLE,
    JSON,
    LONG,
    NULL,
    STRING,
    Bag,
    Scalar,
    Tuple,
    Type,
)
from mrflow.runtime.io.base import Gaps, KeyPath
from mrflow.runtime.io.json.values import Number
from mrflow.runtime.io.values import EXACT_DOUBLES

MOST_FIELDS = 256  # An inner object with more keys than this is a dictionary, and stays `json`.
DEEPEST = 16
_LARGE_LONG = Scalar("large long", LONG.dtype)  # A double would round it.
_KINDS: dict[Type, type] = {
    BOOLEAN: bool,
    STRING: str,
    LONG: Number,
    _LARGE_LONG: Number,
    BIGINTEGER: Number,
    DOUBLE: Number,
}
_WIDER: dict[frozenset[Type], Type] = {
    frozenset((LONG, DOUBLE)): DOUBLE,
    frozenset((LONG, _LARGE_LONG)): _LARGE_LONG,
    frozenset((LONG, BIGINTEGER)): BIGINTEGER,
    frozenset((_LARGE_LONG, BIGINTEGER)): BIGINTEGER,
}
_BY_NAME = {str(type_): type_ for type_ in (*_KINDS, JSON, NULL)}


def members(objects: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """The values under each key, in the order in which the keys are first met."""
    found: dict[str, list[Any]] = {}
    for each in objects:
        for key, value in each.items():
            found.setdefault(key, []).append(value)
    return found


def guess_columns(records: Iterable[dict[str, Any]], sampled: Tuple) -> Tuple:
    """A value of another kind than the sample has in its place is junk, and does not count."""
    return _guess_fields(members(records), sampled, 0)


def _guess_fields(found: dict[str, list[Any]], sampled: Type, depth: int) -> Tuple:
    known = {field.name: field.type for field in sampled} if isinstance(sampled, Tuple) else {}
    return Tuple.of((key, _guess(own, known.get(key, NULL), depth)) for key, own in found.items())


def _guess(values: list[Any], sampled: Type, depth: int) -> Type:
    expected = _kind(sampled)
    values = [v for v in values if v is not None and expected in (None, type(v))]
    kinds = set(map(type, values))
    if len(kinds) > 1 or depth == DEEPEST or sampled == JSON:
        return JSON
    if not kinds:
        return NULL
    kind = kinds.pop()
    if kind is list:
        items = [item for items in values for item in items]
        return Bag(_guess(items, sampled.element if isinstance(sampled, Bag) else NULL, depth + 1))
    if kind is dict:
        found = members(values)
        if len(found) > MOST_FIELDS or "" in found:  # A field needs a name.
            return JSON
        return _guess_fields(found, sampled, depth + 1)
    if kind is Number:
        return _number_type(values)
    return BOOLEAN if kind is bool else STRING


def _kind(type_: Type) -> type | None:
    return (
        dict if isinstance(type_, Tuple) else list if isinstance(type_, Bag) else _KINDS.get(type_)
    )


def _number_type(numbers: list[Number]) -> Type:
    whole = [number for number in numbers if number.lstrip("-").isdigit()]
    if any(len(number) > 38 for number in whole):
        return JSON
    long_ones = [int(number) for number in whole if len(number) > 15]
    rounded = any(abs(number) >= EXACT_DOUBLES for number in long_ones)
    if len(whole) < len(numbers):
        too_large = any(number[-1].isdigit() and math.isinf(float(number)) for number in numbers)
        return JSON if rounded or too_large else DOUBLE
    if not all(-(2**63) <= number < 2**63 for number in long_ones):
        return BIGINTEGER
    return _LARGE_LONG if rounded else LONG


def join_columns(one: Tuple, other: Tuple) -> Tuple:
    """The guess that holds the values of both."""
    types = {field.name: field.type for field in one}
    for field in other:
        types[field.name] = _join(types.get(field.name, NULL), field.type)
    return Tuple.of(types.items())


def _join(one: Type, other: Type) -> Type:
    if other in (one, NULL):
        return one
    if one == NULL:
        return other
    if isinstance(one, Bag) and isinstance(other, Bag):
        return Bag(_join(one.element, other.element))
    if isinstance(one, Tuple) and isinstance(other, Tuple):
        both = join_columns(one, other)
        return both if len(both.fields) <= MOST_FIELDS else JSON
    return _WIDER.get(frozenset((one, other)), JSON)


def settled(guess: Type) -> Type:
    if isinstance(guess, Bag):
        return Bag(settled(guess.element))
    if isinstance(guess, Tuple):
        return settled_columns(guess) if guess.fields else JSON
    return STRING if guess == NULL else LONG if guess == _LARGE_LONG else guess


def settled_columns(guess: Tuple) -> Tuple:
    return Tuple.of((field.name, settled(field.type)) for field in guess)


def to_text(guess: Tuple) -> str:
    def spelled(type_: Type) -> object:
        if isinstance(type_, Tuple):
            return {field.name: spelled(field.type) for field in type_}
        return [spelled(type_.element)] if isinstance(type_, Bag) else str(type_)

    return json.dumps(spelled(guess))


def from_text(text: str) -> Tuple:
    def meant(spelled: Any) -> Any:
        if isinstance(spelled, dict):
            return Tuple.of((name, meant(each)) for name, each in spelled.items())
        return Bag(meant(spelled[0])) if isinstance(spelled, list) else _BY_NAME[spelled]

    guess: Tuple = meant(json.loads(text))
    return guess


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


def added_keys(old: Type, new: Type, path: KeyPath = ()) -> Iterator[KeyPath]:
    """The keys that only the new guess has, in objects that both have."""
    if isinstance(old, Bag) and isinstance(new, Bag):
        yield from added_keys(old.element, new.element, path)
    elif isinstance(old, Tuple) and isinstance(new, Tuple):
        known = {field.name: field.type for field in old}
        for field in new:
            if field.name in known:
                yield from added_keys(known[field.name], field.type, (*path, field.name))
            else:
                yield (*path, field.name)
