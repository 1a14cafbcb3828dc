"""The edges of the string, number and date functions."""

import decimal
import random
import re

import pytest

from mrflow.runtime.core.types import DOUBLE, LONG, STRING, Decimal
from mrflow.runtime.functions import machine_zone
from tests.support.expressions import agrees, answer, table, values
from tests.support.scripts import rows

CASES = r"""
    both WORDS('') => {}
    both WORDS(null) => null
    both TOKENIZE('a\tb"c*') => {('a\tb'), ('c')}
    both TOKENIZE('a b', '') => {('a b')}
    both TOKENIZE('a$b^c]d', '$^]') => {('a'), ('b'), ('c'), ('d')}
    both SUBSTRING('abc', 3, 9) => ''
    both SUBSTRING('abc', -1, 2) => null
    both SUBSTRING('abc', 2, 1) => null
    both SUBSTRING('abc', 1) => 'bc'
    mrf  SUBSTRING((bytes) 'abc', 1, 2) => b'b'
    mrf  CONCAT((bytes) 'a', (bytes) 'b') => b'ab'
    mrf  SUBSTRING('\uD83D\uDE00ab', 1, 2) => 'a'
    pig  SUBSTRING('\uD83D\uDE00ab', 1, 3) => '?a'
    mrf  SIZE('\uD83D\uDE00a') => 2
    pig  SIZE('\uD83D\uDE00a') => 3
    mrf  INDEXOF('\uD83D\uDE00éa', 'a') => 2
    pig  INDEXOF('\uD83D\uDE00éa', 'a') => 3
    both INDEXOF('abc', 'x') => -1
    both INDEXOF('abc', '', 9) => 3
    both INDEXOF('abc', 'a', -5) => 0
    both INDEXOF('abc', 'a', null) => null
    pig  INDEXOF(STRSPLIT('abc').$0, 'a') => null
    both LAST_INDEX_OF('aaa', 'aa') => 1
    both LAST_INDEX_OF('e\u0301e', 'e') => 2
    both LAST_INDEX_OF('abc', '') => 3
    both CONCAT('a', null) => null
    both CONCAT('n', 1) => rejected: must be of type
    both TRIM('\u0001\u00a0a\n') == '\u00a0a' => true
    both LTRIM(' \ta') => '\ta'
    both TRIM('a', null) => null
    both UCFIRST('') => ''
    both EqualsIgnoreCase('ß', 'ss') => false
    mrf  REPEAT('ab', 100000000) => error: longer than
    mrf  LPAD('a', 100000000000) => error: longer than
    pig  SIZE(STRSPLIT('é').$0) => 2
    both SIZE(12.5) => 1
    both SIZE((1, 2)) => 2
    mrf  SIZE((json) '{"a": [1, 2, 3]}') => 1
    both ROUND(2.5) => 3
    both ROUND(0.49999999999999994) => 0
    mrf  ROUND(1e300) => error: does not fit in a long
    pig  ROUND(1e300) => 9223372036854775807
    pig  ROUND(16777217L) => 16777216
    mrf  ROUND(16777217) => 16777217
    both ROUND(-2.5BD) => -3
    mrf  ROUND(99.95BD, 1) => 100.0
    mrf  ROUND(9223372036854775807, -1) => error: overflows
    mrf  ROUND(1e300, -299) => 1e+300
    mrf  ROUND(1.5, 999) => 1.5
    pig  (chararray) ROUND_TO(2.675f, 2) => '2.68'
    pig  ROUND_TO(1.25, 1, 7) => error: needs rounding
    pig  ROUND_TO(1.25, 2, 7) => 1.25
    pig  ROUND_TO(1.25, 1, 8) => rejected: not a rounding mode
    both GREATEST(1, SQRT(-1)) => nan
    both LEAST(1, SQRT(-1)) => 1.0
    both LEAST(null, null) => null
    mrf  COALESCE(1, 1 % 0) => 1
    mrf  HASH(0.0) == HASH(-0.0) => true
    mrf  HASH('ab', 'c') == HASH('a', 'bc') => false
    both HASH(null) => null
    both SPRINTF('%5s|%-5S|%.2s|%%|%2$s', 'a', 'b', 'xyz') => '    a|B    |xy|%|b'
    both SPRINTF('%+d %,d %(d', 1, -1234567, -2) => '+1 -1,234,567 (2)'
    both SPRINTF('%05d %x %#X', -3, 255, 255) => '-0003 ff 0XFF'
    pig  SPRINTF('%x %s %b', -1, 1e7, true) => 'ffffffff 1.0E7 true'
    both SPRINTF('%.1f %.0f %f %.2f', 0.25, 2.5, 1e-7, -0.001) => '0.3 3 0.000000 -0.00'
    both SPRINTF('%.2e %e %08.2f', 12350.0, 0.0, LOG(0)) => '1.24e+04 0.000000e+00 -Infinity'
    both SPRINTF('%s', 'a', (int) null) => null
    both SPRINTF('%d', 1.5) => rejected: `%d` does not take
    both SPRINTF('%s %s', 1) => rejected: has no value
    both SPRINTF('100%') => rejected: does not know
    pig  ToDate('2020-13-01') => error: not an ISO date
    pig  ToDate('20200102', 'yyyyMMdd') => 2020-01-02T00:00:00Z
    pig  ToDate('1/2/99 12:05 am', 'M/d/yy h:mm a') => 1999-01-02T00:05:00Z
    pig  ToDate('12:05', 'hh:mm') => 1970-01-01T00:05:00Z
    pig  ToDate('13:05', 'hh:mm') => error: does not fit
    pig  ToDate('2020-03-45', 'yyyy-MM-DD') => 2020-02-14T00:00:00Z
    pig  ToDate('Tue March 5 2024', 'EEE MMM d yyyy') => 2024-03-05T00:00:00Z
    pig  ToDate('2024-03-05T01.5Z', 'yyyy-MM-dd\'T\'HH.SSSZ') => 2024-03-05T01:00:00.500Z
    pig  ToDate('2024', 'yyyy-mm-dd mm') => rejected: the same field twice
    pig  ToDate('2024', 'yyyyT') => rejected: cannot be read
    mrf  ToDate('2024-07-01 12', 'yyyy-MM-dd HH', 'America/New_York') => 2024-07-01T16:00:00Z
    mrf  ToDate('2024-03-10 02', 'yyyy-MM-dd HH', 'America/New_York') => error: does not fit
    both ToDate('2024', 'yyyy', 'Mars/Base') => rejected: is not a time zone
    pig  ToDate(9223372036854775807L) => error: outside the years
    pig  ToString(ToDate(5L), 'yyyy-DDD SSS Z ZZ') => '1970-001 005 +0000 +00:00'
    pig  ToString(ToDate(5L), '\'\'kk \'o\'\'clock\'') => '\'24 o\'clock'
    pig  ToUnixTime(ToDate(-1500L)) => -1
    pig  DaysBetween(ToDate('2024-01-01'), ToDate('2024-01-02T23:59')) => -1
    pig  MonthsBetween(ToDate('2023-02-28'), ToDate('2023-01-31')) => 1
    pig  MonthsBetween(ToDate('2023-01-15'), ToDate('2023-03-14')) => -1
    pig  YearsBetween(ToDate('2025-02-28'), ToDate('2024-02-29')) => 1
    pig  AddDuration(ToDate(0L), 'P1W-1DT0.25S') => 1970-01-07T00:00:00.250Z
    both AddDuration(ToDate(0L), 'P') => rejected: not an ISO period
    both AddDuration(ToDate(0L), 'P99999Y') => error: outside the years
    mrf  DATE_ADD('week', 9223372036854775807, DATE '2020-01-01') => error: outside the years
    mrf  DATE_ADD('fortnight', 1, DATE '2020-01-01') => rejected: not a unit of time
    mrf  FROM_UNIXTIME(1700000000000) => error: outside the years
    mrf  FROM_UNIXTIME(SQRT(-1)) => error: outside the years
    mrf  STRPTIME('10/Oct/2000:13:55:36 -0700', '%d/%b/%Y:%H:%M:%S %z') => 2000-10-10T20:55:36Z
    mrf  STRPTIME('2020-01-02 03:04:05.5', '%Y-%m-%d %H:%M:%S.%f') => 2020-01-02T03:04:05.500Z
    mrf  STRPTIME('2020-01-02 03:04:05,120', '%F %T,%f') => 2020-01-02T03:04:05.120Z
    mrf  STRPTIME('20200102030405120000', '%Y%m%d%H%M%S%f') => 2020-01-02T03:04:05.120Z
    mrf  STRPTIME('2020-01-02 03:04:05,1234', '%F %T,%f') => error: does not fit
    mrf  STRPTIME('02.01.2020', '%d.%m.%Y') => 2020-01-02T00:00:00Z
    mrf  STRPTIME('x', '%Y-%m-%d') => error: does not fit
    mrf  STRPTIME('2020', 'yyyy') => rejected: has no % code
    mrf  STRFTIME(DATE '2020-01-02', '%Q') => rejected: unknown % code
    mrf  JSON_EXTRACT('{"a b": [5]}', '$."a b"[0]') => '5'
    mrf  JSON_EXTRACT('{}', '$..a') => rejected: not a JSON path
    mrf  JSON_KEYS((json) '{"a": 1}') => {('a')}
    mrf  UNHEX('xyz') => error: not hexadecimal
"""


