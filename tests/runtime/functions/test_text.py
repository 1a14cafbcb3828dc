"""The kernels that turn text into values and back."""

import decimal
import json
import math
import random
import struct

import polars as pl
import pytest

from mrflow.runtime.core.types import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    DOUBLE,
    FLOAT32,
    JSON,
    LONG,
    STRING,
    Bag,
    Decimal,
    Map,
    OpenTuple,
    Tuple,
)
from mrflow.runtime.functions import BIGDECIMAL
from mrflow.runtime.functions.codecs import Spelling, parse, parse_pig, render, render_pig, to_json
from mrflow.runtime.functions.codecs.json_parts import member

GERMAN = Spelling(decimal=",", thousands=".")
PAIR = Tuple.of([("n", LONG), ("s", STRING)])


@pytest.mark.parametrize(
    ("type_", "spelling", "cases"),
    [
        (LONG, Spelling(), {"7": "7", " +7\t": "7", "3.0": "3", "\u22125": "-5", "3.9": None}),
        (LONG, Spelling(), {"1e3": None, "1,000": None, "9223372036854775808": None, ".0": None}),
        (LONG, Spelling(thousands=","), {"1,000": "1000", "12,34,567": "1234567", "1,5": None}),
        (DOUBLE, Spelling(), {".5": "0.5", " 1e3": "1000.0", "-inf": "-inf", "1e999": None}),
        (DOUBLE, GERMAN, {"1.234,5": "1234.5", "0,5": "0.5", "1.5": None, "1,2,3": None}),
        (DOUBLE, Spelling(decimal=","), {"1,5": "1.5", "1.500": None}),
        (DOUBLE, Spelling(",", " "), {"1 234,5": "1234.5", "-1\u00a0234": "-1234.0"}),
        (Decimal(5, 2), Spelling(), {"1.5": "1.50", "-0.125": "-0.13", "1000": None}),
        (Decimal(5, 0), Spelling(), {"2.5": "3", "50": "50"}),
        (BOOLEAN, Spelling(), {"true": "true", " No": "false", "T": "true", "2": None}),
        (DATE, Spelling(), {"2020-01-02": "2020-01-02", "2020/1/2 ": "2020-01-02"}),
        (DATE, Spelling(), {"20-01-02": None, "01/02/2020": None, "2021-02-29": None}),
        (DATE, Spelling(), {"2020-01-02 00:00:00": "2020-01-02", "2020-01-02 00:00:01": None}),
        (DATE, Spelling(), {"0001-01-01": "0001-01-01", "0000-00-00": None, "+12020-01-02": None}),
        (DATE, Spelling(date_format="%d.%m.%Y"), {"31.12.2020": "2020-12-31", "2020-12-31": None}),
        (
            DATETIME,
            Spelling(),
            {
                "2020-01-02T03:04:05.5+01:00": "2020-01-02T02:04:05.500Z",
                "2020-01-02 03:04:05": "2020-01-02T03:04:05Z",
                "2020-01-02 03:04:05.1234567 UTC": "2020-01-02T03:04:05.123456Z",
                "2020-01-02 03:04 -0030": "2020-01-02T03:34:00Z",
                "2020/01/02 12:30 AM": "2020-01-02T00:30:00Z",
                "2020-01-02": "2020-01-02T00:00:00Z",
                "2020-01-02 25:00:00": None,
                "20-01-02 03:04:05": None,
            },
        ),
        (JSON, Spelling(), {' {"a": 1} ': '{"a": 1}', "null": "null", "{a}": None, "": None}),
        (PAIR, Spelling(), {'{"s": "x"}': '{"n":null,"s":"x"}', '{"n": "x"}': None, "[]": None}),
        (Bag(DATE), Spelling(), {'["2020-01-02", null]': '["2020-01-02",null]', "[1]": None}),
        (Map(LONG), Spelling(), {"{}": "{}", '{"a": 1}': '{"a":1}', '{"a": []}': None}),
    ],
)
def test_strict_parsing(type_, spelling, cases):
    # A row's value must not depend on its neighbours, by which the fast path is chosen.
    for texts in ([None, *cases], [*cases][::-1], *([text] for text in cases), [None], []):
        parsed = parse(pl.Series(texts, dtype=pl.String), type_, spelling)
        assert parsed.dtype == type_.dtype
        assert render(parsed, type_).to_list() == [cases.get(text) for text in texts]


