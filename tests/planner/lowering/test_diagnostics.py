"""A script that cannot run is rejected with a place, a cause and, where one helps, a hint."""

import random
import re

import pytest

import mrflow
from mrflow.grammar.diagnostics import Rejected
from mrflow.grammar.parser import parse
from mrflow.grammar.source import Source
from mrflow.planner.lowering import lower
from mrflow.planner.lowering.actions import Compute
from mrflow.planner.optimizer import Tuning, optimize
from mrflow.planner.plan import Plan
from tests.support.scripts import rejection, rows

pytestmark = pytest.mark.usefixtures("folder")

GIVEN = """a = LOAD 'a.csv' AS (name: chararray, n: int);
b = LOAD 'b.csv' AS (name: chararray, m: map[int]);
g = GROUP a BY name;
j = JOIN a BY name, b BY name;
"""


def lowered(text, pig=False):
    return lower(parse(Source(text, "s"), pig=pig), pig=pig)


def diagnostic(statement, pig=False):
    with pytest.raises(Rejected) as caught:
        lowered(GIVEN + statement, pig)
    return caught.value.diagnostic


def test_the_whole_text():
    assert str(diagnostic("x = ORDER a BY nmae;")).splitlines() == [
        "s:5:16: error[unknown-field]: `a` has no field `nmae`",
        "  5 | x = ORDER a BY nmae;",
        "    |                ^^^^",
        "  hint: did you mean `name`?",
    ]


# The statement, the text under the carets, and a part of the message or hint.
MISTAKES = [
    ("DUMP aa;", "aa", "did you mean `a`?"),
    ("FOREACH a GENERATE zzz;", "zzz", "it has `name`, `n`"),
    ("FOREACH a GENERATE $2;", "$2", "the last is $1"),
    ("FOREACH j GENERATE name;", "name", "`a::name` or `b::name`"),
    ("FOREACH g GENERATE SUM(n);", "n", "did you mean `a.n`?"),
    ("FOREACH (GROUP a BY n) GENERATE n;", "n", "the relation has no field `n`"),
    ("FOREACH g GENERATE COUNT(*);", "COUNT(*)", "write COUNT(r)"),
    ("FOREACH g GENERATE a.x;", "x", "`a` has no field `x`"),
    ("FOREACH a GENERATE COUNT(a);", "a", "GROUP it"),
    ('FILTER a BY name == "zed";', '"zed"', "single quotes"),
    ("FOREACH b GENERATE m.key;", "m.key", "m#'key'"),
    ("FOREACH a GENERATE n, 1 AS n;", "n", "two fields named `n`"),
    ("FOREACH a GENERATE n AS (x, y);", "n AS (x, y)", "AS lists 2 fields"),
    ("FOREACH a GENERATE n .. name;", "n .. name", "ends before it starts"),
    ("FOREACH a GENERATE LOWERR(name);", "LOWERR", "did you mean `LOWER`?"),
    ("FOREACH a GENERATE 1 + n + name + 2;", "1 + n + name", "string"),
    ("FOREACH a GENERATE 9223372036854775808;", "9223372036854775808", "out of the range"),
    ("FOREACH a GENERATE (decimal(50,2)) n;", "decimal(50,2)", "1 to 38 digits"),
    ("FOREACH a GENERATE DATE '2020-02-30';", "DATE '2020-02-30'", "date"),
    ("FOREACH a { x = DISTINCT n; GENERATE x; }", "n", "has to be a bag"),
    ("FILTER a BY n;", "n", "boolean"),
    ("JOIN a BY n, b BY name;", "b BY name", "no common type"),
    ("JOIN a BY (n, name), b BY name;", "b BY name", "2 key(s)"),
    ("JOIN a BY n, a BY n;", "a BY n", "other = a;"),
    ("JOIN a BY name, b BY name USING 'fast';", "'fast'", "'replicated'"),
    ("GROUP b BY m;", "m", "a map cannot be a key"),
    ("GROUP a BY name PARTITION BY n;", "n", "the key has no field"),
    ("GROUP a BY name PARTITION BY name;", "name", "HASH"),
    ("UNION a, j;", "j", "ONSCHEMA"),
    ("UNION a, b;", "UNION a, b", "in the column `n`"),
    ("LIMIT a -1;", "-1", "0 or more"),
    ("LIMIT a n;", "n", "no field `n`"),
    ("SAMPLE a 10;", "10", "10% is 0.1"),
    ("VALUES (1), ('x') AS (n: long);", "'x'", "long"),
    ("LOAD 'c.csv' AS (x, x);", "x", "two fields"),
    ("LOAD 'c.csv' AS (x: int) SORTED BY y;", "y", "no field `y`"),
    ("LOAD 'c.csv' USING cvs();", "cvs()", "did you mean `csv`?"),
    ("LOAD 'absent.csv';", "'absent.csv'", "there is no file"),
    ("STORE a INTO '';", "''", "empty"),
    ("STORE a INTO 'x'; STORE b INTO './x/';", "'./x/'", "already stores"),
    ("STREAM a THROUGH cat;", "cat", "back-ticks"),
    ("REPEAT 2 { DUMP a; }", "DUMP a", "move it below the loop"),
    ("REPEAT 0 { a = a; }", "0", "1 or more"),
    ("REPEAT 2 { a = FOREACH a GENERATE name, n / 2 AS n; }", "a", "n: double"),
    ("TABLE a: sum;", "a", "a relation already"),
    ("TABLE t: sum; t = a;", "t", "is a table"),
    ("REGISTER 'absent.py';", "'absent.py'", "cannot read"),
    ("SET default_parallel many;", "SET default_parallel many", "1 to"),
    ("fs -du x;", "fs -du x", "no command `-du`"),
    ("rmf '';", "rmf ''", "empty"),
]
PIG_MISTAKES = [
    ("FOREACH a GENERATE 3000000000;", "3000000000", "add an L"),
    ("o = LOAD 'o'; FOREACH o GENERATE name;", "name", "it has no schema"),
    ("o = LOAD 'o'; JOIN a BY n LEFT, o BY $0;", "o BY $0", "no schema"),
    ("o = LOAD 'o'; UNION ONSCHEMA a, o;", "o", "needs a name"),
    ("LOAD 'o' USING com.example.Loader();", "com.example.Loader", "@mrflow.loader"),
]


