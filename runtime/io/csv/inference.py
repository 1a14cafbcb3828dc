"""Infers the names and types of the columns of delimited files from samples.

A type is taken only if every sampled value has it, in a way that can be read in one way only.
A value that the sample missed widens the type or is a bad record, and is never read as another.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import filterfalse, pairwise

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.types import BOOLEAN, DATE, DATETIME, DOUBLE, LONG, NULL, Type, is_number
from mrflow.runtime.functions.codecs import Spelling
from mrflow.runtime.io.csv.header import (
    Line,
    Style,
    check_empty,
    check_header,
    top_lines,
    usual_width,
)
from mrflow.runtime.io.files.chunks import Chunk
from mrflow.runtime.io.values import (
    CURRENCY,
    EXACT_DOUBLES,
    INFERRED_NULL_WORDS,
    Column,
    convert,
    date_format_like,
)

_ISO_DAY = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
_TIME = (
    r"[T ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)? ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?"
)
_LOCAL_DAY = r"[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{4}( [0-9]{1,2}:[0-9]{2}(:[0-9]{2})?( [AP]M)?)?"
_SHORT_YEAR = r"[0-9]{1,2}(?:/[0-9]{1,2}/|-[A-Z][a-z]{2}-)[0-9]{2}(?: [0-9:]+(?: [AP]M)?)?"
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_OTHER_MARKS = (
    (",", None),
    (",", "."),
    (".", ","),
    *((d, t) for d in ".," for t in " '\xa0\u202f"),
)
_SAY_MARKS = "say which are decimal= and thousands="
_VALUE = r"[-+]?[0-9][-0-9.,/: TZ]*"
_AMOUNT = rf"\(?[-+]?(?:{CURRENCY} ?)?-?[0-9][0-9.,' ]*{CURRENCY}?\)?"


def first_line(top: Chunk, style: Style) -> Line | None:
    """In the likeliest dialect, the header or, if there is none, a record of the usual width."""
    at, dialects = style.opening(top)
    readings = [list(top_lines(top, at, dialect)) for dialect in dialects]
    if not readings or not readings[0]:
        check_empty(top)
        return None
    lines = max(readings, key=_evenness)
    width = usual_width(lines)
    if not style.header:
        return next(line for line in lines if len(line.cells) == width)
    header = _below_title(top, lines, width)
    check_header(top, header)
    return header


def _evenness(lines: Sequence[Line]) -> tuple[bool, int]:
    """Whether a delimiter parts the records, and how many of them alike."""
    if not lines:
        return False, 0
    width = usual_width(lines)
    even = [line for line in lines if len(line.cells) == width]
    # A header holds no numbers, so `a;b` above `1,5;2,5` is parted by its semicolon.
    parted = len(lines[0].cells) > 1 or (width > 1 and not _has_values(even[0]))
    return parted, parted * (len(even) * (width > 1) + (len(lines[0].cells) == width))


def _has_values(line: Line) -> bool:
    return any(re.fullmatch(_VALUE, cell.strip()) for cell in line.cells)


def _below_title(top: Chunk, lines: Sequence[Line], width: int) -> Line:
    """A title has fewer cells than its table, in which only the first row is all words."""
    first = lines[0]
    lone = first.filled == 1 and bool(first.cells[0].strip())
    if width == 1 or not (lone or len(first.cells) < width):
        return first
    full = next((n for n, line in enumerate(lines) if line.filled == width), None)
    if full and not any(map(_has_values, lines[1 : full + 1])):
        below = lines[full + 1 :]
        if below and all(map(_has_values, below)):
            return lines[full]
    if lone and full and sum(line.filled > 1 for line in lines) > 1:
        above = top.data.count(b"\n", 1, lines[full].start)
        raise RunError(
            f"the first line of {top.file.name} has one cell, and those below it have {width}",
            f"if it is a title, say skip={above}; if it is the header, list the columns with AS",
        )
    return first


def infer_types(
    columns: Sequence[Column], samples: Sequence[Collection[str]], marks_given: bool, delimiter: str
) -> list[Column]:
    """The columns come as text, with the script's spelling. A sample has their distinct cells."""
    if not any(samples):  # With no rows, a script may take each column for any type.
        return [replace(column, type=NULL, inferred=True) for column in columns]
    values = [_present(sample, column) for column, sample in zip(columns, samples, strict=True)]
    found = [_infer(column, own) for column, own in zip(columns, values, strict=True)]
    if marks_given:
        return found
    options = [_other_marks(own) for own in values]
    sure = [_is_sure(*each, delimiter) for each in zip(options, values, strict=True)]
    # `1,5` shows that the whole file has decimal commas, which settles what `1.234` is.
    shown = {own[0][1].decimal for own, is_sure in zip(options, sure, strict=True) if is_sure}
    for n, (column, own) in enumerate(zip(found, options, strict=True)):
        settled = [each for each in own if len(own) > 1 or each[1].thousands == "."]
        fits = own if sure[n] else [each for each in settled if {each[1].decimal} == shown]
        if fits:
            found[n] = replace(column, type=fits[0][0], spelling=fits[0][1], inferred=True)
        elif own and (not column.inferred or delimiter == ";"):
            doubt = f"was read as a {column.type}; if its marks mean something else, {_SAY_MARKS}"
            found[n] = replace(column, doubt=doubt)
    return found


