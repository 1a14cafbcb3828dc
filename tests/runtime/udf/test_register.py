"""REGISTER, for mrflow's own files and for Pig's."""

import sys
from pathlib import Path

import pytest

from tests.support.scripts import rejection, rows, run_cli, write

ONE = {"t": [{"n": 1}]}
UDFS = "from helpers import NAME\ndef name() -> str:\n    return NAME\n"


def test_each_file_has_its_own_siblings_and_sees_an_edit(folder):
    write({"a/udfs.py": UDFS, "b/udfs.py": UDFS})
    write({"a/helpers.py": "NAME = 'a'", "b/helpers.py": "NAME = 'b'"})
    script = """
        REGISTER 'a/udfs.py' AS a;
        REGISTER 'b/udfs.py';
        r = FOREACH t GENERATE a.name() AS x, name() AS y;
    """
    assert rows(script, inputs=ONE) == [("a", "b")]
    write({"a/helpers.py": "NAME = 'c'"})
    assert rows(script, inputs=ONE) == [("c", "b")]
    assert "helpers" not in sys.modules


def test_a_file_runs_afresh_for_each_script(folder):
    write({"udfs.py": "TEXT = open('data').read()\ndef f() -> str:\n    return TEXT\n"})
    for text in ("old", "new"):
        write({"data": text})
        assert rows("REGISTER 'udfs.py'; r = FOREACH t GENERATE f();", inputs=ONE) == [(text,)]


def test_code_is_found_beside_the_script_with_packages_and_late_imports(folder):
    write(
        {
            "job/run.mrf": "REGISTER 'my-udfs.v2.py' AS u; r = FOREACH t GENERATE u.f(n);",
            "job/my-udfs.v2.py": (
                "from __future__ import annotations\n"
                "import dataclasses, json\n"
                "@dataclasses.dataclass\nclass Out:\n    text: str\n"
                "def f(n: int) -> Out:\n"
                "    import lib.inner\n"
                "    return Out(json.dumps(lib.inner.twice(n)))\n"
            ),
            "job/lib/__init__.py": "",
            "job/lib/inner.py": "from .base import TWO\ndef twice(n): return TWO * n\n",
            "job/lib/base.py": b"\xef\xbb\xbfTWO = 2\r\n",
            "job/json/data.txt": "not a package",
        }
    )
    assert rows(Path("job/run.mrf"), inputs=ONE) == [({"text": "2"},)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (None, "cannot read"),
        ("def f(:\n", "SyntaxError"),
        ("x = 1\n1 / 0\n", "line 2, in <module>"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("raise GeneratorExit", "GeneratorExit"),
    ],
)
def test_a_file_that_does_not_load_is_rejected(folder, source, expected):
    write({"udfs.py": source} if source else {})
    message = rejection("REGISTER 'udfs.py';").message
    assert expected in message
    assert "shipping" not in message


JYTHON = """
@outputSchema("size:int")
def size(text):
    return -1 if text is None else len(text)

@outputSchema("b:bag{t:tuple(word:chararray)}")
def split(raw):
    return raw.tostring().split("-")

@outputSchema("t:(first:chararray, rows:long)")
def summary(bag):
    return min(row[0] for row in bag), long(len(bag))

@outputSchemaFunction("same")
def square(n):
    return n * n

@schemaFunction("same")
def same_schema(given):
    return given

def undeclared(n):
    return {"n": (n, 1.5)}
"""


def pig(script, language="jython", source=JYTHON):
    write({"u.py": source, "in": "ab\tx-y\t3\n\tz\t4\n"})
    head = f"REGISTER 'u.py' USING {language} AS u; a = LOAD 'in' AS (s:chararray, raw, n:int);"
    result = run_cli("run", "--pig", "--workers", "0", "-c", f"{head} {script} DUMP b;")
    return result.out.splitlines() or result.err


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("c = FOREACH a GENERATE u.size(s); b = FILTER c BY size < 5;", ["(2)", "(-1)"]),
        (
            "c = FOREACH a GENERATE FLATTEN(u.split(raw)); b = FOREACH c GENERATE word;",
            ["(x)", "(y)", "(z)"],
        ),
        ("c = LIMIT a 1; g = GROUP c ALL; b = FOREACH g GENERATE u.summary(c.s);", ["((ab,1))"]),
        ("b = FOREACH a GENERATE u.square(n) / 2;", ["(4)", "(8)"]),
        ("b = FOREACH a GENERATE u.undeclared(n);", ["([n#(3,1.5)])", "([n#(4,1.5)])"]),
    ],
)
def test_jython_files_run_as_python_3(folder, script, expected):
    assert pig(script) == expected


def test_streaming_python_imports_its_decorator(folder):
    source = "from pig_util import outputSchema\n@outputSchema('n:long')\ndef f(n): return n + 1\n"
    assert pig("b = FOREACH a GENERATE u.f(n);", "streaming_python", source) == ["(4)", "(5)"]


def test_python_2_syntax_gets_a_hint(folder):
    assert "Python 3" in pig("b = FOREACH a GENERATE u.f(n);", source="def f(n):\n  print n\n")


def test_the_traceback_of_a_file_has_its_own_lines_and_frames_only(folder):
    write({"u.py": "1 / 0"})
    lines = run_cli("check", "-c", "REGISTER 'u.py';").err.splitlines()
    assert lines[3:5] == [
        "  Traceback (most recent call last):",
        f'    File "{folder}/u.py", line 1, in <module>',
    ]


def test_what_a_function_writes_to_descriptor_1_is_not_data(folder, capfd):
    code = "import os\nos.write(1, b'loaded ')\ndef f() -> int:\n    return os.write(1, b'called')"
    write({"u.py": code})
    assert rows("REGISTER 'u.py'; r = FOREACH a GENERATE f();", inputs={"a": [{"n": 1}]}) == [(6,)]
    assert capfd.readouterr() == ("", "loaded called")
