"""What the command line accepts, and the exit code of each way that it can end."""

import subprocess
from pathlib import Path

import pytest

from mrflow.options import read_options
from tests.support.scripts import COMMAND, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")

ECHO = "DUMP (VALUES ('$a') AS (a));"


def test_a_script_is_a_file_or_text_and_data_alone_goes_to_stdout():
    write({"echo.mrf": "\ufeff" + ECHO + "\r\n"})
    for arguments in (["run", "echo.mrf"], ["run", "-c", f"-- A comment.\n{ECHO}"], ["echo.mrf"]):
        result = run_cli(*arguments, "-p", "a=x=1")
        assert (result.code, result.out) == (0, "a\nx=1\n")


@pytest.mark.parametrize(
    "arguments",
    [
        "run -x local -param a='v' job.pig",
        "-x local -f job.pig -param a=v",
        "run -param_file values -file job.pig",
        "run -m other -p a=v job.pig",
        "run --pig -p a=v job.txt",
    ],
)
def test_flags_of_pig(arguments):
    write({"job.pig": ECHO, "job.txt": ECHO, "values": "a = v\n", "other": "a = other\n"})
    assert run_cli(*arguments.split())[:2] == (0, "(v)\n")


def test_the_quotes_in_a_parameter_stay():
    assert run_cli("run", "--pig", "-e", ECHO, "-p", "a='\\v'").out == "('\\v')\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "name a command"),
        ("runn", "No such command"),
        ("run", "name one script"),
        ("run a.mrf -c x", "name one script"),
        ("run absent.mrf", "cannot read `absent.mrf`: No such file"),
        ("run .", "Is a directory"),
        ("run a.mrf --worker 2", "--workers"),
        ("run a.mrf --workers -1", "--workers takes a whole number"),
        ("run a.mrf --memory lots", "--memory takes a size"),
        ("run a.mrf --split-size 0B", "--split-size takes a size"),
        ("run a.mrf --task-timeout nan", "--task-timeout takes a number"),
        ("run a.mrf --format xml", "one of table, csv, jsonl"),
        ("run a.mrf --without prune", "there is no rule `prune`"),
        ("run a.mrf -p a", "NAME=VALUE"),
        ("run a.mrf -x mapreduce", "no mode `mapreduce`"),
        ("run a.mrf --stats a.mrf", "would replace the script"),
        ("run a.mrf --stats .", "is a folder"),
        ("explain a.mrf --format csv", "is not one of"),
    ],
)
def test_misuse(arguments, words):
    write({"a.mrf": "DUMP (VALUES (1));"})
    result = run_cli(*arguments.split())
    assert (result.code, result.out) == (2, "")
    assert words in result.err


@pytest.mark.parametrize(
    ("text", "size"), [("1B", 1), ("17", 17), ("32MB", 32e6), ("1.5 gb", 1.5e9), ("2GiB", 2**31)]
)
def test_sizes(text, size):
    assert read_options({"memory": text}).memory == size


@pytest.mark.parametrize("command", ["run", "check", "explain"])
def test_a_rejected_script_shows_the_line_a_caret_and_a_hint(command):
    write({"a.mrf": "hits = VALUES ('/') AS (url);\nDUMP (ORDER hits BY urll);\n"})
    result = run_cli(command, "a.mrf")
    assert (result.code, result.out) == (3, "")
    place, line, carets, hint = result.err.splitlines()
    assert place.startswith("a.mrf:2:21: error[")
    assert line[carets.index("^") :] == "urll);"
    assert hint == "  hint: did you mean `url`?"


def test_a_script_in_another_encoding_is_rejected():
    write({"a.mrf": "DUMP a;".encode("utf-16")})
    result = run_cli("run", "a.mrf")
    assert result.code == 3
    assert "utf-8" in result.err.lower()


def test_a_failed_run_names_the_record_and_leaves_no_output():
    write({"n.csv": "n\n1\nx\n"})
    result = run_cli("run", "-c", "STORE (LOAD 'n.csv' AS (n: int)) INTO 'out.csv';")
    assert (result.code, result.out) == (1, "")
    assert "n.csv, line 3" in result.err
    assert [path.name for path in Path().iterdir()] == ["n.csv"]


@pytest.mark.parametrize("handler", ["finally: pass", "except: return 0"])
def test_an_interrupt_leaves_no_output(handler):
    body = f"    try: signal.raise_signal(signal.SIGINT)\n    {handler}\n"
    write({"u.py": f"import signal\ndef f(n: int) -> int:\n{body}"})
    script = "REGISTER 'u.py'; STORE (FOREACH (VALUES (1)) GENERATE f($0)) INTO 'out.csv';"
    assert run_cli("run", "--workers", 0, "-c", script) == (130, "", "interrupted\n")
    assert not Path("out.csv").exists()


def test_an_existing_target_is_refused_before_any_work():
    write({"out.csv": "old"})
    script = "a = VALUES (1) AS (n); DUMP a; mkdir ran\nSTORE a INTO 'out.csv';"
    result = run_cli("run", "-c", script)
    assert (result.code != 0, result.out, Path("ran").exists()) == (True, "", False)
    assert "--overwrite" in result.err
    assert run_cli("run", "--overwrite", "-c", script).code == 0
    assert Path("out.csv").read_text() == "n\n1\n"


@pytest.mark.parametrize("command", ["check", "explain"])
def test_only_run_has_effects(command):
    write({"keep": "", "in.csv": "n\n1\n"})
    script = (
        "%declare x `touch ticked`\nsh touch ran\nrmf keep\n"
        "STORE (STREAM (LOAD 'in.csv') THROUGH `touch streamed` AS (n: int)) INTO 'out.csv';"
    )
    assert run_cli(command, "-c", script).code == 0
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "keep"]


def test_check_needs_no_input_whose_schema_is_stated():
    result = run_cli("check", "-c", "DUMP (LOAD 'absent.csv' AS (n: int));")
    assert result == (0, "", "<script>: no errors\n")


def test_help_and_version():
    assert "--max-bad-records" in run_cli("run", "--help").out
    assert run_cli("--version")[:2] == (0, "mrflow 0.2.0\n")


@pytest.mark.parametrize("option", ["--stats", "--report", "--bad-records"])
@pytest.mark.parametrize("name", ["./kept.csv", "made.csv"])
def test_a_file_about_the_run_does_not_replace_its_data(option, name):
    write({"kept.csv": "n\n1\n"})
    result = run_cli("run", "-c", "STORE (LOAD 'kept.csv') INTO 'made.csv';", option, name)
    assert (result.code, f"{option} would replace `{name}`" in result.err) == (2, True)
    assert (Path("kept.csv").read_text(), Path("made.csv").exists()) == ("n\n1\n", False)


def test_a_run_needs_no_standard_streams():
    command = [*COMMAND, "run", "-c", "STORE (VALUES (1)) INTO 'made.csv';"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=True)
    assert Path("made.csv").read_text().endswith("\n1\n")
