"""Columns of text in, typed columns out, with a bad record for each text that is no value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field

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
from mrflow.runtime.data import kernels
from mrflow.runtime.data.bad_records import BadRecord
from mrflow.runtime.data.batches import Locate
from mrflow.runtime.functions.codecs import Spelling, parse
from mrflow.runtime.functions.codecs.instants import parse_layout
from mrflow.runtime.io.files.vectors import positions

# Null in any column but one of text, where `NA` may be Namibia.
NULL_WORDS = ("", "NA", "N/A", "#N/A", "NULL", "null", "\\N")
# What people type is null only where the script has not said what to expect.
INFERRED_NULL_WORDS = (*NULL_WORDS, "na", "n/a", "Null", "None", "none", "nil")
_CODE = r"^\s*(?:\+?0|\+[0-9]{7})"  # As a postal code or a telephone number begins.
_CODE_AMONG_FRACTIONS = r"^\s*(?:\+?0[0-9]|\+[0-9]{7,}\s*$)"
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
    if column.type == BYTES:
        values = text.str.decode("base64", strict=False)
    else:
        values = parse(text, column.type, column.spelling)
    failed = _changed(text, values) if column.inferred else None
    if values.null_count() > text.null_count():
        lost = values.is_null() & text.is_not_null()
        words = text.filter(lost).str.strip_chars()
        usual = INFERRED_NULL_WORDS if column.inferred else NULL_WORDS
        absent = words.is_in(usual if column.null is None else [""])
        lost = lost.scatter(positions(lost).filter(absent), False)
        failed = lost if failed is None else failed | lost
    return values.alias(column.name), failed if failed is not None and failed.any() else None


def _changed(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """Codes and long ids that inference did not meet, and that would not survive as values."""
    if values.dtype in (LONG.dtype, DOUBLE.dtype) and kernels.pays(8 * len(text)):
        from mrflow.runtime.data.kernels.texts import begin_as_numbers_do

        if begin_as_numbers_do(text, whole=values.dtype == LONG.dtype) and not is_huge(values):
            return None
    if values.dtype == LONG.dtype:
        odd = (text < "1") & (values > 0)  # A zero, a plus or a blank is first.
        return (odd & text.str.contains(_CODE)).fill_null(False) if odd.any() else None
    if values.dtype == pl.Boolean:
        return ((text.str.len_bytes() < len("true")) & values.is_not_null()).fill_null(False)
    if values.dtype != DOUBLE.dtype:
        return None
    # A blank or a plus is first, or a zero and another digit.
    odd = (text < ",") | ((text >= "00") & (text < "0:"))
    if not (odd.any() or is_huge(values)):
        return None
    coded = odd & values.is_not_null() & text.str.contains(_CODE_AMONG_FRACTIONS)
    rounded = (values.abs() >= EXACT_DOUBLES) & ~text.str.contains("[^-+0-9 ]")
    return (coded | rounded).fill_null(False)


def is_huge(values: pl.Series) -> bool:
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
        for row in positions(failed):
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
        return "say how dates are written, as in date_format='%d/%m/%Y'"
    if is_number(column.type) and has_digits and any(mark in text.strip() for mark in ",' \xa0"):
        return "say how numbers are written, as in decimal=',' and thousands='.'"
    if column.inferred:
        wider = DOUBLE if column.type == LONG and _is_fraction(text) else STRING
        return (
            f"its type was inferred from a sample; state it, as in AS ({column.name}: {wider}),"
            " among the other columns that the script uses"
        )
    return None if has_digits else f"if that stands for a missing value, say null={text[:20]!r}"


def _is_fraction(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return not text.strip().lstrip("+-").isdigit()
