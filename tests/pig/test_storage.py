"""What a Pig script reads, and the folders that it leaves."""

import bz2
import gzip
import json
from pathlib import Path

import pytest

from tests.support.pig import REJECTED, outcome, parts, pig, printed
from tests.support.scripts import write

A = "a = LOAD 'a' AS (k: chararray, n: int);"


@pytest.mark.parametrize(
    ("text", "clauses", "expected"),
    [
        ('k,n\n"a,b", 1\n', "USING PigStorage(',') AS (k, n: int)", '(k,) ("a,)'),
        ("a\x01b\n", r"USING PigStorage('\u0001')", "(a,b)"),
        ("a\x01b\n", r"USING PigStorage('\\x01')", "(a,b)"),
        ("a\x01b\n", r"USING PigStorage('\\u0001')", "(a,b)"),
        ("a\tb\n", r"USING PigStorage('\\t')", "(a,b)"),
        ("a\tb\n\n", r"USING PigStorage('\n')", "(a\tb) ()"),
        ("a,b\nc\n", r"USING PigStorage('\n', '-tagFile') AS (f, x, y)", "(a,a,b,) (a,c,)"),
        ("a::b\n", "USING PigStorage('::')", REJECTED),
        ("a\r\nb\rc\n\nd\t", "USING PigStorage", "(a) (b) (c) () (d,)"),
        ("1\n007\t1.50\t3\n", "AS (x, y)", "(1,) (007,1.50)"),
        ("x( a,)\n(a,1,2\n", "AS (t: (s: chararray, n: int))", "(( a,)) ()"),
        ("(1,a,b)\n", "AS (t: (n: int, s: chararray))", "((1,a,b))"),
        (
            "{(1,a),(2,b)}\t[k#1,j#]\n",
            "AS (b: {(n: int, s)}, m: [int])",
            "({(1,a),(2,b)},[j#,k#1])",
        ),
        ("(1,2)\n", "USING PigStorage(',') AS (t: (x: int, y: int))", "()"),
        ("x\n", "USING PigStorage(',', '-tagFile')", "(a,x)"),
        ("x\n", "USING PigStorage(',', '-tagsource') AS (file, v)", "(a,x)"),
        ("a\tb\n\n", "USING TextLoader()", "(a\tb) ()"),
        (
            '{"z":1,"m":{"k":2},"b":[{"x":3}]}\n',
            "USING JsonLoader('n: int, m: map[], b: {(x: int)}')",
            "(1,[k#2],{(3)})",
        ),
        (
            'k,n\n"a,""b""",1\n',
            "USING org.apache.pig.piggybank.storage.CSVExcelStorage"
            "(',', 'NO_MULTILINE', 'UNIX', 'SKIP_INPUT_HEADER') AS (k, n: int)",
            '(a,"b",1)',
        ),
        (b"caf\xe9\n", "AS (s: chararray)", "(caf\ufffd)"),
    ],
)
def test_load(text, clauses, expected):
    write({"a": text})
    assert outcome(f"a = LOAD 'a' {clauses}; DUMP a;") == expected


def test_an_empty_field_is_null_but_not_inside_a_tuple():
    write({"a": "\t(,)\n"})
    script = """a = LOAD 'a' AS (s: chararray, t: (s: chararray, n: int));
        DUMP (FOREACH a GENERATE (s IS NULL), (t.s == ''), (t.n IS NULL));"""
    assert outcome(script) == "(true,true,true)"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("in", "(1) (2) (3)"),
        ("in/a,in/c/d.bz2", "(1) (3)"),
        ("in/[a-b]*", "(1) (2)"),
        ("in/{a,?.gz}", "(1) (2)"),
    ],
)
def test_paths(path, expected):
    write({"in/a": "1\n", "in/b.gz": gzip.compress(b"2\n"), "in/c/d.bz2": bz2.compress(b"3\n")})
    write({"in/_log": "4\n", "in/.crc": "5\n"})
    assert outcome(f"DUMP (LOAD '{path}');") == expected


