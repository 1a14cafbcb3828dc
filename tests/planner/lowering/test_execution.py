"""Statements with effects, and the order in which they take them."""

import os
from pathlib import Path

import pytest

import mrflow
from mrflow.grammar.parser import parse
from mrflow.grammar.source import Source
from mrflow.planner.lowering import lower
from tests.support.scripts import rows, run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")

A = "a = VALUES (2, 'x'), (1, 'y') AS (n, s);\n"


def steps(script, pig=False):
    """Each action's kind, with the number of outputs for one that computes."""
    actions = lower(parse(Source(A + script), pig=pig), pig=pig).actions
    return " ".join(type(a).__name__ + str(len(getattr(a, "outputs", "")) or "") for a in actions)


def printed(script, *flags):
    result = run_cli("run", "--quiet", *flags, "-c", script)
    assert result.code == 0, result.err
    return result.out


def failure(script):
    result = run_cli("run", "--quiet", "-c", script)
    assert result.code == 1, result.err
    return result.err


def test_outputs_are_computed_together():
    script = "STORE a INTO 'x'; DUMP a; DESCRIBE a; STORE a INTO 'y'; DUMP a;"
    assert steps(script) == "Compute4 Dump Describe Dump"


def test_in_pig_a_dump_runs_the_pending_stores_first():
    script = "STORE a INTO 'x'; STORE a INTO 'y'; DUMP a; STORE a INTO 'z';"
    assert steps(script, pig=True) == "Compute2 Compute1 Dump Compute1"


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ("ls\n", "Compute1 FileCommand Compute1"),
        ("sh true\n", "Compute1 Shell Compute1"),
        ("exec\n", "Compute1 Compute1"),
        ("b = LOAD 'x/part-*';", "Compute1 Compute1"),
        ("b = LOAD '{w,x}';", "Compute1 Compute1"),
        ("b = LOAD 'xx.csv' AS (n: long);", "Compute2"),
    ],
)
def test_what_runs_the_pending_stores(between, expected):
    assert steps(f"STORE a INTO 'x';\n{between} STORE a INTO 'y';") == expected


@pytest.mark.parametrize(
    "target",
    ["'t.csv'", "'t.jsonl'", "'t'", "'t' USING csv(delimiter=';')", "'t' PARTITIONED BY s"],
)
def test_a_load_reads_what_an_earlier_store_writes(target):
    script = f"{A} STORE a INTO {target}; b = LOAD {target.split()[0]};"
    assert rows(f"{script} ORDER (FOREACH b GENERATE n + 1 AS m, s) BY m;") == [(2, "y"), (3, "x")]


def test_a_target_that_exists_is_refused_before_any_work():
    write({"old.csv": "kept"})
    assert "old.csv" in run_cli("run", "-c", f"{A} mkdir made\nSTORE a INTO 'old.csv';").err
    assert os.listdir() == ["old.csv"]


def test_a_target_may_be_removed_and_stored_again():
    write({"t.csv": "old"})
    run(f"{A} rmf t.csv\nSTORE a INTO 't.csv';\nrm t.csv\nSTORE (LIMIT a 1) INTO 't.csv';")
    assert Path("t.csv").read_text() == "n,s\n2,x\n"


@pytest.mark.parametrize("verb", ["check", "explain"])
def test_only_run_has_effects(verb):
    write({"kept": ""})
    script = f"{A} rmf kept\nsh touch made\nb = STREAM a THROUGH `touch made`; STORE b INTO 'x';"
    assert run_cli(verb, "-c", script).code == 0
    assert os.listdir() == ["kept"]


def test_file_commands(folder):
    write({"in/1.txt": "one\n", "in/2.txt": "two\n", "in/_SUCCESS": "no"})
    script = """
        mkdir work
        cp in work
        cd work
        mv in/2.txt in/0.txt
        fs -getmerge in all.txt
        cat all.txt
        fs -rm -r -skipTrash i?
        ls
        sh cat all.txt
        lines = LOAD 'all.txt';
        STORE lines INTO 'copy.txt';
        pwd
    """
    work = folder / "work"
    assert printed(script) == f"two\none\n{work}/all.txt\t8\ntwo\none\n{work}\n"
    assert (work / "copy.txt").read_text() == "two\none\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("rm absent", "there is no file or folder 'absent'"),
        ("fs -rm in", "add -r"),
        ("rmf ./", "holds the current folder"),
        ("cp in/a in/b", "exists already"),
        ("mv in in/deeper", "into itself"),
        ("cd in/a", "there is no folder"),
        ("mkdir in/a/b", "Not a directory"),
        ("sh exit 4", "status 4"),
    ],
)
def test_a_command_that_fails_names_its_line_and_loses_nothing(command, cause):
    files = {"in/a": "a", "in/b": "b"}
    write(files)
    message = failure(f"\n{command}\nrmf in")
    assert ":2: " in message and cause in message
    assert {name: Path(name).read_text() for name in files} == files


def test_run_shares_aliases_and_exec_does_not():
    write({"inner.mrf": "a = VALUES ($v) AS (n);"})
    assert rows(f"{A} run -param v=7 inner.mrf\nb = a;") == [(7,)]
    assert rows(f"{A} exec -param v=7 inner.mrf\n") == [(2, "x"), (1, "y")]


