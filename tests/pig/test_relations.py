"""Pig's statements: the rows that each gives, and the names of their fields."""

import pytest

from tests.support.pig import FAILS, REJECTED, cases, outcome
from tests.support.scripts import write

START = """
    a = LOAD 'a' AS (k: chararray, n: int);
    b = LOAD 'b' AS (k: chararray, v: double);
    raw = LOAD 'a';
    g = GROUP a BY k;
"""


@pytest.fixture(autouse=True)
def inputs(folder):
    write({"a": "y\t10\nx\t9\n\t3\ny\t\n", "b": "x\t1.5\nz\t9\n\t2\n"})


def dumped(relation):
    """Whatever stands before `;;` is a statement that goes first."""
    *before, last = relation.split(";;")
    return outcome(f"{START} {';'.join(before)}; r = {last}; DUMP r;")


@cases(
    {
        "FOREACH (DISTINCT (UNION a, a)) GENERATE *": "(,3) (x,9) (y,) (y,10)",
        "c = FOREACH a GENERATE k, null AS j;; FOREACH (GROUP c BY (k, j)) GENERATE group": (
            "((,)) ((x,)) ((y,))"
        ),
        "FOREACH (GROUP a BY n % 2) GENERATE group, COUNT_STAR(a)": "(,1) (0,1) (1,2)",
        "FOREACH (GROUP a ALL) GENERATE group, COUNT($1), SUM($1.$1)": "(all,3,22)",
        "FOREACH (GROUP a BY *) GENERATE group.k": "() (x) (y) (y)",
        "FOREACH (GROUP a BY k .. n) GENERATE group.$1": "(3) (9) () (10)",
        "FOREACH (COGROUP a BY k, b BY k) GENERATE group, SIZE(a), SIZE(b)": (
            "(,1,0) (,0,1) (x,1,1) (y,2,0) (z,0,1)"
        ),
        "COGROUP a BY k INNER, b BY k INNER": "(x,{(x,9)},{(x,1.5)})",
        "JOIN a BY n, b BY v": "(x,9,z,9.0)",
        "JOIN raw BY $1, b BY v": "(x,9,z,9.0)",
        "JOIN a BY k, b BY v": REJECTED,
        "c = a;; JOIN a BY (k, n + 1), b BY (k, (int)v + 9), c BY (k, n + 1)": "(x,9,x,1.5,x,9)",
        "FILTER (JOIN a BY k FULL OUTER, b BY k) BY a::k IS NULL AND b::k IS NULL": (
            "(,3,,) (,,,2.0)"
        ),
        "JOIN a BY k LEFT, raw BY $0": REJECTED,
        "JOIN a BY k, a BY k": REJECTED,
        "FOREACH (CROSS (LIMIT a 1), b) GENERATE n, v": "(10,1.5) (10,9.0) (10,2.0)",
        "UNION (LIMIT a 1), (LIMIT b 1)": "(y,10.0) (x,1.5)",
        "UNION a, (FOREACH b GENERATE v, k)": REJECTED,
        "UNION ONSCHEMA (LIMIT a 1), (LIMIT b 1)": "(y,10,) (x,,1.5)",
        "UNION ONSCHEMA a, raw": REJECTED,
    }
)
def test_keys(text, expected):
    assert dumped(text) == expected


@pytest.mark.parametrize("hint", ["replicated", "skewed", "merge", "merge-sparse", "bloom"])
def test_a_hint_changes_no_row(hint):
    write({"a": "w\t1\nx\t9\n", "b": "x\t1.5\nz\t9\n"})
    assert dumped(f"JOIN a BY k, b BY k USING '{hint}'") == "(x,9,x,1.5)"
    assert dumped("GROUP a BY k USING 'collected'") == "(w,{(w,1)}) (x,{(x,9)})"


