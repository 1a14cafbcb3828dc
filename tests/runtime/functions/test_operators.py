"""Arithmetic, comparisons and `#`, in both dialects."""

import decimal
import itertools
import math
import operator
from fractions import Fraction

import pytest

from mrflow.runtime.core.types import (
    BIGINTEGER,
    DATE,
    DOUBLE,
    INT32,
    LONG,
    STRING,
    UNTYPED,
    Decimal,
)
from tests.support.expressions import Bad, agrees, answer, bound, outcome, table, values

CASES = r"""
    mrf  7 / 2 => 3.5
    pig  -7 / 2 => -3
    both -7 DIV 2 => -3
    both -7 % 3 => -1
    both 7 % -3 => 1
    both 1 / 0 => null
    both 1.0 / 0.0 => null
    pig  1.0 / -0.0 => -inf
    mrf  1.0 / -0.0 => null
    both 1 % 0 => error: modulo by zero
    both null % 0 => null
    mrf  -7.5 % 2 => -1.5
    mrf  -7.5 DIV 2 => -3.0
    mrf  1.5 % 0 => error: modulo by zero
    pig  1.5 % 2 => rejected: `%` does not work on double and int
    pig  2147483647 + 1 => -2147483648
    pig  2147483647 + 1L => 2147483648
    mrf  9223372036854775807 + 1 => error: integer overflow
    mrf  -(-9223372036854775807 - 1) => error: integer overflow
    mrf  ABS(-9223372036854775807 - 1) => error: integer overflow
    pig  ABS(-2147483647 - 1) => -2147483648
    mrf  (-9223372036854775807 - 1) DIV -1 => error: integer overflow
    mrf  (-9223372036854775807 - 1) % -1 => 0
    both null + 1 => null
    both null + null => null
    both 'a' + 'b' => rejected: `+` does not work on
    both true + 1 => rejected: `+` does not work on boolean
    pig  16777217L + 0.0f => 16777216.0
    mrf  1.10BD * 3 => 3.30
    mrf  1.10BD * 0.05 => 0.0550
    mrf  1.10BD - 2.345BD => -1.245
    mrf  1.10BD / 4 => 0.275
    mrf  -7.5BD % 2 => -1.5
    mrf  -7.5BD DIV 2 => -3
    mrf  -(1.5BD) => -1.5
    pig  2BD / 3BD => 0.666667
    pig  1BD / 0BD => null
    pig  (chararray) ((bigdecimal) '1.25' * (bigdecimal) '1000000.5') => '1250000.625'
    pig  -7BI % 3BI => 2
    both -ABS(7BI) + ABS(-2BI) => -5
    pig  -7BI / 2BI => -3
    pig  9223372036854775807BI * 10 => 92233720368547758070
    pig  170141183460469231731687303715884105727BI + 1 => error: overflows
    mrf  DATE '1998-12-01' - 90 => 1998-09-02
    mrf  1 + DATE '2024-02-28' => 2024-02-29
    mrf  DATE '2024-03-01' - DATE '2023-03-01' => 366
    mrf  DATE '2024-03-01' + 9223372036854775807 => error: outside the years
    mrf  DATE '2024-03-01' * 2 => rejected: `*` does not work on date and long
    mrf  DATE '2024-03-01' < '2024-03-02' => true
    mrf  DATE '2024-03-01' < '2024-03-01 00:00:01' => true
    mrf  DATE '2024-03-01' == DATETIME '2024-03-01 00:00:00' => true
    mrf  DATE '2024-03-01' < '2024-13-01' => rejected: is not a date
    both 1 == 1.0 => true
    both 'a' == 1 => rejected: cannot compare
    pig  1 == null => null
    pig  null == null => null
    both SQRT(-1) == SQRT(-1) => true
    both SQRT(-1) > 1e308 => true
    pig  -0.0 < 0.0 => true
    mrf  -0.0 == 0.0 => true
    pig  0.1f == 0.1 => false
    pig  '\uFF5E' < '\uD83D\uDE00' => false
    mrf  '\uFF5E' < '\uD83D\uDE00' => true
    both (1, 'a') == (1.0, 'a') => true
    both (1, 'a') < (2, 'a') => rejected: has no order
    both ['a'#1, 'b'#2] == ['b'#2, 'a'#1] => true
    both {(1)} == {(1)} => rejected: bags cannot be compared
    pig  true < false => rejected: has no order
    mrf  0.10BD == 0.1 => true
    both 2 IN (1, 2, 3, 4, 5) => true
    pig  9 IN (1, 2, 3, 4, null) => null
    pig  2 IN (1, 2.0, 3, 4, null) => true
    both 2 BETWEEN 2 AND 2.5 => true
    pig  NOT (1 == null) => null
    both 'abc' MATCHES 'b' => false
    both 'abc' MATCHES 'x|a.c' => true
    both 'a\nc' MATCHES 'a.c' => false
    both 'a' MATCHES '(' => rejected: is not a regular expression
    both 'a\nc' LIKE 'a_c' => true
    both '50%' LIKE '%\\%' => true
    both '50.' LIKE '%\\%' => false
    both ['a'#1]#'b' => null
    mrf  ['a'#1]#LOWER('A') => 1
    both LOWER('a')#'b' => rejected: needs a map or json
    mrf  ((json) '{"a": {"b": [1, "x"]}}')#'a'#'b'#-1 => '"x"'
    mrf  ((json) '{"a": null}')#'a' IS NULL => true
    mrf  ((json) '{"a": 2.5}')#'a' > 2 => true
    mrf  ((json) '{"a": "x"}')#'a' == 'x' => true
    mrf  ((json) '{"a": 2}')#'a' + 1 => 3
    mrf  ((json) '{"a": "x"}')#'a' + 1 => error: the JSON value is not a long
    mrf  (false ? 1 % 0 : 2) => 2
"""


