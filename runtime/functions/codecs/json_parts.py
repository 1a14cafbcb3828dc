"""Takes JSON texts apart into the texts of their members. JSON's own null becomes null."""

import json
import re
from collections.abc import Iterator

import polars as pl

from mrflow.runtime.functions.series import IT, compute, each_row, only_where, patch, retry

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # It only finds where values end.
_BETWEEN = re.compile(r"[\s,:]*")
# A loader keeps these numbers, and Polars finds nothing in a text that holds one.
_UNREADABLE = r"[:,\[\s]-?(?:NaN|Infinity|[0-9][0-9.]*[eE]\+?[0-9]{3}|[0-9]{20})"
_PLAIN_KEY = re.compile(r"[\w .@$/+-]+")


def valid(text: pl.Series) -> pl.Series:
    """The texts without outer white space, or null for one that is not JSON."""
    text = text.str.strip_chars(" \t\r\n")
    return only_where(text, text.str.json_path_match("$").is_not_null() | (text == "null"))


def quoted(text: pl.Series) -> pl.Series:
    """Each text as a JSON string."""
    encoded = pl.struct(IT).struct.json_encode().str.strip_prefix('{"it":').str.strip_suffix("}")
    return compute(text, pl.when(IT.is_not_null()).then(encoded))


def unquoted(values: pl.Series) -> pl.Series:
    """The content of a JSON string, and the text of any other value."""
    is_string = values.str.starts_with('"')
    if not is_string.any():
        return values
    return patch(values, is_string, values.filter(is_string).str.json_path_match("$"))


def member(values: pl.Series, key: str | int) -> pl.Series:
    """The value under a key of an object, or at a position of an array."""

    def slowly(texts: pl.Series) -> pl.Series:
        return each_row(lambda text: one_member(text, key), pl.String(), texts)

    def unless_absent(texts: pl.Series) -> pl.Series:
        suspect = texts.str.contains(_UNREADABLE)
        absent = texts.clear(len(texts))
        return patch(absent, suspect, slowly(texts.filter(suspect))) if suspect.any() else absent

    if not (key >= 0 if isinstance(key, int) else _PLAIN_KEY.fullmatch(key)):
        return slowly(values)
    found = values.str.json_path_match(f"$[{key!r}]")
    # Polars drops a string's quotes and rounds a long number. Where that leaves any doubt about
    # what the text said, it is read again.
    is_string = ~found.str.contains(r"^(?:-?[0-9][0-9.eE+-]*|true|false|(?s:\{.*\}|\[.*\]))$")
    result = quoted(found).zip_with(is_string, found) if is_string.any() else found
    if not is_string.all():
        unsure = (
            ~IT.str.contains(pl.lit(found), literal=True)
            | IT.str.contains(pl.lit('"' + found + '"'), literal=True)
            | IT.str.contains(r"[0-9.]{17}|\\")
        )
        if (doubtful := ~is_string & compute(values, unsure)).any():
            result = patch(result, doubtful, slowly(values.filter(doubtful)))
    return retry(result, values, unless_absent)


def one_member(text: str, key: str | int) -> str | None:
    if isinstance(key, str):
        return (members(text) or {}).get(key)
    found = items(text) or []
    return found[key] if -len(found) <= key < len(found) else None


def items(text: str) -> list[str | None] | None:
    """The elements of an array; None for any other value."""
    return [None if p == "null" else p for p in _parts(text)] if text.startswith("[") else None


def members(text: str) -> dict[str, str | None] | None:
    """The members of an object; None for any other value."""
    if not text.startswith("{"):
        return None
    parts = _parts(text)
    pairs = zip(parts, parts, strict=True)
    return {json.loads(key): None if value == "null" else value for key, value in pairs}


def _parts(text: str) -> Iterator[str]:
    end = 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] not in "]}":
        end = _DECODER.raw_decode(text, gap.end())[1]
        yield text[gap.end() : end]
