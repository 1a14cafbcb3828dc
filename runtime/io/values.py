"""Converts columns of text to their types, with a bad record for each text that is no value."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import field, replace

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import (
    BYTES,
    DATE,
    DATETIME,
    DOUBLE,
    LONG,
    STRING,
    UNTYPED,
    Type,
    is_number,
)
from mrflow.runtime.data.bad_records import BadRecord
from mrflow.runtime.data.batches import Locate
from mrflow.runtime.functions.codecs import Spelling, parse
from mrflow.runtime.functions.codecs.layouts import parse_layout
from mrflow.runtime.functions.codecs.plain_values import plain_values
from mrflow.runtime.functions.series import only_where, retry

# Null in any column but one of text, where `NA` may be Namibia.
NULL_WORDS = ("", "NA", "N/A", "#N/A", "NULL", "null", "\\N")
# What people type is null only where the script has not said what to expect.
INFERRED_NULL_WORDS = (*NULL_WORDS, "na", "n/a", "Null", "None", "none", "nil")
_CODE = r"^\s*(?:\+?0|-0[0-9]|\+[0-9]{7})"  # As a postal code or a telephone number begins.
_CODE_AMONG_FRACTIONS = r"^\s*(?:[-+]?0[0-9]|\+[0-9]{7,}\s*$)"
CURRENCY = "[$€£¥₹₩₽₺₪]"
EXACT_DOUBLES = 2.0**53  # Whole numbers from here on may lose digits as doubles.


@frozen
class Column:
    """A field, and how a file spells its values."""

    name: str
    type: Type
    spelling: Spelling = field(default_factory=Spelling)
    null: str | None = None  # The file's word for null, in place of the usual ones.
    inferred: bool = False
    doubt: str | None = None  # A warning, if its values could also be read in another way.


def convert(text: pl.Series, column: Column) -> tuple[pl.Series, pl.Series | None]:
    """The values and, if there are any, a mask of the rows whose text is not one."""
    text = text.alias("")  # Methods of a series take a name such as `^x$` for a pattern.
    if column.null is not None:
        text = text.set(text.eq_missing(column.null), None)
    if column.type in (STRING, UNTYPED):
        return text.alias(column.name), None
    if column.spelling.is_plain(column.type):
        plain = plain_values(text, column.type)
        if plain is not None and plain.null_count() == text.null_count():
            return plain.alias(column.name), None
    if column.type == BYTES:
        values = text.str.decode("base64", strict=False)
    else:
        values = parse(text, column.type, column.spelling)
    if is_number(column.type) and not column.inferred:
        values = retry(values, text, lambda rest: _amounts(rest, column))
    failed = _changed(text, values) if column.inferred else None
    if values.null_count() > text.null_count():
        lost = values.is_null() & text.is_not_null()
        words = text.filter(lost).str.strip_chars()
        usual = INFERRED_NULL_WORDS if column.inferred else NULL_WORDS
        absent = words.is_in(usual if column.null is None else [""])
        lost = lost.scatter(lost.arg_true().filter(absent), False)
        failed = lost if failed is None else failed | lost
    return values.alias(column.name), failed if failed is not None and failed.any() else None


def _amounts(text: pl.Series, column: Column) -> pl.Series:
    """Numbers with the sign of a currency. Accountants put a negative one in parentheses."""
    text = only_where(text, text.str.count_matches(CURRENCY) == 1).str.strip_chars()
    spelling = column.spelling
    bare = text.str.replace(r"^\((.*)\)$", "-${1}").str.replace(
        rf"^([-+]?){CURRENCY}\s*|\s*{CURRENCY}$", "${1}"
    )
    if spelling.decimal == "." and not spelling.thousands:
        grouped = parse(bare, column.type, replace(spelling, thousands=","))
        # `1,250 €` may well have a decimal comma.
        return only_where(grouped, ~text.str.contains(r"^[^.$£]*,[^.$£]*$"))
    return parse(bare, column.type, spelling)


def _changed(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """Codes and long ids that inference did not meet, and that would not survive as values."""
    if values.dtype == LONG.dtype:
        odd = (text < "1") & (text != "0") & values.is_not_null()  # A zero, sign or blank is first.
        return (odd & text.str.contains(_CODE)).fill_null(False) if odd.any() else None
    if values.dtype == pl.Boolean:
        return ((text.str.len_bytes() < len("true")) & values.is_not_null()).fill_null(False)
    if values.dtype != DOUBLE.dtype:
        return None
    # A blank or a sign is first, or a zero and another digit.
    odd = (text < ".") | ((text >= "00") & (text < "0:"))
    if not (odd.any() or _is_huge(values)):
        return None
    coded = odd & values.is_not_null() & text.str.contains(_CODE_AMONG_FRACTIONS)
    rounded = (values.abs() >= EXACT_DOUBLES) & ~text.str.contains("[^-+0-9 ]")
    return (coded | rounded).fill_null(False)


def _is_huge(values: pl.Series) -> bool:
    return any(
        abs(end) >= EXACT_DOUBLES for end in (values.min(), values.max()) if isinstance(end, float)
    )


def convert_frame(
    frame: pl.DataFrame, columns: Sequence[Column], locate: Locate
) -> tuple[pl.DataFrame, pl.Series | None, Iterator[BadRecord]]:
    """Converts the columns that are still text. Gives all rows, a mask of the bad ones, and why."""
    converted, failures = [], []
    for column in columns:
        text = values = frame.get_column(column.name)
        if text.dtype == pl.String:
            values, mask = convert(text, column)
            if mask is not None:
                failures.append((column, text, mask))
        converted.append(values)
    result = pl.DataFrame(converted) if converted else frame
    if not failures:
        return result, None, iter(())
    failed = failures[0][2]
    for _, _, mask in failures[1:]:
        failed = failed | mask

    def records() -> Iterator[BadRecord]:
        for row in failed.arg_true():
            column, text, _ = next(failure for failure in failures if failure[2][row])
            cause = f"`{column.name}` is not a {column.type}"
            yield BadRecord(cause, locate(row), repr(text[row]), hint=_hint(column, text[row]))

    return result, failed, records()


def check_date_format(date_format: str) -> None:
    try:
        parse_layout(pl.Series(["1"]), date_format)
        pl.Series([0], dtype=DATETIME.dtype).dt.to_string(date_format)
    except (pl.exceptions.PolarsError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise BindError(f"'{date_format}' is no date format: {cause}") from None
    if "%" not in date_format:
        raise BindError(f"'{date_format}' is no date format", "write it as in '%d/%m/%Y'")


def _hint(column: Column, text: str) -> str | None:
    if column.type == BYTES:
        return "bytes are read from base64; for those of the text itself, load a string and cast it"
    has_digits = any(map(str.isdigit, text))
    if column.type in (DATE, DATETIME) and has_digits and not column.inferred:
        return f"say how dates are written, as in date_format='{date_format_like([text])}'"
    if is_number(column.type) and (marks := _marks_of(text.strip())):
        return f"say how numbers are written, as in {marks}"
    if column.inferred:
        return (
            f"its type was inferred from a sample; state it, as in AS ({column.name}: string),"
            " among the other columns that the script uses"
        )
    if re.search("(?i)total|sum|subtotal|gesamt", text):
        return "if this row holds totals, skip it with --max-bad-records"
    return None if has_digits else f"if that stands for a missing value, say null={text[:20]!r}"


def _marks_of(number: str) -> str | None:
    """The options that read a number such as `1,250.50`."""
    if not re.fullmatch("[-+]?[0-9][0-9.,' \xa0]*", number):
        return None
    match list(dict.fromkeys(re.findall("[.,' \xa0]", number))):
        case [thousands, decimal]:
            return f"decimal={decimal!r} and thousands={thousands!r}"
        case [","] if re.search(",[0-9]{3}$", number):
            return "thousands=',' or decimal=','"
        case [","]:
            return "decimal=','"
        case [mark] if mark != "." or number.count(".") > 1:
            return f"thousands={mark!r}"
    return None


def date_format_like(dates: Collection[str]) -> str:
    """A format to offer for some dates. The day is first unless one of them rules that out."""
    shapes = [re.match(r"\s*(\d+)([-/. ])(\w+)\2(\d+)", date) for date in sorted(dates)]
    if not (found := [shape for shape in shapes if shape]):
        return "%d/%m/%Y"
    _, mark, middle, year = found[0].groups()
    fields = ["%d", "%m" if middle.isdigit() else "%b", "%Y" if len(year) > 2 else "%y"]
    if any(shape[3].isdigit() and int(shape[3][:4]) > 12 for shape in found):
        fields[:2] = fields[1::-1]
    return mark.join(fields)