@pytest.mark.parametrize(
    ("statement", "marked", "words", "pig"),
    [(*each, False) for each in MISTAKES] + [(*each, True) for each in PIG_MISTAKES],
)
def test_mistakes(statement, marked, words, pig):
    found = diagnostic(statement, pig)
    assert found.span.text.rstrip(";") == marked
    assert words in f"{found.message} {found.hint}"


@pytest.mark.parametrize(
    ("function", "statement", "words"),
    [
        (mrflow.udf(abs, returns="doubel"), "FOREACH a GENERATE f(n);", "did you mean `double`?"),
        (mrflow.udf(abs, returns="long"), "LOAD 'x' USING f();", "is a function, not a loader"),
    ],
)
def test_mistakes_about_python_functions(function, statement, words):
    assert words in str(rejection(GIVEN + statement, functions={"f": function}))


SEEDS = [
    "x = FOREACH g { s = ORDER a BY n DESC; t = LIMIT s 2; d = DISTINCT a.n; c = CROSS t, d;"
    " e = FOREACH c GENERATE $0, FLATTEN({1, 2}); GENERATE group, FLATTEN(e), COUNT(d) AS k; }",
    "x = FOREACH j GENERATE CASE n WHEN 1 THEN m#'k' ELSE (long) 2.5 END AS c: double, $0 .. $1,"
    " (n > 1 ? (n, 1) : null), ['k'#n], -n % 2, a::name MATCHES 'x' AND n IN (1, 2);",
    "o = LOAD 'o.txt'; c = COGROUP o BY $0 INNER, a BY name PARALLEL 2;"
    " x = FOREACH c GENERATE FLATTEN(o), *, SUM(a.n), SIZE(group);",
    "SPLIT a INTO l IF n < 1, r OTHERWISE; u = UNION ONSCHEMA l, b; x = RANK u BY name DESC DENSE;",
    "t = FOREACH (GROUP a ALL) GENERATE MAX(a.n) AS n; s = SAMPLE a 1.0 / t.n; x = LIMIT s t.n;",
    "x = VALUES (1, 'a', {(1, 2)}), (2, null, {}) AS (n: int, s, q: {(i: int, k: long)});"
    " REPEAT 3 { x = FILTER x BY n < 2; ASSERT x BY s IS NULL, 'm'; } UNTIL x.n == 1;",
    "c = CUBE a BY CUBE(name), ROLLUP(n);"
    " x = JOIN c BY group.n FULL, b BY SIZE(name) USING 'skewed';",
    "DEFINE c `cat` SHIP('f') INPUT(stdin USING PigStreaming(',')); x = STREAM a THROUGH c AS (v);"
    " STORE j INTO 'j' USING PigStorage(',') PARTITIONED BY n; DESCRIBE x; ILLUSTRATE x;",
]
_WORD = re.compile(r"'[^']*'|`[^`]*`|[\w$:]+(?:\.\d)?|[=<>.]+|\S")


