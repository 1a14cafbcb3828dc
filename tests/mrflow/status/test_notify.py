"""Mail and webhooks reach real servers on loopback, and their URLs reach nothing else."""

import json
import logging
import socket
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller

import mrflow
from tests.support.scripts import run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder", "state")

SCRIPT = "STORE (VALUES (1), (2) AS (n)) INTO 'out.csv';"
SECRET = "s3cr3t"


@pytest.fixture
def mailbox():
    """The URL of an SMTP server, and the mail that it has taken."""
    mail = []

    class Keeper:
        async def handle_DATA(self, server, session, envelope):
            mail.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(Keeper(), "127.0.0.1", port, server_hostname="localhost", ready_timeout=60)
    server.start()
    yield f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&from=mrflow@a.test&to=ada@a.test", mail
    server.stop()


@pytest.fixture
def webhook():
    """The address of a server that fails for paths under /down, and what it has been sent."""
    posts = []

    class Keeper(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if self.path.startswith("/down") else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Keeper) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", posts
        server.shutdown()


def test_mail_arrives_when_a_run_succeeds(mailbox):
    url, mail = mailbox
    write({"job.mrf": SCRIPT})
    result = run_cli("run", "job.mrf", "--notify", url, "-q")
    assert (result.code, result.err) == (0, "")
    (message,) = mail
    assert (message["To"], message["Subject"]) == ("ada@a.test", "mrflow: job.mrf succeeded")
    assert "stored 2 rows in out.csv" in message.get_body(("plain",)).get_content()


def test_the_error_of_a_failed_run_and_the_name_of_its_script_stay_text(mailbox):
    url, mail = mailbox
    name = "a\nBcc: eve@a.test\n.mrf"
    write({"a.csv": "n\n<img/src=x>\x1b[2J\n", name: "DUMP (LOAD 'a.csv' AS (n: int));"})
    assert run_cli("run", name, "--notify", f"{url}&format=html").code == 1
    (message,) = mail
    assert message["Subject"].endswith(".mrf failed")
    assert "Bcc" not in message
    html = message.get_body(("html",)).get_content()
    assert "&lt;img/src=x&gt;" in html
    assert "<img" not in html
    assert "\x1b" not in html


def test_a_webhook_hears_of_a_rejected_script(webhook):
    address, posts = webhook
    with pytest.raises(mrflow.ScriptError):
        run("DUMP nothing;", notify=f"json://{address}/hook")
    (post,) = posts
    assert (post["type"], post["title"]) == ("failure", "mrflow: <script> failed")
    assert "there is no relation `nothing`" in post["message"]


def test_a_failed_notification_fails_neither_the_run_nor_the_next_one_and_leaks_nothing(
    webhook, state, caplog
):
    address, posts = webhook
    caplog.set_level(logging.DEBUG)
    urls = [
        f"json://ada:{SECRET}@{address}/{path}/{SECRET}?+Key={SECRET}" for path in ("down", "up")
    ]
    flags = ("--notify", urls[0], "--notify", urls[1], "--stats", "s.json", "--report", "r.html")
    result = run_cli("run", "-c", SCRIPT, *flags)
    assert (result.code, [post["type"] for post in posts]) == (0, ["success"] * 2)
    assert result.err.count("got no message") == result.err.count("URL 1 of 2 got no") == 1
    files = [path.read_text() for path in (*Path().iterdir(), *state.rglob("*.jsonl"))]
    assert len(files) == 4
    assert SECRET not in "".join([result.out, result.err, caplog.text, str(posts), *files])
    assert logging.getLogger().isEnabledFor(logging.DEBUG)


@pytest.mark.parametrize("url", [f"nowhere://ada:{SECRET}@a.test", SECRET, [SECRET.encode()]])
def test_a_wrong_url_is_refused_before_the_run_and_not_repeated(url):
    with pytest.raises(mrflow.UsageError, match="notify") as caught:
        run(SCRIPT, notify=url)
    assert SECRET not in str(caught.value)
    assert not Path("out.csv").exists()
