"""Who may see the live page, and the commands and options around reports."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from mrflow.status.server import StatusServer
from tests.support.scripts import run_cli, write

pytestmark = pytest.mark.usefixtures("folder", "state")

SCRIPT = "DUMP (DISTINCT (VALUES (1) AS (n)));"


@pytest.fixture(scope="module")
def server():
    with StatusServer() as started:
        yield started


def answer(server, hosts, path="/", method="GET"):
    with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
        connection.putrequest(method, f"/{server.secret}{path}", skip_host=True)
        for host in hosts:
            connection.putheader("Host", host)
        connection.endheaders()
        response = connection.getresponse()
        return response.status, b'id="film"' in response.read()


def film_in(html):
    return json.loads(re.search('id="film".*?>(.*?)</script>', html)[1])


@pytest.mark.parametrize("host", ["127.0.0.1:4040", "localhost:8000", "LOCALHOST", "[::1]:1"])
def test_loopback_is_served_on_any_port_of_a_tunnel(server, host):
    assert answer(server, [host]) == (200, True)


@pytest.mark.parametrize("path", ["/", "/film.json"])
@pytest.mark.parametrize(
    "hosts",
    [[], [""], ["a.test"], ["localhost.a.test"], ["127.0.0.1.a.test:80"], ["localhost", "a.test"]],
)
def test_a_foreign_host_is_refused(server, hosts, path):
    assert answer(server, hosts, path) == (403, False)


def test_nothing_else_is_served_and_nothing_is_taken(server):
    assert answer(server, ["localhost"], "/../page.py") == (404, False)
    assert answer(server, ["localhost"], method="POST") == (501, False)


def test_the_server_ends_with_the_run():
    result = run_cli("run", "-c", SCRIPT, "--ui")
    assert (result.code, result.out) == (0, "n\n1\n")
    with pytest.raises(ConnectionRefusedError):
        HTTPConnection(re.search(r"127\.0\.0\.1:\d+", result.err)[0]).connect()


def test_report_takes_the_latest_run_or_a_named_one():
    assert run_cli("report").code == 2
    run_cli("run", "-c", SCRIPT, "--report", "first.html")
    run_cli("run", "-c", "DUMP (LOAD 'missing.csv' AS (n: int));")
    first = film_in(Path("first.html").read_text())
    assert "missing.csv" in film_in(run_cli("report").out)["error"]
    again = film_in(run_cli("report", first["run"][-8:]).out)
    assert (again["run"], again["status"]) == (first["run"], "succeeded")
    assert again["jobs"] == first["jobs"]
    assert "there is no run zzz" in run_cli("report", "zzz").err


def test_a_resumed_run_starts_with_the_tasks_that_it_reuses():
    write({"0.csv": "n\n1\n", "1.csv": "n\n2\n", "f.py": FAILS_ONCE})
    script = "REGISTER 'f.py'; DUMP (FOREACH (LOAD '*.csv') GENERATE f(n));"
    flags = ("run", "-c", script, "--split-size", "100B", "--workers", "0", "--report", "run.html")
    assert run_cli(*flags).code == 1
    write({"mended": ""})
    assert run_cli(*flags, "--resume", "--ui").code == 0
    film = film_in(Path("run.html").read_text())
    (stage,) = film["stages"]
    assert [time > 0 for time, *_ in stage["done"]] == [False, True]
    assert (len(film["attempts"]), film["error"]) == (1, None)


FAILS_ONCE = """import os
def f(n: int) -> int:
    assert n == 1 or os.path.exists("mended")
    return n
"""


def test_a_report_that_cannot_be_written_is_refused_before_the_run():
    result = run_cli("run", "-c", SCRIPT, "--report", ".")
    assert (result.code, result.out) == (2, "")
    assert "--report takes a file" in result.err