@cases(
    {
        "ORDER a BY n": "(y,) (,3) (x,9) (y,10)",
        "ORDER a BY * DESC": "(y,10) (y,) (x,9) (,3)",
        "ORDER raw BY $0 DESC, $1 ..": "(y,) (y,10) (x,9) (,3)",
        "ORDER raw BY $1 .., $0": REJECTED,
        "c = FOREACH (GROUP a ALL) GENERATE COUNT(a) AS n;; LIMIT (ORDER a BY n DESC) c.n - 1": (
            "(y,10) (x,9)"
        ),
        "c = FOREACH (GROUP b ALL) GENERATE COUNT(b);; SAMPLE (LIMIT a 1) 2.0 / c.$0": "(y,10)",
        "SAMPLE a 0": "",
        "SPLIT a INTO p IF n > 3, q IF n > 9;; UNION p, q": "(y,10) (x,9) (y,10)",
        "SPLIT a INTO p IF n > 3;; p": REJECTED,
        "FOREACH (RANK a) GENERATE rank_a, n": "(1,10) (2,9) (3,3) (4,)",
        "FOREACH (RANK a BY k DESC) GENERATE $0, k": "(1,y) (1,y) (3,x) (4,)",
        "FOREACH (RANK a BY k DESC DENSE) GENERATE $0, k": "(1,y) (1,y) (2,x) (3,)",
        "FOREACH (CUBE b BY CUBE(k)) GENERATE FLATTEN(group), SUM(cube.v)": (
            "(,12.5) (unknown,2.0) (x,1.5) (z,9.0)"
        ),
        "CUBE (LIMIT a 1) BY ROLLUP(n)": "((),{(,y)}) ((10),{(10,y)})",
        "FOREACH (CUBE (LIMIT a 1) BY ROLLUP(k, n)) GENERATE group": "((,)) ((y,)) ((y,10))",
        "ASSERT b BY v > 1, 'small';; LIMIT b 1": "(x,1.5)",
        "ASSERT a BY n > 1, 'small';; a": FAILS,
        "STREAM (LIMIT a 1) THROUGH `tr 1 2` AS (k, n: int)": "(y,20)",
        "STREAM a THROUGH `exit 3`": FAILS,
        "MAPREDUCE 'w.jar' STORE a INTO 'i' LOAD 'o'": REJECTED,
        "FOREACH (JOIN a BY k, b BY k) GENERATE a.n": FAILS,
        "e = FILTER a BY n > 99;; FOREACH (LIMIT a 1) GENERATE k, e.n": "(y,)",
        "a = FILTER a BY n > 9;; FOREACH @ GENERATE n": "(10)",
    }
)
def test_order_and_choice(text, expected):
    assert dumped(text) == expected


