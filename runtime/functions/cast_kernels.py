"""The kernels behind casts between scalar types, and from text."""

import polars as pl

from mrflow.runtime.core.types import BIGINTEGER, INT32, LONG, Decimal, Type, Vector
from mrflow.runtime.expressions.tree import Checked
from mrflow.runtime.functions.calls import unless_lost
from mrflow.runtime.functions.codecs import parse, parse_pig
from mrflow.runtime.functions.codecs.lenient import chararray_to_integer
from mrflow.runtime.functions.codecs.strict import parse_json
from mrflow.runtime.functions.numeric import DIGITS
from mrflow.runtime.functions.series import IT, compute, each_row, only_where
from mrflow.runtime.functions.zones import WALL, from_wall, to_wall


def plain(value: pl.Expr, to: Type) -> pl.Expr:
    return value.cast(to.dtype, strict=False)


def is_not_zero(value: pl.Expr) -> pl.Expr:
    return value.to_physical() != 0


def java_integer(value: pl.Expr, source: Type, to: Type) -> pl.Expr:
    """A float clamps, with 0 for NaN; a decimal keeps the low bits of its whole part."""
    if isinstance(source, Decimal):
        value = value.cast(pl.Int128)
    return value.cast(to.dtype, wrap_numerical=True)


def truncate(values: pl.Series, to: Type) -> pl.Series | Checked:
    return _in_range(values.cast(to.dtype, strict=False), values, to)


def to_decimal(values: pl.Series, to: Decimal, dropped: int) -> pl.Series | Checked:
    """Rounds away so many places. Polars' cast would take a tie to even, and its `round` raises."""
    rounded = values
    if dropped > 0:
        digits, half = IT.to_physical(), pl.lit(10**dropped // 2, pl.Int128)
        steps = (digits.abs() + half) // (half + half) * digits.sign()
        rounded = compute(values, steps.reinterpret(dtype=pl.Decimal(DIGITS, to.scale)))
    return _in_range(rounded.cast(to.dtype, strict=False), values, to)


def float_to_decimal(values: pl.Series, to: Decimal) -> pl.Series | Checked:
    """By way of the shortest text, so that 0.1 is 0.1 at any scale."""
    return _in_range(parse(values.cast(pl.String), to), values, to)


def _in_range(result: pl.Series, values: pl.Series, to: Type) -> pl.Series | Checked:
    return unless_lost(result, values, f"the value does not fit in a {to}")


def day_of(instant: pl.Expr, zone: str) -> pl.Expr:
    return to_wall(instant, zone).dt.date()


def midnight(day: pl.Expr, zone: str) -> pl.Expr:
    return from_wall(day.cast(WALL), zone, skip_gaps=True)


def decode(data: pl.Series, lenient: bool) -> pl.Series | Checked:
    try:
        return data.cast(pl.String)
    except pl.exceptions.ComputeError:
        text = each_row(lambda item: item.decode(errors="replace"), pl.String(), data)
    if lenient:
        return text
    return Checked(text, text.cast(pl.Binary) != data, "the bytes are not UTF-8 text", data)


def from_text(text: pl.Series, to: Type) -> pl.Series | Checked:
    return unless_lost(parse(text, to), text, f"the text is not a {to}")


def from_json(text: pl.Series, to: Type) -> pl.Series | Checked:
    text = only_where(text, text != "null")
    return unless_lost(parse_json(text, to), text, f"the JSON value is not a {to}")


def junk_fails(to: Type) -> bool:
    """Whether Pig gives up on text that is no value of the type, in place of giving null."""
    return to == BIGINTEGER or isinstance(to, Decimal)


def from_pig_text(text: pl.Series, to: Type, zone: str, chararray: bool) -> pl.Series | Checked:
    is_special = chararray and to in (INT32, LONG)
    values = chararray_to_integer(text, to) if is_special else parse_pig(text, to, zone)
    if values.null_count() == text.null_count():
        return values
    text = only_where(text, text != "")
    if junk_fails(to):
        return unless_lost(values, text, "the text is not a number")
    return unless_lost(values, text, "a cast of unsuitable text gave null", warning=True)


def to_vector(bags: pl.Series, to: Vector) -> pl.Series | Checked:
    vectors, fits = bags.cast(to.dtype), bags.list.len() == to.length
    numbers = vectors.explode(empty_as_null=False, keep_nulls=False)
    if numbers.has_nulls() or numbers.is_infinite().any():
        given = bags.list.eval(pl.element().is_finite()).list.sum()
        kept = vectors.list.eval(pl.element().is_finite()).list.sum()
        fits &= (given == kept) & (vectors.list.drop_nulls().list.len() == to.length)
    if fits.all():
        return vectors
    detail = "it has " + bags.list.len().cast(pl.String) + " values"
    cause = f"the value is not a {to}, which has that many floats and no null"
    return Checked(only_where(vectors, fits), ~fits.fill_null(True), cause, detail)
