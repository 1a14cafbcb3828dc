"""The examples of every declaration, and the page that is made of them."""

import dataclasses

import pytest

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Rejected
from mrflow.grammar.parser import parse_expression
from mrflow.planner.lowering.literals import literal
from mrflow.runtime.core.types import NULL
from mrflow.runtime.functions import lookup, reference
from mrflow.runtime.functions.catalog import everything
from tests.support.expressions import agrees, answer, outcome, shown, values
from tests.support.scripts import ROOT

EXAMPLES = [example for declared in everything() for example in reference.examples(declared)]
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda e: e.expression)


@each_example
def test_example(example):
    found = answer(example.expression, example.pig)
    assert agrees(found, example.value), found


def with_columns(node, columns, pig):
    """The syntax with a column for each literal argument of a call."""
    if not isinstance(node, syntax.Call):
        return node
    arguments = []
    for argument in node.arguments:
        if isinstance(argument, syntax.Literal) and literal(argument, pig).type != NULL:
            name = f"c{len(columns)}"
            columns[name] = literal(argument, pig)
            argument = dataclasses.replace(parse_expression(name), span=argument.span)
        arguments.append(with_columns(argument, columns, pig))
    return dataclasses.replace(node, arguments=tuple(arguments))


@each_example
def test_example_on_columns_with_nulls_and_on_no_rows(example):
    if "[*]" in example.expression:
        return  # Such a path decides the type of the result, so no column can hold it.
    literals = {}
    written = with_columns(
        parse_expression(example.expression, pig=example.pig), literals, example.pig
    )
    # The first row is the example, and each later one has a null in one column.
    columns = {
        name: (given.type, [given.value, *(None if name == n else given.value for n in literals)])
        for name, given in literals.items()
    }
    try:
        type_, found = outcome(written, example.pig, **columns)
    except Rejected as rejected:
        assert "constant" in rejected.diagnostic.message
        return
    assert agrees(shown(found[0], type_), example.value), found
    if columns:
        empty = {name: (type_, []) for name, (type_, _) in columns.items()}
        assert values(written, example.pig, **empty) == []


def test_every_function_has_an_example():
    assert [declared.name for declared in everything() if not reference.examples(declared)] == []


def test_the_page_is_current():
    current = (ROOT / "docs/functions.md").read_text(encoding="utf-8")
    assert current == reference.page(), reference.__doc__


def test_names_take_any_case_and_javas_packages():
    upper = lookup("UPPER", pig=True)
    assert lookup("upper", pig=False) is upper
    assert lookup("org.apache.pig.builtin.UPPER", pig=True) is upper
    assert lookup("org.apache.pig.piggybank.evaluation.string.UPPER", pig=True) is upper
    assert lookup("org.apache.pig.piggybank.evaluation.math.MAX", pig=True) is None
    assert lookup("com.example.UPPER", pig=True) is None


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("LOWER()", "LOWER takes 1 argument, not 0"),
        ("SUBSTR('a')", "SUBSTR takes 2 to 3 arguments, not 1"),
        ("CONCAT('a')", "CONCAT takes at least 2 arguments, not 1"),
        ("LOWER(1)", "argument 1 of LOWER must be of type string, not long"),
        ("LEFT('a', 1.5)", "argument 2 of LEFT must be of type long, not double"),
    ],
)
def test_a_wrong_call_is_rejected(expression, message):
    assert answer(expression) == f"rejected: {message}"
