"""The text of one JSON value in, Python values out, and back. Numbers keep their own digits."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

MAX_DEPTH = 100
TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} deep"

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]")
_quoted = json.JSONEncoder(ensure_ascii=False).encode


class Number(str):
    """As it was written. Python's NaN and Infinity count, since Python writes them."""

    __slots__ = ()


class Invalid(Exception):
    def __init__(self, cause: str, detail: str | None = None) -> None:
        self.cause, self.detail = cause, detail


DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)
KINDS = {
    str: "a string",
    Number: "a number",
    bool: "a boolean",
    list: "an array",
    dict: "an object",
}


def record(text: str) -> dict[str, Any]:
    """Raises `Invalid` unless the text is one object."""
    try:  # Files that were joined end to end keep their byte order marks.
        return checked(DECODER.decode(text.removeprefix("\ufeff")), text)
    except json.JSONDecodeError as error:
        raise Invalid("the line is not JSON", f"{error.msg}, column {error.colno}") from None
    except RecursionError:
        raise Invalid(TOO_DEEP) from None


def records(texts: Iterable[str]) -> Iterator[dict[str, Any]]:
    """For a sample. What is wrong with the others is reported by the task that reads them."""
    for text in texts:
        with suppress(Invalid):
            yield record(text)


def checked(value: Any, text: str) -> dict[str, Any]:
    """What was decoded from this text, if it can be a row."""
    if type(value) is not dict:
        raise Invalid("the record is not a JSON object", KINDS.get(type(value), "null"))
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        level: list[Any] = [value]
        for _ in range(MAX_DEPTH):
            members = (each.values() if type(each) is dict else each for each in level)
            level = [item for items in members for item in items if type(item) in (dict, list)]
        if level:
            raise Invalid(TOO_DEEP)
    if _SURROGATE.search(text):
        try:
            dump(value).encode()
        except UnicodeEncodeError:
            raise Invalid("a string is not valid Unicode") from None
    return value


def dump(value: Any) -> str:
    kind = type(value)
    if kind is Number:
        return str(value)
    if kind is dict:
        return "{" + ",".join([f"{_quoted(key)}:{dump(item)}" for key, item in value.items()]) + "}"
    if kind is list:
        return "[" + ",".join(map(dump, value)) + "]"
    return _quoted(value)
