"""Where a Pig script is lowered differently."""

import pytest

from tests.support.pig import printed
from tests.support.scripts import rejection, run_cli, write

TYPED = "a = LOAD 'a' AS (k: chararray, n: int);\n"
OPEN = "a = LOAD 'a'; b = LOAD 'b';\n"


@pytest.fixture(autouse=True)
def inputs(folder):
    write({"a": "y\t10\nx\t9\textra\n\t3\ny\n", "b": "x\tone\nz\ttwo\n"})
    write({"nested": "(1,a)\n{(2,b),(3,c)}\n{}\n\n"})


DUMPS = {
    f"{TYPED} r = FOREACH a GENERATE (n > 5 ? 1 : 0), n / 2": "(1,5) (1,4) (0,1) (,)",
    f"{TYPED} r = FOREACH a GENERATE CASE k WHEN 'x' THEN 1 ELSE 2 END": "(2) (1) () (2)",
    f"{TYPED} r = FOREACH (GROUP a BY k) GENERATE group, COUNT(a)": "(,0) (x,1) (y,2)",
    f"{TYPED} r = GROUP (FILTER a BY n > 99) ALL": "",
    f"{TYPED} SPLIT a INTO big IF n > 5, r OTHERWISE": "(,3)",
    f"{TYPED} SPLIT a INTO big IF n > 5, r OTHERWISE ALL": "(,3) (y,)",
    f"{TYPED} r = DISTINCT (FOREACH a GENERATE k)": "() (x) (y)",
    f"{TYPED} r = FOREACH (LIMIT a 1) GENERATE (5), null": "((5),)",
    f"{TYPED} r = UNION (LIMIT a 1), (FOREACH (LIMIT a 1) GENERATE n, 1.5, (k, k))": (
        "(y,10) (10,1.5,(y,y))"
    ),
    f"{TYPED} b = LOAD 'b' AS (k, v); r = JOIN a BY k RIGHT, b BY k": "(x,9,x,one) (,,z,two)",
    f"{TYPED} b = LOAD 'b' AS (k, v); DEFINE p PluckTuple('b::');"
    " r = FOREACH (JOIN a BY k, b BY k) GENERATE FLATTEN(p(*))": "(x,one)",
    f"{OPEN} r = a": "(y,10) (x,9,extra) (,3) (y)",
    f"{OPEN} r = FOREACH a GENERATE $1 + 1, $2": "(11,) (10,extra) (4,) (,)",
    f"{OPEN} r = FOREACH a GENERATE 0, $1 ..": "(0,10) (0,9,extra) (0,3) (0)",
    f"{OPEN} r = FOREACH b GENERATE .. $2": "(x,one,) (z,two,)",
    f"{OPEN} r = FOREACH (FOREACH b GENERATE * AS (k, v)) GENERATE v": "(one) (two)",
    f"{OPEN} r = ORDER a BY $1": "(y) (y,10) (,3) (x,9,extra)",
    f"{OPEN} r = GROUP b BY $0": "(x,{(x,one)}) (z,{(z,two)})",
    f"{OPEN} r = FOREACH (GROUP a BY $0) GENERATE group, COUNT(a), SUM(a.$1)": (
        "(,0,3.0) (x,1,9.0) (y,2,10.0)"
    ),
    f"{OPEN} r = FOREACH (GROUP b BY $0) GENERATE COUNT(b), FLATTEN(b)": "(1,x,one) (1,z,two)",
    f"{OPEN} g = GROUP a ALL; r = FOREACH g {{ f = FILTER a BY $1 > 5; GENERATE f; }}": (
        "({(y,10),(x,9,extra)})"
    ),
    f"{OPEN} r = JOIN a BY $0, b BY $0": "(x,9,extra,x,one)",
    f"{OPEN} r = FILTER (COGROUP a BY $0, b BY $0) BY group == 'z'": "(z,{},{(z,two)})",
    "n = LOAD 'nested'; r = FOREACH n GENERATE FLATTEN($0) AS (x: int, y)": "(1,a) (2,b) (3,c) (,)",
    f"{OPEN} r = RANK b": "(1,x,one) (2,z,two)",
    f"{OPEN} r = STREAM b THROUGH `cut -f 2`": "(one) (two)",
    f"{OPEN} c = FOREACH b GENERATE FLATTEN(STRSPLIT('1,2', ',')); r = FOREACH c GENERATE $1 + 1": (
        "(3) (3)"
    ),
    f"{OPEN} r = FOREACH b GENERATE FLATTEN(STRSPLIT('1,2', ',')) AS (x: int, y, z)": (
        "(1,2,) (1,2,)"
    ),
}


