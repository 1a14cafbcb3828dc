"""Dates and times from text: a regular expression finds the fields, and arithmetic joins them."""

from collections.abc import Mapping

import polars as pl

from mrflow.runtime.core.types import DATETIME
from mrflow.runtime.expressions.scope import collect
from mrflow.runtime.functions.codecs.zoned import packed
from mrflow.runtime.functions.series import IT, compute, only_where, retry
from mrflow.runtime.functions.zones import (
    DAY,
    HOUR,
    LAST_DAY,
    MINUTE,
    SECOND,
    WALL,
    from_wall,
)

_TIME = (
    r"(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})"
    r"(?:[.,](?<fraction>[0-9]+))?)?)?"
)
OFFSET = r"(?<offset>Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?)"
_USUAL = (
    r"^\s*(?<year>[0-9]{4})[-/.](?<month>[0-9]{1,2})[-/.](?<day>[0-9]{1,2})"
    rf"(?:[Tt ]{_TIME}(?: ?(?<half>[AaPp])[Mm])? ?{OFFSET}?)?\s*$"
)
_ISO = (
    r"^(?<year>[0-9]{1,4})(?:-(?<month>[0-9]{1,2})(?:-(?<day>[0-9]{1,2}))?)?"
    rf"(?:[T ](?:{_TIME})?{OFFSET}?)?$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_1000, _YEAR_10000 = -354_285, LAST_DAY + 1  # In days from 1970.


def parse_date(text: pl.Series) -> pl.Series:
    """Year first. A time of day is accepted only if it is midnight, so that nothing is lost."""

    def slowly(rest: pl.Series) -> pl.Series:
        instants = parse_fields(rest, _USUAL, "UTC")
        return only_where(instants.dt.date(), instants.to_physical() % DAY == 0)

    dates = text.str.to_date("%Y-%m-%d", strict=False, cache=False)
    return retry(_with_full_year(dates, 1), text, slowly)


def parse_datetime(text: pl.Series) -> pl.Series:
    """Year first, and in UTC unless the text has an offset."""
    quick, _ = _like_the_first(text)
    return retry(quick, text, lambda rest: parse_fields(rest, _USUAL, "UTC"))


def _like_the_first(text: pl.Series) -> tuple[pl.Series, str]:
    """The rows that are laid out like the first, read as UTC, and that layout's code for a zone."""
    sample = "".join(text.head(100).drop_nulls().head(1))
    # A plain Z keeps Polars on its fast parser.
    zone = "Z" if sample.endswith("Z") else "%#z" if {"+", "-"} & set(sample[19:]) else ""
    layout = "%Y-%m-%d"
    if ":" in sample:
        layout += f"{'T' if 'T' in sample else ' '}%H:%M:%S{'%.f' * ('.' in sample)}{zone}"
    times = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    return _with_full_year(times.to_physical().cast(DATETIME.dtype), DAY), zone * (":" in sample)


def _with_full_year(values: pl.Series, per_day: int) -> pl.Series:
    """Polars reads `20-01-02` as the year 20, so such years are left to the slow path."""
    return only_where(
        values,
        values.to_physical()
        .is_between(_YEAR_1000 * per_day, _YEAR_10000 * per_day, closed="left")
        .fill_null(True),
    )


def parse_iso(text: pl.Series, zone: str) -> pl.Series:
    """ISO 8601 as Pig reads it: to the millisecond, and in `zone` unless there is an offset."""
    quick, marked = _like_the_first(text)
    if not marked:
        quick = compute(quick, from_wall(IT.to_physical().cast(WALL), zone))
    return whole_milliseconds(retry(quick, text, lambda rest: parse_fields(rest, _ISO, zone)))


def parse_zoned(text: pl.Series, zone: str) -> pl.Series:
    """The same, and each keeps its offset."""
    minutes = pl.lit(0)
    if not text.str.ends_with("Z").all():
        minutes = _number("offset", pl.lit(text.str.extract(f"[T ][0-9:.,]*{OFFSET}$")))
    return compute(parse_iso(text, zone), packed(IT, minutes))


def whole_milliseconds(instants: pl.Series) -> pl.Series:
    return (instants.to_physical() // 1000 * 1000).cast(DATETIME.dtype)


def parse_fields(text: pl.Series, pattern: str, zone: str, century: int = 1900) -> pl.Series:
    """Instants, from a pattern whose named groups are the fields that `_assemble` reads.

    A year of two digits is one of the hundred years from `century`.
    """
    found = compute(text, IT.str.extract_groups(f"(?<matched>){pattern}")).struct.unnest()
    numbers = {name: _number(name, pl.col(name)) for name in found.columns}
    fields = {name: pl.col(name) for name in numbers}
    return collect(
        found.lazy().select(**numbers).select(_assemble(fields, zone, century))
    ).to_series()


def _number(name: str, text: pl.Expr) -> pl.Expr:
    match name:
        case "matched":
            return text.is_not_null()
        case "fraction":
            return text.str.pad_end(6, "0").str.head(6).cast(pl.Int64)
        case "half":
            return text.str.to_lowercase() == "p"
        case "month_name":
            numbers = {month: n for n, month in enumerate(_MONTHS, 1)}
            short = text.str.head(3).str.to_lowercase()
            return short.replace_strict(numbers, default=0, return_dtype=pl.Int64)
        case "offset":
            digits = text.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False)
            minutes = digits.sign() * (digits.abs() // 100 * 60 + digits.abs() % 100)
            return pl.when(text.is_not_null()).then(minutes.fill_null(0))
    return text.cast(pl.Int64, strict=False)


def _assemble(fields: Mapping[str, pl.Expr], zone: str, century: int) -> pl.Expr:
    def get(name: str, default: int) -> pl.Expr:
        return fields.get(name, pl.lit(None, pl.Int64)).fill_null(default)

    year = get("year", 1970)
    if "short_year" in fields:
        year = (fields["short_year"] - century) % 100 + century
    month = fields.get("month_name", get("month", 1))
    day = civil_date(year, month, get("day", 1))
    valid = fields["matched"]
    if "day_of_year" in fields:
        new_year = civil_date(year, pl.lit(1), pl.lit(1))
        day = (new_year.to_physical() + fields["day_of_year"] - 1).cast(pl.Date)
        valid &= day.dt.year() == year
    hour, minute, second = get("hour", 0), get("minute", 0), get("second", 0)
    if "half" in fields:
        valid &= fields["half"].is_null() | (hour <= 12)
        hour = (hour % 12 + 12 * fields["half"]).fill_null(hour)
    valid &= (hour < 24) & (minute < 60) & (second < 60)
    time = hour * HOUR + minute * MINUTE + second * SECOND + get("fraction", 0)
    wall = day.to_physical().cast(pl.Int64) * DAY + time
    instant = from_wall(wall.cast(WALL), zone).to_physical()
    if "offset" in fields:
        valid &= get("offset", 0).abs() < 24 * 60
        instant = (wall - fields["offset"] * MINUTE).fill_null(instant)
    return pl.when(valid).then(instant).cast(DATETIME.dtype)


def civil_date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    """The date, or null if the calendar has none such. `pl.date` would raise."""
    first = pl.date(year.clip(1, 9999), month.clip(1, 12), 1)
    valid = year.is_between(1, 9999) & month.is_between(1, 12)
    valid &= day.is_between(1, first.dt.days_in_month())
    return pl.when(valid).then(first.to_physical() + day - 1).cast(pl.Date)
