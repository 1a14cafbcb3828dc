"""Text to values as `.mrf` reads it: the usual spellings are accepted, and nothing is guessed.

Clean text costs one cast. Only the rows that it leaves null are tidied and tried again.
"""

import math

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    FLOATS,
    INTEGERS,
    JSON,
    NULL,
    Bag,
    Decimal,
    Map,
    OpenTuple,
    Tuple,
    Type,
    is_number,
)
from mrflow.runtime.functions.codecs import json_parts
from mrflow.runtime.functions.codecs.instants import parse_date, parse_datetime
from mrflow.runtime.functions.codecs.layouts import parse_layout
from mrflow.runtime.functions.codecs.plain_values import plain_first
from mrflow.runtime.functions.series import (
    each_element,
    each_row,
    nulls,
    only_where,
    retry,
    zip_map,
    zip_tuple,
)

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)


@frozen
class Spelling:
    """How a file writes numbers and dates."""

    decimal: str = "."
    thousands: str | None = None
    date_format: str | None = None  # As for `strptime`.

    def is_plain(self, type_: Type) -> bool:
        """Whether it writes values of this type as programs do."""
        return self.decimal == "." if is_number(type_) else self.date_format is None


_USUAL = Spelling()


def parse(text: pl.Series, type_: Type, spelling: Spelling = _USUAL) -> pl.Series:
    """Null where the text is no value of the type. Nested values are spelled as JSON."""
    if spelling.is_plain(type_):
        return plain_first(text, type_, lambda rest: _parse(rest, type_, spelling))
    return _parse(text, type_, spelling)


def _parse(text: pl.Series, type_: Type, spelling: Spelling) -> pl.Series:
    if is_number(type_):
        if spelling.decimal != "." or spelling.thousands:
            text = _respelled(text, spelling)
        return retry(_number(text, type_), text, lambda rest: _number(_tidy(rest, type_), type_))
    if type_ == BOOLEAN:
        is_true = text == "true"
        return retry(only_where(is_true, is_true | (text == "false")), text, _boolean)
    if type_ in (DATE, DATETIME):
        if spelling.date_format:
            return _formatted(text.str.strip_chars(), type_, spelling.date_format)
        return parse_date(text) if type_ == DATE else parse_datetime(text)
    if type_ == JSON:
        return json_parts.valid(text)
    if isinstance(type_, Tuple | OpenTuple | Bag | Map):
        return parse_json(json_parts.valid(text), type_)
    return nulls(type_.dtype, len(text)) if type_ == NULL else text.cast(type_.dtype)


def _number(text: pl.Series, type_: Type) -> pl.Series:
    if isinstance(type_, Decimal):
        # Polars rounds a tie to even and SQL away from zero, so a tie gets one more digit.
        tie = rf"\.[0-9]{{{type_.scale}}}50*$"
        if text.str.contains(tie).any():
            text = text.str.replace(tie, "${0}1")
    values = text.cast(type_.dtype, strict=False)
    # `1e999` is too large, not infinite.
    if type_ in FLOATS and (values.max() == math.inf or values.min() == -math.inf):
        return only_where(values, values.is_finite() | text.str.contains("(?i)inf"))
    return values


def _tidy(text: pl.Series, type_: Type) -> pl.Series:
    text = text.str.strip_chars().str.replace("^\u2212", "-")
    # Tools that hold integers with gaps as floats write `3.0`.
    return text.str.replace(r"([0-9])\.0*$", "${1}") if type_ in INTEGERS else text


def _respelled(text: pl.Series, spelling: Spelling) -> pl.Series:
    """With a decimal point and no thousands marks. A mark in the wrong place spoils the number."""
    if mark := spelling.thousands:
        marks = "[ \u00a0\u202f]" if mark.isspace() else pl.escape_regex(mark)
        # Groups of two are India's.
        whole = rf"[0-9]{{1,3}}(?:{marks}[0-9]{{2,3}})*{marks}[0-9]{{3}}"
        grouped = rf"^[+\u2212-]?{whole}(?:{pl.escape_regex(spelling.decimal)}[0-9]*)?$"
        text = text.str.strip_chars()
        text = text.str.replace_all(marks, "").zip_with(text.str.contains(grouped), text)
    if spelling.decimal == ".":
        return text
    return text.str.replace_many([spelling.decimal, "."], [".", "?"])


def _boolean(text: pl.Series) -> pl.Series:
    words = text.str.strip_chars().str.to_lowercase()
    return words.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)


def _formatted(text: pl.Series, type_: Type, layout: str) -> pl.Series:
    if type_ == DATE:
        return parse_layout(text, layout, DATE.dtype)
    return parse_layout(text, layout).to_physical().cast(DATETIME.dtype)


def parse_json(values: pl.Series, type_: Type) -> pl.Series:
    """Valid JSON texts as values: null where any part of one does not fit the type."""
    match type_:
        case Tuple():
            fits = values.str.starts_with("{")
            columns = []
            for f in type_:
                part = json_parts.member(values, f.name)
                columns.append(parse_json(part, f.type).alias(f.name))
                fits &= columns[-1].is_not_null() | part.is_null()
            return zip_tuple(columns, fits)
        case Bag(element=inner) | OpenTuple(element=inner):
            return _parse_items(each_row(json_parts.items, pl.List(pl.String), values), inner)
        case Map():
            found = each_row(json_parts.members, Map(JSON).dtype, values)
            return zip_map(found.map.keys(), _parse_items(found.map.values(), type_.value))
    if type_ == JSON:
        return values
    text = json_parts.unquoted(values)
    return text.str.decode("base64", strict=False) if type_ == BYTES else parse(text, type_)


def _parse_items(lists: pl.Series, inner: Type) -> pl.Series:
    def parse_each(items: pl.Series) -> pl.Series:
        if isinstance(inner, Tuple) and len(inner.fields) == 1:
            # A row of one field may be written as that field alone.
            (key,) = json_parts.quoted(pl.Series(inner.names))
            items = items.zip_with(items.str.starts_with("{"), "{" + key + ":" + items + "}")
        return parse_json(items, inner)

    parsed = each_element(lists, parse_each, inner.dtype)
    return only_where(
        parsed, parsed.list.drop_nulls().list.len() == lists.list.drop_nulls().list.len()
    )
