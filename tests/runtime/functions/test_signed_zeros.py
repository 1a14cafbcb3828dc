"""Sums and differences with a constant zero have the sign that IEEE 754 gives them."""

import pytest

import mrflow


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("0.0 - x", lambda x: 0.0 - x),
        ("(1.0 - 1.0) - x", lambda x: 0.0 - x),
        ("x + 0", lambda x: x + 0.0),
        ("0.0 + x", lambda x: 0.0 + x),
        ("x - 0.0", lambda x: x - 0.0),
    ],
)
def test_the_sign_of_a_zero(text, rule):
    values = [0.0, -0.0, 1.5, -2.0]
    rows = [{"x": x} for x in values]
    found = mrflow.query(f"out = FOREACH a GENERATE {text};", inputs={"a": rows}).rows()
    assert repr(found) == repr([(rule(x),) for x in values])