@pytest.mark.parametrize(("expression", "pig", "expected"), table(CASES))
def test_function(expression, pig, expected):
    found = answer(expression, pig)
    assert agrees(found, expected), found


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("GetHour(ToDate(0L))", "19"),
        ("ToString(ToDate('2024-07-01T12:00'))", "'2024-07-01T12:00:00.000-04:00'"),
        ("ToString(AddDuration(ToDate('2024-03-09T12:00'), 'P1D'), 'HH z')", "'12 EDT'"),
        ("GetHour(AddDuration(ToDate('2024-03-09T12:00'), 'PT24H'))", "13"),
        ("GetHour(AddDuration(ToDate('2024-03-09T02:30'), 'P1D'))", "3"),
        ("ToString(DATE_TRUNC('day', ToDate(0L)))", "'1969-12-31T00:00:00.000-05:00'"),
    ],
)
def test_pig_keeps_time_in_the_default_zone(expression, expected):
    assert answer(expression, True, "America/New_York") == expected


@pytest.mark.parametrize(
    ("given", "zone"),
    [("Asia/Tokyo", "Asia/Tokyo"), (":/usr/share/zoneinfo/Asia/Tokyo", "Asia/Tokyo"), ("", "UTC")],
)
def test_the_machines_zone(monkeypatch, given, zone):
    monkeypatch.setenv("TZ", given)
    assert machine_zone.__wrapped__() == zone