@cases(
    {
        "FOREACH (LIMIT a 1) GENERATE FLATTEN({(1), (2)}), FLATTEN({('p'), ('q')}), FLATTEN(n)": (
            "(1,p,10) (1,q,10) (2,p,10) (2,q,10)"
        ),
        "FOREACH (LIMIT a 1) GENERATE FLATTEN(['p'#1, 'q'#2])": "(p,1) (q,2)",
        "FOREACH (LIMIT b 1) GENERATE v AS w: int, TOTUPLE(*), TOTUPLE($1 ..), .. k": (
            "(1,(x,1.5),(1.5),x)"
        ),
        "FOREACH a GENERATE $2": REJECTED,
        "FOREACH a GENERATE k, n AS k": REJECTED,
        "FOREACH g GENERATE FLATTEN(a) AS (p, q, s)": REJECTED,
        "FOREACH g GENERATE COUNT(*)": REJECTED,
        "FOREACH (JOIN a BY k, b BY k) GENERATE k": REJECTED,
        "j = JOIN a BY k, b BY k;; FOREACH (JOIN j BY n, b BY v) GENERATE j::a::n + a::n + n": (
            "(27)"
        ),
        "FOREACH g { s = ORDER a BY n DESC; t = LIMIT s 1; GENERATE group, FLATTEN(t.n); }": (
            "(,3) (x,9) (y,10)"
        ),
        "FOREACH g { s = ORDER a BY n; GENERATE s.n; }": "({(3)}) ({(9)}) ({(),(10)})",
        "FOREACH g { p = a.k; d = DISTINCT p; e = DISTINCT a.n; GENERATE SIZE(d), SIZE(e); }": (
            "(1,1) (1,1) (1,2)"
        ),
        "FOREACH g { f = FILTER a BY n > 5; e = FOREACH f GENERATE n * 2; GENERATE e; }": (
            "({}) ({(18)}) ({(20)})"
        ),
        "FOREACH (COGROUP a BY k, b BY k) { c = CROSS a, b; GENERATE FLATTEN(c); }": "(x,9,x,1.5)",
        "FOREACH g { t = LIMIT (ORDER (FILTER a BY n > 3) BY n) 1; GENERATE t; }": (
            "({}) ({(x,9)}) ({(y,10)})"
        ),
        "FOREACH g { d = DISTINCT (FOREACH a GENERATE k); GENERATE d; }": "({()}) ({(x)}) ({(y)})",
        "FOREACH g { c = CROSS (LIMIT a 1), (DISTINCT a.k); GENERATE SIZE(c); }": "(1) (1) (1)",
        "FOREACH (LIMIT a 1) { k = n + 1; b = k * 2; GENERATE k, b; }": "(11,22)",
        "FOREACH g { h = GROUP a BY n; GENERATE h; }": REJECTED,
        "FOREACH g { GENERATE group; x = 1; }": REJECTED,
    }
)
def test_foreach(text, expected):
    assert dumped(text) == expected


@cases(
    {
        "COGROUP a BY k, b BY k": (
            "group: chararray,a: {(k: chararray,n: int)},b: {(k: chararray,v: double)}"
        ),
        "JOIN a BY k, b BY k": "a::k: chararray,a::n: int,b::k: chararray,b::v: double",
        "FOREACH (FOREACH a GENERATE ['p'#n] AS m) GENERATE FLATTEN(m)": (
            "m::key: chararray,m::value: int"
        ),
        "FOREACH (GROUP a BY (k, n)) GENERATE group.k, group.(n, k), a.(n, k), COUNT(a)": (
            "k: chararray,(n: int,k: chararray),{(n: int,k: chararray)},long"
        ),
        "FOREACH raw GENERATE $0, $3": "bytearray,bytearray",
        "UNION a, b": "k: chararray,n: double",
        "UNION (LOAD 'a' AS (p, q)), a": "p: chararray,q: int",
        "UNION (LOAD 'a' AS (t: (x: int))), (LOAD 'a' AS (t: (x: int, y: int)))": "t: ()",
        "UNION ONSCHEMA (FOREACH g GENERATE FLATTEN(a)), b": "k: chararray,a::n: int,v: double",
        "UNION a, (FOREACH b GENERATE k)": None,
        "CROSS a, raw": None,
        "STREAM a THROUGH `cat`": None,
        "FOREACH a GENERATE FLATTEN(STRSPLIT(k))": None,
        "RANK a": "rank_a: long,k: chararray,n: int",
        "CUBE a BY CUBE(n)": "group: (n: int),cube: {(n: int,k: chararray)}",
        "LOAD 'a' AS (t: TUPLE(x: Int), g: BAG{r: tuple(x: int)}, m: MAP[int], h: {}, p: [int])": (
            "t: (x: int),g: {r: (x: int)},m: map[int],h: {()},p: map[int]"
        ),
        "FOREACH a GENERATE 1L + 1f, 1.0 + 1BI, 1BI + 1BD, ROUND(1f), ROUND(1.0), SIZE(k)": (
            "float,biginteger,bigdecimal,int,long,long"
        ),
    }
)
def test_schemas(text, expected):
    shown = "Schema for r unknown." if expected is None else f"r: {{{expected}}}"
    assert outcome(f"{START} r = {text}; DESCRIBE r;") == shown
