"""Casts, and the types in which values meet."""

import pytest

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BYTES,
    DATE,
    DATETIME,
    DOUBLE,
    FLOAT32,
    INT32,
    LONG,
    NULL,
    STRING,
    UNTYPED,
    Bag,
    Decimal,
    OpenTuple,
    Tuple,
)
from mrflow.runtime.functions import common_type
from tests.support.expressions import Bad, agrees, answer, outcome, shown, table, values

CASES = r"""
    mrf  (int) ' 42 ' => 42
    mrf  (int) '3.9' => error: the text is not a long
    mrf  (int) '' => error: the text is not a long
    both (long) -3.9 => -3
    mrf  (long) 1e19 => error: does not fit in a long
    mrf  (long) SQRT(-1) => error: does not fit in a long
    pig  (int) 1e19 => 2147483647
    pig  (int) -1e19 => -2147483648
    pig  (int) SQRT(-1) => 0
    pig  (int) 4294967298L => 2
    pig  (int) '3.9' => 3
    pig  (long) '7L' => null
    pig  (int) '-1e30' => -2147483648
    pig  (int) '1e30' => null
    pig  (int) 'NaN' => 0
    pig  (long) ' 9007199254740993' => 9007199254740993
    pig  (bigdecimal) 'junk' => error: not a number
    both (boolean) 0.5 => true
    both (int) true => 1
    mrf  (boolean) 0.0BD => false
    mrf  (decimal(3,1)) true => 1.0
    mrf  (decimal(5,2)) '1.005' => 1.01
    mrf  (decimal(5,2)) 1.005 => 1.01
    mrf  (decimal(5,1)) -1.25BD => -1.3
    mrf  (decimal(3,2)) 0.99999999999999999999999999999999999999BD => 1.00
    mrf  (decimal(38,30)) 0.1 => 0.100000000000000000000000000000
    mrf  (decimal(3,1)) 100 => error: does not fit in a decimal(3,1)
    mrf  (decimal(3,1)) 99.99BD => error: does not fit in a decimal(3,1)
    both (long) -1.9BD => -1
    both (double) 1.25BD => 1.25
    mrf  (string) 1e7 => '10000000.0'
    pig  (chararray) 1e7 => '1.0E7'
    pig  (chararray) 0.1f => '0.1'
    pig  (chararray) (double) 0.1f => '0.10000000149011612'
    mrf  (string) (1, {2}) => '{"$0":1,"$1":[2]}'
    pig  (chararray) (1, 2) => rejected: cannot cast
    pig  (bytearray) 1 => rejected: nothing can be cast to bytearray
    pig  (datetime) '2020-01-01' => rejected: no cast between chararray and datetime
    pig  (tuple(int)) '(1)' => rejected: cannot cast
    mrf  (date) 5 => rejected: cannot cast long to date
    mrf  (date) DATETIME '1969-12-31 23:59:59' => 1969-12-31
    mrf  (datetime) DATE '2020-01-02' => 2020-01-02T00:00:00Z
    mrf  TRY((date) 'never') => null
    mrf  (bytes) 'é' => b'\xc3\xa9'
    mrf  (json) 'nope' => error: the text is not a json
    mrf  (json) 1.5 => '1.5'
    mrf  (string) (json) '"a\\tb"' => 'a\tb'
    mrf  (long) (json) 'null' => null
    mrf  (tuple(a: long, b: bag{(x: double)})) (json) '{"b": [{"x": 1}], "a": 7}' => (7, {(1.0)})
    mrf  (tuple(a: long)) (json) '{"a": "x"}' => error: the JSON value is not a
    mrf  (bag{(n: long)}) (json) '[1, {"n": 2}, {}]' => {(1), (2), (null)}
    mrf  (map[long]) (json) '{"a": 1, "b": null}' => ['a'#1, 'b'#null]
    both (tuple(a: double, b: chararray)) (1, 2) => (1.0, '2')
    both (tuple(a: int)) (1, 2) => rejected: differ in width
    both (bag{tuple(x: double)}) {(1), (2)} => {(1.0), (2.0)}
    mrf  (bag{tuple(x: long)}) {'1', 'x'} => error: the text is not a long
    both (map[double]) ['a'#1] => ['a'#1.0]
    pig  (tuple(int, int, int)) STRSPLIT('1 2') => null
    pig  (bag{tuple(int)}) STRSPLITTOBAG('1 2') => {(1), (2)}
    pig  TOBAG(1, 'a') => {('1'), ('a')}
    pig  TOBAG((1, null), (null, 'a')) => {(1, null), (null, 'a')}
    pig  (int) ['a'#1, 'b'#(2, 'x')]#'a' => 1
    pig  (tuple(int, chararray)) ['a'#1, 'b'#(2, 'x')]#'b' => (2, 'x')
    mrf  {1, 'a'} => rejected: no common type
    both SIZE({}) + SIZE([]) + SIZE(()) => 0
    both (true ? {} : {(1, 2)}) => {}
    mrf  (true ? [] : ['a'#1]) => []
    both TOMAP((chararray) null, 1) => error: the key of a map is null
"""


