"""Cases in which Pig's answer is not the obvious one."""

from pathlib import Path

import pytest

from tests.support.pig import printed
from tests.support.scripts import rows, run_cli, write

R = "r = LOAD 'r' USING PigStorage(',');"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("DUMP (FOREACH r GENERATE FLATTEN(TOBAG(*)))", "(a) (b) (c)"),
        ("DUMP (FOREACH r GENERATE $0, FLATTEN(TOBAG($1 ..)))", "(a,b) (a,c)"),
        ("DUMP (FOREACH r GENERATE (tuple(chararray, chararray)) TOTUPLE(*))", "()"),
        ("DUMP (FOREACH r GENERATE (tuple(chararray, chararray)) TOTUPLE($1 ..))", "((b,c))"),
        ("DUMP (FOREACH r GENERATE ARITY(*), ARITY($0, $1))", "(3,2)"),
        ("DUMP (FOREACH (GROUP r BY $1 ..) GENERATE group, COUNT(r))", "((b,c),1)"),
        ("s = FOREACH r GENERATE $0, $1, $2; DUMP (FOREACH s GENERATE * AS (x, y))", "(a,b,c)"),
        ("s = FOREACH r GENERATE ['k'#'1'] AS m; DUMP (FOREACH s GENERATE ([int]) m)", "([k#1])"),
        ("s = FOREACH r GENERATE 2 AS n; DUMP (FOREACH (GROUP s ALL) GENERATE IntSum(s.n))", "(2)"),
        (
            "DUMP (FOREACH r GENERATE"
            " org.apache.pig.piggybank.evaluation.string.LASTINDEXOF('aba', 'a'))",
            "(2)",
        ),
    ],
)
def test_scripts(script, expected):
    write({"r": "a,b,c\n"})
    assert printed(R + script) == expected.split()


@pytest.mark.parametrize(
    "nested",
    ["FILTER b BY x > 0", "ORDER b BY x", "DISTINCT b", "LIMIT b 1", "FOREACH b GENERATE x"],
)
def test_a_nested_operator_takes_a_null_bag_for_an_empty_one(nested):
    write({"r": "k\t\n"})
    block = f"r = LOAD 'r' AS (k, b: {{(x: int)}}); s = FOREACH r {{ c = {nested}; GENERATE"
    assert printed(f"{block} COUNT(c); }} DUMP s") == ["(0)"]
    assert printed(f"{block} k, FLATTEN(c); }} DUMP s") == []


@pytest.mark.parametrize(
    ("field", "time"), [("t: datetime", "t"), ("t", "(datetime) t"), ("t: chararray", "ToDate(t)")]
)
def test_a_datetime_keeps_its_offset(field, time):
    write({"r": "2020-01-01T23:30:00.000-05:00\n2020-01-02T04:30:00.000Z\n"})
    load = f"r = FOREACH (LOAD 'r' AS ({field})) GENERATE {time} AS t;"
    parts = "t, GetDay(t), GetHour(t), ToString(t, 'HHZ'), AddDuration(t, 'P1M'), ToUnixTime(t)"
    assert printed(f"{load} DUMP (FOREACH r GENERATE {parts})") == [
        "(2020-01-01T23:30:00.000-05:00,1,23,23-0500,2020-02-01T23:30:00.000-05:00,1577939400)",
        "(2020-01-02T04:30:00.000Z,2,4,04+0000,2020-02-02T04:30:00.000Z,1577939400)",
    ]
    assert printed(f"{load} DUMP (FOREACH (GROUP r BY t) GENERATE COUNT(r))") == ["(2)"]
    printed(f"{load} STORE r INTO 'o' USING ParquetStorer();")
    assert len({*rows(load, pig=True), *rows("a = LOAD 'o';")}) == 1


@pytest.mark.parametrize("schema", ["", "AS (k, v)"])
def test_an_untyped_field_keeps_its_bytes(schema):
    data = b"caf\xe9\t\xff" + "\U0010fee9 é".encode() + b"\n"
    write({"r": data})
    printed(f"r = LOAD 'r' {schema}; STORE (ORDER r BY $0) INTO 'o';")
    assert b"".join(part.read_bytes() for part in Path("o").glob("part*")) == data
    assert printed("DUMP (FOREACH (LOAD 'r') GENERATE (chararray) $0)") == ["(caf\ufffd)"]


def test_a_bloom_filter():
    write({"small": "1\n3\n", "large": "1\n2\n3\n4\n"})
    script = """DEFINE build BuildBloom('jenkins', '100', '0.001'); DEFINE known Bloom('filter');
        small = LOAD 'small' AS (n: int); large = LOAD 'large' AS (n: int);
        STORE (FOREACH (GROUP small ALL) GENERATE build(small.n)) INTO 'filter';
        DUMP (FILTER large BY known(n))"""
    assert printed(script) == ["(1)", "(3)"]


def test_a_parameter_may_hold_a_command():
    write({"r": "a\n", "job.pig": "$extra\nSTORE (DISTINCT (LOAD 'r')) INTO 'o';"})
    assert run_cli("run", "job.pig", "-p", "extra=SET default_parallel 2;").code == 0
    assert len(list(Path("o").glob("part*"))) == 2
