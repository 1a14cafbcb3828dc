"""Results are checked against their type, and survive the way to a column and back."""

import datetime
import enum
from collections import namedtuple
from decimal import Decimal as D

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrflow.runtime.core import types
from mrflow.runtime.core.types import LONG, STRING, Bag, Decimal, Map, Tuple
from mrflow.runtime.functions.values.from_python import from_python
from mrflow.runtime.functions.values.shapes import ANY
from mrflow.runtime.udf.to_python import to_python

PAIR = Tuple.of([("a", LONG), ("b", STRING)])
Swapped = namedtuple("Swapped", "b a")
Misplaced = namedtuple("Misplaced", "b c")


class Colour(enum.StrEnum):
    RED = "red"


def failing():
    yield 1
    raise KeyError("late")


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        (LONG, True),
        (LONG, 1.0),
        (LONG, "1"),
        (LONG, 2**63),
        (types.INT32, 2**31),
        (types.BIGINTEGER, 2**127),
        (types.DOUBLE, 2**53 + 1),
        (types.DOUBLE, 10**400),
        (types.DOUBLE, D(1)),
        (types.FLOAT32, 1e300),
        (types.BOOLEAN, 1),
        (STRING, b"x"),
        (STRING, "\ud800"),
        (types.BYTES, "x"),
        (types.DATE, datetime.datetime(2020, 1, 1, 12)),
        (types.DATETIME, datetime.date(2020, 1, 1)),
        (types.JSON, float("nan")),
        (Decimal(5, 2), D("1.234")),
        (Decimal(5, 2), D("1000")),
        (Decimal(5, 2), D("NaN")),
        (Decimal(5, 2), 1.5),
        (PAIR, (1,)),
        (PAIR, ("x", 1)),
        (PAIR, {"a": 1, "b": "x", "c": 2}),
        (PAIR, Misplaced(1, "x")),
        (Bag(STRING), "abc"),
        (Bag(STRING), {"a": "b"}),
        (Bag(LONG), [1, "2"]),
        (Bag(LONG), failing()),
        (Bag(PAIR), [(1, "x"), (1, 2)]),
        (Map(LONG), {1: 1}),
        (Map(LONG), {None: 1}),
        (Map(LONG), {"a": "b"}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_wrong_value_is_found_at_its_place(type_, value):
    column, wrong = from_python([None, value, None], type_)
    assert (list(wrong), len(column), column.dtype) == ([1], 3, type_.dtype)


@pytest.mark.parametrize(
    ("type_", "value", "expected"),
    [
        (types.DOUBLE, 3, 3.0),
        (LONG, np.int32(3), 3),
        (types.BOOLEAN, np.True_, True),
        (STRING, Colour.RED, "red"),
        (types.BYTES, bytearray(b"x"), b"x"),
        (Decimal(5, 2), D("999.990"), D("999.99")),
        (Decimal(5, 2), 7, D("7.00")),
        (types.JSON, {"a": [1, None]}, {"a": [1, None]}),
        (types.UNTYPED, [("a", 1.5), None], "{(a,1.5),()}"),
        (PAIR, Swapped("x", 1), (1, "x")),
        (PAIR, {"b": "x", "a": 1}, (1, "x")),
        (Bag(LONG), np.arange(2), [0, 1]),
        (Bag(LONG), [(1,), 2], [1, 2]),
        (Bag(Tuple.of([("a", LONG)])), [(1,), 2], [(1,), (2,)]),
    ],
)
def test_a_value_that_loses_nothing_is_taken(type_, value, expected):
    column, wrong = from_python([value], type_)
    assert (to_python(column, type_, ANY), wrong) == ([expected], {})


SCALARS = {
    LONG: st.integers(-(2**63), 2**63 - 1),
    STRING: st.text(max_size=20),
    types.BOOLEAN: st.booleans(),
    types.DOUBLE: st.floats(allow_nan=False),
    types.BYTES: st.binary(max_size=4),
    types.DATE: st.dates(),
}
TYPES = st.recursive(
    st.sampled_from(list(SCALARS)),
    lambda inner: st.one_of(
        inner.map(Bag),
        inner.map(Map),
        st.tuples(inner, inner).map(lambda pair: Tuple.of(zip("ab", pair, strict=True))),
    ),
    max_leaves=4,
)


def values_of(type_):
    match type_:
        case Bag():
            present = st.lists(values_of(type_.element), max_size=3)
        case Map():
            present = st.dictionaries(st.sampled_from("xyz"), values_of(type_.value))
        case Tuple():
            present = st.tuples(*(values_of(field.type) for field in type_))
        case _:
            present = SCALARS[type_]
    return present | st.none()


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.data(), TYPES)
def test_nested_values_come_back_as_they_went(data, type_):
    values = data.draw(st.lists(values_of(type_), max_size=4))
    column, wrong = from_python(values, type_)
    assert (column.dtype, wrong) == (type_.dtype, {})
    assert to_python(column, type_, ANY) == values
    assert to_python(column.slice(1), type_, ANY) == values[1:]
