"""Values to text as `.mrf` writes it: ISO dates, bytes in base64, and nested values as JSON."""

from collections.abc import Collection

import polars as pl

from mrflow.runtime.core.types import (
    BOOLEAN,
    BYTES,
    DATETIME,
    FLOATS,
    JSON,
    NULL,
    Bag,
    Map,
    OpenTuple,
    Tuple,
    Type,
    is_number,
)
from mrflow.runtime.data.batches import field_of
from mrflow.runtime.functions.codecs.json_parts import quoted
from mrflow.runtime.functions.series import IT, compute, each_element, only_where


def render(values: pl.Series, type_: Type) -> pl.Series:
    """Null stays null."""
    if isinstance(type_, Tuple | OpenTuple | Bag | Map):
        return to_json(values, type_)
    if type_ == BYTES:
        return values.bin.encode("base64")
    if type_ == DATETIME:
        return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return values.cast(pl.String)


def to_json(values: pl.Series, type_: Type, omitted: Collection[tuple[str, ...]] = ()) -> pl.Series:
    """The text of one JSON value for each row. Null stays null, and NaN and infinities join it.

    `omitted` has the paths, through tuples and bags, of the keys that are left out where null.
    """
    match type_:
        case Tuple():
            members = []
            for key, f in zip(quoted(pl.Series(type_.names, dtype=pl.String)), type_, strict=True):
                below = {path[1:] for path in omitted if path[:1] == (f.name,)}
                text = to_json(field_of(values, type_.names, f.name), f.type, below)
                members.append(f"{key}:" + (text if () in below else text.fill_null("null")))
            return enclose(values, "{}", members)
        case Bag(element=inner) | OpenTuple(element=inner):
            items = each_element(values, lambda s: _or_null(s, inner, omitted), pl.String())
            return "[" + items.list.join(",") + "]"
        case Map(value=inner):

            def member(entries: pl.Series) -> pl.Series:
                key, value = entries.struct.unnest()
                return quoted(key) + ":" + _or_null(value, inner)

            items = each_element(values.map.entries(), member, pl.String())
            return "{" + items.list.join(",") + "}"
    text = render(values, type_)
    if type_ in FLOATS:
        return only_where(text, values.is_finite())
    return text if is_number(type_) or type_ in (BOOLEAN, JSON, NULL) else quoted(text)


def _or_null(
    values: pl.Series, type_: Type, omitted: Collection[tuple[str, ...]] = ()
) -> pl.Series:
    return to_json(values, type_, omitted).fill_null("null")


def enclose(tuples: pl.Series, brackets: str, fields: list[pl.Series]) -> pl.Series:
    """The texts of the fields of some tuples, but for nulls, with commas and brackets."""
    texts = list(map(pl.lit, fields)) or [pl.lit("")]
    inside = pl.concat_str(texts, separator=",", ignore_nulls=True)
    return compute(tuples, pl.when(IT.is_not_null()).then(brackets[0] + inside + brackets[1]))