def test_a_path_may_be_a_file_url(folder):
    write({"a": "1\n"})
    printed(f"STORE (LOAD 'file:{folder}/a') INTO 'file://{folder}/out';")
    assert parts("out")["part-m-00000"] == "1\n"


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("a", {"part-m-00000": "y\t1\nx\t\n"}),
        ("FILTER a BY n > 5", {"part-m-00000": ""}),
        ("GROUP (FILTER a BY n > 5) BY k", {"part-r-00000": ""}),
        ("GROUP a BY k", {"part-r-00000": "x\t{(x,)}\ny\t{(y,1)}\n"}),
        ("ORDER a BY k", {"part-r-00000": "x\t\ny\t1\n"}),
        ("LIMIT a 1", {"part-r-00000": "y\t1\n"}),
        ("DISTINCT a", {"part-r-00000": "x\t\ny\t1\n"}),
        ("JOIN a BY n, b BY n", {"part-r-00000": "y\t1\ty\t1\n"}),
        ("JOIN a BY n, b BY n USING 'replicated'", {"part-m-00000": "y\t1\ty\t1\n"}),
        ("CROSS (FILTER a BY n == 1), (FILTER b BY n == 1)", {"part-r-00000": "y\t1\ty\t1\n"}),
        ("RANK a BY n", {"part-m-00000": "1\tx\t\n2\ty\t1\n"}),
        ("FOREACH (GROUP a ALL) GENERATE COUNT(a)", {"part-r-00000": "2\n"}),
        ("FOREACH a GENERATE '', 1e7, 0.00025, 1f", {"part-m-00000": "\t1.0E7\t2.5E-4\t1.0\n" * 2}),
    ],
)
def test_the_output_folder(relation, expected):
    write({"a": "y\t1\nx\n"})
    printed(f"{A} b = a; r = {relation}; STORE r INTO 'out.csv';")
    assert parts("out.csv") == {"_SUCCESS": "", **expected}


@pytest.mark.parametrize(
    "relation", ["GROUP a BY k", "DISTINCT a", "ORDER a BY k", "JOIN a BY k, b BY k"]
)
def test_parallel_gives_that_many_parts_even_if_some_are_empty(relation):
    write({"a": "y\t1\nx\n"})
    printed(f"{A} b = a; r = {relation} PARALLEL 3; STORE r INTO 'out';")
    assert list(parts("out")) == ["_SUCCESS", "part-r-00000", "part-r-00001", "part-r-00002"]


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2)])
def test_a_target_chooses_its_compression(suffix, codec):
    write({"a": "y\t1\n"})
    printed(f"{A} STORE a INTO 'out.{suffix}';")
    assert codec.decompress(Path(f"out.{suffix}/part-m-00000.{suffix}").read_bytes()) == b"y\t1\n"


def test_a_line_break_may_part_the_stored_fields():
    write({"a": "y\t1\n"})
    assert printed(rf"{A} STORE a INTO 'out' USING PigStorage('\n'); cat out") == ["y", "1"]


def test_properties_choose_the_compression_too():
    write({"a": "y\t1\n"})
    script = f"""{A} SET output.compression.enabled true;
        SET output.compression.codec org.apache.hadoop.io.compress.$codec;
        DEFINE Tabs PigStorage(); STORE a INTO 'out' USING Tabs;"""
    assert outcome(script, "-p", "codec=SnappyCodec") == REJECTED
    printed(script, "-p", "codec=GzipCodec")
    assert gzip.decompress(Path("out/part-m-00000.gz").read_bytes()) == b"y\t1\n"


@pytest.mark.parametrize("loader", ["BinStorage()", "OrcStorage", "com.example.pig.JsonLoader()"])
def test_a_loader_that_only_java_has_is_not_taken_for_one_of_ours(loader):
    write({"a": '{"k": 1}\n'})
    assert "is a Java loader" in pig(f"a = LOAD 'a' USING {loader} AS (m: []); DUMP a;").err


def test_a_schema_is_stored_and_found_again():
    write({"a": "y\t1\n"})
    printed(f"{A} STORE (FOREACH a GENERATE k, n + 1L) INTO 'o' USING PigStorage(',', '-schema');")
    assert Path("o/.pig_header").read_text() == "k,$1\n"
    fields = json.loads(Path("o/.pig_schema").read_text())["fields"]
    assert [(field["name"], field["type"]) for field in fields] == [("k", 55), (None, 15)]
    script = "p = LOAD 'o'; q = LOAD 'o' USING PigStorage(',', '-noschema'); DESCRIBE p; DESCRIBE q"
    assert printed(script) == ["p: {k: chararray,long}", "Schema for q unknown."]


def test_a_target_is_replaced_only_on_request():
    write({"a": "y\t1\n", "out/part-9": "kept\n"})
    assert pig(f"{A} STORE a INTO 'out';").code != 0 and parts("out") == {"part-9": "kept\n"}
    printed(f"{A} STORE a INTO 'out' USING PigStorage(',', '-overwrite true');")
    assert parts("out") == {"_SUCCESS": "", "part-m-00000": "y,1\n"}


@pytest.mark.parametrize(
    ("storer", "loader"),
    [
        ("JsonStorage()", "JsonLoader()"),
        ("AvroStorage()", "AvroStorage()"),
        ("ParquetStorer()", "parquet.pig.ParquetLoader()"),
    ],
)
def test_a_typed_format_gives_a_later_script_the_rows_and_their_schema(storer, loader):
    write({"a": "y\t1\nx\n"})
    printed(f"{A} STORE a INTO 'out' USING {storer};")
    script = f"r = LOAD 'out' USING {loader}; DESCRIBE r; DUMP r;"
    assert printed(script) == ["r: {k: chararray,n: int}", "(y,1)", "(x,)"]
