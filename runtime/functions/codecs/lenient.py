"""Text to values as Pig reads it: Java's number syntax, and `(1,a)`, `{(1)}` and `[k#v]`."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from mrflow.runtime.core.types import (
    BOOLEAN,
    DATETIME,
    DOUBLE,
    FLOATS,
    INT32,
    LONG,
    STRING,
    ZONED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
    Type,
)
from mrflow.runtime.functions.codecs.instants import parse_iso, parse_zoned
from mrflow.runtime.functions.codecs.strict import parse
from mrflow.runtime.functions.numeric import bounds
from mrflow.runtime.functions.series import (
    each_element,
    each_row,
    only_where,
    patch,
    retry,
    zip_map,
    zip_tuple,
)

JAVA_BLANKS = "".join(map(chr, range(0x21)))
_JAVA_FLOAT = r"^[+-]?(?:NaN|Infinity|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?[fFdD]?)$"
_HEX_FLOAT = r"^[+-]?0[xX](?:[[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)[pP][+-]?[0-9]+[fFdD]?$"
_MARKS = re.compile(r"[(){}\[\],]")
_BRACKETS = r"[(){}\[\]]"
_TEXTS = pl.List(pl.String)


def parse_pig(text: pl.Series, type_: Type, zone: str = "UTC") -> pl.Series:
    """Null where the text is junk."""
    if type_ in (INT32, LONG):
        return retry(text.cast(type_.dtype, strict=False), text, partial(_integer, type_=type_))
    if type_ in FLOATS:
        quick = text.cast(type_.dtype, strict=False)
        # Polars also takes `inf` and `nan`, which Java does not.
        quick = only_where(quick, quick.is_finite().fill_null(True))
        return retry(quick, text, partial(_float, type_=type_))
    if type_ == BOOLEAN:
        lower = text.str.to_lowercase()
        return only_where(lower == "true", (lower == "true") | (lower == "false"))
    if type_ == ZONED:
        return parse_zoned(text, zone)
    if type_ == DATETIME:
        return parse_iso(text, zone)
    if isinstance(type_, Tuple | OpenTuple | Bag | Map):
        values = _nested(text, type_, zone)
        if isinstance(type_, Bag):  # The braces in a JSON array are not those of a bag.
            values = only_where(values, ~text.str.starts_with("["))
        return retry(values, text, partial(_from_json, type_=type_, zone=zone))
    return parse(text, type_)


def _float(text: pl.Series, type_: Type) -> pl.Series:
    text = text.str.strip_chars(JAVA_BLANKS)
    digits = text.str.strip_chars_end("fFdD")
    values = only_where(digits, text.str.contains(_JAVA_FLOAT)).cast(type_.dtype, strict=False)
    is_hex = text.str.contains(_HEX_FLOAT)
    if not is_hex.any():
        return values
    return patch(values, is_hex, each_row(_from_hex, type_.dtype, digits.filter(is_hex)))


def _from_hex(text: str) -> float:
    try:
        return float.fromhex(text)
    except OverflowError:
        return float("-inf" if text.startswith("-") else "inf")


def _integer(text: pl.Series, type_: Type) -> pl.Series:
    text = text.str.strip_chars(JAVA_BLANKS)
    if type_ == LONG:
        text = text.str.replace("[lL]$", "")

    def truncated(rest: pl.Series) -> pl.Series:
        return _float(rest, DOUBLE).cast(type_.dtype, strict=False)

    return retry(text.cast(type_.dtype, strict=False), text, truncated)


def chararray_to_integer(text: pl.Series, type_: Type) -> pl.Series:
    """As from bytes, but with no `L`, with 0 for NaN, and clamped at the low end."""

    def slowly(rest: pl.Series) -> pl.Series:
        exact = rest.str.strip_chars(JAVA_BLANKS).cast(type_.dtype, strict=False)
        doubles = _float(rest, DOUBLE)
        fits = doubles.is_nan() | (doubles < float(bounds(type_)[1] + 1))
        return exact.fill_null(only_where(doubles, fits).cast(type_.dtype, wrap_numerical=True))

    return retry(text.cast(type_.dtype, strict=False), text, slowly)


def _nested(text: pl.Series, type_: Tuple | OpenTuple | Bag | Map, zone: str) -> pl.Series:
    match type_:
        case Tuple():
            items, last = _items(text, "()"), max(0, len(type_.fields) - 1)
            parts = [items.list.get(n, null_on_oob=True) for n in range(last)]
            # The last field takes whatever is left over.
            parts.append(only_where(items.list.slice(last).list.join(","), items.list.len() > last))
            pairs = zip(parts, type_, strict=False)
            columns = [_field(part, f.type, zone).alias(f.name) for part, f in pairs]
            return zip_tuple(columns, items.is_not_null())
        case OpenTuple(element=inner):
            return each_element(_items(text, "()"), lambda s: _field(s, inner, zone), inner.dtype)
        case Bag(element=inner):
            row = inner if isinstance(inner, OpenTuple) else type_.row
            rows = each_element(_items(text, "{}"), lambda s: _nested(s, row, zone), row.dtype)
            rows = rows.list.drop_nulls()
            return rows if row == inner else rows.list.eval(pl.element().struct[0])
        case Map(value=inner):
            items = _items(text, "[]")
            whole = items.list.eval(pl.element().str.contains("^[^#]+#")).list.all()
            halves = only_where(items, whole).list.eval(pl.element().str.splitn("#", 2))
            keys, texts = (halves.list.eval(pl.element().struct[n]) for n in (0, 1))
            values = each_element(
                texts, lambda s: parse_pig(only_where(s, s != ""), inner, zone), inner.dtype
            )
            return zip_map(keys, values)


def json_members(document: dict[str, object]) -> dict[str, str | None]:
    """The members of an object as untyped text. One that is nested stays JSON."""
    return {key: _json_text(value) for key, value in document.items()}


def _json_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value and value.encode(errors="replace").decode()
    return (
        json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        .encode(errors="replace")
        .decode()
    )


def _from_json(text: pl.Series, type_: Type, zone: str) -> pl.Series:
    """A map from an object, or a bag of one field from an array, as JSON loaders leave them."""

    def listed(pick: Callable[[Any], Iterable[object]], kind: type) -> pl.Series:
        def parts(each: str) -> list[str | None] | None:
            with suppress(ValueError, RecursionError):
                if isinstance(document := json.loads(each), kind):
                    return list(map(_json_text, pick(document)))
            return None

        return each_row(parts, pl.List(pl.String), text)

    def typed(items: pl.Series, inner: Type) -> pl.Series:
        return each_element(items, lambda s: _field(s, inner, zone), inner.dtype)

    match type_:
        case Map(value=inner):
            return zip_map(listed(dict.keys, dict), typed(listed(dict.values, dict), inner))
        case Bag(element=OpenTuple(element=inner)):
            return typed(listed(iter, list), inner).list.eval(pl.list(pl.element()))
        case Bag(element=element) if len((row := type_.row).fields) == 1:
            items = typed(listed(iter, list), row.fields[0].type)
            wrapped = pl.struct(pl.element().alias(row.names[0]))
            return items.list.eval(wrapped) if element == row else items
    return pl.Series(dtype=type_.dtype).clear(len(text))


def _field(text: pl.Series, type_: Type, zone: str) -> pl.Series:
    return text if type_ == STRING else parse_pig(only_where(text, text != ""), type_, zone)


def _items(text: pl.Series, brackets: str) -> pl.Series:
    """The comma-separated texts between the first opening bracket and its partner."""
    opening, closing = brackets[0], brackets[1]
    inside = text.str.strip_prefix(opening).str.strip_suffix(closing)
    enclosed = inside.str.len_bytes() + 2 == text.str.len_bytes()
    flat = enclosed & (inside != "") & ~inside.str.contains(_BRACKETS)
    quick = only_where(inside, flat).str.split(",")
    return retry(quick, text, partial(each_row, partial(_split, brackets=brackets), _TEXTS))


def _split(text: str, brackets: str) -> list[str] | None:
    start = text.find(brackets[0]) + 1
    items: list[str] = []
    depth = 0
    for mark in _MARKS.finditer(text, start) if start else ():
        if mark[0] in "({[":
            depth += 1
        elif depth:
            depth -= mark[0] != ","
        elif mark[0] in (",", brackets[1]):
            items.append(text[start : mark.start()])
            start = mark.end()
            if mark[0] != ",":
                return [] if items == [""] else items
    return None