@pytest.mark.parametrize(("expression", "pig", "expected"), table(CASES))
def test_operator(expression, pig, expected):
    found = answer(expression, pig)
    assert agrees(found, expected), found


def pairs(items, type_, other=None):
    left, right = zip(*itertools.product(items, repeat=2), strict=True)
    return {"a": (type_, left), "b": (other or type_, right)}


OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def near_limits(bits):
    sizes = [
        0,
        1,
        2,
        3,
        math.isqrt(1 << bits - 1),
        1 << bits // 2,
        1 << bits - 2,
        (1 << bits - 1) - 2,
    ]
    return [sign * (size + more) for size in sizes for more in (0, 1) for sign in (1, -1)] + [
        -1 << bits - 1
    ]


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize(("type_", "bits"), [(LONG, 64), (BIGINTEGER, 128)])
def test_integers_fail_exactly_when_they_overflow(op, type_, bits):
    columns = pairs(near_limits(bits), type_)
    exact = list(map(OPERATORS[op], columns["a"][1], columns["b"][1]))
    found = [None if isinstance(v, Bad) else v for v in values(f"a {op} b", **columns)]
    assert found == [v if -(1 << bits - 1) <= v < 1 << bits - 1 else None for v in exact]


@pytest.mark.parametrize("op", OPERATORS)
def test_pigs_integers_wrap(op):
    columns = pairs(near_limits(32), INT32)
    exact = map(OPERATORS[op], columns["a"][1], columns["b"][1])
    assert values(f"a {op} b", True, **columns) == [(v + 2**31) % 2**32 - 2**31 for v in exact]


def test_division_by_a_constant_is_correctly_rounded():
    numbers = range(1, 500)
    assert values("a / 10", a=(LONG, numbers)) == [n / 10 for n in numbers]
    assert values("a / 49", a=(LONG, [49])) == [1.0]
    assert answer("3 / 10") == "0.3"


def test_the_remainder_of_floats_is_exact():
    columns = pairs([0.1, -0.3, 7.0, -3.0, 1e18, 1e300, 16777215.0], DOUBLE)
    assert values("a % b", **columns) == list(map(math.fmod, columns["a"][1], columns["b"][1]))


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("digits", [15, 20, 38])
def test_decimals_are_exact_or_fail(op, digits):
    sizes = ["0.00", "0.01", "12.35", "9" * (digits - 2) + ".99"]
    columns = pairs([decimal.Decimal(s + x) for x in sizes for s in "+-"], Decimal(digits, 2))
    type_, found = outcome(f"a {op} b", **columns)
    assert type_ == (
        Decimal(min(38, 2 * digits), 4) if op == "*" else Decimal(min(38, digits + 1), 2)
    )
    for a, b, value in zip(columns["a"][1], columns["b"][1], found, strict=True):
        exact = OPERATORS[op](Fraction(a), Fraction(b))
        fits = abs(exact) < 10 ** (type_.precision - type_.scale)
        assert Fraction(value) == exact if fits else isinstance(value, Bad)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a + 1", 3),
        ("a + 1.0", 3.9),
        ("a > 2", False),
        ("a + b", 12.9),
        ("b < a", True),
        ("-b", -10.0),
        ("b % 3", 1),
        ("a == '2.9'", True),
        ("a IN (5, 4, 3, 2)", True),
    ],
)
def test_a_bytearray_takes_the_type_of_the_other_side(expression, expected):
    assert values(expression, True, a=(UNTYPED, ["2.9"]), b=(UNTYPED, ["10"])) == [expected]


@pytest.mark.parametrize(
    "expression",
    [
        "n / 2 > 1.5",
        "n % 7 == 0",
        "n DIV 2 IN (1, 2, 3, 4)",
        "price * (1 - price) BETWEEN 0.05 AND 24",
        "day <= DATE '1998-12-01' - 90",
        "YEAR(day) == 1995",
        "s LIKE '%special%requests%' OR s MATCHES 'a.*'",
        "SUBSTRING(LOWER(s), 0, 2) IN ('13', '31')",
        "REGEX_EXTRACT(s, '(a)', 1) IS NULL",
    ],
)
def test_what_cannot_fail_may_be_moved(expression):
    assert bound(expression, n=LONG, price=Decimal(15, 2), day=DATE, s=STRING).movable


def test_constants_are_folded():
    assert str(bound("day <= DATE '1998-12-01' - 30 * 3", day=DATE)) == "(day <= 1998-09-02)"
    assert str(bound("p > 0.05", p=Decimal(15, 2))) == "(p > 0.05)"