@pytest.mark.parametrize(("script", "expected"), DUMPS.items())
def test_rows(script, expected):
    assert printed(f"{script}; DUMP r;") == expected.split()


SCHEMAS = {
    "LOAD 'a'": None,
    "LOAD 'a' AS (x, t: (f: float), g: {row: (d: double)}, m: [], u: (), e: {})": (
        "x: bytearray,t: (f: float),g: {row: (d: double)},m: map[],u: (),e: {()}"
    ),
    "GROUP a BY (k, n + 1)": "group: (k: chararray,int),a: {(k: chararray,n: int)}",
    "FOREACH a GENERATE n + 1L, (long)n, 'x', null": "long,n: long,chararray,bytearray",
    "FOREACH (GROUP a BY (k, n)) GENERATE FLATTEN(group), FLATTEN(a.n), a.k": (
        "group::k: chararray,group::n: int,null::n: int,{(k: chararray)}"
    ),
    "FOREACH (GROUP a BY k) { c = COUNT(a); key = group; GENERATE c, key; }": (
        "c: long,group: chararray"
    ),
    "FOREACH a GENERATE TOTUPLE(k, 1), ['x'#n] AS m": "(k: chararray,int),m: map[int]",
}


@pytest.mark.parametrize(("relation", "fields"), SCHEMAS.items())
def test_describe(relation, fields):
    expected = f"r: {{{fields}}}" if fields else "Schema for r unknown."
    assert printed(f"{TYPED} r = {relation}; DESCRIBE r;") == [expected]


@pytest.mark.parametrize(
    ("storer", "expected"),
    [("PigStorage(',')", "Schema for r unknown."), ("PigStorage(',', '-schema')", "r: {n: int}")],
)
def test_a_load_has_the_schema_that_an_earlier_store_leaves(storer, expected):
    script = f"""{TYPED} STORE (FOREACH (LIMIT a 1) GENERATE n) INTO 'out' USING {storer};
        r = LOAD 'out' USING PigStorage(','); DESCRIBE r; DUMP r;"""
    assert printed(script) == [expected, "(10)"]


JAVA = f"REGISTER lib.jar;\n{TYPED} DEFINE Up com.example.Upper();"


def test_a_jar_only_warns():
    result = run_cli("check", "--pig", "-c", f"{JAVA} DUMP a;")
    assert result.code == 0 and "warning[jar-ignored]" in result.err


@pytest.mark.parametrize("name", ["Up", "com.example.Upper"])
def test_a_call_into_java_is_rejected_until_python_takes_its_place(name):
    script = f"{JAVA} r = FOREACH (LIMIT a 1) GENERATE {name}(k); DUMP r;"
    found = rejection(script, pig=True)
    short = name.rpartition(".")[2]
    assert "com.example.Upper" in found.message and f"def {short}(" in found.hint
    write({"up.py": f"def {short}(text: str) -> str:\n    return text.upper()\n"})
    assert printed(f"REGISTER 'up.py';\n{script}") == ["(Y)"]


def test_the_time_zone_can_be_set():
    script = f"""SET pig.datetime.default.tz '+09:00';
        {TYPED} r = FOREACH (LIMIT a 1) GENERATE GetHour(ToDate(0L)); DUMP r;"""
    assert printed(script) == ["(9)"]