@pytest.mark.parametrize(("expression", "pig", "expected"), table(CASES))
def test_cast(expression, pig, expected):
    found = answer(expression, pig)
    assert agrees(found, expected), found


@pytest.mark.parametrize(
    ("type_", "cases"),
    [
        ("int", {" 7 ": "7", "3.9": "3", "1e3": "1000", "7L": "null", "3000000000": "null"}),
        ("int", {"NaN": "null", "x": "null", "+5": "5", "-0.9": "0", "1,5": "null"}),
        ("long", {"7L": "7", "7l": "7", "9007199254740993L": "9007199254740993", "1e19": "null"}),
        (
            "double",
            {" 1.5 ": "1.5", "NaN": "nan", "-Infinity": "-inf", "2f": "2.0", "1e999": "inf"},
        ),
        ("double", {"0x1.8p1": "3.0", "inf": "null", "nan": "null", "1,5": "null", "2ff": "null"}),
        ("boolean", {"TRUE": "true", "false": "false", " true": "null", "1": "null"}),
        ("datetime", {"2020-01-02 03:04": "2020-01-02T03:04:00Z", "2020-02-30": "null"}),
        ("datetime", {"2020-01-02T03:04:05.6789Z": "2020-01-02T03:04:05.678Z", "x": "null"}),
        ("tuple(int, chararray)", {"(1,a)": "(1, 'a')", "x(1, a)y": "(1, ' a')", "(1,a": "null"}),
        (
            "tuple(int, chararray)",
            {"(,)": "(null, '')", "(1,a,b)": "(1, 'a,b')", "(1)": "(1, null)"},
        ),
        ("tuple(int, tuple(int, int))", {"(1,(2,3))": "(1, (2, 3))", "(1,)": "(1, null)"}),
        ("bag{tuple(int, chararray)}", {"{(1,a),(2,b)}": "{(1, 'a'), (2, 'b')}", "{}": "{}"}),
        ("bag{tuple(int)}", {"{(1), (x)}": "{(1), (null)}", "{(1)": "null", "1": "null"}),
        ("map[int]", {"[k#1,j#]": "['k'#1, 'j'#null]", "[]": "[]", "[k]": "null"}),
        ("map[]", {"[k#(1,2),j#a#b]": "['k'#'(1,2)', 'j'#'a#b']"}),
    ],
)
def test_pig_casts_bytes_leniently(type_, cases):
    result, found = outcome(f"({type_}) a", True, a=(UNTYPED, [None, *cases]))
    assert [shown(value, result) for value in found] == ["null", *cases.values()]


def test_pig_counts_the_junk_that_it_casts():
    with tallying(tally := Tally()):
        assert values("(int) a", True, a=(UNTYPED, ["1", "x", None, "", "y"]))[0] == 1
    assert tally.warnings.total() == 2


def test_bytes_that_are_not_text():
    data = (BYTES, [b"ok", b"\xff", None])
    assert values("(string) a", a=data) == ["ok", Bad("the bytes are not UTF-8 text"), None]
    assert values("(chararray) a", True, a=data) == ["ok", "\ufffd", None]


def test_a_null_tuple_stays_null():
    column = (Tuple.of([("x", LONG)]), [{"x": 1}, None, {"x": None}])
    assert values("(tuple(y: double)) a", a=column) == [{"y": 1.0}, None, {"y": None}]


def row(*types):
    return Tuple.of((f"f{n}", type_) for n, type_ in enumerate(types))


@pytest.mark.parametrize(
    ("types", "pig", "expected"),
    [
        ((LONG, FLOAT32), True, FLOAT32),
        ((LONG, FLOAT32), False, DOUBLE),
        ((NULL, UNTYPED, INT32), True, INT32),
        ((Decimal(5, 2), Decimal(4, 3)), False, Decimal(6, 3)),
        ((Decimal(5, 2), LONG), False, Decimal(21, 2)),
        ((Decimal(5, 2), DOUBLE), False, DOUBLE),
        ((DATE, DATETIME), False, DATETIME),
        ((row(LONG, NULL), row(DOUBLE, STRING)), False, row(DOUBLE, STRING)),
        ((row(LONG), row(LONG, LONG)), True, OpenTuple()),
        ((Bag(LONG, "n"), Bag(row(DOUBLE))), False, Bag(DOUBLE, "n")),
    ],
)
def test_common_type(types, pig, expected):
    assert common_type(types, pig) == expected


@pytest.mark.parametrize("types", [(STRING, LONG), (row(LONG), row(STRING)), (Bag(LONG), LONG)])
def test_no_common_type(types):
    with pytest.raises(BindError, match="no common type"):
        common_type(types, pig=False)