def _is_sure(options: Sequence[tuple[Type, Spelling]], values: set[str], delimiter: str) -> bool:
    """Whether the one way to read them as numbers is also likelier than that they are text."""
    if len(options) != 1:
        return False
    type_, spelling = options[0]
    if type_ == LONG:  # `192.168.100.200` and `555 123 456` are no numbers.
        return spelling.thousands not in (".", " ")
    # `1,2` may be a list, except in the files that have semicolons for the sake of such numbers.
    cents = all(re.search(",[0-9]{2}$", value) for value in values if "," in value)
    return spelling != Spelling(decimal=",") or delimiter == ";" or cents


def _present(sample: Collection[str], column: Column) -> set[str]:
    values = {value.strip().replace("\u2212", "-") for value in sample if value != column.null}
    words = INFERRED_NULL_WORDS if column.null is None else ("",)
    return values.difference(words)


def _all(pattern: str, values: Collection[str]) -> bool:
    return all(map(re.compile(pattern).fullmatch, values))


def _infer(column: Column, values: set[str]) -> Column:
    if not values:
        return column
    if number := _number_type(values, column.spelling):
        return replace(column, type=number, inferred=True)
    if _all("(?i)true|false", values):
        return replace(column, type=BOOLEAN, inferred=True)
    readings = [each for each in _date_readings(column, values) if _reads(each, values)]
    if len(readings) == 1 or (readings and "%m" not in (readings[0].spelling.date_format or "")):
        return readings[0]
    if readings:
        formats = " or ".join(f"date_format='{each.spelling.date_format}'" for each in readings)
        return replace(column, doubt=f"was read as a string; for dates, say {formats}")
    if _all(f"{_LOCAL_DAY}|{_SHORT_YEAR}", values):
        example = date_format_like(values)
        advice = f"for dates, say how they are written, as in date_format='{example}'"
        return replace(column, doubt=f"was read as a string; {advice}")
    if _all(_AMOUNT, values) and any(re.search(CURRENCY, value) for value in values):
        advice = f"to compare or add amounts, say AS ({column.name}: decimal(18,2))"
        return replace(column, doubt=f"was read as a string for its currency signs; {advice}")
    return replace(column, doubt=_odd_one_out(values))


def _odd_one_out(values: set[str]) -> str | None:
    """A total below the rows, or `#DIV/0!` among numbers, leaves the whole column as text."""
    odd = list(filterfalse(re.compile(_VALUE).fullmatch, values))
    if not odd or 2 * len(odd) > len(values):
        return None
    return f"was read as a string because of {min(odd)[:40]!r}; AS can state its type"


def _number_type(values: Collection[str], spelling: Spelling) -> Type | None:
    """Not of a code with a leading zero, a phone number, or an id that would lose digits."""
    digits, point = "[1-9][0-9]*", re.escape(spelling.decimal)
    if spelling.thousands:
        digits += f"|[1-9][0-9]{{0,2}}(?:{re.escape(spelling.thousands)}[0-9]{{3}})+"
    whole = rf"(?!\+[0-9]{{7,}}$)[-+]?(?:0|{digits})"
    if _all(whole, values):
        numbers = (int(re.sub("[^0-9]", "", value)[:20]) for value in values if len(value) > 18)
        return LONG if all(number < 2**63 for number in numbers) else None
    fraction = rf"(?:{whole}(?:{point}[0-9]*)?|[-+]?{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    if not _all(f"{fraction}|(?i:[-+]?(?:nan|inf|infinity))", values):
        return None
    ids = (float(value) for value in values if len(value) > 15 and value.lstrip("+-").isdigit())
    if re.search(r"[eE]\+?(?:3[1-9][0-9]|[4-9][0-9]{2}|[0-9]{4})", " ".join(values)):  # A hash.
        return None
    has_digits = any(re.search("[0-9]", value) for value in values)
    return DOUBLE if has_digits and all(abs(each) < EXACT_DOUBLES for each in ids) else None


