"""SQLite, and a real PostgreSQL on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from datetime import UTC, date, datetime
from decimal import Decimal
from glob import glob
from pathlib import Path

import pytest

import mrflow
from tests.support.scripts import rejection, rows, run, run_cli, write

PASSWORD = "s3cret-word"


def test_the_columns_of_sqlite_may_mix_kinds(folder):
    with sqlite3.connect("a.db") as connection:
        connection.execute('CREATE TABLE "my t" (n INTEGER, x, late TEXT, day DATE)')
        given = [(n, n, None, "2024-01-02") for n in range(30_000)] + [(-1, 0.5, "z", None)]
        connection.executemany('INSERT INTO "my t" VALUES (?, ?, ?, ?)', given)
    assert rows("a = LOAD 'a.db';") == given
    script = (
        "a = LOAD 'a.db' USING sqlite(query='SELECT day FROM \"my t\" LIMIT 1;') AS (day: date);"
    )
    assert rows(script) == [(date(2024, 1, 2),)]
    assert rows("a = LOAD 'a.db'; b = FOREACH (GROUP a ALL) GENERATE COUNT(a);") == [(30_001,)]
    assert "no such table" in rejection("a = LOAD 'a.db' USING sqlite('t');").message
    assert "no database" in rejection("a = LOAD 'b.db';").message and not os.path.exists("b.db")


@pytest.fixture(scope="module")
def server():
    initdb = shutil.which("initdb") or max(glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if initdb is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    programs, user = Path(initdb).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as home, socket.socket() as probe:
        write({f"{home}/password": PASSWORD})
        if user:  # The server refuses to run as root.
            shutil.chown(home, user)
            shutil.chown(f"{home}/password", user)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()

        def call(program, *arguments):
            command = [programs / program, "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb",
            "-N",
            "-U",
            "ann",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            f"--pwfile={home}/password",
        )
        options = f"-h 127.0.0.1 -p {port} -k {home} -F"
        call("pg_ctl", "start", "-w", "-l", f"{home}/log", "-o", options)
        try:
            yield f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, folder):
    address = "a.db" if request.param == "sqlite" else request.getfixturevalue("server")
    return f"'{address}' USING {request.param}('t; {folder.name}')"


def test_a_table_is_made_added_to_and_replaced(database):
    def store(n, mode="", **options):
        run(f"STORE a INTO {database} {mode};", inputs={"a": [{"n": n, 'a "b': "x'"}]}, **options)
        return [n for n, text in rows(f"a = LOAD {database};") if text == "x'"]

    assert store(1) == [1]
    with pytest.raises(mrflow.RunError, match="exists already"):
        store(2)
    assert store(2, "APPEND") == [1, 2]
    assert store(3, "OVERWRITE") == [3]
    assert store(4, overwrite=True) == [4]
    with pytest.raises(mrflow.RunError):
        run(f"a = VALUES (1) AS (other); STORE a INTO {database} OVERWRITE;")
    assert len(rows(f"a = LOAD {database};")) == 1


def test_the_types_of_postgres(server):
    values = {
        "1::int2": 1,
        "1.50::numeric(6, 2)": Decimal("1.50"),
        "DATE '2024-01-02'": date(2024, 1, 2),
        "TIMESTAMPTZ '2024-01-02 03:00+02'": datetime(2024, 1, 2, 1, tzinfo=UTC),
        "ARRAY[1, 2]": [1, 2],
        "'10.0.0.0/8'::cidr": "10.0.0.0/8",
        "INTERVAL '1 mon'": "1 mon",
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "'[1]'::jsonb": "[1]",
        "NULL::text": None,
    }
    query = "SELECT " + ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(values))
    script = f"a = LOAD '{server}' USING postgres(query='$query');"
    assert rows(script, params={"query": query}) == [tuple(values.values())]


@pytest.mark.parametrize("given", ["in the script", "as a parameter", "in the query string"])
@pytest.mark.parametrize("fault", [None, "password", "query", "row"])
def test_a_password_reaches_no_log(server, folder, monkeypatch, given, fault):
    monkeypatch.setenv("MRFLOW_HOME", str(folder / "kept" / "home"))
    url = server.replace(PASSWORD, PASSWORD + "x") if fault == "password" else server
    if given == "in the query string":
        url = (
            server.replace(f":{PASSWORD}", "")
            + f"?password={PASSWORD}"
            + "x" * (fault == "password")
        )
    query = {"query": "SELECT nothing", "row": "SELECT chr(120) AS n"}.get(fault, "SELECT 1 AS n")
    address = "$url" if given == "as a parameter" else url
    load = f"a = LOAD '{address}' USING postgres(query='{query}') AS (n: long);"
    write({"s.mrf": f"{load} DUMP a;", "kept/x": ""})
    flags = ["--stats", "kept/stats.json", "--report", "kept/page.html", "--work-dir", "kept/work"]
    done = run_cli("run", "s.mrf", "-p", f"url={url}", "--workers", "0", *flags)
    explained = run_cli("explain", "s.mrf", "-p", f"url={url}")
    assert (done.code == 0) == (fault is None), done.err
    kept = b"".join(path.read_bytes() for path in Path("kept").rglob("*") if path.is_file())
    assert PASSWORD not in done.out + done.err + explained.out + explained.err
    assert PASSWORD.encode() not in kept


def test_a_table_that_the_script_is_yet_to_store(folder):
    script = "STORE (VALUES (1) AS (n)) INTO 'a.db' USING sqlite('t'); DUMP (LOAD 'a.db');"
    assert "before the STORE above has run" in str(rejection(script))
