"""A statement that is remembered is the one that parsing it anew would give, places included."""

from pathlib import Path

import pytest

from mrflow.grammar.expand.remembered import Remembered
from mrflow.grammar.parser import parse
from mrflow.grammar.source import Source
from mrflow.grammar.syntax.names import nodes_in

SCRIPTS = sorted(Path(__file__).parents[2].glob("examples/**/*.mrf"))


def places(script):
    return [node.span for statement in script.statements for node in nodes_in(statement)]


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_after_an_edit_above(path):
    remembered = Remembered()
    for edit, name in (("", "old"), ("z = LOAD 'z;';\n", "new"), ("/* ; */ ", "newer")):
        source = Source(edit + path.read_text(), name, path)
        again, anew = (
            parse(source, remembered=each, errors=[], missing=set()) for each in (remembered, None)
        )
        assert again == anew and places(again) == places(anew)


def test_it_is_not_parsed_again(monkeypatch):
    remembered, text = Remembered(), "a = LOAD 'a';"
    first = parse(Source(text), remembered=remembered)
    monkeypatch.setattr("mrflow.grammar.expand.expander.StatementBuilder", None)
    assert parse(Source(text), remembered=remembered) == first
