"""Sample records in; out, a regular expression for the lines that Polars reads as Python would.

Polars' parser drops unknown keys, turns numbers into strings, rounds long integers, and keeps the
first of a repeated key. So a line may go to it only if it has keys that the samples have, in their
order, with values that suit their types. Commas and the like are left to the parser.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.types import Bag, Decimal, Schema, Tuple, Type
from mrflow.runtime.io.json.inference import members

_GAP = r"[ \t\r]*"
_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf"\\(?:[\"\\/bfnrt]|u(?:[0-9a-ce-fA-CE-F]{_HEX}|[dD][0-7]"
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}})"
)
_STRING = rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"'
_NATIVE: dict[Type, str] = {
    types.BOOLEAN: "true|false",
    types.INT32: "-?[0-9]{1,9}",
    types.LONG: "-?[1-8]?[0-9]{1,18}",
    types.DOUBLE: r"-?[0-9]{1,15}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?",
    types.STRING: _STRING,
    types.UNTYPED: _STRING,
}
_SHORT_DECIMAL = r"-?[0-9]{1,11}(?:\.[0-9]{1,4})?"  # It survives being a double.
_DEEPEST_SKIPPED = 8


def is_read_as_text(type_: Type) -> bool:
    """Whether Polars gives the text of such a column, for us to convert."""
    return type_ in (types.DATE, types.DATETIME, types.BYTES) or isinstance(type_, Decimal)


def learn(
    samples: list[dict[str, Any]],
    wanted: Schema,
    inferred: Collection[str],
    known: Collection[str] | None,
) -> str:
    """`known` has every key that a record may have, unless any is allowed."""
    values = {}
    for key, seen in members(samples).items():
        if key not in wanted.names:
            if known is None or key in known:
                values[key] = _skipped(seen)
        elif is_read_as_text(type_ := wanted[key]):
            values[key] = _STRING + (f"|{_SHORT_DECIMAL}" if isinstance(type_, Decimal) else "")
        else:
            values[key] = _typed(type_, seen, key in inferred)
    return f"^{_GAP}{_object(samples, values)}{_GAP}$"


def _typed(type_: Type, seen: list[Any], closed: bool) -> str:
    """What a value may be, besides null."""
    if isinstance(type_, Tuple):
        objects = [value for value in seen if type(value) is dict]
        values = {
            key: _typed(type_[key], inner, closed) if key in type_.names else _skipped(inner)
            for key, inner in members(objects).items()
            if key in type_.names or not closed
        }
        return _object(objects, values)
    if isinstance(type_, Bag):
        items = [item for value in seen if type(value) is list for item in value]
        return rf"\[{_GAP}(?:(?:null|{_typed(type_.element, items, closed)}){_GAP},?{_GAP})*\]"
    return _NATIVE.get(type_, "null")


def _object(samples: list[dict[str, Any]], values: Mapping[str, str]) -> str:
    """The quote that opens a key goes with what comes before it, to tie it to its comma."""
    pairs = (
        rf'(?:{_key(key)}{_GAP}:{_GAP}(?:null|{values[key]}){_GAP}(?:,{_GAP}")?)?'
        for key in _order(samples)
        if key in values
    )
    return rf'\{{{_GAP}"?{"".join(pairs)}\}}'


def _key(key: str) -> str:
    spellings = sorted({json.dumps(key, ensure_ascii=escaped)[1:] for escaped in (False, True)})
    return f"(?:{'|'.join(map(pl.escape_regex, spellings))})"


def _order(samples: list[dict[str, Any]]) -> list[str]:
    """Each key goes after the one that it first followed."""
    order: list[str] = []
    for keys in dict.fromkeys(map(tuple, samples)):
        at = 0
        for key in keys:
            if key in order:
                at = order.index(key) + 1
            else:
                order.insert(at, key)
                at += 1
    return order


def _skipped(seen: list[Any]) -> str:
    """Any value that is nested no deeper than these."""
    scalar = rf"{_STRING}|-?[0-9]{{1,18}}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{{1,2}})?|true|false"
    nested, level = "null", seen
    for _ in range(_DEEPEST_SKIPPED):
        level = [value for value in level if type(value) in (list, dict)]
        if not level:
            break
        nested = rf'[\[{{](?:[^"\[\]{{}}]|{_STRING}|{nested})*[\]}}]'
        level = [item for v in level for item in (v.values() if type(v) is dict else v)]
    return f"{scalar}|{nested}"
