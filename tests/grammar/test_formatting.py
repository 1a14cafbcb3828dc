"""Formatting changes a script's layout, and never its meaning or its comments."""

import os
import re
from itertools import zip_longest
from pathlib import Path
from random import Random

import pytest

from mrflow.grammar.diagnostics import Rejected
from mrflow.grammar.formatting import formatted
from mrflow.grammar.parser import parse
from mrflow.grammar.source import Source
from tests.reference.generator.scripts import draw_case
from tests.support.pages import blocks_of
from tests.support.scripts import ROOT, run_cli, write

MESSY = """#!/usr/bin/env mrflow
%default n 5   -- rows


a=load '$dir/a.csv' using csv( header = TRUE ) as (rank:int,bag:{(x:int)});\
long_name=filter a by rank>=-1 and rank*2<$n ;
/* kept
   as it is */
define m(r) returns o{
$o=limit $r $n;
};
c = foreach (group a by rank){
-- first
s=order a by rank desc;
generate group,(int)-1,
COUNT(s)   as n;   -- last
}
foreach a{emit t[rank]<-1;}
d = foreach a
generate rank,
bag;
rmf   'a  b'
"""
TIDY = """#!/usr/bin/env mrflow
%default n 5   -- rows

a         = LOAD '$dir/a.csv' USING csv(header=true) AS (rank:int, bag:{(x:int)});
long_name = FILTER a BY rank >= -1 AND rank * 2 < $n;
/* kept
   as it is */
DEFINE m(r) RETURNS o {
    $o = LIMIT $r $n;
};
c = FOREACH (GROUP a BY rank) {
    -- first
    s = ORDER a BY rank DESC;
    GENERATE group, (int)-1,
        COUNT(s) AS n;   -- last
}
FOREACH a { EMIT t[rank] <- 1; }
d = FOREACH a
    GENERATE rank,
        bag;
rmf   'a  b'
"""


def meaning(source, pig):
    """Macros and parameters are expanded in it. Those without a value stay as they are."""
    return parse(source, pig=pig, errors=[], missing=set()).statements


def check(source, pig):
    text = formatted(source, pig)
    again = Source(text, source.name, source.path)
    assert formatted(again, pig) == text
    assert meaning(again, pig) == meaning(source, pig)
    assert re.sub(r"\s", "", text).lower() == re.sub(r"\s", "", source.text).lower()
    assert all(each.rstrip() in text for each in re.findall(r"(?m)(?<= )-- [^']*$", source.text))


def test_the_style():
    assert formatted(Source(MESSY)) == TIDY == formatted(Source(TIDY))


@pytest.mark.parametrize("pig", [False, True])
def test_generated_scripts(pig):
    for seed in range(25):
        check(Source(draw_case(Random(seed), pig).text), pig)


def test_every_script_in_the_repository():
    folders = ("examples", "benchmarks/scripts", "benchmarks/tpch", "benchmarks/everyday", "tests")
    files = [
        f for name in folders for f in (ROOT / name).rglob("*") if f.suffix in (".mrf", ".pig")
    ]
    assert len(files) > 60
    for file in files:
        check(Source.read(file), file.suffix == ".pig")
    for page in ROOT.glob("docs/*.md"):
        blocks = blocks_of(page.read_text("utf-8"))
        for block, following in zip_longest(blocks, blocks[1:]):
            rejected = following is not None and following.words == ["error"]
            if block.words in (["mrf"], ["pig"]) and not rejected:
                check(Source(block.text), block.words == ["pig"])


@pytest.mark.parametrize("text", ["b = filter a by  x $op 1;\n", "$statements;\n"])
def test_a_statement_whose_shape_depends_on_a_parameter_is_left_alone(text):
    assert formatted(Source(text), pig=True) == text
    with pytest.raises(Rejected):
        formatted(Source(text.replace("$", "= ")), pig=True)


def test_the_command(folder):
    write(
        {"a.mrf": "a=values (1);\r\nsh touch made\r\n%declare x `touch made`\r\n", "b.mrf": "a = ;"}
    )
    os.chmod("a.mrf", 0o750)
    assert run_cli("fmt", "--check", "a.mrf").code == 1
    assert run_cli("fmt", ".").code == 3 and Path("b.mrf").read_text() == "a = ;"
    assert Path("a.mrf").read_bytes().startswith(b"a = VALUES (1);\r\nsh")
    assert (
        run_cli("fmt", "--check", "a.mrf").code == 0 and os.stat("a.mrf").st_mode & 0o777 == 0o750
    )
    assert run_cli("fmt", "-", stdin="dump a ;").out == "DUMP a;\n"
    assert sorted(os.listdir()) == ["a.mrf", "b.mrf"]
