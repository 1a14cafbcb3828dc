import pickle

import pytest

from mrflow.grammar.diagnostics import Diagnostic, Rejected, render
from mrflow.grammar.source import Source, Span
from tests.support.syntax_text import rejection

# The script, the text under the carets, and a part of the message or the hint.
MISTAKES = [
    (
        "a = LOAD 'x'\nb = FILTER a BY x;",
        "",
        "expected `;` at the end of the statement, before `b`",
    ),
    ("STORE a INTO 'x'", "", "expected `;`"),
    ("b = FILTER a BY x = 1;", "=", "compare with `==`"),
    ("b = FILTER a BY 1 < x < 2;", "<", "do not chain"),
    ("b = FILTER a BY x && y;", "&&", "write `AND`"),
    ("b = FILTER a BY ;", ";", "expected an expression, but found `;`"),
    ("b = FILTER a WHERE x;", "WHERE", "FILTER a BY"),
    ("b = FILTR a BY x;", "a", "did you mean `FILTER`?"),
    ("b = FOREACH a GENRATE x;", "GENRATE", "did you mean `GENERATE`?"),
    ("b = FOREACH a GENERATE x,;", ";", "remove the last `,`"),
    ("b = FOREACH a GENERATE f(x;", ";", "the `(` at line 1, column 25 is still open"),
    ("b = FOREACH a { x = GROUP y BY k; GENERATE x; }", "y", "a block can hold only"),
    ("b = FOREACH a { x = 1; }", "FOREACH a { x = 1; }", "needs a GENERATE"),
    ("FOREACH a { EMIT t <- 1; GENERATE x; }", "EMIT t <- 1;", "cannot stand in a block"),
    ("FOREACH a { IF (x) { y = DISTINCT z; } }", "DISTINCT z", "ends in GENERATE"),
    ("FOREACH a { EMIT t = 1; }", "=", "expected `<-`"),
    ("g = GROUP a BY x, y;", ";", "several keys stand in parentheses"),
    ('a = LOAD "x";', '"x"', "single quotes"),
    ("a = LOAD 'x;\nb = LOAD 'y';", "'", "this string is never closed"),
    ("a = LOAD 'x' USING P(',);\nb = LOAD 'y';", "'", "this string is never closed"),
    ("b = FILTER a BY x == 'it''s';", "'s'", "written `\\'`"),
    ("DUMP a; /* note", "/*", "this comment is never closed"),
    ("rmf a /* note", "/*", "this comment is never closed"),
    ("# note\nDUMP a;", "#", "a comment starts with `--`"),
    (r"b = FILTER a BY x MATCHES '\d';", r"\d", r"`\\d`"),
    (r"b = FILTER a BY x == '\uD83D';", r"\uD83D", "surrogate"),
    ("b = LIMIT a 10x;", "10x", "is not a number"),
    ("b = LIMIT a 1e999;", "1e999", "too large"),
    ("b = LIMIT a " + "9" * 5000 + ";", "9" * 5000, "at most 1,000"),
    ("a = LOAD 'x' AS (n: integer);", "integer", "did you mean `int`?"),
    ("a = LOAD 'x' USING csv(a=1, a=2);", "a=2", "given twice"),
    ("a = LOAD 'x' SORTED BY n DESC;", "n DESC", "only an ascending order"),
    ("a = VALUES (1), (2, 3);", "(2, 3)", "width"),
    ("j = JOIN a BY k LEFT, b BY k, c BY k;", "c BY k", "exactly two inputs"),
    ("SPLIT a INTO x OTHERWISE, y IF c;", "x OTHERWISE", "last branch"),
    ("b = NATIVE 'j' STORE a INTO 'i' LOAD 'o';", "NATIVE 'j' STORE a INTO 'i' LOAD 'o'", "Java"),
    ("SET a", "SET a", "SET key value"),
    ("%default a\nDUMP a;", "%default", "takes a name and a value"),
]


@pytest.mark.parametrize(("text", "marked", "words"), MISTAKES, ids=range(len(MISTAKES)))
def test_mistake(text, marked, words):
    diagnostic = rejection(text)
    assert words in f"{diagnostic.message} {diagnostic.hint}"
    assert (diagnostic.span.line, diagnostic.span.text) == (1, marked)


def test_rendering():
    source = Source("DUMP a;\n\tb = FILTER a BY 名 = 1;\n", "slow.mrf")
    assert render(rejection(source)).splitlines() == [
        "slow.mrf:2:20: error[syntax]: expected `;`, `PARALLEL` or an operator, but found `=`",
        "  2 |  b = FILTER a BY 名 = 1;",
        "    |                     ^",
        "  hint: `=` assigns; compare with `==`",
    ]


def test_terminal_escapes_are_spelled_out():
    span = Span(Source("\x1b[2J x", "\x07.mrf"), 5, 6)
    assert render(Diagnostic("c", "a\nb\x9b", span, "\u202e", "warning")).splitlines() == [
        r"\x07.mrf:1:6: warning[c]: a\nb\x9b",
        r"  1 | \x1b[2J x",
        r"    |         ^",
        r"  hint: \u202e",
    ]


def test_a_long_line_is_cut_around_the_span():
    _, line, carets = render(rejection(f"b = FILTER a BY {'x + ' * 500}? {'y' * 500};")).split("\n")
    assert len(line) < 140
    assert line[carets.index("^")] == "?"


def test_a_rejection_can_be_pickled():
    error = Rejected(rejection("a = ;"))
    assert str(pickle.loads(pickle.dumps(error))) == render(error.diagnostic)