def java_text(value):
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    sign, digits, exponent = decimal.Decimal(repr(value)).normalize().as_tuple()
    first, *rest = map(str, digits)
    return f"{'-' * sign}{first}.{''.join(rest) or 0}E{exponent + len(rest)}"


def test_javas_text_of_doubles():
    rng = random.Random(1)
    numbers = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(500)]
    numbers += [float(f"{digits}e{n}") for n in range(-9, 25) for digits in (1, -2.5, 1.2345678)]
    numbers = [n for n in (*numbers, 0.0, -0.0, 9999999.999) if math.isfinite(n)]
    assert render_pig(pl.Series(numbers), DOUBLE).to_list() == list(map(java_text, numbers))


@pytest.mark.parametrize(
    ("type_", "data", "expected"),
    [
        (DOUBLE, [math.nan, math.inf, -math.inf], ["NaN", "Infinity", "-Infinity"]),
        (FLOAT32, [0.1, 1e10, 2.5e-4, 0.001], ["0.1", "1.0E10", "2.5E-4", "0.001"]),
        (BIGDECIMAL, [decimal.Decimal("100"), decimal.Decimal("0.50")], ["100", "0.5"]),
        (PAIR, [{"n": None, "s": "a"}], ["(,a)"]),
        (Tuple(()), [{}], ["()"]),
        (OpenTuple(), [["a", None], []], ["(a,)", "()"]),
        (Bag(PAIR), [[{"n": 1, "s": "a"}, {"n": 2, "s": None}], []], ["{(1,a),(2,)}", "{}"]),
        (Bag(Bag(DOUBLE)), [[[1e7, None]]], ["{({(1.0E7),()})}"]),
        # The order of Java's HashMap.
        (Map(LONG), [{"b": 1, "a": None, "p": 3}, {}], ["[p#3,a#,b#1]", "[]"]),
        (Map(STRING), [{"name": "x", "age": "3", "city": "y"}], ["[city#y,name#x,age#3]"]),
    ],
)
def test_pigs_text(type_, data, expected):
    series = pl.Series([None, *data], dtype=type_.dtype)
    assert render_pig(series, type_).to_list() == [None, *expected]
    assert render_pig(series.slice(1), type_).to_list() == expected
    assert render_pig(series.head(1), type_).to_list() == [None]
    assert render_pig(series.clear(), type_).to_list() == []


@pytest.mark.parametrize(
    ("zone", "offsets"),
    [("UTC", ("Z", "Z")), ("Europe/London", ("Z", "+01:00")), ("-03:30", ("-03:30", "-03:30"))],
)
def test_pigs_datetimes_are_in_the_default_zone(zone, offsets):
    texts = ["2020-01-02T03:04:05.000", "2020-07-02T03:04:05.678"]
    found = render_pig(parse_pig(pl.Series(texts), DATETIME, zone), DATETIME, zone)
    assert found.to_list() == [text + offset for text, offset in zip(texts, offsets, strict=True)]


def test_json_text():
    type_ = Tuple.of([('a"b', Bag(DOUBLE)), ("raw", JSON), ("m", Map(BYTES)), ("s", STRING)])
    row = {'a"b': [1.5, math.nan], "raw": "[1, 2]", "m": {"k\n": b"\x00"}, "s": "é\\}"}
    text, nothing = to_json(pl.Series([row, None], dtype=type_.dtype), type_)
    assert json.loads(text) == row | {'a"b': [1.5, None], "raw": [1, 2], "m": {"k\n": "AA=="}}
    assert nothing is None


def test_a_json_member_keeps_its_kind_and_its_digits():
    members = [
        *("1", '"1"', "true", '"true"', '"null"', '""', '"a\\"b"', '"\\u0031"', '"[1]"', '"{}"'),
        *("1.50", "1e2", "12345678901234567890123", "0.1000000000000000055511", "[1.0,2]", "{}"),
        '{"b":[{"c":"x"}]}',
        '"[\\"x\\"]"',
    ]

    def read(text):
        return json.loads(text, parse_float=lambda digits: ("float", decimal.Decimal(digits)))

    for key, layout in (("a", '{{"a": {}}}'), ("x'y", '{{"x\'y": {}}}'), (1, "[0, {}]")):
        documents = pl.Series([*map(layout.format, members), layout.format("null"), "7", None])
        *found, null, scalar, nothing = member(documents, key)
        assert list(map(read, found)) == list(map(read, members))
        assert [type(read(text)) for text in found] == [type(read(text)) for text in members]
        assert null is scalar is nothing is None
