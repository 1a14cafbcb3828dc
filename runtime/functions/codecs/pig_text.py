"""Values to text as Pig writes it: Java's numbers, and `(1,a)`, `{(1)}` and `[k#v]`."""

import polars as pl

from mrflow.runtime.core.types import (
    BYTES,
    DATETIME,
    FLOATS,
    ZONED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
    Type,
)
from mrflow.runtime.data.batches import field_of
from mrflow.runtime.functions.codecs.plain_text import enclose
from mrflow.runtime.functions.codecs.zoned import packed, render_zoned
from mrflow.runtime.functions.numeric import BIGDECIMAL
from mrflow.runtime.functions.series import IT, compute, each_element, each_row, patch, regroup


def render_pig(values: pl.Series, type_: Type, zone: str = "UTC") -> pl.Series:
    """Null stays null; inside a nested value it is nothing."""
    match type_:
        case Tuple():
            fields = [
                _or_nothing(field_of(values, type_.names, f.name), f.type, zone) for f in type_
            ]
            return enclose(values, "()", fields)
        case OpenTuple(element=inner):
            items = each_element(values, lambda s: _or_nothing(s, inner, zone), pl.String())
            return "(" + items.list.join(",") + ")"
        case Bag(element=inner):
            rows = each_element(values, lambda s: _row(s, inner, zone), pl.String())
            return "{" + rows.list.join(",") + "}"
        case Map(value=inner):
            pairs = each_element(
                java_entries(values), lambda s: _entry(s, inner, zone), pl.String()
            )
            return "[" + pairs.list.join(",") + "]"
    if type_ in FLOATS:
        return _java_float(values)
    if type_ in (DATETIME, ZONED):
        return render_zoned(values if type_ == ZONED else compute(values, packed(IT)), zone)
    if type_ == BYTES:
        return each_row(lambda data: data.decode(errors="replace"), pl.String(), values)
    text = values.cast(pl.String)
    return text.str.strip_chars_end("0").str.strip_suffix(".") if type_ == BIGDECIMAL else text


def _or_nothing(values: pl.Series, type_: Type, zone: str) -> pl.Series:
    return render_pig(values, type_, zone).fill_null("")


def _row(elements: pl.Series, type_: Type, zone: str) -> pl.Series:
    if isinstance(type_, Tuple | OpenTuple):
        return render_pig(elements, type_, zone).fill_null("()")
    return "(" + _or_nothing(elements, type_, zone) + ")"


def _entry(entries: pl.Series, type_: Type, zone: str) -> pl.Series:
    key, value = entries.struct.unnest()
    return key + "#" + _or_nothing(value, type_, zone)


def _java_float(values: pl.Series) -> pl.Series:
    """Polars has the same shortest digits, but switches to an exponent elsewhere."""
    text, size = values.cast(pl.String), values.abs()
    differs = ((size < 1e-3) & (size != 0)) | (size >= 1e7)  # NaN counts as large.
    if not differs.any():
        return text
    parts = compute(text.filter(differs), IT.str.strip_prefix("-").str.splitn("e", 2))
    mantissa, power = parts.struct.unnest()
    padded = mantissa.str.replace(".", "", literal=True)
    digits = padded.str.strip_chars_start("0")
    point = mantissa.str.find(".", literal=True).fill_null(mantissa.str.len_bytes())
    zeros = padded.str.len_bytes() - digits.str.len_bytes()
    exponent = power.cast(pl.Int64).fill_null(0) + point - zeros - 1
    rest = digits.str.slice(1).str.strip_chars_end("0").str.pad_end(1, "0")
    unsigned = digits.str.head(1) + "." + rest + "E" + exponent.cast(pl.String)
    chosen = values.filter(differs)
    unsigned = unsigned.set(chosen.is_infinite(), "Infinity").set(chosen.is_nan(), "NaN")
    return patch(text, differs, ("-" + unsigned).zip_with(chosen < 0, unsigned))


def java_entries(maps: pl.Series) -> pl.Series:
    """The entries of each map in the order of a Java HashMap that was filled with them."""
    frame = pl.DataFrame({"entry": maps.map.entries(), "size": maps.map.len()})
    frame = frame.with_row_index("row").explode("entry", empty_as_null=False, keep_nulls=False)
    keys, sizes = frame["entry"].struct.field("key"), frame["size"]
    hashes = {key: _spread_hash(key) for key in keys.unique()}
    masks = {size: _buckets(size) - 1 for size in sizes.unique()}
    bucket = keys.replace_strict(hashes, return_dtype=pl.Int64).cast(pl.Int64)
    bucket &= sizes.replace_strict(masks, return_dtype=pl.Int64).cast(pl.Int64)
    ordered = frame.with_columns(bucket=bucket).sort("row", "bucket", maintain_order=True)
    return regroup(ordered, pl.col("entry"), maps.is_not_null())


def _spread_hash(key: str) -> int:
    code = 0
    for unit in memoryview(key.encode("utf-16")).cast("H")[1:]:
        code = (31 * code + unit) & 0xFFFFFFFF
    return code ^ (code >> 16)


def _buckets(entries: int) -> int:
    buckets = 16
    while 4 * entries > 3 * buckets:
        buckets *= 2
    return buckets