def _other_marks(values: set[str]) -> list[tuple[Type, Spelling]]:
    """The ways to read as numbers values that hold a comma, a space or grouped digits."""
    if not values or not _all("[-+]?[0-9][0-9.,' \xa0\u202f]*", values) or _all("[-+0-9]+", values):
        return []
    options: dict[str, tuple[Type, Spelling]] = {}
    for decimal, thousands in ((".", None), *_OTHER_MARKS):
        spelling = Spelling(decimal=decimal, thousands=thousands)
        if decimal not in options and (type_ := _number_type(values, spelling)):
            options[decimal] = type_, spelling
    return list(options.values())


def _date_readings(column: Column, values: set[str]) -> list[Column]:
    def reading(type_: Type, format_: str | None) -> Column:
        spelling = replace(column.spelling, date_format=format_)
        return replace(column, type=type_, spelling=spelling, inferred=True)

    if _all(f"{_ISO_DAY}(?:{_TIME})?", values) and _all("[^.]*(?::.*)?|.{10}", values):
        return [reading(DATE if _all(_ISO_DAY, values) else DATETIME, None)]
    if given := column.spelling.date_format:
        return [reading(DATETIME if re.search("%[HITRs]", given) else DATE, given)]
    if _all(_LOCAL_DAY, values) and (shape := re.fullmatch(_LOCAL_DAY, min(values))):
        mark, time = shape[1], " %H:%M" * bool(shape[2]) + ":%S" * bool(shape[3])
        time = time.replace("%H", "%I") + " %p" if shape[4] else time
        orders = [("%d", "%m", "%Y")] + [("%m", "%d", "%Y")] * (mark != ".")
        return [reading(DATETIME if time else DATE, mark.join(order) + time) for order in orders]
    if _all("(?:[0-9]{1,2}[ -][A-Za-z]{3,9}|[A-Za-z]{3,9} [0-9]{1,2},)[ -][0-9]{4}", values):
        return [reading(DATE, each) for each in _NAMED_MONTHS]
    return []


def _reads(column: Column, values: set[str]) -> bool:
    return convert(pl.Series(list(values), dtype=pl.String), column)[1] is None


def looks_like_data(columns: Sequence[Column], header: Sequence[str]) -> bool:
    """Whether the header reads as a row, and some column has a type to show that."""
    typed = [(c, cell) for c, cell in zip(columns, header, strict=True) if c.inferred]
    if not any(cell.strip() for column, cell in typed if column.type != NULL):
        return False
    return all(
        _reads(replace(c, inferred=False), {cell}) or (is_number(c.type) and _all(_VALUE, [cell]))
        for c, cell in typed
    )


def are_years(header: Sequence[str], samples: Sequence[Collection[str]]) -> bool:
    """Whether its numbers are a run of years above other values, as in `country,2023,2024`."""
    year = "(?:19|20)[0-9]{2}"
    numbers = [pair for pair in zip(header, samples, strict=True) if _all(_VALUE, pair[:1])]
    if len(numbers) < 2 or not _all(year, [name for name, _ in numbers]):
        return False
    steps = {int(b) - int(a) for (a, _), (b, _) in pairwise(numbers)}
    return len(steps) == 1 and 0 not in steps and not any(_all(year, s) for _, s in numbers)


def widened(column: Column) -> Column | None:
    """The next wider guess for a column that was inferred, if there is one."""
    if not column.inferred or column.type not in (LONG, DATE):
        return None
    if column.type == DATE and column.spelling.date_format:
        return None
    return replace(column, type=DOUBLE if column.type == LONG else DATETIME)


def needs_wider(column: Column, text: str) -> bool:
    """Whether inference would have given the wider type, had it met this text."""
    wider = widened(column)
    return wider is not None and _infer(column, _present([text], column)).type == wider.type


def respelled(stated: Column, inferred: Column) -> Column:
    """A column of a stated type, in the spelling that inference finds for values of its kind."""
    kinds = [is_number(each.type) or each.type in (DATE, DATETIME) for each in (stated, inferred)]
    alike = all(kinds) and is_number(stated.type) == is_number(inferred.type)
    return replace(stated, spelling=inferred.spelling) if alike else stated
