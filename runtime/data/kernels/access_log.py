"""Cuts the lines of a web server's log into fields, in one pass.

host ident user [10/Oct/2000:13:55:36 -0700] "GET /a HTTP/1.1" 200 2326 "referrer" "agent" rest
"""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memchr, memcmp, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import Memory, Views, set_view
from cython.cimports.mrflow.runtime.data.kernels.primitives import Bytes, Longs, Size, i64, set_bit

from mrflow.runtime.data.kernels.arrow import series, strings

# The fields in the order of a line. Each has two cells: its text's start and end, or a number.
FIELDS = (
    *("ip", "ident", "user", "at", "method", "url", "protocol", "status", "bytes"),
    *("referrer", "agent", "rest"),
)
NUMBERS = ("at", "status", "bytes")
_MONTHS = cython.declare(cython.p_char, b"JanFebMarAprMayJunJulAugSepOctNovDec")


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _find(data: Bytes, at: Size, end: Size, byte: cython.int) -> Size:
    """Or `end`."""
    found: Bytes = cython.cast(Bytes, memchr(data + at, byte, max(0, end - at)))
    return found - data if found else end


@cython.cfunc
@cython.exceptval(check=False)
def _closing_quote(data: Bytes, at: Size, end: Size) -> Size:
    at = _find(data, at, end, 34)
    while at < end:
        slashes: Size = 0
        while data[at - 1 - slashes] == 92:
            slashes += 1
        if not slashes & 1:
            break
        at = _find(data, at + 1, end, 34)
    return at


@cython.cfunc
@cython.exceptval(check=False)
def _number(data: Bytes, at: Size, end: Size) -> i64:
    """Negative unless it is 1 to 18 digits."""
    number: i64 = 0 if 0 < end - at <= 18 else -1
    while at < end and number >= 0:
        number = number * 10 + data[at] - 48 if 48 <= data[at] <= 57 else -1
        at += 1
    return number


@cython.cfunc
@cython.exceptval(check=False)
def _instant(text: Bytes, result: Longs) -> cython.bint:
    """Of 26 bytes, in microseconds."""
    month: i64 = 0
    while month < 12 and memcmp(text + 3, _MONTHS + 3 * month, 3):
        month += 1
    day: i64 = _number(text, 0, 2)
    year: i64 = _number(text, 7, 11)
    hour: i64 = _number(text, 12, 14)
    minute: i64 = _number(text, 15, 17)
    second: i64 = _number(text, 18, 20)
    zone: i64 = _number(text, 22, 26)
    leap: cython.bint = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    days: i64 = 28 + leap if month == 1 else 31 - month % 7 % 2
    if month == 12 or year < 1 or not 1 <= day <= days or not 0 <= zone < 2400 or zone % 100 > 59:
        return False
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
        return False
    if text[2] != 47 or text[6] != 47 or text[11] != 58 or text[14] != 58 or text[17] != 58:
        return False
    year -= month < 2  # Counted from March, so that the leap day comes last.
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 10) % 12) + 2) // 5
    minute += (zone // 100 * 60 + zone % 100) * (1 if text[21] == 45 else -1)
    result[0] = ((((days + day - 719469) * 24 + hour) * 60 + minute) * 60 + second) * 1000000
    return text[20] == 32 and (text[21] == 43 or text[21] == 45)


@cython.cfunc
@cython.exceptval(check=False)
def _request(data: Bytes, at: Size, end: Size, cells: Longs) -> cython.void:
    """What has no space in it is no request, and stands as the URL."""
    space: Size = _find(data, at, end, 32)
    last: Size = end
    if space < end:
        cells[0], cells[1], at = at, space, space + 1
        while last > at and data[last - 1] != 32:
            last -= 1
        if last > at and end - last > 5 and not memcmp(data + last, b"HTTP/", 5):
            cells[4], cells[5], end = last, end, last - 1
    cells[2], cells[3] = at, end


@cython.cfunc
@cython.exceptval(check=False)
def _cut(data: Bytes, at: Size, end: Size, cells: Longs) -> cython.bint:
    """Whether the line is of the format."""
    field: Size
    stop: Size
    for field in range(3):
        stop = _find(data, at, end, 32) if field < 2 else _find(data, at, end, 91) - 1
        if stop <= at or stop + 32 > end:
            return False
        cells[2 * field], cells[2 * field + 1], at = at, stop, stop + 1
    if not _instant(data + at + 1, cells + 6) or memcmp(data + at + 27, b'] "', 3):
        return False
    stop = _closing_quote(data, at + 30, end)
    _request(data, at + 30, stop, cells + 8)
    if stop + 2 >= end or data[stop + 1] != 32:
        return False
    stop += 1
    for field in range(7, 9):
        at, stop = stop + 1, _find(data, stop + 1, end, 32)
        none: cython.bint = field == 8 and stop == at + 1 and data[at] == 45
        cells[2 * field] = 0 if none else _number(data, at, stop)
        if cells[2 * field] < 0:
            return False
    for field in range(9, 11):
        if stop + 1 < end and data[stop + 1] == 34:
            at, stop = stop + 2, _closing_quote(data, stop + 2, end) + 1
            cells[2 * field], cells[2 * field + 1] = at, stop - 1
            if stop > end or (stop < end and data[stop] != 32):
                return False
    cells[22], cells[23] = min(stop + 1, end), end
    return True


def scan(text: Memory, lines: Size, wanted: Sequence[str]) -> tuple[list[pl.Series], pl.Series]:
    """The wanted fields of each line, and whether it is of the format. A dash is null.

    The text is UTF-8 that begins and ends with a line break.
    """
    count: Size = len(wanted)
    chosen: Memory = Memory(16 * count + 8)
    fields: Longs = cython.cast(Longs, chosen.data)
    scratch: Memory = Memory(16 * len(FIELDS))
    cells: Longs = cython.cast(Longs, scratch.data)
    values = [Memory(16 * lines, True) for _ in wanted]
    present = [Memory(lines // 8 + 1, True) for _ in wanted]
    sound: Memory = Memory(lines // 8 + 1, True)
    column: Size
    for column in range(count):
        fields[column] = FIELDS.index(wanted[column])
        fields[count + column] = wanted[column] in NUMBERS
    data: Bytes = text.data
    at: Size = 1
    row: Size
    for row in range(lines):
        end: Size = _find(data, at, text.size, 10)
        memset(cells, 0, scratch.size)
        if _cut(data, at, end - (data[end - 1] == 13), cells):
            set_bit(sound.data, row)
            for column in range(count):
                memory: Memory = values[column]
                start: Size = cells[2 * fields[column]]
                size: Size = cells[2 * fields[column] + 1] - start
                if fields[count + column]:
                    cython.cast(Longs, memory.data)[row] = start
                elif size > 1 or (size == 1 and data[start] != 45):
                    set_view(cython.cast(Views, memory.data) + row, data + start, size, 0, start)
                    memory = present[column]
                    set_bit(memory.data, row)
        at = end + 1
    found = [
        series("l", lines, (None, own)) if name in NUMBERS else strings(lines, valid, own, [text])
        for name, own, valid in zip(wanted, values, present, strict=True)
    ]
    return found, series("b", lines, (None, sound))
