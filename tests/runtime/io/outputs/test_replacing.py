"""A STORE removes only what the user plainly meant, and adds to a target only what suits it."""

import gzip
import os
import resource
import subprocess
from pathlib import Path

import pytest

import mrflow
from tests.support.scripts import COMMAND, rejection, rows, run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")
A = "a = VALUES (1, 'x') AS (n, day);"


@pytest.mark.parametrize("name", ["thesis.tex", ".git/HEAD", "2024-01-01/part-00000", "k=1/notes"])
def test_a_folder_with_other_files_is_refused(name):
    write({f"data/{name}": "mine", "data/part-00000.csv": "n\n1\n"})
    with pytest.raises(mrflow.RunError, match="which no STORE has written"):
        run(f"{A} STORE a INTO 'data/$day';", params={"day": ""}, overwrite=True)
    assert Path("data", name).read_text() == "mine"


def test_what_pig_and_spark_write_is_replaced():
    names = ["_SUCCESS", "._SUCCESS.crc", "part-r-00000", "part-00000-1a-c000.snappy.parquet"]
    write(dict.fromkeys((f"out/{name}" for name in [*names, "_temporary/0/x"]), ""))
    run(f"{A} STORE a INTO 'out';", overwrite=True)
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-00000.parquet"]


def test_a_file_is_not_replaced_by_a_folder():
    write({"notes": "mine"})
    with pytest.raises(mrflow.RunError, match="is a file"):
        run(f"{A} STORE a INTO 'notes';", overwrite=True)


def test_partitions_are_dropped_only_if_the_script_says_so(state):
    run("a = VALUES (7, 'old'), (8, 'x') AS (n, day); STORE a INTO 'hits' PARTITIONED BY day;")
    script = f"{A} STORE a INTO 'hits' PARTITIONED BY day"
    write({"job.mrf": script + ";"})
    with pytest.raises(mrflow.Error, match="does not write: day=old"):
        run(Path("job.mrf"), overwrite=True)
    write({"job.mrf": script + " OVERWRITE PARTITIONS;"})
    assert run(Path("job.mrf"), resume=True).stats["tasks"]["reused"] == 1
    assert sorted(rows("a = LOAD 'hits';")) == [(1, "x"), (7, "old")]


def test_skipped_records_are_not_lost_with_their_file():
    write({"a.csv": "n\n1\nx\n"})
    script = "a = LOAD 'a.csv' AS (n: long); STORE a INTO 'a.csv';"
    with pytest.raises(mrflow.RunError, match="skipped records would be lost"):
        run(script, overwrite=True, max_bad_records=1)
    assert Path("a.csv").read_text() == "n\n1\nx\n"
    run(script, overwrite=True, max_bad_records=1, bad_records="bad.jsonl")
    assert Path("a.csv").read_text() == "n\n1\n" and '"x"' in Path("bad.jsonl").read_text()


@pytest.mark.parametrize("name", ["job.mrf", "data.csv"])
def test_a_report_replaces_neither_a_script_nor_data(name, state):
    write({"job.mrf": f"{A} DUMP a;", "data.csv": "n\n1\n"})
    run_cli("run", "job.mrf")
    before = Path(name).read_text()
    assert run_cli("report", "-o", name).code == 2 and Path(name).read_text() == before


def test_a_folder_keeps_its_mode():
    run(f"{A} STORE a INTO 'out';")
    os.chmod("out", 0o700)
    run(f"{A} STORE a INTO 'out';", overwrite=True)
    assert os.stat("out").st_mode & 0o777 == 0o700


def test_a_name_of_another_format_is_refused():
    assert "does not write the format" in rejection(f"{A} STORE a INTO 'o.orc';").message


def test_a_full_disk_is_blamed_on_the_file_of_bad_records():
    write({"a.csv": "n\nx\n"})
    with pytest.raises(mrflow.Error, match="no room to write /dev/full"):
        rows("a = LOAD 'a.csv' AS (n: long);", max_bad_records=1, bad_records="/dev/full")


def test_more_targets_than_the_soft_limit_of_open_files():
    write({"job.mrf": A + "".join(f"STORE a INTO 'o/{n}.csv';\n" for n in range(80))})

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 4096))

    subprocess.run([*COMMAND, "run", "-q", "job.mrf"], preexec_fn=limit, check=True)
    assert len(os.listdir("o")) == 80


def test_a_dump_to_a_closed_output_fails():
    command = [*COMMAND, "run", "-c", f"{A} DUMP a;"]
    done = subprocess.run(command, preexec_fn=lambda: os.close(1), stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"standard output" in done.stderr


def test_a_load_above_a_stored_partition_has_its_key():
    run("a = VALUES (1, DATE '2024-03-02') AS (n, day); STORE a INTO 'tbl' PARTITIONED BY day;")
    script = "b = VALUES (2) AS (n); STORE b INTO 'tbl/day=2024-03-03'; c = LOAD 'tbl';"
    assert rows(script) == rows("c = LOAD 'tbl';") and len(rows("c = LOAD 'tbl';")[1]) == 2


def test_a_load_inside_a_stored_folder_lacks_the_key_that_it_spells():
    assert rows(f"{A} STORE a INTO 't' PARTITIONED BY day; b = LOAD 't/day=x';") == [(1,)]


@pytest.mark.parametrize("target", ["o.csv", "o.jsonl.gz", "o", "memory://append/o.csv"])
def test_appending(target):
    for n in range(3):
        run(f"a = VALUES ({n}) AS (n); STORE a INTO '{target}' APPEND;")
    assert rows(f"a = LOAD '{target}';") == [(0,), (1,), (2,)]


@pytest.mark.parametrize("name", ["o.csv", "o.csv.gz"])
def test_appending_to_a_file_without_a_last_line_break(name):
    write({name: (gzip.compress if name.endswith("z") else bytes)(b"n,day\n0,w")})
    run(f"{A} STORE a INTO '{name}' APPEND;")
    assert rows(f"a = LOAD '{name}';") == [(0, "w"), (1, "x")]


@pytest.mark.parametrize("target", ["'o'", "'o' USING csv()"])
def test_appended_rows_may_have_a_new_column(target):
    run(f"a = VALUES (0) AS (n); STORE a INTO {target};")
    run(f"{A} STORE a INTO {target} APPEND;")
    assert rows("a = LOAD 'o';") == [(0, None), (1, "x")]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("'o.csv'", "(FOREACH a GENERATE day, n) INTO 'o.csv'", "has the header"),
        ("'o'", "(FOREACH a GENERATE n) INTO 'o'", "which the new rows lack"),
        ("'o'", "(FOREACH a GENERATE 0.5 AS n, day) INTO 'o'", "has `n` as long"),
        ("'o'", "a INTO 'o' USING csv()", "no .csv files"),
        ("'o'", "a INTO 'o' PARTITIONED BY day", "is not partitioned"),
        ("'o.parquet'", "a INTO 'o.parquet'", "cannot be added"),
    ],
)
def test_rows_that_do_not_suit_the_target_are_refused(first, second, message):
    run(f"{A} STORE a INTO {first};")
    with pytest.raises(mrflow.Error, match=message):
        run(f"{A} STORE {second} APPEND;")
