"""Reads the plainest spellings of numbers and times, and gives null for any other text.

Plain is how programs write them: no blanks, plus sign, leading zero or exponent. The callers give
what is left to slower and more lenient code.
"""

import cython
import polars as pl
from cython.cimports.libc.string import memcpy
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    INLINE_BYTES,
    Column,
    Memory,
    Views,
    is_valid,
    text_of,
)
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Doubles,
    Longs,
    Size,
    digit_values,
    i64,
    i128,
    load64,
    non_digits,
    number_of,
    store128,
    trailing_zeros,
    u8,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series

_Number = cython.struct(digits=i64, count=Size, places=Size)  # `places` of them follow the point.
_LONGEST = cython.declare(Size, 28)
_MINUS = cython.declare(u8, ord("-"))
_POINT = cython.declare(u8, ord("."))
_ZERO = cython.declare(u8, ord("0"))
_POWERS = cython.declare(i64[19], [10**n for n in range(19)])
_MONTH_DAYS = cython.declare(u8[13], [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _load(texts: Column, row: Size, buffer: Bytes) -> Size:
    """Copies a short text to where reading past its end is safe. Returns its length, or else 0."""
    view: Views = cython.cast(Views, texts.values) + row
    if not is_valid(texts, row) or view.length > _LONGEST:
        return 0
    if view.length <= INLINE_BYTES:
        memcpy(buffer, cython.address(view.prefix), INLINE_BYTES)
    else:
        memcpy(buffer, text_of(view, texts.text_buffers), view.length)
    buffer[view.length] = 0
    return view.length


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _digits(text: Bytes, number: cython.pointer[_Number]) -> Size:
    """Appends the digits that the text begins with, eight at a time. Returns how many."""
    taken: Size = 0
    while True:
        values: u64 = digit_values(load64(text + taken))
        others: u64 = non_digits(values)
        count: Size = trailing_zeros(others) >> 3 if others else 8
        number.digits = cython.cast(u64, number.digits) * _POWERS[count] + number_of(values, count)
        taken += count
        if count < 8:
            return taken


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _number(texts: Column, row: Size, number: cython.pointer[_Number]) -> cython.bint:
    """Of up to 18 digits. Minus zero is not plain."""
    view: Views = cython.cast(Views, texts.values) + row
    if not 0 < view.length <= 8 or not is_valid(texts, row):
        return _long_number(texts, row, number)
    text: u64 = load64(cython.address(view.prefix))
    negative: Size = text & 0xFF == _MINUS
    length: Size = view.length - negative
    values: u64 = digit_values(text >> 8 * negative)
    others: u64 = non_digits(values)
    whole: Size = trailing_zeros(others) >> 3 if others else 8
    number.count, number.places = length, 0
    if whole < length:  # The digits after the point move down to take its place.
        before: u64 = (cython.cast(u64, 1) << 8 * whole) - 1
        number.count, number.places = length - 1, length - 1 - whole
        is_point: cython.bint = (values >> 8 * whole) & 0xFF == _POINT ^ _ZERO
        values = values & before | (values >> 8) & ~before
        if not (is_point and number.places) or non_digits(values) << 64 - 8 * number.count:
            return False
    digits: i64 = number_of(values, number.count)
    number.digits = -digits if negative else digits
    return (whole > 0) & ((whole == 1) | (values & 0xFF != 0)) & (digits >= negative)


@cython.cfunc
@cython.exceptval(check=False)
def _long_number(texts: Column, row: Size, number: cython.pointer[_Number]) -> cython.bint:
    text = cython.declare(u8[48])
    length: Size = _load(texts, row, text)
    if not length:
        return False
    negative: Size = text[0] == _MINUS
    number.digits = number.places = 0
    whole: Size = _digits(text + negative, number)
    used: Size = negative + whole
    if text[used] == _POINT:
        number.places = _digits(text + used + 1, number)
        used += number.places + (number.places > 0)
    number.count = whole + number.places
    number.digits = -cython.cast(u64, number.digits) if negative else number.digits
    if used != length or not whole or (whole > 1 and text[negative] == _ZERO):
        return False
    return number.count <= 18 and (number.digits != 0 or not negative)


def longs(texts: Column) -> pl.Series:
    values: Memory = Memory(8 * texts.length)
    plain: Memory = Memory(texts.length // 8 + 1, True)
    number = cython.declare(_Number)
    row: Size
    for row in range(texts.length):
        fits: cython.bint = _number(texts, row, cython.address(number))
        cython.cast(Longs, values.data)[row] = number.digits if fits else 0
        plain.data[row >> 3] |= (fits and not number.places) << (row & 7)
    return series("l", texts.length, (plain, values))


def doubles(texts: Column) -> pl.Series:
    """The digits and the power of ten are exact as doubles, so their quotient is rounded right."""
    values: Memory = Memory(8 * texts.length, True)
    plain: Memory = Memory(texts.length // 8 + 1, True)
    number = cython.declare(_Number)
    row: Size
    for row in range(texts.length):
        if _number(texts, row, cython.address(number)) and number.count <= 15:
            value: cython.double = number.digits
            cython.cast(Doubles, values.data)[row] = value / _POWERS[number.places]
            plain.data[row >> 3] |= 1 << (row & 7)
    return series("g", texts.length, (plain, values))


def decimals(texts: Column, precision: Size, scale: Size) -> pl.Series:
    """Of those that need no rounding."""
    values: Memory = Memory(16 * texts.length, True)
    plain: Memory = Memory(texts.length // 8 + 1, True)
    number = cython.declare(_Number)
    row: Size
    for row in range(texts.length):
        if _number(texts, row, cython.address(number)):
            missing: Size = scale - number.places
            if 0 <= missing <= 18 and number.count + missing <= precision:
                store128(
                    values.data + 16 * row, cython.cast(i128, number.digits) * _POWERS[missing]
                )
                plain.data[row >> 3] |= 1 << (row & 7)
    return series(f"d:{precision},{scale}", texts.length, (plain, values))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _pair(text: Bytes) -> Size:
    """Two digits, or else a number far too large."""
    tens: u8 = text[0] - _ZERO
    ones: u8 = text[1] - _ZERO
    return 10 * tens + ones if tens < 10 and ones < 10 else 1_000_000


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _date(text: Bytes, days: Longs) -> cython.bint:
    """`2024-02-29`, as days from 1970. The year is counted from March, so a leap day comes last."""
    year: Size = 100 * _pair(text) + _pair(text + 2)
    month: Size = _pair(text + 5)
    day: Size = _pair(text + 8)
    if text[4] != _MINUS or text[7] != _MINUS or not (1 <= year <= 9999 and 1 <= month <= 12):
        return False
    if not 1 <= day <= _MONTH_DAYS[month]:
        leap: cython.bint = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
        if not (leap and month == 2 and day == 29):
            return False
    year -= month <= 2
    month += 12 * (month <= 2) - 3
    days[0] = (
        365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719469
    )
    return True


def dates(texts: Column) -> pl.Series:
    values: Memory = Memory(4 * texts.length, True)
    plain: Memory = Memory(texts.length // 8 + 1, True)
    buffer = cython.declare(u8[48])
    days: i64 = 0
    row: Size
    for row in range(texts.length):
        if _load(texts, row, buffer) == 10 and _date(buffer, cython.address(days)):
            cython.cast(cython.p_int, values.data)[row] = days
            plain.data[row >> 3] |= 1 << (row & 7)
    return series("tdD", texts.length, (plain, values))


def datetimes(texts: Column) -> pl.Series:
    """`2024-02-29T12:30:01`, or with a space; then perhaps up to six places, and perhaps `Z`."""
    values: Memory = Memory(8 * texts.length, True)
    plain: Memory = Memory(texts.length // 8 + 1, True)
    buffer = cython.declare(u8[48])
    fraction = cython.declare(_Number)
    days: i64 = 0
    row: Size
    for row in range(texts.length):
        length: Size = _load(texts, row, buffer)
        if length < 19 or not _date(buffer, cython.address(days)) or buffer[10] not in b"T ":
            continue
        hour: Size = _pair(buffer + 11)
        minute: Size = _pair(buffer + 14)
        second: Size = _pair(buffer + 17)
        fraction.digits = 0
        places: Size = _digits(buffer + 20, cython.address(fraction)) if buffer[19] == _POINT else 0
        used: Size = 19 + places + (places > 0)
        whole: cython.bint = used + (buffer[used] == ord("Z")) == length and places <= 6
        if (
            whole
            and buffer[13] == buffer[16] == ord(":")
            and hour < 24
            and max(minute, second) < 60
        ):
            seconds: i64 = 86400 * days + 3600 * hour + 60 * minute + second
            cython.cast(Longs, values.data)[row] = (
                1_000_000 * seconds + fraction.digits * _POWERS[6 - places]
            )
            plain.data[row >> 3] |= 1 << (row & 7)
    return series("tsu:UTC", texts.length, (plain, values))