def test_words_split_at_every_kind_of_white_space_and_no_other_character():
    spaces = [c for c in map(chr, range(0x3100)) if c.isspace() and not "\x1c" <= c <= "\x1f"]
    for space in spaces:
        texts = [f"{space}a{space}{space}\u201cb\u00a1 ", "c", None]
        assert values("WORDS(s)", s=(STRING, texts)) == [["a", "\u201cb\u00a1"], ["c"], None]


MODES = ["UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN"]


@pytest.mark.parametrize("mode", range(len(MODES)))
@pytest.mark.parametrize("digits", [-2, 0, 2, 9])
def test_rounding_goes_by_the_text_of_a_number(mode, digits):
    rng = random.Random(mode)
    texts = [f"{rng.randint(-99999, 99999)}e{rng.randint(-4, 0)}" for _ in range(300)]
    texts += [f"{n}.{last}e{-digits}" for n in range(-30, 30) for last in (0, 5)]
    numbers = list(map(decimal.Decimal, texts))
    doubles = [*map(float, texts), *(rng.uniform(-1, 1) * 10.0**n for n in range(-12, 18))]

    def rounded(number):
        step = decimal.Decimal(1).scaleb(-digits)
        return number.quantize(step, f"ROUND_{MODES[mode]}")

    expression = f"ROUND_TO(x, {digits}, {mode})"
    expected = [float(rounded(decimal.Decimal(repr(x)))) for x in doubles]
    assert values(expression, x=(DOUBLE, doubles)) == expected
    # One large value in a batch has all of it divided in 128 bits.
    for largest in ("0", "461168601.8427387903", "-922337203.6854775807", "9999999999.5"):
        some = [*numbers, decimal.Decimal(largest)]
        assert values(expression, x=(Decimal(20, 10), some)) == list(map(rounded, some))


def test_each_call_and_row_draws_its_own_number():
    draws = values("(RANDOM(), RANDOM())", n=(LONG, range(2000)))
    numbers = [number for pair in draws for number in pair.values()]
    assert len(set(numbers)) == 4000
    assert min(numbers) >= 0 and max(numbers) < 1 and 0.45 < sum(numbers) / 4000 < 0.55


def test_ids_are_unique_across_tasks(folder):
    (folder / "in.txt").write_text("x\n" * 40)
    script = "r = FOREACH (LOAD 'in.txt') GENERATE UniqueID();"
    ids = [id_ for (id_,) in rows(script, split_size=20)]
    assert len(set(ids)) == 40
    assert len({re.fullmatch(r"(\d+)-\d+", id_)[1] for id_ in ids}) > 1


@pytest.mark.parametrize("pattern", ["%a%", "a%.%", "%a%é", "a%a%a", "%.%%a %", "%", "a%a", "a"])
def test_like_agrees_with_a_regular_expression(pattern):
    chance = random.Random(pattern)
    texts = ["".join(chance.choices("aa.é \n", k=chance.randrange(7))) for _ in range(300)]
    regex = re.compile(".*".join(map(re.escape, pattern.split("%"))), re.DOTALL)
    expected = [bool(regex.fullmatch(text)) for text in texts]
    assert values(f"s LIKE '{pattern}'", s=(STRING, [*texts, None])) == [*expected, None]
