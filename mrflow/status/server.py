"""Serves the live page on loopback, until the run ends.

The driver's thread only queues the events. They are folded when a browser asks, so a page that
nobody looks at costs nothing.
"""

from __future__ import annotations

import re
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from mrflow.runtime.events.types import Event
from mrflow.stats.history import History
from mrflow.status.page import as_json, page
from mrflow.status.timeline import film

# Any port, since a tunnel may change it. Another name means a site that points its own at us.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_PAUSE_SECONDS = 0.4
_PAUSE_PER_WORK = 20  # The driver shares our interpreter, and a page may take this little of it.
_FAREWELL_SECONDS = 2.0


class StatusServer:
    """A listener, and a context manager within which it serves."""

    def __init__(self) -> None:
        self.secret = secrets.token_urlsafe(16)  # Any user of the machine can reach the port.
        self._history = History()
        self._queued: deque[tuple[float, Event]] = deque()
        self._lock = threading.Lock()
        self._pause = _PAUSE_SECONDS
        self._tabs: dict[str, float] = {}  # Those yet to hear the ending, and when each last asked.
        self._closing = threading.Event()

    def __call__(self, time: float, event: Event) -> None:
        self._queued.append((time, event))

    def __enter__(self) -> StatusServer:
        self._server = ThreadingTCPServer(("127.0.0.1", 0), partial(_Handler, self))
        self._server.daemon_threads = True
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}/{self.secret}/"
        serve = partial(self._server.serve_forever, poll_interval=0.05)
        threading.Thread(target=serve, name="status page", daemon=True).start()
        return self

    def __exit__(self, *failure: object) -> None:
        """Each open page is first told how the run ended, and then stays as a report."""
        self._closing.set()
        try:
            patience = _FAREWELL_SECONDS + self._pause
            while any(time.monotonic() < at + patience for at in list(self._tabs.values())):
                time.sleep(0.02)
        finally:
            self._server.shutdown()
            self._server.server_close()

    def replay(self, events: Iterable[tuple[float, Event]]) -> None:
        """Starts afresh, from the log of a run that is being resumed."""
        with self._lock:
            self._queued.clear()
            self._queued.extend(events)
            self._history = History()

    def film(self) -> dict[str, Any]:
        with self._lock:
            began = time.thread_time()
            for _ in range(len(self._queued)):
                self._history(*self._queued.popleft())
            made = film(self._history, "running", time.time())
            self._pause = max(_PAUSE_SECONDS, _PAUSE_PER_WORK * (time.thread_time() - began))
        return made

    def next_film(self, tab: str) -> dict[str, Any]:
        """After a pause, which the end of the run cuts short."""
        if tab in self._tabs or not self._closing.is_set():
            self._tabs[tab] = time.monotonic()
        self._closing.wait(self._pause)
        return self.film()

    def sent(self, tab: str, film: dict[str, Any]) -> None:
        if film["status"] != "running":
            self._tabs.pop(tab, None)


class _Handler(BaseHTTPRequestHandler):
    """It has no other method than GET, and reads no file by a name from the request."""

    timeout = 30

    def __init__(self, status: StatusServer, *connection: Any) -> None:
        self._status = status
        with suppress(OSError):  # The browser has gone.
            super().__init__(*connection)

    def do_GET(self) -> None:
        whole, _, tab = self.path.partition("?")
        secret, _, path = whole.removeprefix("/").partition("/")
        if not _LOOPBACK.fullmatch(",".join(self.headers.get_all("Host", ()))):
            self.send_error(HTTPStatus.FORBIDDEN, "This page is served to 127.0.0.1 or localhost")
        elif not secrets.compare_digest(secret.encode(), self._status.secret.encode()):
            self.send_error(HTTPStatus.FORBIDDEN, "Use the whole address that the run has printed")
        elif path == "":
            self._send("text/html; charset=utf-8", page(self._status.film(), live=True))
        elif path == "film.json":
            latest = self._status.next_film(tab)
            self._send("application/json", as_json(latest).encode())
            self._status.sent(tab, latest)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Referrer-Policy", "no-referrer")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Standard error belongs to the run."""
