"""The stand-ins for piggybank, elephant-bird and DataFu."""

import pytest

from tests.support.scripts import run_cli, write

PIGGYBANK = "org.apache.pig.piggybank"
REQUEST = '192.0.2.1 - - [30/Sep/2008:15:07:53 -0400] "GET /a HTTP/1.1" 200 31'


def dumped(script):
    done = run_cli("run", "--pig", "--workers", "0", "-c", f"{script} DUMP b;")
    assert done.code == 0, done.err
    return done.out.splitlines()


@pytest.mark.parametrize(
    ("loader", "ending"), [("CommonLogLoader", ""), ("CombinedLogLoader", ' "-" "X/1 (y)"')]
)
def test_the_log_loaders_skip_what_does_not_match(folder, loader, ending):
    write({"a": f"{REQUEST}{ending}\njunk\n"})
    script = f"""a = LOAD 'a' USING {PIGGYBANK}.storage.apachelog.{loader}
        AS (ip, name, user, time, method, uri, protocol, status: int, bytes: long);
    b = FOREACH a GENERATE time, uri, status + bytes;"""
    assert dumped(script) == ["(30/Sep/2008:15:07:53 -0400,/a,231)"]


def test_a_pattern_of_the_script(folder):
    write({"a": "k=1\n"})
    assert dumped(rf"b = LOAD 'a' USING {PIGGYBANK}.storage.MyRegExLoader('(\\w)=(\\d)');") == [
        "(k,1)"
    ]


def test_xml(folder):
    write(
        {"a.xml": '<all>\n<book id="1>">\n<t>A &amp; B</t>\n</book><books/>\n<book id="2"/></all>'}
    )
    script = f"""DEFINE XPath {PIGGYBANK}.evaluation.xml.XPath();
    a = LOAD 'a.xml' USING {PIGGYBANK}.storage.XMLLoader('book') AS (x: chararray);
    b = FOREACH a GENERATE XPath(x, 'book/@id'), XPath(x, 'book/t'), XPath(x, 'count(//t)');"""
    assert dumped(script) == ["(1>,A & B,1)", "(2,,0)"]


def test_xml_reads_no_other_file(folder):
    write({"secret": "hidden", "a": '<!DOCTYPE a [<!ENTITY e SYSTEM "secret">]><a>x&e;</a>\n'})
    assert dumped("b = FOREACH (LOAD 'a') GENERATE XPath($0, 'a');") == ["(x)"]


def test_json_as_a_map(folder):
    write({"a": '{"n": 1, "user": {"name": "a, [b]"}, "tags": [{"t": "x"}, {"t": "y"}]}\nbad\n'})
    script = """a = LOAD 'a' USING com.twitter.elephantbird.pig.load.JsonLoader('-nestedLoad')
        AS (json: map[]);
    c = FOREACH a GENERATE (int) json#'n' + 1 AS n, json#'user'#'name' AS name,
        FLATTEN((bag{tuple(map[])}) json#'tags') AS tag;
    b = FOREACH c GENERATE n, name, tag#'t';"""
    assert dumped(script) == ["(2,a, [b],x)", "(2,a, [b],y)"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("Quantile('0.0', '0.5', '1.0')", "((1.0,5.5,10.0))"),
        ("Quantile('5')", "((1.0,3.0,5.5,8.0,10.0))"),
        ("StreamingQuantile('5')", "((1.0,3.0,5.0,8.0,10.0))"),
        ("VAR()", "(8.25)"),
    ],
)
def test_datafu(folder, function, expected):
    write({"a": "".join(f"{n}\n" for n in range(1, 11))})
    script = f"""DEFINE f datafu.pig.stats.{function}; a = LOAD 'a' AS (n: int);
    b = FOREACH (GROUP a ALL) {{ sorted = ORDER a BY n; GENERATE f(sorted.n); }}"""
    assert dumped(script) == [expected]
