"""What reaches a pipe, and what reaches a terminal."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support.scripts import COMMAND, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")

ROWS = r"DUMP (VALUES ('名前', 1, 'x'), ('a\nb\u001b', -20, null) AS (name, n, last));"


def on_a_terminal(*arguments):
    """The exit code, and everything that the terminal was sent."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment
    ) as p:
        os.close(theirs)
        sent = b""
        with suppress(OSError):  # Linux reports the other end's closing as an error.
            while piece := os.read(ours, 1 << 16):
                sent += piece
    os.close(ours)
    return p.returncode, sent.decode().replace("\r\n", "\n")


def test_a_pipe_gets_the_data_exactly():
    assert run_cli("run", "-c", ROWS).out == 'name,n,last\n名前,1,x\n"a\nb\x1b",-20,\n'
    lines = run_cli("run", "--format", "jsonl", "-c", ROWS).out.splitlines()
    assert lines[1] == r'{"name":"a\nb\u001b","n":-20,"last":null}'


def test_a_table_lines_up_wide_characters_and_spells_out_controls():
    assert run_cli("run", "--format", "table", "-c", ROWS).out.splitlines() == [
        r"name        n  last",
        r"--------  ---  ----",
        r"名前        1  x",
        r"a\nb\x1b  -20  null",
        r"(2 rows)",
    ]


def test_a_table_of_no_rows_has_its_heading():
    script = "DUMP (LIMIT (VALUES (1) AS (n)) 0);"
    assert run_cli("run", "--format", "table", "-c", script).out == "n\n-\n(0 rows)\n"


def test_standard_input_and_output_are_a_dash():
    script = "STORE (FILTER (LOAD '-' USING csv()) BY n > 1) INTO '-' USING csv();"
    assert run_cli("run", "-c", script, stdin="n\n1\n2\n")[:2] == (0, "n\n2\n")


def test_describe_explain_and_illustrate_print_in_their_turn():
    script = (
        "a = VALUES (1), (2) AS (n); DESCRIBE a; b = FILTER a BY n > 1; ILLUSTRATE b; EXPLAIN b;"
    )
    out = run_cli("run", "-c", script).out
    assert out.index("n: long") < out.index("a:\nn\n-\n") < out.index("b:\n") < out.index("Jobs:")


def test_nothing_that_a_user_wrote_commands_the_terminal():
    title = "\x1b]0;title\x07\x9b"
    write({"a.csv": f"{title},k\n{title},{title}\n{title},{title}\n"})
    script = (
        "a = LOAD 'a.csv'; DESCRIBE a; DUMP (GROUP a BY k); cat a.csv\n"
        "STORE a INTO '-' USING csv(); STORE a INTO '\\u001b[2J.csv';"
    )
    code, sent = on_a_terminal("run", "-c", script)
    assert code == 0, sent
    assert "(1 row)" in sent
    assert sent.count(r"\x1b]0;title\x07\x9b") > 10
    assert "\x1b]" not in sent and "\x1b[2J" not in sent and "\x9b" not in sent


def test_an_error_spells_out_controls():
    result = run_cli("run", "-c", "DUMP (LOAD '\\u001b[2J.csv' AS (n: int));")
    assert "\x1b" not in result.err
    assert r"\x1b[2J.csv" in result.err


def test_a_slow_run_draws_bars_and_clears_them_before_its_rows():
    write({"slow.py": "import time\ndef slow(n: int) -> int:\n    time.sleep(2)\n    return n\n"})
    script = "REGISTER 'slow.py'; DUMP (FOREACH (VALUES (7) AS (n)) GENERATE slow(n) AS n);"
    code, sent = on_a_terminal("run", "-c", script)
    bars, _, rest = sent.rpartition("\x1b[2K")
    assert (code, "job 1 map" in bars, "0/1 tasks" in bars) == (0, True, True)
    assert rest.startswith("n\n-\n7\n(1 row)\n")


@pytest.mark.parametrize(
    ("statement", "unbuffered"), [("DUMP a;", ""), ("STORE a INTO '-' USING csv();", "1")]
)
def test_a_closed_pipe_ends_the_run_in_silence(statement, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    write({"a.txt": "a line of text\n" * 100_000})
    command = [*COMMAND, "run", "-c", f"a = LOAD 'a.txt'; {statement}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"line\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_full_disk_under_standard_output_is_an_error():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, "run", "-qc", ROWS], stdout=full, stderr=subprocess.PIPE)
    message = b"error: cannot write to standard output: No space left on device\n"
    assert (done.returncode, done.stderr) == (1, message)


def test_a_small_run_imports_neither_rich_nor_networkx():
    write({"a.txt": "a b\nb\n"})
    script = "DUMP (FOREACH (GROUP (LOAD 'a.txt') BY line) GENERATE group, COUNT($1));"
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*COMMAND, "run", "-c", script], env=environment, capture_output=True)
    imported = {line.split()[-1].partition(b".")[0] for line in done.stderr.splitlines()}
    assert (done.returncode, b"polars" in imported) == (0, True)
    assert not imported & {b"rich", b"networkx", b"pandas", b"pyarrow", b"fsspec"}