def mutations(seed, count):
    """Most swap a word for one of its kind, so that the script gets past the parser."""
    draw = random.Random(seed)
    words = _WORD.findall(seed)
    values = sorted({word for each in SEEDS for word in _WORD.findall(each) if word[-1].isalnum()})
    values = [word for word in values if not word.isupper()] + ["*", "''", "()", "{}", "[]", "1e99"]
    places = [index for index, word in enumerate(words) if word in values or word[0] == "'"]
    for _ in range(count):
        changed, anywhere = list(words), draw.randrange(len(words))
        match draw.randrange(8):
            case 0:
                del changed[anywhere:]
            case 1:
                del changed[anywhere]
            case _:
                changed[draw.choice(places)] = draw.choice(values)
        yield " ".join(changed)


def planned(text, pig):
    for action in lowered(f"{GIVEN}{text} DUMP x;", pig).actions:
        if isinstance(action, Compute):
            optimize(Plan(action.outputs), Tuning())


@pytest.mark.parametrize("pig", [False, True])
@pytest.mark.parametrize("seed", SEEDS, ids=range(len(SEEDS)))
def test_a_damaged_script_is_planned_or_rejected(seed, pig):
    planned(seed, pig)
    for text in mutations(seed, 40):
        try:
            planned(text, pig)
        except Rejected as error:
            assert error.diagnostic.span is not None, text


ONE = "a = VALUES (1) AS (n);\n"


def test_a_script_of_2000_statements():
    assert rows(ONE + "a = FOREACH a GENERATE n + 1 AS n;\n" * 2000) == [(2001,)]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (" + ".join(["n"] * 1000), 1000),
        (" AND ".join(f"n < {limit}" for limit in range(2, 1002)), True),
        (f"CASE n {' '.join(f'WHEN {k} THEN {-k}' for k in range(1000, 0, -1))} END", -1),
        ("(n + " * 90 + "n" + ")" * 90, 91),
    ],
    ids=["sum", "conjunction", "case", "nesting"],
)
def test_a_long_expression(expression, expected):
    assert rows(f"{ONE} FOREACH a GENERATE {expression};") == [(expected,)]


@pytest.mark.parametrize(
    ("statement", "code"),
    [("a = GROUP a ALL;", "too-deep"), ("a = FOREACH a GENERATE (n, n) AS n;", "too-large")],
)
def test_a_type_that_keeps_growing_is_refused(statement, code):
    assert diagnostic(statement * 100).code == code


def test_a_long_block():
    block = "".join(f"v{k + 1} = v{k} + n;" for k in range(300))
    assert rows(f"{ONE} b = FOREACH a {{ v0 = 0; {block} GENERATE v300; }}") == [(300,)]