def test_describe():
    script = f"{A} g = GROUP a BY s; DESCRIBE g;"
    assert printed(script) == "g: (group: string, a: {(n: long, s: string)})\n"


def test_illustrate_shows_each_step_on_the_way():
    shown = printed(f"{A} aside = a; unused = LIMIT a 1; big = FILTER a BY n > 1; ILLUSTRATE big;")
    assert shown.count("x") == 2 and shown.count("y") == 1 and "unused" not in shown


def test_a_failed_assertion_is_a_bad_record():
    script = f"{A} ASSERT a BY n > 1, 'too small'; b = a;"
    with pytest.raises(mrflow.Error, match="Assertion violated: too small"):
        rows(script)
    result = run(script, outputs=["b"], max_bad_records=1)
    assert result["b"].rows() == [(2, "x")]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("ASSERT t BY value > 1;", [("x", 2)]),
        ("ASSERT @ BY value > 1;", [("x", 2)]),
        ("ASSERT t BY value > 1; ASSERT t BY value > 1;", [("x", 2)]),
        ("REPEAT 3 { REPEAT 2 { ASSERT t BY value > 1; } }", [("x", 2)]),
        (
            "i = VALUES (0) AS (n);"
            " REPEAT 2 { ASSERT t BY value > i.n; i = FOREACH i GENERATE n + 1 AS n; }",
            [("x", 2)],
        ),
        ("ASSERT t BY value > 1; FOREACH a { EMIT t[s] <- n; }", [("x", 4), ("y", 2)]),
    ],
)
@pytest.mark.parametrize("output", ["t", "copy"])
def test_a_table_loses_the_rows_that_fail_an_assertion(statements, expected, output):
    script = f"{A} TABLE t: sum[s]; FOREACH a {{ EMIT t[s] <- n; }} {statements} copy = t;"
    result = run(script, outputs=[output], max_bad_records=9)
    assert sorted(result[output].rows()) == expected
    assert result.bad_records == 1


def test_an_assertion_is_tested_even_if_no_output_reads_its_rows():
    message = failure(f"{A} b = a; ASSERT a BY n > 1; STORE b INTO 'b.csv';")
    assert "Assertion violated: n > 1" in message
    assert not Path("b.csv").exists()


def test_a_scalar_with_several_rows_fails():
    assert "more than one row" in failure(f"{A} b = FILTER a BY a.n > 1; DUMP b;")


def test_stream_gives_lines_or_the_stated_fields():
    assert rows(f"{A} STREAM a THROUGH `sort`;") == [("1\ty",), ("2\tx",)]
    assert rows(f"{A} STREAM a THROUGH `tr x '\"'` AS (n: long, s);") == [(2, '"'), (1, "y")]


def test_a_shipped_file_is_found_by_its_name_and_by_its_path():
    write({"data/extra.txt": "more\n"})
    define = "DEFINE both `cat extra.txt data/extra.txt` SHIP('data/extra.txt');"
    assert rows(f"{A} {define} STREAM a THROUGH both;") == [("more",), ("more",)]


def test_stream_in_workers():
    write({"numbers.txt": "".join(f"{n}\n" for n in range(50_000))})
    script = """
        doubled = STREAM (LOAD 'numbers.txt') THROUGH `sed p` AS (n: long);
        FOREACH (GROUP doubled ALL) GENERATE COUNT(doubled), SUM(doubled.n);"""
    assert rows(script, workers=1, split_size="100KB") == [(100_000, 50_000 * 49_999)]


def test_stream_through_a_defined_command():
    write({"bin/up": "#!/bin/sh\ntr a-z A-Z < from > to\n"})
    os.chmod("bin/up", 0o755)
    script = f"""{A}
        DEFINE up `up` SHIP('bin/up') INPUT('from' USING PigStreaming(',')) OUTPUT('to');
        STREAM a THROUGH up;"""
    assert rows(script) == [("2,X",), ("1,Y",)]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("`echo no luck >&2; exit 3`", "ended with status 3\n  no luck"),
        ("`echo 1; echo x` AS (n: long)", "at the output of `echo 1; echo x`"),
    ],
)
def test_a_stream_that_fails(command, cause):
    assert cause in failure(f"{A} b = STREAM a THROUGH {command}; DUMP b;")


def test_default_parallel_sets_the_number_of_parts():
    run(f"SET default_parallel 3;\n{A} d = DISTINCT a; STORE d INTO 'parts';", pig=True)
    assert len(list(Path("parts").glob("part-*"))) == 3


def test_partition_by_chooses_the_part():
    run(f"""{A} g = GROUP a BY n PARTITION BY group + 1 PARALLEL 2;
        STORE (FOREACH g GENERATE group) INTO 'parts' USING text();""")
    assert [part.read_text() for part in sorted(Path("parts").glob("part-*"))] == ["1\n", "2\n"]


def test_a_folder_that_rmdir_removes_can_be_a_target(folder):
    (folder / "out").mkdir()
    printed("fs -rmdir out\nSTORE (VALUES (1)) INTO 'out';")
    assert (folder / "out" / "_SUCCESS").exists()
